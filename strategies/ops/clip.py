"""Clip."""

import numpy as np

from reference.case import Case
from reference.dtypes import Array
from reference.kit.corners import comparable
from reference.kit.operator import Node, Plain
from reference.traits import Checklist
from strategies.generic import numbers, tables
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, never
from strategies.values import Filling

KNOBS: Knobs = {
    "min": {"omitted": 1, "given": 3},
    "max": {"omitted": 1, "given": 3},
    # Models clip to such bounds, and optimisers look for them.
    "bounds": {"any": 3, "usual": 1},
    **numbers.ORDER_KNOBS,
}


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like = case.tensor(index)
    if index and plan.knobs.get("bounds") == "usual":
        usual = (0, 0, 1) if index == 1 else (6, 1, 127)
        return np.full(like.shape, filling.rng(index).choice(usual)).astype(like.dtype)
    return numbers.ordered(plan, case, index, filling)


@np.errstate(invalid="ignore")
def traits(node: Node[Plain]) -> Checklist:
    low, high = node.case.optional(1), node.case.optional(2)
    is_crossed = low is not None and high is not None and (low > high).any()
    keys = comparable(node.data)
    is_unbounded = (low is None and (keys == -np.inf).any()) or (
        high is None and (keys == np.inf).any()
    )
    return Checklist(
        structural={"min above max": is_crossed, "an infinity and an omitted bound": is_unbounded}
    )


RECIPES = (
    Recipe(
        "Clip",
        tables.of_any_shape,
        lambda cell: tables.plain_matrix(cell, optional=("min", "max")),
        traits,
        own_knobs=KNOBS,
        fill=fill,
        is_impossible=never,
    ),
)
