"""The taps that a sample point may use, given that its position is only known so well."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reference.dtypes import Array
from reference.ops.grid_sample.sampling import TAPS, Sampler, chunks


@dataclass(frozen=True, eq=False)
class Windows:
    """For each axis and point: the first tap, and how many follow on from it."""

    sampler: Sampler
    batch: Array
    starts: Array
    widths: Array

    def groups(self, table: Array) -> Iterator[tuple[Array | slice, Array]]:
        """Some points and the values in their windows, until every point has had its turn.

        Values are shaped (rows, taps of axis 0, ..., points). A window narrower than the others
        of its group repeats its last tap, which changes neither range nor steps.
        """
        usual = TAPS[self.sampler.mode][1] + 1
        if self.widths.max() <= usual:
            widths = self.widths.max(axis=1).tolist()
            for part in chunks(len(self.batch), len(table) * math.prod(widths)):
                yield part, self.values(table, part)
            return
        # Only far reflections have wide windows; they must not widen those of all other points.
        sizes = np.ceil(np.log2(np.maximum(self.widths / usual, 1))).astype(np.int64)
        keys = np.ravel_multi_index(tuple(sizes), tuple(sizes.max(axis=1) + 1))
        for key in np.unique(keys):
            members = np.flatnonzero(keys == key)
            widths = self.widths[:, members].max(axis=1).tolist()
            for part in chunks(len(members), len(table) * math.prod(widths)):
                yield members[part], self.values(table, members[part])

    def values(self, table: Array, points: Array | slice) -> Array:
        taps = [
            start + np.minimum(np.arange(width.max())[:, None], width - 1)
            for start, width in zip(self.starts[:, points], self.widths[:, points], strict=True)
        ]
        return self.sampler.gather(table, self.batch[points], taps)


def windows(sampler: Sampler, batch: Array, lowest: Array, highest: Array) -> Windows:
    """The windows for base indices from `lowest` to `highest`, both shaped (axes, points)."""
    first, count = TAPS[sampler.mode]
    starts, widths = np.empty(lowest.shape, np.int64), np.empty(lowest.shape, np.int64)
    for axis, (low, high) in enumerate(zip(lowest, highest, strict=True)):
        start = sampler.reduce(axis, low)
        starts[axis] = start + first
        if sampler.padding == "reflection":
            widths[axis] = np.minimum(high - low + count, sampler.period(axis) + 1)
        else:
            widths[axis] = sampler.reduce(axis, high) - start + count
    return Windows(sampler, batch, starts, widths)
