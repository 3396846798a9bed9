"""Where sliding windows lie."""

from dataclasses import dataclass

import numpy as np

from .layout import bounded, require

AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


@dataclass(frozen=True)
class Axis:
    """`overhang` is how far ceil_mode's last window reaches beyond the padding."""

    begin: int
    end: int
    overhang: int
    stride: int
    dilation: int
    count: int
    taps: list[slice]


def _axis(length, kernel, stride, dilation, begin, end, auto_pad, ceil_mode):
    require(min(kernel, stride, dilation) > 0 and min(begin, end) >= 0, "impossible window")
    span = (kernel - 1) * dilation + 1
    if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        total = max((length - 1) // stride * stride + span - length, 0)
        begin = (total + (auto_pad == "SAME_LOWER")) // 2
        end = total - begin
    elif auto_pad == "VALID":
        begin = end = 0
    room = begin + length + end - span
    last = room // stride * stride
    # The text's formulas for auto_pad give the same length with ceil_mode as without.
    if ceil_mode and auto_pad == "NOTSET":
        last = -(-room // stride) * stride
        last -= stride * (last >= begin + length)
    require(last >= -stride, "the window does not fit")
    bounded([max(last + span, 0)])
    taps = [slice(at, at + last + 1, stride) for at in range(0, span, dilation)]
    return Axis(begin, end, max(last - room, 0), stride, dilation, last // stride + 1, taps)


def spatial_axes(
    shape, kernel_shape, pads=None, strides=None, dilations=None, auto_pad="NOTSET", ceil_mode=0
):
    """How the window moves along each axis after the first two. A count may be zero."""
    require(auto_pad in AUTO_PADS, "unknown auto_pad")
    count = len(kernel_shape)
    pads, ones = pads or [0] * 2 * count, [1] * count
    require(auto_pad == "NOTSET" or not any(pads), "pads and auto_pad exclude each other")
    columns = (kernel_shape, strides or ones, dilations or ones, pads[:count], pads[count:])
    return [_axis(*each, auto_pad, ceil_mode) for each in zip(shape[2:], *columns, strict=True)]


def padded(x, fill, beyond, kernel_shape, **window):
    """The padded input and its spatial axes. `fill` pads, and `beyond` lies past the padding."""
    axes = spatial_axes(x.shape, kernel_shape, **window)
    require(all(each.count for each in axes), "the window does not fit")
    x = _grown(x, [(each.begin, each.end) for each in axes], fill)
    return _grown(x, [(0, each.overhang) for each in axes], beyond), axes


def _grown(x, widths, fill):
    widths = [(0, 0), (0, 0), *widths]
    bounded(n + sum(pair) for n, pair in zip(x.shape, widths, strict=True))
    return np.pad(x, widths, constant_values=fill)
