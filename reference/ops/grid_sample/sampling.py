"""GridSample's arithmetic, in the order that docs/arithmetic.md fixes.

Sample points of all batch entries lie along one last axis, so that each step is one NumPy call.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reference.dtypes import Array, DType, components, zeros

# An offset that sends a tap past the image, where `take` clips it onto the appended zero.
_OUTSIDE = 2**32
_CHUNK_ELEMENTS = 2**19

# For each mode: the first tap relative to the base index, and the number of taps.
TAPS = {"nearest": (0, 1), "linear": (0, 2), "cubic": (-1, 4)}


@dataclass(frozen=True)
class Sampler:
    mode: str
    padding: str
    aligned: bool
    lengths: tuple[int, ...]

    def positions(self, coordinates: Array) -> Array:
        """Pixel positions for coordinates of shape (axes, points), in their type."""
        lengths = np.array(self.lengths)[:, None]
        if self.aligned:
            return np.asarray((coordinates + 1) * 0.5 * (lengths - 1).astype(coordinates.dtype))
        return np.asarray(((coordinates + 1) * lengths.astype(coordinates.dtype) - 1) * 0.5)

    def period(self, axis: int) -> int:
        length = self.lengths[axis]
        return max(2 * (length - 1), 1) if self.aligned else 2 * length

    def reduce(self, axis: int, base: Array) -> Array:
        """Small integers whose taps pad like those of `base`, whole numbers of any size."""
        base = base.astype(np.float64, copy=False)
        if self.padding == "reflection":
            return np.asarray(np.fmod(base, self.period(axis)).astype(np.int64))
        return np.asarray(np.minimum(np.maximum(base, -4), self.lengths[axis] + 3).astype(np.int64))

    def pad(self, axis: int, taps: Array) -> Array:
        length = self.lengths[axis]
        if self.padding == "zeros":
            return np.where((taps >= 0) & (taps < length), taps, _OUTSIDE)
        if self.padding == "border":
            return np.asarray(np.minimum(np.maximum(taps, 0), length - 1))
        period = self.period(axis)
        phase = taps % period
        return np.asarray(np.minimum(phase, period - phase - (not self.aligned)))

    def gather(self, table: Array, batch: Array, taps: Sequence[Array]) -> Array:
        """Padded values, shaped (rows, taps of axis 0, ..., points), for taps of (n, points)."""
        index = batch * math.prod(self.lengths)
        for axis, each in enumerate(taps):
            stride = math.prod(self.lengths[axis + 1 :])
            index = index[..., None, :] + np.minimum(self.pad(axis, each) * stride, _OUTSIDE)
        return table.take(index, axis=1, mode="clip")

    def nearest(self, table: Array, batch: Array, positions: Array) -> Array:
        taps = [self.reduce(axis, each)[None] for axis, each in enumerate(np.rint(positions))]
        return self.gather(table, batch, taps).reshape(len(table), -1)

    def interpolate(self, table: Array, batch: Array, positions: Array) -> Array:
        """Shaped (rows, points). `table` and `positions` are in the working type."""
        first, count = TAPS[self.mode]
        offsets = np.arange(first, first + count)[:, None]
        result = np.empty((len(table), len(batch)), table.dtype)
        for part in chunks(len(batch), len(table) * count ** len(self.lengths)):
            base = np.floor(positions[:, part])
            weights = _weights(self.mode, positions[:, part] - base)
            taps = [self.reduce(axis, each) + offsets for axis, each in enumerate(base)]
            values = self.gather(table, batch[part], taps)
            for axis in reversed(range(len(self.lengths))):
                total = values[..., 0, :] * weights[0][axis]
                for tap in range(1, count):
                    total += values[..., tap, :] * weights[tap][axis]
                values = total
            result[:, part] = values
        return result


def _weights(mode: str, t: Array) -> list[Array]:
    s = 1 - t
    if mode == "linear":
        return [s, t]
    near_t, near_s = (((1.25 * u - 2.25) * u) * u + 1 for u in (t, s))
    return [(-0.75 * t) * (s * s), near_t, near_s, (-0.75 * s) * (t * t)]


def chunks(points: int, elements_per_point: int) -> Iterator[slice]:
    step = max(_CHUNK_ELEMENTS // max(elements_per_point, 1), 1)
    return (slice(start, start + step) for start in range(0, points, step))


def points_of(grid: Array, dtype: DType) -> tuple[Array, Array]:
    """Each point's batch entry, and its coordinates as (axes, points), outermost axis first."""
    coordinates = grid.reshape(-1, grid.shape[-1]).T[::-1].astype(dtype, order="C")
    return np.arange(coordinates.shape[1]) // math.prod(grid.shape[1:-1]), coordinates


def to_rows(tensor: Array, *, split: bool) -> Array:
    """(N, C, ...) as one row a channel or, with `split`, one row for each part of a channel."""
    parts = components(tensor) if split else tensor[..., None]
    flat = parts.reshape(*tensor.shape[:2], -1, parts.shape[-1])
    return flat.transpose(1, 3, 0, 2).reshape(tensor.shape[1] * parts.shape[-1], -1)


def from_rows(rows: Array, shape: tuple[int, ...]) -> Array:
    """The inverse of `to_rows`, with the parts on a last axis."""
    flat = rows.reshape(shape[1], len(rows) // shape[1], shape[0], -1)
    return np.ascontiguousarray(flat.transpose(2, 0, 3, 1)).reshape(*shape, -1)


def table_of(rows: Array) -> Array:
    """`rows` with one more column, the zero that every tap outside the image reads."""
    return np.concatenate([rows, zeros((len(rows), 1), rows.dtype)], axis=1)
