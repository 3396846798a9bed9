"""Seeded cases, drawn as a search draws them."""

from functools import cache

import numpy as np
import pytest

from harness.run.search import draw_forms
from reference.cells import cells
from reference.registry import COVERED, DEFAULT_OPERATORS
from strategies.steering import Steering

FURTHER = [op for op in COVERED if op not in DEFAULT_OPERATORS]
# For thorough tests. The further operators get theirs nightly, and test_every_operator.py always.
EVERY_OPERATOR = [*DEFAULT_OPERATORS, *(pytest.param(op, marks=pytest.mark.slow) for op in FURTHER)]


@cache
def sample(op, count):
    plans = Steering(cells(op)).plans(count, np.random.default_rng(5))
    return [form.cases(1)[0] for form in draw_forms(plans, 5)]
