"""Arithmetic on tensors that knows how far a correct kernel can be off after each step.

A formula is written once, with the operators of `Computed`. NumPy's warnings must be off meanwhile.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from reference.dtypes import Array, DType, float_info
from reference.intervals import precision
from reference.intervals.interval import Interval
from reference.intervals.precision import Allowance

FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
# WGSL allows 2.5 ULP with the rounding, and CUDA's fast division has 2.
_DIVISION_EPSILONS = 2


def roundoff(dtype: DType) -> float:
    """The most by which one rounding is off, as a share of its result.

    The ends of an interval are themselves computed in float64, so there it counts twice.
    """
    return float(float_info(dtype).eps) / (1 if dtype == FLOAT64 else 2)


@dataclass(frozen=True)
class Arithmetic:
    """How a kernel may compute on tensors of `dtype`."""

    dtype: DType
    permits: Callable[[Allowance], bool]

    @cached_property
    def working(self) -> DType:
        """The type in which functions are evaluated."""
        is_wide = self.dtype == FLOAT64 and not self.permits(precision.FLOAT64_AS_FLOAT32)
        return FLOAT64 if is_wide else FLOAT32

    @cached_property
    def step(self) -> DType:
        """The type to which each step may be rounded."""
        is_narrow = self.dtype.itemsize == 2 and self.permits(precision.STEPS_IN_16_BITS)
        return self.dtype if is_narrow else self.working

    @cached_property
    def is_a_shader(self) -> bool:
        return self.dtype in (FLOAT16, FLOAT32) and self.permits(precision.SHADER_FUNCTIONS)

    @cached_property
    def epsilon(self) -> float:
        """The unit of a function's error. A shader has functions of float16."""
        is_narrow = self.dtype == FLOAT16 and self.is_a_shader
        return 2 * roundoff(FLOAT16 if is_narrow else self.working)

    @cached_property
    def underflow(self) -> float:
        """Below the normal numbers, an error no longer shrinks with the result."""
        flushed = float(float_info(self.working).smallest_normal)
        return max(flushed, float(float_info(self.step).smallest_subnormal))

    @cached_property
    def accumulator(self) -> DType:
        is_narrow = self.dtype.itemsize == 2 and self.permits(precision.SUMS_IN_16_BITS)
        return self.dtype if is_narrow else self.working

    def granting(self, allowance: Allowance) -> "Arithmetic":
        return replace(self, permits=lambda each: each == allowance or self.permits(each))

    def given(self, values: Array, interval: Interval | None = None) -> "Computed":
        """An operand. `interval` has what else it may be, if another node has computed it."""
        interval = interval or Interval.exactly(values)
        if self.step.itemsize < values.itemsize:
            interval = self.converted(interval, self.step)
        return Computed(values.astype(np.float64), self._flushed(interval, self.dtype), self)

    def converted(self, interval: Interval, dtype: DType) -> Interval:
        """A fused kernel may skip a conversion, so the values from before it stay allowed."""
        return self._flushed(interval.hull(interval.rounded_to(dtype)), dtype)

    def rounded(self, interval: Interval, epsilons: Array | float = 0) -> Interval:
        """The result of a step whose function is off by `epsilons`."""
        error = roundoff(self.step) + (epsilons * self.epsilon if np.any(epsilons) else 0)
        wider = interval.scaled(error).widened(self.underflow)
        # A kernel with steps of 16 bits keeps its large values, such as a sum of squares, wider.
        top = float(float_info(self.accumulator).max)
        low = np.where(wider.low < -top, -np.inf, wider.low)
        high = np.where(wider.high > top, np.inf, wider.high)
        return self._flushed(Interval(low, high, wider.may_be_nan), self.step)

    def _flushed(self, interval: Interval, dtype: DType) -> Interval:
        """The subnormals of float16 are normal numbers in its working type."""
        is_subnormal = interval.is_subnormal(dtype)
        if dtype == FLOAT16 and is_subnormal.any() and not self.permits(precision.FLUSH_IN_16_BITS):
            is_subnormal = interval.is_subnormal(FLOAT32)
        return interval.with_zero(is_subnormal)


@dataclass(frozen=True, eq=False)
class Computed:
    """`value` is the formula in float64, and `interval` holds every correct evaluation of it."""

    value: Array
    interval: Interval
    arithmetic: Arithmetic

    def moved(self, move: Callable[[Array], Array]) -> "Computed":
        return joined(lambda parts: move(parts[0]), [self])

    def converted(self, dtype: DType) -> "Computed":
        """As a tensor of `dtype`, in whose arithmetic the next steps are."""
        arithmetic = replace(self.arithmetic, dtype=dtype)
        return Computed(self.value, arithmetic.converted(self.interval, dtype), arithmetic)

    def stashed(self, dtype: DType) -> "Computed":
        """For a stage whose type an attribute names, such as `stash_type`."""
        if dtype.itemsize == 2:  # The node itself asks for steps of 16 bits.
            narrow = self.arithmetic.granting(precision.STEPS_IN_16_BITS)
            return replace(self, arithmetic=narrow).converted(dtype)
        is_only_a_wish = dtype.itemsize > self.arithmetic.step.itemsize
        return self if is_only_a_wish else self.converted(dtype)

    def constant(self, number: Array | float) -> "Computed":
        """An exact number in the same arithmetic."""
        return self.arithmetic.given(np.asarray(number, np.float64))

    def hull(self, other: "Computed") -> "Computed":
        """For another correct way to compute the same."""
        return replace(self, interval=self.interval.hull(other.interval))

    def opened(self, where: Array) -> "Computed":
        return replace(self, interval=self.interval.opened(where))

    def widened(self, radius: Array | float) -> "Computed":
        return replace(self, interval=self.interval.widened(radius))

    def replaced(self, where: Array, other: "Computed") -> "Computed":
        value = np.where(where, other.value, self.value)
        return self._with(value, self.interval.replaced(where, other.interval))

    def beside(self, other: "Computed") -> "Computed":
        """In the arithmetic of `other`, to whose working type it may be converted."""
        return replace(self.converted(other.arithmetic.working), arithmetic=other.arithmetic)

    def __abs__(self) -> "Computed":
        return self._with(np.abs(self.value), self.interval.sizes.opened(self.interval.is_open))

    def __neg__(self) -> "Computed":
        own = self.interval
        return Computed(-self.value, Interval(-own.high, -own.low, own.may_be_nan), self.arithmetic)

    def __add__(self, other: "Computed") -> "Computed":
        exact = at_the_corners(np.add, self.interval, other.interval)
        return self._with(self.value + other.value, self._rounded_once(exact, other))

    def __sub__(self, other: "Computed") -> "Computed":
        return self + -other

    def __mul__(self, other: "Computed") -> "Computed":
        a, b = self.interval, other.interval
        exact = at_the_corners(np.multiply, a, b)
        # A zero inside one factor meets an infinity at the end of the other.
        is_indefinite = a.holds_zero & np.isinf(b.magnitude) | b.holds_zero & np.isinf(a.magnitude)
        exact = exact.opened(is_indefinite & ~(a.is_point & b.is_point))
        # A fused multiply-add keeps bits of a product that float64 cannot hold.
        is_wide = self.arithmetic.step == FLOAT64
        interval = self.arithmetic.rounded(exact) if is_wide else self._rounded_once(exact, other)
        return self._with(self.value * other.value, interval)

    def __truediv__(self, other: "Computed") -> "Computed":
        """A fast division multiplies by a float32 reciprocal, which may be flushed, or by one of
        16 bits."""
        own, exact = self.arithmetic, at_the_corners(np.divide, self.interval, other.interval)
        least = float(float_info(FLOAT32).smallest_normal)
        is_flushed = (other.interval.magnitude * least > 1) & (own.working == FLOAT32)
        exact = exact.scaled(roundoff(own.step)) if own.step.itemsize == 2 else exact
        rounded = own.rounded(exact, _DIVISION_EPSILONS).with_zero(is_flushed & exact.is_finite)
        return self._with(self.value / other.value, rounded.opened(other.interval.holds_zero))

    def _rounded_once(self, exact: Interval, other: "Computed") -> Interval:
        """IEEE 754 leaves no choice in a sum or product of known operands."""
        known = self.arithmetic.converted(exact, self.arithmetic.step)
        is_known = (self.interval.is_point & other.interval.is_point) | (exact.magnitude == 0)
        return known if is_known.all() else self.arithmetic.rounded(exact).replaced(is_known, known)

    def _with(self, value: Array, interval: Interval) -> "Computed":
        return Computed(value, interval, self.arithmetic)


def joined(join: Callable[[list[Array]], Array], parts: Sequence[Computed]) -> Computed:
    """`join` puts tensors together, as np.stack does."""
    fields = [(x.value, x.interval.low, x.interval.high, x.interval.may_be_nan) for x in parts]
    whole = [np.broadcast_arrays(*each) for each in fields]
    value, *others = (join(list(some)) for some in zip(*whole, strict=True))
    return Computed(value, Interval(*others), parts[0].arithmetic)


def at_the_corners(operation: np.ufunc, a: Interval, b: Interval) -> Interval:
    """For an operation that is monotonic in each operand while the other is fixed."""
    corners = [operation(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    may_be_nan = reduce(np.logical_or, map(np.isnan, corners), a.may_be_nan | b.may_be_nan)
    found = Interval(reduce(np.fmin, corners), reduce(np.fmax, corners), may_be_nan)
    return found.opened(a.is_open | b.is_open)
