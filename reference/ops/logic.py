"""Comparisons, tests of floats, and operators on truth values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from reference.answer import Answer, Rule
from reference.dtypes import Array, is_float
from reference.kit.corners import Corner, comparable, is_subnormal, with_corners
from reference.kit.operator import Flow, Node, Operator, Plain, operands
from reference.kit.roles import Option
from reference.ops.elementwise import on_each_element

INFINITE = Rule(
    "defined",
    "a test for infinity",
    "Each output says whether its input is an infinity of a sign that the attributes ask for.",
)
_AS_IEEE = "A NaN is unordered, the two zeros are equal, and a subnormal may count as zero."


def _flushed(values: Array) -> Array:
    wide = comparable(values)
    return np.where(is_subnormal(values, values.dtype), 0, wide) if is_float(values.dtype) else wide


def _of(name: str, function: Callable[..., Any], claim: str, remark: str = "") -> Operator:
    rule = Rule(
        "defined", f"whether {claim}", f"Each output says whether {claim}. {remark}".strip()
    )

    @np.errstate(invalid="ignore")
    def apply(node: Node[Any]) -> Answer:
        given = operands(node)
        output, other = (np.asarray(function(*map(f, given))) for f in (comparable, _flushed))
        return with_corners(rule, output, Corner(output != other, other=other, is_flushing=True))

    return replace(on_each_element(name, apply), flow=Flow.NONE)


def _is_inf(node: Node[Plain]) -> Answer:
    wide = comparable(node.data)
    is_positive = (wide == np.inf) & bool(node.attribute("detect_positive"))
    is_negative = (wide == -np.inf) & bool(node.attribute("detect_negative"))
    return Answer(INFINITE, (np.asarray(is_positive | is_negative),))


equal = _of("Equal", np.equal, "A equals B", _AS_IEEE)
less = _of("Less", np.less, "A is less than B", _AS_IEEE)
less_or_equal = _of("LessOrEqual", np.less_equal, "A is at most B", _AS_IEEE)
greater = _of("Greater", np.greater, "A is greater than B", _AS_IEEE)
greater_or_equal = _of("GreaterOrEqual", np.greater_equal, "A is at least B", _AS_IEEE)
and_ = _of("And", np.logical_and, "both operands are true")
or_ = _of("Or", np.logical_or, "either operand is true")
xor = _of("Xor", np.logical_xor, "exactly one operand is true")
not_ = _of("Not", np.logical_not, "its input is false")
is_nan = _of("IsNaN", np.isnan, "its input is a NaN")
_SIGNS = dict.fromkeys(("detect_negative", "detect_positive"), Option((1, 0)))
is_inf = replace(on_each_element("IsInf", _is_inf, **_SIGNS), flow=Flow.NONE)
