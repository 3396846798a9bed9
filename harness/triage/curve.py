"""How the error of a function of one float depends on its input."""

import numpy as np

from harness.deadline import OutOfTime
from harness.verdict.examiner import Examiner
from harness.verdict.result import Result
from reference.compare import errors, fits, wrong_elements
from reference.dtypes import float_info, is_float
from reference.graph.evaluation import evaluate
from reference.kit.operator import Flow, Plain
from reference.registry import OPERATORS
from reference.schema import schema

_POINTS = 160
# The inputs reach at least from here to there, on both sides of 0.
_NEAREST, _FARTHEST = 1e-3, 120.0
# An error is stored as this if it is larger, or if a wrong result is not finite.
_MOST_ULPS = 1e9


def _is_a_function(result: Result) -> bool:
    operator, found = OPERATORS[result.case.op], schema(result.case.op)
    is_unary = len(found.inputs) == 1 and operator.row is Plain and not operator.is_along_one_axis
    keeps_type = found.inputs[0].type_parameter == found.outputs[0].type_parameter
    is_of_floats = operator.flow is Flow.FORMULA and is_float(result.case.tensor(0).dtype)
    return is_unary and keeps_type and is_of_floats and not result.case.is_graph


@np.errstate(all="ignore")
def error_curve(examiner: Examiner, result: Result) -> tuple[tuple[float, float, float], ...]:
    """For a wrong result of such a function, from one more run on a sweep around its inputs."""
    if not (result.is_wrong and _is_a_function(result)):
        return ()
    like = result.case.tensor(0)
    own = like.astype(np.float64).ravel()
    own = own[np.isfinite(own)][:_POINTS]
    farthest = min(
        max(_FARTHEST, 2 * np.abs(own).max(initial=0)), float(float_info(like.dtype).max)
    )
    sizes = np.geomspace(_NEAREST, farthest, _POINTS // 2)
    inputs = np.unique(np.concatenate([-sizes, sizes, own])).astype(like.dtype)
    try:
        swept = examiner.examine(result.case.with_inputs({0: inputs}))
    except OutOfTime:
        return ()
    actual = swept.outcome.outputs
    if not fits(actual, swept.answer.outputs):
        return ()
    answer = evaluate(swept.case, examiner.policy.profile)
    found, masks = errors(answer, actual, 0), wrong_elements(answer, actual, exact=False)
    assert found and masks
    size, allowed = (np.nan_to_num(each / found.ulp)[:, 0] for each in (found.size, found.allowed))
    size = np.where(
        masks[0] & (size == 0), _MOST_ULPS, np.where(masks[0], size, np.minimum(size, allowed))
    )
    allowed = np.where(masks[0] & (size == _MOST_ULPS), 0, allowed)
    rows = zip(inputs.astype(np.float64), *np.minimum([size, allowed], _MOST_ULPS), strict=True)
    return tuple(
        (float(x), round(float(error), 2), round(float(most), 2)) for x, error, most in rows
    )
