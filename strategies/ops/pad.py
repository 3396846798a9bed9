"""Pad."""

import math
from collections.abc import Callable

from reference.case import Case
from reference.cells import Cell
from reference.kit.operator import Node
from reference.kit.roles import Table
from reference.ops.pad import Extent
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import growth, tables
from strategies.generic.growth import (
    INPUT,
    LONG,
    MANY,
    OUTPUT,
    Growths,
    alternating,
    blank,
    on_all_axes,
)
from strategies.graphs import templates
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe
from strategies.scenario import Template

KNOBS: Knobs = {
    "kind": {"defined": 76, "transposed": 7, "pooled": 6, "unspecified": 6, "invalid": 5},
    "rank": {1: 14, 2: 20, 3: 16, 4: 24, 5: 11, 6: 5, 7: 3, 8: 4, 0: 1},
    "crop": {"none": 5, "begin": 2, "end": 2, "both": 1},
    "reach": {"short": 11, "whole": 3, "beyond": 4, "wide": 2},
    "padded": {"all": 5, "some": 5, "last": 2, "spatial": 4, "middle": 2, "first": 1},
    "empty": {"no": 88, "before": 6, "cropped": 6},
    # Optimisers merge constant padding into pools and convolutions, so that mode gets more graphs.
    "fusable": {False: 3, True: 2},
}
_MOST_OUTPUT = 400_000


def build(plan: Plan, choices: Choices) -> Case | Template:
    kind, mode = plan.knobs["kind"], plan.cell.mode
    if mode != "constant" and not choices.one_in(4):  # The other modes must ignore a constant.
        plan = plan.with_knobs(constant_value="omitted")
    is_fusable = kind == "defined" and mode == "constant" and plan.knobs["fusable"]
    if (is_fusable or kind == "pooled") and templates.window_ops(plan.cell):
        return _before_a_window(plan, choices)
    rows = _rows(plan, choices) if plan.knobs["rank"] else []
    if kind == "unspecified" and rows and _output_size(rows) <= shapes.BANDS["medium"]:
        axis = choices.integer(0, len(rows) - 1)
        rows[axis] = _open_corner(choices, min(max(rows[axis].length, 1), 9), mode)
    case = tables.assembled(plan, rows, choices)
    is_graph = kind in ("transposed", "pooled") and rows
    return templates.between_transposes(case, choices) if is_graph else case


def _rows(plan: Plan, choices: Choices) -> list[Extent]:
    """One axis has the planned crop and reach, and the other padded ones have short pads."""
    knobs, mode, crop, reach = plan.knobs, plan.cell.mode, plan.knobs["crop"], plan.knobs["reach"]
    if knobs["size"].band == "long" and mode != "reflect" and choices.one_in(4):
        plan, reach = plan.with_knobs(size=choices.pick(shapes.SIZES["tiny"])), "long"
    rows = [Extent(length) for length in shapes.planned(plan, choices)]
    padded = _padded_axes(knobs["padded"], len(rows), choices)
    focus = choices.pick(padded)
    needed = {"none": 1, "both": 3}.get(crop, 2) + (mode == "reflect")
    rows[focus] = row = _row(choices, max(rows[focus].length, needed), mode, crop, reach)
    if knobs["aligned"] and focus == len(rows) - 1 and choices.one_in(2):
        vectors = Extent(row.length, *(-(-pad // 4) * 4 for pad in row[1:]))
        rows[focus] = row if mode == "reflect" and vectors.growth >= vectors.kept else vectors
    if _output_size(rows) > _MOST_OUTPUT:
        rows = [each if axis == focus else Extent(1) for axis, each in enumerate(rows)]
    # Kernels merge unpadded axes, so a high rank only stays high if each axis has a pad.
    is_dense = len(padded) > 4
    budget = max(2 * _output_size(rows), 20_000 if is_dense else 1500)
    for axis in (each for each in padded if each != focus):
        side = "none" if crop == "none" else choices.pick(("none", "none", "begin", "end"))
        length = rows[axis].length
        if is_dense and side == "none" and (mode != "reflect" or length > 1):
            rows[axis] = Extent(length, *choices.pick(((0, 1), (1, 0))))
        else:
            rows[axis] = _row(choices, length, mode, side, "short")
        if _output_size(rows) > budget:
            rows[axis] = Extent(length)
    if knobs["empty"] != "no":
        axis = choices.integer(0, len(rows) - 1)
        rows[axis] = _emptied(choices, 0 if knobs["empty"] == "before" else rows[axis].length, mode)
    return rows


def _output_size(rows: list[Extent]) -> int:
    return math.prod(row.output for row in rows)


def _padded_axes(pattern: str, rank: int, choices: Choices) -> list[int]:
    """Runtimes have fast paths for images, channels first or last, and for a single axis."""
    axes = list(range(rank))
    if pattern == "some":
        mask = choices.integer(1, 2**rank - 1)
        return [axis for axis in axes if mask >> axis & 1]
    part = {"last": axes[-1:], "spatial": axes[2:], "middle": axes[1:-1], "first": axes[:1]}
    return part.get(pattern) or axes


def _row(choices: Choices, length: int, mode: str, crop: str, reach: str) -> Extent:
    """One axis, with something left of it, on which `mode` is defined."""
    pads, kept = {}, length
    for side in ("begin", "end"):
        if crop in (side, "both") and kept > 1:
            pads[side] = -choices.integer(1, kept - 1 if kept <= 4 or choices.one_in(3) else 3)
            kept += pads[side]
    most = kept - 1 if mode == "reflect" else _MOST_OUTPUT
    for side in ("begin", "end"):
        pads[side] = pads.get(side) or min(_growth(choices, kept, reach), most)
    return Extent(length, **pads)


def _growth(choices: Choices, kept: int, reach: str) -> int:
    if reach == "short" or choices.one_in(3):
        return choices.pick((0, 1, 2, 1, 3))
    if reach == "long":
        return shapes.LONG_AXIS + choices.integer(1, 70_000)
    if reach == "whole":
        return kept - choices.integer(0, 1)
    if reach == "beyond":
        return kept + choices.integer(1, 2 * kept + 2 if kept < 1000 else 5)
    return shapes.width(choices, choices.integer(4, 64))


def _emptied(choices: Choices, length: int, mode: str) -> Extent:
    """An axis of which nothing is left. Only constant mode can add to it."""
    if mode != "constant" or choices.one_in(3):
        first = choices.integer(0, length)
        return Extent(length, -first, first - length)
    excess = choices.pick((0, 0, 1, 3))
    pads = [-length - excess or choices.integer(0, 2), excess + choices.integer(0, 3)]
    return Extent(length, *choices.shuffled(pads))


def _open_corner(choices: Choices, length: int, mode: str) -> Extent:
    """A reflection past the far end, or an axis that must grow from nothing."""
    if mode == "reflect" and not choices.one_in(5):
        other = choices.integer(1 - length, 2)
        pads = [other, length + min(other, 0) + choices.integer(0, 2 * length)]
    else:
        length *= choices.integer(0, 1)
        pads = [-length, choices.integer(1, 3)]
    return Extent(length, *choices.shuffled(pads))


def _before_a_window(plan: Plan, choices: Choices) -> Template:
    rows = [Extent(choices.integer(1, 2)), Extent(choices.integer(1, 2), 0, choices.one_in(12))]
    # Models pad by less than their window, and optimisers count on that.
    is_unusual = choices.one_in(5)
    for _ in range(choices.pick((2, 2, 2, 2, 1, 3))):
        length = choices.integer(2, 6)
        if is_unusual:
            rows.append(_row(choices, length, plan.cell.mode, plan.knobs["crop"], "short"))
        else:
            rows.append(Extent(length, choices.integer(0, 1), choices.integer(0, 1)))
    if choices.one_in(4):
        side = choices.pick(("begin", "end"))
        rows = [row._replace(**{side: 0}) for row in rows]
    if not choices.one_in(6):  # Optimisers leave a Pad alone that has `axes`, or is fed its pads.
        plan = plan.with_knobs(axes="omitted", is_fixed=True)
    case = tables.assembled(plan, rows, choices)
    return templates.before_a_window(case, plan.cell, [row.output for row in rows], choices)


def plainest(cell: Cell) -> Case:
    needed = ["constant_value"] if cell.type == "float8_e8m0fnu" else []  # It has no default.
    return tables.plain_case(cell, Table((Extent(2), Extent(3, 1, 1)), (0, 1)), needed)


def traits(node: Node[Extent]) -> Checklist:
    rows, padded = node.rows, [at for at, row in enumerate(node.rows) if row.begin or row.end]
    return Checklist(
        structural={
            "a negative pad": any(row.kept < row.length for row in rows),
            "an axis with nothing left": any(row.kept <= 0 for row in rows),
            "a pad longer than its axis": any(0 < row.kept < row.growth for row in rows),
        },
        notable={
            "a crop past the axis": any(row.kept < 0 for row in rows),
            "a padded axis of length 1": any(row.kept == 1 and row.growth for row in rows),
        },
        incidental={
            "a negative begin pad": any(row.begin < 0 for row in rows),
            "a negative end pad": any(row.end < 0 for row in rows),
            "a positive pad": any(row.growth for row in rows),
            "a positive begin pad": any(row.begin > 0 for row in rows),
            "a positive end pad": any(row.end > 0 for row in rows),
            "a pad above 1": any(row.growth > 1 for row in rows),
            "a pad on the last axis": len(rows) - 1 in padded,
            "a pad on an outer axis": any(axis < len(rows) - 1 for axis in padded),
            "pads on two axes": len(padded) > 1,
            "an empty output": any(row.output == 0 for row in rows),
        },
    )


def _crop(node: Node[Extent]) -> str:
    begin, end = any(row.begin < 0 for row in node.rows), any(row.end < 0 for row in node.rows)
    return ("none", "begin", "end", "both")[begin + 2 * end]


def _huge(table: Callable[..., Table[Extent]]) -> growth.Build:
    """The default constant is zero, as is much memory that was never written."""
    return lambda cell, *lengths: blank(
        cell, table(*lengths), ["constant_value"] if cell.mode == "constant" else []
    )


def _doubled(length: int) -> Extent:
    return Extent(length, length // 2, length // 2)


_HUGE: Growths = {
    OUTPUT: _huge(alternating(_doubled, _doubled)),
    INPUT: _huge(lambda rows, n: on_all_axes(Extent(rows, 3 - rows), Extent(n, 1, 1))),
    MANY: _huge(alternating(lambda n: Extent(n, 1), lambda n: Extent(n, 0, -2))),
    LONG: _huge(lambda n: on_all_axes(Extent(n, 2, 1))),
}
RECIPES = (
    Recipe(
        "Pad",
        build,
        plainest,
        traits,
        implies={"a pad longer than its axis": ("a positive pad", "a pad above 1")},
        own_knobs=KNOBS,
        covers={"crop": (tuple(KNOBS["crop"]), _crop)},
        huge=_HUGE,
        share=0.45,
    ),
)
