"""The fixed cases of `check`."""

import zlib
from collections.abc import Callable, Mapping
from functools import partial
from random import Random
from typing import Any

from reference.case import Case
from reference.cells import Cell
from strategies.choices import Choices, seeded
from strategies.families import FAMILIES
from strategies.forms import draft
from strategies.recipe import Plan, in_proportion

_VARIANTS = {"tiny": 2, "small": 2}


def batches(cell: Cell) -> list[Callable[[], list[Case]]]:
    """The cell's plainest case, then groups of cases that share a model, built on demand."""
    family = FAMILIES[cell.op]
    choices = _choices(str(cell))
    hands = {knob: _deal(each, family.per_cell, choices) for knob, each in family.knobs.items()}

    def batch(number: int) -> list[Case]:
        plan = Plan(cell, {knob: hand[number] for knob, hand in hands.items()})
        structure = draft(plan, _choices(f"{cell} {number}"))
        return structure.cases(_VARIANTS.get(plan.knobs["size"], 1))

    return [lambda: [family.plainest(cell)], *(partial(batch, n) for n in range(family.per_cell))]


def _choices(name: str) -> Choices:
    return seeded(Random(zlib.crc32(name.encode())))


def _deal(weights: Mapping[Any, float], count: int, choices: Choices) -> list[Any]:
    """Options in proportion to their weights, so that each cell gets all of the common ones."""
    return choices.shuffled(in_proportion(weights, count, choices.integer(0, 999) / 1000))
