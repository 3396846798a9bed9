"""Pow, whose base and exponent may differ in type."""

import numpy as np

from ..layout import broadcast, require
from ..rounding import is_float
from .style import styled


def _parity(exponent):
    """Which exponents are whole, and which are odd. Rounding one first could change both."""
    if exponent.dtype.kind in "iu":
        return np.ones(exponent.shape, bool), exponent & 1 == 1
    return np.floor(exponent) == exponent, np.abs(np.fmod(exponent, 2)) == 1


def _by_squaring(base, count):
    result, count = np.ones_like(base), count.astype(np.uint64)
    while count.any():
        result = np.where(count & 1, result * base, result)
        base, count = base * base, count >> 1
    return result


def _of_integers(base, exponent):
    """A whole exponent gives the exact power, wrapped around. Any fraction is truncated."""
    is_whole, is_odd = _parity(exponent)
    is_counted = is_whole & (exponent >= 0) & (exponent < 2**64)
    exact = _by_squaring(base, np.where(is_counted, exponent, 0))
    size = np.abs(base.astype(np.float64)) ** exponent.astype(np.float64)
    inexact = np.where((base < 0) & is_odd, -size, size).astype(base.dtype)
    return np.where(is_counted, exact, inexact)


def _of_floats(style, base, exponent):
    """The power of the magnitude, from the library or by exp2 and log2, and then its sign."""
    is_whole, is_odd = _parity(exponent)
    wide = np.float64 if exponent.dtype == np.float64 else base.dtype
    size, exponent = np.abs(base).astype(wide), exponent.astype(wide)
    result = size**exponent
    if style.choose("exp2", False, True):
        logarithm = exponent * np.log2(size)
        result = np.where(np.isfinite(logarithm), np.exp2(logarithm), result)
    result = np.where(np.signbit(base) & is_odd, -result, result)
    return np.where((base < 0) & np.isfinite(base) & ~is_whole, np.nan, result).astype(base.dtype)


def power(base, exponent):
    require(is_float(exponent) or exponent.dtype.kind in "iu", "the exponent is not a number")
    if is_float(exponent) and exponent.itemsize == 2:
        exponent = exponent.astype(np.float32)
    if base.dtype in (np.int32, np.int64):
        shape, flat = broadcast(base, exponent)
        return _of_integers(*flat).reshape(shape)
    (base,), style = styled("power", base)
    shape, flat = broadcast(base, exponent)
    return style.store(_of_floats(style, *flat)).reshape(shape)


OPS = {"Pow": power}
