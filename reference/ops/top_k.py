"""TopK."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reference.answer import OWN_CHOICE, Answer, Outputs, Rule, Tolerance
from reference.dtypes import Array, is_float, same_elements
from reference.kit.corners import (
    MAY_FLUSH,
    comparable,
    is_minus_zero,
    is_plus_zero,
    is_subnormal,
    is_tiny,
)
from reference.kit.operator import Node, operator
from reference.kit.roles import Axis, Data, Option, PerAxis

_ORDER = (
    "The k largest or smallest elements along the axis are returned with their indices, in order "
    "unless sorted is 0. Of equal values, the one with the lower index comes first; +0.0 and -0.0 "
    f"may come in either order. {MAY_FLUSH}"
)
SELECTED = Rule("defined", "the top k", _ORDER)
BAD_K = Rule("invalid", "k out of range", "k is positive, and at most the length of the axis.")
ZERO_K = Rule("unspecified", "k = 0", "k = 0 may be refused. A result must be empty.", OWN_CHOICE)
UNORDERED = Rule(
    "unspecified",
    "a NaN among the values",
    "A NaN has no place in the order, so a line that holds one may give any values, with any "
    f"indices on the axis. The case may be refused; if it runs, other lines are judged. {_ORDER}",
    OWN_CHOICE,
)


class Line(NamedTuple):
    """One axis. `k` counts only on the node's own."""

    length: int
    k: int = 1


@operator(
    "TopK",
    Line,
    X=Data(),
    K=PerAxis("k"),
    axis=Axis(),
    largest=Option((1, 0)),
    sorted=Option((1, 0)),
)
def top_k(node: Node[Line]) -> Answer:
    length, k = node.rows[node.axis]
    if not 0 <= k <= length:
        return Answer(BAD_K)
    keys = np.moveaxis(comparable(node.data), node.axis, -1)
    if node.attribute("largest"):
        # Reversed before and after, a stable sort descends and keeps the lower index first.
        order = length - 1 - np.argsort(keys[..., ::-1], kind="stable")[..., ::-1]
    else:
        order = np.argsort(keys, kind="stable")
    indices = np.ascontiguousarray(np.moveaxis(order[..., :k], -1, node.axis), np.int64)
    outputs = (np.take_along_axis(node.data, indices, node.axis), indices)
    if indices.size == 0:
        return Answer(SELECTED if k else ZERO_K, outputs)
    allowed = _Orders(node.data, node.axis, indices, is_sorted=bool(node.attribute("sorted")))
    if allowed.has_nan().any():
        return Answer(UNORDERED, outputs, tolerance=allowed)
    may_flush = np.take_along_axis(allowed.flushable, indices, node.axis).any()
    is_fixed = allowed.is_only_flushing and not may_flush
    return Answer(SELECTED, outputs, tolerance=None if is_fixed else allowed)


@dataclass(frozen=True, eq=False)
class _Orders(Tolerance):
    """The freedom that NaN, the two zeros, subnormals and sorted=0 leave in each line."""

    data: Array
    axis: int
    indices: Array
    is_sorted: bool
    is_joint = True

    def has_nan(self) -> Array:
        return np.asarray(np.isnan(comparable(self.data)).any(self.axis, keepdims=True))

    def has_both_zeros(self) -> Array:
        keys = comparable(self.data)
        minus, plus = is_minus_zero(keys), is_plus_zero(keys)
        return np.asarray(minus.any(self.axis, keepdims=True) & plus.any(self.axis, keepdims=True))

    @property
    def is_only_flushing(self) -> bool:
        return self.is_sorted and not (self.has_nan() | self.has_both_zeros()).any()

    @cached_property
    def flushable(self) -> Array:
        """The subnormals, and the zeros in their lines."""
        dtype = self.data.dtype
        if not is_float(dtype):
            return np.zeros(self.data.shape, bool)
        has_subnormal = is_subnormal(self.data, dtype).any(self.axis, keepdims=True)
        return np.asarray(is_tiny(self.data, dtype) & has_subnormal)

    @cached_property
    def _any_zero(self) -> Array:
        """The elements that may count as either zero, and so come in any order."""
        return np.asarray((comparable(self.data) == 0) & self.has_both_zeros() | self.flushable)

    def accepts(self, actual: Outputs) -> Outputs:
        values, indices = actual
        is_on_axis = (indices >= 0) & (indices < self.data.shape[self.axis])
        places = np.where(is_on_axis, indices, 0)
        pointed_at, may_be_zero = (
            np.take_along_axis(each, places, self.axis) for each in (self.data, self._any_zero)
        )
        is_right = same_elements(values, pointed_at) | may_be_zero & (comparable(values) == 0)
        is_chosen = self._are_chosen(places) & ~self._repeats(indices)
        return is_right | self.has_nan(), is_on_axis & (is_chosen | self.has_nan())

    def _are_chosen(self, indices: Array) -> Array:
        """Whether each index is the reference's, where one zero is as good as another."""
        places: Array = np.indices(self.data.shape, sparse=True)[self.axis]
        labels = np.where(self._any_zero, -1, places)
        theirs, ours = (np.take_along_axis(labels, i, self.axis) for i in (indices, self.indices))
        if self.is_sorted:
            return np.asarray(theirs == ours)
        are_same = np.sort(theirs, self.axis) == np.sort(ours, self.axis)
        return np.broadcast_to(are_same.all(self.axis, keepdims=True), indices.shape)

    def _repeats(self, indices: Array) -> Array:
        steps = np.diff(np.sort(indices, self.axis), axis=self.axis)
        return np.asarray((steps == 0).any(self.axis, keepdims=True))

    def choices(self, output: int, flat_index: int) -> Array | None:
        """Any of the line's chosen elements or zeros: necessary for a right result, not enough."""
        place = np.unravel_index(flat_index, self.indices.shape)
        line: Any = (*place[: self.axis], slice(None), *place[self.axis + 1 :])
        data, chosen = self.data[line], self.indices[line]
        if np.isnan(comparable(data)).any():
            return np.arange(len(data)) if output else None
        if self.is_sorted:
            chosen = chosen[place[self.axis], None]
        if not (any_zero := self._any_zero[line])[chosen].any():
            return np.asarray(chosen if output else data[chosen])
        chosen = np.union1d(chosen, np.flatnonzero(any_zero))
        zeros = np.array([0.0, -0.0], data.dtype)
        return chosen if output else np.concatenate([data[chosen], zeros])
