"""BitwiseXor."""

import numpy as np

from reference.answer import Answer, Rule
from reference.case import check_limits
from reference.kit import Node, Span, operator
from reference.roles import Broadcast

EXACT = Rule(
    "defined",
    "a bitwise xor",
    "Each output is the xor of all bits of its two operands, after NumPy broadcasting.",
)


@operator("BitwiseXor", Span, A=Broadcast(), B=Broadcast())
def bitwise_xor(node: Node[Span]) -> Answer:
    check_limits([row.length for row in node.rows], "the output")
    return Answer(EXACT, (np.asarray(node.case.tensor(0) ^ node.case.tensor(1)),))
