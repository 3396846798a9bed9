"""Pad, at every opset from 11."""

import numpy as np

from .layout import axis_of, bounded, zero


def pad(data, pads, constant=None, axes=None, mode="constant"):
    axes = range(data.ndim) if axes is None else [axis_of(a, data.ndim) for a in axes.tolist()]
    if len(pads) != 2 * len(axes) or data.ndim == 0:
        raise ValueError("pads do not fit")
    widths = [(0, 0)] * data.ndim
    for axis, begin, end in zip(axes, pads.tolist(), pads.tolist()[len(axes) :], strict=False):
        widths[axis] = (begin, end)
    shape = bounded(n + begin + end for n, (begin, end) in zip(data.shape, widths, strict=True))
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise ValueError(f"unknown mode {mode}")
    if 0 in shape:
        return np.empty(shape, data.dtype)
    # Padding positions rather than values works for every type.
    places = np.arange(data.size).reshape(data.shape)
    crops = [(max(-begin, 0), max(-end, 0)) for begin, end in widths]
    kept = places[
        tuple(slice(a, max(n - b, 0)) for n, (a, b) in zip(data.shape, crops, strict=True))
    ]
    growth = [(max(begin, 0), max(end, 0)) for begin, end in widths]
    if mode != "constant":
        return data.ravel()[np.pad(kept, growth, mode)].reshape(shape)
    places = np.pad(kept, growth, constant_values=-1) if kept.size else np.full(shape, -1)
    if constant is None:
        constant = zero(data.dtype)
    return np.concatenate([data.ravel(), constant.reshape(1)])[places]
