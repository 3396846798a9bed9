"""Transpose."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from reference.answer import Answer, Rule
from reference.case import Case
from reference.kit.lazy import Formula, Lazy, moved
from reference.kit.operator import Flow, Node, Plain, operator
from reference.kit.roles import Data, Derived, Table

TRANSPOSED = Rule(
    "defined",
    "a transposition",
    "Axis i of the output is axis perm[i] of the input. Without perm, the axes are reversed.",
)
BAD_PERM = Rule(
    "invalid", "a list that is no permutation", "perm names each axis from 0 to r-1 once."
)


def _layout(case: Case) -> Table[Plain] | Rule:
    """The table's axes are the permutation."""
    shape = case.tensor(0).shape
    perm = case.attributes.get("perm", list(range(len(shape)))[::-1])
    is_list = isinstance(perm, list | tuple) and len(perm) == len(shape)
    if not is_list or any(axis not in perm for axis in range(len(shape))):
        return BAD_PERM
    return Table(tuple(map(Plain, shape)), tuple(map(int, perm)))


def _perm(table: Table[Any]) -> list[int] | None:
    """A row that the table does not name stays in its place. ONNX cannot store an empty list."""
    rank = len(table.rows)
    named = [axis % rank for axis in table.axes]
    moved = iter(named)
    return [next(moved) if axis in named else axis for axis in range(rank)] or None


def _pointwise(node: Node[Plain], inputs: Mapping[int, Formula]) -> list[Lazy]:
    shape = [node.rows[axis].length for axis in node.axes]
    return moved(inputs[0], shape, lambda index: [index[at] for at in np.argsort(node.axes)])


# Pad's graphs need Transpose at all of Pad's opsets.
@operator(
    "Transpose",
    Plain,
    flow=Flow.MOVES,
    layout=_layout,
    pointwise=_pointwise,
    data=Data(),
    perm=Derived(_perm, is_optional=True),
)
def transpose(node: Node[Plain]) -> Answer:
    return Answer(TRANSPOSED, (node.data.transpose(node.axes).copy(),))
