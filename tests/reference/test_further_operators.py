"""The corners of Slice, GatherElements and TopK in docs/semantics.md."""

import numpy as np
import pytest

from harness.api import judge
from reference import Case, evaluate

ROW = np.arange(4, dtype=np.float32)
TOP, BOTTOM = 2**63 - 1, -(2**63)


def sliced(start, end, step):
    return Case("Slice", 18, (ROW, *(np.array([each]) for each in (start, end, 0, step))))


def gathered(indices, axis=0):
    data = np.arange(9).reshape(3, 3)
    return Case("GatherElements", 18, (data, np.array(indices, np.int64)), {"axis": axis})


def top(values, k, dtype=np.float32, **attributes):
    return Case("TopK", 18, (np.array(values, dtype), np.array([k])), attributes)


@pytest.mark.parametrize(
    ("case", "kind", "outputs"),
    [
        (sliced(-1, TOP, -1), "defined", [[]]),
        (sliced(TOP, BOTTOM, -1), "defined", [[3, 2, 1, 0]]),
        (sliced(BOTTOM, TOP, TOP), "defined", [[0]]),
        (sliced(2, BOTTOM, BOTTOM), "defined", [[2]]),
        (sliced(-9, 0, -1), "defined", [[]]),
        (sliced(-9, BOTTOM, -1), "unspecified", [[0]]),
        (sliced(0, 4, 0), "invalid", []),
        (
            Case("Slice", 18, (ROW.reshape(2, 2), np.array([1]), np.array([2]))),
            "unspecified",
            [[[2, 3]]],
        ),
        (gathered([[2, -3]]), "defined", [[[6, 1]]]),
        (gathered([[2, 2, 2, -1]], axis=-1), "defined", [[[2, 2, 2, 2]]]),
        (gathered([[3]]), "invalid", []),
        (gathered([[0, 0, 0, 0]]), "invalid", []),
        (gathered([0]), "invalid", []),
        (top([-np.inf, 2, 1], 3), "defined", [[2, 1, -np.inf], [1, 2, 0]]),
        (top([5, 7, 7, 5], 3), "defined", [[7, 7, 5], [1, 2, 0]]),
        (top([5, 7, 7, 5], 3, largest=0), "defined", [[5, 5, 7], [0, 3, 1]]),
        (top([2**63, 2**63 + 1], 1, np.uint64), "defined", [[2**63 + 1], [1]]),
        (top([1], 0), "unspecified", [[], []]),
        (top([1], 2), "invalid", []),
    ],
)
def test_the_answer(case, kind, outputs):
    answer = evaluate(case)
    assert (answer.kind, [each.tolist() for each in answer.outputs]) == (kind, outputs)


def test_a_backward_start_below_the_axis_has_two_readings():
    verdicts = [judge(sliced(-9, BOTTOM, -1), ROW[:length]) for length in (0, 1, 2)]
    assert verdicts == ["unspecified", "unspecified", "mismatch"]


@pytest.mark.parametrize(
    ("case", "values", "indices", "verdict"),
    [
        (top([5, 7, 7], 2), [7, 7], [2, 1], "mismatch"),
        (top([5, 7, 6], 2), [6, 7], [2, 1], "mismatch"),
        (top([5, 7, 6], 2, sorted=0), [6, 7], [2, 1], "pass"),
        (top([5, 7, 6], 2, sorted=0), [7, 6], [2, 1], "mismatch"),
        (top([5, 7, 6], 2, sorted=0), [7, 7], [1, 1], "mismatch"),
        (top([6, 7, 6], 2, sorted=0), [7, 6], [1, 2], "mismatch"),
        (top([-0.0, 0.0], 1), [0.0], [1], "pass"),
        (top([-0.0, 0.0], 2), [0.0, 0.0], [1, 1], "mismatch"),
        (top([-0.0, -1], 1), [0.0], [0], "mismatch"),
        (top([np.nan, 1], 1), [99], [1], "unspecified"),
        (top([np.nan, 1], 1), [1], [2], "mismatch"),
        (top([[np.nan, 1], [2, 3]], 1), [[1], [2]], [[1], [0]], "mismatch"),
    ],
)
def test_what_top_k_may_return(case, values, indices, verdict):
    assert judge(case, [np.array(values, np.float32), np.array(indices)]) == verdict


def test_both_outputs_are_needed():
    case = top([1, 2], 1)
    values, indices = evaluate(case).outputs
    assert judge(case, values) == judge(case, [values, indices.astype(np.int32)]) == "mismatch"
