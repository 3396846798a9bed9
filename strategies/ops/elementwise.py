"""Arithmetic on each element."""

from reference.case import Case
from reference.kit.operator import Plain
from strategies.choices import Choices
from strategies.generic import reals, tables
from strategies.ops import broadcasts
from strategies.plans import Plan
from strategies.recipe import Recipe, never
from strategies.scenario import Scenario


def _of_every_value(plan: Plan, choices: Choices) -> Case:
    return tables.assembled(plan, [Plain(2**16)], choices)


def _unary(op: str) -> Recipe:
    every = Scenario(_of_every_value, reals.every_value, weight=1, groups=lambda cell: [[{}]])
    return Recipe(
        op,
        own_knobs=reals.ELEMENT_KNOBS,
        scenarios={"every value": every},
        fill=reals.elements,
        is_impossible=never,
    )


def _binary(op: str) -> Recipe:
    kinds = {"defined": 90, "unspecified": 5, "invalid": 5}
    return broadcasts.recipe(op, {"kind": kinds, **reals.ELEMENT_KNOBS}, fill=reals.elements)


RECIPES = (*map(_binary, ("Add", "Sub", "Mul", "Equal")), *map(_unary, ("Neg", "Exp")))
