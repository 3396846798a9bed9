"""Expand."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from reference.answer import Answer, Rule
from reference.case import MAX_RANK, check_limits
from reference.dtypes import Array
from reference.kit.lazy import Formula, Lazy
from reference.kit.operator import Flow, Node, Span, operator
from reference.kit.roles import Broadcast, Integers, Sheet, Table

EXPANDED = Rule(
    "defined",
    "an expansion",
    "The input and shape broadcast against each other, so a 1 or a missing axis in shape keeps "
    "the input's length.",
)
BAD_SHAPE = Rule("invalid", "a list that is no shape", "shape is 1-D, with no negative entry.")


class Shape(Integers):
    """The shape of a second operand, which is not there itself."""

    def spans(self, array: Array) -> tuple[int, ...]:
        # One axis past the limit is enough to have the case refused.
        return tuple(array.ravel()[-MAX_RANK - 1 :].tolist())

    def read(self, sheet: Sheet, name: str, index: int, array: Array) -> Rule | None:
        if array.ndim != 1 or (array < 0).any():
            return BAD_SHAPE
        return Broadcast().enter(sheet, index, self.spans(array))

    def entries(self, table: Table[Any]) -> list[int]:
        return Broadcast().shape(table, 1)


def _pointwise(node: Node[Span], inputs: Mapping[int, Formula]) -> list[Lazy]:
    return [Lazy([row.length for row in node.rows], inputs[0].broadcast_at)]


@operator("Expand", Span, flow=Flow.MOVES, pointwise=_pointwise, input=Broadcast(), shape=Shape())
def expand(node: Node[Span]) -> Answer:
    shape = [row.length for row in node.rows]
    check_limits(shape, "the output of Expand")
    return Answer(EXPANDED, (np.broadcast_to(node.data, shape).copy(),))
