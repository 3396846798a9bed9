"""Results in which some elements are left open, while all others are exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from reference.answer import OWN_CHOICE, Answer, Outputs, Rule, Tolerance
from reference.dtypes import Array, DType, components, float_info, is_float, same_elements
from reference.intervals.interval import ANYTHING, Interval

# Marks some of a float64 tensor's elements.
Test = Callable[[Array], Array]

# For the rules of operators that compare floats.
MAY_FLUSH = "A subnormal may count as zero, and a subnormal result may become zero."

NAN = Rule(
    "unspecified",
    "a NaN among the values",
    "A NaN has no place in the order, so an output that it reaches may have any value, though an "
    "index must lie on its axis. The case may be refused; if it runs, the other outputs are exact.",
    OWN_CHOICE,
)


@dataclass(frozen=True, eq=False)
class Corner:
    """The outputs that `where` marks may also be as in `other`, or one of `among`.

    With neither, they may be anything. A corner with a `rule` gives the case that rule. One that
    `is_flushing` is only there because a subnormal may count as zero.
    """

    where: Array
    rule: Rule | None = None
    other: Array | None = None
    among: Array | None = None
    is_flushing: bool = False

    def allows(self, actual: Array) -> Array:
        if self.other is not None:
            return np.asarray(self.where & same_elements(actual, self.other, any_nan=True))
        if self.among is not None:
            return np.asarray(self.where & np.isin(comparable(actual), comparable(self.among)))
        return self.where

    def choices(self, flat_index: int) -> Array | None:
        """What it allows for one of its outputs, or None for any value."""
        return self.among if self.other is None else self.other.reshape(-1)[flat_index, None]

    def hull(self) -> Interval:
        if self.other is not None:
            return Interval.exactly(self.other)
        if self.among is None:
            return ANYTHING
        least, most = (np.asarray(end(comparable(self.among))) for end in (np.min, np.max))
        return Interval.exactly(least).hull(Interval.exactly(most))


@dataclass(frozen=True, eq=False)
class Corners(Tolerance):
    output: Array
    corners: Sequence[Corner]

    @property
    def is_only_flushing(self) -> bool:
        return all(each.is_flushing for each in self.corners)

    def accepts(self, actual: Outputs) -> Outputs:
        allowed = same_elements(actual[0], self.output, any_nan=True)
        for corner in self.corners:
            allowed = allowed | corner.allows(actual[0])
        return (np.asarray(allowed),)

    def choices(self, output: int, flat_index: int) -> Array | None:
        found = [self.output.reshape(-1)[flat_index, None]]
        for corner in (each for each in self.corners if each.where.flat[flat_index]):
            if (allowed := corner.choices(flat_index)) is None:
                return None
            found.append(allowed)
        return np.concatenate(found)

    def hull(self, output: int) -> Interval:
        found = Interval.exactly(self.output)
        for corner in self.corners:
            found = found.replaced(corner.where, found.hull(corner.hull()))
        return found.moved(components)


def with_corners(rule: Rule, output: Array, *corners: Corner) -> Answer:
    output, met = np.asarray(output), [each for each in corners if each.where.any()]
    rule = next((each.rule for each in met if each.rule), rule)
    return Answer(rule, (output,), tolerance=Corners(output, met) if met else None)


def comparable(array: Array) -> Array:
    """Floats as float64, which holds each exactly and orders them in every NumPy function."""
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64) if is_float(array.dtype) else array


def order_corners(
    output: Array, operands: Sequence[Array], any_of: Callable[[Test], Array]
) -> list[Corner]:
    """What NaN, the two zeros and subnormals leave open in a minimum or a maximum of `operands`.

    `any_of` tells for each output whether one of the values that reach it passes a test.
    """
    dtype = output.dtype
    if not is_float(dtype):
        return []
    has_both = any_of(is_minus_zero) & any_of(is_plus_zero)
    corners = [
        Corner(np.asarray(any_of(np.isnan)), NAN),
        Corner(np.asarray(has_both & (comparable(output) == 0)), other=np.asarray(-output)),
    ]
    subnormals = np.concatenate([each[is_subnormal(each, dtype)] for each in operands])
    if subnormals.size:
        # Flushed values tie. A kernel may then return zero, or the bits of the one that it chose.
        is_open = is_tiny(output, dtype) & any_of(lambda values: is_subnormal(values, dtype))
        among = np.concatenate([np.array([0.0, -0.0], dtype), subnormals])
        corners.append(Corner(np.asarray(is_open), among=among, is_flushing=True))
    return corners


@np.errstate(invalid="ignore")
def is_tiny(values: Array, dtype: DType) -> Array:
    """Which of these values are a zero or a subnormal of the float type `dtype`."""
    return np.asarray(np.abs(comparable(values)) < float(float_info(dtype).smallest_normal))


@np.errstate(invalid="ignore")
def is_subnormal(values: Array, dtype: DType) -> Array:
    return np.asarray(is_tiny(values, dtype) & (values != 0))


def is_minus_zero(values: Array) -> Array:
    return np.asarray((values == 0) & np.signbit(values))


def is_plus_zero(values: Array) -> Array:
    return np.asarray((values == 0) & ~np.signbit(values))
