"""From failing cases to findings: one for each cause, however many cases meet it."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from harness.deadline import OutOfTime
from harness.events import Emit, Found, Pending
from harness.target.supervisor import Supervisor
from harness.triage import varying
from harness.triage.board import Board
from harness.triage.confirm import FEW, MANY, MOST, Confirmer, Repeats
from harness.triage.diagnose import diagnose, seen_only, undiagnosed
from harness.triage.isolate import isolated
from harness.triage.known import Known, KnownCauses
from harness.triage.levels import least_level, shown_level
from harness.triage.past import diagnose_sequence, shrink_sequence
from harness.triage.shrink import Trial, in_usual_type, shrink
from harness.triage.witnesses import Witnesses
from harness.verdict.examiner import Examiner, Result
from reference.case import Case
from reference.cells import cell_of
from reference.model import StoredModel, to_model
from reports.record import identity, severity
from reports.record.baseline import Entry
from reports.record.cause import REWRITTEN_WRONGLY, UNLIKE_BASELINE, Cause
from reports.record.finding import UNSHRUNK, Finding
from strategies.chains import cutting


class Triage:
    """`hits` counts failing cases by "CAUSE-KEY CELL", until a caller clears it. `levels` is as
    in Progress."""

    def __init__(
        self,
        examiner: Examiner,
        supervisor: Supervisor,
        known: KnownCauses,
        witnesses: Witnesses,
        board: Board,
        seconds: float,
        emit: Emit,
    ) -> None:
        self._board = board
        # Failures of a kind that another job is working out.
        self._deferred: list[Result] = []
        self._examiner, self._supervisor, self._emit = examiner, supervisor, emit
        self._known, self._witnesses, self._most_seconds = known, witnesses, seconds
        self._confirmer = Confirmer(examiner, supervisor)
        self._findings: dict[str, Finding] = {}
        self._met: set[str] = set()
        self._held: Result | None = None
        self.hits: Counter[str] = Counter()
        self.levels: dict[str, str] = {}

    @property
    def _seconds(self) -> float:
        """For one step. Near a deadline, it leaves time for the steps that follow."""
        return min(self._most_seconds, self._supervisor.deadline.left / 3)

    def take_met(self) -> dict[str, Finding]:
        """The findings that cases have met since the last call, by the key of the cause met."""
        met, self._met = self._met, set()
        return {key: self._findings[key].at_least([self.levels[key]]) for key in sorted(met)}

    def skips(self, case: Case, *, is_rerun: bool) -> bool:
        for each in (*(cutting.lone_nodes(case) if case.is_chain else ()), case):
            if known := self._known.skipping(each, is_rerun=is_rerun):
                self._count(known.cause, each, severity.CRASH)
                return True
        return False

    def handle(self, result: Result) -> None:
        """Count a failure under its cause, which is worked out and reported if it is new."""
        with self._kept_if_time_runs_out(result):
            if result.setup.stored:
                self._report_as_it_is(result)
            elif result.case.is_chain and not (result.is_gap or result.setup.past):
                self._in_turn(isolated(self._examiner, result))
            else:
                self._in_turn(result)

    def catch_up(self, *, wait: bool) -> None:
        """Learn the causes of other jobs. With `wait`, no failure stays deferred."""
        self._read_board()
        deferred, self._deferred = self._deferred, []
        for result in deferred:
            with self._kept_if_time_runs_out(result):
                self._in_turn(result, wait=wait)

    @contextmanager
    def _kept_if_time_runs_out(self, result: Result) -> Iterator[None]:
        try:
            yield
        except OutOfTime:
            self._report_as_it_is(self._held or result)
        if self._held:
            self._hold(None)

    def _read_board(self) -> None:
        for cause, entry, finding in self._board.news():
            self._known.add(cause, entry).failed += 1
            self._findings |= {each.key: finding for each in finding.causes}

    def _in_turn(self, result: Result, *, wait: bool = False) -> None:
        if self._known.match(result) or self._known.match(result, is_flaky=True):
            self._work_out(result)
            return
        # To go on without knowing a crash or a hang would only bring more of them.
        with self._board.turn(result.failure, wait=wait or result.is_fatal) as is_ours:
            if is_ours:
                self._read_board()
                self._work_out(result)
            else:
                self._deferred.append(result)

    def _report_as_it_is(self, result: Result) -> None:
        """Without another run of the target."""
        result = result.culprit or result
        known = self._known.match(result) or self._known.match(result, is_flaky=True)
        if known is None or (known.entry and result.setup.passed_before):
            known = self._known.add(undiagnosed(result))
        if known.cause.key not in self._findings:
            finding = replace(self.finding(result, known.cause), is_shrunk=False)
            self._report(replace(finding, id=finding.id + UNSHRUNK), known.entry)
        self._count_failure(known.cause, result)

    def _work_out(self, result: Result) -> None:
        known, racing = self._known.match(result), self._reproducibly_flaky(result)
        if known and known.entry and result.setup.passed_before:
            self.report_regression(result, result.verdict.symptom)
        elif race := self._race_behind(result, known):
            self._known.lost_to_races[result.failure[:2]] += 1
            self._count_as_flaky(race, result)
        elif known and not self._only_looked_steady(known, result):
            self._count_or_look(known, result)
        elif result.hangs and not result.setup.past:
            self._handle_hang(result)
        elif racing and varying.changes(self._examiner, result, MANY):
            self._count_as_flaky(racing, result)
        else:
            self._handle_unconfirmed(result)

    def _only_looked_steady(self, known: Known, result: Result) -> bool:
        """The cause may be a race's, worked out on cases that always lose it."""
        is_young = known.entry is None and known.failed < MOST
        return is_young and varying.recovers(self._examiner, result)

    def _race_behind(self, result: Result, known: Known | None) -> Known | None:
        race = self._known.race(result.case.op)
        is_proven = race and identity.is_race(self._findings[race.cause.key])
        if not is_proven or (known and known.entry):
            return None
        if identity.may_be_of_a_race(result.verdict.name, result.answer):
            return race
        if result.is_fatal and not known and not varying.repeats(self._examiner, result, MANY):
            return race
        return None

    def _reproducibly_flaky(self, result: Result) -> Known | None:
        """The flaky cause that the failure may have, unless that still lacks a good case."""
        known = self._known.flaky(result)
        return known if known and self._findings[known.cause.key].is_shrunk else None

    def _count_as_flaky(self, known: Known, result: Result) -> None:
        cause = varying.cause_of(result, known.cause)
        if cause == known.cause:
            self._count_failure(known.cause, result)
        else:
            self._add(replace(self._findings[known.cause.key], causes=(cause,)), result)

    def _handle_hang(self, result: Result) -> None:
        """It was confirmed when it was told from slowness, so only doubt is worth further runs."""
        flaky = self._known.flaky(result)
        if flaky and not varying.repeats(self._examiner, result, FEW):
            self._count_as_flaky(flaky, result)
        else:
            self._report_new(result)

    def _handle_unconfirmed(self, result: Result) -> None:
        was_flaky = self._known.match(result, is_flaky=True)
        if not (was_flaky or self._known.has_past(result.case.op)):
            self._hold(result)
        again = self._confirmer.confirm(result, MANY if was_flaky else FEW)
        if not again.is_steady:
            self._report_flaky(result, again)
        elif known := self._known.match(again.shown):
            self._count_or_look(known, again.shown)
        elif again.shown.setup.past:
            self._report_sequence(again.shown)
        else:
            self._report_new(again.shown)

    def _hold(self, result: Result | None) -> None:
        """Have a failure kept as it is, in case the run ends before it is shrunk."""
        self._held = result
        raw = self.finding(result, undiagnosed(result)) if result else None
        self._emit(Pending(replace(raw, is_shrunk=False) if raw else None))

    def _count_or_look(self, known: Known, result: Result) -> None:
        """Count a failure under a cause that it meets, unless a closer look shows another fault.

        Ever fewer failures are shrunk to see. One that cannot lose a trait which the cause does not
        need is another fault.
        """
        is_first, shown = known.cause.key not in self._findings, result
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
            self._report(self._graded(self.finding(shown, known.cause), shown), known.entry)
        self._witnesses.offer_wrong(known.cause, result)
        known.failed += 1
        self._count_failure(known.cause, result)

    def _needs_more(self, trial: Trial, shrunk: Result) -> bool:
        """Whether what the shrunk case really needs goes beyond every cause that it began in."""
        if not all(map(trial.is_alike, self._confirmer.repeat(shrunk.case, shrunk.setup).results)):
            return False
        cause = diagnose(trial, shrunk, self._seconds)
        return not any(
            identity.needs_no_more(cause, k.cause) for k in self._known.met_by(trial.start)
        )

    def _trial(self, result: Result, tries: int = 1) -> Trial:
        # Keeping out of other causes stops a new fault from shrinking into a known one.
        known = [each.cause for each in self._known.failing_like(result)]
        others = [each for each in known if not each.is_met(result.traits, result.settings)]
        return Trial(self._examiner, result, others, tries)

    def _report_new(self, result: Result) -> None:
        self._hold(result)
        is_crash, trial = result.verdict.name == "crash", self._trial(result)
        with self._supervisor.wary(is_crash):
            shrunk = shrink(trial, self._seconds)
            self._held = shrunk
            # A hang is confirmed with the whole timeout, though it was shrunk with a part.
            setup = replace(result.setup, seconds=None)
            again = self._confirmer.repeat(shrunk.case, setup, FEW if is_crash else MANY)
            if lucky := self._by_chance(result, trial, again):
                self._report_flaky(lucky, self._confirmer.repeat(lucky.case, setup, MOST))
                return
            if not again.is_steady:
                # Shrinking can end where a sound fault shows only by chance, as a stray read does.
                self._held = result
                shrunk, again = result, self._confirmer.repeat(result.case, setup, MANY)
            if not again.is_steady:
                self._report_flaky(result, again)
                return
            shrunk = next(filter(trial.is_alike, again.results), shrunk)
            seconds, began = self._seconds * (2 if trial.is_dear else 1), time.monotonic()
            cause = diagnose(trial, shrunk, seconds)
            is_diagnosed = time.monotonic() < began + seconds
            shown = in_usual_type(trial, shrunk, cause)
        finding = replace(
            self._graded(self.finding(shown, cause), shown), is_diagnosed=is_diagnosed
        )
        self._add(replace(finding, needs_optimiser=self._needs_optimiser(shrunk)), result)
        self._witnesses.offer_near(cause, trial.passed)
        self._witnesses.offer_wrong(cause, shown)

    def _by_chance(self, result: Result, trial: Trial, again: Repeats) -> Result | None:
        """A smaller failure that sometimes passes, if this one is wrong in ever other ways.

        A large case of a race is never right. Nor is an output that was not written, but there the
        cases that pass always do.
        """
        is_suspect = self._known.flaky(result) or varying.changes(self._examiner, result, FEW)
        if result.verdict.name != "mismatch" or not is_suspect:
            return None
        if again.failed and not again.is_steady:
            return again.shown
        return varying.lucky_pass(self._examiner, trial.passed[-FEW:])

    def _report_sequence(self, result: Result) -> None:
        self._hold(result)
        # A rare failure can follow its supposed past a few times by chance.
        often = self._confirmer.repeat(result.case, replace(result.setup, past=()), MOST)
        if often.recovers:
            self._report_flaky(often.shown, often)
            return
        shrunk = shrink_sequence(self._examiner, result, self._seconds)
        alone = self._confirmer.repeat(shrunk.case, replace(shrunk.setup, past=()), 1)
        # A hang is confirmed with the whole timeout, as in `_report_new`.
        again = self._confirmer.repeat(shrunk.case, replace(shrunk.setup, seconds=None))
        shown = again.shown if again.is_steady and not alone.failed else result
        hurried = replace(shown, setup=replace(shown.setup, seconds=result.setup.seconds))
        cause = diagnose_sequence(self._examiner, hurried, self._seconds)
        self._add(self.finding(shown, cause), result)

    def _report_flaky(self, result: Result, again: Repeats) -> None:
        """It is shrunk with many tries, if it failed again at all."""
        if result.is_fatal and not self._known.match(result, is_flaky=True):
            result = varying.wrong_by_chance(again) or result
        if known := self._known.match(result, is_flaky=True):
            if known.cause.key not in self._findings:
                finding = replace(self.finding(result, known.cause), is_flaky=True, is_shrunk=False)
                self._report(replace(finding, rate=again.rate), known.entry)
            self._count_failure(known.cause, result)
            return
        if known := self._reproducibly_flaky(result):
            self._count_as_flaky(known, result)
            return
        shown, known = result, self._known.flaky(result)
        if again.failed:
            shrunk = shrink(self._trial(result, again.tries), self._seconds)
            if (measured := self._confirmer.repeat(shrunk.case, shrunk.setup, MOST)).failed:
                shown, again = shrunk, measured
        finding = self.finding(shown, varying.cause_of(result, known.cause if known else None))
        finding = replace(finding, is_flaky=True, is_shrunk=bool(again.failed), rate=again.rate)
        self._add(finding, result)

    def report_regression(self, result: Result, symptom: str) -> None:
        """A failure that an entry would cover, but that the baseline's evidence contradicts.

        It is not shrunk, since that would lead to the entry's own fault. A flaky one is no proof.
        """
        cause = replace(seen_only(result), symptom=f"{symptom}{UNLIKE_BASELINE}")
        if cause.key not in self._findings:
            is_luck = self._known.match(result, is_flaky=True)
            if is_luck or not self._confirmer.repeat(result.case, result.setup, MANY).is_steady:
                self.handle(replace(result, setup=replace(result.setup, passed_before=False)))
                return
            finding = self._graded(self.finding(result, cause), result)
            self._report(replace(finding, is_shrunk=False))
        self._count_failure(cause, result)

    def report_replayed(self, result: Result, finding: Finding) -> None:
        """Report a stored case as it is, without shrinking it."""
        known = self._known.match(result)
        known = known or (self._known.match(result, is_flaky=True) if finding.is_flaky else None)
        finding = finding if finding.is_flaky else self._graded(finding, result)
        finding = replace(finding, needs_optimiser=self._needs_optimiser(result))
        self._count_failure(self._report(finding, known.entry if known else None).causes[0], result)

    def count_under(self, cause: Cause, finding: Finding, entry: Entry | None, case: Case) -> None:
        """For a failure worked out elsewhere. `finding` is reported if its cause is new."""
        if cause.key not in self._findings:
            self._report(finding, entry)
        self._count(cause, case, finding.severity)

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

    def finding(self, result: Result, cause: Cause) -> Finding:
        target, outcome, setup = self._supervisor.info, result.outcome, result.setup
        return Finding(
            identity.id_for(cause, target),
            target,
            (cause,),
            setup.stored or StoredModel(*to_model(result.case)),
            outcome.outputs,
            outcome.message or outcome.fault,
            outcome.stderr,
            past=setup.past,
            level=severity.of_verdict(result.verdict.name),
            traits=tuple(result.traits),
            settings=result.settings,
        )

    def _add(self, finding: Finding, first: Result) -> None:
        """Report a new cause. It may be another way into a fault that the baseline knows."""
        (cause,) = finding.causes
        entry = None if first.setup.passed_before else self._known.entry_like(cause, first.case)
        self._known.add(cause, entry).failed += 1
        adopted = self._report(finding, entry and replace(entry, causes=(*entry.causes, cause)))
        self._board.post((cause, entry, adopted))
        self._count_failure(cause, first)

    def _report(self, finding: Finding, entry: Entry | None = None) -> Finding:
        adopted = entry.adopt(finding) if entry else finding
        self._findings |= {cause.key: adopted for cause in adopted.causes}
        self._held = None
        self._emit(Found(adopted))
        return adopted

    def _count_failure(self, cause: Cause, result: Result) -> None:
        is_gravest = self.levels.get(cause.key) == severity.WRONG
        self._count(cause, result.case, severity.WRONG if is_gravest else least_level(result))

    def _count(self, cause: Cause, case: Case, level: str) -> None:
        self.levels[cause.key] = severity.gravest([level, self.levels.get(cause.key, level)])
        self.hits[f"{cause.key} {cell_of(case)}"] += 1
        self._met.add(cause.key)
