"""Concat."""

from reference.case import Case
from reference.kit.operator import Plain
from reference.kit.roles import Table
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import long_axes, parts, tables
from strategies.generic.growth import INPUT, LONG, MANY, OUTPUT, Growths, of_table
from strategies.plans import Plan
from strategies.recipe import Recipe


def build(plan: Plan, choices: Choices) -> Case:
    lengths = shapes.planned(plan, choices) or [1]
    axis = choices.integer(0, len(lengths) - 1)
    pieces = parts.lengths(plan, lengths[axis], choices)
    if "shape" in plan.knobs:
        pieces[0] = lengths[axis]
    lengths[axis] = sum(pieces)
    lengths = shapes.fit(lengths, 4 * shapes.BANDS["large"], keep=[axis])
    return tables.assembled(plan, list(map(Plain, lengths)), choices, axis, parts=pieces)


def build_along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    table = parts.with_a_long_part(table, choices, are_halves=False)
    return tables.assembled(plan, table.rows, choices, table.axis, parts=table.parts)


_PLAINEST = Table((Plain(2), Plain(3)), (1,), parts=(1, 2))
_HUGE: Growths = {
    OUTPUT: of_table(parts.halved),
    **dict.fromkeys((INPUT, MANY, LONG), of_table(parts.lopsided)),
}
RECIPES = (
    Recipe(
        "Concat",
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST),
        parts.traits,
        own_knobs=parts.KNOBS,
        scenarios=long_axes.scenarios(build_along),
        huge=_HUGE,
    ),
)
