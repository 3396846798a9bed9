"""The rules under which an operator's cases fall."""

from importlib import import_module
from itertools import cycle

import numpy as np

from reference.answer import Rule
from reference.cells import cells
from reference.graph.evaluation import evaluate
from reference.registry import OPERATORS, REGISTRATIONS
from strategies.choices import Seeded
from strategies.forms import draw_form
from strategies.steering import Steering

_PLANS = 900
_KINDS = ("defined", "unspecified", "invalid")


def rules_of(op: str) -> list[Rule]:
    """Those that a fixed sample of small cases meets, and any in a module that is all its own."""
    choices, found = Seeded(0), dict[tuple[str, str], Rule]()
    plans = Steering(cells(op)).plans(_PLANS, np.random.default_rng(0))
    for plan, kind in zip(plans, cycle(_KINDS), strict=False):
        small = plan.with_knobs(kind=kind, size="few", scenario="")
        rule = evaluate(draw_form(small, choices).nodes(1)[0]).rule
        found.setdefault((rule.kind, rule.name), rule)
    module = REGISTRATIONS[op].module
    if module and [each.module for each in REGISTRATIONS.values()].count(module) == 1:
        declared = vars(import_module(OPERATORS[op].rule.__module__)).values()
        for rule in (each for each in declared if isinstance(each, Rule)):
            found.setdefault((rule.kind, rule.name), rule)
    return sorted(found.values(), key=lambda rule: (_KINDS.index(rule.kind), rule.name))
