"""NonZero."""

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.case import check_limits
from reference.dtypes import Array, components, is_float
from reference.kit.corners import is_tiny
from reference.kit.operator import Node, Plain, operator
from reference.kit.roles import Data

LISTED = Rule(
    "defined",
    "the places that are not zero",
    "The output has a row for each axis, so none for a scalar, and a column for each element that "
    "is not zero, in row-major order. -0.0 is zero, and a NaN is not. The subnormals may all count "
    "as zero.",
)
NO_ZERO = Rule("unspecified", "strings", "The text names no zero for strings.", SILENCE)


def _places(is_set: Array) -> Array:
    check_limits([is_set.ndim, int(np.count_nonzero(is_set))], "the output of NonZero")
    return np.ascontiguousarray(np.argwhere(is_set).T, np.int64)


@operator("NonZero", Plain, X=Data())
@np.errstate(invalid="ignore")
def non_zero(node: Node[Plain]) -> Answer:
    if node.data.dtype.kind == "O":
        return Answer(NO_ZERO)
    is_set, parts = node.data != np.zeros((), node.data.dtype), components(node.data)
    output = _places(is_set)
    if is_float(parts.dtype) and (flushed := is_set & is_tiny(parts, parts.dtype).all(-1)).any():
        return Answer(LISTED, (output,), readings=((_places(is_set & ~flushed),),))
    return Answer(LISTED, (output,))
