"""How far a float sum or product can be off, when its terms arrive in any order.

Errors are given for each real part of each element. Infinity means that any value will do.
"""

from collections.abc import Callable

import numpy as np

from reference.answer import Tolerance
from reference.dtypes import Array, DType, components, float_info
from reference.intervals import sums
from reference.intervals.interval import NOTHING, Interval
from reference.kit.formulas import Within

Combine = Callable[[np.ufunc, Array], Array]


def _growth(counts: Array, dtype: DType, roundings: float = 1) -> Array:
    """The relative distance between the results of two orders, each of `counts` steps."""
    return 2 * sums.growth(counts, roundings * float(float_info(dtype).eps) / 2)


def _is_exact(terms: Array, fold: Combine, reach: Array, dtype: DType) -> Array:
    """Whole numbers do not round while the type can count as far as they reach."""
    are_whole = fold(np.logical_and, terms == np.rint(terms))
    return np.asarray(are_whole & (reach <= sums.counts_to(dtype)))


def in_sum(terms: Array, fold: Combine, counts: Array, dtype: DType) -> Array:
    info, growth, errors = float_info(dtype), _growth(counts, dtype), []
    for part in components(terms).T:
        reach = fold(np.add, np.where(np.isfinite(part), np.abs(part), 0))
        # An atomic add on a GPU flushes subnormal terms and results to zero.
        error = growth * reach + (2 * counts + 1) * float(info.smallest_normal)
        error = np.where(_is_exact(part, fold, reach, dtype), 0, error)
        errors.append(np.where(reach + error < float(info.max), error, np.inf))
    return np.stack(errors, axis=-1)


def in_product(terms: Array, fold: Combine, counts: Array, dtype: DType) -> Array:
    info, is_complex = float_info(dtype), dtype.kind == "c"
    # A complex product is off by at most sqrt(5) roundings of its modulus.
    growth = _growth(counts, dtype, 5**0.5 if is_complex else 1)
    is_ordinary = np.isfinite(terms) & (terms != 0)
    sizes = np.where(is_ordinary, np.abs(terms), 1)
    most, least = (fold(np.multiply, end(sizes, 1)) for end in (np.maximum, np.minimum))
    error = growth * np.nan_to_num(fold(np.multiply, np.abs(terms)), posinf=0)
    error = np.where(_is_exact(terms, fold, most * (1 + is_complex), dtype), 0, error)
    # Some order overflows, or loses bits or whole parts below the normal numbers.
    floor = float(info.smallest_normal) * (1 / float(info.eps) if is_complex else 1)
    is_open = (most * (1 + growth) >= float(info.max)) | (least < floor * (1 + growth))
    # Libraries differ on a complex product with an infinite or NaN part.
    is_open |= is_complex & fold(np.logical_or, ~np.isfinite(terms))
    return np.repeat(np.where(is_open, np.inf, error)[..., None], 1 + is_complex, axis=-1)


@np.errstate(invalid="ignore")
def around(output: Array, errors: Array, is_touched: Array) -> Tolerance | None:
    """None if only `output` itself is right. An element without an update keeps its bits."""
    centre, is_touched = components(output).astype(np.float64), is_touched[..., None]
    if not np.any(is_touched & ((errors != 0) | (centre == 0))):
        return None
    return Within((output,), (Interval.around(centre, errors).replaced(~is_touched, NOTHING),))
