"""Operands that broadcast, in the patterns for which kernels have paths of their own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from reference.case import MAX_RANK, Case
from reference.kit.operator import Node, Span
from reference.kit.roles import Table
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import tables
from strategies.generic.growth import (
    INPUT,
    LONG,
    MANY,
    OUTPUT,
    Growths,
    alternating,
    of_table,
    on_all_axes,
)
from strategies.generic.traits import is_stretched
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe

PATTERNS = {"same": 5, "scalar": 2, "row": 3, "column": 3, "some": 4, "outer": 2, "mixed": 4}
KNOBS: Knobs = {
    "kind": {"defined": 95, "invalid": 5},
    "rank": {1: 18, 2: 24, 3: 20, 4: 15, 5: 8, 6: 5, 7: 3, 8: 4, 0: 3},
    "pattern": {**PATTERNS, "alternating": 4},
    "swapped": {False: 1, True: 1},
}
# A bit of `stretched` for each of up to three inputs.
HUGE: Growths = {
    OUTPUT: of_table(lambda rows, n: on_all_axes(Span(rows, 0b110), Span(n, 0b101))),
    INPUT: of_table(lambda rows, n: on_all_axes(Span(rows, 0b101), Span(n))),
    MANY: of_table(alternating(Span, lambda n: Span(n, 0b110))),
    LONG: of_table(lambda n: on_all_axes(Span(n, 0b100))),
}
_SIDES = ("none", "A", "B", "both")


def build(plan: Plan, choices: Choices, count: int = 2) -> Case:
    lengths = shapes.planned(plan, choices, is_dense=plan.knobs["pattern"] == "alternating")
    lengths = shapes.fit(lengths, 4 * shapes.BANDS["large"] // count) if count > 3 else lengths
    return tables.assembled(plan, rows(plan, lengths, choices, count), choices, count=count)


def rows(plan: Plan, lengths: list[int], choices: Choices, count: int = 2) -> list[Span]:
    masks = _masks(choices, plan.knobs["pattern"], len(lengths))
    masks = [mask >> 1 | (mask & 1) << 1 for mask in masks] if plan.knobs["swapped"] else masks
    if count != 2:
        masks = _spread(choices, masks, count)
    # An operand may also lack the leading axes along which it is stretched.
    dropped = choices.pick((MAX_RANK, 0, 1))
    found, absent = [], 2**count - 1
    for axis, (length, mask) in enumerate(zip(lengths, masks, strict=True)):
        absent &= mask if axis < dropped else 0
        found.append(Span(length, mask, absent))
    return found


def _masks(choices: Choices, pattern: str, rank: int) -> list[int]:
    """For each axis, which of two operands are stretched along it."""
    none, a, b = 0, 0b01, 0b10
    if pattern in ("some", "mixed"):
        return [choices.pick((none, b) if pattern == "some" else (none, a, b)) for _ in range(rank)]
    if pattern == "alternating":
        pair = choices.shuffled((b, choices.pick((none, a))))
        return [pair[axis % 2] for axis in range(rank)]
    first, second = {
        "same": (none, none),
        "scalar": (b, b),
        "row": (b, none),
        "column": (none, b),
        "outer": (b, a),
    }[pattern]
    split = choices.integer(1, rank - 1)
    return [first if axis < split else second for axis in range(rank)]


def _spread(choices: Choices, masks: list[int], count: int) -> list[int]:
    """Each of many operands is like one of the two, or whole, or stretched wherever either is."""
    kinds = [0b01, 0b10, *(choices.pick((0b01, 0b10, 0, 0b11)) for _ in range(count - 2))]
    kinds = choices.shuffled(kinds[:3])[:count] + kinds[3:] if count > 1 else [0]
    return [sum(bool(mask & kind) << at for at, kind in enumerate(kinds)) for mask in masks]


def _side(node: Node[Span]) -> str:
    return _SIDES[is_stretched(node, 0) + 2 * is_stretched(node, 1)]


def is_impossible(settings: Mapping[str, Any]) -> bool:
    needed = {"none": 0, "A": 1, "B": 1, "both": 2}[settings.get("broadcast", "none")]
    return bool(settings.get("rank", MAX_RANK) < needed)


def recipe(op: str, knobs: Knobs | None = None, **changes: Any) -> Recipe:
    """That of an operator whose inputs all broadcast, with further knobs and other parts."""
    usual = Recipe(
        op,
        build,
        plainest=lambda cell: tables.plain_case(cell, Table((Span(2), Span(3)), (0, 1))),
        own_knobs={**KNOBS, **(knobs or {})},
        covers={"broadcast": (_SIDES, _side)},
        is_impossible=is_impossible,
    )
    return replace(usual, **changes)
