"""GridSample: building cases."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import Array, dtype_of
from reference.ops.grid_sample.rule import modes
from reference.ops.grid_sample.sampling import TAPS
from reference.schema import schema
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import invalid, tables
from strategies.ops.grid_sample import edits, huge_ways
from strategies.ops.grid_sample.coordinates import coordinates, spoil
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe
from strategies.values import STYLES, Filling, placeholder, plain, values

KNOBS: Knobs = {
    "kind": {"defined": 88, "unspecified": 8, "invalid": 4},
    "rank": {4: 46, 5: 28, 3: 13, 6: 8, 7: 3, 8: 2},
    "grid type": {"float32": 5, "like X": 4, "float64": 2, "float16": 2, "bfloat16": 1},
    "bulk": {"points": 3, "image": 3, "both": 2, "channels": 2, "batch": 1},
    "empty": {"no": 95, "input": 5},
}

# Taps read for one case: the reference takes about a millisecond for each 100,000.
_MOST_TAPS = {"tiny": 20_000, "small": 20_000, "medium": 140_000, "large": 600_000}
_MOST_TAPS_LONG = 2_400_000
_MOST_PIXELS = 300_000
# How far out the grid of a node in a user's model is taken to go.
REALISTIC_REACH = 8


def plainest(cell: Cell) -> Case:
    x = plain(dtype_of(cell.type), (1, 1, 2, 2))
    grid = np.array([[[[-0.5, -0.5], [0.5, 0.5]]]], np.float32)
    return Case("GridSample", cell.opset, (x, grid), {"mode": modes(cell.opset)[cell.mode]})


def build(plan: Plan, choices: Choices) -> Case:
    cell, knobs = plan.cell, plan.knobs
    rank = knobs["rank"] if cell.opset >= 20 else 4
    image, output = _shapes(plan, rank, choices)
    if knobs["empty"] != "no":
        axis = choices.integer(0, rank - 1)
        output[axis] = 0
        if axis < 2 or choices.one_in(4):
            image[axis] = 0
    elif knobs["kind"] == "unspecified" and choices.one_in(4):
        image[choices.integer(2, rank - 1)] = 0

    grid_type = cell.type if knobs["grid type"] == "like X" else knobs["grid type"]
    if grid_type not in _grid_types(cell.opset):
        grid_type = "float32"
    x = placeholder(dtype_of(cell.type), image)
    grid = placeholder(dtype_of(grid_type), [output[0], *output[2:], rank - 2])
    return tables.with_options(plan, Case("GridSample", cell.opset, (x, grid)), choices)


def _grid_types(opset: int) -> tuple[str, ...]:
    return schema("GridSample", opset).inputs[1].types


def _shapes(plan: Plan, rank: int, choices: Choices) -> tuple[list[int], list[int]]:
    """The shapes of X and of the output."""
    size, bulk = plan.knobs["size"].band, plan.knobs["bulk"]
    taps = TAPS[plan.cell.mode][1] ** (rank - 2)
    most_outputs = _MOST_TAPS.get(size, _MOST_TAPS_LONG) // taps
    if size == "long" and most_outputs < 2 * shapes.LONG_AXIS:
        bulk = "image"
    stretched = {"batch": 0, "channels": 1}.get(bulk, choices.integer(2, rank - 1))
    large = shapes.shape(choices, rank, plan.knobs["size"], stretched)
    lesser = shapes.SIZES["tiny"] + ([] if size == "tiny" else shapes.SIZES["small"])
    other = large[:2] + shapes.shape(choices, rank - 2, choices.pick(lesser))
    if size == "small" or bulk in ("batch", "channels"):
        other[2:] = shapes.fit(other[2:], 6 * (rank - 1))
    if bulk == "both":
        other = list(large)
    image, output = (large, other) if bulk == "image" else (other, large)
    if plan.knobs["aligned"]:
        shapes.align(choices, output)

    keep = [stretched] if size == "long" and bulk != "image" else []
    output = shapes.fit(output, max(most_outputs, 2), keep)
    image = shapes.fit(output[:2] + image[2:], _MOST_PIXELS, keep=(0, 1))
    if math.prod(image[2:]) > 1 and choices.one_in(6):
        image[choices.integer(2, rank - 1)] = 1
    return image, output


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like, rng = case.tensor(index), filling.rng(index)
    is_wild = plan.knobs["kind"] == "unspecified" and filling.seed % 5 > 1
    if index == 0:
        is_copied = plan.cell.mode == "nearest"
        return values(like.dtype, like.shape, filling, tame=not (is_wild or is_copied))
    if STYLES[filling.style] == "plain":
        return np.resize(np.array([0, 0.5, -0.5, 0.25, -0.75], like.dtype), like.shape)
    aligned = case.attributes.get("align_corners") == 1
    grid = coordinates(like.dtype, like.shape, case.tensor(0).shape, aligned, rng)
    if plan.knobs["kind"] == "realistic":
        grid = np.fmod(grid.astype(np.float64), REALISTIC_REACH).astype(grid.dtype)
    return spoil(grid, rng) if is_wild else grid


def flawed(case: Case, choices: Choices) -> Case:
    x, grid = case.tensor(0), case.tensor(1)
    batch, *points, axes = grid.shape
    step = choices.pick((1, -1))
    wrong = [
        [batch, *points, axes + step],
        [abs(batch + step) or 2, *points, axes],
        [batch, *points],
    ]
    options = [case.with_inputs({1: placeholder(grid.dtype, shape)}) for shape in wrong]
    if case.opset < 20:
        volume = placeholder(grid.dtype, [batch, *points, 1, 3])
        options.append(case.with_inputs({0: x[..., None], 1: volume}))
    return choices.pick([*options, *invalid.wrong_attributes(case, choices)])


def is_impossible(pair: Mapping[str, Any]) -> bool:
    opset = pair.get("opset", 25)
    return (
        (opset < 20 and pair.get("rank", 4) != 4)
        or pair.get("grid type", "float32") not in _grid_types(opset)
        or (pair.get("type") in ("bool", "string") and pair.get("mode", "nearest") != "nearest")
    )


RECIPES = (
    Recipe(
        "GridSample",
        build,
        plainest,
        edits.traits,
        edits.IMPLIES,
        KNOBS,
        fill=fill,
        flawed=flawed,
        smaller=edits.smaller,
        nearby=edits.nearby,
        other_ranks=edits.other_ranks,
        is_impossible=is_impossible,
        huge=huge_ways.GROWTHS,
        pattern=huge_ways.pattern,
        share=0.4,
    ),
)
