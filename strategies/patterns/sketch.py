"""What a pattern is written with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reference.case import Case, CaseError, Graph, Leaf, Source
from reference.cells import Cell
from reference.dtypes import Array, DType, dtype_of, is_float
from reference.graph.evaluation import evaluate
from reference.graph.structure import Tensors
from reference.kit.operator import Flow
from reference.registry import COVERED, OPERATORS, pool_of
from reference.schema import exists
from strategies.choices import Choices
from strategies.graphs import nodes, wiring

ANY = " ".join(COVERED)
# The operators that a pattern may bring in by chance. A later one would change `check`'s graphs.
POOL = pool_of("Add")
FLOATS = ("float32", "float16", "float64", "bfloat16")
# A tensor's name, a number of the data's type, a list of int64, a constant, or an omitted input.
Operand = str | float | Sequence[int] | Array | None

_LENGTHS = (1, 2, 2, 3, 3, 3, 4, 4, 5, 8)


class Sketch:
    """A graph in the making. Each node is evaluated at once, so that the next can ask for shapes.

    Whatever cannot be drawn in the cell raises CaseError.
    """

    def __init__(self, cell: Cell, type_: str, choices: Choices) -> None:
        self.cell, self.dtype, self.choices = cell, dtype_of(type_), choices
        self.graph = Graph(cell.opset, (), {}, ())
        self.tensors: Tensors = {}
        self._rng = np.random.default_rng(choices.integer(0, 2**31))
        self._is_whole = choices.one_in(3)
        # Where all lengths are equal, a wrong axis still fits.
        self._lengths = [choices.integer(2, 4)] if choices.one_in(3) else _LENGTHS

    def pick(self, *options: Any) -> Any:
        return self.choices.pick(options)

    def one_of(self, ops: str) -> str:
        """Mostly the cell's operator, if it is among these. One that is named twice is likelier."""
        known = [op for op in ops.split() if exists(op, self.cell.opset)]
        is_own = self.cell.op in known and not self.choices.one_in(4)
        return self.cell.op if is_own else self.choices.pick(known)

    def wants(self, ops: str) -> bool:
        """Whether to draw an optional part that has these operators."""
        return self.cell.op in ops.split() or self.choices.one_in(2)

    def lengths(self, *ranks: int) -> list[int]:
        """A shape of one of these ranks, each as likely as it is often given."""
        return [self.choices.pick(self._lengths) for _ in range(self.choices.pick(ranks))]

    def shape(self, name: str) -> list[int]:
        return list(self.tensors[name].shape)

    def axis(self, name: str) -> int:
        rank = self.tensors[name].ndim
        return self.choices.integer(-rank, rank - 1)

    def values(self, shape: Sequence[int], dtype: DType | None = None) -> Array:
        dtype = dtype or self.dtype
        numbers = self._rng.normal(0, 1.5, shape)
        if self._is_whole or not is_float(dtype):
            numbers = np.copysign(np.ceil(np.abs(numbers) * 2), numbers)
        return np.asarray(np.abs(numbers) if dtype.kind == "u" else numbers).astype(dtype)

    def fed(self, *shape: int) -> str:
        return self.leaf(self.values(shape), "feed")

    def data(self, *ranks: int) -> str:
        return self.fed(*self.lengths(*ranks or (1, 2, 2, 3, 3, 4)))

    def weights(self, *shape: int) -> str:
        return self.leaf(self.values(shape))

    def positive(self, *shape: int) -> str:
        return self.leaf(np.asarray(np.abs(self.values(shape)) + 0.25).astype(self.dtype))

    def leaf(self, array: Array, source: Source = "initializer") -> str:
        self.graph, name = wiring.with_leaf(self.graph, Leaf(array, source))
        self.tensors[name] = array
        return name

    def __call__(self, op: str, *operands: Operand, **attributes: Any) -> str:
        """Add a node, and return its output. An attribute of None is omitted."""
        return self.node(op, operands, attributes)[0]

    def either_way(self, op: str, first: Operand, second: Operand) -> str:
        """Exporters write the operands of a sum or a product in any order."""
        is_swapped = op in ("Add", "Mul", "Sum", "Min", "Max") and self.choices.one_in(3)
        return self(op, second, first) if is_swapped else self(op, first, second)

    def node(
        self,
        op: str,
        operands: Sequence[Operand],
        attributes: Mapping[str, Any],
        optional_outputs: tuple[int, ...] = (),
    ) -> tuple[str, ...]:
        """Add a node, and return all of its outputs."""
        inputs = [self._named(each) for each in operands]
        while inputs and not inputs[-1]:
            inputs.pop()
        given = {name: value for name, value in attributes.items() if value is not None}
        arrays = tuple(self.tensors.get(name) for name in inputs)
        node = Case(op, self.cell.opset, arrays, given, optional_outputs=optional_outputs)
        if (answer := evaluate(node)).kind != "defined":
            raise CaseError(f"this {op} has {answer.rule.name}")
        at = len(self.graph.nodes)
        self.graph, names = wiring.inserted(self.graph, at, op, inputs, node.attributes, node)
        self.tensors.update(zip(names, answer.outputs, strict=True))
        return names

    def _named(self, operand: Operand) -> str:
        if operand is None or isinstance(operand, str):
            return operand or ""
        if isinstance(operand, int | float):
            return self.leaf(np.array(operand).astype(self.dtype))
        return self.leaf(
            operand if isinstance(operand, np.ndarray) else np.array(operand, np.int64)
        )

    def any_node(self, around: str = "") -> Case:
        """A node of the cell from the operator's own recipe. It is not added.

        If the cell's operator is among those that the pattern puts `around` it, it may be any.
        """
        op, opset, type_, mode = self.cell
        if op in around.split() and not self.choices.one_in(4):
            moving = [x for x in POOL if OPERATORS[x].flow is Flow.MOVES]
            op, mode = self.choices.pick(self.pick(POOL, moving)), ""
        type_ = self.dtype.name if nodes.has_type(op, opset, self.dtype.name) else type_
        return nodes.any_node(op, opset, type_, self.choices, mode)

    def add(self, node: Case, first: str = "") -> str:
        """Add that node. It reads `first` in place of its own first input, if that is given."""
        inputs = [
            first
            if first and not index
            else None
            if x is None
            else self.leaf(x, node.source(index))
            for index, x in enumerate(node.inputs)
        ]
        return self.node(node.op, inputs, node.attributes, node.optional_outputs)[0]

    def finished(self) -> Graph:
        """It returns what no node reads."""
        graph = self.graph
        unread = (x for node in reversed(graph.nodes) for x in node.results if not graph.readers(x))
        return wiring.pruned(replace(graph, outputs=tuple(unread)))


@dataclass(frozen=True)
class Pattern:
    """It is drawn for each of its `ops`. Its data have the cell's type if that is among `types`,
    and else the first of them."""

    name: str
    ops: tuple[str, ...]
    types: tuple[str, ...]
    draw: Callable[[Sketch], object]


def pattern(
    ops: str, types: Sequence[str] = FLOATS
) -> Callable[[Callable[[Sketch], object]], Pattern]:
    """Make a Pattern of the function that draws it. The function's name is the pattern's."""
    return lambda draw: Pattern(
        draw.__name__.replace("_", " "), tuple(dict.fromkeys(ops.split())), tuple(types), draw
    )
