"""Constants, casts, quantisation, and what exporters use to compute parameters from shapes."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from .layout import axis_of, bounded, broadcast, integers, replaced, require, same_type


def constant(**attributes):
    ((name, value),) = attributes.items()
    if name == "value":
        return numpy_helper.to_array(value)
    if name == "value_strings":
        value = [each.decode() for each in value]
    types = {"value_int": np.int64, "value_float": np.float32, "value_string": object}
    return np.array(value, types[name.removesuffix("s")])


def constant_of_shape(shape, value=None):
    value = np.zeros(1, np.float32) if value is None else numpy_helper.to_array(value)
    return np.full(bounded(integers(shape)), value.reshape(()), value.dtype)


def shape_of(data, start=0, end=None):
    return np.array(data.shape[start:end], np.int64)


def reshape(data, shape, allowzero=0):
    lengths = integers(shape)
    require(min(lengths, default=0) >= -1, "a negative length")
    return data.reshape([n if n or allowzero else data.shape[a] for a, n in enumerate(lengths)])


def unsqueeze(data, axes):
    rank = data.ndim + axes.size
    added, lengths = {axis_of(axis, rank) for axis in axes.ravel().tolist()}, iter(data.shape)
    require(len(added) == axes.size, "a repeated axis")
    return data.reshape([1 if axis in added else next(lengths) for axis in range(rank)])


def squeeze(data, axes=None):
    return data.squeeze(None if axes is None else tuple(integers(axes)))


def arithmetic(function, a, b):
    same_type(a, b)
    shape, flat = broadcast(a, b)
    return function(*flat).reshape(shape)


def cast(x, to, saturate=1, round_mode="up"):
    """For values that the new type holds exactly, so neither attribute matters."""
    if to == TensorProto.STRING or x.dtype == object:
        raise NotImplementedError("Cast of strings")
    # ml_dtypes has no direct cast between some pairs of its own types.
    wide = x if x.dtype.kind in "iub" else x.astype(np.float64)
    return wide.astype(helper.tensor_dtype_to_np_dtype(to))


def _spread(parameter, x, axis=1, block_size=0, **others):
    """A scale or zero point in float64, shaped to broadcast against `x`."""
    if parameter is None:
        return 0.0
    parameter = parameter.astype(np.float64)
    if parameter.size == 1:
        return parameter.item()
    axis = axis_of(axis, x.ndim)
    if block_size:
        return parameter.take(np.arange(x.shape[axis]) // block_size, axis)
    require(parameter.shape == (x.shape[axis],), "expected one value for each place on the axis")
    return parameter.reshape(replaced((1,) * x.ndim, axis, parameter.size))


def quantize(x, scale, zero_point=None, output_dtype=0, **layout):
    dtype = helper.tensor_dtype_to_np_dtype(output_dtype or TensorProto.UINT8)
    ends = np.iinfo(dtype if zero_point is None else zero_point.dtype)
    scale, zero_point = _spread(scale, x, **layout), _spread(zero_point, x, **layout)
    steps = np.rint(x.astype(np.float64) / scale) + zero_point
    return np.clip(steps, ends.min, ends.max).astype(ends.dtype)


def dequantize(x, scale, zero_point=None, output_dtype=0, **layout):
    dtype = helper.tensor_dtype_to_np_dtype(output_dtype) if output_dtype else scale.dtype
    scale, zero_point = _spread(scale, x, **layout), _spread(zero_point, x, **layout)
    return ((x.astype(np.float64) - zero_point) * scale).astype(dtype)
