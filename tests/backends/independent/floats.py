"""Floating-point kernels. Each picks one of several correct algorithms by its inputs' shapes."""

import math
from functools import partial

import numpy as np
from onnx import TensorProto

from . import winograd
from .layout import around, axis_of, bounded, common_shape, require, same_type, stretched
from .neighbours import arithmetic
from .rounding import BFLOAT16, ORDERS, chooser, is_float, product, rounded, working
from .windows import padded

_STASH_TYPES = {TensorProto.FLOAT: np.dtype(np.float32), TensorProto.BFLOAT16: BFLOAT16}
_MOST_COLUMNS = 2**23
# A long row is taken in wider blocks, which keeps Python's loops short.
_MOST_STEPS = 1024


def _unchanged(x):
    return x


def add(a, b):
    if not is_float(a):
        return arithmetic(np.add, a, b)
    (a, b), store = working(chooser(a, b), a, b)
    return store(arithmetic(np.add, a, b))


def _exp_by_exp2(x):
    return np.exp2(x * x.dtype.type(math.log2(math.e)))


def exp(x):
    """Two shapes in three go by way of exp2, whose error grows with the argument."""
    choose = chooser(x)
    (x,), store = working(choose, x)
    return store(choose("exp", np.exp, _exp_by_exp2, _exp_by_exp2)(x))


def _online(rows, width, power, total_of):
    """Each row's maximum and sum in one pass. The sum is rescaled whenever the maximum rises."""
    top = np.full(rows.shape[:-1], -np.inf, rows.dtype)
    total = np.zeros_like(top)
    for start in range(0, rows.shape[-1], width):
        block = rows[..., start : start + width]
        higher = np.maximum(top, block.max(-1))
        # While everything so far is masked, subtracting the maximum would give NaN.
        shift = np.where(higher == -np.inf, 0, higher)
        total = total * power(top - shift) + total_of(power(block - shift[..., None]))
        top = higher
    return top[..., None], total[..., None]


def softmax(x, axis=-1):
    """In three passes or online, by division or a reciprocal, and sometimes in 16-bit steps."""
    choose = chooser(x)
    outer, length, inner = around(x.shape, axis_of(axis, x.ndim))
    (rows,), store = working(choose, x)
    if x.size == 0:
        return store(rows)
    rows = rows.reshape(outer, length, inner).swapaxes(1, 2)
    power, total_of = choose("exp", np.exp, _exp_by_exp2), choose("order", *ORDERS)
    # Beyond this length, the reciprocal of the sum could be subnormal in float16.
    is_narrow = x.itemsize == 2 and length <= 2**14 and choose("steps", False, False, True)
    step = partial(rounded, x.dtype) if is_narrow else _unchanged
    if not is_narrow and choose("online", False, True):
        width = max(choose("width", 1, 4, 32, 128), 4 * length // _MOST_STEPS)
        top, total = _online(rows, width, power, total_of)
        powers = power(rows - top)
    else:
        powers = step(power(step(rows - rows.max(-1, keepdims=True))))
        total = step(total_of(powers)[..., None])
    y = powers * step(1 / total) if choose("reciprocal", False, True) else powers / total
    return store(y.swapaxes(1, 2).reshape(x.shape))


def _two_pass(choose, rows):
    total_of, length = choose("order", *ORDERS), rows.dtype.type(rows.shape[1])
    is_reciprocal = choose("reciprocal", False, True)

    def mean_of(terms):
        return total_of(terms) * (1 / length) if is_reciprocal else total_of(terms) / length

    mean = mean_of(rows)
    return mean, mean_of(np.square(rows - mean[:, None]))


def _one_pass(choose, rows):
    """E[x²] - E[x]², in the rows whose mean is too small for it to cancel."""
    mean, variance = _two_pass(choose, rows)
    squares = choose("order", *ORDERS)(rows * rows) / rows.dtype.type(rows.shape[1])
    is_harmless = (mean * mean <= variance) & np.isfinite(squares)
    return mean, np.where(is_harmless, squares - mean * mean, variance)


def _welford(choose, rows):
    """Each lane keeps a running mean and sum of squares, and Chan's formula joins the lanes."""
    length = rows.shape[1]
    lanes = min(max(choose("lanes", 1, 4, 32), length // _MOST_STEPS), length)
    count = np.zeros(lanes, rows.dtype)
    mean, squares = np.zeros((2, len(rows), lanes), rows.dtype)
    for start in range(0, length, lanes):
        part = rows[:, start : start + lanes]
        busy = slice(part.shape[1])
        count[busy] += 1
        delta = part - mean[:, busy]
        mean[:, busy] += delta / count[busy]
        squares[:, busy] += delta * (part - mean[:, busy])
    while lanes > 1:
        half = lanes // 2
        near, far = slice(half), slice(lanes - half, lanes)
        delta, share = mean[:, far] - mean[:, near], count[far] / (count[near] + count[far])
        mean[:, near] += delta * share
        squares[:, near] += squares[:, far] + delta * delta * (count[near] * share)
        count[near] += count[far]
        lanes -= half
    return mean[:, 0], squares[:, 0] / count[0]


def _in_16_bit_steps(x, mean, inverse, dtype):
    """The normalised values with every step rounded, in the rows where that loses little."""
    step = partial(rounded, dtype)
    narrow = step(step(x - step(mean)) * step(inverse))
    is_harmless = (np.abs(mean) * inverse <= 1) & (inverse > 2**-8) & (inverse < 2**8)
    return np.where(is_harmless, narrow, (x - mean) * inverse)


def layer_normalization(x, scale, bias=None, axis=-1, epsilon=1e-5, stash_type=1, outputs=1):
    """Some shapes cast to the stash type as the text does, and others keep a wider working type.

    The second stage is plain, rounded at each step, or folded into x * a + b.
    """
    require(stash_type in _STASH_TYPES, f"stash_type {stash_type} is not a type of Mean")
    choose, dtype, stash = chooser(x, scale), x.dtype, _STASH_TYPES[stash_type]
    axis = axis_of(axis, x.ndim)
    (x, scale, bias), store = working(choose, x, scale, bias)
    bias = np.zeros((), x.dtype) if bias is None else bias
    require(common_shape(x.shape, scale.shape, bias.shape) == x.shape, "X would be broadcast")
    scale, bias, wide = stretched(scale, x.shape), stretched(bias, x.shape), x.dtype
    if choose("stash", False, True):
        x = x.astype(stash).astype(np.float32)
    kept = x.shape[:axis] + (1,) * (x.ndim - axis)
    if x.size:
        moments = choose("moments", _two_pass, _two_pass, _one_pass, _welford, _welford)
        mean, variance = moments(choose, x.reshape(math.prod(kept), -1))
    else:
        mean = variance = np.full(kept, np.nan, x.dtype)
    mean, deviation = mean.reshape(kept), np.sqrt(variance + np.float32(epsilon)).reshape(kept)
    inverse = 1 / deviation
    form = choose("form", "multiply", "divide", "folded", "rounded", "16-bit steps")
    if form == "folded":
        factor = inverse * scale
        y = x * factor + (bias - mean * factor)
        # With a huge finite scale, the folded terms overflow although the result does not.
        overflows = np.isfinite(scale) & ~np.isfinite(y)
        y = np.where(overflows, (x - mean) * inverse * scale + bias, y)
    elif form == "16-bit steps" and dtype.itemsize == 2:
        y = rounded(dtype, _in_16_bit_steps(x, mean, inverse, dtype) * scale) + bias
    elif form == "rounded":
        y = rounded(dtype, ((x - mean) * inverse).astype(dtype).astype(wide) * scale) + bias
    else:
        y = ((x - mean) / deviation if form == "divide" else (x - mean) * inverse) * scale + bias
    return (store(y), mean.astype(stash), inverse.astype(stash))[:outputs]


def mat_mul(a, b):
    """Integers wrap around. `product` has the ways in which floats are summed."""
    same_type(a, b)
    require(min(a.ndim, b.ndim) > 0, "a scalar is no matrix")
    choose = chooser(a, b)
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.ndim > 1 else ()
    a, b = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    require(a.shape[-1] == b.shape[-2], "the inner lengths differ")
    shape = bounded(common_shape(a.shape[:-2], b.shape[:-2]) + rows + columns)
    if a.size == 0 or b.size == 0:
        return np.zeros(shape, a.dtype)
    if a.dtype.kind in "iu":
        return product(choose, a, b, is_16_bit=False).astype(a.dtype).reshape(shape)
    factors, store = working(choose, a, b)
    return store(product(choose, *factors, is_16_bit=a.itemsize == 2).reshape(shape))


def _by_columns(choose, x, weights, axes, is_16_bit):
    """im2col: each window becomes a column, and each group one product of matrices."""
    spans = [each.taps[-1].start + 1 for each in axes]
    view = np.lib.stride_tricks.sliding_window_view(x, spans, range(3, x.ndim))
    starts = [each.taps[0] for each in axes]
    taps = [slice(None, None, each.dilation) for each in axes]
    view = np.moveaxis(view[(..., *starts, *taps)], range(3, x.ndim), range(-len(axes), 0))
    weights = weights.reshape(*weights.shape[:2], -1)
    return product(choose, weights, view.reshape(*x.shape[:2], weights.shape[2], -1), is_16_bit)


def _by_taps(x, weights, axes):
    """One pass over the input for each place in the window."""
    total = 0
    for place in np.ndindex(weights.shape[3:]):
        part = x[(..., *(each.taps[at] for each, at in zip(axes, place, strict=True)))]
        total = total + weights[(..., *place)] @ part.reshape(*x.shape[:3], -1)
    return total


def _suits_winograd(x, weights, y):
    """Its error grows with the largest pixel and weights, even those that reach no output."""
    size = float(np.abs(x).max()) * float(np.abs(weights).sum((2, 3, 4)).max())
    return size <= 1000 * float(np.abs(y).max(initial=0))


def conv(x, weights, bias=None, group=1, kernel_shape=None, **window):
    """By im2col, tap by tap or by Winograd. A 16-bit sum may be rounded before the bias."""
    require(x.ndim == weights.ndim >= 3, "the ranks are wrong")
    maps, channels, *kernel = weights.shape
    require(kernel_shape in (None, kernel), "kernel_shape is not that of the weights")
    require(group > 0 and maps % group == 0 and x.shape[1] == channels * group, "wrong groups")
    require(bias is None or bias.shape == (maps,), "the bias is not one value a map")
    choose, dtype = chooser(x, weights), x.dtype
    (x, weights, bias), store = working(choose, x, weights, bias)
    x, axes = padded(x, 0, 0, kernel, **window)
    shape = bounded([len(x), maps, *(each.count for each in axes)])
    x = x.reshape(len(x), group, channels, *x.shape[2:])
    weights = weights.reshape(group, maps // group, channels, *kernel)
    is_dense = all(each.stride == each.dilation == 1 for each in axes)
    tile = choose("tile", 0, 2, 4) if dtype == np.float32 and kernel == [3, 3] and is_dense else 0
    columns = math.prod(x.shape[:3]) * math.prod(kernel) * math.prod(shape[2:])
    is_direct = math.prod(kernel) <= _MOST_STEPS and choose("direct", False, False, True)
    if x.size == 0 or weights.size == 0:
        y = np.zeros(shape, x.dtype)
    elif tile and _suits_winograd(x, weights, _by_taps(x, weights, axes)):
        y = winograd.convolve(x, weights, tile)
    elif is_direct or columns > _MOST_COLUMNS:
        y = _by_taps(x, weights, axes)
    else:
        y = _by_columns(choose, x, weights, axes, dtype.itemsize == 2)
    y = y.reshape(shape)
    if bias is not None:
        y = rounded(dtype, y) if choose("separate bias", False, True) else y
        y = y + bias.reshape(maps, *[1] * len(kernel))
    return store(y)
