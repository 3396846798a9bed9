"""From a plan to cases: first a form, which is a case without its values, and then the values."""

from dataclasses import dataclass, replace

from hypothesis import strategies as st

from reference.case import SOURCES, Case, CaseError, Source
from reference.dtypes import dtype_of
from reference.graph import evaluate
from reference.ops import OPERATORS
from reference.roles import Values
from strategies import shapes
from strategies.choices import Choices, Drawn, Seeded
from strategies.generic import invalid
from strategies.ops import RECIPES
from strategies.plans import Plan
from strategies.values import Filling, draw_filling


@dataclass(frozen=True)
class Form:
    """`fillings` give the first case's values: one for its first input, and one for the rest."""

    plan: Plan
    blank: Case
    fillings: tuple[Filling, Filling]

    def cases(self, count: int, seed: int = 0) -> list[Case]:
        """Cases that differ only in their feeds, so that a runtime can load one model for all."""
        case, fillings, choices = self.blank, self.fillings, Seeded(seed)
        fill = RECIPES[case.op].fill
        indices = [index for index, _, _ in OPERATORS[case.op].inputs(case, Values)]
        result: list[Case] = []
        for _ in range(count):
            if result:
                fillings = _fillings(self.plan, choices)
                indices = [index for index in indices if case.source(index) == "feed"]
            filled = {i: fill(self.plan, case, i, fillings[min(i, 1)]) for i in indices}
            case = case.with_inputs(filled)
            result.append(case)
        return result


def _fillings(plan: Plan, choices: Choices) -> tuple[Filling, Filling]:
    dtype = dtype_of(plan.cell.type)
    return draw_filling(choices, dtype), draw_filling(choices, dtype)


def draw_form(plan: Plan, choices: Choices) -> Form:
    # What is drawn first keeps its place in Hypothesis' record while the rank shrinks.
    sized = plan.with_knobs(size=choices.pick(shapes.SIZES[plan.knobs["size"]]))
    fillings = _fillings(plan, choices)
    recipe, source = RECIPES[plan.cell.op], plan.knobs["source"]
    case = recipe.build(sized, choices)
    if plan.knobs["kind"] == "invalid":
        case = _if_judgeable(recipe.flawed(case, choices), case)
    elif plan.knobs["kind"] == "unspecified" and choices.one_in(3):
        case = _if_judgeable(invalid.doubtful(case, choices), case)
    # The first input is always a feed: a node with none is folded and never meets its kernel.
    sources: list[Source] = ["feed"]
    sources += [choices.pick(SOURCES) if source == "mixed" else source for _ in case.inputs[1:]]
    case = replace(case, sources=case.sources or tuple(sources), symbolic=plan.knobs["symbolic"])
    return Form(plan, case, fillings)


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
