"""Cells: each operator, opset, type and mode. Also the size, rank and form of a case."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from reference import scope
from reference.case import OPSETS, Case, fingerprint
from reference.dtypes import Array, type_name
from reference.kit.roles import Tensor, Values
from reference.registry import OPERATORS
from reference.schema import exists, schema


class Cell(NamedTuple):
    """`mode` is "" for an operator that has none."""

    op: str
    opset: int
    type: str
    mode: str

    def __str__(self) -> str:
        return f"{self.op}-opset{self.opset}-{self.type}-{self.mode}".removesuffix("-")

    @classmethod
    def parse(cls, text: str) -> "Cell":
        op, opset, type_, *mode = text.split("-", 3)
        return cls(op, int(opset.removeprefix("opset")), type_, "".join(mode))


def cell_of(case: Case) -> Cell:
    return Cell(case.op, case.opset, type_of(case), mode_of(case))


def types(op: str, opset: int = OPSETS[-1]) -> tuple[str, ...]:
    """Those that are covered."""
    return tuple(name for name in _schema_types(op, opset) if not scope.type_obstacle(op, name))


def _schema_types(op: str, opset: int) -> tuple[str, ...]:
    return schema(op, opset).inputs[OPERATORS[op].typed_by].types


@cache
def cells(op: str, opsets: tuple[int, ...] = OPSETS) -> tuple[Cell, ...]:
    """Those that are covered."""
    return tuple(
        Cell(op, opset, type_, mode)
        for opset in opsets
        if opset in scope.opsets(op)
        for type_ in types(op, opset)
        for mode in OPERATORS[op].modes(opset) or [""]
    )


@cache
def uncovered(op: str, opsets: tuple[int, ...] = OPSETS) -> Mapping[Cell, str]:
    """The cells that ONNX has and the reference does not judge, each with the reason."""
    found = {}
    for opset in (each for each in opsets if exists(op, each)):
        # A version that we do not know is shown with the types and modes of the nearest that we do.
        nearest = min(scope.opsets(op), key=lambda each: abs(each - opset))
        for type_ in _schema_types(op, nearest):
            if obstacle := scope.opset_obstacle(op, opset) or scope.type_obstacle(op, type_):
                for mode in OPERATORS[op].modes(nearest) or [""]:
                    found[Cell(op, opset, type_, mode)] = obstacle
    return found


def usual_cell(op: str, among: Sequence[Cell] = ()) -> Cell:
    """The cell that a runtime is likeliest to support."""
    candidates = [cell for cell in among if cell.op == op] or cells(op)
    return min(candidates, key=lambda cell: (cell.type != "float32", cell.type != "int32"))


def type_of(case: Case) -> str:
    return type_name(case.tensor(OPERATORS[case.op].typed_by).dtype)


def mode_of(case: Case) -> str:
    """The mode under its opset-independent name; "" for an operator without modes."""
    operator = OPERATORS[case.op]
    modes, spelled = operator.modes(case.opset), case.attributes.get(operator.mode_attribute)
    if spelled is None:
        return next(iter(modes), "")
    return next((mode for mode, spelling in modes.items() if spelling == spelled), str(spelled))


def with_mode(case: Case, mode: str) -> Case:
    operator = OPERATORS[case.op]
    spelled = operator.modes(case.opset).get(mode, mode)
    is_default = mode == next(iter(operator.modes(case.opset)), "")
    # An old version may lack the attribute, and have only what later became its default.
    if is_default and case.opset < OPSETS[0] and exists(case.op, case.opset):
        spelled = (
            spelled if operator.mode_attribute in schema(case.op, case.opset).attributes else None
        )
    return case.with_attributes(**{operator.mode_attribute: spelled}) if mode else case


def with_opset(case: Case, opset: int) -> Case:
    """The same case at another opset, with each mode spelled as that opset does."""
    attributes = _spelled_at(opset, case.op, case.opset, case.attributes)
    if (graph := case.graph) is None:
        return replace(case, opset=opset, attributes=attributes)
    nodes = tuple(
        replace(node, attributes=_spelled_at(opset, node.op, case.opset, node.attributes))
        for node in graph.nodes
    )
    moved = replace(graph, opset=opset, nodes=nodes)
    return replace(case, opset=opset, attributes=attributes, graph=moved)


def _spelled_at(opset: int, op: str, old: int, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    operator = OPERATORS[op]
    for mode, spelling in operator.modes(old).items():
        if attributes.get(operator.mode_attribute) == spelling:
            return {**attributes, operator.mode_attribute: operator.modes(opset).get(mode, mode)}
    return attributes


def data_of(case: Case) -> dict[int, Array]:
    """The inputs that are tensors of data, as opposed to settings and scalars."""
    return {index: array for index, _, array in OPERATORS[case.op].inputs(case, Tensor)}


def data_elements(case: Case) -> int:
    return sum(array.size for array in data_of(case).values())


def rank_of(case: Case) -> int:
    return max((array.ndim for array in data_of(case).values()), default=0)


def form_of(case: Case) -> str:
    """The same for cases that differ only in the values of their data."""
    return fingerprint(case, [index for index, _, _ in OPERATORS[case.op].inputs(case, Values)])
