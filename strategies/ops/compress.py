"""Compress."""

from reference.case import Case
from reference.dtypes import Array
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.ops.compress import Sieve, reach
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import growth, long_axes, numbers, tables
from strategies.generic.growth import INPUT, LONG, MANY, OUTPUT, Growths, of_table
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe
from strategies.values import Filling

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


def build_along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    is_flat = int(plan.knobs["flat"] and len(table.rows) == 1)
    rows = [Sieve(row.length, is_flat=is_flat) for row in table.rows]
    return tables.assembled(plan, rows, choices, table.axis)


def fill_along(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """The ends are kept and dropped in turn."""
    if index == 0:
        return long_axes.distinct(plan, case, index, filling)
    return long_axes.mask(plan, case.tensor(index).shape, filling)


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
        scenarios=long_axes.scenarios(build_along, fill_along),
        fill=numbers.with_condition,
        huge=_HUGE,
    ),
)
