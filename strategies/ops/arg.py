"""ArgMin and ArgMax."""

from reference.kit.operator import Node, Plain
from reference.traits import Checklist
from strategies.generic import long_axes, numbers, tables
from strategies.recipe import Recipe


def traits(node: Node[Plain]) -> Checklist:
    return Checklist(notable={"equal values on the axis": numbers.has_ties(node.data, node.axis)})


RECIPES = tuple(
    Recipe(
        op,
        tables.along_any_axis,
        tables.plain_matrix,
        traits,
        own_knobs=numbers.ORDER_KNOBS,
        scenarios=long_axes.scenarios(fill=long_axes.extremes),
        fill=numbers.ordered,
    )
    for op in ("ArgMin", "ArgMax")
)
