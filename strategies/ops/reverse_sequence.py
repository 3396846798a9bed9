"""ReverseSequence."""

import numpy as np

from reference.case import Case
from reference.dtypes import Array
from reference.kit.operator import Node, Plain, attribute_of
from reference.kit.roles import Table
from reference.ops.reverse_sequence import BAD_LENGTH
from reference.traits import Checklist, id_of
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import contents, long_axes, tables
from strategies.generic.growth import INPUT, LONG, MANY, Growths, of_table
from strategies.generic.traits import of_rule
from strategies.plans import Plan, ranks_from
from strategies.recipe import Recipe
from strategies.scenario import Scenario
from strategies.values import Filling


def build(plan: Plan, choices: Choices) -> Case:
    lengths = shapes.planned(plan, choices)
    rows = list(map(Plain, lengths + [1] * (2 - len(lengths))))
    return tables.assembled(plan, rows, choices, choices.integer(0, 1))


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """A length out of range is unspecified here, and not invalid."""
    is_open = plan.knobs["kind"] == "unspecified"
    return contents.fill(
        plan.with_knobs(kind="invalid" if is_open else "defined"), case, index, filling
    )


def fill_with_zeros(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data = fill(plan, case, index, filling)
    if index == 1 and data.size:
        data.flat[filling.rng(index).integers(0, data.size, 1 + data.size // 4)] = 0
    return data


def build_along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    rows = [*table.rows, Plain(1)] if len(table.rows) == 1 else table.rows
    return tables.assembled(plan, rows, choices, table.axis)


def fill_along(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """The sequences fill the time axis, or leave a few elements to be copied, in turn."""
    if index == 0:
        return long_axes.distinct(plan, case, index, filling)
    time = case.tensor(0).shape[attribute_of(case, "time_axis")]
    shortfall = filling.rng(index).integers(1, 4, case.tensor(index).shape)
    return np.asarray(np.maximum(time - shortfall * (long_axes.turn_of(plan, filling) % 2), 1))


def traits(node: Node[Plain]) -> Checklist:
    lengths, time = node.case.tensor(1), node.rows[node.axis].length
    return Checklist(
        structural={
            "the batch before time": node.axis == 1,
            "a length outside 1..T": ((lengths < 1) | (lengths > time)).any(),
        },
        notable={"a sequence shorter than the time axis": (lengths < time).any()},
        incidental={"a batch": len(lengths) > 1, "a sequence above 1": (lengths > 1).any()},
    )


_PLAINEST = Table((Plain(3), Plain(2)), (0,))
_HUGE: Growths = {
    INPUT: of_table(lambda rows, n: Table((Plain(rows), Plain(n)), (0,))),
    MANY: of_table(lambda *some: Table(tuple(map(Plain, some)), (1,))),
    LONG: of_table(lambda n: Table((Plain(1), Plain(n)), (1,))),
}
RECIPES = (
    Recipe(
        "ReverseSequence",
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST),
        traits,
        implies={of_rule(BAD_LENGTH): (id_of("a length outside 1..T"),)},
        own_knobs={"rank": ranks_from(2)},
        scenarios={
            **long_axes.scenarios(build_along, fill_along),
            "a length of 0": Scenario(build, fill_with_zeros),
        },
        fill=fill,
        huge=_HUGE,
    ),
)
