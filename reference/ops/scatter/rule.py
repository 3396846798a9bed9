"""Where the updates of ScatterElements and ScatterND go."""

import math

import numpy as np

from reference.answer import Answer, Rule
from reference.case import Case
from reference.dtypes import Array
from reference.kit.operator import Node, operator
from reference.kit.roles import UNEQUAL_SHAPES, Axis, Data, Indices, Mode, Part, Table
from reference.ops import gather_nd
from reference.ops.gather_elements import BAD_PICK, EMPTY_BUT_LONGER, Pick, is_longer
from reference.ops.gather_nd import DATA, LISTED, SLICE, TUPLES, Grouped
from reference.ops.scatter.updating import REDUCTIONS, Updates, updated

# The opset that brought each reduction.
_SINCE = {"add": 16, "mul": 16, "max": 18, "min": 18}
_REDUCTION = Mode(
    lambda opset: {name: name for name in ("none", *REDUCTIONS) if _SINCE.get(name, 0) <= opset}
)
_INDICES, _UPDATES = Indices("picked"), Part(groups=(LISTED, SLICE))


def targets(node: Node[Pick] | Node[Grouped]) -> Array | None:
    """For each update, the flat place that it goes to. None if an index is out of range."""
    indices, shape = node.case.tensor(1), node.data.shape
    if node.operator is scatter_nd:
        size = math.prod(gather_nd.lengths_in(node, SLICE))
        if not TUPLES.fits(node, indices):
            return None
        return np.ravel(gather_nd.slice_numbers(node, indices)[..., None] * size + np.arange(size))
    if indices.size == 0:
        return np.empty(0, np.int64)
    if is_longer(node) or not _INDICES.fits(node, indices):
        return None
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[node.axis] = indices.astype(np.int64) % shape[node.axis]
    return np.ravel(np.ravel_multi_index(places, shape))


def _scatter(node: Node[Pick] | Node[Grouped]) -> Answer:
    if (places := targets(node)) is None:
        return Answer(BAD_PICK)
    updates = Updates(node.data, places, node.case.tensor(2).ravel())
    return updated(updates, node.attribute("reduction"))


@operator(
    "ScatterElements",
    Pick,
    data=Data(),
    indices=_INDICES,
    updates=Data("picked"),
    axis=Axis(),
    reduction=_REDUCTION,
)
def scatter_elements(node: Node[Pick]) -> Answer:
    if is_longer(node) and node.case.tensor(1).size == 0:
        return Answer(EMPTY_BUT_LONGER, (node.data.copy(),))
    return _scatter(node)


def _layout(case: Case) -> Table[Grouped] | Rule:
    """Unlike GatherND's, a tuple may have no index. It then names the whole tensor."""
    table = gather_nd.table_of(case, batch=0, least_indices=0)
    fits = isinstance(table, Rule) or list(case.tensor(2).shape) == _UPDATES.shape(table, 2)
    return table if fits else UNEQUAL_SHAPES


@operator(
    "ScatterND",
    Grouped,
    layout=_layout,
    data=DATA,
    indices=TUPLES,
    updates=_UPDATES,
    reduction=_REDUCTION,
)
def scatter_nd(node: Node[Grouped]) -> Answer:
    return _scatter(node)
