"""What a diagnosis says, against made-up faults that need no target."""

import numpy as np
import pytest

from harness.target.outcome import Outcome
from harness.triage.diagnose import diagnose
from harness.triage.shrink import Trial
from harness.verdict.examiner import Result
from harness.verdict.judge import Verdict
from reference import Case, evaluate
from tests.harness.triage.made_up import Faulty


class RefusesHighRanks:
    """What it does not refuse, it gets wrong."""

    def examine(self, cases, setup=None):
        (case,) = cases
        name = "refused" if case.tensor(0).ndim > 4 else "mismatch"
        return [Result(case, evaluate(case), Outcome("output"), Verdict(name, name, True))]


def test_wrong_values_show_where_a_refusal_ends():
    one, examiner = np.ones((1,) * 6, np.int32), RefusesHighRanks()
    (start,) = examiner.examine([Case("BitwiseXor", 18, (one, one))])
    assert diagnose(Trial(examiner, start), start, seconds=60).where == {"rank": (5, 6, 7, 8)}


@pytest.mark.parametrize(
    "case",
    [
        Case("Pad", 19, (np.ones((2, 1, 1), np.int32), np.array([1, 3, 4, 1, 7, 7]))),
        Case("BitwiseXor", 18, (np.ones((23, 1), np.int32), np.ones((1, 22), np.int32))),
    ],
    ids=["padded", "broadcast"],
)
def test_what_only_makes_the_output_large_is_no_condition(case):
    examiner = Faulty(lambda case, answer: any(each.size > 500 for each in answer.outputs))
    (start,) = examiner.examine([case])
    cause = diagnose(Trial(examiner, start), start, seconds=60)
    assert all(name.endswith("elements or more") for name in cause.needs)
    assert "rank" not in cause.where or 1 in cause.where["rank"]


def grows_three_axes(case, answer):
    return any(sum(np.less(case.tensor(0).shape, each.shape)) >= 3 for each in answer.outputs)


def test_a_trait_that_several_axes_share_is_dropped_from_all_at_once():
    pads = np.array([1, 1, 1, 0, 0, 0])
    examiner = Faulty(grows_three_axes)
    (start,) = examiner.examine([Case("Pad", 19, (np.ones((1, 1, 1), np.int32), pads))])
    assert "a padded axis of length 1" in start.traits
    assert "a padded axis of length 1" not in diagnose(Trial(examiner, start), start, 60).needs
