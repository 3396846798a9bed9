// Moving 16 bytes at a time, from a source of any alignment to an aligned output.
//
// A block owns a tile of the flat output. It writes a chunk whole where the source is simple. It
// queues the rest, such as chunks across the end of a row, and then shares them out: handled on the
// spot, one such chunk would hold up the other 31 threads of its warp.
#pragma once

#include "platform.cuh"

// The elements in a sector of the cache. Both of its chunks go the same way, because a sector that
// is written in halves is slower.
template <class T>
constexpr int SECTOR = 2 * LANES<T>;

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
  Chunk low, high;  // `high` is loaded only if `skip` is not 0
  u32 skip;         // bytes

  template <class T>
  DEVICE void request(const T* first) {
    skip = reinterpret_cast<u64>(first) % sizeof(Chunk);
    const Chunk* aligned = reinterpret_cast<const Chunk*>(reinterpret_cast<u64>(first) & ~15ull);
    low = load(aligned);
    if (sizeof(T) < sizeof(Chunk) && skip != 0) high = load(aligned + 1);
  }

  template <class T>
  DEVICE Chunk bytes() const {
    if (sizeof(T) == sizeof(Chunk)) return low;
    if (skip != 0) TOOK(shifted_chunk);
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

// In elements.
template <class Index>
struct Span {
  Index begin, end;

  DEVICE Span moved(Index by) const { return {begin + by, end + by}; }

  DEVICE Span overlap(Span other) const {
    return {larger(begin, other.begin), smaller(end, other.end)};
  }

  // The part that stays inside in each of `slabs` slabs, whose inputs lie `leap` apart.
  DEVICE Span in_each(int slabs, Index leap) const { return overlap(moved((1 - slabs) * leap)); }

  // Less the ragged ends, so that both are multiples of `unit`, a power of two.
  DEVICE Span trimmed(int unit) const { return {(begin + unit - 1) & -unit, end & -unit}; }
};

// The part of an input in which a window reads nothing outside it.
template <class T, class Index>
DEVICE Span<Index> readable(const T* data, Span<Index> span) {
  const Index lane = Index(reinterpret_cast<u64>(data) % sizeof(Chunk) / sizeof(T));
  return span.moved(lane).trimmed(LANES<T>).moved(-lane);
}

// The sectors of a tile, all in one row, whose source is simple.
struct alignas(8) Run {
  int begin, length;

  template <class T, class Index>
  static DEVICE Run inside(Span<Index> elements) {
    const Span<Index> sectors = elements.trimmed(SECTOR<T>);
    if (sectors.end <= sectors.begin) return {0, 0};
    return {int(sectors.begin), int(sectors.end - sectors.begin)};
  }

  DEVICE bool holds(int element) const { return within(element - begin, length); }
};

// The other sectors of a tile of CHUNKS chunks, each named by its first element.
template <class T, int CHUNKS>
struct SectorQueue {
  int size;
  u16 sectors[CHUNKS * LANES<T> / SECTOR<T>];

  DEVICE void push(int first) { sectors[take_ticket(&size)] = u16(first); }

  // Cuts the sectors into pieces of PIECE elements, and calls `write` with the first element of
  // each that falls to this thread. Small pieces keep more threads busy.
  template <int PIECE, class Write>
  DEVICE void share_out(int thread, Write write) const {
    constexpr u32 PIECES = SECTOR<T> / PIECE;
#pragma unroll 1
    for (int i = thread / PIECES; i < size; i += THREADS / PIECES)
      write(int(sectors[i] + thread % PIECES * PIECE));
  }
};
