"""GatherElements."""

import math

from reference.case import Case
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.ops.gather_elements import Pick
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
    "along": {"same": 2, "one": 2, "fewer": 2, "more": 2, "short data": 2},
    "across": {"same": 3, "shorter": 2},
    "empty": {"no": 90, "input": 5, "indices": 5},
}


def rows_of(plan: Plan, choices: Choices) -> tuple[list[Pick], int]:
    """The rows, and the axis."""
    lengths = shapes.planned(plan, choices) or [1]
    rows = [Pick(length, length) for length in lengths]
    if plan.knobs["across"] == "shorter":
        rows = [Pick(n, n - choices.integer(0, min(n - 1, 2))) for n in lengths]
    axis = choices.integer(0, len(rows) - 1)
    length, along = lengths[axis], plan.knobs["along"]
    if along == "short data":
        rows[axis] = Pick(choices.integer(1, 4), length)
    elif along == "more" and math.prod(lengths) <= shapes.BANDS["medium"]:
        rows[axis] = Pick(length, length + choices.integer(1, length + 2) if length else 0)
    elif along != "same":
        rows[axis] = Pick(length, min(1 if along == "one" else choices.integer(1, length), length))
    if plan.knobs["empty"] == "indices":
        at = choices.integer(0, len(rows) - 1)
        rows[at] = Pick(rows[at].length, 0)
    return rows, axis


def build(plan: Plan, choices: Choices) -> Case:
    rows, axis = rows_of(plan, choices)
    return tables.assembled(plan, rows, choices, axis)


def build_along(plan: Plan, table: Table[Plain], choices: Choices, spare: int = 0) -> Case:
    """The data's axis has `spare` places more than there are indices along it."""
    rows = [Pick(n + spare * (at == table.axis), n) for at, (n,) in enumerate(table.rows)]
    return tables.assembled(plan, rows, choices, table.axis)


def traits(node: Node[Pick]) -> Checklist:
    length, picked = node.rows[node.axis]
    others = [row for axis, row in enumerate(node.rows) if axis != node.axis]
    return Checklist(
        structural={"indices shorter on another axis": any(r.picked < r.length for r in others)},
        notable={"more indices than the axis is long": picked > length},
        incidental={"fewer indices than the axis is long": picked < length},
    )


PLAINEST = Table((Pick(2, 2), Pick(3, 3)), (0,))
# An output has an index for each element, so those are narrow where it is huge.
_HUGE: Growths = {
    OUTPUT: of_table(lambda rows, n: Table((Pick(FEW, rows), Pick(n, n)), (0,)), (), "int32"),
    INPUT: of_table(lambda rows, n: Table((Pick(rows, FEW), Pick(n, n)), (0,))),
    MANY: of_table(lambda *some: Table(tuple(map(Pick, some, some)), (2,)), (), "int32"),
    LONG: of_table(lambda n: Table((Pick(n, growth.period(1)),), (0,))),
}
RECIPES = (
    Recipe(
        "GatherElements",
        build,
        plainest=lambda cell: tables.plain_case(cell, PLAINEST),
        traits=traits,
        own_knobs=KNOBS,
        scenarios=long_axes.scenarios(build_along),
        huge=_HUGE,
    ),
)
