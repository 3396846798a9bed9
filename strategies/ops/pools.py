"""The pools."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from reference.case import Case
from reference.dtypes import Array
from reference.kit.dimensions import Dimensions
from reference.schema import schema
from strategies.choices import Choices
from strategies.generic import dimensions, long_axes, numbers, reals, windows
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, never, ruling_out, with_dimensions
from strategies.scenario import Fill
from strategies.values import Filling

_KNOBS: Knobs = {
    **windows.KNOBS,
    "padded": {"no": 3, "same": 3, "within the window": 3, "any": 0.3},
    "strided": {False: 1, True: 2},
}
_LENGTHS = ("batch", "channels")


def _assembled(plan: Plan, known: Dimensions, choices: Choices) -> Case:
    attributes = schema(plan.cell.op, plan.cell.opset).attributes
    if not attributes:
        return dimensions.assembled(plan, known, choices)
    plan = plan if "dilations" in attributes else plan.with_knobs(dilated=False)
    return windows.assembled(plan, windows.drawn(plan, known, choices), choices)


def _build(plan: Plan, choices: Choices) -> Case:
    known = dimensions.of_first_input(plan.cell.op, windows.image_shape(plan, choices))
    return _assembled(plan, known, choices)


def _with_a_long(plan: Plan, name: str, length: int, choices: Choices) -> Case:
    return _assembled(plan, windows.with_a_long(name, length, choices, *_LENGTHS), choices)


def _spikes(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like = case.tensor(0)
    if "kernel_shape" in case.attributes:
        return long_axes.distinct(plan.with_knobs(**{"first turn": 0}), case, index, filling)
    return reals.spikes(like, range(2, like.ndim), filling.rng(index))


def _recipe(op: str, fill: Fill, knobs: Mapping[str, Any]) -> Recipe:
    has_window = not op.startswith("Global")
    plainest = windows.plainest(batch=1, channels=2)
    plainest = plainest if has_window else replace(plainest, lists={"image": (3, 3)})
    return with_dimensions(
        op,
        build=_build,
        plainest=lambda cell: dimensions.plain_case(cell, plainest),
        own_knobs={**(_KNOBS if has_window else {"rank": _KNOBS["rank"]}), **knobs},
        scenarios=long_axes.of_dimensions(_with_a_long, _spikes, ("image", *_LENGTHS)),
        fill=fill,
        is_impossible=never
        if has_window
        else ruling_out({"row length": ["even", "multiple of 16"]}),
        per_cell=72 if has_window else 16,
    )


RECIPES = (
    *(_recipe(op, numbers.ordered, numbers.ORDER_KNOBS) for op in ("MaxPool", "GlobalMaxPool")),
    *(
        _recipe(op, reals.lines, reals.LINE_KNOBS)
        for op in ("AveragePool", "LpPool", "GlobalAveragePool")
    ),
)
