"""Operators that read or change a shape, and leave the elements as they are."""

import math

import numpy as np

from ..layout import axis_of, integers, require


def reshape(data, shape, allowzero=0):
    lengths = integers(shape)
    require(min(lengths, default=0) >= -1 and lengths.count(-1) <= 1, "wrong negative lengths")
    if not allowzero:
        require(0 not in lengths[data.ndim :], "there is no length to copy")
        lengths = [n or data.shape[axis] for axis, n in enumerate(lengths)]
    if -1 in lengths:
        require(0 not in lengths, "beside a length of 0, -1 could be anything")
        lengths[lengths.index(-1)] = data.size // -math.prod(lengths)
    require(math.prod(lengths) == data.size, "the sizes differ")
    return data.reshape(lengths)


def flatten(data, axis=1):
    require(-data.ndim <= axis <= data.ndim, f"axis {axis} is outside rank {data.ndim}")
    return data.reshape(math.prod(data.shape[:axis]), math.prod(data.shape[axis:]))


def squeeze(data, axes=None):
    """An empty list of axes removes none, and a repeated axis counts once."""
    ones = {axis for axis, n in enumerate(data.shape) if n == 1}
    removed = ones if axes is None else {axis_of(axis, data.ndim) for axis in integers(axes)}
    require(removed <= ones, "only a length of 1 can be removed")
    return data.reshape([n for axis, n in enumerate(data.shape) if axis not in removed])


def unsqueeze(data, axes):
    """A scalar counts as a list of one axis, as it does in ONNX's own function bodies."""
    rank = data.ndim + axes.size
    added = {axis_of(axis, rank) for axis in integers(np.atleast_1d(axes))}
    require(len(added) == axes.size, "a repeated axis")
    lengths = iter(data.shape)
    return data.reshape([1 if axis in added else next(lengths) for axis in range(rank)])


def shape_of(data, start=0, end=None):
    return np.array(data.shape[start:end], np.int64)


OPS = {
    "Reshape": reshape,
    "Flatten": flatten,
    "Squeeze": squeeze,
    "Unsqueeze": unsqueeze,
    "Identity": lambda data: data,
    "Shape": shape_of,
    "Size": lambda data: np.array(data.size, np.int64),
}
