"""NonZero."""

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.case import check_limits
from reference.kit import Node, Plain, operator
from reference.roles import Data

LISTED = Rule(
    "defined",
    "the places that are not zero",
    "The output has a row for each axis, so none for a scalar, and a column for each element that "
    "is not zero, in row-major order. -0.0 is zero, and a NaN is not.",
)
NO_ZERO = Rule("unspecified", "strings", "The text names no zero for strings.", SILENCE)


@operator("NonZero", Plain, X=Data())
@np.errstate(invalid="ignore")
def non_zero(node: Node[Plain]) -> Answer:
    if node.data.dtype.kind == "O":
        return Answer(NO_ZERO)
    is_set = node.data != np.zeros((), node.data.dtype)
    check_limits([is_set.ndim, int(np.count_nonzero(is_set))], "the output of NonZero")
    return Answer(LISTED, (np.ascontiguousarray(np.argwhere(is_set).T, np.int64),))
