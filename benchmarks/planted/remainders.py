"""Kernels that lose an end of a long axis, as a vectorised loop with a wrong prologue or tail does.

`losing` makes such a kernel of any operator that works along an axis, for any threshold and width.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from tests.backends.independent import OPS
from tests.backends.independent.layout import zero


@dataclass(frozen=True)
class Loss:
    """On an axis of `least` to `most` elements, a kernel loses the last `length % width` of them,
    or the first one if the width is 0. `applies` gets the elements before and after the axis."""

    least: int
    width: int
    applies: Callable[[int, int], bool] = lambda outer, inner: True
    most: float = math.inf

    def lost(self, shape, axis):
        """A mask along the axis."""
        axis %= len(shape)
        length, places = shape[axis], np.arange(shape[axis])
        is_hit = self.applies(math.prod(shape[:axis]), math.prod(shape[axis + 1 :]))
        if not (is_hit and self.least <= length <= self.most):
            return np.zeros(length, bool)
        return places >= length - length % self.width if self.width else places == 0

    def kept(self, shape, axis):
        return np.flatnonzero(~self.lost(shape, axis))

    def zeroed(self, array, axis):
        result = array.copy()
        np.moveaxis(result, axis, 0)[self.lost(array.shape, axis)] = zero(array.dtype)
        return result


def _reduce(right, loss, data, axes=None, **attributes):
    is_named = axes is not None and axes.size
    every = () if attributes.get("noop_with_empty_axes") else range(data.ndim)
    for axis in axes.tolist() if is_named else every:
        data = data.take(loss.kept(data.shape, axis), axis)
    return right(data, axes, **attributes)


def _arg(right, loss, data, axis=0, **attributes):
    kept = loss.kept(data.shape, axis)
    return kept[right(data.take(kept, axis), axis, **attributes)]


def _top_k(right, loss, x, k, axis=-1, **attributes):
    kept = loss.kept(x.shape, axis)
    kept = kept if k.item() <= len(kept) else np.arange(x.shape[axis])
    values, indices = right(x.take(kept, axis), k, axis, **attributes)
    return values, kept[indices]


def _cum_sum(right, loss, x, axis, **attributes):
    return loss.zeroed(right(loss.zeroed(x, axis.item()), axis, **attributes), axis.item())


def _concat(right, loss, *inputs, axis):
    return right(*(loss.zeroed(each, axis) for each in inputs), axis=axis)


def _split(right, loss, *inputs, axis=0, **attributes):
    return tuple(loss.zeroed(each, axis) for each in right(*inputs, axis=axis, **attributes))


def _slice(right, loss, data, *bounds):
    output = right(data, *bounds)
    return loss.zeroed(output, int(np.argmax(output.shape)))


def _reverse_sequence(right, loss, data, lengths, time_axis=0, **attributes):
    return loss.zeroed(right(data, lengths, time_axis=time_axis, **attributes), time_axis)


def _reading(right, loss, data, *others, **attributes):
    """It never reads those elements of its first input."""
    axis = attributes.get("axis", int(np.argmax(data.shape)))
    return right(loss.zeroed(data, axis), *others, **attributes)


def _scatter_elements(right, loss, data, indices, updates, axis=0, **attributes):
    kept = loss.kept(indices.shape, axis)
    return right(data, indices.take(kept, axis), updates.take(kept, axis), axis, **attributes)


def _scatter_nd(right, loss, data, indices, updates, **attributes):
    if indices.ndim == 1:
        return right(data, indices, updates, **attributes)
    axis = indices.ndim - 2
    kept = loss.kept(indices.shape[:-1] + updates.shape[axis + 1 :], axis)
    return right(data, indices.take(kept, axis), updates.take(kept, axis), **attributes)


def _one_hot(right, loss, indices, depth, values, axis=-1):
    output = right(indices, depth, values, axis)
    np.moveaxis(output, axis, 0)[loss.lost(output.shape, axis)] = values[0]
    return output


KERNELS = {
    **dict.fromkeys(("ReduceSum", "ReduceMin", "ReduceMax"), _reduce),
    **dict.fromkeys(("ArgMin", "ArgMax"), _arg),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND", "Compress", "NonZero"), _reading),
    "TopK": _top_k,
    "CumSum": _cum_sum,
    "Concat": _concat,
    "Split": _split,
    "Slice": _slice,
    "ReverseSequence": _reverse_sequence,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "OneHot": _one_hot,
}


def losing(op, loss):
    return lambda *inputs, **attributes: KERNELS[op](OPS[op], loss, *inputs, **attributes)


@kernel("ReduceMax", ramp(129, dtype=np.float32))
def reduce_max_ignores_the_remainder_of_4_from_128(data, *axes, **attributes):
    loss = Loss(128 if data.dtype == np.float32 else math.inf, 4)
    return losing("ReduceMax", loss)(data, *axes, **attributes)


@kernel("ArgMin", -ramp(2, 1025), axis=1)
def arg_min_ignores_the_remainder_of_8_on_the_last_axis_from_1024(data, **attributes):
    return losing("ArgMin", Loss(1024, 8, lambda outer, inner: inner == 1))(data, **attributes)


@kernel("TopK", ramp(257), [1], outputs=2)
def top_k_ignores_the_remainder_of_32_from_256(x, k, **attributes):
    return losing("TopK", Loss(256, 32))(x, k, **attributes)


@kernel("ReduceMin", ramp(4096, 2), [0])
def reduce_min_skips_the_first_row_from_4096(data, *axes, **attributes):
    loss = Loss(4096, 0, lambda outer, inner: inner > 1)
    return losing("ReduceMin", loss)(data, *axes, **attributes)


@kernel("Gather", ramp(1025), [1024])
def gather_misses_the_remainder_of_16_from_1024(data, indices, axis=0):
    return losing("Gather", Loss(1024, 16))(data, indices, axis=axis)


@kernel("ScatterElements", ramp(65), np.arange(65), -ramp(65))
def scatter_elements_drops_the_remainder_of_8_from_64(*inputs, **attributes):
    return losing("ScatterElements", Loss(64, 8))(*inputs, **attributes)
