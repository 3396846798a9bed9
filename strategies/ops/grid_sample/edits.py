"""GridSample: what a failure may need, and the cases next to it."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from reference.case import MAX_RANK, OPSETS, Case
from reference.dtypes import Array, dtype_of, type_name
from reference.operators import with_opset
from reference.ops.grid_sample.rule import PADDINGS, sampler_of
from reference.ops.grid_sample.sampling import Sampler, points_of
from reference.schema import schema
from reference.traits import Traits, Weight, present
from strategies.generic import tensors as edits
from strategies.recipe import Setting
from strategies.values import plain

_COORDINATES = tuple(
    sign * size
    for size in (0.5, 1, 0.25, 0.75, 1.5, 2, 3, 0.3, 1.25, 5.5, 1e4, 1e8, 1e10, 1e20, 1e30)
    for sign in (1, -1)
)
_OUTER = "a point beyond the outer pixels' centres"
_OUTSIDE, _WELL_OUTSIDE = "a coordinate outside [-1, 1]", "a coordinate outside [-3, 3]"
IMPLIES = {
    "a position beyond 2^53": ("a position beyond 2^31", "a far coordinate"),
    "a far coordinate": (_OUTER, _OUTSIDE, _WELL_OUTSIDE),
    _OUTSIDE: (_OUTER,),
    _WELL_OUTSIDE: (_OUTSIDE,),
}


def grid_types(opset: int) -> tuple[str, ...]:
    return schema("GridSample", opset).inputs[1].types


def _positions(sampler: Sampler, grid: Array) -> Array:
    return sampler.positions(points_of(grid, np.dtype(np.float64))[1])


@np.errstate(all="ignore")
def traits(case: Case) -> Traits:
    x, grid, sampler = case.tensor(0), case.tensor(1), sampler_of(case)
    if not isinstance(sampler, Sampler):
        return {}
    if x.size == 0 or grid.size == 0:
        return present(Weight.STRUCTURAL, {"an empty input": True})
    reach, positions = np.abs(grid.astype(np.float64)), _positions(sampler, grid)
    last = np.array(sampler.lengths)[:, None] - 1
    structural = {
        "a far coordinate": ((reach > 1000) & np.isfinite(reach)).any(),
        "a position beyond 2^53": ((np.abs(positions) >= 2.0**53) & np.isfinite(positions)).any(),
    }
    notable = {
        "an image axis of length 1": 1 in sampler.lengths,
        "a point halfway between pixels": sampler.mode == "nearest"
        and (positions % 1 == 0.5).any(),
        "several batch entries": x.shape[0] > 1,
        "several channels": x.shape[1] > 1,
    }
    incidental = {
        _OUTER: ((positions < 0) | (positions > last)).any(),
        _OUTSIDE: (reach > 1).any(),
        _WELL_OUTSIDE: (reach > 3).any(),
        "a position beyond 2^31": (np.abs(positions) >= 2**31).any(),
        "a coordinate that is not finite": not np.isfinite(reach).all(),
        "several points": math.prod(grid.shape[1:-1]) > 1,
        "more than 4 channels": x.shape[1] > 4,
    }
    return (
        present(Weight.STRUCTURAL, structural)
        | present(Weight.NOTABLE, notable)
        | present(Weight.INCIDENTAL, incidental)
    )


def _with(case: Case, x: Array, grid: Array) -> Case:
    return case.with_inputs({0: x, 1: grid})


def _any_rank(case: Case) -> Case:
    return case if case.opset >= 20 else with_opset(case, 20)


def _without_axes(case: Case) -> Iterator[Case]:
    x, grid = case.tensor(0), case.tensor(1)
    if x.ndim > 3 and grid.shape[-1:] == (x.ndim - 2,) and grid.ndim == x.ndim:
        for axis in range(2, x.ndim):
            fewer = np.delete(grid, x.ndim - 1 - axis, axis=-1)
            merged = (len(grid), *grid.shape[1:-3], math.prod(grid.shape[-3:-1]), x.ndim - 3)
            yield _with(case, edits.drop_axis(x, axis), fewer.reshape(merged))


def smaller(case: Case) -> Iterator[Case]:
    x, grid = case.tensor(0), case.tensor(1)
    if x.ndim < 2 or grid.ndim < 2:
        return
    if 0 in (x.size, grid.size):
        x_shape, grid_shape = ([max(n, 1) for n in each.shape] for each in (x, grid))
        yield _with(case, plain(x.dtype, x_shape), np.zeros(grid_shape, grid.dtype))
    for piece in edits.cuts(min(len(x), len(grid))):
        yield _with(case, x[piece], grid[piece])
    for axis in range(1, grid.ndim - 1):
        for piece in edits.cuts(grid.shape[axis]):
            yield _with(case, x, edits.cut(grid, axis, piece))
    for piece in edits.cuts(x.shape[1]):
        yield _with(case, x[:, piece], grid)
    if case.opset >= 20:
        yield from _without_axes(case)
    sampler = sampler_of(case)
    for axis in range(2, x.ndim):
        for piece in edits.cuts(x.shape[axis]):
            yield _with(case, edits.cut(x, axis, piece), grid)
            if isinstance(sampler, Sampler) and 0 < grid.size <= 64:
                yield _with(
                    case, edits.cut(x, axis, piece), _same_pixels(sampler, grid, axis, piece)
                )
    for simpler in edits.simpler_values(grid, np.zeros_like(grid), _COORDINATES):
        yield _with(case, x, simpler)


@np.errstate(all="ignore")
def _same_pixels(sampler: Sampler, grid: Array, axis: int, piece: slice) -> Array:
    """Coordinates that point where they did, on the piece that is left of an axis of X."""
    length = piece.stop - piece.start
    position = _positions(sampler, grid)[axis - 2].reshape(grid.shape[:-1]) - piece.start
    moved = grid.copy()
    moved[..., grid.shape[-1] + 1 - axis] = (
        2 * position / max(length - 1, 1) if sampler.aligned else (2 * position + 1) / length
    ) - 1
    return moved


def nearby(case: Case) -> Iterator[Case]:
    x, grid = case.tensor(0), case.tensor(1)
    if not isinstance(sampler_of(case), Sampler) or x.size > 4096:
        return
    for length in (2, 3, 4, 5):
        grown = x
        for axis in range(2, x.ndim):
            if x.shape[axis] == 1:
                grown = edits.resize(grown, axis, length)
        if grown is not x and grown.size <= 8192:
            yield _with(case, grown, grid)
            # Far faults depend on how the position rounds, so the longer axis needs other tries.
            yield from (_with(case, grown, _scaled(grid, scale)) for scale in (-1, 0.7, 3))
    for scale in (0.3, 0.6, 0.9, -0.6, 1.1):
        yield _with(case, x, _scaled(grid, scale))
    for shift in (0.1, -0.2):
        yield _with(case, x, _scaled(grid, 1, shift))


@np.errstate(all="ignore")
def _scaled(grid: Array, scale: float, shift: float = 0) -> Array:
    return np.asarray((grid.astype(np.float64) * scale + shift).astype(grid.dtype))


def settings(case: Case) -> Mapping[str, Setting]:
    return {
        "padding_mode": case.attributes.get("padding_mode", "zeros"),
        "align_corners": case.attributes.get("align_corners", 0),
        "grid type": type_name(case.tensor(1).dtype),
    }


def variations(case: Case) -> Iterator[tuple[str, Case]]:
    x, grid = case.tensor(0), case.tensor(1)
    for padding in PADDINGS:
        yield "padding_mode", case.with_attributes(padding_mode=padding)
    for aligned in (0, 1):
        yield "align_corners", case.with_attributes(align_corners=aligned)
    for name in grid_types(OPSETS[-1]):
        opset = next(n for n in OPSETS if n >= min(case.opset, 25) and name in grid_types(n))
        with np.errstate(all="ignore"):
            converted = grid.astype(dtype_of(name))
        yield "grid type", _with(with_opset(case, opset), x, converted)
    if not isinstance(sampler_of(case), Sampler):
        return
    yield from (("rank", each) for each in _without_axes(_any_rank(case)))
    while x.ndim < MAX_RANK and x.size <= 2**17:
        # The new outermost axis is constant along itself and sampled in its middle.
        x = x[:, :, None].repeat(2 if x.size <= 4096 else 1, axis=2)
        grid = np.concatenate([grid, np.zeros_like(grid[..., :1])], axis=-1)[:, None]
        if grid.size * 4 ** (x.ndim - 2) * x.shape[1] > 2**22:
            return
        yield "rank", _with(_any_rank(case), x, grid)
