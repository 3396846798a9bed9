"""Tile."""

from reference.case import Case, nominal_size
from reference.kit.operator import Node
from reference.kit.roles import Table
from reference.ops.tile import Copies
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import tables
from strategies.generic.growth import (
    FEW,
    INPUT,
    LONG,
    MANY,
    OUTPUT,
    Growths,
    alternating,
    of_table,
    on_all_axes,
)
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe

# Runtimes copy whole blocks where only the outer axes repeat.
KNOBS: Knobs = {
    "tiled": {"one": 4, "some": 3, "all": 2, "first": 2},
    "bulk": {"input": 3, "repeats": 2},
    "empty": {"no": 90, "input": 5, "repeat": 5},
}


def build(plan: Plan, choices: Choices) -> Case:
    lengths, tiled = shapes.planned(plan, choices, is_dense=choices.one_in(3)), plan.knobs["tiled"]
    rows = list(map(Copies, lengths))
    focus = 0 if tiled == "first" else choices.integer(0, len(rows) - 1)
    size = nominal_size(lengths)
    for axis, length in enumerate(lengths):
        is_tiled = axis == focus or tiled == "all" or (tiled == "some" and choices.one_in(2))
        if plan.knobs["bulk"] == "repeats" and length == max(lengths) and length > 3:
            kept = choices.integer(1, 3)
            rows[axis] = Copies(kept, length // kept)
        elif is_tiled and size <= shapes.BANDS["large"] * 2:
            rows[axis] = Copies(length, choices.pick((2, 3, 2, 4)))
            size *= rows[axis].repeat
    if plan.knobs["empty"] == "repeat" and rows:
        rows[focus] = Copies(lengths[focus], 0)
    return tables.assembled(plan, rows, choices)


def traits(node: Node[Copies]) -> Checklist:
    tiled = [axis for axis, row in enumerate(node.rows) if row.repeat > 1]
    return Checklist(
        structural={"a repeat of 0": any(row.repeat == 0 for row in node.rows)},
        incidental={
            "a repeat above 1": tiled,
            "a repeat on the last axis": len(node.rows) - 1 in tiled,
            "a repeat on an outer axis": any(axis < len(node.rows) - 1 for axis in tiled),
            "repeats on two axes": len(tiled) > 1,
        },
    )


_PLAINEST = Table((Copies(2), Copies(3, 2)), (0, 1))
_HUGE: Growths = {
    OUTPUT: of_table(lambda rows, n: on_all_axes(Copies(3, rows), Copies(n, 2))),
    INPUT: of_table(lambda rows, n: on_all_axes(Copies(rows), Copies(n, 2))),
    MANY: of_table(alternating(Copies, lambda n: Copies(2, n // 2))),
    LONG: of_table(lambda n: on_all_axes(Copies(FEW, n))),
}
RECIPES = (
    Recipe(
        "Tile",
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST),
        traits,
        own_knobs=KNOBS,
        huge=_HUGE,
    ),
)
