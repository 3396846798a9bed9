"""GridSample: what a failure may need, and the cases next to it."""

import math
from collections.abc import Iterator

import numpy as np

from reference.case import MAX_RANK, Case
from reference.cells import with_opset
from reference.dtypes import Array
from reference.kit.operator import Node
from reference.ops.grid_sample.rule import sampler_of
from reference.ops.grid_sample.sampling import Sampler, points_of
from reference.traits import Checklist
from strategies.generic import tensors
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


def _positions(sampler: Sampler, grid: Array) -> Array:
    return sampler.positions(points_of(grid, np.dtype(np.float64))[1])


@np.errstate(all="ignore")
def traits(node: Node[None]) -> Checklist:
    x, grid, sampler = node.data, node.case.tensor(1), sampler_of(node.case)
    if sampler is None or x.size == 0 or grid.size == 0:
        return Checklist()
    reach, positions = np.abs(grid.astype(np.float64)), _positions(sampler, grid)
    last = np.array(sampler.lengths)[:, None] - 1
    structural = {
        # On a long axis, a modest coordinate is as many pixels out as a far one on a short axis.
        "a far coordinate": ((reach > 1000) & np.isfinite(reach)).any()
        or ((np.abs(positions) > last + 2**20) & np.isfinite(positions)).any(),
        "a position beyond 2^53": ((np.abs(positions) >= 2.0**53) & np.isfinite(positions)).any(),
    }
    # A point that is nearly halfway becomes a tie in a kernel that works in float32.
    rounded = sampler.positions(points_of(grid, np.promote_types(grid.dtype, np.float32))[1])
    notable = {
        "an image axis of length 1": 1 in sampler.lengths,
        "a point halfway between pixels": sampler.mode == "nearest"
        and ((positions % 1 == 0.5) | (rounded % 1 == 0.5)).any(),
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
    return Checklist(structural, notable, incidental)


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
            yield _with(case, tensors.drop_axis(x, axis), fewer.reshape(merged))


def smaller(case: Case) -> Iterator[Case]:
    x, grid = case.tensor(0), case.tensor(1)
    if x.ndim < 2 or grid.ndim < 2:
        return
    if 0 in (x.size, grid.size):
        x_shape, grid_shape = ([max(n, 1) for n in each.shape] for each in (x, grid))
        yield _with(case, plain(x.dtype, x_shape), np.zeros(grid_shape, grid.dtype))
    for piece in tensors.cuts(min(len(x), len(grid))):
        yield _with(case, x[piece], grid[piece])
    for axis in range(1, grid.ndim - 1):
        for piece in tensors.cuts(grid.shape[axis]):
            yield _with(case, x, tensors.cut(grid, axis, piece))
    for piece in tensors.cuts(x.shape[1]):
        yield _with(case, x[:, piece], grid)
    if case.opset >= 20:
        yield from _without_axes(case)
    sampler = sampler_of(case)
    for axis in range(2, x.ndim):
        for piece in tensors.cuts(x.shape[axis]):
            yield _with(case, tensors.cut(x, axis, piece), grid)
            if sampler is not None and 0 < grid.size <= 64:
                yield _with(
                    case, tensors.cut(x, axis, piece), _same_pixels(sampler, grid, axis, piece)
                )
    for simpler in tensors.simpler_values(grid, np.zeros_like(grid), _COORDINATES):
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
    if sampler_of(case) is None or x.size > 4096:
        return
    for length in (2, 3, 4, 5):
        shape = [*x.shape[:2], *(length if each == 1 else each for each in x.shape[2:])]
        if x.size < math.prod(shape) <= 8192:
            base = plain(x.dtype, shape)
            grown = base if tensors.is_plain(x, 0) else tensors.laid_over(x, base)
            yield _with(case, grown, grid)
            # Far faults depend on how the position rounds, so the longer axis needs other tries.
            yield from (_with(case, grown, _scaled(grid, scale)) for scale in (-1, 0.7, 3))
            yield _with(case, grown, _scaled(grid, 1, 0.3))
    for scale in (0.3, 0.6, 0.9, -0.6, 1.1):
        yield _with(case, x, _scaled(grid, scale))
    for shift in (0.1, -0.2):
        yield _with(case, x, _scaled(grid, 1, shift))


@np.errstate(all="ignore")
def _scaled(grid: Array, scale: float, shift: float = 0) -> Array:
    return np.asarray((grid.astype(np.float64) * scale + shift).astype(grid.dtype))


def other_ranks(case: Case) -> Iterator[Case]:
    x, grid = case.tensor(0), case.tensor(1)
    if sampler_of(case) is None:
        return
    yield from _without_axes(_any_rank(case))
    while x.ndim < MAX_RANK and x.size <= 2**17:
        # The new outermost axis is constant along itself and sampled in its middle.
        x = x[:, :, None].repeat(2 if x.size <= 4096 else 1, axis=2)
        grid = np.concatenate([grid, np.zeros_like(grid[..., :1])], axis=-1)[:, None]
        if grid.size * 4 ** (x.ndim - 2) * x.shape[1] > 2**22:
            return
        yield _with(_any_rank(case), x, grid)
