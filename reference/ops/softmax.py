"""Softmax."""

import numpy as np

from reference.answer import Answer, Rule
from reference.intervals.arithmetic import Computed
from reference.intervals.functions import exp
from reference.intervals.sums import total
from reference.kit.formulas import computed
from reference.kit.operator import Flow, Node, Plain, operator
from reference.kit.roles import Axis, Data

SHARES = Rule(
    "defined",
    "a softmax",
    "Each output is exp(x - m) over the sum of those along the axis, where m is their maximum. So "
    "large inputs do not overflow, and an input of -inf gives 0.",
)


@operator("Softmax", Plain, flow=Flow.FORMULA, input=Data(), axis=Axis())
def softmax(node: Node[Plain]) -> Answer:
    def formula(x: Computed) -> Computed:
        # Any shift gives the same quotients, so the maximum adds no uncertainty.
        shift = x.constant(np.max(x.value, node.axis, keepdims=True, initial=-np.inf))
        powers = exp(x - shift)
        return powers / total(powers, [node.axis])

    return computed(node, SHARES, formula)
