"""Div and Mod."""

from dataclasses import replace

import numpy as np

from reference.case import Case
from reference.dtypes import Array, bit_width, integer_range, is_integer
from reference.kit.operator import Node, Span
from reference.ops.division import is_minus_one
from reference.traits import Checklist
from strategies.generic import contents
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


def traits(node: Node[Span]) -> Checklist:
    a, b = node.case.tensor(0), node.case.tensor(1)
    is_least = (a == integer_range(a.dtype)[0]).any()
    return Checklist(
        structural={"the least integer and a divisor of -1": is_least and is_minus_one(b).any()},
        notable={"a negative dividend": (a < 0).any(), "a negative divisor": (b < 0).any()},
    )


def traits_of_mod(node: Node[Span]) -> Checklist:
    found, is_fmod = traits(node), node.attribute("fmod")
    return replace(found, structural={**found.structural, "fmod on integers": is_fmod})


RECIPES = (
    broadcasts.recipe("Div", KNOBS, fill=fill, traits=traits),
    broadcasts.recipe("Mod", {**KNOBS, "fmod": {0: 3, 1: 1}}, fill=fill, traits=traits_of_mod),
)
