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

template <int N>
constexpr int LOG2 = 1 + LOG2<N / 2>;
template <>
constexpr int LOG2<1> = 0;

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
  Chunk low, high;  // `high` is set only if `skip` is not 0
  u32 skip;         // bytes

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

// Offsets, in elements.
template <class Index>
struct Span {
  Index begin, end;
};

// An input, seen as aligned chunks.
template <class T, class Index>
struct Reader {
  const Chunk* chunks;
  Index lane;           // of the input's first element in chunks[0]
  Index first, starts;  // the offsets at which a window lies wholly inside the input

  DEVICE Reader(const T* data, Span<Index> span) {
    const u64 address = reinterpret_cast<u64>(data);
    chunks = reinterpret_cast<const Chunk*>(address - address % sizeof(Chunk));
    lane = Index(address % sizeof(Chunk) / sizeof(T));
    first = span.begin + (-(lane + span.begin) & (LANES<T> - 1));
    const Index end = span.end - ((lane + span.end) & (LANES<T> - 1));
    starts = larger<Index>(end - first - (LANES<T> - 1), 0);
  }

  DEVICE bool can_read(Index offset) const { return within(offset - first, starts); }

  DEVICE void request(Index offset, Window& window) const {
    const Chunk* aligned = at(chunks, (offset + lane) >> LOG2<LANES<T>>);
    window.skip = u32(offset + lane) % LANES<T> * sizeof(T);
    window.low = load(aligned);
    if (window.skip != 0) window.high = load(aligned + 1);
  }
};

template <int CAPACITY>
struct ChunkQueue {
  int size;
  u16 chunks[CAPACITY];

  DEVICE void push(int chunk) { chunks[take_ticket(&size)] = u16(chunk); }
};
