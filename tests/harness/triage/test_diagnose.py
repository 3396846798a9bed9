"""What a diagnosis says, against made-up faults that need no target."""

import numpy as np

from harness.target.outcome import Outcome
from harness.triage.diagnose import diagnose
from harness.triage.shrink import Trial
from harness.verdict.examiner import Result
from harness.verdict.judge import Verdict
from reference import Case, evaluate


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
