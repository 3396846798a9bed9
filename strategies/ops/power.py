"""Pow."""

from dataclasses import replace

import numpy as np

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import Array, bit_width, is_float, is_integer
from reference.kit.corners import comparable
from reference.kit.operator import Node, Span
from reference.traits import Checklist
from strategies.choices import Choices
from strategies.generic import contents, reals, types
from strategies.ops import broadcasts, elementwise
from strategies.plans import Plan
from strategies.values import Filling

# Kernels have code of their own for these.
_USUAL = (2, 3, 0.5, 1, 0, -1, -0.5, 4, -2)
_RECIPE = elementwise.binary("Pow")


def _build(plan: Plan, choices: Choices) -> Case:
    return types.assigned(broadcasts.build(plan, choices), choices, one_in=2)


def _plainest(cell: Cell) -> Case:
    case = _RECIPE.plainest(cell)
    return case.with_inputs({1: np.full_like(case.tensor(0), 2)})


@np.errstate(all="ignore")
def _fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like, rng, exponents = case.tensor(index), filling.rng(index), plan.knobs["exponents"]
    of_floats = is_float(case.tensor(0).dtype)
    if plan.knobs["kind"] != "defined" or (of_floats and plan.knobs["values"] == "any"):
        return contents.fill(plan, case, index, filling)
    if exponents == "huge":  # Only their parity counts.
        huge = contents.fill(plan, case, index, filling)
        return (
            huge
            if index and is_integer(like.dtype)
            else rng.choice((1, -1), like.shape).astype(like.dtype)
        )
    if not index and of_floats:
        data = reals.elements(plan, case, index, filling)
        return np.asarray(np.abs(data)) if exponents == "any" and filling.seed % 4 else data
    if not index:
        most = int(2 ** ((bit_width(like.dtype) - 1) / (4 if exponents == "usual" else 12)))
        return rng.integers(-most + 1, most, like.shape, like.dtype)
    options = {"usual": rng.choice(_USUAL, like.shape), "whole": rng.integers(-12, 13, like.shape)}
    data = np.asarray(options.get(exponents, rng.normal(0, 2, like.shape)))
    data = data if of_floats and like.dtype.kind != "u" else np.abs(np.trunc(data))
    return np.asarray(data).astype(like.dtype)


@np.errstate(invalid="ignore")
def _traits(node: Node[Span]) -> Checklist:
    base, exponent = (comparable(array) for _, array in node.case.given())
    return Checklist(
        notable={
            "a negative base": (base < 0).any(),
            "a negative exponent": (exponent < 0).any(),
            "an exponent of 2^24 or more": (np.abs(exponent.astype(float)) >= 2**24).any(),
        },
        incidental={"a fractional exponent": (exponent % 1 != 0).any()},
    )


RECIPES = (
    replace(
        _RECIPE,
        build=_build,
        plainest=_plainest,
        traits=_traits,
        own_knobs={**_RECIPE.own_knobs, "exponents": {"usual": 4, "whole": 3, "any": 3, "huge": 1}},
        fill=_fill,
        per_cell=64,
    ),
)
