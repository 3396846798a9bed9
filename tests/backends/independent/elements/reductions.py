"""The Reduce operators that do arithmetic. Each formula makes one value of each row of a matrix.

Integer sums and products wrap around, and an integer result with a fraction is truncated.
"""

import math

import numpy as np

from .. import integer
from ..layout import axis_of, bounded, integers, permuted
from ..rounding import is_float
from .exponentials import shifted_log_sum
from .functions import log, sqrt
from .style import styled


def as_rows(data, axes=None, keepdims=1, noop_with_empty_axes=0):
    """A matrix with a row for each output, and the output's shape. A repeated axis counts once."""
    chosen = set() if axes is None else {axis_of(axis, data.ndim) for axis in integers(axes)}
    if not chosen and not noop_with_empty_axes:
        chosen = set(range(data.ndim))
    kept = [axis for axis in range(data.ndim) if axis not in chosen]
    ones = [1 if axis in chosen else n for axis, n in enumerate(data.shape)]
    shape = bounded(ones if keepdims else [data.shape[axis] for axis in kept])
    length = math.prod(data.shape[axis] for axis in chosen)
    return permuted(data, [*kept, *sorted(chosen)]).reshape(math.prod(shape), length), shape


def _reduction(of_floats, of_integers):
    def kernel(data, axes=None, **attributes):
        if data.dtype.kind in "iu":
            rows, shape = as_rows(data, axes, **attributes)
            return of_integers(rows).astype(data.dtype).reshape(shape)
        (data,), style = styled(of_floats.__name__, data)
        rows, shape = as_rows(data, axes, **attributes)
        return style.store(of_floats(style, rows)).reshape(shape)

    return kernel


def _sum(style, rows):
    return style.total(rows)


_sum_of_floats = _reduction(_sum, None)


def reduce_sum(data, axes=None, **attributes):
    return (_sum_of_floats if is_float(data) else integer.reduce_sum)(data, axes, **attributes)


def _mean(style, rows):
    return style.divide(style.total(rows), rows.dtype.type(rows.shape[1]))


def _integer_mean(rows):
    """Quotients and remainders are summed apart, so that a mean never overflows."""
    length = max(rows.shape[1], 1)
    carry, rest = np.divmod((rows % length).sum(1), length)
    floor = (rows // length).sum(1) + carry
    return floor + ((floor < 0) & (rest != 0))


def _product(style, rows):
    order = style.choose("order", "forwards", "backwards", "tree")
    while order == "tree" and rows.shape[1] > 2:
        half = rows.shape[1] // 2
        rows = np.concatenate([rows[:, :half] * rows[:, -half:], rows[:, half:-half]], 1)
    return (rows[:, ::-1] if order == "backwards" else rows).prod(1)


def _l1(style, rows):
    return style.total(np.abs(rows))


def _sum_square(style, rows):
    return style.total(style.step(rows * rows))


def _l2(style, rows):
    """Some kernels first scale by a power of two, so that no square overflows or vanishes."""
    if style.choose("scaled", False, False, True):
        _, exponent = np.frexp(np.abs(rows).max(1, initial=0))
        scaled = np.ldexp(rows, -exponent[:, None])
        return np.ldexp(sqrt(style, style.total(scaled * scaled)), exponent)
    return sqrt(style, style.step(_sum_square(style, rows)))


def _integer_l2(rows):
    return np.sqrt(np.square(rows.astype(np.float64)).sum(1))


def _log_sum(style, rows):
    return log(style, style.total(rows))


def _integer_log_sum(rows):
    return np.log(rows.sum(1, np.float64))


def _log_sum_exp(style, rows):
    shift, logarithm = shifted_log_sum(style, rows)
    return shift + logarithm


def _integer_log_sum_exp(rows):
    """The maximum stays an integer, because a float64 cannot hold every int64."""
    top = rows.max(1, initial=np.iinfo(rows.dtype).min)
    gaps = (top[:, None] - rows).view(f"u{rows.itemsize}")
    fraction, whole = np.modf(np.log(np.exp(-gaps.astype(np.float64)).sum(1)))
    floor = top + whole.astype(rows.dtype)
    return floor + ((floor < 0) & (fraction > 0))


OPS = {
    "ReduceSum": reduce_sum,
    "ReduceMean": _reduction(_mean, _integer_mean),
    "ReduceProd": _reduction(_product, lambda rows: rows.prod(1)),
    "ReduceL1": _reduction(_l1, lambda rows: np.abs(rows).sum(1)),
    "ReduceSumSquare": _reduction(_sum_square, lambda rows: (rows * rows).sum(1)),
    "ReduceL2": _reduction(_l2, _integer_l2),
    "ReduceLogSum": _reduction(_log_sum, _integer_log_sum),
    "ReduceLogSumExp": _reduction(_log_sum_exp, _integer_log_sum_exp),
}
