"""From failing cases to findings: one for each cause, however many cases meet it.

A run's own cases come first. Any other failure was seen on the way, in a probe or while a case was
shrunk or varied. It is a by-product, and is not counted, but it must end in a finding all the same.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from harness.board import Board
from harness.deadline import OutOfTime
from harness.events import Emit, Unproven
from harness.triage.costly import CostlyTriage
from harness.triage.curve import error_curve
from harness.triage.diagnose import (
    diagnosed,
    needed_traits,
    needs_optimiser,
    seen_only,
    simplest,
    undiagnosed,
)
from harness.triage.flaky import FlakyTriage
from harness.triage.known import Known, KnownCauses
from harness.triage.ledger import Ledger
from harness.triage.levels import least_level, shown_level
from harness.triage.past import diagnose_sequence, shrink_sequence
from harness.triage.reproduce import FEW, MANY, MOST, is_same, repeat, reproduce
from harness.triage.shrink import Trial, generalised, is_costly, isolated, shrink, size_of, unpacked
from harness.triage.witnesses import Witnesses
from harness.verdict.examiner import Examiner
from harness.verdict.result import Result
from harness.verdict.slowness import Slowness
from reference.case import Case, fingerprint
from reference.cells import cell_of, type_of
from reference.traits import Weight, of_weight
from reports.record import severity
from reports.record.baseline import Baseline
from reports.record.cause import Cause, Hints
from reports.record.status import SLOWNESS
from reports.record.symptom import Symptom
from strategies.graphs import cutting
from strategies.selection import Selection

# Working out a by-product brings more of them. After this many for an operator and verdict, the
# rest go to a new finding that it already has.
_MOST_FOLLOW_UPS = 4


class Triage:
    """`selection` is None if the cases are the user's own. `seconds` are for each step.

    `on_failure` is told of each failure, as it is about to go under a finding.
    """

    def __init__(
        self,
        examiner: Examiner,
        baseline: Baseline,
        selection: Selection | None,
        seconds: float,
        board: Board,
        emit: Emit,
    ) -> None:
        self._examiner, self._selection, self._most_seconds = examiner, selection, seconds
        self._board, self._emit = board, emit
        self.known = KnownCauses(baseline)
        examiner.flaky = self.known.flaky_operators
        self.ledger = Ledger(examiner.supervisor.info, self.known, board, emit)
        self.witnesses, self.slowness = Witnesses(examiner, board), Slowness(examiner)
        self.on_failure: Callable[[Result], None] = lambda result: None
        self.unselected = 0
        # Whether the cases are the fixed ones of `check`.
        self.is_checking = False
        self.costly = CostlyTriage(examiner, self.known, self.ledger)
        self._flaky = FlakyTriage(examiner, self.known, self.ledger, selection)
        self._follow_ups: Counter[tuple[str, str]] = Counter()
        # Failures of a kind that another job is working out, and whether each is to be counted.
        self._deferred: list[tuple[Result, bool]] = []
        # Failures that were shrunk into a cause which they do not meet.
        self._strays: list[tuple[Cause, Result]] = []

    @property
    def _seconds(self) -> float:
        """Near a deadline, a step leaves time for those that follow."""
        return min(self._most_seconds, self._examiner.deadline.left / 3)

    def skips(self, case: Case, *, is_rerun: bool) -> bool:
        """Whether the case would most likely only repeat a crash or hang that has its finding."""
        if not self.known.has_costly:
            return False
        for each in (*(cutting.lone_nodes(case) if case.is_graph else ()), case):
            if known := self.known.skipping(each, is_rerun=is_rerun):
                self.ledger.note(known.cause)
                return True
        return False

    def handle(self, result: Result, *, is_counted: bool = True, wait: bool = False) -> None:
        """Put a failure under its cause, which is worked out and reported if it is new."""
        if result.culprit:
            setup = replace(result.culprit.setup, passed_before=result.setup.passed_before)
            result = replace(result.culprit, setup=setup)
        try:
            is_given = result.setup.past or result.setup.stored
            may_be_cut = result.case.is_graph and not (result.is_gap or is_given)
            if may_be_cut and not self.known.account_for_nodes(result):
                result = isolated(self._examiner, result)
                if not self.known.match(result):
                    result = generalised(self._examiner, result)
            if (cause := self._in_turn(result, wait=wait)) is None:
                self._deferred.append((result, is_counted))
        except OutOfTime:
            cause = self.ledger.report_as_it_is(self.ledger.held or result)
        self.ledger.release()
        self._examiner.withdraw(result)
        if cause:
            self.ledger.note(cause, result.case if is_counted else None)
            if not (result.pack or self.known.explaining(result)):
                self._note_stray(cause, result, is_counted=is_counted)

    def _note_stray(self, cause: Cause, result: Result, *, is_counted: bool) -> None:
        """It was shrunk into conditions that it does not meet, so it may be another fault's."""
        if is_counted:
            self._examiner.failures[result.case, result.verdict.name] = result
        if result.has_failure_of(cause) and (is_counted or cause.hints.is_cut_short):
            self._strays.append((cause, result))

    def catch_up(self, *, wait: bool) -> None:
        """Learn what other jobs have. With `wait`, no failure stays deferred."""
        self._board.read()
        deferred, self._deferred = self._deferred, []
        for result, is_counted in deferred:
            self.handle(result, is_counted=is_counted, wait=wait)
        self.settle(wait=wait)
        if wait:
            self._cover_strays()

    def _cover_strays(self) -> None:
        """A failure that no cause has come to cover would be new again after `accept`."""
        while self._strays:
            cause, result = self._strays.pop()
            if not (self.known.explaining(result) or self.ledger.findings[cause.key].is_known):
                further = replace(undiagnosed(result), hints=Hints(is_cut_short=True))
                self.ledger.extend(cause, further, result)

    def settle(self, *, wait: bool = False) -> None:
        """Put every by-product under a finding, the gravest and smallest first."""
        failures = self._examiner.failures
        while failures:
            for key, result in sorted(failures.items(), key=lambda each: _precedence(each[1])):
                if failures.pop(key, None) and self._matters(result):
                    self._settle(result, wait=wait)

    def _matters(self, by_product: Result) -> bool:
        """A target need not run what the user did not select."""
        is_selected = self._selection is not None and self._selection.has(cell_of(by_product.case))
        is_asked = is_selected and not by_product.is_gap
        return by_product.is_wrong or by_product.is_fatal or is_asked

    @contextmanager
    def varying(self, failure: Result) -> Iterator[None]:
        """A diagnosis tries other types and modes, in which the user may have asked for no verdict.

        Failures there are only counted, in `unselected`.
        """
        failures, own = self._examiner.failures, cell_of(failure.case)
        before = set(failures)
        try:
            yield
        finally:
            for key in failures.keys() - before:
                cell = cell_of(key[0])._replace(opset=own.opset)
                is_selected = self._selection is not None and self._selection.has(cell)
                if cell != own and not is_selected:
                    self.unselected += failures.pop(key).failure != failure.failure

    def _settle(self, result: Result, *, wait: bool) -> None:
        known, kind = None if result.pack else self.known.explaining(result), result.failure[:2]
        most, takers = _MOST_FOLLOW_UPS if self._selection else 0, [known] if known else []
        if self._follow_ups[kind] >= most and not (known or result.pack):
            takers = self.known.own(*kind)
        if any(self.ledger.stands_for(each.cause, result) for each in takers):
            self.on_failure(result)
            return
        self._follow_ups[kind] += known is None
        if result.hangs and not result.pack:
            result = self.slowness.settled(result)
        if result.is_judged:
            self.handle(result, is_counted=bool(result.pack), wait=wait)
        else:
            self._emit(Unproven(SLOWNESS))

    def _in_turn(self, result: Result, *, wait: bool) -> Cause | None:
        """None if another job is at work on such a failure."""
        if self.known.explaining(result):
            return self._cause_of(result)
        # To go on without knowing a crash or a hang would only bring more of them.
        with self._board.turn(result.failure, wait=wait or result.is_fatal) as is_ours:
            self._board.read()
            return self._cause_of(result) if is_ours else None

    def _cause_of(self, result: Result) -> Cause:
        if result.setup.stored:
            return self.ledger.report_as_it_is(result)
        known = None if result.pack else self.known.match(result)
        if not result.pack:
            self.on_failure(result)
        is_contradicted = bool(known and known.entry and result.setup.passed_before)
        known = None if is_contradicted else known
        if is_contradicted and self.ledger.stands_for(_unlike_the_baseline(result), result):
            return _unlike_the_baseline(result)
        if cause := self._flaky.cause_behind(result, known):
            return cause
        if known and not self._flaky.only_looked_steady(known, result):
            return self._known_or_new(known, result)
        if not self.known.explaining(result):
            self.ledger.hold(result)
        if not is_contradicted and (cause := self.costly.join(result)):
            return cause
        if not is_contradicted and self._is_steady_in_this_worker(result):
            return self._new(result, is_reproduced=False)
        return self._reproduced(result, is_contradicted=is_contradicted)

    def _is_steady_in_this_worker(self, result: Result) -> bool:
        """Only asked on a GPU, where all jobs wait while a fresh worker starts."""
        may_be_stale = result.setup.past or self.known.has_past(result.case.op)
        is_plain = not (result.is_fatal or result.pack or may_be_stale)
        if not (is_plain and self._examiner.supervisor.is_on_a_gpu):
            return False
        runs = repeat(self._examiner, result.case, result.setup, is_fresh=False)
        return all(is_same(result, each) for each in runs.results)

    def _reproduced(self, result: Result, *, is_contradicted: bool = False) -> Cause:
        """Fresh workers say whether the failure is steady, needs a past or is flaky."""
        again = reproduce(self._examiner, result, MANY if is_contradicted else FEW)
        if again.is_steady:
            shown = again.shown
            if is_contradicted and not shown.setup.past:
                return self.report_contradiction(result)
            if known := self.known.match(shown):
                return self._known_or_new(known, shown)
            return self._sequence(shown) if shown.setup.past else self._new(shown)
        if result.pack and (graph := unpacked(self._examiner, result)) is not result:
            cause = self._cause_of(graph := isolated(self._examiner, graph))
            self._examiner.withdraw(graph)
            return cause
        return self._flaky.report(result, again, self._seconds)

    def _known_or_new(self, known: Known, result: Result) -> Cause:
        """The cause that the failure meets, unless a closer look shows another fault.

        Ever fewer failures are shrunk to see. One that cannot lose a trait which the cause does not
        need is another fault. The first failure, or a graver one, becomes the finding's case.
        """
        is_wanted, shown = not self.ledger.stands_for(known.cause, result), result
        is_due = known.is_worth_a_closer_look(result) or is_wanted
        # A second crash matters only behind an accepted one. An entry that was not varied has many.
        may_hide_one = bool(known.entry and known.cause.hints.is_varied)
        is_too_costly = result.hangs or (is_costly(result, self._examiner) and not may_hide_one)
        if is_due and not (is_too_costly or result.setup.past or self._would_stray(known, result)):
            trial = Trial(self._examiner, result, known=known.cause)
            shrunk = shrink(
                trial, result, self._seconds, lambda r: not is_wanted and self.known.account_for(r)
            )
            if not self.known.account_for(shrunk) and self._needs_more(trial, shrunk):
                return self._new(shrunk)
            shown = shrunk if self.known.match(shrunk) is known else result
        if is_wanted:
            finding = self.ledger.draft(shown, known.cause)
            level = shown_level(self._examiner, shown)
            self.ledger.report(replace(finding, level=level), known.entry)
        self.witnesses.offer_wrong(known.cause, result)
        known.count_failure(type_of(result.case), result.traits if known.is_costly else ())
        return known.cause

    def _would_stray(self, known: Known, result: Result) -> bool:
        """Whether shrinking a known failure would meet accepted faults outside their entries.

        Where faults overlap, it does so by luck, which is not worth it for a result that was
        accepted bit for bit. A reproducer may be in a type that the accepted run did not search,
        and an entry that was cut short is narrower than its fault. A search takes that last risk,
        since it has no record of which cases passed to show it a second fault.
        """
        if known.entry is None:
            return False
        if self.known.is_as_accepted(result):
            return True
        if (own := known.entry.case()) and fingerprint(own) == fingerprint(result.case):
            return True
        alike = self.known.failing_like(result)
        return self.is_checking and any(k.entry and k.cause.hints.is_cut_short for k in alike)

    def _needs_more(self, trial: Trial, shrunk: Result) -> bool:
        """Whether what the shrunk case really needs goes beyond every cause that it began in."""
        again = repeat(self._examiner, shrunk.case, shrunk.setup)
        if any(each.failure != shrunk.failure for each in again.results):
            return False
        needs = of_weight(needed_traits(trial, shrunk, self._seconds)[0], Weight.STRUCTURAL)
        return not any(needs <= each.cause.needs.keys() for each in self.known.met_by(trial.start))

    def _new(self, result: Result, *, is_reproduced: bool = True) -> Cause:
        """Without `is_reproduced`, no fresh worker has shown the failure. A refusal then gets none,
        since one that comes from a damaged worker is caught by the check of its health."""
        self.ledger.hold(result)
        examiner, is_crash = self._examiner, result.verdict.name == "crash"
        trial = Trial(examiner, result, self.known.unmet_by(result))
        # A hang is confirmed with the whole timeout, though it is shrunk with a part.
        setup = replace(result.setup, seconds=None) if result.hangs else result.setup
        with examiner.supervisor.wary(is_crash):
            self.ledger.held = shrunk = simplest(trial, self._seconds)
            times, is_fresh = FEW if is_crash else MANY, is_reproduced or result.is_wrong
            again = repeat(examiner, shrunk.case, setup, times, is_fresh=is_fresh)
            again = replace(again, verdict=result.verdict.name)
            if not (again.is_steady or is_reproduced):
                return self._reproduced(result)
            if lucky := self._flaky.by_chance(result, trial, again):
                again = repeat(examiner, lucky.case, setup, MOST)
                return self._flaky.report(lucky, again, self._seconds)
            if not again.is_steady:
                # Shrinking can end where a sound fault shows only by chance, as a stray read does.
                self.ledger.held = shrunk = result
                if not (again := reproduce(examiner, result, MANY)).is_steady:
                    return self._flaky.report(result, again, self._seconds)
            seconds = self._seconds * (2 if trial.is_costly else 1)
            with self.varying(result):
                shown, cause = diagnosed(trial, shrunk, seconds)
        finding = replace(
            self.ledger.draft(again.shown if shown.hangs else shown, cause),
            level=shown_level(examiner, shown),
            is_diagnosed=not cause.hints.is_cut_short,
            needs_optimiser=needs_optimiser(examiner, shrunk, (MANY, MANY)),
            curve=error_curve(examiner, shown),
        )
        self.witnesses.offer_near(cause, trial.passed)
        self.witnesses.offer_wrong(cause, shown)
        return self.ledger.add(finding, result)

    def _sequence(self, result: Result) -> Cause:
        self.ledger.hold(result)
        # A rare failure can follow its supposed past a few times by chance.
        often = repeat(self._examiner, result.case, replace(result.setup, past=()), MOST)
        if (often := replace(often, verdict=result.verdict.name)).recovers:
            return self._flaky.report(often.shown, often, self._seconds)
        trial = Trial(self._examiner, result)
        shrunk = shrink_sequence(trial, self._seconds)
        alone = repeat(self._examiner, shrunk.case, replace(shrunk.setup, past=()), 1)
        setup = replace(shrunk.setup, seconds=None) if shrunk.hangs else shrunk.setup
        again = replace(repeat(self._examiner, shrunk.case, setup), verdict=result.verdict.name)
        shown = again.shown if again.is_steady and not alone.failed else result
        with self.varying(result):
            cause = diagnose_sequence(trial, shown, self._seconds)
        return self.ledger.add(self.ledger.draft(shown, cause), result)

    def report_contradiction(self, result: Result, symptom: Symptom | None = None) -> Cause:
        """A steady failure that an entry would cover, but that the baseline's evidence contradicts.

        It is not shrunk, since that would lead to the entry's own fault.
        """
        cause = _unlike_the_baseline(result, symptom)
        if not self.ledger.stands_for(cause, result):
            finding = replace(self.ledger.draft(result, cause), is_shrunk=False)
            self.ledger.report(replace(finding, level=shown_level(self._examiner, result)))
        return cause


def _unlike_the_baseline(result: Result, symptom: Symptom | None = None) -> Cause:
    return replace(seen_only(result), symptom=(symptom or result.verdict.symptom).unlike_baseline)


def _precedence(failure: Result) -> tuple[int, int]:
    return severity.rank(least_level(failure)), size_of(failure.case)
