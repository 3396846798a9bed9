"""Shapes, strides and flat offsets, and the checks that every kernel makes on them."""

import math

import numpy as np

MOST_ELEMENTS = 2**27


def require(condition, message):
    if not condition:
        raise ValueError(message)


def bounded(shape):
    """The shape, once it is known to be safe to allocate."""
    shape = tuple(shape)
    require(min(shape, default=0) >= 0 and math.prod(shape) <= MOST_ELEMENTS, "impossible output")
    return shape


def axis_of(axis, rank):
    require(-rank <= axis < rank, f"axis {axis} is outside rank {rank}")
    return axis % rank


def integers(tensor):
    """A parameter as Python integers, so that arithmetic on it cannot overflow."""
    require(tensor.ndim == 1 and tensor.dtype.kind == "i", "expected a list of integers")
    return tensor.tolist()


def same_type(*tensors):
    require(len({each.dtype for each in tensors}) == 1, "the types differ")


def zero(dtype):
    return np.array("", object) if dtype.kind == "O" else np.zeros((), dtype)


def replaced(shape, axis, *lengths):
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def strides(shape):
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def around(shape, axis):
    """The (outer, length, inner) to which a kernel reduces any rank."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def offsets(shape, steps, base=0):
    """Flat and in row-major order: `base` plus each coordinate times its step."""
    if 0 in bounded(shape):
        return np.empty(0, np.int64)
    places = np.array([base], np.int64)
    for length, step in zip(shape, steps, strict=True):
        if length > 1:
            places = np.add.outer(places, np.arange(length) * step).ravel()
    return places


def load(data, places, shape):
    return data.ravel()[places.ravel()].reshape(shape)


def strided(data, shape, steps, base=0):
    return load(data, offsets(shape, steps, base), shape)


def common_shape(*shapes):
    rank = max(map(len, shapes))
    aligned = [(1,) * (rank - len(shape)) + tuple(shape) for shape in shapes]
    lengths = [set(column) - {1} or {1} for column in zip(*aligned, strict=True)]
    require(all(len(each) == 1 for each in lengths), "the shapes do not broadcast")
    return bounded(each.pop() for each in lengths)


def stretched(data, shape):
    if data.shape == shape:
        return data
    steps = [step * (n != 1) for n, step in zip(data.shape, strides(data.shape), strict=True)]
    return strided(data, shape, [0] * (len(shape) - data.ndim) + steps)


def broadcast(*tensors):
    """The common shape, and each tensor stretched to it and flattened."""
    shape = common_shape(*(each.shape for each in tensors))
    return shape, [stretched(each, shape).ravel() for each in tensors]


def permuted(data, perm):
    steps = strides(data.shape)
    return strided(data, [data.shape[axis] for axis in perm], [steps[axis] for axis in perm])
