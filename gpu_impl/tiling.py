"""Sharing a flat output among blocks, as `Tiling` in tiling.cuh reads it."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from gpu_impl.kernel import SLABS, ceil_div

# A slab is whole lines of the cache, so that a tile is aligned alike in each.
LINE_CHUNKS = 8


@dataclass(frozen=True)
class Tiling:
    """All in elements. Without slabs, `slab_size` is 0."""

    size: int
    tile_size: int
    slab_size: int
    slab_tile_size: int

    @property
    def slab_tiles(self) -> int:
        return ceil_div(self.slab_size, self.slab_tile_size)

    @property
    def blocks(self) -> int:
        return self.slab_tiles + ceil_div(self.size - SLABS * self.slab_size, self.tile_size)

    @property
    def fields(self) -> tuple[int, ...]:
        base = SLABS * self.slab_size - self.slab_tiles * self.tile_size
        return (*astuple(self), self.slab_tiles, base)


def largest_slab(size: int, items: Iterable[int], lanes: int) -> int:
    """The most elements in a slab that each of `items` divides; 0 if the output is too small."""
    unit = math.lcm(LINE_CHUNKS * lanes, *items)
    return size // (SLABS * unit) * unit
