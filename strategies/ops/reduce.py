"""The Reduce operators."""

import math
from functools import partial
from typing import Any

import numpy as np

from reference.case import Case
from reference.dtypes import Array, integer_range, is_float, is_integer
from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.ops.reduce import reduced_axes, terms_of
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import contents, long_axes, numbers, reals, tables
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe, never
from strategies.scenario import Fill
from strategies.values import Filling

# Runtimes have paths for the leading axes, the trailing ones, those between, and all.
KNOBS: Knobs = {
    "axes": {"given": 8, "omitted": 2, "empty": 1},
    "reduced": {"one": 4, "trailing": 2, "leading": 2, "middle": 1, "some": 4, "all": 1},
    "noop_with_empty_axes": {0: 2, 1: 1},
    "empty": {"no": 88, "input": 12},
}
_EXACT = ("ReduceSum", "ReduceL1", "ReduceSumSquare", "CumSum")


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


def fill_sum(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    data, node = contents.fill(plan, case, index, filling), contents.node_of(case)
    if is_float(data.dtype):
        return reals.lines(reals.by_chance(plan, reals.LINE_KNOBS, filling), case, index, filling)
    return numbers.addable(plan, data, terms_of(node) if node else 1, filling)


@np.errstate(all="ignore")
def _terms(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Values that the operator's terms, such as their squares, can be added up from."""
    data, node = fill_sum(plan, case, index, filling), contents.node_of(case)
    if plan.knobs["kind"] != "defined" or node is None:
        return data
    if is_integer(data.dtype) and case.op in ("ReduceSumSquare", "ReduceL2"):
        most = math.isqrt(integer_range(data.dtype)[1] // max(terms_of(node), 1))
        return np.asarray(np.fmod(data, data.dtype.type(max(most, 2))))
    return np.asarray(np.abs(data)) if case.op == "ReduceLogSum" and filling.seed % 8 else data


def _logits(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """A line may also be masked whole, or hold +inf."""
    like, rng = case.tensor(index), filling.rng(index)
    if is_integer(like.dtype):
        return np.asarray(rng.integers(0, rng.choice((3, 10, 2000)), like.shape), like.dtype)
    data = reals.lines(plan, case, index, filling)
    if plan.knobs["values"] == "masked" and data.size and is_float(data.dtype):
        with np.errstate(all="ignore"):
            data = np.asarray(data.astype(np.float64) + rng.choice((0, -200, 200))).astype(
                data.dtype
            )
        infinity, share = rng.choice((-np.inf, np.inf)), rng.choice((0, 0, 0.3, 0.9))
        data[rng.random(data.shape) < share] = infinity
    return data


def _factors(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Ones, among which a few other factors keep the product within the type's range."""
    like, rng, node = case.tensor(index), filling.rng(index), contents.node_of(case)
    if plan.knobs["kind"] != "defined" or node is None or not like.size:
        return contents.fill(plan, case, index, filling)
    count = min(terms_of(node), int(rng.choice((2, 6, 20))))
    if is_float(like.dtype):
        others = rng.uniform(0.5, 2, like.shape)
    else:
        root = integer_range(like.dtype)[1] ** (1 / count)
        others = np.floor(rng.uniform(root**0.8, root**0.999, like.shape))
    signs = rng.choice((1, 1, -1 if like.dtype.kind != "u" else 1), like.shape)
    data = np.where(reals.kept(like.shape, reduced_axes(node), count, rng), others, 1) * signs
    return np.asarray(data * (rng.random(like.shape) > 0.1 / terms_of(node))).astype(like.dtype)


def long_terms(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """A lost term shows in any exact sum. Where the result rounds, it shows only among few."""
    like, node = case.tensor(index), contents.node_of(case)
    assert node is not None
    is_exact = case.op in _EXACT and (like.itemsize > 2 or not is_float(like.dtype))
    if is_exact or (case.op == "ReduceMean" and is_integer(like.dtype)):
        terms = long_axes.small_terms(plan, case, index, filling)
        return (
            terms * terms.dtype.type(terms_of(node) // 8 + 1) if case.op == "ReduceMean" else terms
        )
    return reals.few_terms(like, node.axes, filling.rng(index))


def traits(node: Node[Plain]) -> Checklist:
    axes, rank = sorted(reduced_axes(node)), len(node.rows)
    return Checklist(
        structural={
            "an empty list of axes": node.case.optional(1) is not None and not node.axes,
            "a reduction over nothing": terms_of(node) == 0,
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
_OF_TERMS = ("ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")


def _folding(op: str, fill: Fill, of_long_axes: Fill, **parts: Any) -> Recipe:
    scenarios = long_axes.scenarios(build_along, of_long_axes, _LAYOUTS)
    return _recipe(op, scenarios=scenarios, fill=fill, **{"own_knobs": KNOBS, **parts})


RECIPES = (
    _folding("ReduceSum", fill_sum, long_terms),
    *(_folding(op, _terms, long_terms, per_cell=16) for op in _OF_TERMS),
    _folding("ReduceProd", _factors, _factors, per_cell=16),
    _folding(
        "ReduceLogSumExp", _logits, reals.peaks, own_knobs={**KNOBS, **reals.MASKED_LINE_KNOBS}
    ),
    _extreme("ReduceMin"),
    _extreme("ReduceMax"),
)
