"""From failing cases to findings: one for each cause, however many cases meet it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from harness.deadline import OutOfTime
from harness.target.supervisor import Supervisor
from harness.triage import varying
from harness.triage.board import Board
from harness.triage.confirm import FEW, MANY, MOST, Confirmer
from harness.triage.diagnose import diagnose, seen_only
from harness.triage.flaky import FlakyTriage
from harness.triage.isolate import isolated
from harness.triage.known import Known, KnownCauses
from harness.triage.ledger import Ledger
from harness.triage.levels import shown_level
from harness.triage.past import diagnose_sequence, shrink_sequence
from harness.triage.shrink import Trial, in_usual_type, shrink
from harness.triage.witnesses import Witnesses
from harness.verdict.examiner import Examiner, Result
from reference.case import Case
from reports.record import identity, severity
from reports.record.cause import REWRITTEN_WRONGLY, UNLIKE_BASELINE
from reports.record.finding import Finding
from strategies.chains import cutting


class Triage:
    def __init__(
        self,
        examiner: Examiner,
        supervisor: Supervisor,
        known: KnownCauses,
        witnesses: Witnesses,
        board: Board,
        ledger: Ledger,
        seconds: float,
    ) -> None:
        self._board = board
        # Failures of a kind that another job is working out.
        self._deferred: list[Result] = []
        self._examiner, self._supervisor, self._ledger = examiner, supervisor, ledger
        self._known, self._witnesses, self._most_seconds = known, witnesses, seconds
        self._confirmer = Confirmer(examiner, supervisor)
        self._flaky = FlakyTriage(examiner, self._confirmer, known, ledger)

    @property
    def _seconds(self) -> float:
        """For one step. Near a deadline, it leaves time for the steps that follow."""
        return min(self._most_seconds, self._supervisor.deadline.left / 3)

    def skips(self, case: Case, *, is_rerun: bool) -> bool:
        for each in (*(cutting.lone_nodes(case) if case.is_chain else ()), case):
            if known := self._known.skipping(each, is_rerun=is_rerun):
                self._ledger.count(known.cause, each, severity.CRASH)
                return True
        return False

    def handle(self, result: Result) -> None:
        """Count a failure under its cause, which is worked out and reported if it is new."""
        with self._kept_if_time_runs_out(result):
            if result.setup.stored:
                self._ledger.report_as_it_is(result)
            elif result.case.is_chain and not (result.is_gap or result.setup.past):
                self._in_turn(isolated(self._examiner, result))
            else:
                self._in_turn(result)

    def catch_up(self, *, wait: bool) -> None:
        """Learn the causes of other jobs. With `wait`, no failure stays deferred."""
        self._ledger.read_board()
        deferred, self._deferred = self._deferred, []
        for result in deferred:
            with self._kept_if_time_runs_out(result):
                self._in_turn(result, wait=wait)

    @contextmanager
    def _kept_if_time_runs_out(self, result: Result) -> Iterator[None]:
        try:
            yield
        except OutOfTime:
            self._ledger.report_as_it_is(self._ledger.held or result)
        self._ledger.release()

    def _in_turn(self, result: Result, *, wait: bool = False) -> None:
        if self._known.match(result) or self._known.match(result, is_flaky=True):
            self._work_out(result)
            return
        # To go on without knowing a crash or a hang would only bring more of them.
        with self._board.turn(result.failure, wait=wait or result.is_fatal) as is_ours:
            if is_ours:
                self._ledger.read_board()
                self._work_out(result)
            else:
                self._deferred.append(result)

    def _work_out(self, result: Result) -> None:
        known, racing = self._known.match(result), self._flaky.reproducible(result)
        if known and known.entry and result.setup.passed_before:
            self.report_regression(result, result.verdict.symptom)
        elif race := self._flaky.race_behind(result, known):
            self._known.lost_to_races[result.failure[:2]] += 1
            self._flaky.count(race, result)
        elif known and not self._flaky.only_looked_steady(known, result):
            self._count_or_look(known, result)
        elif result.hangs and not result.setup.past:
            self._handle_hang(result)
        elif racing and varying.changes(self._examiner, result, MANY):
            self._flaky.count(racing, result)
        else:
            self._handle_unconfirmed(result)

    def _handle_hang(self, result: Result) -> None:
        """It was confirmed when it was told from slowness, so only doubt is worth further runs."""
        flaky = self._known.flaky(result)
        if flaky and not varying.repeats(self._examiner, result, FEW):
            self._flaky.count(flaky, result)
        else:
            self._report_new(result)

    def _handle_unconfirmed(self, result: Result) -> None:
        was_flaky = self._known.match(result, is_flaky=True)
        if not (was_flaky or self._known.has_past(result.case.op)):
            self._ledger.hold(result)
        again = self._confirmer.confirm(result, MANY if was_flaky else FEW)
        if not again.is_steady:
            self._flaky.report(result, again, self._seconds)
        elif known := self._known.match(again.shown):
            self._count_or_look(known, again.shown)
        elif again.shown.setup.past:
            self._report_sequence(again.shown)
        else:
            self._report_new(again.shown)

    def _count_or_look(self, known: Known, result: Result) -> None:
        """Count a failure under a cause that it meets, unless a closer look shows another fault.

        Ever fewer failures are shrunk to see. One that cannot lose a trait which the cause does not
        need is another fault.
        """
        is_first, shown = not self._ledger.is_reported(known.cause), result
        is_due = known.is_worth_a_closer_look(result) or is_first
        if is_due and not (result.hangs or result.setup.past):
            trial = Trial(self._examiner, result)
            shrunk = shrink(
                trial, self._seconds, lambda r: not is_first and self._known.account_for(r)
            )
            if not self._known.account_for(shrunk) and self._needs_more(trial, shrunk):
                self._report_new(shrunk)
                return
            shown = shrunk if self._known.match(shrunk) is known else result
        if is_first:
            finding = self._graded(self._ledger.draft(shown, known.cause), shown)
            self._ledger.report(finding, known.entry)
        self._witnesses.offer_wrong(known.cause, result)
        known.failed += 1
        self._ledger.count_failure(known.cause, result)

    def _needs_more(self, trial: Trial, shrunk: Result) -> bool:
        """Whether what the shrunk case really needs goes beyond every cause that it began in."""
        if not all(map(trial.is_alike, self._confirmer.repeat(shrunk.case, shrunk.setup).results)):
            return False
        cause = diagnose(trial, shrunk, self._seconds)
        return not any(
            identity.needs_no_more(cause, k.cause) for k in self._known.met_by(trial.start)
        )

    def _report_new(self, result: Result) -> None:
        self._ledger.hold(result)
        is_crash = result.verdict.name == "crash"
        trial = Trial(self._examiner, result, self._known.unmet_by(result))
        with self._supervisor.wary(is_crash):
            shrunk = shrink(trial, self._seconds)
            self._ledger.held = shrunk
            # A hang is confirmed with the whole timeout, though it was shrunk with a part.
            setup = replace(result.setup, seconds=None)
            again = self._confirmer.repeat(shrunk.case, setup, FEW if is_crash else MANY)
            if lucky := self._flaky.by_chance(result, trial, again):
                often = self._confirmer.repeat(lucky.case, setup, MOST)
                self._flaky.report(lucky, often, self._seconds)
                return
            if not again.is_steady:
                # Shrinking can end where a sound fault shows only by chance, as a stray read does.
                self._ledger.held = result
                shrunk, again = result, self._confirmer.repeat(result.case, setup, MANY)
            if not again.is_steady:
                self._flaky.report(result, again, self._seconds)
                return
            shrunk = next(filter(trial.is_alike, again.results), shrunk)
            seconds, began = self._seconds * (2 if trial.is_dear else 1), time.monotonic()
            cause = diagnose(trial, shrunk, seconds)
            is_diagnosed = time.monotonic() < began + seconds
            shown = in_usual_type(trial, shrunk, cause)
        finding = replace(
            self._graded(self._ledger.draft(shown, cause), shown), is_diagnosed=is_diagnosed
        )
        # With the setup in which it was shrunk, a hang does not take the whole timeout once more.
        needs_optimiser = self._needs_optimiser(replace(shrunk, setup=result.setup))
        self._ledger.add(replace(finding, needs_optimiser=needs_optimiser), result)
        self._witnesses.offer_near(cause, trial.passed)
        self._witnesses.offer_wrong(cause, shown)

    def _report_sequence(self, result: Result) -> None:
        self._ledger.hold(result)
        # A rare failure can follow its supposed past a few times by chance.
        often = self._confirmer.repeat(result.case, replace(result.setup, past=()), MOST)
        if often.recovers:
            self._flaky.report(often.shown, often, self._seconds)
            return
        shrunk = shrink_sequence(self._examiner, result, self._seconds)
        alone = self._confirmer.repeat(shrunk.case, replace(shrunk.setup, past=()), 1)
        # A hang is confirmed with the whole timeout, as in `_report_new`.
        again = self._confirmer.repeat(shrunk.case, replace(shrunk.setup, seconds=None))
        shown = again.shown if again.is_steady and not alone.failed else result
        hurried = replace(shown, setup=replace(shown.setup, seconds=result.setup.seconds))
        cause = diagnose_sequence(self._examiner, hurried, self._seconds)
        self._ledger.add(self._ledger.draft(shown, cause), result)

    def report_regression(self, result: Result, symptom: str) -> None:
        """A failure that an entry would cover, but that the baseline's evidence contradicts.

        It is not shrunk, since that would lead to the entry's own fault. A flaky one is no proof.
        """
        cause = replace(seen_only(result), symptom=f"{symptom}{UNLIKE_BASELINE}")
        if not self._ledger.is_reported(cause):
            is_luck = self._known.match(result, is_flaky=True)
            if is_luck or not self._confirmer.repeat(result.case, result.setup, MANY).is_steady:
                self.handle(replace(result, setup=replace(result.setup, passed_before=False)))
                return
            finding = self._graded(self._ledger.draft(result, cause), result)
            self._ledger.report(replace(finding, is_shrunk=False))
        self._ledger.count_failure(cause, result)

    def report_replayed(self, result: Result, finding: Finding) -> None:
        """Report a stored case as it is, without shrinking it."""
        known = self._known.match(result)
        known = known or (self._known.match(result, is_flaky=True) if finding.is_flaky else None)
        finding = finding if finding.is_flaky else self._graded(finding, result)
        finding = replace(finding, needs_optimiser=self._needs_optimiser(result))
        reported = self._ledger.report(finding, known.entry if known else None)
        self._ledger.count_failure(reported.causes[0], result)

    def _graded(self, finding: Finding, steady: Result) -> Finding:
        """Any other finding has the gravest level of its verdict, since a pass may be luck."""
        return replace(finding, level=shown_level(self._examiner, steady))

    def _needs_optimiser(self, result: Result) -> bool | None:
        if not self._examiner.has_optimiser:
            return None
        (plain,) = self._examiner.examine([result.case], replace(result.setup, optimise=False))
        if not (plain.fails or plain.is_gap) or result.verdict.symptom == REWRITTEN_WRONGLY:
            return True
        return None if self._supervisor.info.always_rewrites else False
