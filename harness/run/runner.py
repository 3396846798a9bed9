"""The one runner behind pytest and the command line: cases in, events out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.errors import UsageError
from harness.events import Emit, Gap, Progress, Started
from harness.run.counting import Counting
from harness.target.supervisor import Supervisor
from harness.target.targets import Target
from harness.triage.confirm import Confirmer, Repeats
from harness.triage.diagnose import undiagnosed
from harness.triage.triage import Triage
from harness.verdict.examiner import Examiner, Result
from harness.verdict.judge import Policy
from harness.verdict.probe import Probe
from harness.verdict.slowness import Slowness
from reference.case import Case
from reference.cells import Cell, usual_cell
from reference.model import StoredModel
from reports.record.baseline import Baseline
from reports.record.cause import Cause
from reports.record.finding import Finding
from strategies import matrix
from strategies.ops import RECIPES
from strategies.selection import Selection

_PROGRESS_SECONDS = 0.25
# `check` leaves a cell after this many forms if the target runs none of them.
_GAP_FORMS = 7


@dataclass(frozen=True)
class Options:
    target: Target
    selection: Selection
    strict: bool
    require_device: bool
    baseline: Baseline
    shrink_seconds: float


class Runner:
    def __init__(self, options: Options, emit: Emit) -> None:
        self.selection, self.emit, self._baseline = options.selection, emit, options.baseline
        self._supervisor = supervisor = Supervisor(options.target)
        policy = Policy(options.target.is_ours, options.strict, options.require_device)
        probe = Probe(supervisor, self._baseline.supported)
        self._examiner = examiner = Examiner(supervisor, probe, policy)
        self._triage = Triage(examiner, supervisor, self._baseline, options.shrink_seconds, emit)
        self._slowness = Slowness(examiner, supervisor)
        self._counting = Counting(probe, exact=policy.exact)
        self._passing: list[str] = []
        self._ops_with_gap: set[str] = set()
        self._flushed = time.monotonic()
        emit(Started(supervisor.info))

    def finish(self) -> None:
        late = self._supervisor.tool_report(1)
        self.flush()
        if late:
            raise UsageError(f"the wrapping tool reported this after the last case:\n{late.stderr}")

    def close(self) -> None:
        self._supervisor.close()

    def take_met(self) -> dict[str, Finding]:
        """The findings that cases have met since the last call, by the key of the cause met."""
        self.flush()
        return self._triage.take_met()

    def warm_up(self, op: str) -> None:
        """Build the operator's kernels, and run a case by which to check the worker's health."""
        self._examiner.examine([RECIPES[op].plainest(usual_cell(op, self.selection.cells))])

    def recheck_baseline(self) -> None:
        """Run each selected entry's reproducer, to report the entry as known or as fixed."""
        for entry in self._baseline.entries:
            if any(map(entry.covers, self.selection.cells)) and (case := entry.case()):
                results = self.run([case], count=False)
                if results and not any(each.fails or each.is_gap for each in results):
                    self._passing.append(entry.id)

    def check(self, cell: Cell) -> list[Result]:
        """Run a cell of the fixed matrix."""
        results: list[Result] = []
        for number, cases in enumerate(matrix.batches(cell), 1):
            if self.selection.admits(cases[0]):
                results += self.run(cases)
            if number == _GAP_FORMS and all(each.is_gap for each in results):
                break
        return results

    def run(self, cases: Sequence[Case], *, count: bool = True) -> list[Result]:
        """Judge cases that share a model, and turn every new failure into a finding."""
        if self._slowness.is_too_large(cases[0]):
            self._counting.add_unjudged("too slow", len(cases))
            return []
        wanted = [case for case in cases if not self._triage.skips(case)]
        self._counting.add_unjudged("skipped", len(cases) - len(wanted))
        results = self._examiner.examine(wanted) if wanted else []
        if results and results[-1].hangs:
            last = results.pop()
            hang = last if self._triage.is_known(last) else self._slowness.hang_in(last)
            results += [hang] if hang else []
            self._counting.add_unjudged(
                "skipped" if hang else "too slow", len(wanted) - len(results)
            )
        if count:
            self._counting.add(results)
        for result in results:
            if result.is_evidence and result.is_gap and result.case.op not in self._ops_with_gap:
                self._emit_gap(result)
            if result.fails:
                self._triage.handle(result)
        if time.monotonic() > self._flushed + _PROGRESS_SECONDS:
            self.flush()
        return results

    def replay(
        self, case: Case, stored: StoredModel, times: int, earlier: Finding | None
    ) -> Repeats:
        """Run a stored case several times, and report it if it fails."""
        self.warm_up(case.op)
        again = Confirmer(self._examiner, self._supervisor).repeat(case, times, stored)
        shown = (again.failed or again.results)[0]
        self._counting.add([shown])
        if shown.fails:
            found = self._triage.finding(shown, undiagnosed(shown))
            found = replace(found, stored=stored, is_flaky=not again.is_steady, is_shrunk=False)
            if earlier and shown.failure in [cause.failure for cause in earlier.causes]:
                found = replace(
                    found, id=earlier.id, causes=earlier.causes, is_shrunk=earlier.is_shrunk
                )
            self._triage.report_replayed(shown, found)
        return again

    def _emit_gap(self, result: Result) -> None:
        self._ops_with_gap.add(result.case.op)
        status = "fallback" if result.outcome.status == "fallback" else "unsupported"
        cause = Cause(result.case.op, status, "never ran on the device", {}, {})
        finding = self._triage.finding(result, cause)
        for entry in self._baseline.entries:
            if any(each.failure == cause.failure for each in entry.causes):
                finding = entry.adopt(finding)
        self.emit(Gap(finding))

    def flush(self) -> None:
        self.emit(Progress(self._counting.take(), dict(self._triage.hits), tuple(self._passing)))
        self._flushed = time.monotonic()
        self._triage.hits.clear()
        self._passing.clear()
