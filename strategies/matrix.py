"""The fixed cases of `check`."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from reference.case import Case
from reference.cells import Cell
from reference.registry import DEFAULT_OPERATORS
from reference.scope import version
from strategies.choices import Choices, Seeded
from strategies.forms import draw_form
from strategies.ops import RECIPES
from strategies.plans import Knobs, Plan, in_proportion

# How many batches a cell gets if it is not one of the thorough ones.
FEW_BATCHES = 4

_CASES_PER_FORM = {"tiny": 2, "small": 2}
_CASES_FOR_A_RERUN, _FORMS_PER_SIBLING = 3, 8
_CASES_PER_SCENARIO = 2
_OF_A_SCENARIO = {"kind": "defined", "size": "small", "empty": "no"}


def thorough(cells: Iterable[Cell]) -> set[Cell]:
    """Those that get the full set of cases: the first of each schema version, type and mode.

    Runtimes register a kernel for a version, so the other opsets need only show that it is there.
    The default operators get the full set everywhere, as users' baselines expect.
    """
    first: dict[Cell, Cell] = {}
    for cell in sorted(cells):
        is_default = cell.op in DEFAULT_OPERATORS
        first.setdefault(
            cell if is_default else cell._replace(opset=version(cell.op, cell.opset)), cell
        )
    return set(first.values())


def batches(cell: Cell) -> Iterator[list[Case]]:
    """The cell's plainest case, then groups of cases that share a model.

    Baselines hold a digest of the first part of this list, so new cases belong at its end.
    """
    yield from ordinary_batches(cell)
    yield from scenario_batches(cell)


def _spread(knobs: Knobs, count: int, choices: Choices) -> dict[str, list[Any]]:
    """Options in proportion to their weights, so that `count` plans have all the common ones."""
    return {
        knob: choices.shuffled(in_proportion(weights, count, choices.integer(0, 99) / 100))
        for knob, weights in knobs.items()
    }


def ordinary_batches(cell: Cell) -> Iterator[list[Case]]:
    recipe, choices = RECIPES[cell.op], Seeded(_seed(str(cell)))
    yield [recipe.plainest(cell)]
    options = _spread(recipe.knobs, recipe.per_cell, choices)
    for number in range(recipe.per_cell):
        plan = Plan(cell, {knob: each[number] for knob, each in options.items()})
        form = draw_form(plan, Seeded(_seed(f"{cell} {number}")))
        count = _CASES_FOR_A_RERUN if form.is_open else _CASES_PER_FORM.get(plan.knobs["size"], 1)
        yield form.cases(count, _seed(f"{number} {cell}"))
        if number % _FORMS_PER_SIBLING == 0:
            yield from (each.cases(1) for each in form.siblings(choices, [cell]))


def scenario_batches(cell: Cell) -> Iterator[list[Case]]:
    recipe = RECIPES[cell.op]
    if recipe.is_impossible(cell._asdict()):
        return
    for name, scenario in recipe.scenarios.items():
        choices = Seeded(_seed(f"{name} in {cell}"))
        for group in scenario.groups(cell):
            options = _spread({**recipe.knobs, **scenario.knobs}, len(group), choices)
            for number, fixed in enumerate(group):
                knobs = {knob: each[number] for knob, each in options.items()}
                plan = Plan(cell, {**knobs, **_OF_A_SCENARIO, "scenario": name, **fixed})
                yield draw_form(plan, choices).cases(_CASES_PER_SCENARIO, choices.integer(0, 2**31))


def _seed(name: str) -> int:
    return zlib.crc32(name.encode())
