"""Changes to concrete tensors, from which edits are made."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

import numpy as np

from reference.case import MAX_ELEMENTS, Case
from reference.dtypes import (
    Array,
    DType,
    bit_width,
    identical,
    integer_range,
    is_float,
    is_integer,
    same_elements,
)
from strategies.values import plain

# What an odd value is replaced by if a plain one will not do, so that one fault ends at one value.
ODD_VALUES = (300, 2**24 + 1, 2**32 + 1, 2**53 + 1, -1, 0.5, 0.1)
_MOST_SINGLE_EDITS = 16


def lower(number: int) -> list[int]:
    """Positive numbers below `number`: the boldest steps first, then a bisection."""
    if number > MAX_ELEMENTS:  # No length is that large, so only the ends of a type can matter.
        steps = [2**20, 2**31 - 1, 2**31, 2**32, 2**32 + 1, 2**63 - 1]
    else:
        steps = [number - (number >> shift) for shift in range(1, number.bit_length())]
    return [each for each in dict.fromkeys([1, 2, 3, *steps]) if each < number]


def nearer_zero(number: int) -> list[int]:
    sign = 1 if number > 0 else -1
    return [0, *(sign * each for each in lower(abs(number)))] if number else []


def cuts(length: int) -> Iterator[slice]:
    """Shorter pieces of an axis. Both ends are tried, since the telling value may be in either."""
    for kept in lower(length):
        yield slice(0, kept)
        if kept == 1 or kept == length - length // 2 or length <= 4:
            yield slice(length - kept, length)


def cut(array: Array, axis: int, piece: slice) -> Array:
    return array[(slice(None),) * axis + (piece,)]


def drop_axis(array: Array, axis: int) -> Array:
    """The first slice along `axis`, or plain values if it has none."""
    shape = array.shape[:axis] + array.shape[axis + 1 :]
    if array.shape[axis] == 0:
        return plain(array.dtype, shape)
    return cut(array, axis, slice(0, 1)).reshape(shape)


def with_fewer_elements(case: Case, indices: Collection[int]) -> Iterator[Case]:
    """Each of these inputs by itself loses an axis, or a part of one."""
    for index, array in (each for each in case.given() if each[0] in indices):
        for axis, length in enumerate(array.shape):
            yield case.with_inputs({index: drop_axis(array, axis)})
            yield from (case.with_inputs({index: cut(array, axis, x)}) for x in cuts(length))


def laid_over(array: Array, base: Array) -> Array:
    """`base` with as much of `array` in its corner as fits. Their last axes are aligned."""
    rank = max(array.ndim, base.ndim, 1)
    source, target = (x.reshape((1,) * (rank - x.ndim) + x.shape) for x in (array, base.copy()))
    shared = tuple(slice(min(pair)) for pair in zip(source.shape, target.shape, strict=True))
    target[shared] = source[shared]
    return target.reshape(base.shape)


def is_plain(array: Array, position: int) -> bool:
    return identical(array, plain(array.dtype, array.shape, position))


@np.errstate(all="ignore")
def converted(array: Array, dtype: DType, position: int) -> Array:
    if "O" in (array.dtype.kind, dtype.kind):
        return array if array.dtype == dtype else plain(dtype, array.shape, position)
    real = array.real if array.dtype.kind == "c" and dtype.kind != "c" else array
    if not (is_integer(real.dtype) and is_integer(dtype)) and real.dtype.kind != "c":
        real = real.astype(np.float64)
    elif bit_width(real.dtype) < 8:
        real = real.astype(np.int8)
    return np.asarray(real.astype(dtype))


@cache
def _ladder(dtype: DType, numbers: tuple[float, ...]) -> Array:
    if is_integer(dtype):
        low, high = integer_range(dtype)
        return np.array([n for n in numbers if n == int(n) and low <= n <= high], dtype)
    if dtype.kind in "bO" or dtype.itemsize == 1:
        return np.empty(0, dtype)
    with np.errstate(over="ignore"):
        rungs = np.array(numbers, np.float64).astype(dtype)
    return np.asarray(rungs[np.isfinite(rungs)])


@np.errstate(all="ignore")
def without_signs(array: Array) -> Array:
    """Each negative number becomes its opposite, if the type has that."""
    if not (is_integer(array.dtype) or is_float(array.dtype)):
        return array
    return np.where(array.astype(np.float64) < 0, -array, array).astype(array.dtype)


def simpler_values(
    array: Array, base: Array, ladder: Sequence[float] = ODD_VALUES
) -> Iterator[Array]:
    """`array` with more of its elements as in `base`, or moved to earlier rungs of `ladder`."""
    flat, simple = array.ravel(), base.ravel()
    odd = np.flatnonzero(~same_elements(flat, simple))

    def having(places: Array, replacement: Array) -> Array:
        result = flat.copy()
        result[places] = replacement
        return result.reshape(array.shape)

    if len(odd):
        yield base
    if len(odd) > _MOST_SINGLE_EDITS:
        for parts in (2, 8):
            yield from (having(part, simple[part]) for part in np.array_split(odd, parts))
        return
    rungs = _ladder(array.dtype, tuple(ladder))
    for place in odd[:, None]:
        if len(odd) > 1:
            yield having(place, simple[place])
        for rung in rungs[:, None]:
            if same_elements(rung, flat[place]).all():
                break
            yield having(place, rung)
