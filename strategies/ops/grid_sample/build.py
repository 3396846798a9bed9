"""GridSample: building cases."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import Array, dtype_of
from reference.ops.grid_sample.rule import PADDINGS, modes
from reference.ops.grid_sample.sampling import TAPS
from strategies import shapes
from strategies.choices import Choices
from strategies.ops.grid_sample import edits as grid_sample_edits
from strategies.ops.grid_sample.coordinates import coordinates, spoil
from strategies.ops.grid_sample.edits import grid_types
from strategies.recipe import COMMON_KNOBS, Family, Knobs, Plan
from strategies.values import placeholder, plain, values

KNOBS: Knobs = {
    **COMMON_KNOBS,
    "kind": {"defined": 88, "unspecified": 8, "invalid": 4},
    "rank": {4: 46, 5: 28, 3: 13, 6: 8, 7: 3, 8: 2},
    "padding_mode": dict.fromkeys(PADDINGS, 1),
    "align_corners": {0: 1, 1: 1},
    "grid type": {"float32": 5, "like X": 4, "float64": 2, "float16": 2, "bfloat16": 1},
    "bulk": {"points": 3, "image": 3, "both": 2, "channels": 2, "batch": 1},
    "empty": {"no": 95, "input": 5},
}

# Taps read for one case: the reference takes about a millisecond for each 100,000.
_MOST_TAPS = {"tiny": 20_000, "small": 20_000, "medium": 140_000, "large": 600_000}
_MOST_TAPS_LONG = 2_400_000
_MOST_PIXELS = 300_000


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
    if grid_type not in grid_types(cell.opset):
        grid_type = "float32"
    attributes = {
        "mode": modes(cell.opset)[cell.mode],
        "padding_mode": knobs["padding_mode"],
        "align_corners": knobs["align_corners"],
    }
    if choices.one_in(3):
        defaults = (modes(cell.opset)["linear"], "zeros", 0)
        attributes = {name: value for name, value in attributes.items() if value not in defaults}
    x = placeholder(dtype_of(cell.type), image)
    grid = placeholder(dtype_of(grid_type), [output[0], *output[2:], rank - 2])
    case = Case("GridSample", cell.opset, (x, grid), attributes)
    return _invalid(case, choices) if knobs["kind"] == "invalid" else case


def _shapes(plan: Plan, rank: int, choices: Choices) -> tuple[list[int], list[int]]:
    """The shapes of X and of the output."""
    size, bulk = plan.knobs["size"], plan.knobs["bulk"]
    taps = TAPS[plan.cell.mode][1] ** (rank - 2)
    most_outputs = _MOST_TAPS.get(size, _MOST_TAPS_LONG) // taps
    if size == "long" and most_outputs < 2 * shapes.LONG_AXIS:
        bulk = "image"
    stretched = {"batch": 0, "channels": 1}.get(bulk, choices.integer(2, rank - 1))
    large = shapes.shape(choices, rank, size, stretched)
    other = large[:2] + shapes.shape(choices, rank - 2, "tiny" if size == "tiny" else "small")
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


def fill(plan: Plan, case: Case, index: int, rng: np.random.Generator) -> Array:
    like = case.tensor(index)
    is_wild = plan.knobs["kind"] == "unspecified" and rng.random() < 0.6
    if index == 0:
        is_copied = plan.cell.mode == "nearest"
        return values(like.dtype, like.shape, rng, tame=not (is_wild or is_copied))
    aligned = plan.knobs["align_corners"] == 1
    grid = coordinates(like.dtype, like.shape, case.tensor(0).shape, aligned, rng)
    if reach := plan.knobs.get("reach"):  # For a user's node, whose flow is not that wild.
        grid = np.fmod(grid.astype(np.float64), reach).astype(grid.dtype)
    return spoil(grid, rng) if is_wild else grid


def _invalid(case: Case, choices: Choices) -> Case:
    x, grid = case.tensor(0), case.tensor(1)
    match choices.integer(0, 5):
        case 0:
            names = ("linear", "cubic") if case.opset < 20 else ("bilinear", "bicubic")
            return case.with_attributes(mode=choices.pick((*names, "area")))
        case 1:
            return case.with_attributes(padding_mode=choices.pick(("reflect", "wrap")))
        case 2:
            shape = [*grid.shape[:-1], grid.shape[-1] + choices.pick((1, -1))]
        case 3:
            shape = [max(grid.shape[0] + choices.pick((1, -1)), 0) or 2, *grid.shape[1:]]
        case 4 if case.opset < 20:
            volume = placeholder(grid.dtype, [*grid.shape[:-1], 1, 3])
            return case.with_inputs({0: x[..., None], 1: volume})
        case _:
            shape = [grid.shape[0], *grid.shape[2:]]
    return case.with_inputs({1: placeholder(grid.dtype, shape)})


def is_impossible(pair: Mapping[str, Any]) -> bool:
    opset = pair.get("opset", 25)
    return (
        (opset < 20 and pair.get("rank", 4) != 4)
        or pair.get("grid type", "float32") not in grid_types(opset)
        or (pair.get("type") in ("bool", "string") and pair.get("mode", "nearest") != "nearest")
    )


FAMILY = Family(
    "GridSample",
    KNOBS,
    per_cell=24,
    share=0.4,
    build=build,
    filled=(0, 1),
    fill=fill,
    plainest=plainest,
    classes=grid_sample_edits.settings,
    all_classes={
        "rank": tuple(range(3, 9)),
        "padding_mode": PADDINGS,
        "align_corners": (0, 1),
        "grid type": grid_types(25),
    },
    is_impossible=is_impossible,
    traits=grid_sample_edits.traits,
    smaller=grid_sample_edits.smaller,
    nearby=grid_sample_edits.nearby,
    settings=grid_sample_edits.settings,
    variations=grid_sample_edits.variations,
    implies=grid_sample_edits.IMPLIES,
)
