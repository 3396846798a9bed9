"""A runner that can also be asked about single cases, without counting or reporting them."""

from collections.abc import Sequence
from dataclasses import replace

from harness.deadline import Deadline
from harness.errors import UsageError
from harness.events import Emit
from harness.run.runner import Options, Runner
from harness.verdict.examiner import Examiner, Result, Setup
from reference.case import Case
from reference.graph import evaluate
from reports.record.baseline import Baseline
from reports.record.cause import Cause
from reports.record.finding import Finding
from strategies import profile


class Build(Runner):
    """It has no baseline, since an entry's conditions could cover a regression."""

    def __init__(self, options: Options, emit: Emit, place: int) -> None:
        try:
            super().__init__(replace(options, baseline=Baseline()), emit)
        except UsageError as error:
            raise UsageError(f"build {place + 1}: {error}") from error

    @property
    def examiner(self) -> Examiner:
        return self._examiner

    @property
    def deadline(self) -> Deadline:
        return self._supervisor.deadline

    def finding(self, result: Result, cause: Cause) -> Finding:
        return self._ledger.draft(result, cause)

    def run_skipped(self, case: Case) -> Result | None:
        """None if the case is too large for the target. A hang may come as a smaller case's."""
        if self._slowness.is_too_large(case):
            return None
        (result,) = self._examiner.examine([case])
        return self._hang_in(result) if result.hangs else result

    def afresh(self, case: Case, setup: Setup, times: int) -> list[Result]:
        """Runs of a case in a fresh worker."""
        return self._confirmer.repeat(case, setup, times).results

    def catch_up(self) -> None:
        self._triage.catch_up(wait=True)

    def relaunch(self) -> None:
        self._supervisor.relaunch()

    def would_hang(self, case: Case) -> bool:
        return meets([c for c in self._known.causes(case.op) if c.verdict == "timeout"], case)


def meets(causes: Sequence[Cause], case: Case) -> bool:
    traits = profile.traits(case, evaluate(case)) if causes else {}
    return any(
        each.op == case.op and each.is_met(traits, profile.settings(case)) for each in causes
    )


def passes(result: Result) -> bool:
    return not (result.fails or result.is_gap)


def is_worse_than_a_pass(result: Result) -> bool:
    """A target is free not to implement a case that has no defined result."""
    return result.fails or (result.is_gap and result.answer.kind == "defined")
