"""Compress."""

from reference.case import Case
from reference.kit import Node
from reference.ops.compress import Sieve, reach
from reference.roles import Table
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import growth, numbers, tables
from strategies.generic.growth import INPUT, LONG, MANY, OUTPUT, Growths, of_table
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe

KNOBS: Knobs = {
    "flat": {0: 3, 1: 1},
    "covered": {"all": 6, "most": 2, "some": 2},
    **numbers.MASK_KNOBS,
}


def build(plan: Plan, choices: Choices) -> Case:
    lengths = shapes.planned(plan, choices) or [1]
    axis, rows = shapes.axis_of(choices, lengths), list(map(Sieve, lengths))
    rows[axis] = Sieve(lengths[axis], is_flat=plan.knobs["flat"])
    count = reach(Table(tuple(rows), (axis,)))
    short_by = {"all": 0, "most": 1, "some": choices.integer(1, count)}[plan.knobs["covered"]]
    if plan.knobs["kind"] == "unspecified":
        short_by = -choices.integer(1, 3)
    rows[axis] = rows[axis]._replace(short_by=short_by)
    return tables.assembled(plan, rows, choices, axis)


def traits(node: Node[Sieve]) -> Checklist:
    own, condition = node.rows[node.axis], node.case.tensor(1)
    return Checklist(
        structural={"no axis": own.is_flat, "a condition shorter than its axis": own.short_by > 0},
        notable={"nothing selected": not condition.any()},
        incidental={"something dropped": not condition.all()},
    )


def _sieving(axis: int) -> growth.Build:
    return of_table(lambda *lengths: Table(tuple(map(Sieve, lengths)), (axis,)), ["axis"])


_HUGE: Growths = {OUTPUT: _sieving(0), INPUT: _sieving(1), MANY: _sieving(2), LONG: _sieving(0)}
_PLAINEST = Table((Sieve(3), Sieve(2)), (0,))
RECIPES = (
    Recipe(
        "Compress",
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST),
        traits,
        own_knobs=KNOBS,
        fill=numbers.with_condition,
        huge=_HUGE,
    ),
)
