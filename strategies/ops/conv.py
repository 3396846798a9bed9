"""Conv."""

from dataclasses import replace

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import Array
from reference.kit.dimensions import Dimensions
from strategies.choices import Choices
from strategies.generic import dimensions, long_axes, reals, windows
from strategies.plans import Knobs, Plan
from strategies.recipe import with_dimensions
from strategies.values import Filling

KNOBS: Knobs = {
    **reals.FACTOR_KNOBS,
    **windows.KNOBS,
    "grouping": {"none": 6, "some": 2, "depthwise": 2},
}


def build(plan: Plan, choices: Choices) -> Case:
    shape = windows.image_shape(plan, choices)
    divisors = [n for n in range(2, min(shape[1], 64) + 1) if shape[1] % n == 0] or [1]
    options = {"none": [1], "some": divisors, "depthwise": [max(shape[1], 1)]}
    groups = choices.pick(options[plan.knobs["grouping"]])
    known = windows.drawn(plan, dimensions.of_first_input("Conv", shape, groups=groups), choices)
    found = dimensions.completed(plan, known, choices)
    if plan.knobs["grouping"] == "depthwise":
        found = replace(found, lengths={**found.lengths, "filters": choices.pick((1, 1, 1, 2))})
    return windows.assembled(plan, found, choices)


def _with_a_long(plan: Plan, name: str, length: int, choices: Choices) -> Case:
    lengths = {each: choices.integer(1, 2) for each in ("batch", "groups", "channels", "filters")}
    image = [choices.integer(2, 4) for _ in range(choices.integer(1, 2))]
    if name == "image":
        image[choices.integer(0, len(image) - 1)] = length
    else:
        lengths[name] = length
    found = windows.drawn(plan, Dimensions(lengths, {"image": tuple(image)}, {}), choices)
    return windows.assembled(plan, found, choices)


def plainest(cell: Cell) -> Case:
    lengths = {"batch": 1, "groups": 1, "channels": 2, "filters": 2}
    lists = {"image": (3, 3), "kernel": (2, 2), "strides": (1, 1), "dilations": (1, 1)}
    lists |= {"begin pads": (0, 0), "end pads": (0, 0)}
    return dimensions.plain_case(cell, Dimensions(lengths, lists, {}))


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    return reals.factors(plan, case, index, filling, range(1, case.tensor(1).ndim))


_LONG = ("image", "channels", "filters", "groups", "batch")
RECIPES = (
    with_dimensions(
        "Conv",
        build=build,
        plainest=plainest,
        own_knobs=KNOBS,
        scenarios=long_axes.of_dimensions(_with_a_long, fill, _LONG),
        fill=fill,
        per_cell=96,
    ),
)
