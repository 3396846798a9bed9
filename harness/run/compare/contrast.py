"""Shrinking and diagnosing a regression by itself, apart from any fault that both builds have."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from harness.run.compare.build import Build, is_worse_than_a_pass, passes
from harness.triage.diagnose import diagnose, seen_only
from harness.triage.levels import shown_level
from harness.triage.past import diagnose_sequence, shrink_sequence
from harness.triage.shrink import Trial, in_usual_type, shrink
from harness.verdict.examiner import AS_USUAL, Examiner, Result, Setup
from reference.case import Case
from reports.record.finding import Finding

_ON_BOTH = "does not pass on the build before either"


class Contrast(Examiner):
    """An examiner to which a case fails as it does on `new` only if it passes on `old`."""

    def __init__(self, old: Build, new: Build) -> None:
        self._old, self._new = old, new
        self.has_optimiser = new.examiner.has_optimiser
        self.is_on_a_gpu = new.examiner.is_on_a_gpu

    def examine(
        self, cases: Sequence[Case], setup: Setup = AS_USUAL, passed_before: Collection[Case] = ()
    ) -> list[Result]:
        return [self._contrasted(each) for each in self._new.examiner.examine(cases, setup)]

    def _contrasted(self, result: Result) -> Result:
        if not is_worse_than_a_pass(result):
            return result
        if passes(self._old.examiner.examine([result.case], result.setup)[0]):
            return as_failure(result)
        return replace(result, verdict=replace(result.verdict, symptom=_ON_BOTH))

    def worked_out(self, result: Result, seconds: float) -> Finding:
        """`seconds` are for each step."""
        if result.setup.past:
            shown = shrink_sequence(self, result, seconds)
            return self._new.finding(shown, diagnose_sequence(self, shown, seconds))
        trial = Trial(self, result)
        shrunk = shrink(trial, seconds)
        cause = diagnose(trial, shrunk, seconds)
        shown = in_usual_type(trial, shrunk, cause)
        return replace(self._new.finding(shown, cause), level=shown_level(self, shown))

    def as_it_is(self, result: Result) -> Finding:
        return replace(self._new.finding(result, seen_only(result)), is_shrunk=False)


def as_failure(result: Result) -> Result:
    """A gap fails where there was a pass. A chain stands for itself, whatever its nodes do."""
    return replace(result, verdict=replace(result.verdict, fails=True), culprit=None)
