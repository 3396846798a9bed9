"""From a huge case that fails to a finding. Only its size is varied."""

from dataclasses import dataclass, replace

import numpy as np

from harness.triage.known import KnownCauses
from harness.triage.ledger import Ledger
from harness.triage.threshold import Bracket, afresh, narrowed
from harness.verdict.huge_examiner import HugeExaminer, HugeResult
from reference.compare import wrong_elements
from reference.dtypes import Array
from reference.huge_case import AXIS, OUTPUT, power_below, size_trait
from reference.traits import Weight
from reports.record.baseline import Entry
from reports.record.cause import Cause
from reports.record.finding import Finding, Sample
from strategies.huge_families import Family

# Of each output, a finding keeps this many places: the wrong ones first, and then the last.
_KEPT_PLACES = 48


@dataclass(frozen=True)
class HugeTriage:
    examiner: HugeExaminer
    ledger: Ledger
    known: KnownCauses
    seconds: float

    def handle(self, family: Family, failed: Bracket, *, passed_before: bool) -> None:
        """Report a failure. Those of smaller cases on the way are reported as they are.

        `passed_before` says that the baseline has this very case as a pass.
        """
        result, failures = failed.failure, self.examiner.failures
        known = self.known.match(result) if result.fails else None
        if known and known.entry and passed_before:
            cause = replace(known.cause, symptom=known.cause.symptom.unlike_baseline)
            self._count(result, self._finding(failed, cause), None)
        elif known:
            self._count(result, self._finding(failed, known.cause), known.entry)
        elif result.fails:
            self._count(result, finding := self._shrunk(family, failed), None)
            self.known.add(finding.causes[0])
        for other in (each for each in failures if each.failure != result.failure):
            known = self.known.match(other) or self.known.add(_cause_of(other, family.measure))
            self._count(other, self._finding(Bracket(0, 0, other), known.cause), known.entry)
        failures.clear()

    def draft(self, result: HugeResult) -> Finding:
        """A finding for a case that is not to be shrunk."""
        return self._finding(Bracket(0, 0, result), _cause_of(result, OUTPUT))

    def _count(self, result: HugeResult, finding: Finding, entry: Entry | None) -> None:
        if finding.causes[0].key not in self.ledger.findings:
            self.ledger.report(finding, entry)
        self.ledger.note(finding.causes[0], result.case)

    def _shrunk(self, family: Family, failed: Bracket) -> Finding:
        cause = _cause_of(failed.failure, family.measure)
        self.ledger.hold(failed.failure, self._finding(failed, cause))
        if failed.failure.hangs:  # Each further try would take the whole timeout.
            return self._finding(failed, cause)
        found, is_done = narrowed(family, failed, self.examiner, self.seconds)
        if found.failure is failed.failure and afresh(self.examiner, found.failure.huge).passes:
            finding = self._finding(failed, replace(cause, symptom=cause.symptom.flaky))
            return replace(finding, is_flaky=True)
        finding = self._finding(found, _cause_of(found.failure, family.measure))
        return replace(finding, is_shrunk=is_done or found.passing is not None)

    def _finding(self, found: Bracket, cause: Cause) -> Finding:
        result = found.failure
        outcome, exact = result.outcome, self.examiner.policy.exact
        masks = wrong_elements(result.answer, outcome.outputs, exact=exact)
        wrong = [each.ravel() for each in masks or ()]
        wrong = wrong or [np.zeros(len(each), bool) for each in result.places]
        kept = list(map(_worth_keeping, wrong))
        sample = Sample(
            tuple(tuple(each[at].tolist()) for each, at in zip(result.places, kept, strict=True)),
            sum(map(len, wrong)),
            sum(int(each.sum()) for each in wrong),
            outcome.shapes,
            found.passing.sizes if found.passing else {},
        )
        actual = tuple(each[at] for each, at in zip(outcome.outputs, kept, strict=False))
        finding = self.ledger.draft(result, cause)
        traits = tuple(cause.needs)
        return replace(finding, actual=actual, huge=sample, traits=traits, is_shrunk=False)


def _cause_of(result: HugeResult, measure: str) -> Cause:
    """It needs all that is past the same power of two as `measure`, since any may be to blame."""
    power = max(power_below(result.huge.sizes[measure]), 0)
    past = [name for name, count in result.huge.sizes.items() if count > 2**power]
    # That a long axis makes its tensors huge goes without saying.
    telling = [AXIS] if AXIS in past else past
    needs = {size_trait(name, power): Weight.STRUCTURAL for name in telling}
    return Cause(*result.failure, needs, {})


def _worth_keeping(is_wrong: Array) -> Array:
    others = np.flatnonzero(~is_wrong)[::-1]
    return np.sort(np.concatenate([np.flatnonzero(is_wrong), others])[:_KEPT_PLACES])
