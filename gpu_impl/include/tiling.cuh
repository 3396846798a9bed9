// Which part of the flat output a block writes. gpu_impl/tiling.py works out the fields.
//
// For a narrow type, finding the sources costs more than moving the bytes. So its output may start
// with SLABS slabs: equal parts that differ only in where their input begins. A block then finds
// the sources of one tile, and writes that tile of every slab.
#pragma once

#include "platform.cuh"

template <class Index>
struct Place {
  Index start;
  int size;
};

template <class Index>
struct Tiling {
  Index size, tile_size;  // of the output, and of a tile after the slabs
  Index slab_size, slab_tile_size;
  Index slab_tiles;  // these are the first blocks'
  Index base;        // where block 0 would start, if it were like the blocks after the slabs

  DEVICE bool is_in_slabs(u32 block) const { return block < slab_tiles; }

  DEVICE Place<Index> in_slabs(u32 block) const {
    TOOK(tile_in_slabs);
    const Index start = Index(block) * slab_tile_size;
    return {start, int(smaller(slab_tile_size, slab_size - start))};
  }

  DEVICE Place<Index> after_slabs(u32 block) const {
    const Index start = base + Index(block) * tile_size;
    return {start, int(smaller(tile_size, size - start))};
  }
};
