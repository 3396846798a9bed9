"""Shrinking a failure on its concrete arrays."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from harness.verdict.examiner import Examiner, Result, usual_cell
from reference.case import Case, CaseError, fingerprint
from reference.operators import evaluate
from reference.traits import Traits, Weight, of_weight
from reports.record.cause import Cause
from strategies.generic import traits as explaining


@dataclass(frozen=True)
class Trial:
    """Trying cases near one failure without drifting to another fault.

    `is_taken` tells whether another known cause claims a case. `seconds` limits each try, and a
    flaky failure gets several `tries`.
    """

    examiner: Examiner
    start: Result
    is_taken: Callable[[Case, Traits], bool]
    seconds: float | None = None
    tries: int = 1

    def traits(self, case: Case) -> Traits | None:
        """None for a case that would say nothing about this failure."""
        try:
            traits = explaining.traits(case, evaluate(case))
        except CaseError:
            return None
        is_foreign = not of_weight(traits, Weight.STRUCTURAL) <= self.start.traits.keys()
        return None if is_foreign or self.is_taken(case, traits) else traits

    def run(self, case: Case) -> Result:
        for _ in range(self.tries):
            (result,) = self.examiner.examine([case], seconds=self.seconds)
            if self.is_alike(result):
                break
        return result

    def is_alike(self, result: Result) -> bool:
        return result.fails and result.failure == self.start.failure


def reduce(
    trial: Trial, seconds: float, is_enough: Callable[[Result], bool] = lambda result: False
) -> Result:
    """The simplest case found that fails alike, when no edit helps any more or time is up."""
    deadline = time.monotonic() + seconds
    best, seen = trial.start, {fingerprint(trial.start.case)}
    position, has_improved = 0, False
    while not is_enough(best):
        # After a success, go on from the same edit: those before it have only just failed.
        for number, case in islice(enumerate(explaining.smaller(best.case)), position, None):
            if time.monotonic() > deadline:
                return best
            if (mark := fingerprint(case)) in seen or trial.traits(case) is None:
                continue
            seen.add(mark)
            if trial.is_alike(result := trial.run(case)):
                best, position, has_improved = result, number, True
                break
        else:
            if not has_improved:
                break
            position, has_improved = 0, False
    return best


def tidy(trial: Trial, reduced: Result, cause: Cause) -> Result:
    """The same failure in the most familiar type, if its cause allows that."""
    usual = usual_cell(reduced.case.op).type
    if reduced.case.type != usual and not trial.seconds:
        for name, case in explaining.variations(reduced.case):
            if name == "type" and case.type == usual and trial.traits(case) is not None:
                result = trial.run(case)
                if trial.is_alike(result) and cause.is_met(result.traits, result.settings):
                    return result
    return reduced
