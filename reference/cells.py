"""Cells: each operator, opset, type and mode. Also the size, rank and form of a case."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from reference import scope
from reference.case import OPSETS, Case, fingerprint
from reference.dtypes import Array, type_name
from reference.neighbours import operator_of
from reference.ops import OPERATORS
from reference.roles import Tensor, Values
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
    return type_name(case.tensor(operator_of(case.op).typed_by).dtype)


def mode_of(case: Case) -> str:
    """The mode under its opset-independent name; "" for an operator without modes."""
    operator = operator_of(case.op)
    modes, spelled = operator.modes(case.opset), case.attributes.get(operator.mode_attribute)
    if spelled is None:
        return next(iter(modes), "")
    return next((mode for mode, spelling in modes.items() if spelling == spelled), str(spelled))


def with_mode(case: Case, mode: str) -> Case:
    operator = operator_of(case.op)
    spelled = operator.modes(case.opset).get(mode, mode)
    return case.with_attributes(**{operator.mode_attribute: spelled}) if mode else case


def with_opset(case: Case, opset: int) -> Case:
    """The same case at another opset, with its mode spelled as that opset does."""
    operator, moved = operator_of(case.op), replace(case, opset=opset)
    is_known = case.attributes.get(operator.mode_attribute) in operator.modes(case.opset).values()
    return with_mode(moved, mode_of(case)) if is_known else moved


def data_of(case: Case) -> dict[int, Array]:
    """The inputs that are tensors of data, as opposed to settings and scalars."""
    return {index: array for index, _, array in operator_of(case.op).inputs(case, Tensor)}


def data_elements(case: Case) -> int:
    return sum(array.size for array in data_of(case).values())


def rank_of(case: Case) -> int:
    return max((array.ndim for array in data_of(case).values()), default=0)


def form_of(case: Case) -> str:
    """The same for cases that differ only in the values of their data."""
    return fingerprint(case, [index for index, _, _ in operator_of(case.op).inputs(case, Values)])
