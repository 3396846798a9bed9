"""Pow."""

from dataclasses import replace

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.case import CannotFollow
from reference.dtypes import Array, float_info, integer_range, is_float
from reference.intervals.arithmetic import Computed
from reference.intervals.functions import power
from reference.intervals.interval import Interval
from reference.kit.corners import Corner, comparable, with_corners
from reference.kit.formulas import computed, within
from reference.kit.operator import Node, Span, operands
from reference.kit.overflow import OVERFLOW
from reference.ops.elementwise import on_each_element

POWER = Rule(
    "defined",
    "a power",
    "Each output is X to the power of Y, as accurate as exp(Y log |X|). A negative X takes its "
    "sign from the exact whole Y, and gives NaN for any other. A power of integers is exact.",
)
FRACTIONAL_POWER = Rule(
    "unspecified",
    "an integer to a negative or fractional power",
    "Such a power may have any value. The case may be refused; if it runs, the others are exact.",
    SILENCE,
)
ROUNDED_POWER = Rule(
    "unspecified",
    "an integer to a float power, beyond 2^53",
    "With a float exponent, a kernel may compute in float64, so such a power may be off by 3 "
    "of its epsilons. The others are exact.",
    SILENCE,
)
# No type holds 2 to this power.
_LARGEST_EXPONENT = 64
_ERROR_IN_FLOAT64 = 3 * float(np.finfo(np.float64).eps)


def _is_signalling(x: Array) -> Array:
    if not is_float(x.dtype):
        return np.zeros(x.shape, bool)
    quiet_bit = x.view(f"u{x.itemsize}") >> (float_info(x.dtype).nmant - 1) & 1
    return np.asarray(np.isnan(x) & (quiet_bit == 0))


@np.errstate(all="ignore")
def _apply(node: Node[Span]) -> Answer:
    base, exponent = operands(node)
    is_odd = comparable(exponent) % 2 == 1
    if not is_float(base.dtype):
        if node.intervals:
            raise CannotFollow("the reference cannot follow several right exponents of an integer")
        return _of_integers(base, exponent, is_odd)

    def formula(x: Computed, y: Computed | Array) -> Computed:
        y = y if isinstance(y, Computed) else x.constant(y)
        result = power(x, y.beside(x), is_odd)
        # IEEE 754 makes 1 to any power, and any power of 0, a 1 only for a quiet NaN.
        signals = _is_signalling(base) | _is_signalling(exponent)
        return result.replaced(signals, result.hull(x.constant(np.nan)))

    return computed(node, POWER, formula, scale=1)


def _of_integers(base: Array, exponent: Array, is_odd: Array) -> Answer:
    is_of_floats, exponent = is_float(exponent.dtype), exponent.astype(np.float64)
    is_unit = (base == 1) | (base == -1)
    is_whole = (exponent % 1 == 0) & ((exponent >= 0) | is_unit)
    # A larger exponent overflows, or else only its parity counts.
    steps = np.where(np.abs(exponent) < _LARGEST_EXPONENT, exponent, _LARGEST_EXPONENT + is_odd)
    steps = np.abs(np.where(is_whole, steps, 0)).astype(np.int64)
    output = (base.astype(np.int64) ** steps).astype(base.dtype)
    low, high = integer_range(base.dtype)
    overflows = np.abs(base.astype(np.float64) ** steps - output) > (high - low) / 2
    corners = Corner(np.asarray(~is_whole), FRACTIONAL_POWER), Corner(overflows, OVERFLOW)
    answer = with_corners(POWER, output, *corners)
    may_round = is_of_floats & (np.abs(output.astype(np.float64)) >= 2**53)
    if not may_round.any():
        return answer
    allowed = Interval.exactly(output).scaled(may_round * _ERROR_IN_FLOAT64)
    allowed = allowed.opened(~is_whole | overflows | (allowed.high >= high + 1))
    rule = ROUNDED_POWER if answer.rule is POWER else answer.rule
    return replace(within(rule, (output,), [allowed]), rule=rule)


pow_ = on_each_element("Pow", _apply)
