"""Expand."""

from reference.kit.operator import Node, Span
from reference.kit.roles import Table
from reference.traits import Checklist
from strategies.generic import tables
from strategies.generic.growth import (
    INPUT,
    LONG,
    MANY,
    OUTPUT,
    Growths,
    alternating,
    of_table,
    on_all_axes,
)
from strategies.generic.traits import is_stretched
from strategies.ops import broadcasts


def traits(node: Node[Span]) -> Checklist:
    entries, rank = len(node.case.tensor(1)), node.data.ndim
    return Checklist(
        structural={"a 1 in shape where the input is longer": is_stretched(node, 1)},
        notable={"a shape with fewer axes than the input": entries < rank},
        incidental={
            "new axes": entries > rank,
            "an empty output": any(not r.length for r in node.rows),
        },
    )


_PLAINEST = Table((Span(2, stretched=1), Span(3)), (0, 1))
_HUGE: Growths = {
    OUTPUT: of_table(lambda rows, n: on_all_axes(Span(rows, stretched=1), Span(n))),
    INPUT: of_table(lambda rows, n: on_all_axes(Span(rows), Span(2, stretched=1), Span(n))),
    MANY: of_table(alternating(Span, lambda n: Span(n, stretched=1))),
    LONG: of_table(lambda n: on_all_axes(Span(n, stretched=1))),
}
RECIPES = (
    broadcasts.recipe(
        "Expand",
        # Swapped, it is the input that is stretched.
        {"swapped": {True: 4, False: 1}},
        plainest=lambda cell: tables.plain_case(cell, _PLAINEST),
        traits=traits,
        huge=_HUGE,
    ),
)
