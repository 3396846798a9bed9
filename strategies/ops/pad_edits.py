"""Pad: what a failure may need, and the cases next to it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from reference.case import MAX_RANK, Case
from reference.dtypes import Array
from reference.neighbours import node_input
from reference.ops.pad import AXES, CONSTANT, DATA, PADS, Extent, extents
from reference.traits import Traits, Weight, present
from strategies.generic import graphs
from strategies.generic import tensors as edits
from strategies.recipe import Setting


def pads_of(axes_extents: Sequence[Extent], axes: Array | None) -> Array:
    named = axes_extents if axes is None else [axes_extents[axis] for axis in axes.tolist()]
    return np.array([each.begin for each in named] + [each.end for each in named], np.int64)


def extents_of(case: Case) -> list[Extent]:
    """Empty where the pads have no meaning."""
    found = extents(case, (node_input(case) if case.before else case.tensor(DATA)).shape)
    return found if isinstance(found, list) else []


def traits(case: Case) -> Traits:
    axes, found = case.optional(AXES), extents_of(case)
    named = [] if axes is None or not found else axes.tolist()
    padded = [axis for axis, each in enumerate(found) if each.begin or each.end]
    structural = {
        "a negative pad": any(each.kept < each.length for each in found),
        "an axis with nothing left": any(each.kept <= 0 for each in found),
        "a pad longer than its axis": any(0 < each.kept < each.growth for each in found),
        "the axes input": axes is not None,
        "constant_value": case.optional(CONSTANT) is not None,
    }
    notable = {
        "an empty input": case.tensor(DATA).size == 0,
        "a crop past the axis": any(each.kept < 0 for each in found),
        "a padded axis of length 1": any(each.kept == 1 and each.growth for each in found),
        "a negative axis": any(axis < 0 for axis in named),
        "axes out of order": named != sorted(named, key=lambda axis: axis % len(found)),
    }
    incidental = {
        "a negative begin pad": any(each.begin < 0 for each in found),
        "a negative end pad": any(each.end < 0 for each in found),
        "a positive pad": any(each.growth for each in found),
        "a positive begin pad": any(each.begin > 0 for each in found),
        "a positive end pad": any(each.end > 0 for each in found),
        "a pad above 1": any(each.growth > 1 for each in found),
        "a pad on the last axis": len(found) - 1 in padded,
        "a pad on an outer axis": any(axis < len(found) - 1 for axis in padded),
        "pads on two axes": len(padded) > 1,
        "an empty output": any(each.output == 0 for each in found),
    }
    return (
        present(Weight.STRUCTURAL, structural)
        | present(Weight.NOTABLE, notable)
        | present(Weight.INCIDENTAL, incidental)
    )


def _rebuilt(case: Case, data: Array, found: Sequence[Extent], axes: Array | None) -> Case:
    return graphs.with_node_input(case, data).with_inputs({PADS: pads_of(found, axes), AXES: axes})


def _changed(case: Case, axis: int, extent: Extent, data: Array | None = None) -> Case:
    found = extents_of(case)
    found[axis] = extent
    data = node_input(case) if data is None else data
    if data.shape[axis] != extent.length:
        data = edits.resize(data, axis, extent.length)
    return _rebuilt(case, data, found, case.optional(AXES))


def _without_axis(case: Case, axis: int) -> Case:
    found, axes = extents_of(case), case.optional(AXES)
    if axes is not None:
        rank, places = len(found), axes % len(found)
        axes = (places - (places > axis) - (rank - 1) * (axes < 0))[places != axis].astype(
            axes.dtype
        )
    data = edits.drop_axis(node_input(case), axis)
    return _rebuilt(graphs.without_axis(case, axis), data, found[:axis] + found[axis + 1 :], axes)


def _is_editable(case: Case) -> bool:
    return all(step.op == "Transpose" for step in case.before) and bool(extents_of(case))


def smaller(case: Case) -> Iterator[Case]:
    if case.optional(CONSTANT) is not None:
        yield case.with_inputs({CONSTANT: None})
    if not _is_editable(case):
        yield from _smaller_without_meaning(case)
        return
    data, found, axes = node_input(case), extents_of(case), case.optional(AXES)
    if axes is not None:
        yield _rebuilt(case, data, found, None)
        for tidier in (axes % len(found), np.sort(axes % len(found))):
            if not np.array_equal(tidier, axes):
                yield _rebuilt(case, data, found, tidier)
        if len(axes) > 1:
            yield from (_rebuilt(case, data, found, np.delete(axes, n)) for n in range(len(axes)))
    yield from _without_corners(case, found)
    if len(found) > 1:
        yield from (_without_axis(case, axis) for axis in range(len(found)))
    for axis, extent in enumerate(found):
        if extent != (1, 0, 0):
            first = edits.cut(data, axis, slice(0, 1))
            yield _changed(case, axis, Extent(1, 0, 0), first)
        if 0 < extent.kept < extent.length:
            start = max(-extent.begin, 0)
            kept = edits.cut(data, axis, slice(start, start + extent.kept))
            cropped = Extent(extent.kept, max(extent.begin, 0), max(extent.end, 0))
            yield _changed(case, axis, cropped, kept)
        for piece in edits.cuts(extent.length):
            shorter = edits.cut(data, axis, piece)
            for each in _following(extent, shorter.shape[axis]):
                yield _changed(case, axis, each, shorter)
        for begin in edits.nearer_zero(extent.begin):
            yield _changed(case, axis, extent._replace(begin=begin))
        for end in edits.nearer_zero(extent.end):
            yield _changed(case, axis, extent._replace(end=end))
        if extent.begin * extent.end < 0:
            step = 1 if extent.begin > 0 else -1
            yield _changed(
                case, axis, Extent(extent.length, extent.begin - step, extent.end + step)
            )


def _without_corners(case: Case, found: Sequence[Extent]) -> Iterator[Case]:
    """Cases that may be larger, but lack a crop, an empty axis or a pad longer than its axis."""
    for axis, extent in enumerate(found):
        length, begin, end = extent
        if extent.kept < length:
            yield _changed(case, axis, Extent(length, *(1 if n < 0 else n for n in (begin, end))))
        if begin < 0 and end < 0:
            yield _changed(case, axis, Extent(length, 0, begin + end))
        if -64 < extent.kept < max(extent.growth, 1) < 64:
            yield _changed(case, axis, Extent(length + extent.growth + 1 - extent.kept, begin, end))


def _following(extent: Extent, length: int) -> list[Extent]:
    """A shorter axis with its pads as they are, or following it: many faults need both in step."""
    lost = extent.length - length
    in_step = (
        min(pad + lost, 0) if pad < 0 else max(pad - lost, min(pad, 1)) for pad in extent[1:]
    )
    same_rest = Extent(length, *(min(pad + lost, 0) if pad < 0 else pad for pad in extent[1:]))
    return list(
        dict.fromkeys([extent._replace(length=length), same_rest, Extent(length, *in_step)])
    )


def _smaller_without_meaning(case: Case) -> Iterator[Case]:
    data, pads = case.tensor(DATA), case.tensor(PADS)
    if case.optional(AXES) is not None and pads.size == 2 * data.ndim:
        yield case.with_inputs({AXES: None})
    for axis, length in enumerate(data.shape):
        fewer = {DATA: edits.drop_axis(data, axis)}
        if pads.ndim == 1 and len(pads) > data.ndim + axis and case.optional(AXES) is None:
            fewer[PADS] = np.delete(pads, [axis, data.ndim + axis])
        yield case.with_inputs(fewer)
        if length == 0:
            yield case.with_inputs({DATA: edits.resize(data, axis, 1)})
        for piece in edits.cuts(length):
            yield case.with_inputs({DATA: edits.cut(data, axis, piece)})
    for place, amount in enumerate(pads.ravel().tolist()):
        for smaller_amount in edits.nearer_zero(amount)[:4]:
            changed = pads.copy()
            changed.flat[place] = smaller_amount
            yield case.with_inputs({PADS: changed})


def nearby(case: Case) -> Iterator[Case]:
    if not _is_editable(case):
        return
    found = extents_of(case)
    for axis, (length, begin, end) in enumerate(found):
        for extra in (1, 2, 3):
            yield _changed(case, axis, Extent(length + extra, begin, end))
            longer = (each + extra * (each > 0) for each in (begin, end))
            yield _changed(case, axis, Extent(length + extra, *longer))
        yield _changed(case, axis, Extent(length, end, begin))
        yield _changed(case, axis, Extent(length + begin + end, 0, 0))
        if begin or end:
            yield _changed(case, axis, Extent(length, -begin, -end))
    if not case.is_graph and case.optional(AXES) is None and len(found) < MAX_RANK:
        data = case.tensor(DATA)
        yield _rebuilt(case, data.T, found[::-1], None)
        yield _rebuilt(case, data[..., None], [*found, Extent(1, 0, 0)], None)


def settings(case: Case) -> Mapping[str, Setting]:
    axes = case.optional(AXES)
    return {} if axes is None else {"axes type": axes.dtype.name}


def variations(case: Case) -> Iterator[tuple[str, Case]]:
    axes = case.optional(AXES)
    if axes is not None:
        for dtype in (np.int32, np.int64):
            yield "axes type", case.with_inputs({AXES: axes.astype(dtype)})
    if not _is_editable(case) or case.is_graph:
        return
    data, found = case.tensor(DATA), extents_of(case)
    if len(found) > 1:
        yield from (("rank", _without_axis(case, axis)) for axis in range(len(found)))
    for extra in range(1, MAX_RANK - data.ndim + 1):
        ones, unit = (1,) * extra, [Extent(1, 0, 0)] * extra
        moved = None if axes is None else np.where(axes < 0, axes, axes + extra)
        yield "rank", _rebuilt(case, data.reshape(ones + data.shape), unit + found, moved)
        moved = None if axes is None else np.where(axes < 0, axes - extra, axes)
        yield "rank", _rebuilt(case, data.reshape(data.shape + ones), found + unit, moved)
