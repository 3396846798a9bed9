"""Concat."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from reference.answer import Answer, Rule
from reference.case import Case, check_limits
from reference.dtypes import Array
from reference.kit.lazy import Formula, Index, Lazy, with_position
from reference.kit.operator import Flow, Node, Plain, along, operator
from reference.kit.roles import UNEQUAL_SHAPES, WRONG_RANK, Axis, Data, Table

JOINED = Rule(
    "defined", "a concatenation", "The inputs follow each other along the axis, bit for bit."
)


class Piece(Data):
    """One part of the axis."""

    def shape(self, table: Table[Any], index: int) -> list[int]:
        lengths = super().shape(table, index)
        lengths[table.axis] = table.parts[index] if index < len(table.parts) else 0
        return lengths


def _layout(case: Case) -> Table[Plain] | Rule:
    axis, shapes = case.attributes["axis"], [list(each.shape) for _, each in case.given()]
    if isinstance(broken := along(shapes[0], axis), Rule):
        return broken
    if len(set(map(len, shapes))) > 1:
        return WRONG_RANK
    parts = [shape[axis] for shape in shapes]
    for shape in shapes:
        shape[axis] = sum(parts)
    return along(shapes[0], axis, parts) if all(s == shapes[0] for s in shapes) else UNEQUAL_SHAPES


def _pointwise(node: Node[Plain], inputs: Mapping[int, Formula]) -> list[Lazy]:
    def at(index: Index) -> Array:
        values, position = inputs[0].at(index), index[node.axis]
        for part, piece in zip(node.parts, inputs.values(), strict=True):
            own = piece.at(with_position(index, node.axis, position))
            values, position = np.where(position >= 0, own, values), position - part
        return values

    return [Lazy([row.length for row in node.rows], at)]


@operator(
    "Concat",
    Plain,
    flow=Flow.MOVES,
    layout=_layout,
    pointwise=_pointwise,
    inputs=Piece(),
    axis=Axis(),
)
def concat(node: Node[Plain]) -> Answer:
    check_limits([row.length for row in node.rows], "the output of Concat")
    return Answer(JOINED, (np.concatenate([each for _, each in node.case.given()], node.axis),))
