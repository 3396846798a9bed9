"""Results in which some elements are left open, while all others are exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from reference.answer import SILENCE, Answer, Outputs, Rule, Tolerance
from reference.dtypes import Array, is_float, same_elements

# Marks some of a float64 tensor's elements.
Test = Callable[[Array], Array]

NAN = Rule(
    "unspecified",
    "a NaN among the values",
    "A NaN has no place in the order, so an output that it reaches may have any value, though an "
    "index must lie on its axis. The case may be refused; if it runs, the other outputs are exact.",
    SILENCE,
)


@dataclass(frozen=True, eq=False)
class Corner:
    """The outputs that `where` marks may also be as in `other`, or one of `among`.

    With neither, they may be anything. A corner with a `rule` makes the case unspecified.
    """

    where: Array
    rule: Rule | None = None
    other: Array | None = None
    among: Array | None = None

    def allows(self, actual: Array) -> Array:
        if self.other is not None:
            return np.asarray(self.where & same_elements(actual, self.other))
        return self.where if self.among is None else self.where & np.isin(actual, self.among)


@dataclass(frozen=True, eq=False)
class _Corners(Tolerance):
    output: Array
    corners: Sequence[Corner]

    def accepts(self, actual: Outputs) -> Outputs:
        allowed = same_elements(actual[0], self.output, any_nan=True)
        for corner in self.corners:
            allowed = allowed | corner.allows(actual[0])
        return (np.asarray(allowed),)

    def choices(self, output: int, flat_index: int) -> Array | None:
        found = [self.output.reshape(-1)[flat_index, None]]
        for corner in (each for each in self.corners if each.where.flat[flat_index]):
            if corner.other is not None:
                found.append(corner.other.reshape(-1)[flat_index, None])
            elif corner.among is not None:
                found.append(corner.among)
            else:
                return None
        return np.concatenate(found)


def with_corners(rule: Rule, output: Array, *corners: Corner) -> Answer:
    output, met = np.asarray(output), [each for each in corners if each.where.any()]
    rule = next((each.rule for each in met if each.rule), rule)
    return Answer(rule, (output,), tolerance=_Corners(output, met) if met else None)


def comparable(array: Array) -> Array:
    """Floats as float64, which holds each exactly and orders them in every NumPy function."""
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64) if is_float(array.dtype) else array


def order_corners(output: Array, any_of: Callable[[Test], Array]) -> list[Corner]:
    """What NaN and the two zeros leave open in a minimum or a maximum.

    `any_of` tells for each output whether one of the values that reach it passes a test.
    """
    if not is_float(output.dtype):
        return []
    has_both = any_of(is_minus_zero) & any_of(is_plus_zero)
    return [
        Corner(np.asarray(any_of(np.isnan)), NAN),
        Corner(np.asarray(has_both & (comparable(output) == 0)), other=np.asarray(-output)),
    ]


def is_minus_zero(values: Array) -> Array:
    return np.asarray((values == 0) & np.signbit(values))


def is_plus_zero(values: Array) -> Array:
    return np.asarray((values == 0) & ~np.signbit(values))
