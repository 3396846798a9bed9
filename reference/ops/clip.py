"""Clip."""

import numpy as np

from reference.answer import Answer, Rule
from reference.dtypes import Array, is_float, same_elements
from reference.kit.corners import MAY_FLUSH, Corner, Test, comparable, order_corners, with_corners
from reference.kit.operator import Flow, Node, Plain, operator
from reference.kit.roles import Data, Scalar, whole_range

CLIPPED = Rule(
    "defined",
    "a clip",
    "Each output is Min(max, Max(input, min)), so with min above max it is max. Of +0.0 and -0.0, "
    f"either may be chosen. {MAY_FLUSH}",
)
OMITTED_BOUND = Rule(
    "defined",
    "an infinity and an omitted bound",
    f"{CLIPPED.text} An omitted bound may clip an infinity to the largest finite value, as the "
    "text says, or leave it as it is, as the operator's function body does.",
)


@operator(
    "Clip",
    Plain,
    flow=Flow.MONOTONIC,
    input=Data(),
    min=Scalar("lower bound"),
    max=Scalar("upper bound"),
)
@np.errstate(invalid="ignore")
def clip(node: Node[Plain]) -> Answer:
    dtype, keys = node.data.dtype, comparable(node.data)
    bounds = {i: comparable(each.reshape(())) for i, each in node.case.given()[1:]}

    def clipped(low: float, high: float) -> Array:
        lower, upper = bounds.get(1, low), bounds.get(2, high)
        return np.asarray(np.minimum(np.maximum(keys, lower), upper)).astype(dtype)

    def any_of(test: Test) -> Array:
        return np.asarray(test(keys) | any(test(each) for each in bounds.values()))

    if not is_float(dtype):
        return Answer(CLIPPED, (clipped(*whole_range(dtype)),))
    output, finite = clipped(-np.inf, np.inf), clipped(*map(float, whole_range(dtype)))
    omitted = Corner(np.asarray(~same_elements(output, finite)), OMITTED_BOUND, finite)
    given = [each for _, each in node.case.given()]
    return with_corners(CLIPPED, output, *order_corners(output, given, any_of), omitted)
