"""Softmax, LogSoftmax and Hardmax."""

import math
from collections.abc import Sequence

import numpy as np

from reference.answer import Answer, Rule
from reference.dtypes import Array
from reference.intervals import precision
from reference.intervals.arithmetic import Computed
from reference.intervals.functions import exp, log
from reference.intervals.sums import total
from reference.kit.corners import NAN, Corner, comparable, is_subnormal, with_corners
from reference.kit.formulas import computed
from reference.kit.operator import Flow, Node, Plain, operator
from reference.kit.roles import Axis, Data

SHARES = Rule(
    "defined",
    "a softmax",
    "Each output is exp(x - m) over the sum of those along the axis, where m is their maximum. So "
    "large inputs do not overflow, and an input of -inf gives 0.",
)
LOG_SHARES = Rule(
    "defined",
    "a log softmax",
    "Each output is x - m less the log of the sum of exp(x - m) along the axis, where m is the "
    "maximum. So an input far below the maximum keeps its distance.",
)
FIRST_MAXIMUM = Rule(
    "defined",
    "a hardmax",
    "The first maximum along the axis gives 1, and all other elements 0. A subnormal may count as "
    "zero.",
)


def maximum(x: Computed, axes: Sequence[int]) -> Computed:
    """Any shift gives the same quotients, so the maximum adds no uncertainty."""
    return x.constant(np.max(x.value, tuple(axes), keepdims=True, initial=-np.inf))


def axes_of(node: Node[Plain]) -> list[int]:
    """Before opset 13, the axis and all that follow it were flattened into one."""
    return list(range(node.axis, len(node.rows))) if node.case.opset < 13 else [node.axis]


def shares(x: Computed, axes: Sequence[int]) -> Computed:
    powers = exp(x - maximum(x, axes))
    return powers / total(powers, axes)


@operator("Softmax", Plain, flow=Flow.FORMULA, input=Data(), axis=Axis())
def softmax(node: Node[Plain]) -> Answer:
    return computed(node, SHARES, lambda x: shares(x, axes_of(node)))


@operator("LogSoftmax", Plain, flow=Flow.FORMULA, input=Data(), axis=Axis())
def log_softmax(node: Node[Plain]) -> Answer:
    def formula(x: Computed) -> Computed:
        shift = maximum(x, axes_of(node))
        logarithm = log(total(exp(x - shift), axes_of(node)))
        y = x - shift - logarithm
        return y.hull(x - (shift + logarithm)) if x.arithmetic.permits(precision.LATE_SHIFT) else y

    return computed(node, LOG_SHARES, formula, scale=1)


@operator("Hardmax", Plain, input=Data(), axis=Axis())
@np.errstate(invalid="ignore")
def hardmax(node: Node[Plain]) -> Answer:
    def marked(keys: Array) -> Array:
        is_most = keys == keys.max(node.axis, keepdims=True, initial=-np.inf)
        is_first = is_most & (is_most.cumsum(node.axis) == 1)
        return np.asarray(is_first, node.data.dtype).reshape(shape)

    shape, last = node.data.shape, axes_of(node)[-1]
    flat = (*shape[: node.axis], math.prod(shape[node.axis : last + 1]), *shape[last + 1 :])
    keys = comparable(node.data).reshape(flat)
    output, flushed = marked(keys), marked(np.where(is_subnormal(keys, node.data.dtype), 0, keys))
    has_nan = np.broadcast_to(np.isnan(keys).any(node.axis, keepdims=True), flat).reshape(shape)
    flushing = Corner(output != flushed, other=flushed, is_flushing=True)
    return with_corners(FIRST_MAXIMUM, output, Corner(has_nan, NAN), flushing)
