"""Seeded cases, drawn as a search draws them."""

from functools import cache

import numpy as np

from harness.run.search import draw_forms
from reference.cells import cells
from strategies.steering import Steering


@cache
def sample(op, count):
    plans = Steering(cells(op)).plans(count, np.random.default_rng(5))
    return [form.cases(1)[0] for form in draw_forms(plans, 5)]
