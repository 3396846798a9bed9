"""The rules under which an operator's cases fall."""

from itertools import cycle

import numpy as np

from reference.answer import Rule
from reference.cells import cells
from reference.graph.evaluation import evaluate
from strategies.choices import Seeded
from strategies.forms import draw_form
from strategies.steering import Steering

_PLANS = 900
_KINDS = ("defined", "unspecified", "invalid")


def rules_of(op: str) -> list[Rule]:
    """Those that a fixed sample of small cases meets, the defined ones first."""
    choices, found = Seeded(0), dict[tuple[str, str], Rule]()
    plans = Steering(cells(op)).plans(_PLANS, np.random.default_rng(0))
    for plan, kind in zip(plans, cycle(_KINDS), strict=False):
        small = plan.with_knobs(kind=kind, size="few", scenario="")
        rule = evaluate(draw_form(small, choices).nodes(1)[0]).rule
        found.setdefault((rule.kind, rule.name), rule)
    return sorted(found.values(), key=lambda rule: (_KINDS.index(rule.kind), rule.name))
