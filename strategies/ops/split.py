"""Split."""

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
    axis, is_listed = shapes.axis_of(choices, lengths), plan.knobs["split"] == "given"
    pieces = parts.lengths(plan, lengths[axis], choices)
    if not is_listed and plan.knobs["kind"] != "unspecified":
        # Only such a length leaves something for the last part.
        size = max(-(-sum(pieces) // len(pieces)), 1)
        shortfall = choices.integer(0, min(size, len(pieces)) - 1) * (plan.cell.opset >= 18)
        pieces = [size] * (len(pieces) - 1) + [size - shortfall]
    lengths[axis] = sum(pieces)
    lengths = shapes.fit(lengths, 4 * shapes.BANDS["large"], keep=[axis])
    plan = plan.with_knobs(num_outputs="omitted" if is_listed else "given")
    return tables.assembled(plan, list(map(Plain, lengths)), choices, axis, parts=pieces)


def build_along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    is_listed = plan.knobs["split"] == "given"
    table = parts.with_a_long_part(table, choices, are_halves=not is_listed)
    plan = plan.with_knobs(num_outputs="omitted" if is_listed else "given")
    return tables.assembled(plan, table.rows, choices, table.axis, parts=table.parts)


_PLAINEST = Table((Plain(2), Plain(4)), (1,), parts=(2, 2))
_HUGE: Growths = {
    INPUT: of_table(parts.halved, ["split"]),
    **dict.fromkeys((OUTPUT, MANY, LONG), of_table(parts.lopsided, ["split"])),
}
RECIPES = (
    Recipe(
        "Split",
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST, ["split"]),
        parts.traits,
        own_knobs={**parts.KNOBS, "split": {"given": 3, "omitted": 2}},
        scenarios=long_axes.scenarios(build_along),
        huge=_HUGE,
    ),
)
