"""From a plan to cases: first a form, which is a case without its values, and then the values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from reference.case import SOURCES, Case, CaseError, Source
from reference.cells import Cell
from reference.dtypes import dtype_of
from reference.graph.evaluation import evaluate
from reference.graph.subject import case_of
from reference.kit.roles import Values
from reference.registry import OPERATORS
from strategies import shapes
from strategies.choices import Choices, Drawn, Seeded
from strategies.generic import invalid, reruns
from strategies.ops import RECIPES
from strategies.plans import Plan
from strategies.scenario import Scenario, Template
from strategies.values import Filling, draw_filling


@dataclass(frozen=True)
class Form:
    """`fillings` give the first case's values: one for its first input, and one for the rest.

    With a `template`, `blank` is the subject of its graph.
    """

    plan: Plan
    blank: Case
    fillings: tuple[Filling, Filling]
    template: Template | None = None

    def cases(self, count: int, seed: int = 0) -> list[Case]:
        """Cases that differ only in their feeds, so that a runtime can load one model for all."""
        nodes = self.nodes(count, seed)
        return [case_of(self.template.around(each)) for each in nodes] if self.template else nodes

    def nodes(self, count: int, seed: int = 0) -> list[Case]:
        """The subjects of those cases.

        Where the model leaves them open, the second and third have other shapes or settings:
        larger and then smaller, as a server's requests are.
        """
        choices, found = Seeded(seed), [self._filled(self.blank, self.fillings, every=True)]
        for number in range(1, count):
            blank = found[0]
            if number <= 2 and self.is_open:
                blank = _if_judgeable(reruns.resized(blank, choices, larger=number == 1), blank)
            found.append(self._filled(blank, _fillings(self.plan, choices, number), every=False))
        return found

    @property
    def _special(self) -> Template | Scenario | None:
        """Other shapes or settings would take a case out of it."""
        return self.template or RECIPES[self.blank.op].scenario_of(self.plan)

    @property
    def is_open(self) -> bool:
        is_cheap = self.plan.knobs["size"] in ("tiny", "small", "medium")
        return is_cheap and not self._special and reruns.is_open(self.blank)

    def _filled(self, blank: Case, fillings: tuple[Filling, Filling], *, every: bool) -> Case:
        recipe, data = RECIPES[blank.op], OPERATORS[blank.op].inputs(blank, Values)
        fill = (self._special or recipe).fill
        indices = [index for index, _, _ in data if every or blank.source(index) == "feed"]
        return blank.with_inputs(
            {i: fill(self.plan, blank, i, fillings[min(i, 1)]) for i in indices}
        )

    def siblings(self, choices: Choices, cells: Sequence[Cell]) -> list["Form"]:
        """Maybe a form that differs in one thing, which a runtime's cache could overlook."""
        knobs = self.plan.knobs
        if self._special or knobs["kind"] != "defined" or knobs["size"] == "long":
            return []
        cell, blank = reruns.sibling(self.blank, self.plan.cell, cells, choices)
        blank = _if_judgeable(blank, self.blank)
        plan = Plan(cell, self.plan.knobs)
        return [] if blank is self.blank else [Form(plan, blank, _fillings(plan, choices))]


def _fillings(plan: Plan, choices: Choices, number: int = 0) -> tuple[Filling, Filling]:
    dtype = dtype_of(plan.cell.type)
    return draw_filling(choices, dtype, number), draw_filling(choices, dtype, number)


def draw_form(plan: Plan, choices: Choices) -> Form:
    # What is drawn first keeps its place in Hypothesis' record while the rank shrinks.
    sized = plan.with_knobs(size=choices.pick(shapes.SIZES[plan.knobs["size"]]))
    fillings = _fillings(plan, choices)
    recipe, source = RECIPES[plan.cell.op], plan.knobs["source"]
    built = (recipe.scenario_of(plan) or recipe).build(sized, choices)
    case, template = (built, None) if isinstance(built, Case) else (built.node, built)
    if plan.knobs["kind"] == "invalid":
        case = _if_judgeable(recipe.flawed(case, choices), case)
    elif plan.knobs["kind"] == "unspecified" and choices.one_in(3):
        case = _if_judgeable(invalid.doubtful(case, choices), case)
    # The first input is always a feed: a node with none is folded and never meets its kernel.
    sources: list[Source] = ["feed"]
    sources += [choices.pick(SOURCES) if source == "mixed" else source for _ in case.inputs[1:]]
    case = replace(case, sources=case.sources or tuple(sources), symbolic=plan.knobs["symbolic"])
    return Form(plan, case, fillings, template)


def _if_judgeable(changed: Case, original: Case) -> Case:
    """A wild setting can ask for an output past the limits."""
    try:
        evaluate(changed)
    except CaseError:
        return original
    return changed


@st.composite
def forms(draw: st.DrawFn, plan: Plan) -> Form:
    return draw_form(plan, Drawn(draw))
