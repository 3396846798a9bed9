"""What an operator's module in strategies/ops provides."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import Array
from reference.graph.evaluation import evaluate
from reference.kit.operator import Node
from reference.schema import violation
from reference.traits import Checklist, Setting
from strategies.choices import Choices
from strategies.generic import contents, dimensions, edits, growth, invalid, tables
from strategies.plans import Knobs, Plan, generic_knobs
from strategies.scenario import Build, Fill, Scenario


def never(settings: Mapping[str, Any]) -> bool:
    """For an operator that is defined under all settings, on scalars too."""
    return False


def ruling_out(absent: Mapping[str, Container[Setting]]) -> Callable[[Mapping[str, Any]], bool]:
    """For an operator that has no defined case with one of these values of a setting."""
    return lambda settings: any(settings[name] in absent[name] for name in absent.keys() & settings)


@dataclass(frozen=True)
class Recipe:
    """The defaults serve any operator that is a table of rows."""

    op: str
    # A case as planned, whose data has only its shape and type so far.
    build: Build = tables.of_any_shape
    # The case of a cell that a runtime is likeliest to run.
    plainest: Callable[[Cell], Case] = tables.plain_matrix
    # The traits of a valid node that its roles do not give it.
    traits: Callable[[Node[Any]], Checklist] = lambda node: Checklist()
    # For a trait, the ones that go without saying.
    implies: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # These add to the generic knobs, or replace them.
    own_knobs: Knobs = field(default_factory=dict)
    # `check` has their cases after the ordinary ones, in this order.
    scenarios: Mapping[str, Scenario] = field(default_factory=dict)

    # The generic traits that say nothing beside the operator's others.
    unnamed: tuple[str, ...] = field(default=(), kw_only=True)

    fill: Fill = contents.fill
    flawed: Callable[[Case, Choices], Case] = invalid.flawed
    smaller: Callable[[Case], Iterator[Case]] = edits.smaller
    nearby: Callable[[Case], Iterator[Case]] = edits.nearby
    other_ranks: Callable[[Case], Iterator[Case]] = edits.other_ranks

    # For coverage: further settings, each with its values and how a node shows it, and whether no
    # defined case has these settings together.
    covers: Mapping[str, tuple[tuple[Setting, ...], Callable[[Node[Any]], Setting]]] = field(
        default_factory=dict
    )
    is_impossible: Callable[[Mapping[str, Any]], bool] = lambda settings: settings.get("rank") == 0

    # For `--huge`: a case for each way in which its indices can grow, and what an input repeats.
    huge: growth.Growths = field(default_factory=dict)
    pattern: Callable[[Case, int], Array] = growth.pattern

    # How many forms and graphs `check` has for each cell, and the operator's share of a search.
    per_cell: int = 24
    graphs_per_cell: int = field(default=3, kw_only=True)
    share: float = 0.3

    @cached_property
    def knobs(self) -> Knobs:
        return {**generic_knobs(self.op), **self.own_knobs}

    @cached_property
    def all_knobs(self) -> Knobs:
        """With the knob that chooses a scenario or none, and the scenarios' own."""
        if not self.scenarios:
            return self.knobs
        weights = {"": 100, **{name: each.weight for name, each in self.scenarios.items()}}
        own = {k: options for each in self.scenarios.values() for k, options in each.knobs.items()}
        return {**self.knobs, "scenario": weights, **own}

    def scenario_of(self, plan: Plan) -> Scenario | None:
        is_defined = plan.knobs["kind"] == "defined"
        return self.scenarios.get(plan.knobs.get("scenario", "")) if is_defined else None


def with_dimensions(op: str, **parts: Any) -> Recipe:
    """That of an operator whose shapes have named dimensions, with further parts."""
    usual = Recipe(
        op,
        traits=dimensions.traits,
        flawed=dimensions.flawed,
        smaller=dimensions.smaller,
        nearby=dimensions.nearby,
        other_ranks=dimensions.other_ranks,
    )
    return replace(usual, **parts)


def mending(recipe: Recipe, mend: Callable[[Case], Iterator[Case]]) -> Recipe:
    """For inputs that belong together in a way that no role says. `mend` gets each edit of a valid
    case, and gives the ways in which the rest of the case can follow."""

    def mended(edits: Callable[[Case], Iterator[Case]], case: Case) -> Iterator[Case]:
        is_valid = evaluate(case).kind != "invalid"
        for each in edits(case):
            yield from mend(each) if is_valid and not violation(each) else [each]

    names = ("smaller", "nearby", "other_ranks")
    edits: dict[str, Any] = {name: partial(mended, getattr(recipe, name)) for name in names}
    return replace(recipe, **edits)
