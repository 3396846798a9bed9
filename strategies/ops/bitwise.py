"""BitwiseXor, BitwiseAnd, BitwiseOr and BitwiseNot."""

from reference.case import Case
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import tables
from strategies.graphs import templates
from strategies.ops import broadcasts
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, never
from strategies.scenario import Template


def build_xor(plan: Plan, choices: Choices) -> Case | Template:
    if plan.knobs["kind"] != "graph":
        return broadcasts.build(plan, choices)
    lengths = shapes.planned(plan, choices)
    pattern = choices.pick(("scalar", "scalar", "scalar", "row"))
    rows = broadcasts.rows(plan.with_knobs(pattern=pattern, swapped=False), lengths, choices)
    return templates.after_a_division(tables.assembled(plan, rows, choices))


# Baselines hold digests of BitwiseXor's cases in `check`, so its knobs stay as they are.
_XOR_KNOBS: Knobs = {
    "kind": {"defined": 85, "graph": 10, "invalid": 5},
    "pattern": broadcasts.PATTERNS,
}
RECIPES = (
    broadcasts.recipe(
        "BitwiseXor", _XOR_KNOBS, build=build_xor, huge=broadcasts.HUGE, per_cell=64, share=0.15
    ),
    broadcasts.recipe("BitwiseAnd", huge=broadcasts.HUGE),
    broadcasts.recipe("BitwiseOr", huge=broadcasts.HUGE),
    Recipe("BitwiseNot", is_impossible=never),
)
