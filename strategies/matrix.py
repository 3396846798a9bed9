"""The fixed cases of `check`."""

import zlib
from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from reference.case import Case
from reference.cells import Cell
from strategies.choices import Choices, seeded
from strategies.drawing import draft
from strategies.families import FAMILIES
from strategies.family import Plan, in_proportion

_VARIANTS = {"tiny": 2, "small": 2}


def batches(cell: Cell) -> Iterator[list[Case]]:
    """The cell's plainest case, and then groups of cases that each share a model."""
    family = FAMILIES[cell.op]
    yield [family.plainest(cell)]
    choices = seeded(Random(zlib.crc32(str(cell).encode())))
    hands = {knob: _deal(each, family.per_cell, choices) for knob, each in family.knobs.items()}
    for number in range(family.per_cell):
        plan = Plan(cell, {knob: hand[number] for knob, hand in hands.items()})
        yield draft(plan, choices).cases(_VARIANTS.get(plan.knobs["size"], 1))


def _deal(weights: Mapping[Any, float], count: int, choices: Choices) -> list[Any]:
    """Options in proportion to their weights, so that each cell gets all of the common ones."""
    return choices.shuffled(in_proportion(weights, count, choices.integer(0, 999) / 1000))
