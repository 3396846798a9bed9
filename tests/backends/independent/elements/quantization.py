"""Linear quantisation and its inverse."""

import ml_dtypes
import numpy as np

from ..layout import axis_of, replaced, require, same_type
from ..rounding import BFLOAT16, chooser, rounded
from .formats import is_integer, to_float, type_of
from .style import narrowed, quotient

_HALVES = (np.dtype(np.float16), BFLOAT16)


def _is_single(parameter):
    return parameter.shape in ((), (1,))


def spread(parameter, shape, axis=1, block_size=0):
    """A scale or zero point in float64, ready to broadcast against a tensor of this shape."""
    require(block_size >= 0, "a negative block size")
    parameter = parameter.astype(np.float64)
    if _is_single(parameter):
        return parameter.reshape(())
    axis = axis_of(axis, len(shape))
    if block_size and parameter.ndim == len(shape):
        blocks = -(-shape[axis] // block_size)
        require(parameter.shape == replaced(shape, axis, blocks), "expected one value a block")
        return parameter.take(np.arange(shape[axis]) // block_size, axis)
    require(parameter.shape == (shape[axis],), "expected one value for each place on the axis")
    return parameter.reshape(replaced((1,) * len(shape), axis, parameter.size))


def parameters(x, scale, zero_point, **layout):
    """The scale and the zero point, spread. Official tests mix a scalar with a list of one."""
    zero_point = np.zeros(scale.shape) if zero_point is None else zero_point
    are_single = _is_single(scale) and _is_single(zero_point)
    require(are_single or scale.shape == zero_point.shape, "the zero point has another shape")
    return spread(scale, x.shape, **layout), spread(zero_point, x.shape, **layout)


def _division_type(choose, scale, precision):
    """An integer scale divides without truncation, and a 16-bit one may divide in float32."""
    if precision:
        return type_of(precision)
    if scale.dtype in _HALVES and choose("narrow division", False, True):
        return scale.dtype
    return np.dtype(np.float64 if scale.dtype == np.int32 else np.float32)


def _divided(choose, x, scale, dtype):
    if dtype == np.float32:
        return quotient(choose, x.astype(dtype), scale.astype(dtype)).astype(np.float64)
    x = x.astype(np.float64)
    if dtype in _HALVES:
        x, scale = (to_float(each, dtype).astype(np.float64) for each in (x, scale))
        return rounded(dtype, np.asarray(x / scale))
    return x / scale


def quantized_type(zero_point, output_dtype):
    if zero_point is None:
        return type_of(output_dtype) if output_dtype else np.dtype(np.uint8)
    require(not output_dtype or type_of(output_dtype) == zero_point.dtype, "the types differ")
    return zero_point.dtype


def saturated(steps, dtype):
    """NaN gives the least integer."""
    ends = ml_dtypes.iinfo(dtype)
    return np.fmin(np.fmax(steps, ends.min), ends.max).astype(np.int32).astype(dtype)


def quantize(
    x, scale, zero_point=None, output_dtype=0, precision=0, saturate=1, opset=25, **layout
):
    choose, dtype = chooser(x, scale), quantized_type(zero_point, output_dtype)
    division_type = _division_type(choose, scale, precision)
    scale, zero_point = parameters(x, scale, zero_point, **layout)
    steps = _divided(choose, x, scale, division_type)
    if is_integer(dtype):
        return saturated(np.rint(steps) + zero_point, dtype)
    return to_float(steps + zero_point, dtype, saturate, opset)


def dequantize(x, scale, zero_point=None, output_dtype=0, **layout):
    """For a 16-bit result, some kernels round both factors to 16 bits first."""
    choose, dtype = chooser(x, scale), type_of(output_dtype) if output_dtype else scale.dtype
    require(dtype == np.float32 or dtype in _HALVES, f"the result cannot be {dtype}")
    same_type(x, x if zero_point is None else zero_point)
    scale, zero_point = parameters(x, scale, zero_point, **layout)
    steps, scale = (x.astype(np.float64) - zero_point).astype(np.float32), scale.astype(np.float32)
    if dtype in _HALVES and choose("steps", False, True):
        steps, scale = narrowed(dtype, steps), narrowed(dtype, scale)
    return np.asarray(steps * scale).astype(dtype)


def dynamic_quantize(x):
    """An empty tensor gets the scale of a tensor of zeros."""
    require(x.dtype == np.float32, "expected float32")
    choose, low, high = chooser(x), x.min(initial=0), x.max(initial=0)
    scale = np.asarray(quotient(choose, high - low, np.float32(255)) if high != low else 1, x.dtype)
    zero_point = np.asarray(saturated(np.rint(quotient(choose, -low, scale)), np.uint8))
    return quantize(x, scale, zero_point), scale, zero_point


OPS = {
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "DynamicQuantizeLinear": dynamic_quantize,
}
