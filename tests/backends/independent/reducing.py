"""The tree that the Reduce operators share."""

import math

import numpy as np

from .layout import axis_of, bounded, integers, permuted


def reduce(combine, identity, data, axes=None, keepdims=1, noop_with_empty_axes=0):
    """Each row's far half is folded onto its near half until one element is left.

    A repeated axis counts once.
    """
    chosen = set() if axes is None else {axis_of(axis, data.ndim) for axis in integers(axes)}
    if not chosen and not noop_with_empty_axes:
        chosen = set(range(data.ndim))
    kept = [axis for axis in range(data.ndim) if axis not in chosen]
    ones = [1 if axis in chosen else n for axis, n in enumerate(data.shape)]
    shape = bounded(ones if keepdims else [data.shape[axis] for axis in kept])
    if data.size == 0:
        return np.full(shape, identity, data.dtype)
    rows = permuted(data, [*sorted(chosen, reverse=True), *kept]).reshape(-1, math.prod(shape))
    while len(rows) > 1:
        half = len(rows) // 2
        rows[:half] = combine(rows[-half:], rows[:half])
        rows = rows[:-half]
    return rows.reshape(shape)
