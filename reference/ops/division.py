"""Div and Mod."""

import numpy as np

from reference.answer import OFFICIAL_TESTS, SILENCE, Answer, Rule
from reference.dtypes import Array, float_info, integer_range, is_float
from reference.intervals.interval import Interval
from reference.kit.corners import MAY_FLUSH, Corner, comparable, is_subnormal, with_corners
from reference.kit.formulas import computed, within
from reference.kit.operator import Flow, Node, Span, operands, operator
from reference.kit.overflow import OVERFLOW
from reference.kit.roles import Broadcast, Option

TRUNCATED = Rule("defined", "a quotient", "Integer division truncates toward zero.")
FLOORED = Rule(
    "defined",
    "a remainder",
    "The remainder has the sign of the divisor, as Python's % has. Modulo -1 it is always 0.",
)
AS_IN_C = Rule(
    "defined",
    "fmod on integers",
    "With fmod=1 the remainder has the sign of the dividend, as in C. The text of opset 13 has "
    "this only for floats, and that of opset 28 for integers too.",
    OFFICIAL_TESTS,
)
DIVIDED = Rule("defined", "a quotient of floats", "Each output is A / B, within 2 epsilons.")
FMOD = Rule(
    "defined",
    "a remainder of floats",
    "The remainder is exactly that of C's fmod. It has the sign of the dividend, and an infinite "
    f"divisor returns that. {MAY_FLUSH}",
)
NEEDS_FMOD = Rule("invalid", "floats without fmod", "With fmod=0, the inputs must be integers.")
BY_ZERO = Rule(
    "unspecified",
    "a divisor of 0",
    "A division by 0 may have any value. The case may be refused, but must not crash; if it runs, "
    "the other outputs are exact.",
    SILENCE,
)


def is_minus_one(values: Array) -> Array:
    """NumPy before 2.2.2 can crash when it compares an array with a number outside its type."""
    return np.zeros(values.shape, bool) if values.dtype.kind == "u" else np.asarray(values == -1)


def _harmless(a: Array, b: Array) -> tuple[Array, Array]:
    """The divisors with 1 wherever they would trap, and where the quotient overflows."""
    overflows = np.asarray((a == integer_range(a.dtype)[0]) & is_minus_one(b))
    return np.where((b == 0) | overflows, 1, b), overflows


def _unless_by_zero(node: Node[Span], rule: Rule) -> Rule:
    """A runtime may refuse a divisor of 0 even if the output is empty."""
    return rule if node.case.tensor(1).all() else BY_ZERO


@operator("Div", Span, flow=Flow.FORMULA, A=Broadcast(), B=Broadcast())
def div(node: Node[Span]) -> Answer:
    a, b = operands(node)
    if is_float(a.dtype):
        return computed(node, DIVIDED, lambda a, b: a / b, scale=1)
    divisor, overflows = _harmless(a, b)
    corners = Corner(np.asarray(b == 0)), Corner(overflows, OVERFLOW)
    # Our kernel is held to these very bits, and gives 0 for a divisor of 0.
    quotient = np.where(b == 0, b, (a - np.fmod(a, divisor)) // divisor)
    return with_corners(_unless_by_zero(node, TRUNCATED), quotient, *corners)


@operator("Mod", Span, A=Broadcast(), B=Broadcast(), fmod=Option((0, 1)))
def mod(node: Node[Span]) -> Answer:
    a, b = operands(node)
    if is_float(a.dtype):
        return _fmod(a, b) if node.attribute("fmod") else Answer(NEEDS_FMOD)
    rule, remainder = (AS_IN_C, np.fmod) if node.attribute("fmod") else (FLOORED, np.mod)
    output = remainder(a, _harmless(a, b)[0])
    return with_corners(_unless_by_zero(node, rule), output, Corner(np.asarray(b == 0)))


@np.errstate(all="ignore")
def _fmod(a: Array, b: Array) -> Answer:
    """A subnormal divisor gives a subnormal, or NaN if it counts as zero."""
    output = np.asarray(np.fmod(comparable(a), comparable(b)))
    found = Interval.exactly(output).with_zero(is_subnormal(output, a.dtype))
    normal = np.array(float(float_info(a.dtype).smallest_normal))
    found = found.replaced(is_subnormal(b, a.dtype), Interval(-normal, normal, np.array(True)))
    return within(FMOD, (output.astype(a.dtype),), [found], scale=1)
