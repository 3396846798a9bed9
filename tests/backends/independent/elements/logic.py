"""Comparisons, Boolean operators, and the tests for special values."""

import numpy as np

from ..layout import require
from ..neighbours import arithmetic
from ..rounding import is_float
from .formats import FLOAT8
from .style import styled


def _comparison(function):
    """Some kernels compare subnormals as zeros."""

    def kernel(a, b):
        require(function is np.equal or a.dtype.kind not in "bO", f"{a.dtype} has no order")
        if is_float(a):
            (a, b), _ = styled(function.__name__, a, b)
        return arithmetic(function, a, b)

    return kernel


def _boolean(function):
    def kernel(a, b):
        require(a.dtype == bool, "expected Booleans")
        return arithmetic(function, a, b)

    return kernel


def not_(x):
    require(x.dtype == bool, "expected Booleans")
    return x ^ True


def _widened(x):
    require(is_float(x) or x.dtype in FLOAT8, f"{x.dtype} has no special values")
    return x.astype(np.float64)


def is_nan(x):
    x = _widened(x)
    return x != x


def is_inf(x, detect_negative=1, detect_positive=1):
    x = _widened(x)
    return (np.abs(x) == np.inf) & np.where(x < 0, bool(detect_negative), bool(detect_positive))


OPS = {
    "Equal": _comparison(np.equal),
    "Less": _comparison(np.less),
    "LessOrEqual": _comparison(np.less_equal),
    "Greater": _comparison(np.greater),
    "GreaterOrEqual": _comparison(np.greater_equal),
    "And": _boolean(np.logical_and),
    "Or": _boolean(np.logical_or),
    "Xor": _boolean(np.not_equal),
    "Not": not_,
    "IsNaN": is_nan,
    "IsInf": is_inf,
}
