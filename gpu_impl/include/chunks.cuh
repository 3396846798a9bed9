// Moving 16 bytes at a time, from a source of any alignment to an aligned output.
//
// A block owns a tile of the flat output. Its threads first write every chunk whose source is
// simple. They queue the rest, such as chunks across the end of a row, and then share them out:
// handled on the spot, one such chunk would hold up the other 31 threads of its warp.
#pragma once

#include "platform.cuh"

template <class T>
constexpr int LANES = sizeof(Chunk) / sizeof(T);

template <class T>
struct Lanes {
  T lane[LANES<T>];
};

template <class T>
DEVICE Chunk repeat(T value) {
  if constexpr (sizeof(T) < sizeof(u32)) {
    return repeat(sizeof(T) == 1 ? u8(value) * 0x01010101u : u16(value) * 0x00010001u);
  } else {
    Lanes<T> lanes;
    for (T& lane : lanes.lane) lane = value;
    return bit_cast<Chunk>(lanes);
  }
}

// The one or two aligned chunks that hold 16 wanted bytes. Loading them and using them are
// separate steps, so that a thread can have several loads in flight.
struct Window {
  Chunk low, high;
  u32 skip;  // bytes

  template <class T>
  DEVICE void request(const T* address) {
    skip = u32(reinterpret_cast<u64>(address)) % sizeof(Chunk);
    const Chunk* aligned = reinterpret_cast<const Chunk*>(reinterpret_cast<u64>(address) - skip);
    low = load(aligned);
    if (skip != 0) high = load(aligned + 1);
  }

  template <class T>
  DEVICE Chunk bytes() const {
    if (sizeof(T) == sizeof(Chunk) || skip == 0) return low;
    TOOK(shifted_chunk);
    // Selects, because indexing by `skip` would move the words from registers to memory.
    u32 word[8] = {low.word[0],  low.word[1],  low.word[2],  low.word[3],
                   high.word[0], high.word[1], high.word[2], high.word[3]};
#pragma unroll
    for (int i = 0; i < 6; ++i) word[i] = skip & 8 ? word[i + 2] : word[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) word[i] = sizeof(T) <= 4 && skip & 4 ? word[i + 1] : word[i];
    Chunk wanted;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      wanted.word[i] = sizeof(T) < 4 ? funnel_right(word[i], word[i + 1], skip * 8) : word[i];
    return wanted;
  }
};

// Offsets, in elements, of the memory that an input occupies.
template <class Index>
struct Span {
  Index begin, end;

  // The part made of whole aligned chunks. A Window on anything in it stays inside the input.
  template <class T>
  DEVICE Span aligned_part(const T* data) const {
    const Index lane = Index(reinterpret_cast<u64>(data) % sizeof(Chunk) / sizeof(T));
    return {begin + (-(lane + begin) & (LANES<T> - 1)), end - ((lane + end) & (LANES<T> - 1))};
  }

  DEVICE bool holds(Index offset, int count) const {
    return offset >= begin && offset + count <= end;
  }
};

struct ChunkQueue {
  int size;
  u16 chunks[TILE_CHUNKS];

  DEVICE void push(int chunk) { chunks[take_ticket(&size)] = u16(chunk); }
};
