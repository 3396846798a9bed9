"""Compress."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.case import Case
from reference.kit.lazy import Formula, Index, Lazy, moved, with_position
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import BAD_AXES, Axis, Data, Table

KEPT = Rule(
    "defined",
    "a selection",
    "The slices whose condition holds are kept, bit for bit; without axis, the elements of the "
    "flattened input. Those past the end of the condition are dropped.",
)
BAD_RANK = Rule("invalid", "a wrong rank", "The input has an axis, and the condition exactly one.")
TOO_LONG = Rule(
    "unspecified",
    "a condition longer than its axis",
    "The text only lets a condition be shorter than its axis.",
    SILENCE,
)


class Sieve(NamedTuple):
    """One axis. On the node's own, the condition is `short_by` elements shorter than the axis, or
    than the whole input if that `is_flat`."""

    length: int
    short_by: int = 0
    is_flat: int = 0


def reach(table: Table[Sieve]) -> int:
    """How many slices or elements there are to choose from."""
    own = table.rows[table.axis]
    return math.prod(row.length for row in table.rows) if own.is_flat else own.length


class Condition(Data):
    def places(self, table: Table[Any], index: int) -> Sequence[int]:
        return [table.axis]

    def shape(self, table: Table[Any], index: int) -> list[int]:
        return [max(reach(table) - table.rows[table.axis].short_by, 0)]


def _layout(case: Case) -> Table[Sieve] | Rule:
    data, condition, axis = case.tensor(0), case.tensor(1), case.attributes.get("axis", 0)
    if data.ndim == 0 or condition.ndim != 1:
        return BAD_RANK
    if not -data.ndim <= axis < data.ndim:
        return BAD_AXES
    rows, is_flat = list(map(Sieve, data.shape)), "axis" not in case.attributes
    short_by = (data.size if is_flat else data.shape[axis]) - len(condition)
    rows[axis] = Sieve(data.shape[axis], short_by, int(is_flat))
    return Table(tuple(rows), (axis,))


def _pointwise(node: Node[Sieve], inputs: Mapping[int, Formula]) -> list[Lazy]:
    data, condition, axis = inputs[0], inputs[1], node.axis
    if node.rows[axis].is_flat:
        data = Formula((reach(node),), data.pattern)
    period, held = len(condition.pattern), np.flatnonzero(condition.pattern)
    periods, rest = divmod(condition.shape[0], period)
    count = periods * len(held) + int((held < rest).sum())

    def source(index: Index) -> Index:
        turn, place = divmod(index[axis], len(held))
        return with_position(index, axis, turn * period + held[place])

    return moved(data, [*data.shape[:axis], count, *data.shape[axis + 1 :]], source)


@operator(
    "Compress",
    Sieve,
    flow=Flow.MOVES,
    layout=_layout,
    pointwise=_pointwise,
    input=Data(),
    condition=Condition(),
    axis=Axis(lambda table: None if table.rows[table.axis].is_flat else table.axes[0]),
)
def compress(node: Node[Sieve]) -> Answer:
    if node.rows[node.axis].short_by < 0:
        return Answer(TOO_LONG)
    data = node.data.ravel() if node.rows[node.axis].is_flat else node.data
    kept = data[(slice(None),) * node.axis + (np.flatnonzero(node.case.tensor(1)),)]
    return Answer(KEPT, (np.ascontiguousarray(kept),))
