"""NonZero."""

import numpy as np

from reference.case import Case
from reference.dtypes import Array, components, is_float, zeros
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.traits import Checklist
from strategies.choices import Choices
from strategies.generic import contents, long_axes, numbers, tables
from strategies.ops import broadcasts
from strategies.plans import Plan
from strategies.recipe import Recipe, ruling_out
from strategies.values import Filling


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data, rng = contents.fill(plan, case, index, filling), filling.rng(index)
    if data.dtype.kind == "b":
        return numbers.mask(plan, data.shape, filling, index)
    if data.dtype.kind == "c":  # Either part alone makes a number nonzero.
        halves = components(data) * (rng.random(components(data).shape) < 0.7)
        data = halves.view(data.dtype).reshape(data.shape)
    zero = zeros((), data.dtype)
    is_signed = filling.seed % 4 == 0 and (is_float(data.dtype) or data.dtype.kind == "c")
    return np.where(numbers.mask(plan, data.shape, filling, 1), data, -zero if is_signed else zero)


def build_along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    return tables.assembled(plan, table.rows, choices)


def fill_along(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data = long_axes.distinct(plan, case, index, filling)
    is_set = long_axes.mask(plan, data.shape, filling)
    return is_set if data.dtype.kind == "b" else np.where(is_set, data, zeros((), data.dtype))


@np.errstate(invalid="ignore")
def traits(node: Node[Plain]) -> Checklist:
    is_zero = np.asarray(node.data == zeros((), node.data.dtype))
    return Checklist(
        notable={"nothing but zeros": is_zero.all()}, incidental={"a zero": is_zero.any()}
    )


# NonZero has no axis to work along, so the layout with many lines would only repeat another.
_LAYOUTS = {name: each for name, each in long_axes.LAYOUTS.items() if name != "many lines"}
RECIPES = (
    Recipe(
        "NonZero",
        tables.of_any_shape,
        tables.plain_matrix,
        traits,
        own_knobs={**numbers.MASK_KNOBS, "rank": broadcasts.KNOBS["rank"]},
        scenarios=long_axes.scenarios(build_along, fill_along, _LAYOUTS),
        fill=np.errstate(invalid="ignore")(fill),
        is_impossible=ruling_out({"type": ["string"]}),
    ),
)
