"""From failing cases to findings: one for each cause, however many cases meet it."""

import time
from collections import Counter
from dataclasses import replace

from harness.run.events import Emit, Found, Suspected
from harness.run.options import Options
from harness.triage.diagnose import diagnose, undiagnosed
from harness.triage.known import FLAKY, Known, KnownCauses
from harness.triage.shrink import Trial, reduce, tidy
from harness.verdict.examiner import Examiner, Result
from reference.case import Case
from reference.cells import cell_of
from reference.model import StoredModel, to_model
from reference.traits import Traits, Weight, of_weight
from reports.record.baseline import Entry
from reports.record.cause import REWRITTEN_WRONGLY, Cause
from reports.record.finding import Finding, TargetInfo, id_for
from strategies.generic import traits as explaining

# How often a case must fail to count as steady: at first, and where luck would cost a false cause.
_REPEATS, _MANY_REPEATS = 3, 12


def finding_of(result: Result, cause: Cause, target: TargetInfo) -> Finding:
    outcome = result.outcome
    return Finding(
        id_for(cause, target),
        target,
        (cause,),
        StoredModel(*to_model(result.case)),
        outcome.output,
        outcome.message or outcome.fault,
        outcome.stderr,
        traits=tuple(result.traits),
        settings=result.settings,
    )


class Triage:
    """`hits` counts failing cases by "CAUSE-KEY CELL"; `findings` has a finding for each key.

    `met` collects the keys of the causes that were hit, until a caller clears it.
    """

    def __init__(
        self, examiner: Examiner, options: Options, target: TargetInfo, emit: Emit
    ) -> None:
        self._examiner, self._target, self._emit = examiner, target, emit
        self._seconds = options.shrink_seconds
        self.known = KnownCauses(options.policy.baseline)
        self.hits: Counter[str] = Counter()
        self.met: set[str] = set()
        self.findings: dict[str, Finding] = {}

    def count_hit(self, cause: Cause, case: Case) -> None:
        self.hits[f"{cause.key} {cell_of(case)}"] += 1
        self.met.add(cause.key)

    def should_skip(self, case: Case) -> bool:
        if known := self.known.sparing(case):
            self.count_hit(known.cause, case)
        return known is not None

    def admit(self, result: Result) -> Result | None:
        """Account for a failure. Returns it, confirmed, if it is new: it then needs `explain`."""
        if known := self.known.match(result):
            return self._count(known, result)
        if result.verdict == "timeout":  # It was confirmed when it was told from slowness.
            return self._suspect(result)
        suspects = list(self._examiner.recent)
        flaky = self.known.match(result, is_flaky=True)
        if not flaky:
            self._suspect(result)
        again = self._repeat(result.case, _MANY_REPEATS if flaky else _REPEATS)
        failed = [each for each in again if each.fails]
        if len(failed) == len(again):
            confirmed = failed[0]
        elif flaky or failed or not (culprit := self._culprit(result, suspects)):
            self._record_flaky(result, flaky, is_repeatable=bool(failed))
            return None
        else:
            confirmed = culprit
        if known := self.known.match(confirmed):
            self._emit(Suspected(None))
            return self._count(known, confirmed)
        return self._suspect(confirmed)

    def _suspect(self, result: Result) -> Result:
        raw = finding_of(result, undiagnosed(result), self._target)
        self._emit(Suspected(replace(raw, is_reduced=False)))
        return result

    def _repeat(self, case: Case, times: int = _REPEATS) -> list[Result]:
        """Run a case in a fresh worker, where no earlier case can be to blame."""
        supervisor = self._examiner.supervisor
        was_wary, supervisor.is_wary = supervisor.is_wary, True
        supervisor.restart()
        results = [self._examiner.examine([case])[0] for _ in range(times)]
        supervisor.is_wary = was_wary
        return results

    def _culprit(self, victim: Result, suspects: list[Case]) -> Result | None:
        """The earlier case that left the worker to die on a later one."""
        if victim.verdict == "crash":
            for case in reversed(suspects):
                (result,) = self._repeat(case, 1)
                if result.verdict == "crash":
                    self._examiner.supervisor.is_wary = True
                    return result
        return None

    def _count(self, known: Known, result: Result) -> Result | None:
        """Count a failure under a known cause, unless a closer look shows another fault.

        A failure that meets a cause may still have a different one. Ever fewer are shrunk to see:
        one that cannot lose a structural trait which the cause does not need is another fault.
        """
        is_due = known.is_worth_a_closer_look(result)
        is_first = known.cause.key not in self.findings
        if result.verdict != "timeout" and (is_due or is_first):
            trial = self._trial(result, avoid_known=False)
            reduced = reduce(
                trial, self._seconds, lambda r: not is_first and self.known.account_for(r)
            )
            if not self.known.account_for(reduced) and self._is_another_fault(trial, reduced):
                return self._suspect(reduced)
            if is_first and self.known.match(reduced) is known:
                self._report(known, finding_of(reduced, known.cause, self._target))
        if known.cause.key not in self.findings:
            self._report(known, finding_of(result, known.cause, self._target))
        self._hit(known, result)
        return None

    def _is_another_fault(self, trial: Trial, reduced: Result) -> bool:
        """Whether what the shrunk case really needs goes beyond every known cause."""
        if not all(trial.is_alike(each) for each in self._repeat(reduced.case)):
            return False
        cause = diagnose(trial, reduced, self._seconds)
        structural = of_weight(cause.needs, Weight.STRUCTURAL)
        return not any(
            each.cause.is_met(trial.start.traits, trial.start.settings)
            and structural <= each.cause.needs.keys()
            for each in self.known.failing_like(cause.failure)
        )

    def _hit(self, known: Known, result: Result) -> None:
        known.failed += 1
        self.count_hit(known.cause, result.case)

    def _trial(self, result: Result, *, avoid_known: bool, tries: int = 1) -> Trial:
        others = [each.cause for each in self.known.failing_like(result.failure) if avoid_known]
        # Keeping out of other causes stops a new fault from shrinking into a known one.
        others = [each for each in others if not each.is_met(result.traits, result.settings)]

        def is_taken(case: Case, traits: Traits) -> bool:
            return any(each.is_met(traits, explaining.settings(case)) for each in others)

        limit = self._examiner.supervisor.target.seconds_per_case
        seconds = max(limit / 20, 0.2) if result.verdict == "timeout" else None
        return Trial(self._examiner, result, is_taken, seconds, tries)

    def explain(self, result: Result) -> None:
        """Shrink a new failure, work out what it depends on, and report it."""
        supervisor = self._examiner.supervisor
        was_wary = supervisor.is_wary
        supervisor.is_wary = was_wary or result.verdict == "crash"
        trial = self._trial(result, avoid_known=True)
        reduced = reduce(trial, self._seconds)
        times = {"timeout": 1, "crash": _REPEATS}.get(result.verdict, _MANY_REPEATS)
        again = self._repeat(reduced.case, times)
        if not all(each.fails for each in again):
            # Shrinking can end where a sound fault shows only by chance, as a stray read does.
            reduced, again = (
                result,
                self._repeat(result.case, 1 if trial.seconds else _MANY_REPEATS),
            )
        if all(each.fails for each in again):
            reduced = next(filter(trial.is_alike, again), reduced)
            seconds, began = self._seconds * (2 if trial.seconds else 1), time.monotonic()
            known = self.known.add(diagnose(trial, reduced, seconds))
            is_diagnosed = time.monotonic() < began + seconds
            finding = finding_of(tidy(trial, reduced, known.cause), known.cause, self._target)
            optimiser = self.needs_optimiser(reduced)
            self._report(
                known, replace(finding, needs_optimiser=optimiser, is_diagnosed=is_diagnosed)
            )
            self._hit(known, result)
        else:
            self._record_flaky(result, self.known.match(result, is_flaky=True), is_repeatable=False)
        supervisor.is_wary = was_wary

    def needs_optimiser(self, result: Result) -> bool | None:
        if self._target.optimization in ("", "none"):
            return None
        (plain,) = self._examiner.examine([result.case], optimise=False)
        return not plain.fails or result.judgement.symptom == REWRITTEN_WRONGLY

    def _record_flaky(self, result: Result, known: Known | None, *, is_repeatable: bool) -> None:
        """What a flaky failure depends on cannot be told, so each symptom has just one cause."""
        if known is None:
            op, verdict, symptom = result.failure
            known = self.known.add(Cause(op, verdict, symptom + FLAKY, {}, {}))
        if known.cause.key not in self.findings:
            trial = self._trial(result, avoid_known=True, tries=2 * _REPEATS)
            shown = reduce(trial, self._seconds) if is_repeatable else result
            finding = finding_of(shown, known.cause, self._target)
            self._report(known, replace(finding, is_flaky=True, is_reduced=is_repeatable))
        else:
            self._emit(Suspected(None))
        self.count_hit(known.cause, result.case)

    def _report(self, known: Known, finding: Finding) -> None:
        if known.entry:
            finding = as_known(finding, known.entry)
        self.findings |= {cause.key: finding for cause in finding.causes}
        self._emit(Found(finding))


def as_known(finding: Finding, entry: Entry) -> Finding:
    return replace(finding, id=entry.id, causes=entry.causes, is_known=True, reason=entry.reason)
