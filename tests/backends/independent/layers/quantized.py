"""Convolutions and products of quantised tensors. float64 holds their integer sums exactly."""

import ml_dtypes
import numpy as np

from ..floats import conv, mat_mul
from ..layout import common_shape, require, same_type
from ..rounding import chooser
from .styles import is_normal, saturated, stepper


def _whole(parameter, x=None):
    require(parameter.size == 1, "expected one value for the whole tensor")
    return parameter.reshape(())


def _per_map(parameter, weights):
    if parameter.size == 1:
        return _whole(parameter)
    require(parameter.shape == weights.shape[:1], "expected one value for each map")
    return parameter.reshape(-1, *[1] * (weights.ndim - 1))


def _per_line(parameter, x, summed):
    """A parameter that broadcasts against `x`, and is constant along the axis that is summed."""
    if parameter.size == 1:
        return _whole(parameter)
    require(x.ndim > 1, "a vector has one value")
    if parameter.ndim == 1:
        parameter = np.expand_dims(parameter, summed)
    fits = common_shape(parameter.shape, x.shape) == x.shape
    require(fits and parameter.shape[summed] == 1, "expected one value for each row or column")
    return parameter


def _per_row(parameter, a):
    return _per_line(parameter, a, -1)


def _per_column(parameter, b):
    return _per_line(parameter, b, -2)


def _centred(x, zero_point, spread):
    if zero_point is None:
        return x.astype(np.float64)
    same_type(x, zero_point)
    return x.astype(np.float64) - spread(zero_point, x).astype(np.float64)


def _int32(sums):
    """The accumulator wraps around."""
    return sums.astype(np.int64).astype(np.int32)


def conv_integer(x, weights, x_zero_point=None, w_zero_point=None, **window):
    x, weights = _centred(x, x_zero_point, _whole), _centred(weights, w_zero_point, _per_map)
    return _int32(conv(x, weights, **window))


def mat_mul_integer(a, b, a_zero_point=None, b_zero_point=None):
    a, b = _centred(a, a_zero_point, _per_row), _centred(b, b_zero_point, _per_column)
    return _int32(mat_mul(a, b))


def _rescaled(choose, sums, first, second, y_scale):
    """The sums in steps of `y_scale`: by one multiplier, or dequantised and then divided."""
    same_type(first, second, y_scale)
    step, dtype = stepper(choose, y_scale.dtype), choose("type", np.float32, np.float32, np.float64)
    first, second, y_scale = (each.astype(np.float64) for each in (first, second, y_scale))
    both = first * second
    # Extreme scales need float64, where no product of them can overflow or underflow.
    if not all(is_normal(each, np.float32).all() for each in (both, both / y_scale, both * 2**31)):
        dtype = np.float64
    sums, both, y_scale = sums.astype(dtype), step(both.astype(dtype)), y_scale.astype(dtype)
    return (
        sums * step(both / y_scale) if choose("multiplier", True, False) else sums * both / y_scale
    )


def _quantized(steps, zero_point):
    """An integer is rounded before the zero point is added, and a float8 after."""
    dtype, shift = zero_point.dtype, _whole(zero_point).astype(steps.dtype)
    if dtype.kind in "iu":
        return saturated(np.rint(steps) + shift, dtype)
    most = float(ml_dtypes.finfo(dtype).max)
    return np.clip(steps + shift, -most, most).astype(dtype)


def _paired(*pairs):
    require(all(a.shape == b.shape for a, b in pairs), "a scale and its zero point differ in shape")


def q_linear_conv(x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias=None, **window):
    _paired((x_scale, x_zero), (w_scale, w_zero), (y_scale, y_zero))
    sums, by_channel = conv_integer(x, w, x_zero, w_zero, **window), (-1, *[1] * (x.ndim - 2))
    if bias is not None:
        require(bias.shape == w.shape[:1], "the bias is not one value a map")
        sums = sums + bias.reshape(by_channel)
    scales = _whole(x_scale), w_scale.reshape(by_channel), _whole(y_scale)
    return _quantized(_rescaled(chooser(x, w), sums, *scales), y_zero)


def q_linear_mat_mul(a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero):
    """Products of float8 factors are summed in float32."""
    _paired((a_scale, a_zero), (b_scale, b_zero), (y_scale, y_zero))
    if a.dtype.kind in "iu" and b.dtype.kind in "iu":
        sums = mat_mul_integer(a, b, a_zero, b_zero)
    else:
        factors = _centred(a, a_zero, _per_row), _centred(b, b_zero, _per_column)
        sums = mat_mul(*(each.astype(np.float32) for each in factors))
    a_scale, b_scale = _per_row(a_scale, a), _per_column(b_scale, b)
    # The product lacks the axis that a vector lacks, so the other operand's scale loses it too.
    if b.ndim == 1 and a_scale.ndim:
        a_scale = a_scale[..., 0]
    if a.ndim == 1 and b_scale.ndim:
        b_scale = b_scale[..., 0, :]
    return _quantized(_rescaled(chooser(a, b), sums, a_scale, b_scale, _whole(y_scale)), y_zero)
