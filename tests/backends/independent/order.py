"""Operators that compare.

Those that return values skip NaN, and of two zeros keep the one that they met later. Those that
return indices put -0.0 below +0.0, and rank NaN last whichever end is asked for.
"""

import functools

import ml_dtypes
import numpy as np

from .layout import around, axis_of, bounded, broadcast, integers, replaced, require, same_type
from .reducing import reduce


def _lesser(a, b):
    return np.where((a < b) | (b != b), a, b)


def _greater(a, b):
    return np.where((a > b) | (b != b), a, b)


def _finite_ends(dtype):
    info = np.iinfo(dtype) if dtype.kind in "iu" else ml_dtypes.finfo(dtype)
    return info.min, info.max


def _ends(dtype):
    if dtype.kind == "b":
        return False, True
    return _finite_ends(dtype) if dtype.kind in "iu" else (-np.inf, np.inf)


def _fold(combine, inputs):
    def pair(a, b):
        shape, flat = broadcast(a, b)
        return combine(*flat).reshape(shape)

    same_type(*inputs)
    return functools.reduce(pair, reversed(inputs))


def minimum(*inputs):
    return _fold(_lesser, inputs)


def maximum(*inputs):
    return _fold(_greater, inputs)


def clip(x, low=None, high=None):
    """An omitted bound is the end of the finite values, so it changes an infinity."""
    low, high = (
        np.array(end, x.dtype) if bound is None else bound.reshape(())
        for bound, end in zip((low, high), _finite_ends(x.dtype), strict=True)
    )
    same_type(x, low, high)
    return _lesser(_greater(x, low), high)


def reduce_min(data, axes=None, **attributes):
    return reduce(_lesser, _ends(data.dtype)[1], data, axes, **attributes)


def reduce_max(data, axes=None, **attributes):
    return reduce(_greater, _ends(data.dtype)[0], data, axes, **attributes)


def _keys(x, largest):
    """A radix sort's unsigned keys: the best element has the least."""
    bits = x.view(f"u{x.itemsize}")
    sign = bits.dtype.type(1 << 8 * x.itemsize - 1)
    if x.dtype.kind in "iu":
        keys = bits ^ sign if x.dtype.kind == "i" else bits
    else:
        keys = np.where(bits & sign, ~bits, bits | sign)
    return np.where(x != x, np.iinfo(bits.dtype).max, ~keys if largest else keys)


def _arg_best(largest, data, axis=0, keepdims=1, select_last_index=0):
    """Over nothing, the index is -1."""
    axis = axis_of(axis, data.ndim)
    shape = bounded(replaced(data.shape, axis, *[1] * bool(keepdims)))
    if data.size == 0:
        return np.full(shape, -1, np.int64)
    keys = _keys(data, largest).reshape(around(data.shape, axis))
    is_best = keys == keys.min(axis=1, keepdims=True)
    places = np.arange(data.shape[axis])[:, None]
    if select_last_index:
        return np.where(is_best, places, -1).max(axis=1).reshape(shape)
    return np.where(is_best, places, len(places)).min(axis=1).reshape(shape)


arg_min = functools.partial(_arg_best, False)
arg_max = functools.partial(_arg_best, True)


def top_k(x, k, axis=-1, largest=1, sorted=1):
    """With sorted=0 it returns the worst first."""
    (k,), axis = integers(k), axis_of(axis, x.ndim)
    require(0 <= k <= x.shape[axis], "k is out of range")
    ranks = np.arange(k) if sorted else np.arange(k)[::-1]
    order = np.argsort(_keys(x, largest), axis, kind="stable").take(ranks, axis)
    return np.take_along_axis(x, order, axis), order
