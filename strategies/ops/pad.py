"""Pad: building cases."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from reference.case import Case, Source
from reference.cells import Cell
from reference.dtypes import Array, dtype_of
from reference.ops.pad import AXES, CONSTANT, DATA, PADS, Extent
from reference.schema import schema
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import graphs
from strategies.ops import pad_edits
from strategies.ops.pad_edits import extents_of, pads_of
from strategies.recipe import COMMON_KNOBS, Family, Knobs, Plan, Setting
from strategies.values import placeholder, plain, small_integers, values

KNOBS: Knobs = {
    **COMMON_KNOBS,
    "kind": {"defined": 76, "graph": 13, "unspecified": 6, "invalid": 5},
    "rank": {1: 14, 2: 20, 3: 16, 4: 24, 5: 11, 6: 5, 7: 3, 8: 4, 0: 1},
    "crop": {"none": 5, "begin": 2, "end": 2, "both": 1},
    "reach": {"short": 11, "whole": 3, "beyond": 4, "wide": 2},
    "padded": {"all": 5, "some": 5, "last": 2, "spatial": 4, "middle": 2, "first": 1},
    "empty": {"no": 88, "input": 6, "cropped": 6},
    "axes": {"omitted": 6, "subset": 2, "shuffled": 2},
    "constant": {False: 1, True: 1},
    # Optimisers merge constant padding into pools and convolutions, so that mode gets more graphs.
    "fusable": {False: 3, True: 2},
}

_MOST_OUTPUT = 400_000


def plainest(cell: Cell) -> Case:
    dtype = dtype_of(cell.type)
    # float8e8m0 has no default constant.
    constant = (plain(dtype, (), CONSTANT),) if cell.type == "float8_e8m0fnu" else ()
    inputs = (plain(dtype, (2, 3)), np.array([0, 1, 0, 1]), *constant)
    return Case("Pad", cell.opset, inputs, {"mode": cell.mode}, ("feed", "initializer"))


def build(plan: Plan, choices: Choices) -> Case:
    kind = plan.knobs["kind"]
    is_fusable = kind == "defined" and plan.cell.mode == "constant" and plan.knobs["fusable"]
    if (is_fusable or (kind == "graph" and choices.one_in(2))) and graphs.window_ops(plan.cell):
        return _before_a_window(plan, choices)
    case = _assemble(plan, _extents(plan, choices), choices)
    if case.tensor(DATA).ndim == 0:
        return case
    if kind == "graph":
        return graphs.between_transposes(case, choices)
    if kind == "invalid":
        return _invalid(case, choices)
    return _unspecified(case, plan.cell.mode, choices) if kind == "unspecified" else case


def fill(plan: Plan, case: Case, index: int, rng: np.random.Generator) -> Array:
    like = case.tensor(index)
    if not graphs.has_arithmetic(case):
        return values(like.dtype, like.shape, rng)
    if index == CONSTANT and rng.random() < 0.7:
        return np.zeros(like.shape, like.dtype)
    return small_integers(like.dtype, like.shape, rng)


def _extents(plan: Plan, choices: Choices) -> list[Extent]:
    knobs, mode, rank = plan.knobs, plan.cell.mode, plan.knobs["rank"]
    if rank == 0:
        return []
    long_pad = knobs["size"] == "long" and mode != "reflect" and choices.one_in(4)
    lengths = shapes.shape(choices, rank, "tiny" if long_pad else knobs["size"])
    if knobs["aligned"]:
        shapes.align(choices, lengths)
    padded = _padded_axes(knobs["padded"], rank, choices)
    focus = choices.pick(padded)
    crop = knobs["crop"]
    needed = {"none": 1, "both": 3}.get(crop, 2) + (mode == "reflect")
    lengths[focus] = max(lengths[focus], needed)

    extents = [Extent(length, 0, 0) for length in lengths]
    reach = "long" if long_pad else knobs["reach"]
    extents[focus] = _extent(choices, lengths[focus], mode, crop, reach)
    if knobs["aligned"] and focus == rank - 1 and choices.one_in(2):
        extents[focus] = _in_whole_vectors(extents[focus], mode)
    if _output_size(extents) > _MOST_OUTPUT:
        extents = [each if i == focus else Extent(1, 0, 0) for i, each in enumerate(extents)]
    budget = max(2 * _output_size(extents), 1500)
    # Kernels merge unpadded axes, so a high rank only stays high if each axis has a pad.
    is_dense = len(padded) > 4
    budget = max(budget, 20_000 * is_dense)
    for axis in padded:
        if axis != focus:
            side = "none" if crop == "none" else choices.pick(("none", "none", "begin", "end"))
            unpadded = extents[axis]
            if is_dense and side == "none" and (mode != "reflect" or unpadded.length > 1):
                extents[axis] = Extent(unpadded.length, *choices.shuffled((0, 1)))
            else:
                extents[axis] = _extent(choices, unpadded.length, mode, side, "short")
            if _output_size(extents) > budget:
                extents[axis] = unpadded
    if knobs["empty"] != "no":
        axis = choices.integer(0, rank - 1)
        extents[axis] = _emptied(choices, extents[axis].length, mode, knobs["empty"])
    return extents


def _output_size(extents: Sequence[Extent]) -> int:
    return math.prod(each.output for each in extents)


def _padded_axes(pattern: str, rank: int, choices: Choices) -> list[int]:
    """Runtimes have fast paths for images, channels first or last, and for a single axis."""
    axes = list(range(rank))
    if pattern == "some":
        mask = choices.integer(1, 2**rank - 1)
        return [axis for axis in axes if mask >> axis & 1]
    part = {"last": axes[-1:], "spatial": axes[2:], "middle": axes[1:-1], "first": axes[:1]}
    return part.get(pattern) or axes


def _extent(choices: Choices, length: int, mode: str, crop: str, reach: str) -> Extent:
    """One axis, with something left of it, on which `mode` is defined."""
    cropped, kept = {}, length
    for side in ("begin", "end"):
        if crop in (side, "both") and kept > 1:
            most = kept - 1 if kept <= 4 or choices.one_in(3) else 3
            cropped[side] = -choices.integer(1, most)
            kept += cropped[side]
    most = kept - 1 if mode == "reflect" else _MOST_OUTPUT
    begin, end = (
        cropped.get(side) or min(_growth(choices, kept, reach), most) for side in ("begin", "end")
    )
    return Extent(length, begin, end)


def _growth(choices: Choices, kept: int, reach: str) -> int:
    if reach == "short" or choices.one_in(3):
        return choices.pick((0, 1, 2, 1, 3))
    if reach == "long":
        return shapes.long_axis(choices)
    if reach == "whole":
        return kept - choices.integer(0, 1)
    if reach == "beyond":
        return kept + choices.integer(1, 2 * kept + 2 if kept < 1000 else 5)
    return shapes.width(choices, 4, 70)


def _in_whole_vectors(extent: Extent, mode: str) -> Extent:
    scaled = Extent(extent.length, *(-(-each // 4) * 4 for each in extent[1:]))
    return extent if mode == "reflect" and scaled.growth >= scaled.kept else scaled


def _emptied(choices: Choices, length: int, mode: str, how: str) -> Extent:
    """An axis of which nothing is left. Only constant mode can add to it."""
    length = 0 if how == "input" else length
    if mode != "constant" or choices.one_in(3):
        first = choices.integer(0, length)
        return Extent(length, -first, first - length)
    excess = choices.pick((0, 0, 1, 3))
    pads = [-length - excess or choices.integer(0, 2), excess + choices.integer(0, 3)]
    return Extent(length, *choices.shuffled(pads))


def _assemble(plan: Plan, extents: Sequence[Extent], choices: Choices) -> Case:
    cell, rank = plan.cell, len(extents)
    dtype = dtype_of(cell.type)
    axes = None
    if plan.knobs["axes"] != "omitted" and rank:
        named = list(range(rank))
        if plan.knobs["axes"] == "subset":
            named = [axis for axis in named if any(extents[axis][1:])] or named[-1:]
        if plan.knobs["axes"] == "shuffled" or choices.one_in(3):
            named = choices.shuffled(named)
        negative = choices.integer(0, 2**rank - 1) if choices.one_in(2) else 0
        named = [axis - rank * (negative >> axis & 1) for axis in named]
        axes = np.array(named, choices.pick((np.int64, np.int64, np.int32)))
    # The other modes must ignore a constant.
    has_constant = plan.knobs["constant"] and (cell.mode == "constant" or choices.one_in(4))
    is_default = cell.mode == "constant" and choices.one_in(2)
    case = Case("Pad", cell.opset, (), {} if is_default else {"mode": cell.mode})
    return case.with_inputs(
        {
            DATA: placeholder(dtype, [each.length for each in extents]),
            PADS: pads_of(extents, axes),
            CONSTANT: placeholder(dtype, ()) if has_constant else None,
            AXES: axes,
        }
    )


def _before_a_window(plan: Plan, choices: Choices) -> Case:
    spatial = choices.pick((2, 2, 2, 2, 1, 3))
    extents = [Extent(choices.integer(1, 2), 0, 0) for _ in range(2)]
    # Models pad by less than their window, and optimisers count on that.
    is_usual = not choices.one_in(5)
    for _ in range(spatial):
        length = choices.integer(2, 6)
        if is_usual:
            extents.append(Extent(length, choices.integer(0, 1), choices.integer(0, 1)))
        else:
            extents.append(_extent(choices, length, plan.cell.mode, plan.knobs["crop"], "short"))
    if choices.one_in(12):
        extents[1] = Extent(2, 0, 1)
    if choices.one_in(4):
        side = choices.pick(("begin", "end"))
        extents = [each._replace(**{side: 0}) for each in extents]
    if choices.one_in(6):
        case = _assemble(plan, extents, choices)
    else:  # Optimisers leave a Pad alone that has `axes`, or whose settings come at run time.
        case = _assemble(Plan(plan.cell, {**plan.knobs, "axes": "omitted"}), extents, choices)
        fixed: Source = "constant" if plan.knobs["source"] == "constant" else "initializer"
        case = replace(case, sources=("feed", fixed, fixed))
    op = choices.pick(graphs.window_ops(plan.cell))
    shape = [each.output for each in extents]
    return replace(case, after=(graphs.window_step(choices, op, shape, case.tensor(DATA).dtype),))


def _with_extent(case: Case, axis: int, extent: Extent) -> Case:
    extents = list(extents_of(case))
    extents[axis] = extent
    data = placeholder(case.tensor(DATA).dtype, [each.length for each in extents])
    return case.with_inputs({DATA: data, PADS: pads_of(extents, None), AXES: None})


def _unspecified(case: Case, mode: str, choices: Choices) -> Case:
    data = case.tensor(DATA)
    corners = {"constant": (), "reflect": ("reflect",) * 4 + ("grow",)}.get(mode, ("grow",) * 2)
    corner = choices.pick((*corners, "vector", "repeat"))
    axis = choices.integer(0, data.ndim - 1)
    length = min(max(data.shape[axis], 1), 9)
    if corner == "vector":
        return case.with_inputs({CONSTANT: placeholder(data.dtype, (1,))})
    if corner == "repeat":
        pads = np.array([choices.integer(0, 1) for _ in range(4)])
        axes = np.array([axis, axis - data.ndim * choices.integer(0, 1)])
        return case.with_inputs({PADS: pads, AXES: axes})
    if _output_size(extents_of(case)) > shapes.BANDS["medium"][1]:
        return case
    if corner == "grow":
        length *= choices.integer(0, 1)
        pads_there = [-length, choices.integer(1, 3)]
    else:
        other = choices.integer(1 - length, 2)
        pads_there = [other, length + min(other, 0) + choices.integer(0, 2 * length)]
    return _with_extent(case, axis, Extent(length, *choices.shuffled(pads_there)))


def _invalid(case: Case, choices: Choices) -> Case:
    data, pads = case.tensor(DATA), case.tensor(PADS)
    axis = choices.integer(0, data.ndim - 1)
    length = data.shape[axis]
    match choices.integer(0, 7):
        case 0:
            wrong = choices.pick((len(pads) - 1, len(pads) + 1, len(pads) + 2, len(pads) - 2))
            return case.with_inputs({PADS: np.zeros(wrong, np.int64)})
        case 1:
            beyond = choices.pick((data.ndim, -data.ndim - 1, data.ndim + 60))
            return case.with_inputs({PADS: np.array([1, 1]), AXES: np.array([beyond])})
        case 2 | 3:
            first = choices.integer(0, length + 1)
            excess = choices.integer(1, 3)
            return _with_extent(case, axis, Extent(length, -first, first - length - excess))
        case 4:
            return _with_extent(case, axis, Extent(length, 2**63 - 1, 2**63 - 1))
        case 5:
            names = ("mirror", "Constant", "wrap" if case.opset < 19 else "circular")
            return case.with_attributes(mode=choices.pick(names))
        case 6:
            return case.with_inputs({CONSTANT: placeholder(data.dtype, (2,))})
        case _:
            others = [t for t in schema("Pad", 25).inputs[DATA].types if t != case.type]
            other = dtype_of(choices.pick(others))
            return case.with_inputs({CONSTANT: placeholder(other, ())})


def classes(case: Case) -> Mapping[str, Setting]:
    extents = extents_of(case)
    begin, end = any(each.begin < 0 for each in extents), any(each.end < 0 for each in extents)
    return {"crop": ("none", "begin", "end", "both")[begin + 2 * end]}


FAMILY = Family(
    "Pad",
    KNOBS,
    per_cell=24,
    share=0.45,
    build=build,
    filled=(DATA, CONSTANT),
    fill=fill,
    plainest=plainest,
    classes=classes,
    all_classes={"rank": tuple(range(1, 9)), "crop": tuple(KNOBS["crop"])},
    is_impossible=lambda pair: False,
    traits=pad_edits.traits,
    smaller=pad_edits.smaller,
    nearby=pad_edits.nearby,
    settings=pad_edits.settings,
    variations=pad_edits.variations,
    implies={"a pad longer than its axis": ("a positive pad", "a pad above 1")},
)
