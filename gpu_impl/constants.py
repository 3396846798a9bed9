"""Turning a Python number into an element of a tensor's type."""

import math
from typing import Any

import ml_dtypes
import numpy as np


def number_bytes(number: complex, dtype: np.dtype[Any]) -> bytes:
    """A number is rounded to a floating type. Any other change of value is an error."""
    if dtype.kind == "c":
        part = np.dtype(f"f{dtype.itemsize // 2}")
        return _float_bytes(number.real, part) + _float_bytes(number.imag, part)
    if isinstance(number, complex):
        raise TypeError(f"constant_value {number!r} is complex, and the data is {dtype}")
    if "float" in dtype.type.__name__:
        return _float_bytes(number, dtype)
    return _integer_bytes(number, dtype)


def _integer_bytes(number: float, dtype: np.dtype[Any]) -> bytes:
    if dtype.kind == "b":
        low, high = 0, 1
    else:
        limits = ml_dtypes.iinfo(dtype)
        low, high = int(limits.min), int(limits.max)
    if not low <= number <= high or number % 1:
        raise ValueError(f"constant_value {number!r} does not fit {dtype}")
    return np.array(int(number), dtype).tobytes()


def _float_bytes(number: float, dtype: np.dtype[Any]) -> bytes:
    limits = ml_dtypes.finfo(dtype)
    if float(limits.min) <= number <= float(limits.max):
        return np.array(float(number), dtype).tobytes()
    # Some small types have no infinity or no NaN, and would store something else in its place.
    if isinstance(number, float) and not math.isfinite(number):
        element = np.array(number, dtype)
        if repr(float(element)) == repr(number):
            return element.tobytes()
    raise ValueError(f"constant_value {number!r} does not fit {dtype}")
