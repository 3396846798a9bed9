"""Arithmetic and mathematical functions on each element."""

import operator as python
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from reference.answer import Answer, Rule
from reference.dtypes import Array, is_float
from reference.intervals import functions, precision
from reference.intervals.arithmetic import Computed, joined
from reference.intervals.sums import mean, total
from reference.kit import overflow
from reference.kit.corners import MAY_FLUSH, Corner, with_corners
from reference.kit.formulas import computed
from reference.kit.operator import Flow, Node, Operator, Plain, Span, operands
from reference.kit.roles import Broadcast, Data, Number, Role
from reference.schema import schema

ROUNDED = f"rounded as IEEE 754 says. A zero may have either sign. {MAY_FLUSH}"
EXACTLY = f"exactly. A zero may have either sign. {MAY_FLUSH}"


def on_each_element(name: str, rule: Callable[[Node[Any]], Answer], **others: Role) -> Operator:
    """Several inputs broadcast. `others` are the roles of its attributes."""
    inputs = schema(name).inputs
    is_unary = len(inputs) == 1 and not inputs[0].is_variadic
    roles = {each.name: Data() if is_unary else Broadcast() for each in inputs} | others
    row = Plain if is_unary else Span
    return Operator(name, rule, row, roles, flow=Flow.FORMULA)


def of_formula(
    name: str,
    formula: Callable[..., Any],
    noun: str,
    accuracy: str = ROUNDED,
    on_integers: Callable[..., Any] | None = None,
    **numbers: Number,
) -> Operator:
    """`formula` takes the inputs, and then the attributes `numbers`. It serves for integers too,
    unless there is another for those."""
    rule = Rule("defined", noun, f"Each output is {noun}, {accuracy}")

    def apply(node: Node[Any]) -> Answer:
        def with_numbers(*inputs: Computed) -> Any:
            return formula(*inputs, *(inputs[0].constant(node.attribute(n)) for n in numbers))

        given = operands(node)
        if is_float(node.data.dtype):
            return computed(node, rule, with_numbers, scale=1)
        output, overflows = overflow.in_elementwise(on_integers or formula, given)
        return with_corners(rule, output, Corner(overflows, overflow.OVERFLOW))

    return on_each_element(name, apply, **numbers)


def _function(name: str, formula: Callable[[Computed], Computed], noun: str, most: int) -> Operator:
    accuracy = f"within {most} epsilons. Outside the function's domain it is NaN."
    return of_formula(name, formula, f"the {noun} of its input", accuracy)


def _step(name: str, function: Callable[[Array], Array], noun: str) -> Operator:
    return of_formula(name, partial(functions.rising, function, None), noun, EXACTLY, function)


def _of_all(fold: Callable[..., Computed], *terms: Computed) -> Computed:
    """A kernel with steps of 16 bits adds its operands one by one, and stores each sum."""
    x = joined(lambda parts: np.stack(np.broadcast_arrays(*parts)), terms)
    if x.arithmetic.step.itemsize == 2:
        x = replace(x, arithmetic=x.arithmetic.granting(precision.SUMS_IN_16_BITS))
    return fold(x, [0]).moved(lambda each: each[0])


add = of_formula("Add", python.add, "the sum of its operands")
sub = of_formula("Sub", python.sub, "the difference of its operands")
mul = of_formula("Mul", python.mul, "the product of its operands")
sum_ = of_formula("Sum", partial(_of_all, total), "the total of its operands", "in any order.")
mean_ = of_formula("Mean", partial(_of_all, mean), "the mean of its operands", "in any order.")
neg = of_formula("Neg", python.neg, "the opposite of its input", EXACTLY)
abs_ = of_formula("Abs", abs, "the magnitude of its input", EXACTLY)
sign = _step("Sign", np.sign, "the sign of its input")
floor = _step("Floor", np.floor, "its input rounded down")
ceil = _step("Ceil", np.ceil, "its input rounded up")
round_ = _step("Round", np.rint, "its input rounded, with halves to even")
exp = of_formula("Exp", functions.exp, "e to the power of its input x", "within 3 + 2|x| epsilons.")
reciprocal = of_formula("Reciprocal", lambda x: x.constant(1) / x, "1 / x", "within 2 epsilons.")
sqrt = _function("Sqrt", functions.sqrt, "square root", 3)
log = _function("Log", functions.log, "natural logarithm", 3)
# Before opset 13, its schema also lists integers, for which the text has no result.
_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
erf = replace(_function("Erf", functions.erf, "error function", 16), uncovered_types=_INTEGERS)
sin = _function("Sin", functions.sin, "sine", 4)
cos = _function("Cos", functions.cos, "cosine", 4)
tan = _function("Tan", functions.tan, "tangent", 5)
asin = _function("Asin", functions.asin, "inverse sine", 4)
acos = _function("Acos", functions.acos, "inverse cosine", 4)
atan = _function("Atan", functions.atan, "inverse tangent", 5)
sinh = _function("Sinh", functions.sinh, "hyperbolic sine", 4)
cosh = _function("Cosh", functions.cosh, "hyperbolic cosine", 4)
tanh = _function("Tanh", functions.tanh, "hyperbolic tangent", 5)
asinh = _function("Asinh", functions.asinh, "inverse hyperbolic sine", 4)
acosh = _function("Acosh", functions.acosh, "inverse hyperbolic cosine", 4)
atanh = _function("Atanh", functions.atanh, "inverse hyperbolic tangent", 5)
