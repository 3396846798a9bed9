"""Conv and ConvTranspose."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from reference.case import Case, nominal_size
from reference.cells import Cell
from reference.dtypes import Array
from reference.kit.dimensions import Dimensions
from strategies.choices import Choices
from strategies.generic import dimensions, long_axes, reals, windows
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, with_dimensions
from strategies.scenario import Fill
from strategies.values import Filling

Assemble = Callable[[Plan, Dimensions, Choices], Case]

KNOBS: Knobs = {**windows.KNOBS, "grouping": {"none": 6, "some": 2, "depthwise": 2}}
_TRANSPOSED_KNOBS: Knobs = {
    "strided": {False: 1, True: 2},
    "output_padding": {"no": 1, "some": 1},
    "output_shape": {"omitted": 4, "given": 1},
}
LENGTHS = ("batch", "groups", "channels", "filters")
PLAINEST = windows.plainest(batch=1, groups=1, channels=2, filters=2)
_MOST_PRODUCTS = 2**19


def _drawn(plan: Plan, choices: Choices) -> Dimensions:
    """Those of a Conv, which serve any convolution."""
    plan = replace(plan, cell=plan.cell._replace(op="Conv"))
    shape = windows.image_shape(plan, choices)
    divisors = [n for n in range(2, min(shape[1], 64) + 1) if shape[1] % n == 0] or [1]
    options = {"none": [1], "some": divisors, "depthwise": [max(shape[1], 1)]}
    groups = choices.pick(options[plan.knobs["grouping"]])
    known = windows.drawn(plan, dimensions.of_first_input("Conv", shape, groups=groups), choices)
    found = dimensions.completed(plan, known, choices)
    if plan.knobs["grouping"] == "depthwise":
        found = replace(found, lengths={**found.lengths, "filters": choices.pick((1, 1, 1, 2))})
    return found


def _transposed(plan: Plan, found: Dimensions, choices: Choices) -> Case:
    """The pads crop, so they must leave an output. Strides and kernels multiply the work."""
    lists = {name: list(entries) for name, entries in found.lists.items()}
    lists |= {name: [0] * found.spatial_rank for name in ("output_padding", "output_shape")}
    others = nominal_size(found.lengths[name] for name in LENGTHS if name != "channels")
    for at, length in enumerate(lists["image"]):
        if (
            others * nominal_size([*lists["image"], *lists["strides"], *lists["kernel"]])
            > _MOST_PRODUCTS
        ):
            lists["strides"][at] = lists["kernel"][at] = 1
        stride, dilation = lists["strides"][at], lists["dilations"][at]
        if plan.knobs["output_padding"] == "some":
            limit = max(stride, dilation) if plan.knobs["kind"] == "unspecified" else stride
            lists["output_padding"][at] = choices.integer(0, limit - 1)
        full = stride * (length - 1) + (lists["kernel"][at] - 1) * dilation + 1
        full += lists["output_padding"][at]
        for name in ("begin pads", "end pads"):
            lists[name][at] = min(lists[name][at], max(full - 1, 0) // 2)
        lists["output_shape"][at] = max(full - choices.integer(0, 3), 1)
    if is_free := plan.knobs["output_shape"] == "omitted":
        lists["output_shape"] = [0] * found.spatial_rank
    found = replace(found, lists={name: tuple(entries) for name, entries in lists.items()})
    case = windows.assembled(plan, found, choices)
    return case.with_attributes(output_shape=None) if is_free else case


def _plainest_transposed(cell: Cell) -> Case:
    lists = {**PLAINEST.lists, "output_padding": (0, 0), "output_shape": (0, 0)}
    return dimensions.plain_case(cell, replace(PLAINEST, lists=lists))


def _fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    channels = 0 if case.op == "ConvTranspose" else 1
    return reals.factors(plan, case, index, filling, [channels, *range(2, case.tensor(1).ndim)])


def _recipe(op: str, assemble: Assemble, plainest: Callable[[Cell], Case], knobs: Knobs) -> Recipe:
    return recipe(op, assemble, _fill, plainest=plainest, own_knobs={**reals.FACTOR_KNOBS, **knobs})


def recipe(op: str, assemble: Assemble, fill: Fill, **parts: Any) -> Recipe:
    """That of a convolution, whose case `assemble` makes from a Conv's dimensions."""

    def long(plan: Plan, name: str, length: int, choices: Choices) -> Case:
        known = windows.with_a_long(name, length, choices, *LENGTHS)
        return assemble(plan, windows.drawn(plan, known, choices), choices)

    return with_dimensions(
        op,
        build=lambda plan, choices: assemble(plan, _drawn(plan, choices), choices),
        scenarios=long_axes.of_dimensions(long, fill, ("image", *LENGTHS)),
        fill=fill,
        per_cell=96,
        **parts,
    )


RECIPES = (
    _recipe("Conv", windows.assembled, lambda cell: dimensions.plain_case(cell, PLAINEST), KNOBS),
    _recipe("ConvTranspose", _transposed, _plainest_transposed, {**KNOBS, **_TRANSPOSED_KNOBS}),
)
