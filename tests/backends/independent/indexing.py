"""Operators that read or write where a tensor of indices or conditions says."""

import math

import numpy as np

from .layout import (
    around,
    axis_of,
    bounded,
    broadcast,
    load,
    offsets,
    replaced,
    require,
    same_type,
    strides,
    zero,
)

_REDUCTIONS = {"add": np.add, "mul": np.multiply, "min": np.fmin, "max": np.fmax}


def _positions(indices, length):
    """Flat, checked, and counted from the front."""
    require(indices.dtype.kind == "i", "indices must be signed integers")
    flat = indices.astype(np.int64).ravel()
    require(((flat >= -length) & (flat < length)).all(), "an index is out of range")
    return flat + length * (flat < 0)


def gather(data, indices, axis=0):
    axis = axis_of(axis, data.ndim)
    outer, length, inner = around(data.shape, axis)
    shape = bounded(replaced(data.shape, axis, *indices.shape))
    rows = _positions(indices, length)
    if 0 in shape:
        return np.empty(shape, data.dtype)
    starts = offsets((outer, 1, inner), (length * inner, 0, 1)).reshape(outer, 1, inner)
    return load(data, starts + rows[:, None] * inner, shape)


def _element_offsets(shape, indices, axis):
    axis = axis_of(axis, len(shape))
    require(indices.ndim == len(shape), "the ranks differ")
    others = zip(replaced(indices.shape, axis), replaced(shape, axis), strict=True)
    require(indices.size == 0 or all(n <= most for n, most in others), "indices are too large")
    steps = strides(shape)
    across = offsets(indices.shape, replaced(steps, axis, 0))
    return across + _positions(indices, shape[axis]) * steps[axis]


def gather_elements(data, indices, axis=0):
    return load(data, _element_offsets(data.shape, indices, axis), indices.shape)


def _slice_offsets(shape, indices, batch_dims=0):
    """The offsets of the slices that tuples of indices name, and the shape that they form."""
    require(0 <= batch_dims < min(indices.ndim, len(shape)), "the ranks do not fit")
    *tuples, depth = indices.shape
    require(batch_dims + depth <= len(shape), "the tuples are too long")
    require(indices.shape[:batch_dims] == shape[:batch_dims], "the batches differ")
    rest, steps = shape[batch_dims + depth :], strides(shape)
    result = bounded((*tuples, *rest))
    starts = offsets(tuples, steps[:batch_dims] + [0] * (len(tuples) - batch_dims))
    for column, axis in enumerate(range(batch_dims, batch_dims + depth)):
        starts += _positions(indices[..., column], shape[axis]) * steps[axis]
    within = np.arange(math.prod(rest) if starts.size else 0)
    return np.add.outer(starts, within).ravel(), result


def gather_nd(data, indices, batch_dims=0):
    require(indices.ndim and indices.shape[-1], "the tuples are empty")
    return load(data, *_slice_offsets(data.shape, indices, batch_dims))


def _scatter(data, places, updates, reduction):
    """Updates arrive in a scrambled order, as from racing threads, and the first one stays.

    A reduction combines the updates with each other before the data. Min and max skip NaN.
    """
    same_type(data, updates)
    require(reduction == "none" or reduction in _REDUCTIONS, f"unknown reduction {reduction}")
    require(reduction == "none" or data.dtype != object, "strings cannot be reduced")
    output = data.flatten()
    if places.size:
        arrival = np.arange(1, places.size + 1, dtype=np.uint32) * np.uint32(0x9E3779B1)
        order = np.argsort(places << 32 | arrival)
        places, updates = places[order], updates.ravel()[order]
        firsts = np.flatnonzero(np.diff(places, prepend=-1))
        targets = places[firsts]
        if reduction == "none":
            output[targets] = updates[firsts]
        else:
            combine = _REDUCTIONS[reduction]
            combined = combine.reduceat(updates, firsts, dtype=data.dtype)
            output[targets] = combine(combined, output[targets])
    return output.reshape(data.shape)


def scatter_elements(data, indices, updates, axis=0, reduction="none"):
    require(updates.shape == indices.shape, "updates do not fit")
    return _scatter(data, _element_offsets(data.shape, indices, axis), updates, reduction)


def scatter_nd(data, indices, updates, reduction="none"):
    places, shape = _slice_offsets(data.shape, indices)
    require(updates.shape == shape, "updates do not fit")
    return _scatter(data, places, updates, reduction)


def where(condition, x, y):
    same_type(x, y)
    require(condition.dtype == bool, "the condition must be bool")
    shape, (condition, x, y) = broadcast(condition, x, y)
    return load(np.concatenate([y, x]), np.arange(x.size) + condition * x.size, shape)


def one_hot(indices, depth, values, axis=-1):
    """Fractions are cut off."""
    require(values.shape == (2,) and depth.ndim <= 1, "depth or values do not fit")
    axis, depth = axis_of(axis, indices.ndim + 1), int(depth.item())
    shape = bounded((*indices.shape[:axis], depth, *indices.shape[axis:]))
    outer, _, inner = around(shape, axis)
    # float64 is exact within any possible depth, and keeps every other index outside it.
    hot = np.trunc(indices.astype(np.float64)).ravel()
    inside = (hot >= -depth) & (hot < depth)
    rows = hot[inside].astype(np.int64) % max(depth, 1)
    output = values[:1].repeat(math.prod(shape))
    output[offsets((outer, inner), (depth * inner, 1))[inside] + rows * inner] = values[1:]
    return output.reshape(shape)


def _compacted(flags):
    """The positions of the true flags, placed by a prefix sum."""
    slots = np.cumsum(flags) * flags
    positions = np.empty(slots.max(initial=0) + 1, np.int64)
    positions[slots] = np.arange(flags.size)
    return positions[1:]


def non_zero(x):
    """A string counts unless it is empty."""
    rest = _compacted(x.ravel() != zero(x.dtype))
    output = np.empty((x.ndim, rest.size), np.int64)
    for axis in reversed(range(x.ndim)):
        rest, output[axis] = np.divmod(rest, x.shape[axis])
    return output


def compress(data, condition, axis=None):
    """What a condition has beyond the axis is ignored."""
    require(data.ndim and condition.ndim == 1 and condition.dtype == bool, "wrong rank or type")
    if axis is None:
        data, axis = data.ravel(), 0
    return gather(data, _compacted(condition[: data.shape[axis_of(axis, data.ndim)]]), axis)
