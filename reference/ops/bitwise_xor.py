"""BitwiseXor."""

import numpy as np

from reference.answer import Answer, Operator, Rule
from reference.case import Case, check_limits

EXACT = Rule(
    "defined",
    "a bitwise xor",
    "Each output is the xor of all bits of its two operands, after NumPy broadcasting.",
)
NO_BROADCAST = Rule(
    "invalid",
    "shapes that do not broadcast",
    "Aligned from the last axis, each pair of lengths must be equal, or one of them 1.",
)


def broadcast_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...] | None:
    try:
        shape = np.broadcast_shapes(a, b)
    except ValueError:
        return None
    check_limits(shape, "the output")
    return shape


def evaluate(case: Case) -> Answer:
    a, b = case.tensor(0), case.tensor(1)
    if broadcast_shape(a.shape, b.shape) is None:
        return Answer(NO_BROADCAST)
    return Answer(EXACT, np.asarray(a ^ b))


OPERATOR = Operator("BitwiseXor", evaluate, data_inputs=(0, 1))
