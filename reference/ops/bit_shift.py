"""BitShift."""

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.dtypes import bit_width
from reference.kit.corners import Corner, with_corners
from reference.kit.operator import Node, Span, operands, operator
from reference.kit.roles import Broadcast, Mode, Shift

SHIFTED = Rule(
    "defined",
    "a shift",
    "The bits of X move by Y places, after NumPy broadcasting. Bits shifted out are dropped, and "
    "zeros come in.",
)
WHOLE_WIDTH = Rule(
    "unspecified",
    "a shift by the width or more",
    "A shift by the type's width or more may have any value. The case may be refused; if it runs, "
    "the other outputs are exact.",
    SILENCE,
)
_DIRECTIONS = Mode(lambda opset: {"left": "LEFT", "right": "RIGHT"})


@operator("BitShift", Span, X=Broadcast(), Y=Shift(), direction=_DIRECTIONS)
def bit_shift(node: Node[Span]) -> Answer:
    x, y = operands(node)
    shift = np.left_shift if node.attribute("direction") == "LEFT" else np.right_shift
    too_far = Corner(np.asarray(y >= bit_width(x.dtype)), WHOLE_WIDTH)
    return with_corners(SHIFTED, shift(x, y), too_far)
