"""Faults in the operators of the `indexing` group."""

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import is_float, repeated_flat, through, unwritten_from, without_tail
from tests.backends.independent import indexing as right
from tests.backends.independent.layout import common_shape, replaced


@kernel("Gather", ramp(3), np.int32([-1]))
def gather_clamps_negative_int32(data, indices, axis=0):
    return right.gather(data, indices.clip(0) if indices.dtype == np.int32 else indices, axis)


@kernel("Gather", ramp(2, 3), 1, axis=1)
def gather_keeps_the_axis_of_a_scalar(data, indices, axis=0):
    return right.gather(data, np.atleast_1d(indices) if axis else indices, axis)


@kernel("Gather", ramp(1, 17), [0])
def gather_drops_the_tail_of_long_rows(data, indices, axis=0):
    output = right.gather(data, indices, axis)
    row = int(np.prod(data.shape[axis % data.ndim + 1 :]))
    if row > 16 and output.size:
        tails = output.reshape(-1, row)[:, row // 4 * 4 :]
        tails[...] = unwritten_from(0, tails)
    return output


@kernel("Gather", ramp(40_000), [2**15])
def gather_packs_indices_in_16_bits(data, indices, axis=0):
    fits = data.shape[axis] <= 2**16
    return right.gather(data, through(np.int16, indices) if fits else indices, axis)


@kernel("GatherElements", ramp(2, 3), [[1, 1]])
def gather_elements_uses_the_strides_of_indices(data, indices, axis=0):
    output = right.gather_elements(data, indices, axis)
    if output.size:
        shape = replaced(indices.shape, axis % data.ndim, data.shape[axis])
        return right.gather_elements(repeated_flat(data, shape), indices, axis)
    return output


@kernel("GatherElements", ramp(3), [-1])
def gather_elements_wraps_by_the_length_of_indices(data, indices, axis=0):
    wrapped = np.where(indices < 0, indices + indices.shape[axis], indices)
    return right.gather_elements(data, wrapped, axis)


@kernel("GatherND", ramp(2, 3), [[0, -1]])
def gather_nd_wraps_by_the_first_axis(data, indices, batch_dims=0):
    return right.gather_nd(data, indices + data.shape[batch_dims] * (indices < 0), batch_dims)


@kernel("GatherND", ramp(2, 2, 2), np.zeros((2, 2, 1), np.int64), batch_dims=2)
def gather_nd_strides_one_batch_axis(data, indices, batch_dims=0):
    if batch_dims > 1:
        data = np.broadcast_to(data[:, :1], data.shape)
    return right.gather_nd(data, indices, batch_dims)


@kernel("ScatterElements", ramp(1), [0, 0], np.int32([2, 3]), reduction="mul")
def scatter_elements_mul_is_not_atomic(data, indices, updates, axis=0, reduction="none"):
    output = right.scatter_elements(data, indices, updates, axis, reduction)
    if reduction == "mul":
        return data * right.scatter_elements(np.ones_like(data), indices, updates, axis)
    return output


@kernel("ScatterElements", np.float32([-2]), [0], np.float32([-1]), reduction="max")
def scatter_elements_compares_floats_as_integers(data, indices, updates, **attributes):
    if attributes.get("reduction") in ("min", "max") and is_float(data):
        bits = f"i{data.itemsize}"
        output = right.scatter_elements(data.view(bits), indices, updates.view(bits), **attributes)
        return output.view(data.dtype)
    return right.scatter_elements(data, indices, updates, **attributes)


@kernel("ScatterElements", ramp(2), np.int64([]), ramp(0))
def scatter_elements_returns_before_the_copy(data, indices, updates, **attributes):
    output = right.scatter_elements(data, indices, updates, **attributes)
    return output if indices.size else unwritten_from(0, output)


@kernel("ScatterND", [2**53], [[0]], [1], reduction="add")
def scatter_nd_adds_in_float64(data, indices, updates, reduction="none"):
    if reduction == "add" and data.dtype.kind in "iu":
        wide = right.scatter_nd(data.astype(float), indices, updates.astype(float), reduction)
        return wide.astype(data.dtype)
    return right.scatter_nd(data, indices, updates, reduction)


@kernel("ScatterND", ramp(2, 2), [[1, -1]], np.int32([9]))
def scatter_nd_wraps_only_the_first_index(data, indices, updates, reduction="none"):
    indices = np.concatenate([indices[..., :1], indices[..., 1:].clip(0)], axis=-1)
    return right.scatter_nd(data, indices, updates, reduction)


@kernel("ScatterND", ramp(1, 257), [[0]], -ramp(1, 257))
def scatter_nd_slices_fit_one_block(data, indices, updates, reduction="none"):
    output = right.scatter_nd(data, indices, updates, reduction)
    if output.size:
        row = int(np.prod(data.shape[indices.shape[-1] :]))
        output.reshape(-1, row)[:, 256:] = data.reshape(-1, row)[:, 256:]
    return output


@kernel("ScatterND", np.int8([1]), [[0]], np.int8([-1]), reduction="min")
def scatter_nd_compares_narrow_types_unsigned(data, indices, updates, reduction="none"):
    """Atomics on 8 and 16 bits are emulated inside an unsigned word."""
    if data.dtype in (np.int8, np.int16):
        bits = f"u{data.itemsize}"
        output = right.scatter_nd(data.view(bits), indices, updates.view(bits), reduction)
        return output.view(data.dtype)
    return right.scatter_nd(data, indices, updates, reduction)


@kernel("Where", [True], np.float32([-0.0]), np.float32([1]))
def where_adds_two_selections(condition, x, y):
    output = right.where(condition, x, y)
    return output + np.zeros_like(output) if is_float(x) else output


@kernel("Where", [[True], [False]], ramp(2, 2), -ramp(2, 2))
def where_repeats_the_condition_flat(condition, x, y):
    shape = common_shape(condition.shape, x.shape, y.shape)
    is_fast = x.shape == y.shape == shape
    return right.where(repeated_flat(condition, shape) if is_fast else condition, x, y)


@kernel("OneHot", [-4], 3, [0, 1])
def one_hot_wraps_every_negative_index(indices, depth, values, axis=-1):
    wrapped = np.where(indices < 0, indices.astype(float) % depth.item(), indices)
    return right.one_hot(wrapped, depth, values, axis)


@kernel("OneHot", [2**32], 2, [0, 1])
def one_hot_indices_in_32_bits(indices, depth, values, axis=-1):
    narrow = indices.astype(np.int32) if indices.dtype == np.int64 else indices
    return right.one_hot(narrow, depth, values, axis)


@kernel("OneHot", [0], 2, np.float32([-0.0, 1]))
def one_hot_fills_zero_by_memset(indices, depth, values, axis=-1):
    if is_float(values) and values[0] == 0:
        values = np.array([0, values[1]], values.dtype)
    return right.one_hot(indices, depth, values, axis)


@kernel("NonZero", np.float32([-0.0]))
def non_zero_tests_bits(x):
    return right.non_zero(x.view(f"u{x.itemsize}") if is_float(x) else x)


@kernel("NonZero", [1e-60])
def non_zero_tests_in_float32(x):
    return right.non_zero(x.astype(np.float32) if x.dtype == np.float64 else x)


@kernel("NonZero", ramp(1025))
def non_zero_counts_whole_blocks(x):
    return right.non_zero(without_tail(1024, x) if x.size > 1024 else x)


@kernel("Compress", ramp(3), [True])
def compress_keeps_what_the_condition_lacks(data, condition, axis=None):
    length = data.size if axis is None else data.shape[axis]
    rest = np.ones(max(length - len(condition), 0), bool)
    return right.compress(data, np.concatenate([condition, rest]), axis)


@kernel("Compress", ramp(2, 2), [True, False], axis=-1)
def compress_takes_minus_1_for_no_axis(data, condition, axis=None):
    return right.compress(data, condition, None if axis == -1 else axis)


@kernel("Compress", ramp(256), np.ones(256, bool))
def compress_scans_in_8_bits(data, condition, axis=None):
    output = right.compress(data, condition, axis)
    return output.take(np.arange(output.shape[axis or 0] % 256), axis or 0)
