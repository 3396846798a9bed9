"""BitwiseXor, BitwiseAnd, BitwiseOr and BitwiseNot."""

import numpy as np

from reference.answer import Answer, Rule
from reference.kit.operator import Node, Operator, Plain, Span, elementwise, operands, operator
from reference.kit.roles import Broadcast, Data

INVERTED = Rule("defined", "a bitwise not", "Each output has the opposite of every input bit.")


def _binary(name: str, word: str, function: np.ufunc) -> Operator:
    text = f"Each output is the {word} of all bits of its two operands, after NumPy broadcasting."
    rule = Rule("defined", f"a bitwise {word}", text)

    @operator(name, Span, pointwise=elementwise(function), A=Broadcast(), B=Broadcast())
    def combine(node: Node[Span]) -> Answer:
        return Answer(rule, (np.asarray(function(*operands(node))),))

    return combine


bitwise_xor = _binary("BitwiseXor", "xor", np.bitwise_xor)
bitwise_and = _binary("BitwiseAnd", "and", np.bitwise_and)
bitwise_or = _binary("BitwiseOr", "or", np.bitwise_or)


@operator("BitwiseNot", Plain, X=Data())
def bitwise_not(node: Node[Plain]) -> Answer:
    return Answer(INVERTED, (np.asarray(~node.data),))
