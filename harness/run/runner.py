"""The one runner behind pytest and the command line: cases in, events out."""

import time
from collections.abc import Sequence
from itertools import combinations
from types import TracebackType
from typing import Self

from harness.errors import UsageError
from harness.run.events import Emit, Gap, Progress, Started
from harness.run.options import Options
from harness.target.supervisor import Supervisor
from harness.triage.triage import Triage, as_known, finding_of
from harness.verdict.examiner import Examiner, Result, usual_cell
from harness.verdict.judge import GAPS
from harness.verdict.slowness import Pace
from reference.case import Case
from reference.cells import Cell, cell_of
from reference.operators import structure_of
from reports.record.baseline import Entry
from reports.record.cause import Cause
from reports.record.finding import TargetInfo
from reports.record.run import Tally
from strategies import coverage, matrix
from strategies.families import FAMILIES

NEVER_ON_DEVICE = "never ran on the device"
_PROGRESS_SECONDS = 0.25
_GAP_STRUCTURES = 7


class Runner:
    def __init__(self, options: Options, emit: Emit) -> None:
        self.options, self.emit = options, emit
        target = options.target
        self._supervisor = Supervisor(target)
        self.target = TargetInfo(
            target.name,
            target.adapter,
            tuple(target.arguments()),
            provider_library=target.provider_library or "",
            location=target.location,
            options=target.options,
            **self._supervisor.description,
        )
        self.examiner = Examiner(self._supervisor, options.policy)
        self.triage = Triage(self.examiner, options, self.target, emit)
        self._pace = Pace(self.examiner)
        self._tally = Tally()
        self._passing: list[str] = []
        self._reached: dict[str, set[tuple[coverage.Class, ...]]] = {op: set() for op in FAMILIES}
        self._structures = bytearray(2**23)
        self._seen_working: set[Cell] = set()
        self._ops_with_gap: set[str] = set()
        self._flushed = time.monotonic()
        emit(Started(self.target))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        late = self._supervisor.tool_report(1) if error is None else None
        self.close()
        if error is None:
            self.flush()
        if late:
            raise UsageError(f"the wrapping tool reported this after the last case:\n{late.stderr}")

    def close(self) -> None:
        self._supervisor.close()

    def warm_up(self, op: str) -> None:
        """Run one ordinary case, by which the worker's health can be checked later."""
        self._supervisor.prepare(op)
        plainest = FAMILIES[op].plainest(usual_cell(op, self.options.selection.cells))
        self.examiner.examine([plainest])

    def recheck_baseline(self) -> None:
        """Run each selected entry's reproducer, to report the entry as known or as fixed."""
        for entry in self.options.policy.baseline.entries:
            case = entry.case()
            if case is not None and self._is_selected(entry):
                results = self.run([case], count=False)
                if results and not any(each.fails or each.verdict in GAPS for each in results):
                    self._passing.append(entry.id)

    def _is_selected(self, entry: Entry) -> bool:
        return any(
            cause.op == cell.op and cause.admits(cell._asdict())
            for cause in entry.causes
            for cell in self.options.selection.cells
        )

    def check(self, cell: Cell) -> list[Result]:
        """Run a cell of the fixed matrix. A gap is left after its first few structures."""
        results: list[Result] = []
        for number, batch in enumerate(matrix.batches(cell)):
            if number == _GAP_STRUCTURES and all(each.outcome.status in GAPS for each in results):
                break
            if self.options.selection.admits((cases := batch())[0]):
                results += self.run(cases)
        return results

    def run(self, cases: Sequence[Case], *, count: bool = True) -> list[Result]:
        """Judge cases that share a model, and turn every new failure into a finding."""
        results = self.judge(cases, count=count)
        self.settle(results)
        return results

    def settle(self, results: Sequence[Result]) -> None:
        for result in results:
            if result.fails and (new := self.triage.admit(result)):
                self.triage.explain(new)

    def judge(self, cases: Sequence[Case], *, count: bool = True) -> list[Result]:
        """The results of those cases that ran. Failures are left for `settle`."""
        if self._pace.is_too_large(cases[0]):
            self._tally.counts["too slow"] += len(cases)
            return []
        wanted = [case for case in cases if not self.triage.should_skip(case)]
        self._tally.counts["skipped"] += len(cases) - len(wanted)
        results = self.examiner.examine(wanted) if wanted else []
        if results and results[-1].verdict == "timeout":
            last = results.pop()
            hang = last if self.triage.known.match(last) else self._pace.hang_in(last)
            results += [hang] if hang else []
            self._tally.counts["skipped" if hang else "too slow"] += len(wanted) - len(results)
        if count:
            self.count(results)
        if time.monotonic() > self._flushed + _PROGRESS_SECONDS:
            self.flush()
        return results

    def count(self, results: Sequence[Result]) -> None:
        """Add the results of one structure to the tally."""
        tally = self._tally
        tally.counts["structures"] += bool(results) and self._is_new_structure(results[0].case)
        cell, witness = None, None
        for result in results:
            verdict, answer = result.verdict, result.answer
            tally.verdicts[verdict] += 1
            if verdict == "pass" and answer.kind == "invalid":
                tally.counts["invalid refused"] += 1
            if result.outcome.rewritten:
                tally.counts["rewritten"] += 1
            if answer.leeway and result.outcome.output is not None and not self.target.is_exact:
                tally.counts["bounded"] += 1
                tally.counts["bounded identical"] += result.judgement.is_identical
            if result.is_evidence:
                cell = cell or str(cell_of(result.case))
                tally.cells[f"{cell} {verdict}"] += 1
                # A model that failed to load was not placed anywhere. A hole's probe was.
                is_placed = verdict not in GAPS and not result.outcome.at_load
                tally.on_device[result.case.op] += is_placed or verdict == "opset-hole"
                witness = result
        if witness is not None:
            self._note_support(witness)

    def _is_new_structure(self, case: Case) -> bool:
        """One bit for each hash keeps memory flat all night; a collision only counts too few."""
        place, bit = divmod(structure_of(case) % (8 * len(self._structures)), 8)
        is_new = not self._structures[place] >> bit & 1
        self._structures[place] |= 1 << bit
        return is_new

    def _note_support(self, result: Result) -> None:
        case = result.case
        if result.outcome.status in GAPS:
            if case.op not in self._ops_with_gap:
                self._ops_with_gap.add(case.op)
                self._emit_gap(result)
            return
        if result.outcome.at_load:
            return
        assert result.answer.output is not None
        reached = self._reached[case.op]
        for pair in set(combinations(coverage.classes(case, result.answer.output), 2)) - reached:
            reached.add(pair)
            self._tally.reached[coverage.label(case.op, pair)] = 1
        if result.verdict == "pass" and (cell := cell_of(case)) not in self._seen_working:
            self._seen_working.add(cell)
            if cell in self.options.selection.cell_set and self.examiner.supports(cell):
                self._tally.supported[str(cell)] = 1

    def _emit_gap(self, result: Result) -> None:
        cause = Cause(result.case.op, result.outcome.status, NEVER_ON_DEVICE, {}, {})
        finding = finding_of(result, cause, self.target)
        for entry in self.options.policy.baseline.entries:
            if any(each.failure == cause.failure for each in entry.causes):
                finding = as_known(finding, entry)
        self.emit(Gap(finding))

    def flush(self) -> None:
        self.emit(Progress(self._tally, dict(self.triage.hits), tuple(self._passing)))
        self._tally, self._flushed = Tally(), time.monotonic()
        self.triage.hits.clear()
        self._passing.clear()
