"""Deciding, case by case, what passed on one build and does not on the next."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.deadline import OutOfTime
from harness.events import Emit, Excused, Replayed, SupportChanged
from harness.run.compare.build import Build, is_worse_than_a_pass, meets, passes
from harness.run.compare.contrast import Contrast, as_failure
from harness.run.compare.fates import Fates, Question
from harness.triage.confirm import FEW
from harness.triage.levels import least_level
from harness.verdict.examiner import Result, Setup
from reference.case import Case
from reference.cells import cell_of
from reports.record.baseline import Entry
from reports.record.builds import FAILS, PASSES, Origin
from reports.record.finding import Finding

# A failure that does not repeat alone is tried after this many of the runs before it.
_RUNS_BEFORE = 8
# Shrinking and diagnosing may each take this share of the time that is left.
_SHARE_FOR_A_STEP = 1 / 6


@dataclass(eq=False)
class _Regression:
    """`cells` and `levels` are those of the cases that it accounts for."""

    finding: Finding
    origin: Origin
    cells: Counter[str] = field(default_factory=Counter)
    levels: set[str] = field(default_factory=set)

    def accounts_for(self, result: Result) -> bool:
        alike = (each for each in self.finding.causes if result.has_failure_of(each))
        return any(each.is_met(result.traits, result.settings) for each in alike)


class Regressions:
    """A build is given by its place. Each method may be called again after OutOfTime."""

    def __init__(self, builds: Sequence[Build], seconds: float, emit: Emit) -> None:
        self._builds, self._seconds, self._emit = builds, seconds, emit
        self.fates = Fates(builds)
        self._found: list[list[_Regression]] = [[] for _ in builds]
        self._support: set[SupportChanged] = set()

    def replay(self, finding: Finding, build: int) -> None:
        """Run a finding's case on every build."""
        setup = Setup(finding.stored, finding.past)
        origin = self._origin(finding, build)
        self._keep(finding, origin)
        for place, fate in enumerate(origin.fates[1:], 1):
            if place != build and origin.fates[place - 1] == PASSES and fate != PASSES:
                (result,) = self._builds[place].afresh(finding.case, replace(setup, stored=None), 1)
                if is_worse_than_a_pass(result):
                    self._suspect(result, place)

    def replay_entry(self, entry: Entry) -> None:
        """An entry excuses a regression only if its own reproducer is one."""
        if (case := entry.case()) is None:
            return
        setup, verdicts = Setup(past=entry.runs()[:-1]), {each.verdict for each in entry.causes}
        for build in range(1, len(self._builds)):
            if self._is_regression(Question(case, setup, verdicts, build, entry.is_flaky)):
                self._emit(Excused(build, entry.id))

    def _is_regression(self, asked: Question) -> bool:
        """A steady case needs few runs here, since what it excuses has had the full proof."""
        if asked.is_flaky:
            return self.fates.of(asked).is_regression
        places = (asked.build - 1, asked.build)
        runs = {at: self._builds[at].afresh(asked.case, asked.setup, FEW) for at in places}
        return [asked.fate(runs[at], at) for at in places] == [PASSES, FAILS]

    def compare(self, case: Case, old: Result | None, new: Result | None, build: int) -> None:
        """The case's results on a build and on the one before. None is for a skipped case."""
        before, after = self._builds[build - 1], self._builds[build]
        if new is None and old and passes(old) and not self._is_known_to_die(case, build):
            new = after.run_skipped(case)
        if new is None:
            return
        if not is_worse_than_a_pass(new):
            if old and old.is_gap and new.is_evidence and passes(new):
                self._note_support(case, build, is_gained=True)
            return
        if old is None or old.case is not new.case:
            old = before.run_skipped(new.case) if new.hangs or not before.would_hang(case) else None
        if old and passes(old):
            self._suspect(new, build)

    def _is_known_to_die(self, case: Case, build: int) -> bool:
        causes = (cause for each in self._found[build] for cause in each.finding.causes)
        return meets([each for each in causes if each.verdict in ("crash", "timeout")], case)

    def _suspect(self, result: Result, build: int) -> None:
        if self._count(result, build) or (result.culprit and self._count(result.culprit, build)):
            return
        starts = [*filter(None, [result.culprit]), result]
        has_past = any(r.finding.past for r in self._found[build] if r.finding.op == result.case.op)
        if result.earlier and not (has_past or result.setup.past):
            past = result.earlier[-_RUNS_BEFORE:]
            starts.append(replace(result, setup=replace(result.setup, past=past)))
        for start in starts:
            if again := self._repeated(start, build):
                if not self._count(again, build):
                    self._work_out(again, build)
                return

    def _repeated(self, result: Result, build: int) -> Result | None:
        """The failure in a fresh worker, if it is a regression there too. Most luck ends here."""
        case, setup = result.case, result.setup
        new = self._builds[build].afresh(case, setup, FEW)
        if not all(map(is_worse_than_a_pass, new)):
            return None
        old = self._builds[build - 1].afresh(case, setup, FEW)
        return as_failure(new[0]) if all(map(passes, old)) else None

    def _work_out(self, result: Result, build: int) -> None:
        contrast = Contrast(self._builds[build - 1], self._builds[build])
        seconds = min(self._seconds, self._builds[build].deadline.left * _SHARE_FOR_A_STEP)
        # Shrinking can end where a sound regression shows only by chance.
        candidates = [contrast.as_it_is(result)]
        with contextlib.suppress(OutOfTime):
            candidates.insert(0, contrast.worked_out(result, seconds))
        for finding in candidates:
            if (origin := self._origin(finding, build)).is_regression:
                self._keep(finding, origin)
                self._add_case(self._found[build][-1], result)
                return

    def _origin(self, finding: Finding, build: int) -> Origin:
        setup, verdicts = Setup(finding.stored, finding.past), {c.verdict for c in finding.causes}
        return self.fates.of(Question(finding.case, setup, verdicts, build, finding.is_flaky))

    def _keep(self, finding: Finding, origin: Origin) -> None:
        self._emit(Replayed(finding, origin))
        if origin.is_regression:
            self._found[origin.build].append(_Regression(finding, origin))

    def _count(self, result: Result, build: int) -> bool:
        """Whether the failure was counted under a regression that is proven already."""
        known = next((each for each in self._found[build] if each.accounts_for(result)), None)
        if known:
            self._add_case(known, result)
        return known is not None

    def _add_case(self, regression: _Regression, result: Result) -> None:
        regression.cells[str(cell_of(result.case))] += 1
        if (level := least_level(result)) not in regression.levels:
            regression.levels.add(level)
            self._report(regression)
        if result.is_gap and result.is_evidence:
            self._note_support(result.case, regression.origin.build, is_gained=False)

    def _note_support(self, case: Case, build: int, *, is_gained: bool) -> None:
        if (change := SupportChanged(build, str(cell_of(case)), is_gained)) not in self._support:
            self._support.add(change)
            self._emit(change)

    def _report(self, regression: _Regression) -> None:
        finding = replace(regression.finding, cells=dict(regression.cells))
        self._emit(Replayed(finding.at_least(regression.levels), regression.origin))

    def flush(self) -> None:
        for regression in (each for found in self._found for each in found):
            self._report(regression)
