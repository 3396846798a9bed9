"""The values that each element of a tensor may have."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reference.dtypes import Array, DType, float_info


@dataclass(frozen=True, eq=False)
class Interval:
    """Both ends are float64, and are included. Where they are NaN, no number is allowed.

    The sign of a zero does not count.
    """

    low: Array
    high: Array
    may_be_nan: Array

    @staticmethod
    @np.errstate(invalid="ignore")
    def exactly(values: Array) -> "Interval":
        wide = values.astype(np.float64)
        return Interval(wide, wide, np.isnan(wide))

    @staticmethod
    @np.errstate(invalid="ignore", over="ignore")
    def around(centre: Array, radius: Array) -> "Interval":
        """An element whose radius is not finite is open."""
        plain = Interval(centre - radius, centre + radius, np.isnan(centre))
        return plain.opened(~np.isfinite(radius))

    @property
    def is_open(self) -> Array:
        """The elements that may be anything."""
        return np.asarray((self.low == -np.inf) & (self.high == np.inf))

    @property
    def is_point(self) -> Array:
        return np.asarray(self.low == self.high)

    @property
    def is_finite(self) -> Array:
        return np.asarray(np.isfinite(self.low) & np.isfinite(self.high) & ~self.may_be_nan)

    @property
    def holds_zero(self) -> Array:
        return np.asarray((self.low <= 0) & (self.high >= 0))

    @property
    def magnitude(self) -> Array:
        return np.asarray(np.maximum(-self.low, self.high))

    @property
    def sizes(self) -> "Interval":
        """That of the absolute values."""
        least = np.where(self.holds_zero, 0, np.minimum(np.abs(self.low), np.abs(self.high)))
        return Interval(least, self.magnitude, self.may_be_nan)

    @np.errstate(invalid="ignore")
    def contains(self, values: Array) -> Array:
        wide = values.astype(np.float64)
        is_between = (self.low <= wide) & (wide <= self.high)
        return np.asarray(is_between | (self.may_be_nan & np.isnan(wide)))

    def moved(self, move: Callable[[Array], Array]) -> "Interval":
        """`move` rearranges a tensor's elements."""
        return Interval(
            *(move(np.asarray(each)) for each in (self.low, self.high, self.may_be_nan))
        )

    def hull(self, other: "Interval") -> "Interval":
        """The least interval that holds both."""
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Interval(low, high, self.may_be_nan | other.may_be_nan)

    def replaced(self, where: Array, other: "Interval") -> "Interval":
        if not np.any(where):
            return self
        return Interval(
            np.where(where, other.low, self.low),
            np.where(where, other.high, self.high),
            np.where(where, other.may_be_nan, self.may_be_nan),
        )

    def opened(self, where: Array) -> "Interval":
        return self.replaced(where, ANYTHING)

    def scaled(self, error: Array | float) -> "Interval":
        """Each end is moved outwards by this share of itself."""
        low = self.low * (1 - np.copysign(error, self.low))
        high = self.high * (1 + np.copysign(error, self.high))
        return Interval(low, high, self.may_be_nan)

    def widened(self, radius: Array | float) -> "Interval":
        return Interval(self.low - radius, self.high + radius, self.may_be_nan)

    @np.errstate(all="ignore")
    def rounded_to(self, dtype: DType) -> "Interval":
        """Rounding keeps the order of numbers, so each result lies between those of the ends."""
        low, high = (np.asarray(end).astype(dtype).astype(np.float64) for end in self._ends)
        return Interval(low, high, self.may_be_nan)

    def is_subnormal(self, dtype: DType) -> Array:
        """The elements that do not hold zero, but would if a subnormal of `dtype` were flushed."""
        normal = float(float_info(dtype).smallest_normal)
        low, high = self._ends
        return np.asarray(((low > 0) & (low < normal)) | ((high < 0) & (high > -normal)))

    def with_zero(self, where: Array) -> "Interval":
        return self.replaced(where, self.hull(_ZERO)) if np.any(where) else self

    @property
    def _ends(self) -> tuple[Array, Array]:
        return self.low, self.high


ANYTHING = Interval(np.array(-np.inf), np.array(np.inf), np.array(True))
NOTHING = Interval(np.array(np.nan), np.array(np.nan), np.array(False))
_ZERO = Interval.exactly(np.array(0.0))
