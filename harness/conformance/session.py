"""The side of the pytest plugin that runs cases: one runner in each pytest process."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import pytest

from harness.errors import UsageError
from harness.run.events import Event
from harness.run.options import Options
from harness.run.runner import Runner
from harness.run.search import Budget, Campaign
from harness.verdict.judge import GAPS
from reference.case import Case
from reference.cells import Cell
from reports.render.text import show_finding

# Findings reach the controller when a test ends, so a long search is cut into short turns.
_TURN_SECONDS, _TURN_CASES = 20, 1000


@dataclass(frozen=True)
class Search:
    """A time budget holds for each worker. A case budget is shared among them."""

    budget: Budget
    seed: int
    shard: int
    workers: int
    worker: int
    corpus: Sequence[Case]

    @property
    def turns(self) -> int:
        if math.isinf(self.budget.cases):
            # Spare turns cost nothing, and let a worker that starts late still use its time.
            return self.workers * (math.ceil(self.budget.seconds / _TURN_SECONDS) + 1)
        return math.ceil(self.budget.cases / _TURN_CASES)


class Parity:
    """`events` and `error` wait here until the plugin attaches them to the test's report."""

    def __init__(self, options: Options, search: Search) -> None:
        self.options, self.search = options, search
        self.events: list[Event] = []
        self.error = ""
        self._runner: Runner | None = None
        self._campaign: Campaign | None = None
        self._deadline = math.inf

    def close(self) -> None:
        if self._runner is not None:
            self._runner.close()

    def _started(self) -> Runner:
        if self.error:
            raise UsageError(self.error)
        if self._runner is None:
            self._runner = Runner(self.options, self.events.append)
            self._runner.recheck_baseline()
            self._runner.triage.met.clear()
        return self._runner

    def check(self, cell: Cell) -> None:
        results = self._started().check(cell)
        self._fail_on_findings()
        lone = [each for each in results if not each.case.is_graph]
        evidence = [each for each in lone if each.is_evidence] or lone
        if evidence and all(each.outcome.status in GAPS for each in evidence):
            pytest.skip(f"{evidence[0].verdict} on {self.options.target.name}")

    def fuzz(self, turn: int) -> None:
        runner, search = self._started(), self.search
        is_timed = math.isinf(search.budget.cases)
        if self._campaign is None or not is_timed:
            # By its turn, a counted search is the same whichever worker gets it.
            part = (0, search.worker) if is_timed else (1, turn)
            campaign = Campaign(runner, (search.seed, search.shard, *part))
            if self._campaign is None:
                campaign.replay(search.corpus)
                self._deadline = time.monotonic() + search.budget.seconds
            self._campaign = campaign
        if is_timed:
            self._campaign.run(Budget(min(_TURN_SECONDS, self._deadline - time.monotonic())))
        else:
            left = search.budget.cases - turn * _TURN_CASES
            self._campaign.run(Budget(cases=min(_TURN_CASES, left)))
        self._fail_on_findings()

    def _fail_on_findings(self) -> None:
        runner = self._started()
        runner.flush()
        met = [runner.triage.findings[key] for key in sorted(runner.triage.met)]
        runner.triage.met.clear()
        new = {each.id: each for each in met if not each.is_known}
        if new:
            pytest.fail("\n\n".join(map(show_finding, new.values())), pytrace=False)
        if met and self._campaign is None:
            pytest.xfail(f"known: {', '.join(sorted({each.id for each in met}))}")
