"""A search: many short Hypothesis runs, each over plans that steering has just chosen."""

import contextlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import hypothesis
import numpy as np
from hypothesis.errors import Flaky, NoSuchExample

from harness.run.runner import Runner
from harness.verdict.examiner import Result, usual_cell
from harness.verdict.judge import GAPS
from reference.case import Case, fingerprint
from reference.cells import cell_of
from reference.operators import data_elements
from strategies.choices import TAPES, from_tape
from strategies.families import FAMILIES
from strategies.forms import Draft, draft
from strategies.recipe import Plan
from strategies.steering import Steering

# Cases for each structure. New values are far cheaper than a new structure, unless it is large.
_VARIANTS = {"tiny": 8, "small": 7, "medium": 3}
_FIRST_SEARCH, _LONGEST_SEARCH = 50, 200
_MOST_IDLE = 1000
_SHRINK_CALLS, _SHRINK_RUNS = 150, 20
_SETTINGS = hypothesis.settings(
    database=None,
    deadline=None,
    # CI=true loads a derandomised profile, under which every night would repeat the last.
    derandomize=False,
    phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
    suppress_health_check=list(hypothesis.HealthCheck),
    verbosity=hypothesis.Verbosity.quiet,
    report_multiple_bugs=False,
)


@dataclass(frozen=True)
class Budget:
    seconds: float = math.inf
    cases: float = math.inf


class _Leave(BaseException):
    """Ends a search at once. Hypothesis would take an Exception for a failure, and shrink it."""


class Campaign:
    """`seed` is the run's seed, followed by whatever tells this job from the others."""

    def __init__(self, runner: Runner, seed: Sequence[int]) -> None:
        self._runner, self._selection = runner, runner.options.selection
        self._rng = np.random.default_rng(list(seed))
        self._steering = {
            op: Steering([cell for cell in self._selection.cells if cell.op == op])
            for op in self._selection.operators
        }
        self._size, self._idle = _FIRST_SEARCH, 0
        self._deadline, self._cases_left = math.inf, math.inf
        self._unvisited = list(self._selection.operators)

    def replay(self, corpus: Sequence[Case]) -> None:
        for case in corpus:
            if self._selection.has(cell_of(case)):
                self._runner.run([case], count=False)

    def run(self, budget: Budget) -> None:
        self._deadline, self._cases_left = time.monotonic() + budget.seconds, budget.cases
        # However small the budget, each operator gets the case that is likeliest to run.
        while self._unvisited and self._cases_left > 0:
            op = self._unvisited.pop(0)
            self._runner.run([FAMILIES[op].plainest(usual_cell(op, self._selection.cells))])
            self._cases_left -= 1
        while not self.is_spent():
            _Search(self, self._runner, self._plans(), int(self._rng.integers(2**31))).run()
            self._size = min(2 * self._size, _LONGEST_SEARCH)

    def is_spent(self) -> bool:
        """A count of cases is given up if all that is left would only repeat a known hang."""
        is_stuck = self._idle > _MOST_IDLE and math.isinf(self._deadline)
        return self._cases_left <= 0 or time.monotonic() >= self._deadline or is_stuck

    def _plans(self) -> list[Plan]:
        shares = {op: FAMILIES[op].share for op in self._steering}
        scale = self._size / sum(shares.values())
        plans = [
            plan
            for op, steering in self._steering.items()
            for plan in steering.plans(math.ceil(shares[op] * scale), self._rng)
        ]
        return [plans[number] for number in self._rng.permutation(len(plans))]

    def judge(self, structure: Draft, salt: int) -> list[Result]:
        """Run a structure's cases, against the budget."""
        if not self._selection.admits(structure.skeleton):
            return []
        count = int(min(_VARIANTS.get(structure.plan.knobs["size"], 1), self._cases_left))
        results = self._runner.judge(structure.cases(count, salt))
        self._cases_left -= len(results)
        self._idle = 0 if results else self._idle + 1
        is_useful = any(not each.fails and each.verdict not in GAPS for each in results)
        self._steering[structure.skeleton.op].observe(structure.plan, useful=is_useful)
        return results


class _Search:
    """One Hypothesis run, with a plan for each example. At its first new failure it locks on to
    that plan and that failure, and only shrinks."""

    def __init__(
        self, campaign: Campaign, runner: Runner, plans: Sequence[Plan], seed: int
    ) -> None:
        self._campaign, self._runner, self._plans, self._seed = campaign, runner, plans, seed
        self._number, self._calls = -1, 0
        self._best: Result | None = None
        self._unsettled: list[Result] = []
        self._shrunk: dict[str, bool] = {}

    def run(self) -> None:
        settings = hypothesis.settings(_SETTINGS, max_examples=len(self._plans))
        with contextlib.suppress(_Leave, NoSuchExample, Flaky):
            hypothesis.find(TAPES, self._fails, settings=settings, random=Random(self._seed))
        if self._best is not None:
            self._runner.triage.explain(self._best)
            self._runner.settle(self._unsettled)

    def _draft(self, tape: bytes) -> Draft:
        return draft(self._plans[self._number], from_tape(tape))

    @property
    def _salt(self) -> int:
        return self._seed << 16 | self._number

    def _fails(self, tape: bytes) -> bool:
        if self._best is not None:
            return self._still_fails(self._draft(tape))
        self._number += 1
        if self._campaign.is_spent() or self._number == len(self._plans):
            raise _Leave
        results = self._campaign.judge(self._draft(tape), self._salt)
        for position, result in enumerate(results):
            if result.fails and (new := self._runner.triage.admit(result)):
                self._best, self._unsettled = new, results[position + 1 :]
                if new.verdict == "timeout" or new.case is not result.case:
                    raise _Leave
                return True
        return False

    def _still_fails(self, simpler: Draft) -> bool:
        """Most of a tape is never read, so many of Hypothesis' tries are the same structure."""
        self._calls += 1
        if self._calls > _SHRINK_CALLS or len(self._shrunk) == _SHRINK_RUNS:
            raise _Leave
        cases = simpler.cases(_VARIANTS.get(simpler.plan.knobs["size"], 1), self._salt)
        mark = fingerprint(cases[0])
        if mark not in self._shrunk:
            self._shrunk[mark] = any(map(self._keep_if_failing, cases))
        return self._shrunk[mark]

    def _keep_if_failing(self, case: Case) -> bool:
        assert self._best is not None
        (result,) = self._runner.examiner.examine([case])
        if result.verdict == "timeout":
            raise _Leave
        is_alike = result.fails and result.failure == self._best.failure
        is_alike = is_alike and self._runner.triage.known.match(result) is None
        if is_alike and data_elements(case) <= data_elements(self._best.case):
            self._best = result
        return is_alike
