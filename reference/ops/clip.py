"""Clip."""

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.corners import Corner, Test, comparable, order_corners, with_corners
from reference.dtypes import Array, is_float, same_elements
from reference.kit import Node, Plain, operator
from reference.roles import Data, Scalar, whole_range

CLIPPED = Rule(
    "defined",
    "a clip",
    "Each output is Min(max, Max(input, min)), so with min above max it is max. Of +0.0 and -0.0, "
    "either may be chosen.",
)
OMITTED_BOUND = Rule(
    "unspecified",
    "an infinity and an omitted bound",
    "An omitted bound may leave an infinity as it is, or clip it to the largest finite value. The "
    "case may be refused; if it runs, the other outputs are exact.",
    SILENCE,
)


@operator("Clip", Plain, input=Data(), min=Scalar("lower bound"), max=Scalar("upper bound"))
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
    return with_corners(CLIPPED, output, *order_corners(output, any_of), omitted)
