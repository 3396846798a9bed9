"""The severity of a failing case."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from harness.verdict.examiner import Examiner, Result
from reference.case import Case, CaseError
from reference.dtypes import (
    Array,
    bit_width,
    components,
    dtype_of,
    float_info,
    integer_range,
    is_float,
    is_integer,
)
from reference.ops import OPERATORS
from reference.roles import PerAxis
from reference.schema import schema
from reports.record import severity
from strategies.values import plain

# Beyond these, float32 has no fractions, and an epsilon is seldom smaller.
_LARGE, _TINY = 2.0**24, 2.0**-40
# From here on, an integer does not survive a detour through float64.
_LARGE_INTEGER = 2**53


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
        info, size = float_info(parts.dtype), np.abs(wide)
        least, most = 4 * float(info.smallest_normal), float(info.max) / 4
        found |= (size >= min(_LARGE, most)) | ((size > 0) & (size < max(_TINY, least)))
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


def _may_be_extreme(case: Case) -> dict[int, Array]:
    """Exporters write the greatest integer for "to the end of the axis", so lists do not count."""
    role = OPERATORS[case.op].role
    return {i: array for i, array in case.given() if not isinstance(role(i), PerAxis)}


def _has_extremes(case: Case) -> bool:
    arrays = (*_may_be_extreme(case).values(), *case.graph.feeds.values())
    return not _works_on_bits(case.op) and any(_extremes(each).any() for each in arrays)


def _tamed(case: Case, ordinary: Callable[[Array, int], Array]) -> Case:
    """The case with ordinary values in place of its extreme ones."""

    def tame(array: Array, position: int = 0) -> Array:
        mask = _extremes(array)
        return np.where(mask, ordinary(array, position), array) if mask.any() else array

    graph = replace(case.graph, feeds={name: tame(x) for name, x in case.graph.feeds.items()})
    inputs = {index: tame(array, index) for index, array in _may_be_extreme(case).items()}
    return replace(case.with_inputs(inputs), graph=graph)


def least_level(result: Result) -> str:
    """The mildest level that the failure can have, to judge by its case alone."""
    level = severity.of_verdict(result.verdict.name)
    return severity.EXTREME if level == severity.WRONG and _has_extremes(result.case) else level


def shown_level(examiner: Examiner, result: Result) -> str:
    """A wrong result only counts as extreme if its case passes without its extreme values."""
    if (level := least_level(result)) != severity.EXTREME:
        return level
    setup = replace(result.setup, stored=None)
    try:
        again = [
            examiner.examine([_tamed(result.case, each)], setup)[0] for each in (_plain, _full)
        ]
    except CaseError:
        return severity.WRONG
    is_spared = all(each.verdict.name in ("pass", "unspecified") for each in again)
    return severity.EXTREME if is_spared else severity.WRONG
