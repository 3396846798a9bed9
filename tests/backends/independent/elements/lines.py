"""Operators that rewrite each line along one axis, and keep the shape."""

import numpy as np

from .. import integer
from ..layout import around, axis_of
from ..rounding import is_float
from .exponentials import shifted_log_sum
from .style import styled


def _along(formula, x, axis, **attributes):
    """`formula` gets a style, and a matrix that has the lines as its rows and is not empty."""
    outer, length, inner = around(x.shape, axis_of(axis, x.ndim))
    (x,), style = styled(formula.__name__, x)
    if x.size == 0:
        return style.store(x)
    rows = x.reshape(outer, length, inner).swapaxes(1, 2).reshape(-1, length)
    result = formula(style, rows, **attributes).reshape(outer, inner, length)
    return style.store(result.swapaxes(1, 2).reshape(x.shape))


def _delayed(rows):
    return np.concatenate([np.zeros_like(rows[:, :1]), rows[:, :-1]], 1)


def _scan_in_turn(rows):
    return np.add.accumulate(rows, 1)


def _scan_by_doubling(rows):
    sums, distance = rows.copy(), 1
    while distance < sums.shape[1]:
        sums[:, distance:] = sums[:, distance:] + sums[:, :-distance]
        distance *= 2
    return sums


def _scan_by_blocks(rows):
    count, length = rows.shape
    width = min(length, 16)
    padded = np.concatenate([rows, np.zeros((count, -length % width), rows.dtype)], 1)
    sums = np.add.accumulate(padded.reshape(count, -1, width), 2)
    carries = _delayed(_scan_in_turn(sums[..., -1]))
    return (sums + carries[..., None]).reshape(count, -1)[:, :length]


def _cum_sum(style, rows, exclusive, reverse):
    """An exclusive scan is shifted. Subtracting each term from its sum would lose the others."""
    direction = -1 if reverse else 1
    scan = style.choose("scan", _scan_in_turn, _scan_by_doubling, _scan_by_blocks)
    sums = scan(rows[:, ::direction])
    return (_delayed(sums) if exclusive else sums)[:, ::direction]


def cum_sum(x, axis, exclusive=0, reverse=0):
    if not is_float(x):
        return integer.cum_sum(x, axis, exclusive, reverse)
    return _along(_cum_sum, x, axis.item(), exclusive=exclusive, reverse=reverse)


def _log_softmax(style, rows):
    """Some kernels add the maximum to the logarithm first, where it is not huge."""
    shift, logarithm = (each[:, None] for each in shifted_log_sum(style, rows))
    result = style.step(rows - shift) - logarithm
    if style.choose("one subtraction", False, False, True):
        return np.where(np.abs(shift) <= 1024, rows - (shift + logarithm), result)
    return result


def log_softmax(x, axis=-1):
    return _along(_log_softmax, x, axis)


def _hardmax(style, rows):
    """The first NaN counts as the maximum."""
    return (np.arange(rows.shape[1]) == rows.argmax(1)[:, None]).astype(rows.dtype)


def hardmax(x, axis=-1):
    return _along(_hardmax, x, axis)


OPS = {"CumSum": cum_sum, "LogSoftmax": log_softmax, "Hardmax": hardmax}
