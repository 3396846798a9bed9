"""Min and Max."""

from functools import reduce

import numpy as np

from reference.answer import Answer, Rule
from reference.kit.corners import MAY_FLUSH, comparable, order_corners, with_corners
from reference.kit.operator import Flow, Node, Span, operands, operator
from reference.kit.roles import Broadcast

EXTREME = Rule(
    "defined",
    "the least or greatest",
    "Each output is the least or the greatest of its operands, after NumPy broadcasting. Of +0.0 "
    f"and -0.0, either may be chosen. {MAY_FLUSH}",
)


@np.errstate(invalid="ignore")
def _extreme(node: Node[Span], function: np.ufunc) -> Answer:
    # Operands are widened one at a time, since dozens of them may each fill the output.
    given = operands(node)
    output = np.array(reduce(function, map(comparable, given))).astype(node.data.dtype)
    corners = order_corners(
        output,
        [each for _, each in node.case.given()],
        lambda test: reduce(np.logical_or, (test(comparable(each)) for each in given)),
    )
    return with_corners(EXTREME, output, *corners)


@operator("Min", Span, flow=Flow.MONOTONIC, data_0=Broadcast())
def min_(node: Node[Span]) -> Answer:
    return _extreme(node, np.minimum)


@operator("Max", Span, flow=Flow.MONOTONIC, data_0=Broadcast())
def max_(node: Node[Span]) -> Answer:
    return _extreme(node, np.maximum)
