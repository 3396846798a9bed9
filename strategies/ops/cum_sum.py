"""CumSum."""

from reference.case import Case
from reference.dtypes import Array, is_float
from reference.kit.operator import Node, Plain
from reference.traits import Checklist
from strategies.generic import contents, long_axes, numbers, reals, tables
from strategies.ops.reduce import long_terms
from strategies.plans import Plan
from strategies.recipe import Recipe
from strategies.values import Filling


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data, node = contents.fill(plan, case, index, filling), contents.node_of(case)
    if is_float(data.dtype):
        return reals.lines(reals.by_chance(plan, reals.LINE_KNOBS, filling), case, index, filling)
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
        scenarios=long_axes.scenarios(fill=long_terms),
        fill=fill,
    ),
)
