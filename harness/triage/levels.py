"""The severity of a failing case."""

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


def _tame(array: Array, position: int = 0) -> Array:
    if not (mask := _extremes(array)).any():
        return array
    return np.where(mask, plain(array.dtype, array.shape, position), array)


def _tamed(case: Case) -> Case | None:
    """The case with plain values in place of its extreme ones. None if it has none."""
    if _works_on_bits(case.op):
        return None
    role, graph = OPERATORS[case.op].role, case.graph
    # Exporters write the greatest integer for "to the end of the axis".
    own = {i: x for i, x in case.given() if not isinstance(role(i), PerAxis)}
    if not any(_extremes(each).any() for each in (*own.values(), *graph.feeds.values())):
        return None
    feeds = {name: _tame(array) for name, array in graph.feeds.items()}
    case = case.with_inputs({index: _tame(array, index) for index, array in own.items()})
    return replace(case, graph=replace(graph, feeds=feeds))


def least_level(result: Result) -> str:
    """The mildest level that the failure can have, to judge by its case alone."""
    level = severity.of_verdict(result.verdict.name)
    return severity.EXTREME if level == severity.WRONG and _tamed(result.case) else level


def shown_level(examiner: Examiner, result: Result) -> str:
    """A wrong result only counts as extreme if its case passes without its extreme values."""
    level = severity.of_verdict(result.verdict.name)
    if level != severity.WRONG or (tamed := _tamed(result.case)) is None:
        return level
    try:
        (again,) = examiner.examine([tamed], replace(result.setup, stored=None))
    except CaseError:
        return level
    return severity.EXTREME if again.verdict.name in ("pass", "unspecified") else level
