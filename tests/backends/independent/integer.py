"""Integer arithmetic. Sums wrap around."""

import numpy as np

from .layout import around, axis_of, broadcast, require, same_type
from .reducing import reduce


def _only_integers(tensor):
    if tensor.dtype.kind not in "iu":
        raise NotImplementedError(f"{tensor.dtype} is not an integer type")


def _operands(a, b):
    same_type(a, b)
    _only_integers(a)
    return broadcast(a, b)


def _unsigned(x):
    return x.view(f"u{x.itemsize}")


def bitwise_and(a, b):
    shape, (a, b) = _operands(a, b)
    return (~(~a | ~b)).reshape(shape)


def bitwise_or(a, b):
    shape, (a, b) = _operands(a, b)
    return (a + (b & ~a)).reshape(shape)


def bitwise_xor(a, b):
    shape, (a, b) = _operands(a, b)
    return ((a | b) - (a & b)).reshape(shape)


def bitwise_not(x):
    _only_integers(x)
    return (-x.ravel() - 1).reshape(x.shape)


def bit_shift(x, counts, *, direction, opset):
    """Before opset 28 only the low bits of a count are read, as on x86."""
    require(direction in ("LEFT", "RIGHT"), f"unknown direction {direction}")
    shape, (x, counts) = _operands(x, counts)
    require(opset >= 28 or x.dtype.kind == "u", "signed shifts need opset 28")
    counts = counts if opset >= 28 else counts & (8 * x.itemsize - 1)
    return (x << counts if direction == "LEFT" else x >> counts).reshape(shape)


def _divided(a, b):
    """C's quotient and remainder, by way of the magnitudes."""
    top, bottom = _unsigned(np.abs(a)), _unsigned(np.abs(b))
    quotient = (top // np.maximum(bottom, 1)).view(a.dtype)
    quotient = np.where((a < 0) != (b < 0), -quotient, quotient)
    return quotient, a - quotient * b


def divide(a, b):
    """Dividing by 0 sets every bit, and the least integer over -1 saturates."""
    shape, (a, b) = _operands(a, b)
    quotient, _ = _divided(a, b)
    quotient[(a < 0) & (b < 0) & (quotient < 0)] = np.iinfo(a.dtype).max
    quotient[b == 0] = ~a.dtype.type(0)
    return quotient.reshape(shape)


def mod(a, b, fmod=0):
    """Modulo 0 gives every bit set, and fmod=1 is C's."""
    require(fmod in (0, 1), "fmod is 0 or 1")
    shape, (a, b) = _operands(a, b)
    _, rest = _divided(a, b)
    if not fmod:
        rest += b * ((rest != 0) & ((rest < 0) != (b < 0)))
    rest[b == 0] = ~a.dtype.type(0)
    return rest.reshape(shape)


def cum_sum(x, axis, exclusive=0, reverse=0):
    """A scan by doubling distances. The other three forms are differences from it."""
    _only_integers(x)
    terms = x.reshape(around(x.shape, axis_of(axis.item(), x.ndim)))
    sums, distance = terms.copy(), 1
    while distance < sums.shape[1]:
        sums[:, distance:] = sums[:, distance:] + sums[:, :-distance]
        distance *= 2
    if reverse:
        sums = sums[:, -1:] - sums + terms
    return (sums - terms if exclusive else sums).reshape(x.shape)


def reduce_sum(data, axes=None, **attributes):
    _only_integers(data)
    return reduce(np.add, 0, data, axes, **attributes)
