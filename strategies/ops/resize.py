"""Resize."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from reference.answer import Rule
from reference.case import MAX_RANK, Case, nominal_size
from reference.cells import Cell, with_mode
from reference.dtypes import Array, dtype_of, is_float, is_integer
from reference.graph.evaluation import evaluate
from reference.kit.operator import Node
from reference.ops.resize.lengths import (
    CROP,
    ROI,
    SCALES,
    SIZES,
    SYMMETRIC,
    given,
    named_axes,
    readings,
)
from reference.ops.resize.rule import needless_attributes
from reference.schema import violation
from reference.traits import Checklist
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import contents, invalid, reals, tables, tensors
from strategies.plans import Knobs, Plan
from strategies.recipe import Recipe
from strategies.values import Filling, placeholder, plain

_TRANSFORMATION = "coordinate_transformation_mode"
_KNOBS: Knobs = {
    "rank": {4: 12, 2: 3, 3: 3, 5: 2, 1: 2, 6: 0.3},
    "size": {"tiny": 20, "small": 55, "medium": 20, "large": 4, "long": 1},
    "resized": {"image": 8, "channels last": 3, "last": 2, "any": 2},
    "factors": {"any": 4, "powers of two": 3, "whole": 2, "down": 2},
    "scales": {"omitted": 1, "given": 1},
    "axes": {"omitted": 3, "given": 1},
    "keep_aspect_ratio_policy": {"stretch": 4, "not_larger": 1, "not_smaller": 1},
    "values": {"normal": 4, "any": 1},
}
_FACTORS = {
    "any": (1.5, 0.75, 1.25, 0.6, 2.3, 1.0, 0.8, 3.5),
    "powers of two": (2.0, 0.5, 2.0, 4.0, 0.25, 1.0),
    "whole": (2.0, 3.0, 1.0, 5.0),
    "down": (0.5, 0.375, 0.6, 0.3, 0.125),
}
_CROPS = ((0, 1), (0.25, 0.75), (0.4, 0.9), (-0.25, 0.5), (0.5, 1.5), (1, 0), (-0.3, 1.2))
_MOST_GROWTH = 16


class Row(NamedTuple):
    """`target` is a scale or a size. `name` is how the attribute `axes` names it, if it does."""

    length: int
    target: float
    start: float = 0
    end: float = 1
    name: int | None = None


def _written(case: Case, rows: Sequence[Row], data: Array) -> Case:
    """`case` keeps its choice of inputs, and of naming its axes. A row that it does not name must
    do nothing."""
    rank, axes = len(rows), None
    if "axes" in case.attributes:
        named = sorted(
            (row.name % MAX_RANK, at) for at, row in enumerate(rows) if row.name is not None
        )
        axes = [at - rank * ((rows[at].name or 0) < 0) for _, at in named]
        rows = [rows[at] for _, at in named]
    changes: dict[int, Array | None] = {0: data}
    for index in (each for each in (ROI, SCALES, SIZES) if given(case, each) is not None):
        ends = [row.start for row in rows] + [row.end for row in rows]
        entries = ends if index == ROI else [row.target for row in rows]
        changes[index] = np.array(entries, case.tensor(index).dtype)
    return case.with_inputs(changes).with_attributes(axes=axes)


def _idle(case: Case, length: int, name: int | None = None) -> Row:
    return Row(length, length if given(case, SCALES) is None else 1, name=name)


def _rows(case: Case) -> list[Row] | None:
    """A name counts the axes in the order of the attribute, and is below 0 for a negative one."""
    if violation(case) or isinstance(found := readings(case), Rule):
        return None
    rows, target = [_idle(case, each.length) for each in found[0]], given(case, SCALES)
    targets = (case.tensor(SIZES) if target is None else target).tolist()
    for number, axis in enumerate(named_axes(case)):
        own = found[0][axis]
        rows[axis] = Row(
            own.length, targets[number], own.start, own.end, number - MAX_RANK * (axis < 0)
        )
    return rows


def _resized_axes(plan: Plan, rank: int, choices: Choices) -> list[int]:
    """Runtimes have paths for an image with its channels first or last."""
    axes = list(range(rank))
    options = {"image": axes[2:] or axes, "channels last": axes[1:-1], "last": axes[-1:]}
    some = options.get(plan.knobs["resized"]) or [axis for axis in axes if choices.one_in(2)]
    return some[-3:] or axes[-1:]


def _build(plan: Plan, choices: Choices) -> Case:
    if plan.cell.opset < 18:
        plan = plan.with_knobs(axes="omitted", keep_aspect_ratio_policy="stretch")
    knobs, lengths = plan.knobs, shapes.planned(plan, choices)
    if knobs[_TRANSFORMATION] == SYMMETRIC and plan.cell.opset < 19:
        plan = plan.with_knobs(**{_TRANSFORMATION: "half_pixel"})
    has_scales, is_crop = knobs["scales"] == "given", knobs[_TRANSFORMATION] == CROP
    # The text and the runtimes differ on the length of a crop with scales.
    has_scales &= not is_crop or knobs["kind"] == "unspecified"
    is_even = not has_scales and knobs["keep_aspect_ratio_policy"] != "stretch"
    axes, is_roomy = _resized_axes(plan, len(lengths), choices), nominal_size(lengths) <= 512
    if "shape" not in knobs and is_roomy:
        lengths = [
            n + choices.integer(0, 5) * (at in axes and 0 < n < 4) for at, n in enumerate(lengths)
        ]
    rows, room = (
        [Row(n, 1 if has_scales else n) for n in lengths],
        _MOST_GROWTH if is_roomy else 4.0,
    )
    for number, axis in enumerate(choices.shuffled(axes)):
        factor, length = min(choices.pick(_FACTORS[knobs["factors"]]), max(room, 1)), lengths[axis]
        factor = factor if factor * length >= 1 or knobs["kind"] == "unspecified" else 1
        size = round(length * factor) + (
            knobs["factors"] == "any" and bool(length) and choices.one_in(2)
        )
        start, end = choices.pick(_CROPS) if is_crop else (0, 1)
        name, room = number - MAX_RANK * choices.one_in(3), room / max(factor, 1)
        rows[axis] = Row(length, factor if has_scales else size, start, end, name)
    inputs: dict[int, Array | None] = {0: placeholder(dtype_of(plan.cell.type), lengths)}
    inputs[SCALES if has_scales else SIZES] = np.ones(1, np.float32 if has_scales else np.int64)
    if is_crop or (knobs["roi"] == "given" and choices.one_in(3)):
        inputs[ROI] = np.ones(1, choices.pick(("float32",) * 6 + ("float64", "float16")))
    attributes: dict[str, Any] = {"axes": []} if knobs["axes"] == "given" or is_even else {}
    case = Case("Resize", plan.cell.opset, (), attributes).with_inputs(inputs)
    case = tables.with_options(plan, _written(case, rows, case.tensor(0)), choices)
    needless = [] if knobs["kind"] == "unspecified" else needless_attributes(case)
    return case.with_attributes(**dict.fromkeys(needless))


def _plainest(cell: Cell) -> Case:
    data, scales = plain(dtype_of(cell.type), (1, 1, 2, 3)), np.array([1, 1, 2, 2], np.float32)
    case = Case("Resize", cell.opset, (data, None, scales), sources=("feed", "feed", "initializer"))
    return with_mode(case, cell.mode)


def _fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Interpolated integers stay clear of their type's ends, which a cubic filter overshoots."""
    like = case.tensor(0)
    if plan.cell.mode == "nearest" or reals.is_left_to_chance(plan, like, filling):
        return contents.fill(plan, case, index, filling)
    data = filling.rng(index).normal(0, 1, (*like.shape, 1 + (like.dtype.kind == "c")))
    if is_integer(like.dtype):
        data = np.clip(data * 15 + 64, 30, 95) - 64 * (like.dtype.kind == "i")
    parts = like.real.dtype if is_float(like.real.dtype) or is_integer(like.dtype) else None
    return data.astype(parts).view(like.dtype)[..., 0] if parts else plain(like.dtype, like.shape)


def _edited(case: Case, rows: Sequence[Row], data: Array | None = None) -> Case:
    old = case.tensor(0)
    base = plain(old.dtype, [row.length for row in rows])
    is_plain = tensors.is_plain(old, 0)
    return _written(
        case, rows, base if is_plain else tensors.laid_over(old if data is None else data, base)
    )


def _with_row(case: Case, rows: Sequence[Row], at: int, row: Row) -> Case:
    return _edited(case, [*rows[:at], row, *rows[at + 1 :]])


def _with_length(case: Case, row: Row, length: int) -> list[Row]:
    """A size stays, or follows the length."""
    if given(case, SCALES) is not None or not row.length:
        return [row._replace(length=length, target=row.target or length)]
    following = max(round(row.target * length / row.length), 1)
    return [row._replace(length=length, target=each) for each in (following, row.target)]


def _other_ranks(case: Case) -> Iterator[Case]:
    rows = _rows(case) or []
    for at in range(len(rows)) if len(rows) > 1 else ():
        yield _edited(case, rows[:at] + rows[at + 1 :], tensors.drop_axis(case.tensor(0), at))
    for extra in range(1, MAX_RANK - len(rows) + 1) if rows else ():
        yield _edited(case, [_idle(case, 1)] * extra + rows)


def _smaller(case: Case) -> Iterator[Case]:
    if (rows := _rows(case)) is None:
        yield from tensors.with_fewer_elements(case, [0])
        return
    yield case.with_inputs({ROI: None})
    yield _edited(case.with_attributes(axes=None), rows)
    if (output := evaluate(case).output) is not None and given(case, SCALES) is not None:
        sizes = np.take(output.shape, named_axes(case)).astype(np.int64)
        yield case.with_inputs({SCALES: None, SIZES: sizes})
    yield from (each for each in _other_ranks(case) if each.tensor(0).ndim < len(rows))
    for at, row in enumerate(rows):
        others = [_idle(case, n, row.name) for n in (1, row.length)]
        others += [x for n in tensors.lower(row.length) for x in _with_length(case, row, n)]
        targets = tensors.lower(int(row.target)) if given(case, SCALES) is None else (2, 0.5)
        others += [*(row._replace(target=each) for each in targets), row._replace(start=0, end=1)]
        yield from (_with_row(case, rows, at, each) for each in others if each != row)


def _nearby(case: Case) -> Iterator[Case]:
    rows = _rows(case) or []
    for at, row in enumerate(rows):
        others = [x for n in (row.length + 1, 2 * row.length) for x in _with_length(case, row, n)]
        unit = _idle(case, row.length).target
        others += [row._replace(target=factor * unit) for factor in (1, 2, 0.5, 1.5)]
        others += [row._replace(start=start, end=end) for start, end in _CROPS[:2]]
        yield from (_with_row(case, rows, at, each) for each in others)


def _flawed(case: Case, choices: Choices) -> Case:
    index = SIZES if given(case, SCALES) is None else SCALES
    target, rank = case.tensor(index), case.tensor(0).ndim
    wrong = [case.with_inputs({index: each}) for each in (None, -target - 1, np.tile(target, 2))]
    wrong.append(
        case.with_inputs({SCALES: np.ones(len(target), "f4"), SIZES: np.ones(len(target), "i8")})
    )
    wrong.append(case.with_attributes(axes=[*named_axes(case)[1:], rank]))
    return choices.pick([*wrong, *invalid.wrong_attributes(case, choices)])


def _traits(node: Node[None]) -> Checklist:
    found = readings(node.case)
    axes = () if isinstance(found, Rule) else found[0]
    moved = [at for at, each in enumerate(axes) if not each.is_idle]
    crops = [each for each in axes if (each.start, each.end) != (0, 1)]
    return Checklist(
        structural={
            "the axes attribute": "axes" in node.case.attributes,
            "a cropped axis": crops,
        },
        notable={
            "a shrinking axis": any(each.size < each.length for each in axes),
            "a growing axis": any(each.size > each.length for each in axes),
            "a cropped axis that keeps its length": any(x.size == x.length for x in crops),
            "a roi past the image": any(not 0 <= n <= 1 for x in crops for n in (x.start, x.end)),
            "a resized axis before the last two": min(moved, default=len(axes)) < len(axes) - 2,
        },
        incidental={
            "an axis resized to 1": any(axes[at].size == 1 for at in moved),
            "a scale that is not whole": any(each.scale % 1 for each in axes),
            "several resized axes": len(moved) > 1,
        },
    )


def _is_impossible(settings: Mapping[str, Any]) -> bool:
    is_new = settings.get(_TRANSFORMATION) == SYMMETRIC and settings.get("opset", 19) < 19
    has_no_sums = settings.get("type") in ("bool", "string")
    return is_new or (has_no_sums and settings.get("mode", "nearest") != "nearest")


RECIPES = (
    Recipe(
        "Resize",
        _build,
        _plainest,
        _traits,
        unnamed=("the sizes input",),
        own_knobs=_KNOBS,
        fill=_fill,
        flawed=_flawed,
        smaller=_smaller,
        nearby=_nearby,
        other_ranks=_other_ranks,
        is_impossible=_is_impossible,
        per_cell=64,
    ),
)
