"""ConvTranspose: the whole output is computed, and the pads are then cut from it."""

import math

import numpy as np

from ..floats import conv
from ..layout import bounded, require
from ..rounding import chooser, working
from ..windows import AUTO_PADS
from .styles import matrix_product, stepper


def _scattered(choose, x, weights, group, strides, dilations, lengths, is_16_bit):
    """col2im: one product gives what each pixel adds through each tap."""
    batch, channels, *image = x.shape
    each_group, *kernel = weights.shape[1:]
    y = np.zeros(bounded([batch, group * each_group, *lengths]), x.dtype)
    if x.size == 0 or weights.size == 0:
        return y
    bounded([*y.shape[:2], *kernel, *image])
    rows = weights.reshape(group, channels // group, -1).swapaxes(1, 2)
    pixels = x.reshape(batch, group, channels // group, -1)
    parts = matrix_product(choose, rows, pixels, is_16_bit).reshape(*y.shape[:2], *kernel, *image)
    counts, steps, other_counts, other_steps = kernel, dilations, image, strides
    # Taps and pixels play the same role here, so the loop may go over whichever are fewer.
    if math.prod(kernel) > math.prod(image):
        counts, steps, other_counts, other_steps = image, strides, kernel, dilations
        parts = np.moveaxis(parts, range(2, x.ndim), range(-len(image), 0))
    for place in list(np.ndindex(*counts))[:: choose("direction", 1, -1)]:
        columns = zip(place, steps, other_counts, other_steps, strict=True)
        reached = [slice(at * step, at * step + n * gap, gap) for at, step, n, gap in columns]
        y[(..., *reached)] += parts[(slice(None), slice(None), *place)]
    return y


def _by_convolution(x, weights, group, dilations):
    """With strides of one, it is a convolution whose kernel is mirrored."""
    channels, each_group, *kernel = weights.shape
    turned = weights.reshape(group, channels // group, each_group, *kernel).swapaxes(1, 2)
    turned = np.flip(turned.reshape(group * each_group, -1, *kernel), tuple(range(2, x.ndim)))
    pads = [(n - 1) * dilation for n, dilation in zip(kernel, dilations, strict=True)]
    return conv(x, turned, group=group, pads=pads * 2, dilations=dilations)


def _split(totals, auto_pad):
    """The pads at the beginning and the end. Halves round down, as the official tests show for a
    total that is negative."""
    halves, rests = [n // 2 for n in totals], [n - n // 2 for n in totals]
    return halves + rests if auto_pad == "SAME_UPPER" else rests + halves


def _cut(whole, begins, lengths):
    """A part of each spatial axis. It is zero where it reaches beyond the whole."""
    y = np.zeros(bounded([*whole.shape[:2], *lengths]), whole.dtype)
    sources, targets = [], []
    for begin, length, available in zip(begins, lengths, whole.shape[2:], strict=True):
        first = max(begin, 0)
        count = max(min(begin + length, available) - first, 0)
        sources.append(slice(first, first + count))
        targets.append(slice(first - begin, first - begin + count))
    y[(..., *targets)] = whole[(..., *sources)]
    return y


def conv_transpose(
    x,
    weights,
    bias=None,
    group=1,
    kernel_shape=None,
    strides=None,
    dilations=None,
    pads=None,
    auto_pad="NOTSET",
    output_padding=None,
    output_shape=None,
):
    """Some shapes refuse an output_padding that only the dilation exceeds."""
    require(x.ndim == weights.ndim >= 3, "the ranks are wrong")
    choose, dtype, rank = chooser(x, weights), x.dtype, x.ndim - 2
    channels, each_group, *kernel = weights.shape
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    pads, extras = pads or [0] * 2 * rank, output_padding or [0] * rank
    require(kernel_shape in (None, kernel), "kernel_shape is not that of the weights")
    require(group > 0 and channels % group == 0 and x.shape[1] == channels, "wrong groups")
    require(bias is None or bias.shape == (group * each_group,), "the bias is not one value a map")
    require(min(*kernel, *strides, *dilations) > 0 and min(pads) >= 0, "impossible window")
    require(auto_pad in AUTO_PADS, "unknown auto_pad")
    require(auto_pad == "NOTSET" or not any(pads), "pads and auto_pad exclude each other")
    limits = choose("limit", strides, map(max, strides, dilations))
    require(all(0 <= n < end for n, end in zip(extras, limits, strict=True)), "bad output_padding")

    axes = zip(x.shape[2:], strides, kernel, dilations, extras, strict=True)
    whole = [s * (n - 1) + (k - 1) * d + 1 + extra for n, s, k, d, extra in axes]
    if output_shape is None and auto_pad.startswith("SAME"):
        output_shape = [n * stride for n, stride in zip(x.shape[2:], strides, strict=True)]
    if output_shape is not None:
        pads = _split([n - wanted for n, wanted in zip(whole, output_shape, strict=True)], auto_pad)
    lengths = [n - a - b for n, a, b in zip(whole, pads[:rank], pads[rank:], strict=True)]

    (x, weights, bias), store = working(choose, x, weights, bias)
    # A convolution multiplies the weights by its padding, and zero times infinity is NaN.
    is_plain = all(each.size and np.isfinite(each).all() for each in (x, weights))
    if is_plain and max(strides) == 1 and choose("convolution", False, True):
        y = _by_convolution(x, weights, group, dilations)
    else:
        room = [max(n, 0) for n in whole]
        y = _scattered(choose, x, weights, group, strides, dilations, room, dtype.itemsize == 2)
    y = _cut(y, pads[:rank], lengths)
    return store(y if bias is None else stepper(choose, dtype)(y) + bias.reshape(-1, *[1] * rank))
