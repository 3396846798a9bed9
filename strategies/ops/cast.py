"""Cast and CastLike."""

from dataclasses import replace

import numpy as np

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import (
    Array,
    DType,
    bit_width,
    dtype_of,
    integer_range,
    is_float,
    is_integer,
    spacing,
)
from reference.kit.operator import Plain
from reference.ops.cast import E8M0, needless_attributes
from strategies.choices import Choices
from strategies.generic import contents, reals, tables, types
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, ruling_out
from strategies.scenario import Scenario
from strategies.values import STYLES, Filling, placeholder, values

_KNOBS: Knobs = {
    "size": {"tiny": 20, "small": 60, "medium": 16, "large": 3, "long": 1},
    "values": {"near the output's": 3, "any": 2},
}
# Shares of the step from one value to the next: ties, and what a narrower type takes for ties.
_BETWEEN = (0, 0.25, 0.5, 0.5, 0.75, 0.5 + 2**-8, 0.5 - 2**-8, 0.5 + 2**-20, 0.5 - 2**-20, 0.999, 1)


@np.errstate(all="ignore")
def near(dtype: DType, shape: tuple[int, ...], filling: Filling) -> Array:
    """In float64: values of a type, its ends among them, and the points where rounding turns."""
    rng = filling.rng(0)
    own, ends = (
        values(dtype, shape, replace(filling, style=STYLES.index(style))).astype(np.float64)
        for style in (("dense", "small")[filling.seed % 2], "boundaries")
    )
    own = np.where(rng.random(shape) < 0.3, ends, own)
    return np.asarray(own + np.copysign(spacing(own, dtype), own) * rng.choice(_BETWEEN, shape))


@np.errstate(all="ignore")
def _fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data = contents.fill(plan, case, index, filling)
    if index or plan.knobs["kind"] == "invalid":
        return data
    dtype = case.tensor(1).dtype if case.op == "CastLike" else dtype_of(plan.cell.mode)
    is_wide = bit_width(data.dtype) >= 16 and (is_float(dtype) or is_float(data.dtype))
    if plan.knobs["values"] != "any" and is_wide and dtype.kind != "b":
        data = near(dtype, data.shape, filling).astype(data.dtype)
    wide, is_open = data.astype(np.float64), np.array(False)
    if is_integer(dtype) and is_float(data.dtype):
        low, high = integer_range(dtype)
        rounded = np.rint(wide) if bit_width(dtype) < 8 else np.trunc(wide)
        is_open = ~((rounded >= low) & (rounded < high + 1))
    elif dtype == E8M0 or bit_width(dtype) < 8:
        is_open = np.signbit(wide) if dtype == E8M0 else np.isnan(wide)
    is_kept = ~is_open | (plan.knobs["kind"] == "unspecified")
    return np.where(is_kept, data, np.ones((), data.dtype))


def _like(plan: Plan, case: Case, choices: Choices) -> Case:
    if case.op == "CastLike":
        case, shape = (
            types.assigned(case, choices, one_in=1),
            choices.pick(((), (1,), (2, 3), (0,))),
        )
        case = case.with_inputs({1: placeholder(case.tensor(1).dtype, shape)})
    needless = [] if plan.knobs["kind"] == "unspecified" else needless_attributes(case)
    return case.with_attributes(**dict.fromkeys(needless))


def _of_every_value(plan: Plan, choices: Choices) -> Case:
    count = reals.count_of_values(dtype_of(plan.cell.type))
    return _like(plan, tables.assembled(plan, [Plain(count)], choices), choices)


def _every_value(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    is_numeric = not index and case.tensor(0).dtype.kind != "b"
    return (reals.every_value if is_numeric else contents.fill)(plan, case, index, filling)


def _plainest(cell: Cell) -> Case:
    """Even the narrowest type holds 1."""
    case = tables.plain_matrix(cell)
    case = case.with_inputs({0: np.ones_like(case.tensor(0))})
    return case if cell.mode else case.with_inputs({1: np.ones((), np.float32)})


_EVERY_VALUE = Scenario(
    _of_every_value, _every_value, weight=4, groups=lambda cell: [[{}]] * ("float" in cell.type)
)
RECIPES = tuple(
    Recipe(
        op,
        lambda plan, choices: _like(plan, tables.of_any_shape(plan, choices), choices),
        _plainest,
        own_knobs=_KNOBS,
        scenarios={"every value": _EVERY_VALUE},
        fill=_fill,
        is_impossible=ruling_out({"target_type type": ["string"]}),
        per_cell=per_cell,
        graphs_per_cell=1,
        share=share,
    )
    # Cast has a cell for each pair of types.
    for op, per_cell, share in (("Cast", 3, 1.0), ("CastLike", 16, 0.3))
)
