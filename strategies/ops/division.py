"""Div and Mod."""

from dataclasses import replace

import numpy as np

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import Array, bit_width, dtype_of, integer_range, is_float, is_integer
from reference.kit.corners import is_tiny
from reference.kit.operator import Node, Span
from reference.ops.division import is_minus_one
from reference.traits import Checklist
from strategies.choices import Choices
from strategies.generic import contents, reals
from strategies.ops import broadcasts
from strategies.plans import Knobs, Plan
from strategies.values import Filling

# Kernels and compilers treat small divisors and powers of two apart.
KNOBS: Knobs = {
    "kind": {"defined": 90, "unspecified": 5, "invalid": 5},
    "divisors": {"small": 4, "any": 3, "any width": 3, "powers": 2, "units": 1},
}


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data, divisors = contents.fill(plan, case, index, filling), plan.knobs.get("divisors", "small")
    if is_float(data.dtype):
        data = reals.elements(
            reals.by_chance(plan, reals.ELEMENT_KNOBS, filling), case, index, filling
        )
        is_open = index and case.op == "Div" and plan.knobs["kind"] != "unspecified"
        return (
            np.where(is_tiny(data, data.dtype), np.ones((), data.dtype), data) if is_open else data
        )
    if index == 0 or not is_integer(data.dtype):
        return data
    rng, dtype, width = filling.rng(index), data.dtype, bit_width(data.dtype)
    if divisors == "any width":
        data = data >> rng.integers(0, width, data.shape).astype(dtype)
    elif divisors != "any":
        sizes = {"small": range(1, 12), "powers": [2**n for n in range(width - 1)], "units": [1]}
        signs = (1, -1) if integer_range(dtype)[0] and filling.seed % 3 else (1,)
        options = np.array([sign * size for sign in signs for size in sizes[divisors]], dtype)
        data = rng.choice(options, data.shape)
    data = np.where(data == 0, 1, data)
    if plan.knobs["kind"] == "unspecified" and data.size:
        data.flat[rng.integers(data.size)] = 0
    return data


@np.errstate(invalid="ignore")
def traits(node: Node[Span]) -> Checklist:
    a, b = node.case.tensor(0), node.case.tensor(1)
    is_least = is_integer(a.dtype) and (a == integer_range(a.dtype)[0]).any()
    return Checklist(
        structural={"the least integer and a divisor of -1": is_least and is_minus_one(b).any()},
        notable={"a negative dividend": (a < 0).any(), "a negative divisor": (b < 0).any()},
    )


def traits_of_mod(node: Node[Span]) -> Checklist:
    found, is_fmod = traits(node), node.attribute("fmod") and is_integer(node.data.dtype)
    return replace(found, structural={**found.structural, "fmod on integers": is_fmod})


def _build_mod(plan: Plan, choices: Choices) -> Case:
    needs_fmod = is_float(dtype_of(plan.cell.type)) and plan.knobs["kind"] != "invalid"
    return broadcasts.build(plan.with_knobs(fmod=1) if needs_fmod else plan, choices)


def _plainest_mod(cell: Cell) -> Case:
    return _DIV.plainest(cell).with_attributes(fmod=1 if is_float(dtype_of(cell.type)) else None)


_DIV = broadcasts.recipe("Div", KNOBS, fill=fill, traits=traits)
RECIPES = (
    _DIV,
    broadcasts.recipe(
        "Mod",
        {**KNOBS, "fmod": {0: 3, 1: 1}},
        build=_build_mod,
        plainest=_plainest_mod,
        fill=fill,
        traits=traits_of_mod,
    ),
)
