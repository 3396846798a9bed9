"""Einsum. Each operand first gets an axis for every label, of length 1 where it lacks the label."""

import math
import re
from functools import reduce

import numpy as np

from ..layout import bounded, common_shape, require, same_type, strided, strides
from ..rounding import chooser, is_float, working
from .styles import matrix_product, stepper, total

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")
_MOST_TERMS = 2**16


def _parts(term):
    match = _TERM.fullmatch(term)
    require(match, f"{term!r} is not a term")
    return match.groups()


def _labels(term, hidden):
    before, dots, after = _parts(term)
    return [*before, *range(hidden if dots else 0), *after]


def parsed(equation, ranks):
    """The labels of each operand and of the output. The axes of the ellipsis get numbers."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    require(len(terms) == len(ranks), "the equation has another number of operands")
    widths = {n - len(_labels(t, 0)) for t, n in zip(terms, ranks, strict=True) if "..." in t}
    require(len(widths) <= 1, "the ellipses differ in length")
    hidden = max(widths, default=0)
    inputs = [_labels(term, hidden) for term in terms]
    require(list(map(len, inputs)) == list(ranks), "a term does not fit its operand's rank")
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    output = _labels(right, hidden)
    require(len(set(output)) == len(output), "the output repeats a label")
    require(set(output) <= set().union(*inputs), "the output has a label of its own")
    return inputs, output


def _aligned(x, labels, order):
    """A label that is repeated walks along the diagonal, so its strides add up."""
    lengths, steps = {}, dict.fromkeys(order, 0)
    for label, length, step in zip(labels, x.shape, strides(x.shape), strict=True):
        require(lengths.setdefault(label, length) == length, "a diagonal is not square")
        steps[label] += step
    return strided(x, [lengths.get(label, 1) for label in order], list(steps.values()))


def _grouped(x, *groups):
    """`x` with one axis for each group of axes. The axes in no group have length 1."""
    listed = [axis for group in groups for axis in group]
    x = x.transpose(listed + [axis for axis in range(x.ndim) if axis not in listed])
    lengths = iter(x.shape)
    return x.reshape([math.prod(next(lengths) for _ in group) for group in groups])


def _summed(choose, x, axes):
    others = [axis for axis in range(x.ndim) if axis not in axes]
    sums = total(choose, _grouped(x, others, axes))
    return sums.reshape([1 if axis in axes else n for axis, n in enumerate(x.shape)])


def _contracted(choose, a, b, summed, is_16_bit):
    """The product of two operands, summed over some axes, as a stack of matrix products."""
    a = _summed(choose, a, [axis for axis in summed if b.shape[axis] == 1])
    b = _summed(choose, b, [axis for axis in summed if a.shape[axis] == 1])
    inner, kept = [n for n in summed if a.shape[n] > 1], set(range(a.ndim)) - set(summed)
    batch = [axis for axis in kept if a.shape[axis] == b.shape[axis]]
    rows = [axis for axis in kept if a.shape[axis] > b.shape[axis]]
    columns = [axis for axis in kept if a.shape[axis] < b.shape[axis]]
    order = batch + rows + columns + summed
    shape = bounded(1 if n in summed else max(a.shape[n], b.shape[n]) for n in order)
    left, right = _grouped(a, batch, rows, inner), _grouped(b, batch, inner, columns)
    y = matrix_product(choose, left, right, is_16_bit).reshape(shape)
    return y.transpose([order.index(axis) for axis in range(a.ndim)])


def _in_pairs(choose, operands, summed, dtype):
    """An axis is summed as soon as no later operand has it."""
    is_16_bit = dtype == np.float16
    y, *rest = operands[:: choose("direction", 1, -1)]
    while rest:
        other, *rest = rest
        done = [axis for axis in summed if all(each.shape[axis] == 1 for each in rest)]
        y = _contracted(choose, y, other, done, is_16_bit)
        y = stepper(choose, dtype)(y) if is_16_bit else y
    return y


def einsum(*operands, equation):
    """Term by term, or two operands at a time. Integers wrap around."""
    same_type(*operands)
    choose, dtype = chooser(*operands), operands[0].dtype
    inputs, output = parsed(equation, [each.ndim for each in operands])
    order = list(dict.fromkeys(output + [label for labels in inputs for label in labels]))
    operands = [_aligned(x, labels, order) for x, labels in zip(operands, inputs, strict=True)]
    lengths = [common_shape(*(x.shape[n : n + 1] for x in operands))[0] for n in range(len(order))]
    shape, summed = bounded(lengths[: len(output)]), list(range(len(output), len(order)))
    if 0 in lengths:
        return np.zeros(shape, dtype)
    if len(operands) == 1 and not summed:
        return operands[0]
    if is_float(operands[0]):
        operands, store = working(choose, *operands)
    else:
        operands, store = [each.astype(np.uint64) for each in operands], lambda y: y.astype(dtype)
    if len(operands) == 1 or (math.prod(lengths) <= _MOST_TERMS and choose("terms", False, True)):
        y = _summed(choose, np.asarray(reduce(np.multiply, operands)), summed)
    else:
        y = _in_pairs(choose, operands, summed, dtype)
    return store(y).reshape(shape)
