"""Whether an integer sum or product can overflow, in any order of evaluation."""

from collections.abc import Callable, Sequence

import numpy as np

from reference.answer import SILENCE, Rule
from reference.dtypes import Array, DType, integer_range
from reference.intervals.sums import Fold

OVERFLOW = Rule(
    "unspecified",
    "an integer overflow",
    "A result that overflows in some order of evaluation may have any value. The case may be "
    "refused; if it runs, the other outputs are exact.",
    SILENCE,
)


def may_exceed(reach: Array, dtype: DType) -> Array:
    """For the total of all terms' magnitudes, which float64 has only roughly."""
    return np.asarray(reach * (1 + 2.0**-30) > integer_range(dtype)[1])


def in_sum(values: Array, add: Fold) -> Array:
    """No partial sum goes further than that of all terms of one sign."""
    low, high = integer_range(values.dtype)
    sizes = _sizes(values)
    upward, downward = sizes * (values > 0), sizes * (values < 0)
    return np.asarray(_exceeds(upward, add, high) | _exceeds(downward, add, -low))


def in_product(values: Array, add: Fold, multiply: Fold) -> Array:
    """A zero may come last, so it does not save a product."""
    low, high = integer_range(values.dtype)
    sizes, negatives = np.maximum(_sizes(values), 1), add((values < 0).astype(np.int64))
    upward = np.where(values > 0, sizes, 1)
    # With one negative factor, the product may reach the least integer, which has no opposite.
    with_one = _exceeds(upward, multiply, high) | _exceeds(sizes, multiply, -low)
    return np.where(negatives == 1, with_one, _exceeds(sizes, multiply, high))


def in_dot(contract: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """For sums of products, which `contract` makes. Each total is found as in `_exceeds`."""
    low, high = integer_range(a.dtype)
    sizes, signs = (_sizes(a), _sizes(b)), ((a > 0, a < 0), (b > 0, b < 0))

    def exceeds(pairs: Sequence[tuple[int, int]], limit: int) -> Array:
        factors = [(sizes[0] * signs[0][i], sizes[1] * signs[1][j]) for i, j in pairs]
        wrapped = np.add(*(contract(x, y) for x, y in factors))
        rough = np.add(*(contract(x.astype(np.float64), y.astype(np.float64)) for x, y in factors))
        return np.asarray((rough - wrapped > 2.0**63) | (wrapped > limit))

    return np.asarray(exceeds([(0, 0), (1, 1)], high) | exceeds([(0, 1), (1, 0)], -low))


@np.errstate(over="ignore")
def in_elementwise(formula: Callable[..., Array], operands: Sequence[Array]) -> tuple[Array, Array]:
    """The result in the operands' type, and where it has wrapped round.

    That changes it by a multiple of the type's range, which float64 is precise enough to show.
    """
    low, high = integer_range(operands[0].dtype)
    output = np.asarray(formula(*operands))
    rough = formula(*(each.astype(np.float64) for each in operands))
    return output, np.asarray(np.abs(rough - output) > (high - low) / 2)


@np.errstate(over="ignore")
def _sizes(values: Array) -> Array:
    """Absolute values as uint64, which also holds that of the least int64."""
    wrapped = values.astype(np.uint64)
    return np.where(values < 0, ~wrapped + np.uint64(1), wrapped)


@np.errstate(over="ignore")
def _exceeds(sizes: Array, fold: Fold, limit: int) -> Array:
    """uint64 is exact until it wraps, and float64 is precise enough to tell whether it has."""
    wrapped, rough = fold(sizes), fold(sizes.astype(np.float64))
    return np.asarray((rough - wrapped > 2.0**63) | (wrapped > limit))
