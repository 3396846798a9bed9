"""Roots, logarithms, rounding, and the circular and hyperbolic functions.

Each takes a style and values in the working type, so that activations can be built from them.
"""

import math

import numpy as np

from .erf import erf
from .style import elementwise


def reciprocal(style, x):
    return 1 / x


def sqrt(style, x):
    """Some kernels multiply by the reciprocal root."""
    root = np.sqrt(x)
    if style.choose("rsqrt", False, True):
        return np.where((x > 0) & (x < np.inf), x * (1 / root), root)
    return root


def log(style, x):
    return np.log2(x) * math.log(2) if style.choose("log2", False, True) else np.log(x)


def floor(style, x):
    return np.floor(x)


def ceil(style, x):
    return -np.floor(-x)


def round_(style, x):
    """Some kernels add a number so large that the sum has no digits left for a fraction."""
    if style.choose("by addition", False, True):
        size, large = np.abs(x), 2.0 ** np.finfo(x.dtype).nmant
        return np.where(size < large, np.copysign(size + large - large, x), x)
    return np.rint(x)


def _angle(style, x):
    """A fast kernel removes whole turns in the working type, which costs absolute accuracy."""
    if style.choose("fast", False, False, True):
        return np.where(np.abs(x) < 100, x - np.rint(x / math.tau) * math.tau, x)
    return x


def sin(style, x):
    return np.sin(_angle(style, x))


def cos(style, x):
    return np.cos(_angle(style, x))


def tan(style, x):
    return np.sin(x) / np.cos(x) if style.choose("quotient", False, True) else np.tan(x)


def _other_leg(x):
    return np.sqrt((1 - x) * (1 + x))


def asin(style, x):
    return np.arctan2(x, _other_leg(x)) if style.choose("atan2", False, True) else np.arcsin(x)


def acos(style, x):
    return np.arctan2(_other_leg(x), x) if style.choose("atan2", False, True) else np.arccos(x)


def atan(style, x):
    if style.choose("folded", False, True):
        return np.where(np.abs(x) > 1, np.sign(x) * (math.pi / 2) - np.arctan(1 / x), np.arctan(x))
    return np.arctan(x)


def sinh(style, x):
    if style.choose("expm1", False, True):
        rise = np.expm1(np.abs(x))
        return np.where(rise < np.inf, np.copysign(rise + rise / (rise + 1), x) / 2, np.sinh(x))
    return np.sinh(x)


def cosh(style, x):
    if style.choose("exp", False, True):
        power = np.exp(np.abs(x))
        return np.where(power < np.inf, power / 2 + 0.5 / power, np.cosh(x))
    return np.cosh(x)


def tanh(style, x):
    """The form with an exponential has only absolute accuracy near zero."""
    if style.choose("tanh by exp", False, False, True):
        return np.copysign(1 - 2 / (np.exp(2 * np.abs(x)) + 1), x)
    return np.tanh(x)


def asinh(style, x):
    if style.choose("log1p", False, True):
        size = np.abs(x)
        near = np.log1p(size + size * size / (1 + np.sqrt(1 + size * size)))
        return np.copysign(np.where(size < 2**30, near, np.log(size) + math.log(2)), x)
    return np.arcsinh(x)


def acosh(style, x):
    if style.choose("log1p", False, True):
        near = np.log1p(x - 1 + np.sqrt(x - 1) * np.sqrt(x + 1))
        return np.where(x < 2**30, near, np.log(x) + math.log(2))
    return np.arccosh(x)


def atanh(style, x):
    if style.choose("log1p", False, True):
        size = np.abs(x)
        return np.copysign(np.log1p(2 * size / (1 - size)) / 2, x)
    return np.arctanh(x)


_FORMULAS = {
    "Reciprocal": reciprocal,
    "Sqrt": sqrt,
    "Log": log,
    "Erf": erf,
    "Floor": floor,
    "Ceil": ceil,
    "Round": round_,
    "Sin": sin,
    "Cos": cos,
    "Tan": tan,
    "Asin": asin,
    "Acos": acos,
    "Atan": atan,
    "Sinh": sinh,
    "Cosh": cosh,
    "Tanh": tanh,
    "Asinh": asinh,
    "Acosh": acosh,
    "Atanh": atanh,
}
OPS = {op: elementwise(formula) for op, formula in _FORMULAS.items()}
