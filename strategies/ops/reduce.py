"""ReduceSum, ReduceMin and ReduceMax."""

import math
from functools import partial

import numpy as np

from reference.case import Case
from reference.dtypes import Array
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.ops.reduce import reduced_axes
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import contents, long_axes, numbers, tables
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, never
from strategies.values import Filling

# Runtimes have paths for the leading axes, the trailing ones, those between, and all.
KNOBS: Knobs = {
    "axes": {"given": 8, "omitted": 2, "empty": 1},
    "reduced": {"one": 4, "trailing": 2, "leading": 2, "middle": 1, "some": 4, "all": 1},
    "noop_with_empty_axes": {0: 2, 1: 1},
    "empty": {"no": 88, "input": 12},
}


def build(plan: Plan, choices: Choices) -> Case:
    lengths = shapes.planned(plan, choices, is_dense=choices.one_in(3))
    axes, pattern = list(range(len(lengths))), plan.knobs["reduced"]
    split = choices.integer(1, len(axes) - 1)
    if pattern == "one" and axes:
        named = [shapes.axis_of(choices, lengths)]
    elif pattern == "some":
        named = [axis for axis in axes if choices.one_in(2)]
    else:
        named = {"trailing": axes[split:], "leading": axes[:split], "middle": axes[1:-1]}.get(
            pattern, []
        )
    case = tables.assembled(plan, list(map(Plain, lengths)), choices, *named)
    return case.with_inputs({1: np.empty(0, np.int64)}) if plan.knobs["axes"] == "empty" else case


def build_along(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    is_whole = len(table.axes) == len(table.rows) and plan.knobs["axes"] != "given"
    named = {"axes": "omitted", "noop_with_empty_axes": 0} if is_whole else {"axes": "given"}
    return tables.assembled(plan.with_knobs(**named), table.rows, choices, *table.axes)


def _terms(node: Node[Plain]) -> int:
    return math.prod(node.rows[axis].length for axis in reduced_axes(node))


def fill_sum(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data, node = contents.fill(plan, case, index, filling), contents.node_of(case)
    return numbers.addable(plan, data, _terms(node) if node else 1, filling)


def traits(node: Node[Plain]) -> Checklist:
    axes, rank = sorted(reduced_axes(node)), len(node.rows)
    return Checklist(
        structural={
            "an empty list of axes": node.case.optional(1) is not None and not node.axes,
            "a reduction over nothing": _terms(node) == 0,
        },
        notable={"a kept axis between reduced ones": axes and axes[-1] - axes[0] >= len(axes)},
        incidental={
            "several reduced axes": len(axes) > 1,
            "the last axis reduced": rank - 1 in axes,
            "a kept axis": len(axes) < rank,
        },
    )


_recipe = partial(
    Recipe,
    build=build,
    plainest=lambda cell: tables.plain_matrix(cell, optional=("axes",)),
    traits=traits,
    is_impossible=never,
)
_LAYOUTS = {**long_axes.LAYOUTS, "two axes": (("short", "short", "long"), (1, 2))}
_extreme = partial(
    _recipe,
    own_knobs={**KNOBS, **numbers.ORDER_KNOBS},
    scenarios=long_axes.scenarios(build_along, long_axes.extremes, _LAYOUTS),
    fill=numbers.ordered,
)
RECIPES = (
    _recipe(
        "ReduceSum",
        own_knobs=KNOBS,
        scenarios=long_axes.scenarios(build_along, long_axes.small_terms, _LAYOUTS),
        fill=fill_sum,
    ),
    _extreme("ReduceMin"),
    _extreme("ReduceMax"),
)
