"""`--huge`: which huge cases to run, and what each of them showed."""

import fcntl
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product

from gpu_impl.cache import cache_folder
from harness.events import Progress, Tried, Unproven
from harness.run.runner import Runner
from harness.triage.huge_triage import HugeTriage
from harness.triage.threshold import Bracket
from harness.verdict.huge_examiner import HugeExaminer, HugeResult
from reference.cells import Cell, cell_of
from reference.huge_case import HugeCase, power_below
from reports.record.evidence import Evidence
from reports.record.finding import Finding
from reports.record.run import NOT_RUN, HugeRun, Tally, is_judged
from strategies import huge_families
from strategies.generic.growth import Way
from strategies.huge_families import Family

# A timeout is a hang only if a case of nearly the same size takes less than this share of it.
_BRIEF = 0.25


class HugeCheck:
    def __init__(self, runner: Runner) -> None:
        self._runner, self.emit, options = runner, runner.emit, runner.options
        policy, triage = runner.examiner.policy, runner.triage
        self.examiner = HugeExaminer(runner.supervisor, policy, options.target.most_megabytes)
        self.triage = HugeTriage(self.examiner, triage.ledger, triage.known, options.shrink_seconds)

    def check(self, op: str) -> bool:
        """Run each way of one operator, just past 2^power and twice that. The modes take turns.

        Returns whether any case was judged.
        """
        self._runner.warm_up(op)
        cells = [each for each in self._runner.selection.cells if each.op == op]
        power, results = self._runner.options.huge_power, dict[Way, list[HugeResult]]()
        for step, (number, way) in product(range(2), enumerate(huge_families.ways(op))):
            what, earlier = f"{way.name}, past 2^{power + step}", results.setdefault(way, [])
            if any(each.fails for each in earlier):
                self.emit(Tried(HugeRun(op, what, NOT_RUN, "the smaller one fails")))
            elif family := self._runnable(huge_families.candidates(cells, number + step), way):
                earlier.append(self.run(family, family.just_past(power + step), what))
            else:
                reason = "a small one passes on the device in no selected type that NumPy has"
                self.emit(Tried(HugeRun(op, what, NOT_RUN, reason)))
        return any(is_judged(each.verdict.name) for some in results.values() for each in some)

    def _runnable(self, cells: Sequence[Cell], way: Way) -> Family | None:
        """The first whose smallest case is right. A fault in that is an ordinary finding."""
        for cell in cells:
            family = huge_families.family(cell, way)
            result = self._runner.examiner.examine(family.at(0).whole())
            self._runner.triage.settle()
            if result.passes and result.outcome.outputs and not result.outcome.rewritten:
                return family
        return None

    def run(self, family: Family, scale: int, what: str) -> HugeResult:
        case = family.at(scale)
        # The baseline's evidence, in the form that `check` has for a cell.
        key = f"{cell_of(case.blank)}: {what}"
        passed = f"{zlib.crc32(case.stored.model.SerializeToString()):08x}:1"
        with self._alone():
            found = Bracket(0, scale, self.examiner.examine(case))
            found = self._told_from_slowness(family, found) if found.failure.hangs else found
            result = found.failure
            self._record(result, what, {key: passed if result.passes else ""})
            passed_before = self._runner.options.baseline.checked.get(key) == passed
            self.triage.handle(family, found, passed_before=passed_before)
        return result

    def replay(self, case: HugeCase, earlier: Finding) -> HugeResult:
        self.examiner.supervisor.restart()
        with self._alone():
            result = self.examiner.examine(case)
        self._record(result, f"the case of {earlier.id}", {})
        if result.fails:
            self.triage.ledger.report_replayed(result, self.triage.draft(result), earlier)
        return result

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Huge cases take turns on a machine, and give back what their worker has cached."""
        cache_folder().mkdir(parents=True, exist_ok=True)
        with (cache_folder() / "huge.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
            self.examiner.supervisor.restart()

    def _told_from_slowness(self, family: Family, found: Bracket) -> Bracket:
        below = max(family.first_past(2 ** power_below(family.size(found.high))) - 1, 0)
        seconds = self.examiner.supervisor.seconds_per_case
        if self.examiner.examine(family.at(below), seconds * _BRIEF).passes:
            return replace(found, low=below, passing=family.at(below))
        reason = "the target is too slow for it, or hangs on smaller ones too"
        return replace(found, failure=found.failure.not_run(f"{reason} (--timeout {seconds:g})"))

    def _record(self, result: HugeResult, what: str, checked: dict[str, str]) -> None:
        cell, verdict = cell_of(result.case), result.verdict
        detail = " ".join(verdict.symptom.id.split())
        self.emit(Tried(HugeRun(cell.op, what, verdict.name, detail, str(cell))))
        if verdict.name != NOT_RUN:
            tally = Tally(Counter([verdict.name]))
            if not result.is_gap:
                tally.cells[f"{cell} {verdict.name}"] = tally.on_device[cell.op] = 1
            self.emit(Progress(tally, {}, {}, (), Evidence(checked=checked)))
        else:
            self.emit(Unproven(f"a huge case of {cell.op} was not judged"))
