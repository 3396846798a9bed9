"""Gather."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from reference.answer import Answer, Rule
from reference.case import Case, check_limits
from reference.kit.lazy import Formula, Index, Lazy, moved
from reference.kit.operator import Flow, Node, attribute_of, operator
from reference.kit.roles import BAD_AXES, BAD_INDEX, Axis, Indices, Part, Table

GATHERED = Rule(
    "defined",
    "gathered slices",
    "The axes of indices take the place of the data's axis, and each index picks a slice of it, "
    "bit for bit. A negative index counts from the end.",
)
OF_DATA, OF_INDICES = 0, 1


class Owned(NamedTuple):
    """One axis, of the data or of the indices."""

    length: int
    group: int = OF_DATA


class Picks(Part, Indices):
    pass


_DATA, _PICKS = Part(groups=(OF_DATA,)), Picks(groups=(OF_INDICES,))


def _layout(case: Case) -> Table[Owned] | Rule:
    data, indices, axis = case.tensor(0), case.tensor(1), attribute_of(case, "axis")
    if not -data.ndim <= axis < data.ndim:
        return BAD_AXES
    rows = (*map(Owned, data.shape), *(Owned(length, OF_INDICES) for length in indices.shape))
    return Table(rows, (axis - indices.ndim if axis < 0 else axis,))


def _axis(table: Table[Any]) -> int:
    """The attribute counts only the data's rows."""
    places = _DATA.places(table, 0)
    return sum(at < table.axis for at in places) - len(places) * (table.axes[0] < 0)


def _pointwise(node: Node[Owned], inputs: Mapping[int, Formula]) -> list[Lazy]:
    data, indices, axis = inputs[0], inputs[1], node.axis
    end = axis + len(indices.shape)

    def source(index: Index) -> Index:
        picked = indices.at(index[axis:end]).astype(np.int64) % data.shape[axis]
        return [*index[:axis], np.broadcast_to(picked, index[0].shape), *index[end:]]

    return moved(data, (*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]), source)


@operator(
    "Gather",
    Owned,
    flow=Flow.MOVES,
    layout=_layout,
    pointwise=_pointwise,
    data=_DATA,
    indices=_PICKS,
    axis=Axis(_axis),
)
def gather(node: Node[Owned]) -> Answer:
    data, indices = node.data, node.case.tensor(1)
    if not _PICKS.fits(node, indices):
        return Answer(BAD_INDEX)
    shape = (*data.shape[: node.axis], *indices.shape, *data.shape[node.axis + 1 :])
    check_limits(shape, "the output of Gather")
    # An index array keeps the result an array, even of one string.
    picked = data[(slice(None),) * node.axis + (indices.ravel(),)]
    return Answer(GATHERED, (np.ascontiguousarray(picked).reshape(shape),))
