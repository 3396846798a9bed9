"""ScatterElements and ScatterND."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from reference.case import Case
from reference.cells import Cell, mode_of
from reference.dtypes import Array, components, integer_range, is_integer
from reference.kit.operator import Node
from reference.ops.gather_elements import Pick
from reference.ops.gather_nd import Grouped
from reference.ops.scatter.rule import targets
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import contents, long_axes, numbers, tables
from strategies.ops import gather_elements, gather_nd
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe
from strategies.scenario import Build, Groups, Scenario
from strategies.values import Filling, values

KNOBS: Knobs = {
    "targets": {"repeated": 3, "distinct": 2},
    "terms": {"whole": 3, "tame": 2, "any": 1},
    **numbers.ORDER_KNOBS,
}
# On a long axis so many places get no update, at each end in turn, and must be copied.
_SPARE = 2
# ONNX Runtime splits a scatter among threads from about half as many elements of updates on.
_ENOUGH_FOR_THREADS = 2**18


def _settled(plan: Plan) -> Plan:
    """Without a reduction, only distinct targets are defined."""
    if plan.cell.mode != "none":
        return plan
    return plan.with_knobs(targets="any" if plan.knobs["kind"] == "unspecified" else "distinct")


def build_elements(plan: Plan, choices: Choices) -> Case:
    rows, axis = gather_elements.rows_of(plan, choices)
    if _settled(plan).knobs["targets"] == "distinct" and rows[axis].picked > rows[axis].length:
        rows[axis] = Pick(rows[axis].picked, rows[axis].length)
    return tables.assembled(plan, rows, choices, axis)


def build_nd(plan: Plan, choices: Choices) -> Case:
    return tables.assembled(plan, gather_nd.rows_of(_settled(plan), choices), choices)


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    like, mode, terms = case.tensor(index), mode_of(case), plan.knobs.get("terms", "whole")
    if index != 1 and mode in ("min", "max"):
        return numbers.ordered(plan, case, index, filling)
    data = contents.fill(_settled(plan), case, index, filling)
    if index == 1 or mode == "none" or like.dtype.kind in "bO" or terms == "any":
        return data
    # About so many terms meet in the busiest element.
    crowd = 2 + 2 * math.ceil(case.tensor(2).size / max(case.tensor(0).size, 1))
    if is_integer(like.dtype) and mode == "add":
        return numbers.addable(plan, data, crowd, filling)
    if terms == "tame" and not is_integer(like.dtype):
        return values(like.dtype, like.shape, filling, index, tame=True)
    return _whole(like, crowd if mode == "mul" else 0, filling.rng(index))


def build_without_indices(plan: Plan, choices: Choices) -> Case:
    """Each tuple is empty and names all of the data, so only a reduction can take several."""
    lengths = shapes.planned(plan, choices)[:4] or [1]
    count = 1 if plan.cell.mode == "none" else choices.integer(1, 3)
    listed = choices.pick(([], [count], [1, count]))
    return tables.assembled(plan, gather_nd.grouped(lengths, 0, 0, listed), choices)


def _contended(plan: Plan, choices: Choices) -> tuple[int, int, int]:
    """So many updates of so many elements each meet in so many rows. Without a reduction, each
    must have a row of its own."""
    width = choices.pick((4, 16, 64, 512))
    count = choices.integer(_ENOUGH_FOR_THREADS, 2 * _ENOUGH_FOR_THREADS) // width
    return count, width, count if plan.cell.mode == "none" else choices.integer(1, 4)


def build_contended_elements(plan: Plan, choices: Choices) -> Case:
    count, width, rows = _contended(plan, choices)
    return tables.assembled(plan, [Pick(rows, count), Pick(width, width)], choices, 0)


def build_contended_nd(plan: Plan, choices: Choices) -> Case:
    count, width, rows = _contended(plan, choices)
    return tables.assembled(plan, gather_nd.grouped([rows, width], 0, 1, [count]), choices)


def _for_threads(build: Build) -> dict[str, Scenario]:
    def groups(cell: Cell) -> Groups:
        return [[{"terms": "whole"}] * 2] if cell.type in ("float32", "int32") else []

    return {"contended": Scenario(build, fill, weight=1, groups=groups)}


def fill_along(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Each update changes its element, whatever the reduction, and none overflows."""
    like, mode = case.tensor(index), mode_of(case)
    if index == 1 or mode == "none" or like.dtype.kind in "bO":
        data = long_axes.distinct(plan, case, index, filling)
        return ~data if index == 2 and data.dtype.kind == "b" else data
    is_greater = (index == 2) != (mode == "min")
    low, high = (7, 12) if is_greater else (2, 7)
    return filling.rng(index).integers(low, high, like.shape).astype(like.dtype)


def _whole(like: Array, factors: int, rng: np.random.Generator) -> Array:
    """Whole numbers whose sum, or the product of so many `factors`, is mostly exact."""
    high = integer_range(like.dtype)[1] if is_integer(like.dtype) else 256
    most = max(int(high ** (1 / factors)), 2) if factors else 9
    parts = rng.integers(1, most + 1, components(like).shape)
    parts = np.where(rng.random(parts.shape) * factors > math.log2(high) / 2, 1, parts)
    if like.dtype.kind != "u":
        parts *= rng.choice((1, 1, -1), parts.shape)
    numbers = parts[..., 0] + 1j * parts[..., 1] if like.dtype.kind == "c" else parts[..., 0]
    return np.asarray(numbers).astype(like.dtype)


def _traits(shared: Callable[[Node[Any]], Checklist], node: Node[Any]) -> Checklist:
    places, found = targets(node), shared(node)
    repeats = places is not None and len(np.unique(places)) < len(places)
    return Checklist(
        {**found.structural, "a repeated index": repeats}, found.notable, found.incidental
    )


def _traits_nd(node: Node[Grouped]) -> Checklist:
    found, has_no_index = _traits(gather_nd.traits, node), node.case.tensor(1).shape[-1] == 0
    return replace(found, structural={**found.structural, "tuples of no index": has_no_index})


def _is_impossible(settings: Mapping[str, Any]) -> bool:
    type_, mode = settings.get("type", ""), settings.get("mode", "none")
    has_no_order = type_.startswith("complex") and mode in ("min", "max")
    has_no_sum = type_ in ("bool", "string") and mode != "none"
    return bool(has_no_order or has_no_sum or settings.get("rank") == 0)


RECIPES = (
    Recipe(
        "ScatterElements",
        build_elements,
        lambda cell: tables.plain_case(cell, gather_elements.PLAINEST),
        partial(_traits, gather_elements.traits),
        own_knobs={**gather_elements.KNOBS, **KNOBS},
        scenarios={
            **long_axes.scenarios(partial(gather_elements.build_along, spare=_SPARE), fill_along),
            **_for_threads(build_contended_elements),
        },
        fill=fill,
        is_impossible=_is_impossible,
    ),
    Recipe(
        "ScatterND",
        build_nd,
        lambda cell: tables.plain_case(cell, gather_nd.PLAINEST),
        _traits_nd,
        own_knobs={**gather_nd.KNOBS, **KNOBS},
        scenarios={
            **long_axes.scenarios(partial(gather_nd.build_along, spare=_SPARE), fill_along),
            "tuples of no index": Scenario(build_without_indices, fill),
            **_for_threads(build_contended_nd),
        },
        fill=fill,
        is_impossible=_is_impossible,
    ),
)
