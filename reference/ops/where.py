"""Where."""

import numpy as np

from reference.answer import Answer, Rule
from reference.kit.operator import Flow, Node, Span, elementwise, operands, operator
from reference.kit.roles import Broadcast

CHOSEN = Rule(
    "defined",
    "a choice",
    "After NumPy broadcasting, each output is X where the condition holds and Y elsewhere, bit "
    "for bit.",
)


@operator(
    "Where",
    Span,
    flow=Flow.MOVES,
    typed_by=1,
    pointwise=elementwise(np.where),
    condition=Broadcast(),
    X=Broadcast(),
    Y=Broadcast(),
)
def where(node: Node[Span]) -> Answer:
    return Answer(CHOSEN, (np.where(*operands(node)),))
