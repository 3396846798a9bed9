"""Failures that come and go, as those of a race do.

Which case fails is then chance, so a diagnosis would only list accidents. All of an operator's
wrong results that vary are one fault instead, with the types and modes in which they were seen.
"""

from dataclasses import dataclass, replace

from harness.triage.diagnose import seen_only
from harness.triage.known import Known, KnownCauses, flaky_symptom
from harness.triage.ledger import Ledger
from harness.triage.reproduce import (
    FEW,
    MANY,
    MOST,
    RARE,
    Runs,
    is_same,
    repeat,
    rerun,
    runs_to_show,
)
from harness.triage.shrink import Trial, shrink
from harness.verdict.examiner import Examiner
from harness.verdict.result import Result
from reference.cells import cell_of
from reports.record import identity
from reports.record.cause import Cause
from strategies import profile
from strategies.graphs import vicinity
from strategies.selection import Selection

# A race can be far rarer in another mode: a lost update always spoils a sum, but seldom a maximum.
_ROUNDS = 5


@dataclass(frozen=True)
class FlakyTriage:
    examiner: Examiner
    known: KnownCauses
    ledger: Ledger
    selection: Selection | None

    def changes(self, result: Result, times: int = MANY) -> bool:
        """Whether the case ends in any other way, right or wrong, within so many further runs."""
        runs = rerun(self.examiner, result, times, lambda other: not is_same(result, other))
        return not is_same(result, runs.results[-1])

    def cause_behind(self, result: Result, met: Known | None) -> Cause | None:
        """A flaky cause that explains the failure better than the steady one that it has `met`."""
        race = None if met and met.entry else self.known.race(result.case.op)
        if race and identity.is_race(self.ledger.findings[race.cause.key]):
            is_large = identity.may_be_of_a_race(result.verdict.name, result.answer)
            if is_large or (result.is_fatal and not met and self.changes(result)):
                self.known.lost_to_races[result.failure[:2]] += 1
                return self._widened(race, result)
        if met is None and (known := self._reproducible(result)) and self.changes(result):
            return self._widened(known, result)
        return None

    def only_looked_steady(self, known: Known, result: Result) -> bool:
        """A young cause may be a race's, worked out on cases that always lose it."""
        if known.entry or known.failed.total() >= MOST or not result.is_wrong:
            return False
        runs = rerun(self.examiner, result, MANY, lambda r: r.passes or is_same(result, r))
        return runs.results[-1].passes

    def by_chance(self, result: Result, trial: Trial, again: Runs) -> Result | None:
        """A smaller failure that sometimes passes, if this one is wrong in ever other ways.

        A race shows itself only in a small case, since a large one is never right. For an output
        that was not written, the values vary too, but a case that has passed always does.
        """
        if not (result.is_wrong and (self.known.flaky(result) or self.changes(result, FEW))):
            return None
        if again.failed and not again.is_steady:
            return again.shown
        reruns = (rerun(self.examiner, r, MANY, lambda r: r.is_wrong) for r in trial.passed[-FEW:])
        return next((each for runs in reruns for each in runs.results if each.is_wrong), None)

    def report(self, result: Result, again: Runs, seconds: float) -> Cause:
        """A new one is shrunk with many tries, if it fails again at all."""
        if known := self._reproducible(result):
            return self._widened(known, result, again.rate)
        shown, earlier = result, self.known.flaky(result)
        if not again.failed:
            rare = repeat(self.examiner, result.case, result.setup, RARE, seconds=seconds)
            again = replace(again, results=[*again.results, *rare.results])
        if again.failed and (tries := runs_to_show(*again.rate)) < 10 * MOST:
            trial = Trial(self.examiner, result, self.known.unmet_by(result), min(tries, MOST))
            shrunk = shrink(trial, result, seconds)
            measured = repeat(self.examiner, shrunk.case, shrunk.setup, MOST)
            if (measured := replace(measured, verdict=result.verdict.name)).failed:
                shown, again = shrunk, measured
        cause = _with_cell_of(result, earlier.cause if earlier else None)
        finding = replace(self.ledger.draft(shown, cause), is_flaky=True, rate=again.rate)
        cause = self.ledger.add(replace(finding, is_shrunk=bool(again.failed)), result)
        if again.failed and result.is_wrong:
            # The shrunk case may be at the edge of the race, where another mode hides it.
            for each in dict.fromkeys([shown, result]):
                cause = self._with_other_cells(cause, each, seconds / 2)
        return cause

    def _with_other_cells(self, cause: Cause, failure: Result, seconds: float) -> Cause:
        """The race with the other selected modes and types in which this case varies too.

        A run meets a rare race in only some of them, and the next run would call the others new.
        """
        if self.selection is None:
            return cause
        trial = Trial(self.examiner, failure, tries=MOST)
        deadline = trial.now() + min(seconds, self.examiner.deadline.left / 3)
        others = [case for name, case in vicinity.variations(failure.case) if name in cause.where]
        for case in others * _ROUNDS:
            if trial.now() > deadline:
                break
            if self.selection.has(cell_of(case)) and not cause.admits(profile.settings(case)):
                for each in filter(self.changes, trial.failures([case])):
                    cause = self._widened(Known(cause), each)
        return cause

    def _reproducible(self, result: Result) -> Known | None:
        """The flaky cause that the failure may have, unless that still lacks a good case.

        Only a few graphs reach outside the selection, so it is luck which types an entry has there.
        """
        is_outside = self.selection is not None and not self.selection.has(cell_of(result.case))
        entries = (each for each in self.known.failing_like(result, is_flaky=True) if each.entry)
        met = [each for each in entries if is_outside or result.meets(each.cause)]
        known = met[0] if met else self.known.flaky(result)
        return known if known and (met or self.ledger.findings[known.cause.key].is_shrunk) else None

    def _widened(self, known: Known, result: Result, rate: tuple[int, int] = (0, 0)) -> Cause:
        """One of this run's causes takes in the failure's type and mode. An entry has them."""
        cause = known.cause if known.entry else _with_cell_of(result, known.cause)
        if cause != known.cause:
            finding = replace(self.ledger.findings[known.cause.key], causes=(cause,))
            return self.ledger.add(finding, result)
        if cause.key not in self.ledger.findings:
            finding = replace(self.ledger.draft(result, cause), is_flaky=True, rate=rate)
            self.ledger.report(replace(finding, is_shrunk=False), known.entry)
        return cause


def _with_cell_of(result: Result, earlier: Cause | None) -> Cause:
    """The types and modes of this failure and of the `earlier` ones."""
    own = replace(seen_only(result), symptom=flaky_symptom(result))
    cause = earlier or own
    where = {name: tuple(sorted({*some, *cause.where[name]})) for name, some in own.where.items()}
    return replace(cause, where=where)
