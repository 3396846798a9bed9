"""From a huge case that fails to a finding. Only its size is varied."""

from dataclasses import dataclass, replace

import numpy as np

from harness.events import Emit, Pending
from harness.triage.known import KnownCauses
from harness.triage.ledger import Ledger
from harness.triage.threshold import Bracket, afresh, narrowed
from harness.verdict.huge import HugeExaminer, HugeResult
from reference.compare import wrong_elements
from reference.dtypes import Array
from reference.huge import AXIS, OUTPUT, power_below, size_trait
from reference.traits import Weight
from reports.record.baseline import Entry
from reports.record.cause import UNLIKE_BASELINE, Cause, flaky
from reports.record.finding import Finding, Sample
from strategies.huge import Family

# Of each output, a finding keeps this many places: the wrong ones first, and then the last.
_KEPT_PLACES = 48


@dataclass(frozen=True)
class HugeTriage:
    examiner: HugeExaminer
    ledger: Ledger
    known: KnownCauses
    seconds: float
    emit: Emit

    def handle(self, family: Family, failed: Bracket, *, passed_before: bool) -> None:
        """`passed_before` says that the baseline has this very case as a pass."""
        result = failed.failure
        known, entry = self.known.match(result), None
        if known and known.entry and passed_before:
            cause = replace(known.cause, symptom=known.cause.symptom + UNLIKE_BASELINE)
            finding = self._finding(failed, cause)
        elif known:
            cause, entry = known.cause, known.entry
            finding = self._finding(failed, cause)
        else:
            finding = self._shrunk(family, failed)
            (cause,) = finding.causes
            self.known.add(cause)
        self._count(result, cause, finding, entry)
        # Smaller cases may have failed in other ways while it was shrunk.
        self.examiner.failures[:] = [
            r for r in self.examiner.failures if r.failure != result.failure
        ]

    def settle(self, family: Family) -> None:
        """Report the failures that no finding has yet, as they are."""
        while self.examiner.failures:
            result = self.examiner.failures.pop()
            known = self.known.match(result) or self.known.add(_cause_of(result, family.measure))
            self._count(
                result, known.cause, self._finding(Bracket(0, 0, result), known.cause), known.entry
            )

    def report_replayed(self, result: HugeResult, earlier: Finding) -> None:
        finding = self._finding(Bracket(0, 0, result), _cause_of(result, OUTPUT))
        if any(map(result.has_failure_of, earlier.causes)):
            finding = replace(
                finding, id=earlier.id, causes=earlier.causes, is_shrunk=earlier.is_shrunk
            )
        known = self.known.match(result)
        cause = known.cause if known and known.entry else finding.causes[0]
        self._count(result, cause, finding, known.entry if known else None)

    def _count(
        self, result: HugeResult, cause: Cause, finding: Finding, entry: Entry | None
    ) -> None:
        if not self.ledger.is_reported(cause):
            self.ledger.report(finding, entry)
        self.ledger.note(cause, result.case)

    def _shrunk(self, family: Family, failed: Bracket) -> Finding:
        cause = _cause_of(failed.failure, family.measure)
        self.emit(Pending(self._finding(failed, cause)))
        if failed.failure.hangs:  # Each further try would take the whole timeout.
            return self._finding(failed, cause)
        found, is_done = narrowed(family, failed, self.examiner, self.seconds)
        if found.failure is failed.failure and afresh(self.examiner, found.failure.huge).passes:
            finding = self._finding(failed, replace(cause, symptom=flaky(cause.symptom)))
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
