"""TopK."""

from reference.case import Case
from reference.kit import Node
from reference.ops.top_k import Line
from reference.roles import Table
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import numbers, tables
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
        fill=numbers.ordered,
    ),
)
