"""Arithmetic and mathematical functions on each element."""

import math
from dataclasses import replace

import numpy as np

from reference.case import Case
from reference.dtypes import Array, dtype_of, integer_range, is_float, is_integer
from reference.kit.operator import Plain
from reference.registry import REGISTRATIONS
from strategies.choices import Choices
from strategies.generic import parts, reals, tables
from strategies.ops import broadcasts
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, never
from strategies.scenario import Fill, Scenario
from strategies.values import Filling

_KNOBS: Knobs = {"kind": {"defined": 90, "unspecified": 5, "invalid": 5}, **reals.ELEMENT_KNOBS}


def _of_every_value(plan: Plan, choices: Choices) -> Case:
    return tables.assembled(plan, [Plain(reals.count_of_values(dtype_of(plan.cell.type)))], choices)


def unary(op: str, fill: Fill = reals.elements) -> Recipe:
    every = Scenario(_of_every_value, reals.every_value, weight=2, groups=lambda cell: [[{}]])
    return Recipe(
        op,
        own_knobs=reals.ELEMENT_KNOBS,
        scenarios={"every value": every},
        fill=fill,
        is_impossible=never,
        per_cell=12,
    )


def binary(op: str, fill: Fill = reals.elements) -> Recipe:
    return broadcasts.recipe(op, _KNOBS, fill=fill)


def factors(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Integers whose products do not overflow, unless the plan is unspecified."""
    data = reals.elements(plan, case, index, filling)
    if not is_integer(data.dtype) or plan.knobs["kind"] == "unspecified":
        return data
    return np.asarray(np.fmod(data, data.dtype.type(math.isqrt(integer_range(data.dtype)[1]))))


def _for_a_difference(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Without a sign, the first operand must be the greater."""
    data = reals.elements(plan, case, index, filling)
    is_first = data.dtype.kind == "u" and not index and plan.knobs["kind"] != "unspecified"
    return np.asarray(integer_range(data.dtype)[1] - data, data.dtype) if is_first else data


@np.errstate(all="ignore")
def _in_domain(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Half of the time, most values are where the function gives a number."""
    data = reals.elements(plan, case, index, filling)
    if filling.seed % 2 or not is_float(data.dtype):
        return data
    wide = data.astype(np.float64)
    least = {"Sqrt": 0, "Log": 0, "Acosh": 1}.get(case.op)
    if least is not None:
        return np.asarray(least + np.abs(wide)).astype(data.dtype)
    # Unlike a sine, this has the same bits on every processor.
    inside = np.where(np.isfinite(wide), wide / np.sqrt(1 + wide * wide), wide)
    return inside.astype(data.dtype)


def _variadic(op: str) -> Recipe:
    def build(plan: Plan, choices: Choices) -> Case:
        return broadcasts.build(plan, choices, parts.count(plan, choices))

    return replace(
        broadcasts.recipe(op, {**_KNOBS, **parts.COUNT_KNOBS}), build=build, fill=reals.elements
    )


_SPECIAL = (
    binary("Add"),
    binary("Sub", _for_a_difference),
    binary("Mul", factors),
    *map(_variadic, ("Sum", "Mean")),
    *(unary(op, _in_domain) for op in ("Sqrt", "Log", "Acosh", "Asin", "Acos", "Atanh")),
)


def with_unary(module: str, *special: Recipe) -> tuple[Recipe, ...]:
    """These recipes, and the usual one for each other operator of the module."""
    others = {x.op for x in REGISTRATIONS.values() if x.module == module} - {x.op for x in special}
    return (*special, *map(unary, sorted(others)))


RECIPES = with_unary("elementwise", *_SPECIAL)
