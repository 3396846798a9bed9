"""Slice."""

from functools import partial

from reference.case import Case
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.ops.slice import Cut, differs_from_numpy, whole
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import contents, long_axes, tables
from strategies.generic.growth import (
    FEW,
    INPUT,
    LONG,
    MANY,
    Growths,
    alternating,
    of_table,
    on_all_axes,
)
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe
from strategies.scenario import Scenario

KNOBS: Knobs = {
    "steps": {"omitted": 1, "given": 3},
    "bounds": {"inside": 5, "around": 3, "extreme": 2},
    "sliced": {"one": 2, "some": 2, "all": 1},
}


def _cut(plan: Plan, length: int, choices: Choices) -> Cut:
    bounds = plan.knobs["bounds"]
    step = 1 if plan.knobs["steps"] == "omitted" else choices.pick((1, -1, 2, -2, 3, -3, 1, -1))
    if plan.knobs["steps"] == "given" and choices.one_in(6):
        large = shapes.EXTREMES if bounds == "extreme" else (length + 1, max(length - 1, 1), 5, 16)
        step = shapes.signed(choices, choices.pick(large))
    # Little is cut from either end, so that most of a large axis reaches the output.
    low = choices.integer(0, choices.pick((min(2, length - 1), length - 1)))
    high = length - choices.integer(0, choices.pick((min(2, length - low), length - low)))
    ends = [low, high] if step > 0 else [high - 1, low - 1 if low else -length - 1]
    for side, end in enumerate(ends):
        if bounds == "inside" or choices.one_in(2):
            ends[side] = end - length if 0 <= end < length and choices.one_in(3) else end
        else:
            around = (length, length - 1, length + 1, 2 * length + 3, 0)
            ends[side] = shapes.signed(
                choices, choices.pick(around if bounds == "around" else shapes.EXTREMES)
            )
    return Cut(length, ends[0], ends[1], step)


def build(plan: Plan, choices: Choices) -> Case:
    lengths, sliced = shapes.planned(plan, choices), plan.knobs["sliced"]
    focus = choices.integer(0, len(lengths) - 1)
    rows = [whole(length) for length in lengths]
    for axis, length in enumerate(lengths):
        if axis == focus:
            rows[axis] = _cut(plan, length, choices)
        elif sliced == "all" or (sliced == "some" and choices.one_in(2)):
            rows[axis] = _cut(plan.with_knobs(bounds="inside"), length, choices)
    return tables.assembled(plan, rows, choices)


def build_along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    """The table is that of the output, which reaches one end of the data's axis or both."""
    rows, n = [whole(row.length) for row in table.rows], table.rows[table.axis].length
    cuts = [Cut(n + 2, 2, n + 2), Cut(n + 2, 0, n)]
    if plan.knobs["steps"] == "given":
        cuts += [_backwards(n), Cut(2 * n - 1, 0, 2 * n, 2)]
    rows[table.axis] = choices.pick(cuts)
    return tables.assembled(plan, rows, choices)


def build_from_below(plan: Plan, choices: Choices) -> Case:
    """The text clamps such a start to the first element, and NumPy to before it."""
    rows = [whole(length) for length in shapes.planned(plan, choices) or [1]]
    axis = choices.integer(0, len(rows) - 1)
    length = rows[axis].length
    start, end = (-1 - choices.pick((length, 2 * length, *shapes.EXTREMES[:2])) for _ in range(2))
    rows[axis] = Cut(length, start, end, -choices.integer(1, 3))
    return tables.assembled(plan.with_knobs(steps="given"), rows, choices)


def traits(node: Node[Cut]) -> Checklist:
    numbers = [number for row in node.rows for number in row[1:]]
    bounds = [(bound, row.length) for row in node.rows for bound in (row.start, row.end)]
    return Checklist(
        structural={
            "a negative step": any(row.step < 0 for row in node.rows),
            "a backward start below the axis": differs_from_numpy(node),
            "a bound or step of 2^31 - 1 or more": any(abs(n) >= 2**31 - 1 for n in numbers),
            "an empty output": not all(range(r.length)[r.clamped] for r in node.rows if r.step),
        },
        notable={
            "a step beyond 1": any(abs(row.step) > 1 for row in node.rows),
            "a bound outside the axis": any(abs(bound) > length for bound, length in bounds),
        },
        incidental={"a negative bound": any(bound < 0 for bound, _ in bounds)},
    )


def _backwards(length: int, step: int = -1) -> Cut:
    return Cut(length, -1, -length - 1, step)


_stepping = partial(of_table, optional=["axes", "steps"])
_HUGE: Growths = {
    INPUT: _stepping(lambda rows, n: on_all_axes(_backwards(rows, -FEW), _backwards(n, -2))),
    MANY: _stepping(alternating(_backwards, lambda n: Cut(n, 1, n))),
    LONG: _stepping(lambda n: on_all_axes(Cut(n, 3, n))),
}
_PLAINEST = Table((whole(2), Cut(3, 1, 3)), (0, 1))
RECIPES = (
    Recipe(
        "Slice",
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST),
        traits,
        own_knobs=KNOBS,
        scenarios={
            **long_axes.scenarios(build_along),
            "a backward start below the axis": Scenario(build_from_below, contents.fill),
        },
        huge=_HUGE,
    ),
)
