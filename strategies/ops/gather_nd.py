"""GatherND, and the rows that it shares with ScatterND."""

import math
from collections.abc import Sequence

from reference.case import MAX_RANK, Case, nominal_size
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.ops.gather_nd import BATCH, INDEXED, LISTED, SLICE, Grouped, lengths_in
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import growth, long_axes, tables
from strategies.generic.growth import (
    FEW,
    INPUT,
    LONG,
    MANY,
    OUTPUT,
    Growths,
    of_table,
)
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe

KNOBS: Knobs = {
    "tuples": {"whole": 2, "one index": 2, "some": 3},
    "listed rank": {1: 8, 0: 2, 2: 4, 3: 1, 5: 0.5},
    "bulk": {"data": 3, "indices": 2},
    "empty": {"no": 90, "input": 5, "indices": 5},
}


def rows_of(plan: Plan, choices: Choices) -> list[Grouped]:
    lengths, knobs = shapes.planned(plan, choices) or [1], plan.knobs
    batch = min(_batch_axes(plan), len(lengths) - 1)
    most = len(lengths) - batch
    end = batch + {"whole": most, "one index": 1, "some": choices.integer(1, most)}[knobs["tuples"]]
    unlisted = lengths[:batch] + lengths[end:]
    rank = min(knobs["listed rank"], MAX_RANK - 1 - batch, MAX_RANK - len(unlisted))
    size = choices.pick(shapes.SIZES["tiny"]) if knobs["bulk"] == "data" else knobs["size"]
    budget = 2 * shapes.BANDS["large"] // nominal_size(unlisted)
    if knobs.get("targets") == "distinct":
        budget = min(budget, math.prod(lengths[batch:end]))
    listed = shapes.fit(shapes.shape(choices, rank, size), max(budget, 1))
    if listed and (knobs["empty"] == "indices" or 0 in lengths[batch:end]):
        listed[choices.integer(0, rank - 1)] = 0
    return grouped(lengths, batch, end, listed)


def _batch_axes(plan: Plan) -> int:
    """Opset 11 has none."""
    return int(plan.knobs.get("batch", 0)) if plan.cell.opset > 11 else 0


def grouped(lengths: Sequence[int], batch: int, end: int, listed: Sequence[int]) -> list[Grouped]:
    """The tuples index the data's axes from `batch` up to `end`."""
    groups = {
        BATCH: lengths[:batch],
        INDEXED: lengths[batch:end],
        SLICE: lengths[end:],
        LISTED: listed,
    }
    return [Grouped(length, group) for group, some in groups.items() for length in some]


def build_along(plan: Plan, table: Table[Plain], choices: Choices, spare: int = 0) -> Case:
    """The table's axis is the last that is indexed. It has `spare` places that no tuple needs."""
    lengths, end = [row.length for row in table.rows], table.axis + 1
    batch = min(_batch_axes(plan), table.axis)
    listed = lengths[batch:end]
    lengths[table.axis] += spare
    return tables.assembled(plan, grouped(lengths, batch, end, listed), choices)


def traits(node: Node[Grouped]) -> Checklist:
    listed = lengths_in(node, LISTED)
    return Checklist(
        structural={"batch axes": lengths_in(node, BATCH)},
        notable={"tuples of several indices": len(lengths_in(node, INDEXED)) > 1},
        incidental={
            "slices": lengths_in(node, SLICE),
            "several tuples": math.prod(listed) > 1,
            "tuples on several axes": len(listed) > 1,
        },
    )


def _listing(count: int, indexed: Sequence[int], sliced: Sequence[int] = ()) -> Table[Grouped]:
    rows = (*map(Grouped, indexed), *(Grouped(n, SLICE) for n in sliced), Grouped(count, LISTED))
    return Table(rows, ())


_HUGE: Growths = {
    OUTPUT: of_table(lambda rows, n: _listing(rows, [FEW], [n])),
    INPUT: of_table(lambda *some: _listing(growth.period(1), some)),
    MANY: of_table(lambda *some: _listing(some[0] * some[1], some[:2], some[2:])),
    LONG: of_table(lambda n: _listing(growth.period(1), [n])),
}
PLAINEST = Table((Grouped(3), Grouped(2, SLICE), Grouped(2, LISTED)), ())
RECIPES = (
    Recipe(
        "GatherND",
        lambda plan, choices: tables.assembled(plan, rows_of(plan, choices), choices),
        lambda cell: tables.plain_case(cell, PLAINEST),
        traits,
        own_knobs={**KNOBS, "batch": {0: 5, 1: 3, 2: 2, 4: 0.5}},
        scenarios=long_axes.scenarios(build_along),
        huge=_HUGE,
    ),
)
