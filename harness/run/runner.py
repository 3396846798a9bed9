"""The one runner behind pytest and the command line: cases in, events out."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby, islice, tee
from pathlib import Path

from harness.deadline import OutOfTime
from harness.errors import UsageError
from harness.events import Emit, Gap, Progress, Started, Unproven
from harness.run.counting import Counting
from harness.run.guard import Guard
from harness.run.huge import HugeCheck
from harness.run.packing import Packing
from harness.run.visit import GAP_FORMS, Visit
from harness.target.outcome import Outcome
from harness.target.supervisor import Supervisor
from harness.target.targets import Target
from harness.triage.board import Board
from harness.triage.confirm import FEW, MOST, Confirmer, Repeats, runs_to_show
from harness.triage.diagnose import undiagnosed
from harness.triage.huge import HugeTriage
from harness.triage.known import KnownCauses
from harness.triage.ledger import Ledger
from harness.triage.packs import Unpacker
from harness.triage.triage import Triage
from harness.triage.witnesses import Witnesses
from harness.verdict.examiner import AS_USUAL, Batch, Examiner, Result, Setup
from harness.verdict.huge import HugeExaminer
from harness.verdict.judge import Policy
from harness.verdict.packer import Packer
from harness.verdict.probe import Probe
from harness.verdict.slowness import Slowness
from reference.case import OPSETS, Case
from reference.cells import Cell, usual_cell
from reports.record import severity
from reports.record.baseline import Baseline
from reports.record.cause import Cause
from reports.record.evidence import Evidence
from reports.record.finding import Finding
from strategies import matrix
from strategies.chains import growing
from strategies.ops import RECIPES
from strategies.selection import Selection

_PROGRESS_SECONDS, _LEAST_SECONDS = 0.25, 2
# Proving the witnesses may add this share to a run's time, or else this many seconds.
_PROVING_SHARE, _PROVING_SECONDS = 0.1, 3


@dataclass(frozen=True)
class Options:
    target: Target
    selection: Selection
    strict: bool
    require_device: bool
    baseline: Baseline
    shrink_seconds: float
    # Members of a group that are not in the selection, each with the reason.
    lacking: Mapping[str, str] = field(default_factory=dict)
    fail_on: str = severity.GAP
    # The folder of a Board, if the run's jobs share their causes.
    board: Path | None = None
    # With --huge, the power of two that cases go past. Else 0.
    huge_power: int = 0


class Runner:
    def __init__(self, options: Options, emit: Emit) -> None:
        self.selection, self.emit, self._baseline = options.selection, emit, options.baseline
        self._supervisor = supervisor = Supervisor(options.target)
        policy = Policy(options.target.is_ours, options.strict, options.require_device)
        self._probe = probe = Probe(supervisor, self._baseline.supported, self.selection.opsets)
        is_on_a_gpu = options.target.is_on_a_gpu
        self._examiner = examiner = Examiner(supervisor, probe, policy, is_on_a_gpu=is_on_a_gpu)
        self._confirmer = Confirmer(examiner, supervisor)
        self._known = known = KnownCauses(self._baseline)
        self._witnesses = witnesses = Witnesses(examiner, self._confirmer)
        board, seconds = Board(options.board, supervisor.deadline), options.shrink_seconds
        self._ledger = ledger = Ledger(supervisor, known, board, emit)
        self._triage = Triage(examiner, supervisor, known, witnesses, board, ledger, seconds)
        self._guard = Guard(self._baseline, known, self._triage, examiner, supervisor)
        self._slowness = Slowness(examiner, supervisor)
        self._counting = Counting(probe, exact=policy.exact)
        packer = Packer(examiner, supervisor)
        self._packing = Packing(
            options.target.pack_size,
            packer,
            Unpacker(packer, examiner, supervisor),
            known,
            supervisor.deadline,
            self._take_packed,
            self._triage.handle,
        )
        sampler = HugeExaminer(supervisor, policy, options.target.most_megabytes)
        huge_triage = HugeTriage(sampler, ledger, known, seconds, emit)
        self.huge = HugeCheck(examiner, self._triage, sampler, huge_triage, self._baseline, emit)
        self.huge_power = options.huge_power
        self.packs = options.target.pack_size > 1
        self._thorough = matrix.thorough(self.selection.cells)
        self._evidence = Evidence()
        self._ops_with_gap: set[str] = set()
        self._flushed = self._proved = time.monotonic()
        self.target = supervisor.info
        emit(Started(self.target))

    def finish(self) -> None:
        """Hand over all that is still held. More cases may follow."""
        self._triage.catch_up(wait=True)
        self.flush()
        seconds = max(_PROVING_SHARE * (time.monotonic() - self._proved), _PROVING_SECONDS)
        self._evidence += Evidence(self._witnesses.take(seconds))
        self._proved = time.monotonic()
        self.flush()

    def check_tool(self) -> None:
        if late := self._supervisor.tool_report(1):
            raise UsageError(f"the wrapping tool reported this after the last case:\n{late.stderr}")

    def close(self) -> None:
        self._supervisor.close()

    def take_met(self) -> dict[str, Finding]:
        """The findings that cases have met since the last call, by the key of the cause met."""
        self.flush()
        return self._ledger.take_met()

    def warm_up(self, op: str) -> None:
        """Build the operator's kernels, and run a case by which to check the worker's health."""
        self._examiner.examine([RECIPES[op].plainest(usual_cell(op, self.selection.cells))])

    def load_whole(self, model: Path) -> Outcome | None:
        return self._supervisor.load_whole(model)

    def start_clock(self, seconds: float, since: float) -> None:
        """Give the run a deadline. Building kernels does not count, and a slow start leaves a
        little time all the same."""
        seconds = max(since + seconds - time.monotonic(), min(seconds, _LEAST_SECONDS))
        for op in self.selection.operators:
            self._supervisor.prepare(op)
        self._supervisor.deadline.set(seconds)

    def meanwhile(self, steps: Iterator[object]) -> AbstractContextManager[None]:
        return self._supervisor.meanwhile(steps)

    @property
    def seconds_to_search(self) -> float:
        return self._supervisor.deadline.left_to_search(self.seconds_per_run)

    @property
    def seconds_per_run(self) -> float:
        return self._supervisor.seconds_per_run

    @property
    def supported(self) -> Collection[Cell]:
        """The cells that the baseline has on the device."""
        return self._baseline.supported

    def recheck_baseline(self, job: int = 0, jobs: int = 1) -> None:
        try:
            if self._baseline.entries or self._baseline.witnesses:
                self.warm_up(self.selection.operators[0])
            share = slice(job, None, jobs)
            self._guard.recheck(self.selection, partial(self.run, count=False), share)
        except OutOfTime:
            self.emit(Unproven("time ran out before the baseline's evidence had been checked"))

    def check(self, *cells: Cell) -> list[Result]:
        """Run cells of the fixed matrix together, and note which of their cases passed."""
        visits = [self._visit(each) for each in cells]
        self._advance(visits, GAP_FORMS)
        self._advance([each for each in visits if each.is_worth_finishing], None)
        self._evidence += Evidence(checked={str(each.cell): each.checked_line() for each in visits})
        return [result for each in visits for result in each.results]

    def check_many(self, cells: Iterable[Cell]) -> None:
        # A pack has one opset, and is best filled from many cells.
        for _, some in groupby(cells, lambda c: (c.op, c.opset) if self.packs else c):
            self.check(*some)

    def check_huge(self, op: str) -> bool:
        """Returns whether any case was judged."""
        self.warm_up(op)
        return self.huge.check([c for c in self.selection.cells if c.op == op], self.huge_power)

    def _visit(self, cell: Cell) -> Visit:
        forms, all_forms = tee(matrix.batches(cell))
        chains, all_chains = tee(growing.batches(cell))
        before = self._guard.passed_in(cell, chain(all_forms, all_chains))
        if before is None:
            self._counting.note("stale", 1)
        # Every selection runs a first part of the same list, so that evidence serves them all.
        if cell in self._thorough:
            return Visit(cell, chain(forms, chains if self.selection.graphs else ()), before or {})
        self._counting.note("shallow", 1)
        return Visit(cell, islice(forms, matrix.FEW_BATCHES), before or {})

    def _advance(self, visits: Sequence[Visit], count: int | None) -> None:
        """Run the next `count` models of each cell, or all that are left."""
        models = [(visit, cases) for visit in visits for cases in visit.take(count)]
        models = [(visit, cases) for visit, cases in models if self.selection.admits(cases[0])]
        passed_before = {case for visit in visits for case in visit.passed_before}
        for step in self.run_many([Batch(cases) for _, cases in models], passed_before):
            for at, results in step.items():
                models[at][0].results.extend(results)

    def run_many(
        self, models: Sequence[Batch], passed_before: Collection[Case] = ()
    ) -> Iterator[dict[int, list[Result]]]:
        """As `run` for each model's cases, with several models in a pack if the target takes that.

        Each step gives the results of some models, by their place.
        """
        self._probe.searched = self.selection.opsets or OPSETS
        run_alone = partial(self._run_alone, passed_before=passed_before)
        return self._packing.run(models, run_alone, passed_before)

    def run(
        self, cases: Sequence[Case], setup: Setup = AS_USUAL, *, count: bool = True
    ) -> list[Result]:
        """Judge cases that share a model, and turn every new failure into a finding."""
        return self._run_alone(Batch(cases, setup.stored), setup, count=count)

    def _run_alone(
        self,
        batch: Batch,
        setup: Setup = AS_USUAL,
        *,
        count: bool = True,
        passed_before: Collection[Case] = (),
    ) -> list[Result]:
        cases = batch.cases
        if self._slowness.is_too_large(cases[0]):
            self._counting.note("too slow", len(cases))
            return []
        wanted: list[Case] = []
        for case in cases:
            is_guarded = setup.passed_before or case in passed_before
            if is_guarded or not self._triage.skips(case, is_rerun=bool(wanted)):
                wanted.append(case)
        self._counting.note("skipped", len(cases) - len(wanted))
        if len(wanted) < len(cases):
            batch = replace(batch, cases=wanted)
        results = self._examine(batch, setup, passed_before) if wanted else []
        if results and results[-1].hangs:
            last = results.pop()
            hang = last if self._known.match(last) else self._hang_in(last)
            results += [hang] if hang else []
            self._counting.note("skipped" if hang else "too slow", len(wanted) - len(results))
        self._take(results, count=count)
        return results

    def _examine(self, batch: Batch, setup: Setup, passed_before: Collection[Case]) -> list[Result]:
        """A hang that this run has already proven need not take the whole timeout again."""
        if self._known.has_hung(batch.op) and setup == AS_USUAL and not passed_before:
            hurried = replace(setup, seconds=self._slowness.brief_timeout)
            results = self._examiner.examine_batch(batch, hurried)
            if not results[-1].hangs or self._known.match(results[-1]):
                return [replace(each, setup=setup) for each in results]
        return self._examiner.examine_batch(batch, setup, passed_before)

    def _take_packed(self, results: Sequence[Result]) -> None:
        self._counting.note("packed", sum(not each.is_gap for each in results))
        self._take(results, count=True)

    def _take(self, results: Sequence[Result], *, count: bool) -> None:
        if count and results:
            self._counting.add(results)
            self._witnesses.offer(results[0], self._known.causes(results[0].case.op))
        probed = [r for r in self._examiner.take_probed() if r.case.op in self.selection.operators]
        for result in (*results, *probed):
            if result.is_evidence and result.is_gap and result.case.op not in self._ops_with_gap:
                self._emit_gap(result)
            if result.fails:
                self._triage.handle(result)
        if time.monotonic() > self._flushed + _PROGRESS_SECONDS:
            self._triage.catch_up(wait=False)
            self.flush()

    def _hang_in(self, timed_out: Result) -> Result | None:
        try:
            return self._slowness.hang_in(timed_out)
        except OutOfTime:
            if self._slowness.is_surely_a_hang(timed_out):
                return timed_out
            self.emit(Unproven("time ran out before a timeout could be told from a hang"))
            return None

    def replay(self, case: Case, setup: Setup, earlier: Finding | None) -> Repeats:
        """Run a stored case several times, alone and then after its past. Report it if it fails."""
        self.warm_up(case.op)
        times = max(runs_to_show(*earlier.rate), MOST) if earlier and earlier.is_flaky else FEW
        again = self._confirmer.repeat(case, replace(setup, past=()), 1 if setup.past else times)
        if setup.past and not again.failed:
            again = self._confirmer.repeat(case, setup, times)
        shown = again.shown
        self._counting.add([shown])
        if shown.fails:
            found = self._ledger.draft(shown, undiagnosed(shown))
            found = replace(found, is_flaky=not again.is_steady, is_shrunk=False, rate=again.rate)
            if earlier and any(shown.has_failure_of(cause) for cause in earlier.causes):
                found = replace(
                    found, id=earlier.id, causes=earlier.causes, is_shrunk=earlier.is_shrunk
                )
            self._triage.report_replayed(shown, found)
        return again

    def _emit_gap(self, result: Result) -> None:
        self._ops_with_gap.add(result.case.op)
        status = "fallback" if result.outcome.status == "fallback" else "unsupported"
        cause = Cause(result.case.op, status, "never ran on the device", {}, {})
        finding = self._ledger.draft(result, cause)
        for entry in self._baseline.entries:
            if any(each.failure == cause.failure for each in entry.causes):
                finding = entry.adopt(finding)
        self.emit(Gap(finding))

    def flush(self) -> None:
        ledger, guard, samples = self._ledger, self._guard, self._witnesses.samples
        evidence = self._evidence + Evidence(broken=tuple(guard.broken))
        tally, hits, passing = self._counting.take(), dict(ledger.hits), tuple(guard.passing)
        self.emit(Progress(tally, hits, dict(samples), passing, evidence, dict(ledger.levels)))
        self._evidence, self._flushed = Evidence(), time.monotonic()
        for each in (ledger.hits, samples, guard.broken, guard.passing):
            each.clear()
