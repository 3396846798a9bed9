"""Gather."""

from reference.case import MAX_RANK, Case, nominal_size
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.ops.gather import OF_INDICES, Owned
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import growth, long_axes, tables
from strategies.generic.growth import (
    FEW,
    INPUT,
    LONG,
    MANY,
    OUTPUT,
    Growths,
    of_table,
)
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe

KNOBS: Knobs = {
    "index rank": {1: 8, 0: 3, 2: 4, 3: 1, 5: 0.5},
    "bulk": {"data": 3, "indices": 2, "both": 1},
    "empty": {"no": 90, "input": 5, "indices": 5},
}


def build(plan: Plan, choices: Choices) -> Case:
    lengths, bulk = shapes.planned(plan, choices) or [1], plan.knobs["bulk"]
    axis = choices.integer(0, len(lengths) - 1)
    rank = min(plan.knobs["index rank"], MAX_RANK + 1 - len(lengths))
    size = choices.pick(shapes.SIZES["tiny"]) if bulk == "data" else plan.knobs["size"]
    picks = shapes.shape(choices, rank, size)
    if bulk == "indices" and "shape" not in plan.knobs:
        lengths = shapes.fit(lengths, choices.pick((4, 16, 64)))
    slice_size = nominal_size(n for at, n in enumerate(lengths) if at != axis)
    picks = shapes.fit(picks, max(4 * shapes.BANDS["large"] // slice_size, 1))
    if picks and (plan.knobs["empty"] == "indices" or not lengths[axis]):
        picks[choices.integer(0, rank - 1)] = 0
    rows = [*map(Owned, lengths), *(Owned(length, OF_INDICES) for length in picks)]
    return tables.assembled(plan, rows, choices, axis)


def build_along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    """There are as many indices as the axis has places."""
    rows = [
        *(Owned(row.length) for row in table.rows),
        Owned(table.rows[table.axis].length, OF_INDICES),
    ]
    return tables.assembled(plan, rows, choices, table.axis)


def traits(node: Node[Owned]) -> Checklist:
    picks = node.case.tensor(1)
    return Checklist(
        notable={"a scalar index": picks.ndim == 0, "indices with several axes": picks.ndim > 1},
        incidental={"several indices": picks.size > 1, "an axis before it": node.axis > 0},
    )


def _picking(count: int, axis: int, *lengths: int) -> Table[Owned]:
    return Table((*map(Owned, lengths), Owned(count, OF_INDICES)), (axis,))


_HUGE: Growths = {
    OUTPUT: of_table(lambda rows, n: _picking(rows, 0, FEW, n)),
    INPUT: of_table(lambda rows, n: _picking(FEW, 0, rows, n)),
    MANY: of_table(lambda *some: _picking(some[2], 2, *some)),
    LONG: of_table(lambda n: _picking(growth.period(1), 0, n)),
}
_PLAINEST = Table((Owned(3), Owned(2), Owned(2, OF_INDICES)), (0,))
RECIPES = (
    Recipe(
        "Gather",
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST),
        traits,
        own_knobs=KNOBS,
        scenarios=long_axes.scenarios(build_along),
        huge=_HUGE,
    ),
)
