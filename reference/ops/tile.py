"""Tile."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from reference.answer import AGREEMENT, Answer, Rule
from reference.case import check_limits
from reference.kit.lazy import Formula, Index, Lazy, moved
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import RANK_ZERO, Data, PerAxis

TILED = Rule("defined", "a tiling", "The whole input repeats along each axis, as in numpy.tile.")
NEGATIVE = Rule("invalid", "a negative repeat", "A number of repeats is at least 0.", AGREEMENT)


class Copies(NamedTuple):
    """One axis, and how often it appears."""

    length: int
    repeat: int = 1


def _pointwise(node: Node[Copies], inputs: Mapping[int, Formula]) -> list[Lazy]:
    def source(index: Index) -> Index:
        return [place % row.length for row, place in zip(node.rows, index, strict=True)]

    return moved(inputs[0], [row.length * row.repeat for row in node.rows], source)


@operator(
    "Tile", Copies, flow=Flow.MOVES, pointwise=_pointwise, input=Data(), repeats=PerAxis("repeat")
)
def tile(node: Node[Copies]) -> Answer:
    repeats = [row.repeat for row in node.rows]
    if min(repeats, default=0) < 0:
        return Answer(NEGATIVE)
    check_limits([max(row.length, 1) * row.repeat for row in node.rows], "the output of Tile")
    return Answer(TILED if node.rows else RANK_ZERO, (np.tile(node.data, repeats),))
