"""Range."""

import math

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.case import check_limits
from reference.dtypes import float_info, is_integer
from reference.intervals.arithmetic import roundoff
from reference.intervals.interval import Interval
from reference.intervals.sums import counts_to
from reference.kit.formulas import may_be_refused, within
from reference.kit.operator import Node, operator
from reference.kit.roles import Single

COUNTED = Rule(
    "defined",
    "a range",
    "There are ceil((limit - start) / delta) outputs, or none, and output i is start + i * delta. "
    "Integers are exact. Floats may also be added up step by step, as in the function body.",
)
OPEN_COUNT = Rule(
    "unspecified",
    "a range without a sure length",
    "delta is 0, a bound is not finite, or the length depends on how its quotient is rounded.",
    SILENCE,
)
_BOUND = Single("bound or step")


@operator("Range", None, start=_BOUND, limit=_BOUND, delta=_BOUND)
@np.errstate(all="ignore")
def range_(node: Node[None]) -> Answer:
    dtype, given = node.data.dtype, [array for _, array in node.case.given()]
    vector, no_scalar = _BOUND.rules("Each input")
    if any(each.shape not in ((), (1,)) for each in given):
        return Answer(no_scalar)
    start, limit, delta = (each.item() for each in given)
    if not delta or not all(map(math.isfinite, (start, limit, delta))):
        return Answer(OPEN_COUNT)
    if is_integer(dtype):
        check_limits([count := max(-((start - limit) // delta), 0)], "the output of Range")
        output = (start + np.arange(count, dtype=np.int64) * delta).astype(dtype)
        return may_be_refused(Answer(COUNTED, (output,)), vector, any(x.ndim for x in given))
    # The difference and the quotient may each be taken in the type itself, or in float64.
    spans = np.array([limit - start, dtype.type(limit) - dtype.type(start)], np.float64)
    counts = np.maximum(np.ceil([*(spans / delta), *(spans / delta).astype(dtype)]), 0)
    normal = float(float_info(dtype).smallest_normal)
    if np.ptp(counts) != 0 or any(0 < abs(each) < normal for each in (start, limit, delta)):
        return Answer(OPEN_COUNT)
    check_limits([int(counts[0])], "the output of Range")
    steps = np.arange(int(counts[0]))
    values, reach = start + steps * delta, abs(start) + steps * abs(delta)
    is_exact = (reach <= counts_to(dtype)) & (start % 1 == delta % 1 == 0)
    error = np.where(is_exact | (steps == 0), 0, (steps + 1) * roundoff(dtype) * reach)
    answer = within(COUNTED, (values.astype(dtype),), [Interval.around(values, error)])
    return may_be_refused(answer, vector, any(each.ndim for each in given))
