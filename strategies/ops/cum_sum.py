"""CumSum."""

from reference.case import Case
from reference.dtypes import Array
from reference.kit.operator import Node, Plain
from reference.traits import Checklist
from strategies.generic import contents, long_axes, numbers, tables
from strategies.plans import Plan
from strategies.recipe import Recipe
from strategies.values import Filling


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data, node = contents.fill(plan, case, index, filling), contents.node_of(case)
    return numbers.addable(plan, data, node.rows[node.axis].length if node else 1, filling)


def traits(node: Node[Plain]) -> Checklist:
    length = node.rows[node.axis].length
    return Checklist(incidental={"an axis of length 1": length == 1})


RECIPES = (
    Recipe(
        "CumSum",
        tables.along_any_axis,
        tables.plain_matrix,
        traits,
        scenarios=long_axes.scenarios(fill=long_axes.small_terms),
        fill=fill,
    ),
)
