"""BitShift."""

import numpy as np

from reference.case import Case
from reference.dtypes import Array, bit_width, integer_range
from reference.kit.operator import Node, Span
from reference.traits import Checklist
from strategies.generic import contents
from strategies.ops import broadcasts
from strategies.plans import Knobs, Plan
from strategies.values import STYLES, Filling


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like = case.tensor(index)
    if index == 0 or like.dtype.kind != "u":
        return contents.fill(plan, case, index, filling)
    rng, width = filling.rng(index), bit_width(like.dtype)
    options = list(range(width))
    if STYLES[filling.style] == "boundaries":
        options = [0, 1, width // 2 - 1, width // 2, width - 1]
    if plan.knobs["kind"] == "unspecified":
        options += [width, width + 1, 2 * width, integer_range(like.dtype)[1]] * (len(options) // 5)
    return np.asarray(rng.choice(np.array(options, like.dtype), like.shape))


def traits(node: Node[Span]) -> Checklist:
    shifts = node.case.tensor(1)
    return Checklist(
        # Each is the width of a narrower type, in which a kernel may work.
        notable={f"a shift of {n} or more": (shifts >= n).any() for n in (8, 16, 32)},
        incidental={"a shift of 0": (shifts == 0).any()},
    )


_KNOBS: Knobs = {"kind": {"defined": 90, "unspecified": 5, "invalid": 5}}
RECIPES = (broadcasts.recipe("BitShift", _KNOBS, fill=fill, traits=traits),)
