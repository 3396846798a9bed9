"""Sampling images that are too large to build, from the pattern that they repeat."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reference.dtypes import Array
from reference.ops.grid_sample.sampling import Sampler


@dataclass(frozen=True, eq=False)
class RepeatingSampler(Sampler):
    """Its table is one period of X. Each point is a batch entry of its own, and `starts` says where
    in the period the image of each begins."""

    starts: Array

    def gather(self, table: Array, batch: Array, taps: Sequence[Array]) -> Array:
        period = table.shape[1] - 1
        index, is_outside = self.starts[batch], np.zeros(len(batch), bool)
        for axis, each in enumerate(taps):
            stride = math.prod(self.lengths[axis + 1 :]) % period
            is_zero = ((each < 0) | (each >= self.lengths[axis])) & (self.padding == "zeros")
            index = index[..., None, :] + self.pad(axis, each) % period * stride
            is_outside = is_outside[..., None, :] | is_zero
        return np.asarray(table.take(np.where(is_outside, period, index % period), axis=1))
