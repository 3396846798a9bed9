"""CumSum."""

import numpy as np

from reference.answer import Answer, Rule
from reference.dtypes import Array, is_float
from reference.intervals.sums import summed
from reference.kit import overflow
from reference.kit.corners import Corner, with_corners
from reference.kit.formulas import computed
from reference.kit.operator import Flow, Node, Plain, operator
from reference.kit.roles import AxisInput, Data, Option

SUMMED = Rule(
    "defined",
    "a running sum",
    "Each output is the sum of the elements up to its own along the axis: from the far end with "
    "reverse, and without its own with exclusive. A sum of integers is exact.",
)


@operator(
    "CumSum",
    Plain,
    flow=Flow.FORMULA,
    x=Data(),
    axis=AxisInput("single axis"),
    exclusive=Option((0, 1)),
    reverse=Option((0, 1)),
)
def cum_sum(node: Node[Plain]) -> Answer:
    step = -1 if node.attribute("reverse") else 1

    def add(values: Array) -> Array:
        lines = np.moveaxis(values, node.axis, 0)[::step]
        if node.attribute("exclusive"):
            lines = np.concatenate([np.zeros_like(lines[:1]), lines[:-1]])
        return np.moveaxis(lines.cumsum(0, values.dtype)[::step], 0, node.axis).copy()

    if is_float(node.data.dtype):
        return computed(node, SUMMED, lambda x, _: summed(x, add, add(np.ones(x.value.shape))))
    corner = Corner(overflow.in_sum(node.data, add), overflow.OVERFLOW)
    return with_corners(SUMMED, add(node.data), corner)
