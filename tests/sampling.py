"""Seeded cases from the same builders, plans and tapes that a search uses."""

from functools import cache

import numpy as np

from reference.cells import cells
from strategies.choices import from_tape
from strategies.forms import draft
from strategies.steering import Steering


@cache
def sample(op, count):
    rng = np.random.default_rng(5)
    plans = Steering(cells(op)).plans(count, rng)
    return [draft(plan, from_tape(rng.bytes(64))).cases(1)[0] for plan in plans]
