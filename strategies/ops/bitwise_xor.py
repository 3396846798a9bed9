"""BitwiseXor."""

from collections.abc import Mapping
from typing import Any

from reference.case import MAX_RANK, Case
from reference.kit import Node, Span
from reference.roles import Table
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import graphs, tables
from strategies.generic.traits import is_stretched
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe

KNOBS: Knobs = {
    "kind": {"defined": 85, "graph": 10, "invalid": 5},
    "rank": {1: 18, 2: 24, 3: 20, 4: 15, 5: 8, 6: 5, 7: 3, 8: 4, 0: 3},
    "pattern": {"same": 5, "scalar": 2, "row": 3, "column": 3, "some": 4, "outer": 2, "mixed": 4},
    "swapped": {False: 1, True: 1},
}
_SIDES = ("none", "A", "B", "both")


def build(plan: Plan, choices: Choices) -> Case:
    lengths, knobs = shapes.planned(plan, choices), plan.knobs
    if knobs["kind"] == "graph":
        masks = _masks(choices, choices.pick(("scalar", "scalar", "scalar", "row")), len(lengths))
    else:
        masks = _masks(choices, knobs["pattern"], len(lengths))
        masks = [_swapped(mask) for mask in masks] if knobs["swapped"] else masks
    # An operand may also lack the leading axes along which it is stretched.
    dropped = choices.pick((MAX_RANK, 0, 1))
    rows, absent = [], 0b11
    for axis, (length, mask) in enumerate(zip(lengths, masks, strict=True)):
        absent &= mask if axis < dropped else 0
        rows.append(Span(length, mask, absent))
    case = tables.assembled(plan, rows, choices)
    return graphs.after_a_division(case) if knobs["kind"] == "graph" else case


def _masks(choices: Choices, pattern: str, rank: int) -> list[int]:
    """For each axis, the operands that are stretched along it."""
    none, a, b = 0, 0b01, 0b10
    if pattern in ("some", "mixed"):
        return [choices.pick((none, b) if pattern == "some" else (none, a, b)) for _ in range(rank)]
    first, second = {
        "same": (none, none),
        "scalar": (b, b),
        "row": (b, none),
        "column": (none, b),
        "outer": (b, a),
    }[pattern]
    split = choices.integer(1, rank - 1)
    return [first if axis < split else second for axis in range(rank)]


def _swapped(mask: int) -> int:
    return mask >> 1 | (mask & 1) << 1


def _side(node: Node[Span]) -> str:
    return _SIDES[is_stretched(node, 0) + 2 * is_stretched(node, 1)]


def _is_impossible(settings: Mapping[str, Any]) -> bool:
    needed = {"none": 0, "A": 1, "B": 1, "both": 2}[settings.get("broadcast", "none")]
    return bool(settings.get("rank", MAX_RANK) < needed)


RECIPE = Recipe(
    "BitwiseXor",
    build,
    plainest=lambda cell: tables.plain_case(cell, Table((Span(2), Span(3)), (0, 1))),
    own_knobs=KNOBS,
    covers={"broadcast": (_SIDES, _side)},
    is_impossible=_is_impossible,
    per_cell=64,
    share=0.15,
)
