"""Finding, case by case, what is worse on one build than on the one before."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.deadline import OutOfTime
from harness.events import Emit, Excused, Replayed, SupportChanged, Unproven
from harness.run.compare.deciding import Deciding, Decision, badness, on_build
from harness.run.runner import Runner
from harness.triage.diagnose import diagnosed, seen_only, simplest
from harness.triage.known import flaky_symptom
from harness.triage.levels import least_level, shown_level
from harness.triage.past import diagnose_sequence, shrink_sequence
from harness.triage.reproduce import FEW, MANY, MOST, repeat, reproduce, rerun
from harness.triage.shrink import Trial
from harness.verdict.result import AS_USUAL, Result, Setup
from reference.case import Case, fingerprint
from reference.cells import cell_of
from reports.record import severity
from reports.record.baseline import Entry
from reports.record.builds import FAILS, FLAKY, GAP, OTHER, PASSES, Origin
from reports.record.evidence import op_of, parse_witness
from reports.record.finding import Finding

# Shrinking and diagnosing may each take this share of the time that is left.
_SHARE_FOR_A_STEP = 1 / 6


@dataclass(frozen=True, eq=False)
class _Regression:
    """`cells` counts the cases that it accounts for."""

    finding: Finding
    origin: Origin
    cells: Counter[str] = field(default_factory=Counter)


class Regressions:
    """A build is given by its place. Each method may be called again after OutOfTime."""

    def __init__(self, builds: Sequence[Runner], emit: Emit) -> None:
        self._builds, self._emit, self._deciding = builds, emit, Deciding()
        self._found: list[_Regression] = []
        self._origins: dict[tuple[int, str, int], Origin] = {}
        self._support: set[SupportChanged] = set()
        # The build, operator and verdict of each undecided failure, and whether it is suspicious.
        self._undecided: set[tuple[int, str, str, bool]] = set()

    def replay(self, finding: Finding, build: int) -> None:
        """Run a finding's case on every build. A race comes again for each type that shows it."""
        key = build, fingerprint(finding.case), len(finding.past)
        if key not in self._origins:
            self._origins[key] = self._origin(finding, build)
        self._keep(finding, self._origins[key])

    def _origin(self, finding: Finding, build: int) -> Origin:
        setup, times = Setup(past=finding.past), MOST if finding.is_flaky else FEW
        fates, firsts = [], [on_build(each, finding.case, setup) for each in self._builds]
        for runner, first in zip(self._builds, firsts, strict=True):
            again = repeat(runner.examiner, first.case, first.setup, 0 if first.hangs else times)
            fates.append(_fate([first, *again.results], finding))
        # It has failed there, whatever it does now.
        fates[build] = FAILS if fates[build] == FAILS and not finding.is_flaky else FLAKY
        if build == 0 or fates[build - 1] == FAILS:
            return Origin(build, tuple(fates))
        verdict = replace(firsts[build].verdict, name=finding.verdict, fails=True)
        decision = self._decide(replace(firsts[build], verdict=verdict), build)
        if decision is Decision.WORSE:
            fates[build] = FAILS
        elif decision is Decision.SHARED and fates[build - 1] == PASSES:
            fates[build - 1] = FLAKY
        return Origin(build, tuple(fates), decision is Decision.WORSE)

    def replay_entry(self, entry: Entry, witnesses: Sequence[str]) -> None:
        """An entry excuses a regression only if its own reproducer is one, and no witness is."""
        case, verdicts = entry.case(), {each.verdict for each in entry.causes}
        for place, build in enumerate(self._builds[1:], 1) if case else ():
            assert case is not None
            times = MOST if entry.is_flaky else 1
            shown = repeat(build.examiner, case, Setup(past=entry.runs()[:-1]), times).shown
            old = self._builds[place - 1]
            is_as_entered = shown.verdict.name in verdicts
            is_worse = is_as_entered and self._deciding.decide(old, build, shown) is Decision.WORSE
            if is_worse and not self._hides_a_regression(entry, witnesses, place):
                self._emit(Excused(place, entry.id))

    def _hides_a_regression(self, entry: Entry, witnesses: Sequence[str], build: int) -> bool:
        """Whether a case that meets the entry, and passed when that was accepted, has regressed."""
        old, new = self._builds[build - 1 : build + 1]
        own = (parse_witness(each) for each in witnesses if op_of(each) == entry.causes[0].op)
        passed = (case for case, wrong in own if not wrong and new.selection.has(cell_of(case)))
        results = (on_build(new, case, AS_USUAL) for case in passed)
        inside = (each for each in results if each.fails and any(map(each.meets, entry.causes)))
        return any(self._deciding.decide(old, new, each) is Decision.WORSE for each in inside)

    def compare(self, old: Result | None, new: Result, build: int) -> None:
        """A case's results on a build and on the one before. A by-product has not run there."""
        is_own = old is not None
        if not new.is_judged and old and old.is_judged and not (old.is_fatal or old.is_wrong):
            new = self._unskipped(new, build)
        if not badness(new):
            if old and old.is_gap and new.is_evidence and new.passes:
                self._note_support(new.case, build, is_gained=True)
            return
        if old and old.is_judged and badness(old) >= badness(new):
            return
        # A hang is judged by its smallest version, which takes the least time.
        new = new.culprit if new.culprit and new.hangs else new
        if old is None or not old.is_judged or (old.is_gap and not new.is_gap):
            old = on_build(self._builds[build - 1], new.case, new.setup)
        if badness(old) < badness(new):
            self._suspect(new, build, is_own=is_own)

    def _unskipped(self, skipped: Result, build: int) -> Result:
        """A case that ran on the build before is run after all, unless it meets a regression."""
        runner = self._builds[build]
        causes = (c for r in self._found if r.origin.build == build for c in r.finding.causes)
        fatal = (c for c in causes if c.op == skipped.case.op and c.verdict in ("crash", "timeout"))
        if any(map(skipped.meets, fatal)) or runner.triage.slowness.is_too_large(skipped.case):
            return skipped
        if (result := runner.examiner.examine(skipped.case)).hangs:
            result = runner.triage.slowness.settled(result)
            runner.counting.add([result], is_own=False)
        return result

    def _suspect(self, result: Result, build: int, *, is_own: bool) -> None:
        runner = self._builds[build]
        found = self._accounting_for(result, build)
        if found is None and result.fails and runner.triage.known.has_past(result.case.op):
            again = reproduce(runner.examiner, result)
            result = again.shown if again.is_steady else result
            found = self._accounting_for(result, build)
        if found is None and self._decide(result, build) is Decision.WORSE:
            found = self._worked_out(result, build)
        if found and is_own:
            found.cells[str(cell_of(result.case))] += 1
        if found and result.is_gap and result.is_evidence:
            self._note_support(result.case, build, is_gained=False)

    def _decide(self, failure: Result, build: int) -> Decision:
        decision = self._deciding.decide(self._builds[build - 1], self._builds[build], failure)
        if decision in (Decision.SUSPICIOUS, Decision.RARE):
            self._undecided.add((build, *failure.failure[:2], decision is Decision.SUSPICIOUS))
        return decision

    def _accounting_for(self, result: Result, build: int) -> _Regression | None:
        """A regression that is proven already, and no milder than this case."""
        for regression in (each for each in self._found if each.origin.build == build):
            finding = regression.finding
            if not severity.reaches(finding.severity, least_level(result)):
                continue
            for each in filter(None, [result, result.culprit]):
                if finding.is_flaky and (finding.op, finding.verdict) == each.failure[:2]:
                    examiner = self._builds[build].examiner
                    if not rerun(examiner, each, FEW, lambda r: not r.fails).is_steady:
                        return regression
                if any(each.has_failure_of(c) and each.meets(c) for c in finding.causes):
                    return regression
        return None

    def _worked_out(self, result: Result, build: int) -> _Regression:
        """It is shrunk so that it stays a regression, apart from any fault of both builds."""
        old, new = self._builds[build - 1 : build + 1]
        ledger, result = new.triage.ledger, replace(result, culprit=None)

        def is_ours(other: Result) -> bool:
            return badness(on_build(old, other.case, other.setup)) < badness(other)

        trial = Trial(new.examiner, result, is_ours=is_ours)
        seconds = min(new.options.shrink_seconds, new.deadline.left * _SHARE_FOR_A_STEP)
        finding, shown = replace(ledger.draft(result, seen_only(result)), is_shrunk=False), result
        with contextlib.suppress(OutOfTime), new.triage.varying(result), old.triage.varying(result):
            runs = repeat(new.examiner, result.case, result.setup, MANY)
            if any(badness(each) < badness(result) for each in runs.results):
                cause = replace(seen_only(result), symptom=flaky_symptom(result))
                finding = replace(ledger.draft(result, cause), is_flaky=True, rate=runs.rate)
            else:
                if result.setup.past:
                    small = shrink_sequence(trial, seconds)
                    cause = diagnose_sequence(trial, small, seconds)
                else:
                    small, cause = diagnosed(trial, simplest(trial, seconds), seconds)
                # Shrinking can end where a sound regression shows only by chance.
                if small is result or self._deciding.decide(old, new, small) is Decision.WORSE:
                    level = shown_level(new.examiner, small)
                    finding, shown = replace(ledger.draft(small, cause), level=level), small
        fates = [PASSES] * len(self._builds)
        with contextlib.suppress(OutOfTime):
            fates = [_fate([on_build(b, shown.case, shown.setup)], finding) for b in self._builds]
        fates[build] = FAILS
        self._keep(finding, Origin(build, tuple(fates), is_regression=True))
        return self._found[-1]

    def _keep(self, finding: Finding, origin: Origin) -> None:
        self._emit(Replayed(finding, origin))
        if origin.is_regression:
            self._found.append(_Regression(finding, origin))

    def _note_support(self, case: Case, build: int, *, is_gained: bool) -> None:
        if (change := SupportChanged(build, str(cell_of(case)), is_gained)) not in self._support:
            self._support.add(change)
            self._emit(change)

    def flush(self) -> None:
        """Send the counts. A failure that is too rare to decide is no doubt if it may be a race's
        that the build before has shown too, unless it kept coming on this build alone."""
        for each in self._found:
            self._emit(Replayed(replace(each.finding, cells=dict(each.cells)), each.origin))
        for build, op, verdict, is_suspicious in sorted(self._undecided):
            causes = self._builds[build - 1].triage.known.causes(op)
            had_a_race = any(each.verdict == verdict and each.symptom.is_flaky for each in causes)
            if is_suspicious or not had_a_race:
                problem = f"a {verdict} of {op} was too rare to tell whether it is new"
                self._builds[build].emit(Unproven(problem))


def _fate(results: Sequence[Result], finding: Finding) -> str:
    if all(each.passes for each in results):
        return PASSES
    if any(each.passes for each in results):
        return FLAKY
    if any(r.verdict.name == cause.verdict for r in results for cause in finding.causes):
        return FAILS
    return GAP if all(each.is_gap for each in results) else OTHER
