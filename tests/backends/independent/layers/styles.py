"""Small steps that correct kernels take in different ways. `choose` picks the way."""

import math

import ml_dtypes
import numpy as np
from onnx import TensorProto

from ..layout import require
from ..rounding import BFLOAT16, ORDERS, product, rounded, working

_FLOAT_TYPES = {
    TensorProto.FLOAT16: np.dtype(np.float16),
    TensorProto.BFLOAT16: BFLOAT16,
    TensorProto.FLOAT: np.dtype(np.float32),
    TensorProto.DOUBLE: np.dtype(np.float64),
}


def float_type(code):
    require(code in _FLOAT_TYPES, f"{code} is not the code of a floating-point type")
    return _FLOAT_TYPES[code]


def working_type(dtype):
    return np.dtype(np.float64 if dtype == np.float64 else np.float32)


def loaded(choose, x):
    """One tensor in its working type, for operators whose inputs may differ in type."""
    return working(choose, x)[0][0]


def is_normal(x, dtype):
    limits, size = ml_dtypes.finfo(dtype), np.abs(x)
    return (size >= float(limits.smallest_normal)) & (size <= float(limits.max))


def stepper(choose, dtype):
    """The function that follows each step. Some kernels of 16-bit types round there.

    A value outside the type's normal range stays wide, because it would lose more than a rounding.
    """
    if dtype.itemsize == 2 and choose("steps", False, False, True):
        return lambda x: np.where(is_normal(x, dtype), rounded(dtype, x), x)
    return lambda x: x


def total(choose, terms):
    """The sum along the last axis, which may be empty."""
    return choose("order", *ORDERS)(terms) if terms.size else terms.sum(-1, terms.dtype)


def quotient(choose, a, b):
    """By division, or by a reciprocal where that neither overflows nor underflows."""
    b = np.asarray(b, a.dtype)
    if choose("reciprocal", False, True):
        return np.where(is_normal(1 / b, a.dtype), a * (1 / b), a / b)
    return a / b


def exponential(choose, x):
    return np.exp2(x * math.log2(math.e)) if choose("exp2", False, True) else np.exp(x)


def power(choose, base, exponent):
    """By the library's function, or by way of the logarithm where the base has one."""
    direct = base ** base.dtype.type(exponent)
    if choose("logarithm", False, True):
        return np.where(base > 0, np.exp2(exponent * np.log2(base)), direct)
    return direct


def matrix_product(choose, a, b, is_16_bit=False):
    """Like `product`, but the matrices may be empty."""
    return product(choose, a, b, is_16_bit) if a.size and b.size else a @ b


def saturated(values, dtype):
    """Whole numbers in an integer type, with its nearest end for those outside it."""
    ends, values = np.iinfo(dtype), np.nan_to_num(np.asarray(values, np.float64))
    # The largest 64-bit integers are no float64, so clipping to them would overflow.
    is_high = values >= float(ends.max)
    inside = np.where(is_high, 0, np.maximum(values, ends.min)).astype(dtype)
    return np.where(is_high, dtype.type(ends.max), inside)
