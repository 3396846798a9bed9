"""The side of the pytest plugin that runs cases: one runner in each pytest process."""

import math
import time
from dataclasses import dataclass

import pytest

from harness.errors import UsageError
from harness.events import Emit
from harness.run.check import Check
from harness.run.guard import recheck
from harness.run.huge_check import HugeCheck
from harness.run.runner import Options, Runner
from harness.run.search import Budget, Search
from reference.cells import Cell
from reports.record import severity
from reports.render.text import show_finding

# A search is cut into short tests, which xdist can share out.
_PART_SECONDS, _PART_CASES = 20, 1000


@dataclass(frozen=True)
class Share:
    """A time budget holds for each worker. A case budget is shared among them."""

    budget: Budget
    seed: int
    shard: int
    workers: int
    worker: int

    @property
    def parts(self) -> int:
        if math.isinf(self.budget.cases):
            # Spare parts cost nothing, and let a worker that starts late still use its time.
            return self.workers * (math.ceil(self.budget.seconds / _PART_SECONDS) + 1)
        return math.ceil(self.budget.cases / _PART_CASES)


class Parity:
    """The plugin sets `emit` for each test, and `error` if the target cannot run."""

    def __init__(self, options: Options, share: Share) -> None:
        self.options, self.share = options, share
        self.emit: Emit = lambda event: None
        self.error = ""
        self._runner: Runner | None = None
        self._search: Search | None = None

    def close(self) -> None:
        if self._runner is not None:
            self._runner.close()

    def _started(self) -> Runner:
        if self.error:
            raise UsageError(self.error)
        if self._runner is None:
            began = time.monotonic()
            self._runner = Runner(self.options, lambda event: self.emit(event))
            self._runner.start_clock(self.share.budget.seconds, began)
            if not self.options.huge_power:
                recheck(self._runner)
            self._runner.take_met()
        return self._runner

    def check(self, cell: Cell) -> None:
        results = Check(self._started()).run(cell)
        self._fail_on_findings()
        lone = [each for each in results if not each.case.is_graph]
        evidence = [each for each in lone if each.is_evidence] or lone
        if evidence and all(each.is_gap for each in evidence):
            pytest.skip(f"{evidence[0].verdict.name} on {self.options.target.name}")

    def check_huge(self, op: str) -> None:
        was_judged = HugeCheck(self._started()).check(op)
        self._fail_on_findings()
        if not was_judged:
            pytest.skip(f"no huge case of {op} was judged")

    def fuzz(self, part: int) -> None:
        runner, share = self._started(), self.share
        is_timed = math.isinf(share.budget.cases)
        if self._search is None or not is_timed:
            # By its part, a counted search is the same whichever worker gets it.
            which = (0, share.worker) if is_timed else (1, part)
            self._search = Search(runner, (share.seed, share.shard, *which))
        if is_timed:
            self._search.run(Budget(_PART_SECONDS))
        else:
            left = share.budget.cases - part * _PART_CASES
            self._search.run(Budget(cases=min(_PART_CASES, left)))
        self._fail_on_findings()

    def _fail_on_findings(self) -> None:
        self._started().finish()
        met = self._started().take_met().values()
        new = {each.id: each for each in met if not each.is_known}
        gate = self.options.fail_on
        if failures := [each for each in new.values() if severity.reaches(each.severity, gate)]:
            pytest.fail("\n\n".join(map(show_finding, failures)), pytrace=False)
        if met and self._search is None:
            why = f"milder than {gate}" if new else "known"
            pytest.xfail(f"{why}: {', '.join(sorted(new or {each.id for each in met}))}")
