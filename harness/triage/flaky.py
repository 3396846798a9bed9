"""From failures that come and go to findings: one for each operator and symptom."""

from dataclasses import dataclass, replace

from harness.triage import varying
from harness.triage.confirm import FEW, MANY, MOST, Confirmer, Repeats
from harness.triage.known import Known, KnownCauses
from harness.triage.ledger import Ledger
from harness.triage.shrink import Trial, shrink
from harness.verdict.examiner import Examiner, Result
from reports.record import identity


@dataclass(frozen=True)
class FlakyTriage:
    examiner: Examiner
    confirmer: Confirmer
    known: KnownCauses
    ledger: Ledger

    def race_behind(self, result: Result, met: Known | None) -> Known | None:
        """The operator's race, if it explains a failure better than the cause that it has `met`."""
        race = self.known.race(result.case.op)
        is_proven = race and identity.is_race(self.ledger.reported_as(race.cause))
        if not is_proven or (met and met.entry):
            return None
        if identity.may_be_of_a_race(result.verdict.name, result.answer):
            return race
        if result.is_fatal and not met and not varying.repeats(self.examiner, result, MANY):
            return race
        return None

    def only_looked_steady(self, known: Known, result: Result) -> bool:
        """The cause may be a race's, worked out on cases that always lose it."""
        is_young = known.entry is None and known.failed < MOST
        return is_young and varying.recovers(self.examiner, result)

    def reproducible(self, result: Result) -> Known | None:
        """The flaky cause that the failure may have, unless that still lacks a good case."""
        known = self.known.flaky(result)
        return known if known and self.ledger.reported_as(known.cause).is_shrunk else None

    def by_chance(self, result: Result, trial: Trial, again: Repeats) -> Result | None:
        """A smaller failure that sometimes passes, if this one is wrong in ever other ways.

        A large case of a race is never right. Nor is an output that was not written, but there the
        cases that pass always do.
        """
        is_suspect = self.known.flaky(result) or varying.changes(self.examiner, result, FEW)
        if result.verdict.name != "mismatch" or not is_suspect:
            return None
        if again.failed and not again.is_steady:
            return again.shown
        return varying.lucky_pass(self.examiner, trial.passed[-FEW:])

    def count(self, known: Known, result: Result) -> None:
        """The cause is widened to the failure's types and mode."""
        cause = varying.cause_of(result, known.cause)
        if cause == known.cause:
            self.ledger.count_failure(cause, result)
        else:
            self.ledger.add(replace(self.ledger.reported_as(known.cause), causes=(cause,)), result)

    def report(self, result: Result, again: Repeats, seconds: float) -> None:
        if result.is_fatal and not self.known.match(result, is_flaky=True):
            result = varying.wrong_by_chance(again) or result
        if known := self.known.match(result, is_flaky=True):
            if not self.ledger.is_reported(known.cause):
                finding = self.ledger.draft(result, known.cause)
                finding = replace(finding, is_flaky=True, is_shrunk=False, rate=again.rate)
                self.ledger.report(finding, known.entry)
            self.ledger.count_failure(known.cause, result)
        elif known := self.reproducible(result):
            self.count(known, result)
        else:
            self._report_new(result, again, seconds)

    def _report_new(self, result: Result, again: Repeats, seconds: float) -> None:
        """It is shrunk with many tries, if it failed again at all."""
        shown, earlier = result, self.known.flaky(result)
        if again.failed:
            trial = Trial(self.examiner, result, self.known.unmet_by(result), again.tries)
            shrunk = shrink(trial, seconds)
            if (measured := self.confirmer.repeat(shrunk.case, shrunk.setup, MOST)).failed:
                shown, again = shrunk, measured
        cause = varying.cause_of(result, earlier.cause if earlier else None)
        finding = replace(self.ledger.draft(shown, cause), is_flaky=True, rate=again.rate)
        self.ledger.add(replace(finding, is_shrunk=bool(again.failed)), result)
