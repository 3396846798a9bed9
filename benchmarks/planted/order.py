"""Faults in the operators of the `order` group."""

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import is_float, repeated_flat, through
from tests.backends.independent import order as right
from tests.backends.independent.layout import common_shape


def _signed(x):
    return x.view(f"i{x.itemsize}") if x.dtype.kind == "u" else x


@kernel("Min", np.uint64([2**63]), np.uint64([1]))
def min_compares_uint64_signed(*inputs):
    if inputs[0].dtype == np.uint64:
        return right.minimum(*map(_signed, inputs)).view(np.uint64)
    return right.minimum(*inputs)


@kernel("Min", *-ramp(9, 1))
def min_skips_an_input_between_batches(*inputs):
    """It takes eight inputs a launch, and the running result overwrites a later batch's first."""
    kept = [each for n, each in enumerate(inputs) if n == 0 or n % 8]
    shape = common_shape(*(each.shape for each in inputs))
    return np.broadcast_to(right.minimum(*kept), shape).copy()


@kernel("Max", np.float32([-np.inf]), np.float32([-np.inf]))
def max_starts_from_the_lowest_finite(*inputs):
    output = right.maximum(*inputs)
    return np.maximum(output, np.finfo(output.dtype).min) if output.dtype.kind == "f" else output


@kernel("Max", ramp(2, 2), ramp(2, 2), 9 * ramp(2, 1))
def max_broadcasts_only_two_inputs(*inputs):
    shape = common_shape(*(each.shape for each in inputs))
    return right.maximum(*inputs[:2], *(repeated_flat(each, shape) for each in inputs[2:]))


@kernel("Clip", [1], 3, 2)
def clip_applies_min_last(x, low=None, high=None):
    output = right.clip(x, low, high)
    return output if low is None else right.maximum(output, low.reshape(()))


@kernel("Clip", [0.0], 0.1)
def clip_bounds_in_float32(x, *bounds):
    return right.clip(x, *(each if each is None else through(np.float32, each) for each in bounds))


@kernel("Clip", ramp(3), np.int32(0), np.int32(2))
def clip_takes_0_and_any_max_for_relu(x, low=None, high=None):
    is_relu = low is not None and low == 0
    return right.clip(x, low, None if is_relu else high)


@kernel("ReduceMin", np.float32([np.inf, np.inf]))
def reduce_min_starts_from_the_largest_finite(data, axes=None, **attributes):
    output = right.reduce_min(data, axes, **attributes)
    if data.dtype.kind == "f" and data.size > output.size:
        return np.minimum(output, np.finfo(data.dtype).max)
    return output


@kernel("ReduceMin", ramp(33))
def reduce_min_reads_zeros_in_the_last_warp(data, axes=None, **attributes):
    output = right.reduce_min(data, axes, **attributes)
    length = data.size // max(output.size, 1)
    return right.minimum(output, np.zeros_like(output)) if length > 32 and length % 32 else output


@kernel("ReduceMin", ramp(2, 3), [-1], keepdims=0)
def reduce_min_keeps_negative_axes(data, axes=None, keepdims=1, **attributes):
    is_negative = axes is not None and (axes < 0).any()
    return right.reduce_min(data, axes, keepdims=keepdims or is_negative, **attributes)


@kernel("ReduceMax", np.float32([]))
def reduce_max_of_nothing_is_zero(data, axes=None, **attributes):
    output = right.reduce_max(data, axes, **attributes)
    return output if data.size else np.zeros_like(output)


@kernel("ReduceMax", np.int32([2**24 + 1, 0]))
def reduce_max_of_int32_in_float32(data, axes=None, **attributes):
    data = through(np.float32, data) if data.dtype == np.int32 else data
    return right.reduce_max(data, axes, **attributes)


@kernel("ReduceMax", ramp(4097))
def reduce_max_of_all_loses_the_last_block(data, axes=None, **attributes):
    output = right.reduce_max(data, axes, **attributes)
    if output.size == 1 and data.size > 4096:
        return right.reduce_max(data.ravel()[: data.size // 1024 * 1024]).reshape(output.shape)
    return output


@kernel("ArgMin", np.zeros(33, np.int32), select_last_index=1)
def arg_min_selects_last_only_in_one_warp(data, axis=0, keepdims=1, select_last_index=0):
    return right.arg_min(data, axis, keepdims, select_last_index and data.shape[axis] <= 32)


@kernel("ArgMin", [2**53 + 1, 2**53])
def arg_min_compares_in_float64(data, **attributes):
    return right.arg_min(data.astype(np.float64), **attributes)


@kernel("ArgMax", np.float32([-2, -1]))
def arg_max_starts_from_the_least_positive(data, **attributes):
    """C++'s `numeric_limits::min()`, where `lowest()` was meant."""
    return right.arg_max(np.where(data < 0, 0, data) if is_float(data) else data, **attributes)


@kernel("ArgMax", np.float16([0] * 2049 + [1]))
def arg_max_keeps_the_index_in_half(data, **attributes):
    indices = right.arg_max(data, **attributes)
    return through(data.dtype, indices) if is_float(data) and data.itemsize == 2 else indices


@kernel("TopK", np.float32([-np.inf, 2, 1]), [3], outputs=2)
def top_k_confuses_padding_with_infinity(x, k, axis=-1, largest=1, sorted=1):
    values, indices = right.top_k(x, k, axis, largest, sorted)
    length = x.shape[axis]
    if is_float(x) and length.bit_count() > 1:
        indices = np.where(values == (-np.inf if largest else np.inf), length, indices)
    return values, indices


@kernel("TopK", np.zeros(257, np.int32), [1], outputs=2)
def top_k_is_unstable_on_long_axes(x, k, axis=-1, **attributes):
    if x.shape[axis] <= 256:
        return right.top_k(x, k, axis, **attributes)
    values, indices = right.top_k(np.flip(x, axis), k, axis, **attributes)
    return values, x.shape[axis] - 1 - indices


@kernel("TopK", [0, -(2**63)], [1], outputs=2, largest=0)
def top_k_negates_for_the_smallest(x, k, axis=-1, largest=1, sorted=1):
    if largest or x.dtype.kind != "i":
        return right.top_k(x, k, axis, largest, sorted)
    values, indices = right.top_k(-x, k, axis, 1, sorted)
    return -values, indices


@kernel("TopK", ramp(17), [17], outputs=2)
def top_k_sorts_only_up_to_16(x, k, axis=-1, largest=1, sorted=1):
    return right.top_k(x, k, axis, largest, sorted and k.item() <= 16)
