"""GatherND, and the tuples of indices that it shares with ScatterND."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from reference.answer import Answer, Rule
from reference.case import Case, check_limits
from reference.dtypes import Array
from reference.kit.lazy import Formula, Index, Lazy, moved
from reference.kit.operator import Flow, Node, attribute_of, operator
from reference.kit.roles import BAD_INDEX, UNEQUAL_SHAPES, Derived, Indices, Part, Table

GATHERED = Rule(
    "defined",
    "gathered slices",
    "Each tuple on the last axis of indices picks a slice of its batch's data, bit for bit. A "
    "negative index counts from the end.",
)
BAD_TUPLES = Rule(
    "invalid",
    "tuples that do not fit the data",
    "Both inputs have an axis beyond batch_dims, and a tuple has at most r - batch_dims indices. "
    "In GatherND it has at least one.",
)
# The axes that tuples index, those of a slice, those that list the tuples, and those of the batch.
INDEXED, SLICE, LISTED, BATCH = range(4)


class Grouped(NamedTuple):
    """One axis of the data or of the indices. That of a tuple's own indices has no row."""

    length: int
    group: int = INDEXED


def lengths_in(table: Table[Any], *groups: int) -> list[int]:
    return Part(groups=groups).shape(table, 0)


class Tuples(Part, Indices):
    def lengths(self, table: Table[Any]) -> list[int]:
        return lengths_in(table, INDEXED)

    def shape(self, table: Table[Any], index: int) -> list[int]:
        return [*super().shape(table, index), len(self.lengths(table))]


DATA, TUPLES = Part(groups=(BATCH, INDEXED, SLICE)), Tuples(groups=(BATCH, LISTED))


def table_of(case: Case, batch: int, least_indices: int = 1) -> Table[Grouped] | Rule:
    data, indices = case.tensor(0).shape, case.tensor(1).shape
    has_axes = 0 <= batch < min(len(data), len(indices))
    if not (has_axes and least_indices <= indices[-1] <= len(data) - batch):
        return BAD_TUPLES
    if data[:batch] != indices[:batch]:
        return UNEQUAL_SHAPES
    end = batch + indices[-1]
    groups = {
        BATCH: data[:batch],
        INDEXED: data[batch:end],
        SLICE: data[end:],
        LISTED: indices[batch:-1],
    }
    return Table(tuple(Grouped(n, group) for group, some in groups.items() for n in some), ())


def slice_numbers(table: Table[Any], tuples: Array) -> Array:
    """For each tuple, the number of its slice within its batch."""
    numbers = np.zeros(tuples.shape[:-1], np.int64)
    for at, length in enumerate(TUPLES.lengths(table)):
        numbers = numbers * length + tuples[..., at] % max(length, 1)
    return numbers


def _pointwise(node: Node[Grouped], inputs: Mapping[int, Formula]) -> list[Lazy]:
    batch, end = len(lengths_in(node, BATCH)), len(lengths_in(node, BATCH, LISTED))

    def source(index: Index) -> Index:
        picked = (
            inputs[1].at([*index[:end], np.full_like(index[0], at)]) % length
            for at, length in enumerate(TUPLES.lengths(node))
        )
        return [*index[:batch], *picked, *index[end:]]

    return moved(inputs[0], lengths_in(node, BATCH, LISTED, SLICE), source)


@operator(
    "GatherND",
    Grouped,
    flow=Flow.MOVES,
    layout=lambda case: table_of(case, attribute_of(case, "batch_dims")),
    pointwise=_pointwise,
    data=DATA,
    indices=TUPLES,
    batch_dims=Derived(lambda table: len(lengths_in(table, BATCH))),
)
def gather_nd(node: Node[Grouped]) -> Answer:
    tuples, shape = node.case.tensor(1), lengths_in(node, BATCH, LISTED, SLICE)
    if not TUPLES.fits(node, tuples):
        return Answer(BAD_INDEX)
    check_limits(shape, "the output of GatherND")
    batches, slices, size, listed = (
        math.prod(lengths_in(node, group)) for group in (BATCH, INDEXED, SLICE, LISTED)
    )
    numbers = slice_numbers(node, tuples).reshape(batches, listed)
    picked = node.data.reshape(batches, slices, size)[np.arange(batches)[:, None], numbers]
    return Answer(GATHERED, (picked.reshape(shape),))
