"""An examiner for a made-up fault, which needs no target."""

from harness.target.outcome import Outcome
from harness.verdict.examiner import Result
from harness.verdict.judge import Verdict
from reference import evaluate


class Faulty:
    def __init__(self, fails):
        self.fails = fails

    def examine(self, cases, setup=None):
        (case,) = cases
        answer = evaluate(case)
        verdict = (
            Verdict("mismatch", "wrong", True) if self.fails(case, answer) else Verdict("pass")
        )
        return [Result(case, answer, Outcome("output"), verdict)]
