"""DepthToSpace and SpaceToDepth."""

from reference.case import Case, nominal_size
from reference.kit.operator import Node
from reference.kit.roles import Table
from reference.ops.blocks import Blocks, block_size
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import tables
from strategies.generic.growth import (
    INPUT,
    LONG,
    MANY,
    Growths,
    of_table,
)
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe

KNOBS: Knobs = {"rank": {4: 1}, "block": {2: 8, 3: 4, 1: 1, 4: 3, 5: 1, 8: 1}}


def build(plan: Plan, choices: Choices) -> Case:
    lengths, size = shapes.planned(plan, choices), plan.knobs["block"]
    lengths = [1] * (4 - len(lengths)) + lengths[-4:]
    if "shape" in plan.knobs:
        blocks = (1, size * size, 1, 1) if plan.cell.mode else (1, 1, size, size)
        lengths = [length // each for length, each in zip(lengths, blocks, strict=True)]
    elif nominal_size(lengths) * size * size > 4 * shapes.BANDS["large"]:
        size = 2
    rows = [Blocks(lengths[0], size), *map(Blocks, lengths[1:])]
    return tables.assembled(plan, rows, choices)


def traits(node: Node[Blocks]) -> Checklist:
    batch, channels, height, width = (row.length for row in node.rows)
    return Checklist(
        notable={"a blocksize above 2": block_size(node) > 2},
        incidental={
            "a blocksize above 1": block_size(node) > 1,
            "a batch": batch > 1,
            "several channels": channels > 1,
            "a height unlike the width": height != width,
        },
    )


def _of_blocks(batch: int, *others: int) -> Table[Blocks]:
    return Table((Blocks(batch, 2), *map(Blocks, others)), ())


_HUGE: Growths = {
    INPUT: of_table(lambda rows, n: _of_blocks(1, 1, rows, n)),
    MANY: of_table(lambda a, b, c, d, e, f: _of_blocks(a * b, c * d, e, f)),
    LONG: of_table(lambda n: _of_blocks(1, 1, 1, n)),
}
_PLAINEST = Table((Blocks(1, 2), Blocks(2), Blocks(1), Blocks(2)), ())
RECIPES = tuple(
    Recipe(
        op,
        build,
        lambda cell: tables.plain_case(cell, _PLAINEST),
        traits,
        own_knobs=KNOBS,
        huge=_HUGE,
    )
    for op in ("DepthToSpace", "SpaceToDepth")
)
