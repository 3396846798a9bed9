"""GatherElements."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from reference.answer import OWN_CHOICE, Answer, Rule
from reference.dtypes import Array
from reference.kit.lazy import Formula, Index, Lazy, moved, with_position
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import Axis, Data, Indices, Table

GATHERED = Rule(
    "defined",
    "gathered elements",
    "The output has the shape of indices. Each element is the data at the same place, except "
    "along the axis, where its index gives the place. A negative index counts from the end.",
)
BAD_PICK = Rule(
    "invalid",
    "an index out of range",
    "An index lies in [-D, D-1], and on the other axes indices is no longer than the data.",
)
EMPTY_BUT_LONGER = Rule(
    "unspecified",
    "empty indices that are longer than the data",
    "Empty indices that are longer than the data on another axis may be refused. A result must "
    "be as if they were not.",
    OWN_CHOICE,
)


class Pick(NamedTuple):
    """One axis: its length in the data, and in the indices."""

    length: int
    picked: int = 1


def is_longer(table: Table[Any]) -> bool:
    """Whether the indices are longer than the data on another axis than the node's."""
    return any(row.picked > row.length for at, row in enumerate(table.rows) if at != table.axis)


def _pointwise(node: Node[Pick], inputs: Mapping[int, Formula]) -> list[Lazy]:
    def source(index: Index) -> Index:
        picked = inputs[1].at(index).astype(np.int64) % node.rows[node.axis].length
        return with_position(index, node.axis, picked)

    return moved(inputs[0], inputs[1].shape, source)


@operator(
    "GatherElements",
    Pick,
    flow=Flow.MOVES,
    pointwise=_pointwise,
    data=Data(),
    indices=Indices("picked"),
    axis=Axis(),
)
def gather_elements(node: Node[Pick]) -> Answer:
    indices, length = node.case.tensor(1), node.rows[node.axis].length
    if indices.size == 0:
        empty = np.empty(indices.shape, node.data.dtype)
        return Answer(EMPTY_BUT_LONGER if is_longer(node) else GATHERED, (empty,))
    if is_longer(node) or indices.min() < -length or indices.max() >= length:
        return Answer(BAD_PICK)
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[node.axis] = indices
    return Answer(GATHERED, (node.data[tuple(places)],))
