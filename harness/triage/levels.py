"""The severity of a failing case."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from harness.deadline import OutOfTime
from harness.verdict.examiner import Examiner
from harness.verdict.result import Result
from reference.case import Case, CaseError
from reference.dtypes import (
    Array,
    DType,
    bit_width,
    components,
    dtype_of,
    float_info,
    integer_range,
    is_float,
    is_integer,
)
from reference.graph.subject import given_tensors, with_tensors
from reference.kit.roles import PerAxis, Role
from reference.schema import schema
from reports.record import severity
from strategies.values import plain

# Beyond these, float32 has no fractions, and an epsilon is seldom smaller.
_LARGE, _TINY = 2.0**24, 2.0**-40
# From here on, an integer does not survive a detour through float64.
_LARGE_INTEGER = 2**53


def _ordinary_sizes(dtype: DType) -> tuple[float, float]:
    """The least ordinary magnitude of a float type, and the first that is too large."""
    info = float_info(dtype)
    return max(_TINY, 4 * float(info.smallest_normal)), min(_LARGE, float(info.max) / 4)


@np.errstate(all="ignore")
def _extremes(array: Array) -> Array:
    """A mask of the values that a model seldom holds."""
    if is_integer(array.dtype) and bit_width(array.dtype) >= 32:
        low, high = integer_range(array.dtype)
        is_large = np.abs(array.astype(np.float64)) >= _LARGE_INTEGER
        return np.asarray(is_large | (array == high) | ((array == low) & (low < 0)))
    if array.dtype.kind == "O" or not is_float((parts := components(array)).dtype):
        return np.zeros(array.shape, bool)
    wide = parts.astype(np.float64)
    found = ~np.isfinite(wide) | (np.signbit(wide) & (wide == 0))
    # A narrower type has so few values that models use them all.
    if bit_width(parts.dtype) >= 16:
        (least, beyond), size = _ordinary_sizes(parts.dtype), np.abs(wide)
        found |= (size >= beyond) | ((size > 0) & (size < least))
    return np.asarray(found.any(axis=-1))


def _works_on_bits(op: str) -> bool:
    """To such an operator, one pattern of bits is as ordinary as the next."""
    return all(is_integer(dtype_of(name)) for name in schema(op).inputs[0].types)


def _plain(like: Array, position: int) -> Array:
    return plain(like.dtype, like.shape, position)


def _full(like: Array, position: int) -> Array:
    """An ordinary value that takes many bits, so that a detour through a narrower type shows."""
    if is_integer(like.dtype):
        return np.array(min(integer_range(like.dtype)[1], _LARGE_INTEGER) // 3, like.dtype)
    return np.array(1 / 3).astype(like.dtype)


@np.errstate(all="ignore")
def _nearest(like: Array, position: int) -> Array:
    """The ordinary values next to the extreme ones, since a fault's threshold may lie between."""
    if is_integer(like.dtype):
        low, high = integer_range(like.dtype)
        limits = max(low + (low < 0), 1 - _LARGE_INTEGER), min(high, _LARGE_INTEGER) - 1
        return np.asarray(np.clip(like, *np.array(limits, like.dtype)))
    parts = components(like)
    (least, beyond), wide = _ordinary_sizes(parts.dtype), parts.astype(np.float64)
    most = beyond * (1 - float(float_info(parts.dtype).eps))
    # The sign of a zero is lost, and a NaN becomes a zero.
    near = np.nan_to_num(np.sign(wide) * np.clip(np.abs(wide), least, most)) + 0.0
    return np.asarray(near.astype(parts.dtype).view(like.dtype).reshape(like.shape))


def _may_be_extreme(role: Role | None) -> bool:
    """Exporters write the greatest integer for "to the end of the axis", so lists do not count."""
    return not isinstance(role, PerAxis)


def _has_extremes(case: Case) -> bool:
    arrays = (array for array, role, _ in given_tensors(case) if _may_be_extreme(role))
    return not _works_on_bits(case.op) and any(_extremes(each).any() for each in arrays)


def _tamed(case: Case, ordinary: Callable[[Array, int], Array]) -> Case:
    """The case with ordinary values in place of its extreme ones."""

    def tame(array: Array, role: Role | None, position: int) -> Array:
        mask = _extremes(array) & _may_be_extreme(role)
        return np.where(mask, ordinary(array, position), array) if mask.any() else array

    return with_tensors(case, tame)


def least_level(result: Result) -> str:
    """The mildest level that the failure can have, to judge by its case alone."""
    level = result.verdict.level
    return severity.EXTREME if level == severity.WRONG and _has_extremes(result.case) else level


def is_milder(one: Result, other: Result) -> bool:
    """For two failures with the same verdict."""
    return one.is_wrong and not severity.reaches(least_level(one), least_level(other))


def tamed(result: Result) -> Iterator[Case]:
    """For a wrong result at extremes: its case with several kinds of ordinary values instead."""
    if result.is_wrong and _has_extremes(result.case):
        for ordinary in (_plain, _full, _nearest):
            with contextlib.suppress(CaseError):  # A graph may not be defined on them.
                yield _tamed(result.case, ordinary)


def shown_level(examiner: Examiner, result: Result) -> str:
    """A wrong result only counts as extreme if its case passes without its extreme values."""
    if result.verdict.level != severity.WRONG:
        return result.verdict.level
    setup, cases = replace(result.setup, stored=None), list(tamed(result))
    try:
        is_spared = cases and all(examiner.examine(each, setup).passes for each in cases)
    except (CaseError, OutOfTime):
        return severity.WRONG
    return least_level(result) if is_spared else severity.WRONG
