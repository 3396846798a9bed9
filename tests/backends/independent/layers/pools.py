"""The pools. Each gathers its windows by a table of offsets, and reduces them."""

import math

import numpy as np

from ..layout import bounded, require, strides
from ..rounding import chooser, is_float, working
from ..windows import spatial_axes
from .styles import power, quotient, stepper, total


class Windows:
    """Where each window lies. The tables have a row for each window and a column for each tap.

    `offsets` count within one channel. `inside` marks the taps on the input, and `covered` those on
    the input or its padding, which leaves out only the overhang of ceil_mode.
    """

    def __init__(self, shape, kernel_shape, **window):
        require(len(shape) > 2, "there is no spatial axis")
        axes = spatial_axes(shape, kernel_shape, **window)
        counts, rank = [each.count for each in axes], len(axes)
        self.shape = (*shape[:2], *counts)
        bounded([*self.shape, *kernel_shape])
        grid = np.indices(bounded([*counts, *kernel_shape]), sparse=True)
        offsets, inside, covered = 0, True, True
        for n, (axis, length) in enumerate(zip(axes, shape[2:], strict=True)):
            at = grid[n] * axis.stride + grid[rank + n] * axis.dilation - axis.begin
            offsets = offsets * length + at
            inside = inside & (at >= 0) & (at < length)
            covered = covered & (at < length + axis.end)
        table = (math.prod(counts), math.prod(kernel_shape))
        self.inside, self.covered = inside.reshape(table), covered.reshape(table)
        self.offsets = np.where(self.inside, offsets.reshape(table), -1)

    def of(self, x, fill):
        """The values as (batch, channel, window, tap), with `fill` outside the input."""
        # The offset -1 reaches the element that is appended here.
        filler = np.full((*x.shape[:2], 1), fill, x.dtype)
        return np.concatenate([_channels(x), filler], -1).take(self.offsets, -1)


def _channels(x):
    require(x.ndim >= 2, "there is no axis of channels")
    return x.reshape(*x.shape[:2], math.prod(x.shape[2:]))


def _largest(choose, values, lowest):
    """Some kernels pass a NaN on, and others skip it."""
    return choose("NaN", np.maximum, np.fmax).reduce(values, -1, initial=lowest)


def _column_major(offsets, lengths):
    places = (offsets // step % n for step, n in zip(strides(lengths), lengths, strict=True))
    return sum(at * math.prod(lengths[:axis]) for axis, at in enumerate(places))


def max_pool(x, storage_order=0, outputs=1, **window):
    """The index of a tie is the first or the last. Column-major order holds within a channel."""
    require(storage_order in (0, 1), "unknown storage_order")
    choose, windows, dtype = chooser(x), Windows(x.shape, **window), x.dtype
    if is_float(x):
        (x,), lowest = working(choose, x)[0], -np.inf
    else:
        lowest = np.iinfo(dtype).min
    values = windows.of(x, lowest)
    top = _largest(choose, values, lowest)
    y = top.astype(dtype).reshape(windows.shape)
    if outputs == 1:
        return y
    # The padding ties with an input of the lowest value, but has no index.
    is_top = np.where(np.isnan(top)[..., None], np.isnan(values), values == top[..., None])
    is_top &= windows.inside
    is_last = choose("tie", False, True)
    tap = -1 - is_top[..., ::-1].argmax(-1) if is_last else is_top.argmax(-1)
    offsets = windows.offsets[np.arange(len(windows.offsets)), tap]
    if storage_order:
        offsets = _column_major(offsets, x.shape[2:])
    starts = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], 1) * math.prod(x.shape[2:])
    return y, (starts + offsets).reshape(windows.shape)


def average_pool(x, count_include_pad=0, **window):
    """With count_include_pad, some shapes count the overhang of ceil_mode and others do not."""
    choose, windows = chooser(x), Windows(x.shape, **window)
    step = stepper(choose, x.dtype)
    (x,), store = working(choose, x)
    if count_include_pad:
        counts = choose("overhang", windows.covered.sum(-1), windows.covered.shape[-1])
    else:
        counts = windows.inside.sum(-1)
    sums = step(total(choose, windows.of(x, 0)))
    return store(quotient(choose, sums, counts)).reshape(windows.shape)


def lp_pool(x, p=2, **window):
    require(p > 0, "p is not positive")
    choose, windows = chooser(x), Windows(x.shape, **window)
    step = stepper(choose, x.dtype)
    (x,), store = working(choose, x)
    if p == 1:
        y = total(choose, windows.of(np.abs(x), 0))
    elif p == 2:
        y = np.sqrt(step(total(choose, windows.of(step(x * x), 0))))
    else:
        sums = total(choose, windows.of(step(power(choose, np.abs(x), p)), 0))
        y = power(choose, step(sums), 1 / p)
    return store(y).reshape(windows.shape)


def _one_per_channel(y, x):
    return y.reshape(x.shape[:2] + (1,) * (x.ndim - 2))


def global_average_pool(x):
    choose = chooser(x)
    (rows,), store = working(choose, _channels(x))
    sums = stepper(choose, x.dtype)(total(choose, rows))
    return _one_per_channel(store(quotient(choose, sums, rows.shape[-1])), x)


def global_max_pool(x):
    choose = chooser(x)
    (rows,), store = working(choose, _channels(x))
    return _one_per_channel(store(_largest(choose, rows, -np.inf)), x)
