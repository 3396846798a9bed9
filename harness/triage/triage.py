"""From failing cases to findings: one for each cause, however many cases meet it."""

import time
from collections import Counter
from dataclasses import replace

from harness.events import Emit, Found, Pending
from harness.target.supervisor import Supervisor
from harness.triage.confirm import FEW, MANY, Confirmer
from harness.triage.diagnose import diagnose, undiagnosed
from harness.triage.known import Known, KnownCauses
from harness.triage.shrink import Trial, in_usual_type, shrink
from harness.verdict.examiner import Examiner, Result
from reference.case import Case
from reference.cells import cell_of
from reference.model import StoredModel, to_model
from reports.record import identity
from reports.record.baseline import Baseline, Entry
from reports.record.cause import REWRITTEN_WRONGLY, Cause, flaky
from reports.record.finding import Finding


class Triage:
    """`hits` counts failing cases by "CAUSE-KEY CELL", until a caller clears it."""

    def __init__(
        self,
        examiner: Examiner,
        supervisor: Supervisor,
        baseline: Baseline,
        seconds: float,
        emit: Emit,
    ) -> None:
        self._examiner, self._supervisor, self._emit = examiner, supervisor, emit
        self._seconds, self._baseline = seconds, baseline
        self._confirmer = Confirmer(examiner, supervisor)
        self._known = KnownCauses(baseline)
        self._findings: dict[str, Finding] = {}
        self._met: set[str] = set()
        self.hits: Counter[str] = Counter()

    def take_met(self) -> dict[str, Finding]:
        """The findings that cases have met since the last call, by the key of the cause met."""
        met, self._met = self._met, set()
        return {key: self._findings[key] for key in sorted(met)}

    def is_known(self, result: Result) -> bool:
        return self._known.match(result) is not None

    def skips(self, case: Case) -> bool:
        if known := self._known.skipping(case):
            self._count(known.cause, case)
        return known is not None

    def handle(self, result: Result) -> None:
        """Count a failure under its cause, which is worked out and reported if it is new."""
        # A hang was confirmed when it was told from slowness.
        confirmed = result if self.is_known(result) or result.hangs else self._confirmed(result)
        if confirmed is None:
            return
        known = self._known.match(confirmed)
        if new := (self._other_fault(known, confirmed) if known else confirmed):
            self._hold(new)
            with self._supervisor.wary(new.verdict.name == "crash"):
                self._report_new(new)
        elif confirmed is not result:
            self._emit(Pending(None))

    def _confirmed(self, result: Result) -> Result | None:
        """The failure as a fresh worker shows it. None if it is flaky, and now reported as that."""
        earlier = list(self._examiner.recent)
        was_flaky = self._known.match(result, flaky(result.failure))
        if not was_flaky:
            self._hold(result)
        again = self._confirmer.repeat(result.case, MANY if was_flaky else FEW)
        if again.is_steady:
            return again.failed[0]
        if not (was_flaky or again.failed) and (
            culprit := self._confirmer.culprit(result, earlier)
        ):
            return culprit
        self._report_flaky(result, is_repeatable=bool(again.failed))
        return None

    def _hold(self, result: Result) -> None:
        self._emit(Pending(replace(self.finding(result, undiagnosed(result)), is_shrunk=False)))

    def _other_fault(self, known: Known, result: Result) -> Result | None:
        """Count a failure under a cause that it meets, unless a closer look shows another fault.

        Ever fewer failures are shrunk to see. One that cannot lose a structural trait which the
        cause does not need is another fault, and is returned.
        """
        is_first, shown = known.cause.key not in self._findings, result
        if (known.is_worth_a_closer_look(result) or is_first) and not result.hangs:
            trial = Trial(self._examiner, result)
            shrunk = shrink(
                trial, self._seconds, lambda r: not is_first and self._known.account_for(r)
            )
            if not self._known.account_for(shrunk) and self._needs_more(trial, shrunk):
                return shrunk
            shown = shrunk if self._known.match(shrunk) is known else result
        if is_first:
            self._report(self.finding(shown, known.cause), known.entry)
        known.failed += 1
        self._count(known.cause, result.case)
        return None

    def _needs_more(self, trial: Trial, shrunk: Result) -> bool:
        """Whether what the shrunk case really needs goes beyond every cause that it began in."""
        if not all(map(trial.is_alike, self._confirmer.repeat(shrunk.case).results)):
            return False
        cause, start = diagnose(trial, shrunk, self._seconds), trial.start
        known = [each.cause for each in self._known.failing_like(cause.failure)]
        met = [each for each in known if each.is_met(start.traits, start.settings)]
        return not any(identity.needs_no_more(cause, each) for each in met)

    def _trial(self, result: Result, tries: int = 1) -> Trial:
        # Keeping out of other causes stops a new fault from shrinking into a known one.
        known = [each.cause for each in self._known.failing_like(result.failure)]
        others = [each for each in known if not each.is_met(result.traits, result.settings)]
        # Versions of a small case that hangs need not be given the whole timeout.
        seconds = max(self._supervisor.seconds_per_case / 20, 0.2) if result.hangs else None
        return Trial(self._examiner, result, others, seconds, tries)

    def _report_new(self, result: Result) -> None:
        trial = self._trial(result)
        shrunk = shrink(trial, self._seconds)
        again = self._confirmer.repeat(shrunk.case, FEW if result.verdict.name == "crash" else MANY)
        if not again.is_steady:
            # Shrinking can end where a sound fault shows only by chance, as a stray read does.
            shrunk, again = result, self._confirmer.repeat(result.case, MANY)
        if not again.is_steady:
            self._report_flaky(result, is_repeatable=False)
            return
        shrunk = next(filter(trial.is_alike, again.results), shrunk)
        seconds, began = self._seconds * (2 if result.hangs else 1), time.monotonic()
        known = self._known.add(diagnose(trial, shrunk, seconds))
        is_diagnosed = time.monotonic() < began + seconds
        finding = self.finding(in_usual_type(trial, shrunk, known.cause), known.cause)
        optimiser = self._needs_optimiser(shrunk)
        self._report(replace(finding, needs_optimiser=optimiser, is_diagnosed=is_diagnosed))
        known.failed += 1
        self._count(known.cause, result.case)

    def _needs_optimiser(self, result: Result) -> bool | None:
        if not self._examiner.has_optimiser:
            return None
        (plain,) = self._examiner.examine([result.case], optimise=False)
        return not plain.fails or result.verdict.symptom == REWRITTEN_WRONGLY

    def _report_flaky(self, result: Result, *, is_repeatable: bool) -> None:
        """What a flaky failure depends on cannot be told, so each symptom has just one cause."""
        failure = flaky(result.failure)
        known = self._known.match(result, failure) or self._known.add(Cause(*failure, {}, {}))
        if known.cause.key not in self._findings:
            shown = shrink(self._trial(result, 2 * FEW), self._seconds) if is_repeatable else result
            finding = self.finding(shown, known.cause)
            self._report(replace(finding, is_flaky=True, is_shrunk=is_repeatable), known.entry)
        else:
            self._emit(Pending(None))
        self._count(known.cause, result.case)

    def report_replayed(self, result: Result, finding: Finding) -> None:
        """Report a stored case as it is, without shrinking it."""
        known = self._known.match(result)
        known = known or (
            self._known.match(result, flaky(result.failure)) if finding.is_flaky else None
        )
        finding = replace(finding, needs_optimiser=self._needs_optimiser(result))
        self._count(self._report(finding, known.entry if known else None).causes[0], result.case)

    def finding(self, result: Result, cause: Cause) -> Finding:
        target, outcome = self._supervisor.info, result.outcome
        return Finding(
            identity.id_for(cause, target),
            target,
            (cause,),
            StoredModel(*to_model(result.case)),
            outcome.outputs,
            outcome.message or outcome.fault,
            outcome.stderr,
            traits=tuple(result.traits),
            settings=result.settings,
        )

    def _report(self, finding: Finding, entry: Entry | None = None) -> Finding:
        finding = entry.adopt(finding) if entry else finding
        self._findings |= {cause.key: finding for cause in finding.causes}
        self._emit(Found(finding))
        return finding

    def _count(self, cause: Cause, case: Case) -> None:
        self.hits[f"{cause.key} {cell_of(case)}"] += 1
        self._met.add(cause.key)
