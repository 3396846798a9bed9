"""Functions of tensors, each with the error that the standards for GPUs allow it.

An error is given in epsilons of the result. OpenCL is the basis where no other is named.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from reference.dtypes import Array
from reference.intervals import precision
from reference.intervals.arithmetic import FLOAT16, FLOAT32, Computed, at_the_corners, roundoff
from reference.intervals.interval import NOTHING, Interval

Function = Callable[[Array], Array]

# Beyond this, exp is 0 or infinite in every type.
_FARTHEST_EXPONENT = 1000
_ABSOLUTE_EPSILONS = 4
_EPSILONS_OF_A_SHADERS_ANGLE = 4096
# erf is 1 in float64 from 6 on. Below, a few terms of its series reach from one knot to the next.
_ERF_KNOTS_PER_UNIT, _ERF_IS_ONE, _ERF_TERMS = 64, 6, 8
_ERF_AT_KNOTS = np.array(
    [math.erf(n / _ERF_KNOTS_PER_UNIT) for n in range(_ERF_IS_ONE * _ERF_KNOTS_PER_UNIT + 1)]
)


def rising(
    function: Function,
    epsilons: Array | float | None,
    x: Computed,
    domain: tuple[float, float] = (-np.inf, np.inf),
) -> Computed:
    """A function that never falls, and is NaN outside its domain. No `epsilons` means exact."""
    own, (least, most) = x.interval, domain
    low, high = (function(np.clip(end, least, most)) for end in (own.low, own.high))
    found = Interval(low, high, own.may_be_nan).replaced(
        (own.high < least) | (own.low > most), NOTHING
    )
    found = replace(found, may_be_nan=own.may_be_nan | (own.low < least) | (own.high > most))
    found = found if epsilons is None else x.arithmetic.rounded(found, epsilons)
    return Computed(function(x.value), found.opened(own.is_open), x.arithmetic)


def approximated(y: Computed, size: Array | float = 1) -> Computed:
    """A polynomial, or a GPU's own instruction, is off by as much near 0 as near `size`."""
    if not y.arithmetic.permits(precision.APPROXIMATION):
        return y
    return y.widened(_ABSOLUTE_EPSILONS * y.arithmetic.epsilon * size)


def _or_in_a_shader(y: Computed, formula: Callable[[], Computed]) -> Computed:
    """WGSL gives most functions the error of a formula that they may be built from."""
    return y.hull(formula()) if y.arithmetic.is_a_shader else y


def _or_off_by(y: Computed, in_float32: float, in_float16: float) -> Computed:
    """For the functions to which WGSL gives an absolute error."""
    radius = in_float16 if y.arithmetic.dtype == FLOAT16 else in_float32
    return _or_in_a_shader(y, lambda: y.widened(radius))


def _odd(of_size: Callable[[Computed], Computed], x: Computed) -> Computed:
    y = of_size(abs(x))
    return where_above(-x, x.constant(0), -y, y)


def literal(like: Computed, number: float) -> Computed:
    """A constant of a formula. ONNX's function bodies hold it in float32, whatever the type."""
    return like.constant(number).hull(like.constant(float(FLOAT32.type(number))))


def clipped(x: Computed, low: float = -np.inf, high: float = np.inf) -> Computed:
    return rising(lambda values: np.clip(values, low, high), None, x)


def where_above(x: Computed, limit: Computed, above: Computed, otherwise: Computed) -> Computed:
    """A NaN is not above any limit."""
    own = x.interval
    may_be_above, is_above = own.high > limit.interval.low, own.low > limit.interval.high
    found = otherwise.replaced(may_be_above, otherwise.hull(above))
    found = found.replaced(is_above & ~own.may_be_nan, above)
    return replace(found, value=np.where(x.value > limit.value, above.value, otherwise.value))


def _epsilons_of_exp(x: Computed) -> Array:
    """WGSL and TOSA allow these, which cover CUDA's __expf."""
    return np.asarray(3 + 2 * np.fmin(x.interval.magnitude, _FARTHEST_EXPONENT))


def exp(x: Computed) -> Computed:
    return rising(np.exp, _epsilons_of_exp(x), x)


def log(x: Computed) -> Computed:
    return _or_off_by(approximated(rising(np.log, 3, x, (0, np.inf))), 2**-21, 2**-7)


def square(x: Computed) -> Computed:
    """Unlike a product of two tensors with the same interval, it is never negative."""
    return rising(np.square, 0, abs(x))


sqrt = partial(rising, np.sqrt, 3, domain=(0, np.inf))


def _angle(function: Function, epsilons: int, x: Computed, domain: tuple[float, float]) -> Computed:
    if x.arithmetic.dtype == FLOAT32 and x.arithmetic.is_a_shader:
        epsilons = _EPSILONS_OF_A_SHADERS_ANGLE
    return rising(function, epsilons, x, domain)


def atan(x: Computed) -> Computed:
    return _angle(np.arctan, 5, x, (-np.inf, np.inf))


def asin(x: Computed) -> Computed:
    return _or_off_by(_angle(np.arcsin, 4, x, (-1, 1)), 6.81e-5, 3.91e-3)


def acos(x: Computed) -> Computed:
    return _or_off_by(_angle(lambda values: np.arccos(-values), 4, -x, (-1, 1)), 6.77e-5, 3.91e-3)


def sinh(x: Computed) -> Computed:
    return _or_in_a_shader(rising(np.sinh, 4, x), lambda: (exp(x) - exp(-x)) * x.constant(0.5))


def cosh(x: Computed) -> Computed:
    y = rising(np.cosh, 4, abs(x))
    return _or_in_a_shader(y, lambda: (exp(x) + exp(-x)) * x.constant(0.5))


def tanh(x: Computed) -> Computed:
    return _or_off_by(approximated(rising(np.tanh, 5, x)), 1e-5, 2**-8)


def asinh(x: Computed) -> Computed:
    def of_size(size: Computed) -> Computed:
        return log(size + sqrt(square(size) + x.constant(1)))

    return _or_in_a_shader(rising(np.arcsinh, 4, x), lambda: _odd(of_size, x))


def acosh(x: Computed) -> Computed:
    y = rising(np.arccosh, 4, x, (1, np.inf))
    return _or_in_a_shader(y, lambda: log(x + sqrt(clipped(square(x) - x.constant(1), low=0))))


def atanh(x: Computed) -> Computed:
    y, one = rising(np.arctanh, 5, x, (-1, 1)), x.constant(1)
    return _or_in_a_shader(y, lambda: (log(one + x) - log(one - x)) * x.constant(0.5))


def _wave(function: Function, x: Computed) -> Computed:
    """Its slope is at most 1."""
    own, value = x.interval, function(x.value)
    radius = np.where(own.is_point, 0, np.maximum(own.high - x.value, x.value - own.low))
    found = Interval(value - radius, value + radius, own.may_be_nan | ~own.is_finite)
    found = x.arithmetic.rounded(found, 4).opened(np.isinf(own.magnitude) & ~own.is_point)
    y = approximated(Computed(value, found, x.arithmetic), np.fmax(own.magnitude, 1))
    return _or_off_by(y, 2**-11, 2**-7)


sin, cos = partial(_wave, np.sin), partial(_wave, np.cos)


def tan(x: Computed) -> Computed:
    own, y = x.interval, rising(np.tan, 5, x)
    y = replace(y, interval=replace(y.interval, may_be_nan=~own.is_finite))
    may_hold_a_pole = (own.high - own.low > 1) | (np.tan(own.low) > np.tan(own.high))
    return _or_in_a_shader(y.opened(may_hold_a_pole), lambda: sin(x) / cos(x))


def _erf(x: Array) -> Array:
    """NumPy has none. The derivatives at a knot are Hermite polynomials times the first."""
    size = np.minimum(np.abs(np.nan_to_num(x)), _ERF_IS_ONE)
    number = np.rint(size * _ERF_KNOTS_PER_UNIT).astype(np.intp)
    knot = number / _ERF_KNOTS_PER_UNIT
    step = size - knot
    earlier, term, series = np.zeros_like(step), step, step
    for n in range(1, _ERF_TERMS):
        earlier, term = term, -2 * step * (knot * term + (n - 1) / n * step * earlier) / (n + 1)
        series = series + term
    slope = 2 / math.sqrt(math.pi) * np.exp(-(knot**2))
    return np.asarray(np.sign(x) * (_ERF_AT_KNOTS[number] + slope * series))


def erf(x: Computed) -> Computed:
    """Abramowitz and Stegun's formula 7.1.26 takes its result from 1, and is off as much near 0."""
    return approximated(rising(_erf, 16, x), 16 / _ABSOLUTE_EPSILONS)


def sigmoid(x: Computed) -> Computed:
    return approximated(exp(clipped(x, high=0)) / (x.constant(1) + exp(-abs(x))))


def softplus(x: Computed) -> Computed:
    return clipped(x, low=0) + log(x.constant(1) + exp(-abs(x)))


def power(x: Computed, y: Computed, is_odd: Array | bool) -> Computed:
    """As exp(y log |x|), which WGSL and TOSA allow. `is_odd` is said of the exact exponent.

    The special values are those of IEEE 754, but a zero to a negative power is open.
    """
    own, exponent, sizes = x.interval, y.interval, abs(x)
    is_whole = y.value == np.floor(y.value)
    has_sign = is_whole | np.isinf(own.low)
    logs = np.maximum(*(np.abs(np.log(end)) for end in (sizes.interval.low, sizes.interval.high)))
    # The exponential adds 2 epsilons for each unit of its argument, and the logarithm 4 more.
    epsilons = 3 + 6 * np.fmin(exponent.magnitude * logs, _FARTHEST_EXPONENT)
    if x.arithmetic.permits(precision.APPROXIMATION):
        epsilons = epsilons + _ABSOLUTE_EPSILONS * np.fmin(exponent.magnitude, _FARTHEST_EXPONENT)
    exact = at_the_corners(np.power, sizes.interval, exponent)
    # 1 to any power, and anything to the power of 0, is 1 even for a NaN.
    is_one = (own.is_point & (own.low == 1)) | (exponent.is_point & (exponent.low == 0))
    exact = exact.replaced(is_one, Interval.exactly(np.ones(())))
    size = Computed(sizes.value**y.value, x.arithmetic.rounded(exact, epsilons), x.arithmetic)
    signed = size.replaced(np.asarray(is_odd), -size).replaced(~has_sign, x.constant(np.nan))
    found = where_above(-x, x.constant(0), signed, size)
    is_unsure = (own.low < 0) & (
        exponent.high - exponent.low > 2 * roundoff(y.arithmetic.step) * exponent.magnitude
    )
    return found.opened(is_unsure | (own.holds_zero & (exponent.low < 0)) | exact.is_open)
