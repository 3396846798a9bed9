"""Trilu."""

import math

from reference.case import Case
from reference.cells import Cell
from reference.kit.operator import Node
from reference.kit.roles import Table
from reference.ops.trilu import Side
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import tables
from strategies.generic.growth import (
    INPUT,
    LONG,
    MANY,
    Growths,
    blank,
    of_table,
    on_all_axes,
)
from strategies.plans import Knobs, Plan, ranks_from
from strategies.recipe import Recipe, ruling_out

KNOBS: Knobs = {
    "rank": ranks_from(2),
    "k": {"omitted": 1, "given": 5},
    "diagonal": {"near": 4, "inside": 3, "corner": 3, "extreme": 2},
    "square": {False: 3, True: 1},
}


def build(plan: Plan, choices: Choices) -> Case:
    lengths = shapes.planned(plan, choices)
    *batch, height, width = [1] * (2 - len(lengths)) + lengths
    if plan.knobs["square"] and height * width and "shape" not in plan.knobs:
        height = width = math.isqrt(height * width)
    k = {
        "near": choices.integer(-2, 2),
        "inside": choices.integer(-height, width),
        "corner": choices.pick((width, -height)) + choices.integer(-2, 2),
        "extreme": shapes.signed(choices, choices.pick(shapes.EXTREMES)),
    }[plan.knobs["diagonal"]]
    return tables.assembled(plan, [*map(Side, (*batch, height)), Side(width, k)], choices)


def traits(node: Node[Side]) -> Checklist:
    (height, _), (width, k) = (Side(1), Side(1), *node.rows)[-2:]
    return Checklist(
        structural={"a k of 2^31 - 1 or more": abs(k) >= 2**31 - 1},
        notable={"a negative k": k < 0, "a k outside the matrix": not -height < k < width and k},
        incidental={
            "a positive k": k > 0,
            "more rows than columns": height > width,
            "more columns than rows": width > height,
            "a batch": node.data.size > height * width,
        },
    )


def _lower(cell: Cell, *lengths: int) -> Case:
    """An upper triangle ends in zeros, as does an output that was never written."""
    return blank(cell, on_all_axes(*map(Side, lengths))).with_attributes(upper=0)


_HUGE: Growths = {
    INPUT: _lower,
    MANY: _lower,
    LONG: of_table(lambda n: on_all_axes(Side(2), Side(n, 1)), ["k"]),
}
_PLAINEST = Table((Side(2), Side(3)), (0, 1))
RECIPES = (
    Recipe(
        "Trilu",
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST),
        traits,
        own_knobs=KNOBS,
        huge=_HUGE,
        is_impossible=ruling_out({"type": ["string"]}),
    ),
)
