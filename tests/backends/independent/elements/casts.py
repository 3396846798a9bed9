"""Cast and CastLike, for every type but strings."""

import numpy as np

from ..layout import require
from ..rounding import chooser, is_float, rounded, working
from .formats import (
    E8M0,
    FLOAT8,
    SUB_BYTE_INTEGERS,
    is_integer,
    to_e8m0,
    to_float,
    type_of,
    wrapped,
)


def _as_float64(x):
    """The bits that a long integer loses set its last one, so that a later rounding is right."""
    if x.dtype.kind in "iu" and x.itemsize == 8:
        lost = x & 0x7FF
        sticky = (x - lost) | ((lost != 0).astype(x.dtype) << 11)
        x = np.where((x > 2**53) | (x < -(2**53)), sticky, x)
    return x.astype(np.float64)


def _truncated(choose, x, dtype):
    """Out of range, a kernel saturates as a GPU does, or keeps the low bits of x86's int64.

    The types smaller than a byte never saturate, because the official tests expect them to wrap.
    """
    whole = np.trunc(x)
    result = wrapped(np.where(np.abs(whole) < 2.0**63, whole, -(2.0**63)).astype(np.int64), dtype)
    if dtype == np.uint64:
        result = np.where(whole >= 2.0**63, whole.astype(dtype), result)
    if dtype not in SUB_BYTE_INTEGERS and choose("saturates", False, False, True):
        ends = np.iinfo(dtype)
        result[whole < ends.min] = ends.min
        result[whole >= float(ends.max + 1)] = ends.max
        result[np.isnan(x)] = 0
    return result


def _converted(choose, x, dtype, saturate, round_mode, opset):
    if x.dtype == bool or x.dtype in SUB_BYTE_INTEGERS:
        x = x.astype(np.int8)
    if dtype.kind == "b":
        return x.astype(np.float64) != 0
    if is_integer(dtype):
        is_whole = is_integer(x.dtype)
        return wrapped(x, dtype) if is_whole else _truncated(choose, x.astype(np.float64), dtype)
    if dtype == E8M0:
        return to_e8m0(_as_float64(x), saturate, round_mode)
    if is_float(x) and dtype.itemsize > 1:
        (x,), _ = working(choose, x)
    if dtype == np.float64:
        return x.astype(dtype)
    x = _as_float64(x)
    if choose("through float32", False, True):
        # A finite value must stay finite, because FNUZ treats infinity apart.
        x = np.where(np.abs(x) < 2.0**127, rounded(np.float32, x), x)
    return to_float(x, dtype, saturate, opset)


def convert(x, dtype, saturate=1, round_mode="up", opset=25):
    """Some kernels round twice, by way of float32, and some flush a subnormal float32."""
    if "O" in (x.dtype.kind, dtype.kind):
        raise NotImplementedError("Cast of strings")
    require("c" not in (x.dtype.kind, dtype.kind), "complex numbers cannot be cast")
    require(round_mode in ("up", "down", "nearest"), f"unknown round_mode {round_mode}")
    if x.dtype == dtype and dtype not in FLOAT8:
        return x.copy()
    return _converted(chooser(x), x.ravel(), dtype, saturate, round_mode, opset).reshape(x.shape)


def cast(x, to, saturate=1, round_mode="up", opset=25):
    return convert(x, type_of(to), saturate, round_mode, opset)


def cast_like(x, target, saturate=1, round_mode="up", opset=25):
    return convert(x, target.dtype, saturate, round_mode, opset)


OPS = {"Cast": cast, "CastLike": cast_like}
