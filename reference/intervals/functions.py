"""Functions of one tensor, each with the error that the standards for GPUs allow it."""

import numpy as np

from reference.intervals.arithmetic import Computed
from reference.intervals.interval import Interval

# Beyond this, exp is 0 or infinite in every type.
_FARTHEST_EXPONENT = 1000


def exp(x: Computed) -> Computed:
    """WGSL and TOSA allow 3 + 2|x| epsilons, which covers CUDA's __expf."""
    own = x.interval
    exact = Interval(np.exp(own.low), np.exp(own.high), own.may_be_nan)
    epsilons = 3 + 2 * np.fmin(own.magnitude, _FARTHEST_EXPONENT)
    found = x.arithmetic.rounded(exact, epsilons).opened(own.is_open)
    return Computed(np.exp(x.value), found, x.arithmetic)


def sqrt(x: Computed) -> Computed:
    """OpenCL and WGSL allow 3 epsilons."""
    own = x.interval
    low = np.sqrt(np.where(own.high < 0, own.low, np.maximum(own.low, 0)))
    exact = Interval(low, np.sqrt(own.high), own.may_be_nan | (own.low < 0))
    return Computed(np.sqrt(x.value), x.arithmetic.rounded(exact, 3), x.arithmetic)


def square(x: Computed) -> Computed:
    """Unlike a product of two tensors with the same interval, it is never negative."""
    own = x.interval
    least = np.where(own.holds_zero, 0, np.minimum(np.abs(own.low), np.abs(own.high)))
    exact = Interval(least**2, own.magnitude**2, own.may_be_nan)
    return Computed(x.value**2, x.arithmetic.rounded(exact), x.arithmetic)
