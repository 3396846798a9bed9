"""What `fuzz` does: steering chooses plans, and Hypothesis draws a form for each."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import hypothesis
import numpy as np
from hypothesis import strategies as st

from harness.run.runner import Runner
from harness.verdict.examiner import Result, Setup
from reference.cells import cell_of, usual_cell
from reports.record.finding import Finding
from strategies.chains.growing import draw_chain
from strategies.choices import Seeded
from strategies.forms import Form, forms
from strategies.ops import RECIPES
from strategies.plans import Plan
from strategies.steering import Steering

# New values are far cheaper than a new form, unless it is large.
_CASES_PER_FORM = {"tiny": 8, "small": 7, "medium": 3}
_PLANS_PER_STEERING, _FORMS_PER_EXAMPLE = 120, 30
_FORMS_PER_SIBLING = 6
# A chain has only one case, but takes about as long as a form.
_MODELS_PER_CHAIN = 3
_MOST_IDLE_FORMS = 1000
_SETTINGS = hypothesis.settings(
    database=None,
    deadline=None,
    # CI=true loads a derandomised profile, under which every night would repeat the last.
    derandomize=False,
    # The first example is always the simplest, and the later ones would be mutations of the second.
    max_examples=2,
    phases=[hypothesis.Phase.generate],
    suppress_health_check=list(hypothesis.HealthCheck),
    verbosity=hypothesis.Verbosity.quiet,
)


@dataclass(frozen=True)
class Budget:
    seconds: float = math.inf
    cases: float = math.inf


def draw_forms(plans: Sequence[Plan], seed: int) -> Iterator[Form]:
    """Hypothesis only draws. Failures shrink better on their arrays, in harness.triage."""
    for start in range(0, len(plans), _FORMS_PER_EXAMPLE):
        several = st.tuples(*map(forms, plans[start : start + _FORMS_PER_EXAMPLE]))
        yield from _example(several, seed + start)


def _example(strategy: st.SearchStrategy[Sequence[Form]], seed: int) -> Sequence[Form]:
    drawn: list[Sequence[Form]] = []

    # The empty alternative makes the simplest example cheap.
    @hypothesis.seed(seed)
    @_SETTINGS
    @hypothesis.given(st.just(()) | strategy)
    def collect(example: Sequence[Form]) -> None:
        drawn.append(example)

    collect()
    return drawn[-1]


class Search:
    """`seed` is the run's seed, followed by whatever tells this job from the others."""

    def __init__(self, runner: Runner, seed: Sequence[int]) -> None:
        self._runner, self._selection = runner, runner.selection
        self._rng = np.random.default_rng(list(seed))
        self._steering = self._steered(graphs=False)
        self._chain_steering = self._steered(graphs=True) if self._selection.graphs else {}
        self._choices = Seeded(int(self._rng.integers(2**31)))
        self._forms = self._endless_forms()
        self._chain_plans = self._endless_chain_plans()
        self._unvisited = list(self._selection.operators)

    def _steered(self, *, graphs: bool) -> dict[str, Steering]:
        return {
            op: Steering([cell for cell in self._selection.cells if cell.op == op], graphs=graphs)
            for op in self._selection.operators
        }

    def replay(self, corpus: Sequence[Finding]) -> None:
        for finding in corpus:
            if self._selection.has(cell_of(finding.case)):
                self._runner.run([finding.case], Setup(past=finding.past), count=False)

    def run(self, budget: Budget) -> None:
        deadline, left, idle = time.monotonic() + budget.seconds, budget.cases, 0
        # However small the budget, each operator gets the case that is likeliest to run.
        while self._unvisited and left > 0:
            op = self._unvisited.pop(0)
            self._runner.run([RECIPES[op].plainest(usual_cell(op, self._selection.cells))])
            left -= 1
        while left > 0 and time.monotonic() < deadline:
            is_chain = self._chain_steering and self._choices.one_in(_MODELS_PER_CHAIN)
            results = self._run_chain() if is_chain else self._run_form(left)
            left, idle = left - len(results), 0 if results else idle + 1
            if idle > _MOST_IDLE_FORMS and math.isinf(deadline):
                return  # All that is left would only repeat a known hang.

    def _run_form(self, most: float) -> list[Result]:
        form = next(self._forms)
        count = int(min(_CASES_PER_FORM.get(form.plan.knobs["size"], 1), most))
        results = self._runner.run(form.cases(count, int(self._rng.integers(2**31))))
        self._steering[form.plan.cell.op].observe(form.plan, useful=_is_useful(results))
        return results

    def _run_chain(self) -> list[Result]:
        plan = next(self._chain_plans)
        case = draw_chain(plan, self._choices)
        results = self._runner.run([case]) if case else []
        self._chain_steering[plan.cell.op].observe(plan, useful=_is_useful(results))
        return results

    def _plans(self, steerings: Mapping[str, Steering]) -> list[Plan]:
        total, plans = sum(RECIPES[op].share for op in steerings), []
        for op, steering in steerings.items():
            count = math.ceil(_PLANS_PER_STEERING * RECIPES[op].share / total)
            plans += steering.plans(count, self._rng)
        return [plans[number] for number in self._rng.permutation(len(plans))]

    def _endless_chain_plans(self) -> Iterator[Plan]:
        while True:
            yield from self._plans(self._chain_steering)

    def _endless_forms(self) -> Iterator[Form]:
        while True:
            plans = self._plans(self._steering)
            drawn = draw_forms(plans, int(self._rng.integers(2**31)))
            for form in (each for each in drawn if self._selection.admits(each.blank)):
                yield form
                if self._choices.one_in(_FORMS_PER_SIBLING):
                    yield from form.siblings(self._choices, self._selection.cells)


def _is_useful(results: Sequence[Result]) -> bool:
    return any(not each.fails and not each.is_gap for each in results)
