"""The normalisations other than LayerNormalization."""

import math

import numpy as np

from ..floats import _in_16_bit_steps, _one_pass, _two_pass, _welford
from ..layout import axis_of, common_shape, require
from ..rounding import chooser, rounded, working
from .styles import float_type, is_normal, loaded, power, quotient, stepper, total, working_type

# A folded mean cancels, and costs as many roundings as it is deviations away from zero.
_FARTHEST_FOLDED_MEAN = 16


def _stashed(choose, x, stash):
    """Some shapes cast to a narrow stash type as the text does, and others keep a wider type."""
    if stash.itemsize > x.itemsize or choose("stash", False, True):
        return x.astype(stash).astype(working_type(stash))
    return x


def _standardized(choose, x, mean, variance, scale, bias, epsilon, dtype):
    """The second stage is plain, rounded to the type `dtype`, or folded into x * a + b."""
    deviation = np.sqrt(variance + epsilon)
    form = choose("form", "plain", "plain", "folded", "16-bit steps")
    if form == "16-bit steps" and dtype.itemsize == 2:
        step = stepper(choose, dtype)
        return step(_in_16_bit_steps(x, mean, 1 / deviation, dtype) * scale) + bias
    y = quotient(choose, x - mean, deviation) * scale + bias
    if form != "folded":
        return y
    factor = scale / deviation
    folded = x * factor + (bias - mean * factor)
    is_near = np.abs(mean) <= _FARTHEST_FOLDED_MEAN * deviation
    return np.where(is_near & is_normal(factor, factor.dtype) & np.isfinite(folded), folded, y)


def _by_groups(x, scale, bias, groups, epsilon, stash=None):
    """`scale` and `bias` have one value for each channel, or one for each group."""
    choose, dtype, shape = chooser(x, scale), x.dtype, x.shape
    (x, scale, bias), store = working(choose, x, scale, bias)
    if x.size == 0:
        return store(x)
    x = x.reshape(len(x), groups, shape[1] // groups, -1)
    x = x if stash is None else _stashed(choose, x, stash)
    moments = choose("moments", _two_pass, _two_pass, _one_pass, _welford)
    rows = x.reshape(len(x) * groups, -1)
    mean, variance = (each.reshape(-1, groups, 1, 1) for each in moments(choose, rows))
    scale, bias = scale.reshape(groups, -1, 1), bias.reshape(groups, -1, 1)
    y = _standardized(choose, x, mean, variance, scale, bias, float(np.float32(epsilon)), dtype)
    return store(y).reshape(shape)


def instance_normalization(x, scale, bias, epsilon=1e-5):
    require(x.ndim >= 2 and scale.shape == bias.shape == x.shape[1:2], "not one value a channel")
    return _by_groups(x, scale, bias, x.shape[1], epsilon)


def group_normalization(x, scale, bias, num_groups, epsilon=1e-5, stash_type=1, opset=21):
    """Before opset 21, the parameters belong to the groups and there is no stash type."""
    require(x.ndim >= 2 and num_groups > 0 and x.shape[1] % num_groups == 0, "wrong groups")
    count, stash = (x.shape[1], float_type(stash_type)) if opset >= 21 else (num_groups, None)
    require(scale.shape == bias.shape == (count,), "the parameters have the wrong length")
    return _by_groups(x, scale, bias, num_groups, epsilon, stash)


def batch_normalization(
    x, scale, bias, mean, variance, epsilon=1e-5, momentum=0.9, training_mode=0, outputs=1
):
    """It works in the widest of its inputs' working types."""
    if training_mode:
        raise NotImplementedError("BatchNormalization in training mode")
    require(outputs == 1, "inference has one output")
    choose, dtype, parameters = chooser(x), x.dtype, (mean, variance, scale, bias)
    channels = x.shape[1:2] or (1,)
    require(x.ndim and {each.shape for each in parameters} == {channels}, "not one value a channel")
    (x,), store = working(choose, x)
    parameters = [loaded(choose, each).reshape(-1, *[1] * (x.ndim - 2)) for each in parameters]
    wide = np.result_type(x, *parameters)
    operands = (each.astype(wide) for each in (x, *parameters))
    return store(_standardized(choose, *operands, float(np.float32(epsilon)), dtype))


def rms_normalization(x, scale, axis=-1, epsilon=1e-5, stash_type=1):
    """The normalised values are cast to the scale's type as the text does, or stay wide."""
    choose, dtype, axis = chooser(x, scale), scale.dtype, axis_of(axis, x.ndim)
    require(common_shape(x.shape, scale.shape) == x.shape, "X would be broadcast")
    (scale,), store = working(choose, scale)
    rows = _stashed(choose, loaded(choose, x), float_type(stash_type))
    rows = rows.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
    mean = quotient(choose, total(choose, rows * rows), rows.shape[1])
    y = quotient(choose, rows, np.sqrt(mean + np.float32(epsilon))[:, None]).reshape(x.shape)
    return store((rounded(dtype, y) if choose("cast", False, True) else y) * scale)


def lp_normalization(x, axis=-1, p=2):
    require(p in (1, 2), "p is neither 1 nor 2")
    choose, axis = chooser(x), axis_of(axis, x.ndim)
    (rows,), store = working(choose, np.moveaxis(x, axis, -1))
    step = stepper(choose, x.dtype)
    sums = step(total(choose, np.abs(rows) if p == 1 else step(rows * rows)))[..., None]
    norms = sums if p == 1 else step(np.sqrt(sums))
    return store(np.moveaxis(np.where(norms == 0, 0, quotient(choose, rows, norms)), -1, axis))


def lrn(x, size, alpha=1e-4, beta=0.75, bias=1.0):
    """It divides by the power, or multiplies by the power of the opposite exponent.

    Steps of 16 bits are not accurate where the bias and the squares may cancel.
    """
    require(x.ndim >= 2 and size > 0, "impossible region")
    choose = chooser(x)
    step = stepper(choose, x.dtype) if bias * alpha >= 0 else np.asarray
    (x,), store = working(choose, x)
    if x.size == 0:
        return store(x)
    below, above = min((size - 1) // 2, x.shape[1]), min(size // 2, x.shape[1])
    squares = np.pad(step(x * x), [(0, 0), (below, above), *[(0, 0)] * (x.ndim - 2)])
    regions = np.lib.stride_tricks.sliding_window_view(squares, below + 1 + above, 1)
    base = step(bias + float(np.float32(alpha)) / size * step(total(choose, regions)))
    divisor = power(choose, base, beta)
    if choose("opposite", False, True) and is_normal(1 / divisor, x.dtype).all():
        return store(x * step(power(choose, base, -beta)))
    return store(x / step(divisor))
