"""Arithmetic on each element, of floats and of integers."""

import operator as python
from collections.abc import Callable
from typing import Any

import numpy as np

from reference.answer import Answer, Rule
from reference.case import OPSETS, CaseError
from reference.dtypes import is_float, is_integer
from reference.intervals import functions
from reference.kit import overflow
from reference.kit.corners import MAY_FLUSH, Corner, with_corners
from reference.kit.formulas import computed
from reference.kit.operator import Flow, Node, Operator, Plain, Span, operands, operator
from reference.kit.roles import Broadcast, Data
from reference.schema import schema

_ROUNDED = f"rounded as IEEE 754 says. A zero may have either sign. {MAY_FLUSH}"
EQUAL = Rule("defined", "a comparison", "Each output says whether its two operands are equal.")


def _of(name: str, formula: Callable[..., Any], noun: str, accuracy: str = _ROUNDED) -> Operator:
    """`formula` serves for integers too, if the operator takes them."""
    rule = Rule("defined", noun, f"Each output is {noun}, {accuracy}")
    first, *others = (each.name for each in schema(name).inputs)

    def apply(node: Node[Any]) -> Answer:
        given = operands(node)
        if is_float(node.data.dtype):
            return computed(node, rule, formula)
        output, overflows = overflow.in_elementwise(formula, given)
        return with_corners(rule, output, Corner(overflows, overflow.OVERFLOW))

    roles = dict.fromkeys([first, *others], Broadcast()) if others else {first: Data()}
    # From opset 11 on, their versions differ only in types.
    older = tuple({schema(name, opset).version for opset in range(11, OPSETS[0])})
    row = Span if others else Plain
    return Operator(name, apply, row, roles, older_versions=older, flow=Flow.FORMULA)


add = _of("Add", python.add, "the sum of its operands")
sub = _of("Sub", python.sub, "the difference of its operands")
mul = _of("Mul", python.mul, "the product of its operands")
neg = _of("Neg", python.neg, "the opposite of its input")
exp = _of("Exp", functions.exp, "e to the power of its input x", "within 3 + 2|x| epsilons.")


@operator("Equal", Span, A=Broadcast(), B=Broadcast())
def equal(node: Node[Span]) -> Answer:
    if not is_integer(node.data.dtype):
        raise CaseError("Equal is only known on integers")
    return Answer(EQUAL, (np.asarray(np.equal(*operands(node))),))
