"""Faults in the operators that read, change or fill a shape."""

import numpy as np
from onnx import numpy_helper

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import through, without_tail
from tests.backends.independent import OPS


@kernel("Reshape", ramp(2, 0), [0, 0], allowzero=1)
def reshape_ignores_allowzero(data, shape, allowzero=0):
    return OPS["Reshape"](data, shape)


@kernel("Reshape", ramp(2, 3, 4), [0, -1])
def reshape_copies_a_length_counted_from_the_end(data, shape, allowzero=0):
    if not allowzero and 0 < shape.size < data.ndim:
        shape = np.where(shape == 0, data.shape[-shape.size :], shape)
    return OPS["Reshape"](data, shape, allowzero)


@kernel("Flatten", ramp(2, 3), axis=-1)
def flatten_counts_a_negative_axis_from_the_rank_plus_one(data, axis=1):
    return OPS["Flatten"](data, axis + data.ndim + 1 if axis < 0 else axis)


@kernel("Squeeze", ramp(1, 2, 1), [0])
def squeeze_removes_every_length_of_one(data, axes=None):
    return OPS["Squeeze"](data, axes if axes is not None and axes.size == 0 else None)


@kernel("Squeeze", ramp(1, 1))
def squeeze_never_gives_a_scalar(data, axes=None):
    output = OPS["Squeeze"](data, axes)
    return np.atleast_1d(output) if data.ndim else output


@kernel("Unsqueeze", ramp(2, 3), [2, 0])
def unsqueeze_does_not_sort_its_axes(data, axes):
    lengths = list(data.shape)
    for axis in axes.ravel().tolist():
        lengths.insert(axis % (data.ndim + axes.size), 1)
    return data.reshape(lengths)


@kernel("Identity", ramp(67, dtype=np.uint8))
def identity_copies_only_whole_words(data):
    return without_tail(4, data) if data.itemsize == 1 and data.size > 64 else data


@kernel("Shape", ramp(2, 3), end=0)
def shape_takes_an_end_of_zero_as_absent(data, start=0, end=None):
    return OPS["Shape"](data, start, end or None)


@kernel("Shape", ramp(2, 3), start=-3)
def shape_wraps_a_start_that_it_should_clamp(data, start=0, end=None):
    return OPS["Shape"](data, start % data.ndim if start < 0 < data.ndim else start, end)


@kernel("Size", np.int32(7))
def size_of_a_scalar_is_zero(data):
    return np.array(data.size if data.ndim else 0, np.int64)


@kernel("ConstantOfShape", [2], value=numpy_helper.from_array(np.int64([2**53 + 1])))
def constant_of_shape_keeps_its_value_in_a_float64(shape, value=None):
    output = OPS["ConstantOfShape"](shape, value)
    return through(np.float64, output) if output.dtype.kind in "iu" else output


@kernel("ConstantOfShape", [2], value=numpy_helper.from_array(np.int32([256])))
def constant_of_shape_clears_memory_if_the_low_byte_is_zero(shape, value=None):
    output = OPS["ConstantOfShape"](shape, value)
    is_cleared = output.dtype.kind in "iu" and not output.astype(np.uint8).any()
    return np.zeros_like(output) if is_cleared else output


@kernel("Range", 5, 0, -1)
def range_rounds_its_count_up_as_if_delta_were_positive(start, limit, delta):
    """`(limit - start + delta - 1) / delta` is a ceiling only for a positive delta."""
    if start.dtype.kind != "i" or delta >= 0:
        return OPS["Range"](start, limit, delta)
    count = (int(limit) - int(start) + int(delta) - 1) // int(delta)
    return (start + np.arange(max(count, 0)) * delta).astype(start.dtype)


@kernel("Range", np.int16(-30000), np.int16(30000), np.int16(10000))
def range_subtracts_its_ends_in_their_own_type(start, limit, delta):
    output = OPS["Range"](start, limit, delta)
    overflows = start.dtype.kind == "i" and int(limit - start) != int(limit) - int(start)
    return output[:0] if overflows else output


@kernel("Range", 2**53, 2**53 + 2, 1)
def range_of_int64_steps_in_float64(start, limit, delta):
    output = OPS["Range"](start, limit, delta)
    return through(np.float64, output) if output.dtype == np.int64 else output
