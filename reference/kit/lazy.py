"""Tensors that are too large to build, and are read at a few places instead."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from reference.answer import Tolerance
from reference.dtypes import Array

# Some elements of a tensor: an array for each axis, with each element's position along it.
Index = Sequence[Array]


@dataclass(frozen=True, eq=False)
class Formula:
    """An input whose element i, counted flat, is `pattern[i % len(pattern)]`."""

    shape: tuple[int, ...]
    pattern: Array

    def at(self, index: Index) -> Array:
        flat = np.zeros(1, np.int64)
        for length, position in zip(self.shape, index, strict=True):
            flat = (flat * (length % len(self.pattern)) + position) % len(self.pattern)
        return np.asarray(self.pattern[flat])

    def broadcast_at(self, index: Index) -> Array:
        """`index` is into a shape to which this one broadcasts."""
        own = zip(index[len(index) - len(self.shape) :], self.shape, strict=True)
        values = self.at([position % length for position, length in own])
        return np.broadcast_to(values, index[0].shape)

    def whole(self) -> Array:
        size = math.prod(self.shape)
        return np.tile(self.pattern, size // len(self.pattern) + 1)[:size].reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Lazy:
    """An output. `at` computes some of its elements, and `tolerance` what else those may be."""

    shape: Sequence[int]
    at: Callable[[Index], Array]
    tolerance: Callable[[Index], Tolerance | None] = lambda index: None


def moved(data: Formula, shape: Sequence[int], source: Callable[[Index], Index]) -> list[Lazy]:
    """The one output of an operator that only moves data. `source` says where elements are from."""
    return [Lazy(shape, lambda index: data.at(source(index)))]


def with_position(index: Index, axis: int, position: Array) -> Index:
    return [*index[:axis], position, *index[axis + 1 :]]
