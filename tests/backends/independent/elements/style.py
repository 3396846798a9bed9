"""The choices that every floating-point kernel of this package makes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

import ml_dtypes
import numpy as np

from ..rounding import ORDERS, chooser, rounded, working


def is_normal(x, dtype):
    ends, size = ml_dtypes.finfo(dtype), np.abs(x)
    return (size >= float(ends.smallest_normal)) & (size <= float(ends.max))


def narrowed(dtype, x):
    """`x` rounded to a narrower type, except where it would leave that type's normal range."""
    x = np.asarray(x)
    return np.where(is_normal(x, dtype), rounded(dtype, x), x)


def quotient(choose, a, b):
    """By a reciprocal in half of the shapes, wherever the reciprocal keeps all its digits."""
    if choose("reciprocal", False, True):
        inverse = 1 / b
        return np.where(is_normal(inverse, inverse.dtype), a * inverse, a / b)
    return a / b


@dataclass(frozen=True)
class Style:
    """How one call computes. `dtype` is the type of its tensors, and not the working type."""

    choose: Callable
    store: Callable
    dtype: np.dtype

    def step(self, x):
        """Some 16-bit kernels round each intermediate value."""
        is_narrow = self.dtype.itemsize == 2 and self.choose("steps", False, False, True)
        return narrowed(self.dtype, x) if is_narrow else x

    def constant(self, value):
        """A kernel in 16-bit steps rounds its attributes too, as ONNX's function bodies do."""
        return self.step((np.float64 if self.dtype == np.float64 else np.float32)(value))

    def exp(self, x):
        by_exp2 = self.choose("exp2", False, True)
        return self.step(np.exp2(x * math.log2(math.e)) if by_exp2 else np.exp(x))

    def divide(self, a, b):
        return quotient(self.choose, a, b)

    def total(self, terms):
        """The sums of the last axis, which stay in the working type."""
        if terms.size == 0:
            return np.zeros(terms.shape[:-1], terms.dtype)
        return self.choose("order", *ORDERS)(terms)


def _without_half_subnormals(x):
    return np.where(np.abs(x) < 2**-14, x * 0, x)


def styled(name, *tensors):
    """The tensors in their working type, and the style of the kernel with this name."""
    by_shapes, dtype = chooser(*tensors), tensors[0].dtype

    def choose(decision, *options):
        return by_shapes(f"{name} {decision}", *options)

    loaded, store = working(choose, *tensors)
    if dtype == np.float16 and choose("16-bit flush", False, False, False, True):
        loaded = [_without_half_subnormals(each) for each in loaded]
        return loaded, Style(choose, lambda y: store(_without_half_subnormals(y)), dtype)
    return loaded, Style(choose, store, dtype)


def elementwise(formula):
    """Makes a kernel of `formula(style, x, **attributes)`, which sees only the working type."""

    @wraps(formula)
    def kernel(x, **attributes):
        (wide,), style = styled(formula.__name__, x)
        return style.store(formula(style, wide.ravel(), **attributes)).reshape(x.shape)

    return kernel
