"""A drawn case past the limits would end the search that drew it."""

import math

import numpy as np
import pytest

from reference import Case, evaluate
from reference.case import MAX_ELEMENTS
from reference.cells import cells
from reference.registry import COVERED
from strategies.choices import Seeded
from strategies.forms import draw_form
from strategies.ops import RECIPES
from strategies.plans import Plan


@pytest.mark.parametrize("op", COVERED)
@pytest.mark.thorough
def test_the_largest_forms_stay_far_below_the_limit(op):
    """An empty one costs nothing, so only its builder's care keeps its other axes in bounds."""
    choices, options = Seeded(1), RECIPES[op].knobs
    numeric = [cell for cell in cells(op) if cell.type != "string"]
    empties = [each for each in options["empty"] if each != "no"]
    for empty in ["no"] * 5 + empties * 150:
        knobs = {name: choices.pick(list(each)) for name, each in options.items()}
        knobs |= {"kind": "defined", "size": choices.pick(("large", "long")), "empty": empty}
        case = draw_form(Plan(choices.pick(numeric), knobs), choices).blank
        for array in [*(each for _, each in case.given()), *evaluate(case).outputs]:
            assert math.prod(filter(None, array.shape)) <= MAX_ELEMENTS // 16, knobs


def test_a_step_from_a_long_case_stays_within_the_limits():
    x, w = np.zeros((1, 1, 1, 1, 70_000, 4), np.float32), np.zeros((1,) * 6, np.float32)
    sizes = [each.tensor(0).size for each in RECIPES["Conv"].nearby(Case("Conv", 22, (x, w)))]
    assert x.size < max(sizes) <= MAX_ELEMENTS // 16
