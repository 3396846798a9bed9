"""Comparisons, tests of floats, and operators on truth values."""

from strategies.generic import numbers
from strategies.ops import broadcasts, elementwise
from strategies.plans import Knobs
from strategies.recipe import Recipe, never

# Only an unspecified plan has NaNs, which here are defined.
_KNOBS: Knobs = {"kind": {"defined": 75, "unspecified": 20, "invalid": 5}, **numbers.ORDER_KNOBS}
_COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")

RECIPES = elementwise.with_unary(
    "logic",
    *(broadcasts.recipe(op, _KNOBS, fill=numbers.ordered, per_cell=16) for op in _COMPARISONS),
    *map(broadcasts.recipe, ("And", "Or", "Xor")),
    Recipe("Not", is_impossible=never),
)
