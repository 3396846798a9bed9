"""Transpose."""

from reference.case import Case
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import tables
from strategies.generic.growth import INPUT, LONG, MANY, Growths, of_table
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, never

# Runtimes have paths for a swap of two axes and for moving one, as from NCHW to NHWC.
KNOBS: Knobs = {
    "perm": {"given": 6, "omitted": 1},
    "pattern": {"shuffled": 5, "last two": 2, "swap": 2, "move": 3},
}


def build(plan: Plan, choices: Choices) -> Case:
    lengths, pattern = (
        shapes.planned(plan, choices, is_dense=choices.one_in(3)),
        plan.knobs["pattern"],
    )
    perm = list(range(len(lengths)))
    if pattern == "shuffled" or len(perm) < 2:
        perm = choices.shuffled(perm)
    else:
        one, other = perm[-2:] if pattern == "last two" else choices.shuffled(perm)[:2]
        if pattern == "move":
            perm.insert(other, perm.pop(one))
        else:
            perm[one], perm[other] = other, one
    return tables.assembled(plan, list(map(Plain, lengths)), choices, *perm)


def traits(node: Node[Plain]) -> Checklist:
    perm = list(node.axes)
    return Checklist(
        structural={"no perm": "perm" not in node.case.attributes},
        notable={"a perm that is not its own inverse": [perm[at] for at in perm] != sorted(perm)},
        incidental={
            "a moved axis": perm != sorted(perm),
            "the last axis moved": perm and perm[-1] != len(perm) - 1,
            "an axis of length 1": any(row.length == 1 for row in node.rows),
        },
    )


_PLAINEST = Table((Plain(2), Plain(3)), (1, 0))
_HUGE: Growths = {
    INPUT: of_table(lambda rows, n: Table((Plain(rows), Plain(n)), (1, 0)), ["perm"]),
    MANY: of_table(lambda *some: Table(tuple(map(Plain, some)), (2, 0, 4, 1, 3, 5)), ["perm"]),
    LONG: of_table(lambda n: Table((Plain(2), Plain(n)), (1, 0)), ["perm"]),
}
RECIPES = (
    Recipe(
        "Transpose",
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST, ["perm"]),
        traits,
        own_knobs=KNOBS,
        huge=_HUGE,
        is_impossible=never,
    ),
)
