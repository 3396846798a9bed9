"""Sums whose terms may be added in any order.

The *reach* of a sum is the greater of its positive terms' total and its negative terms' magnitude.
No partial sum goes beyond it, so each addition is off by at most one roundoff of that.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from reference.dtypes import Array, DType, float_info
from reference.intervals import precision
from reference.intervals.arithmetic import FLOAT32, Arithmetic, Computed, roundoff
from reference.intervals.functions import square
from reference.intervals.interval import Interval

# Adds up some of a tensor's elements for each output.
Fold = Callable[[Array], Array]
# Multiplies two tensors' elements and adds up the products, as np.matmul does.
Contraction = Callable[[Array, Array], Array]

# Welford's method, and a mean of terms that are scaled first, round this much more often.
STEPS_OF_A_MEAN = 3
_TF32_BITS = 11
# The transforms of Winograd's F(4x4, 3x3) have coefficients up to 8, which magnify their roundings.
_STEPS_OF_THE_TRANSFORMS, _ALMOST_HALF = 64, 0.49
# On the way, they make a value up to 100 * 361 times as large.
_GAIN_OF_THE_TRANSFORMS = 2**16


def growth(steps: Array | int, error: float) -> Array:
    """The relative error after some steps that are each off by the share `error`."""
    return np.asarray(np.expm1(steps * np.log1p(error)))


def counts_to(dtype: DType) -> float:
    """Whole numbers up to this do not round in a float type."""
    return 2 / float(float_info(dtype).eps)


def summed(x: Computed, add: Fold, count: Array | int, further_steps: int = 0) -> Computed:
    """Sums of `count` terms. One that has a term which is not finite, or may overflow, is open."""
    own, arithmetic, accumulator = x.interval, x.arithmetic, x.arithmetic.accumulator
    upward, downward = add(np.maximum(own.high, 0)), add(np.maximum(-own.low, 0))
    reach = np.maximum(upward, downward)
    error = growth(np.maximum(count - 1, 0) + further_steps, roundoff(accumulator)) * reach
    exact = Interval(add(own.low), add(own.high), add(own.may_be_nan.astype(np.float64)) > 0)
    found = arithmetic.rounded(exact.widened(error + _underflow(count, accumulator)))
    if not further_steps and own.is_point.all() and not np.any(own.low % 1):
        found = found.replaced(upward + downward <= _exact_up_to(arithmetic), exact)
    is_open = exact.may_be_nan | ~(reach + error < float(float_info(accumulator).max))
    return Computed(add(x.value), found.opened(is_open), arithmetic)


def total(x: Computed, axes: Sequence[int], further_steps: int = 0) -> Computed:
    """The axes are kept."""
    count = math.prod(x.value.shape[axis] for axis in axes)
    return summed(x, partial(np.sum, axis=tuple(axes), keepdims=True), count, further_steps)


def mean(x: Computed, axes: Sequence[int]) -> Computed:
    count = math.prod(x.value.shape[axis] for axis in axes)
    return total(x, axes, STEPS_OF_A_MEAN) / x.constant(count)


def product(x: Computed, axes: Sequence[int]) -> Computed:
    """The axes are kept. In some order, all the large factors come first, or all the small ones."""
    own, sizes, info = x.interval, x.interval.sizes, float_info(x.arithmetic.accumulator)

    def multiply(factors: Array) -> Array:
        return np.asarray(np.prod(factors, tuple(axes), keepdims=True))

    error = growth(math.prod(x.value.shape[a] for a in axes), roundoff(x.arithmetic.accumulator))
    large = multiply(np.maximum(sizes.high, 1)) * (1 + error)
    small = multiply(np.where(sizes.high == 0, 1, np.minimum(sizes.low, 1))) / (1 + error)
    least, most, sign = multiply(sizes.low), multiply(sizes.high), multiply(np.sign(own.high))
    low = np.where(least == 0, -most, np.where(sign > 0, least, -most))
    high = np.where(least == 0, most, np.where(sign > 0, most, -least))
    lost = np.where(small < float(info.smallest_normal), large * float(info.smallest_normal), 0)
    found = Interval(low, high, np.isnan(low)).scaled(error).widened(lost)
    is_open = ~(large < float(info.max)) | own.may_be_nan.any(tuple(axes), keepdims=True)
    return Computed(multiply(x.value), x.arithmetic.rounded(found).opened(is_open), x.arithmetic)


def moments(x: Computed, axes: Sequence[int]) -> tuple[Computed, Computed, Computed]:
    """The mean, each element's deviation from it, and the variance."""
    centre = mean(x, axes)
    deviation = x - centre
    variance = mean(square(deviation), axes)
    if x.arithmetic.permits(precision.ONE_PASS_VARIANCE):
        variance = variance.hull(mean(square(x), axes) - square(centre))
    # Chan's method squares the difference of two partial means, which may be twice a deviation.
    difference = 2 * np.max(deviation.interval.magnitude, tuple(axes), keepdims=True, initial=0)
    may_overflow = difference**2 > float(float_info(x.arithmetic.working).max)
    return centre, deviation, variance.opened(may_overflow)


def dot(
    contract: Contraction, count: int, a: Computed, b: Computed, bias: Computed | None = None
) -> Computed:
    """Sums of `count` products, and of a `bias` that may join them at any point.

    An output that a factor reaches which is not finite, or that may overflow, is open.
    """
    arithmetic, accumulator = a.arithmetic, a.arithmetic.accumulator
    first, second = _as_factor(a), _as_factor(b)
    (a_centre, a_radius), (b_centre, b_radius) = map(_centre_and_radius, (first, second))
    centre, size = contract(a_centre, b_centre), contract(np.abs(a_centre), np.abs(b_centre))
    spread = np.zeros_like(size)
    if a_radius.any() or b_radius.any():
        spread = contract(np.abs(a_centre), b_radius)
        spread = spread + contract(a_radius, np.abs(b_centre) + b_radius)
    has_fractions = any(np.any(each % 1) for each in (a_centre, b_centre))
    value, is_open = contract(a.value, b.value), _is_reached(contract, first, second)
    if bias is not None:
        bias_centre, bias_radius = _centre_and_radius(bias.interval)
        value, centre, count = value + bias.value, centre + bias_centre, count + 1
        size, spread = size + np.abs(bias_centre), spread + bias_radius
        has_fractions |= bool(np.any(bias_centre % 1))
        is_open = is_open | ~bias.interval.is_finite

    # Tensor cores truncate as they add, which is twice as far off as rounding.
    reach, unit = (size + np.abs(centre)) / 2 + spread, roundoff(accumulator)
    error = unit * (size + spread) + growth(count, 2 * unit) * reach
    error = error + _underflow(count, accumulator)
    found = arithmetic.rounded(Interval.around(centre, spread + error))
    is_exact = (spread == 0) & (size <= _exact_up_to(arithmetic)) & (not has_fractions)
    found = found.replaced(is_exact, Interval.exactly(np.asarray(centre)))
    is_open = is_open | ~(reach + error < float(float_info(accumulator).max))
    y = Computed(value, found.opened(is_open), arithmetic)
    if bias is None or arithmetic.dtype.itemsize > 2:
        return y
    # With cuDNN, the products' sum is stored in 16 bits before the bias is added.
    return y.hull((y - bias).converted(arithmetic.dtype) + bias)


def with_transforms(y: Computed, x: Computed, w: Computed) -> Computed:
    """A convolution's result `y`, if its image `x` and its weights `w` may be transformed first.

    Winograd's method and the FFT mix the pixels of a tile, so as in TOSA each counts as the
    largest, and one that is not finite or overflows may reach any output. A sum of whole numbers
    must still round to the right one, unless the transforms alone may be further off. cuDNN takes
    the FFT even for a kernel of one pixel.
    """
    pixel = x.interval.magnitude.max(initial=0)
    weights = w.interval.magnitude.sum(tuple(range(1, w.value.ndim)))
    reach = _GAIN_OF_THE_TRANSFORMS * max(pixel, 1) * weights.max(initial=1)
    is_finite = x.interval.is_finite.all() and w.interval.is_finite.all()
    if not is_finite or reach > float(float_info(y.arithmetic.working).max):
        return y.opened(np.array(True))
    if not y.arithmetic.permits(precision.TRANSFORMS):
        return y
    size = pixel * weights.reshape(-1, *[1] * (y.value.ndim - 2))
    terms, unit = math.prod(w.value.shape[1:]), 2 * roundoff(y.arithmetic.working)
    error = growth(terms + _STEPS_OF_THE_TRANSFORMS, unit) * size
    most = np.maximum(growth(_STEPS_OF_THE_TRANSFORMS, unit) * size, _ALMOST_HALF)
    error = np.where(y.interval.is_point, np.minimum(error, most), error)
    return replace(y, interval=y.interval.widened(error))


def _exact_up_to(arithmetic: Arithmetic) -> float:
    return min(counts_to(arithmetic.accumulator), counts_to(arithmetic.step))


def _underflow(count: Array | int, accumulator: DType) -> Array | float:
    """Each term and each partial sum may be flushed to zero."""
    return 2 * count * float(float_info(accumulator).smallest_normal)


def _centre_and_radius(interval: Interval) -> tuple[Array, Array]:
    """Both are 0 for an element that is not finite."""
    low, high = (np.where(interval.is_finite, end, 0) for end in (interval.low, interval.high))
    return np.where(low == high, low, low / 2 + high / 2), high / 2 - low / 2


def _as_factor(x: Computed) -> Interval:
    """TF32 may be rounded to, and so the very largest numbers may become infinite."""
    own = x.interval
    if x.arithmetic.dtype != FLOAT32:
        return own
    is_cut = own.is_finite & (~own.is_point | (np.ldexp(np.frexp(own.low)[0], _TF32_BITS) % 1 != 0))
    if not (is_cut.any() and x.arithmetic.permits(precision.TF32)):
        return own
    cut = own.widened(np.where(is_cut, own.magnitude * 2.0 ** (1 - _TF32_BITS), 0))
    return cut.opened(cut.magnitude > float(float_info(FLOAT32).max))


def _is_reached(contract: Contraction, a: Interval, b: Interval) -> Array:
    """The outputs that have a factor which is not finite."""
    first, second = a.is_finite, b.is_finite
    if first.all() and second.all():
        return np.array(False)
    products = contract(np.ones(first.shape), np.ones(second.shape))
    return np.asarray(contract(first.astype(np.float64), second.astype(np.float64)) < products)
