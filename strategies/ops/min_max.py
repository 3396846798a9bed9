"""Min and Max."""

from reference.case import Case
from strategies.choices import Choices
from strategies.generic import numbers, parts
from strategies.ops import broadcasts
from strategies.plans import Knobs, Plan

KNOBS: Knobs = {
    "kind": {"defined": 90, "unspecified": 5, "invalid": 5},
    **parts.COUNT_KNOBS,
    **numbers.ORDER_KNOBS,
}


def build(plan: Plan, choices: Choices) -> Case:
    return broadcasts.build(plan, choices, parts.count(plan, choices))


RECIPES = tuple(
    broadcasts.recipe(op, KNOBS, build=build, fill=numbers.ordered) for op in ("Min", "Max")
)
