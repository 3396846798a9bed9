"""The error function, which NumPy lacks."""

import math

import numpy as np

_KNOTS_PER_UNIT = 64
_DEGREE = 9
# From here on, erf rounds to 1 in float64.
_LAST_KNOT = 6


def _taylor_coefficients():
    """A row for each degree and a column for each knot. The derivatives obey a recurrence."""
    knots = np.arange(_LAST_KNOT * _KNOTS_PER_UNIT + 1) / _KNOTS_PER_UNIT
    rows = [np.array([*map(math.erf, knots)]), 2 / math.sqrt(math.pi) * np.exp(-knots * knots)]
    for n in range(2, _DEGREE + 1):
        rows.append(-2 * knots * rows[-1] - 2 * (n - 2) * rows[-2])
    return [row / math.factorial(n) for n, row in enumerate(rows)]


_COEFFICIENTS = _taylor_coefficients()


def _by_table(size):
    knot = np.rint(np.nan_to_num(size) * _KNOTS_PER_UNIT).astype(np.intp)
    distance, total = size - knot / _KNOTS_PER_UNIT, 0
    for row in reversed(_COEFFICIENTS):
        total = total * distance + row[knot]
    return total


def _coarse(size):
    """Formula 7.1.26 of Abramowitz and Stegun, whose absolute error is 1.5e-7."""
    weights = [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0]
    return 1 - np.polyval(weights, 1 / (1 + 0.3275911 * size)) * np.exp(-size * size)


def erf(style, x):
    """One float32 kernel in three has only absolute accuracy near zero."""
    size = np.minimum(np.abs(x.astype(np.float64)), _LAST_KNOT)
    is_coarse = x.dtype == np.float32 and style.choose("coarse erf", False, False, True)
    return np.copysign((_coarse if is_coarse else _by_table)(size), x).astype(x.dtype)
