"""TopK."""

from reference.case import Case
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.ops.top_k import Line
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import long_axes, numbers, tables
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe

# Runtimes choose a scan, a heap, a partition or a whole sort by k and its share of the axis.
KNOBS: Knobs = {"k": {"one": 2, "few": 3, "some": 3, "all": 2}, **numbers.ORDER_KNOBS}


def build(plan: Plan, choices: Choices) -> Case:
    lengths = shapes.planned(plan, choices) or [1]
    axis = shapes.axis_of(choices, lengths)
    length = lengths[axis]
    low, high = {"one": (1, 1), "few": (2, 5), "some": (1, length), "all": (length, length)}[
        plan.knobs["k"]
    ]
    k = (
        0
        if plan.knobs["kind"] == "unspecified" and choices.one_in(3)
        else choices.integer(low, high)
    )
    rows = [Line(each) for each in lengths]
    rows[axis] = Line(length, min(k, length))
    return tables.assembled(plan, rows, choices, axis)


def build_along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    """k leaves out at least half of the axis, since to sort all of it is not to select."""
    rows, half = [Line(row.length) for row in table.rows], table.rows[table.axis].length // 2
    low, high = {"one": (1, 1), "few": (2, 5), "some": (6, 64), "all": (half, half)}[
        plan.knobs["k"]
    ]
    rows[table.axis] = rows[table.axis]._replace(k=min(choices.integer(low, high), half))
    return tables.assembled(plan, rows, choices, table.axis)


def traits(node: Node[Line]) -> Checklist:
    length, k = node.rows[node.axis]
    return Checklist(
        notable={"equal values on the axis": numbers.has_ties(node.data, node.axis)},
        incidental={"k above 1": k > 1, "k below the axis's length": k < length},
    )


_PLAINEST = Table((Line(2), Line(3, 2)), (-1,))
RECIPES = (
    Recipe(
        "TopK",
        build,
        plainest=lambda cell: tables.plain_case(cell, _PLAINEST),
        traits=traits,
        own_knobs=KNOBS,
        scenarios=long_axes.scenarios(build_along, long_axes.extremes),
        fill=numbers.ordered,
    ),
)
