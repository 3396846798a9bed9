// A binary operator with broadcasting. gpu_impl/elementwise.py describes each operand by its own
// merged axes, so a dense operand is one long row whatever the shape of the other.
//
// `Op` gives `apply(a, b)`, and `Lane<T>`: the type in which to apply it to a chunk of T.
#pragma once

#include "chunks.cuh"
#include "divisor.cuh"

template <class Index>
struct Operand {
  struct Axis {
    Divisor<Index> length;
    Index stride;
  };

  Span<Index> span;
  Index simple_starts;  // how many columns start a chunk that is one load
  Index row_starts;     // a bit for each element of a chunk that starts a row, if the first does
  Index rank;           // at least 2
  Index outermost_stride;
  Axis axes[MAX_RANK];  // innermost first

  // Whether a row is one element, repeated.
  DEVICE bool repeats() const { return axes[0].stride == 0; }

  // Finds COUNT elements, `step` apart in the output. They share the loop over the axes.
  template <int COUNT>
  DEVICE void locate(Index first, int step, Index (&offsets)[COUNT], Index (&columns)[COUNT]) const {
    Index rest[COUNT];
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
      rest[k] = first + k * step;
      columns[k] = axes[0].length.pop(rest[k]);
      offsets[k] = columns[k] * axes[0].stride;
    }
#pragma unroll 1
    for (int a = 1; a < rank - 1; ++a)
#pragma unroll
      for (int k = 0; k < COUNT; ++k) offsets[k] += axes[a].length.pop(rest[k]) * axes[a].stride;
#pragma unroll
    for (int k = 0; k < COUNT; ++k) offsets[k] += rest[k] * outermost_stride;
  }

  // Whether `count` elements from this one lie in the two innermost axes.
  DEVICE bool in_one_plane(Index element, int count) const {
    if (rank == 2) return true;
    const Index first = axes[0].length.quotient(element);
    const Index last = axes[0].length.quotient(element + count - 1);
    return axes[1].length.remainder(first) + (last - first) < axes[1].length.value;
  }
};

// One operand's share of COUNT output chunks, THREADS chunks apart.
template <class T, class Index, int COUNT>
struct Fetch {
  const T* data;
  const Operand<Index>& operand;
  const Reader<T, Index> reader;
  Index offsets[COUNT], columns[COUNT];
  Window windows[COUNT];

  DEVICE Fetch(const T* data, const Operand<Index>& operand, Index element)
      : data(data), operand(operand), reader(data, operand.span) {
    operand.locate(element, THREADS * LANES<T>, offsets, columns);
  }

  // Whether a share is one load: adjacent elements, or one element repeated.
  DEVICE bool is_simple(int k) const {
    return (columns[k] < operand.simple_starts) & (operand.repeats() | reader.can_read(offsets[k]));
  }

  // Starts the loads for the shares whose bits are set in `wanted`.
  template <bool ALIGNED>
  DEVICE void request(u32 wanted) {
    if (operand.repeats()) {
      TOOK(repeated_element);
#pragma unroll
      for (int k = 0; k < COUNT; ++k) {
        if (!(wanted >> k & 1)) continue;
        const u64 value = u64(load(at(data, offsets[k])));
        windows[k].low.word[0] = u32(value);
        windows[k].low.word[1] = u32(value >> 32);
      }
      return;
    }
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
      if (ALIGNED) windows[k].low = load(reinterpret_cast<const Chunk*>(at(data, offsets[k])));
      if (!ALIGNED && wanted >> k & 1) reader.request(offsets[k], windows[k]);
    }
  }

  template <bool ALIGNED>
  DEVICE Chunk bytes(int k) const {
    const Chunk& low = windows[k].low;
    if (operand.repeats()) return repeat(T(u64(low.word[1]) << 32 | low.word[0]));
    return ALIGNED ? low : windows[k].template bytes<T>();
  }

  // Gathers the first share, which starts at `element`, one element at a time.
  DEVICE Chunk gather(Index element) const {
    return bit_cast<Chunk>(operand.in_one_plane(element, LANES<T>) ? walk() : locate_each(element));
  }

  DEVICE Lanes<T> walk() const {
    TOOK(walked_chunk);
    const Index length = operand.axes[0].length.value, step = operand.axes[0].stride;
    const Index to_next_row = operand.axes[1].stride - length * step;
    const u32 row_starts = u32(operand.row_starts) << smaller<Index>(length - columns[0], LANES<T>);
    Index offset = offsets[0];
    Lanes<T> lanes;
#pragma unroll
    for (int i = 0; i < LANES<T>; ++i, offset += step) {
      if (row_starts & 1 << i) offset += to_next_row;
      lanes.lane[i] = load(at(data, offset));
    }
    return lanes;
  }

  DEVICE Lanes<T> locate_each(Index element) const {
    TOOK(located_elements);
    constexpr int GROUP = LANES<T> < 8 ? LANES<T> : 8;  // any more would not fit in registers
    Lanes<T> lanes;
#pragma unroll
    for (int first = 0; first < LANES<T>; first += GROUP) {
      Index found[GROUP], unused[GROUP];
      operand.locate(element + first, 1, found, unused);
#pragma unroll
      for (int i = 0; i < GROUP; ++i) lanes.lane[first + i] = load(at(data, found[i]));
    }
    return lanes;
  }
};

template <class Op, class T, class Index>
struct Elementwise {
  static constexpr int RESIDENT = 8;
  static constexpr int WINDOWS_IN_FLIGHT = 2;  // for each operand
  static constexpr int TILE_SIZE = TILE_CHUNKS * LANES<T>;

  struct Params {
    Index size;
    Index rows_are_chunks;  // every row of both operands is a whole number of simple chunks
    Index always_gathers;   // no chunk is simple in both operands
    Operand<Index> a, b;
  };

  static DEVICE Chunk combine(Chunk a, Chunk b) {
    using Lane = typename Op::template Lane<T>;
    Lanes<Lane> left = bit_cast<Lanes<Lane>>(a), right = bit_cast<Lanes<Lane>>(b);
#pragma unroll
    for (int i = 0; i < LANES<Lane>; ++i) left.lane[i] = Op::apply(left.lane[i], right.lane[i]);
    return bit_cast<Chunk>(left);
  }

  // Writes those of COUNT chunks that are simple, and returns a bit for each of the rest.
  // With ALIGNED, all are known to be simple and aligned, and nothing is tested.
  template <int COUNT, bool ALIGNED>
  static DEVICE u32 write_simple(Index element, T* out, const T* a, const T* b, const Params& p) {
    Fetch<T, Index, COUNT> left(a, p.a, element), right(b, p.b, element);
    u32 simple = 0;
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
      const bool exists = element + k * THREADS * LANES<T> < p.size;
      simple |= u32(ALIGNED || (exists & left.is_simple(k) & right.is_simple(k))) << k;
    }
    left.template request<ALIGNED>(simple);
    right.template request<ALIGNED>(simple);
    Chunk* chunks = reinterpret_cast<Chunk*>(at(out, element));
#pragma unroll
    for (int k = 0; k < COUNT; ++k)
      if (simple >> k & 1)
        store(chunks + k * THREADS,
              combine(left.template bytes<ALIGNED>(k), right.template bytes<ALIGNED>(k)));
    return simple ^ ((1 << COUNT) - 1);
  }

  static DEVICE void write_or_queue(int thread, Index start, T* out, const T* a, const T* b,
                                    ChunkQueue& queue, const Params& p) {
    u32 missed = 0;
#pragma unroll 1
    for (int k = 0; k < CHUNKS_PER_THREAD; k += WINDOWS_IN_FLIGHT) {
      const Index element = start + (k * THREADS + thread) * LANES<T>;
      if (element >= p.size) break;
      missed |= write_simple<WINDOWS_IN_FLIGHT, false>(element, out, a, b, p) << k;
    }
    for (; missed != 0; missed &= missed - 1) {
      const int chunk = lowest_bit(missed) * THREADS + thread;
      if (start + chunk * LANES<T> < p.size) queue.push(chunk);
    }
  }

  // A thread that gathers has one chunk in flight, too little to keep the memory busy.
  static DEVICE void prefetch_tile(int thread, Index start, const T* data,
                                   const Operand<Index>& operand, const Params& p) {
    const Index element = start + thread * CHUNKS_PER_THREAD * LANES<T>;
    // A small operand is in the cache already, and every thread would ask for the same line.
    const bool is_small = operand.span.end - operand.span.begin < p.size / 16;
    if (element < p.size && !is_small)
      prefetch(data + Fetch<T, Index, 1>(data, operand, element).offsets[0]);
  }

  static DEVICE void write_tail(Index first, T* out, const T* a, const T* b, const Params& p) {
    TOOK(partial_chunk);
#pragma unroll 1
    for (Index element = first; element < p.size; ++element) {
      const Fetch<T, Index, 1> left(a, p.a, element), right(b, p.b, element);
      store(out + element, Op::apply(load(a + left.offsets[0]), load(b + right.offsets[0])));
    }
  }

  static DEVICE void write_any_chunk(Index element, T* out, const T* a, const T* b, const Params& p) {
    if (element + LANES<T> > p.size) return write_tail(element, out, a, b, p);
    Fetch<T, Index, 1> left(a, p.a, element), right(b, p.b, element);
    left.template request<false>(left.is_simple(0));
    right.template request<false>(right.is_simple(0));
    Chunk left_bytes, right_bytes;
    if (!left.is_simple(0)) left_bytes = left.gather(element);
    if (!right.is_simple(0)) right_bytes = right.gather(element);
    if (left.is_simple(0)) left_bytes = left.template bytes<false>(0);
    if (right.is_simple(0)) right_bytes = right.template bytes<false>(0);
    store(reinterpret_cast<Chunk*>(at(out, element)), combine(left_bytes, right_bytes));
  }

  static DEVICE bool is_aligned(const T* data, const Operand<Index>& operand) {
    return operand.repeats() || reinterpret_cast<u64>(data) % sizeof(Chunk) == 0;
  }

  static DEVICE void run(u32 block, void* output, const void* first, const void* second,
                         const Params& p) {
    __shared__ ChunkQueue queue;
    T* out = static_cast<T*>(output);
    const T* a = static_cast<const T*>(first);
    const T* b = static_cast<const T*>(second);
    const Index start = Index(block) * TILE_SIZE;

    if (p.rows_are_chunks && start + TILE_SIZE <= p.size && is_aligned(a, p.a) &&
        is_aligned(b, p.b)) {
      TOOK(aligned_tile);
      return each_thread([&](int thread) {
        write_simple<CHUNKS_PER_THREAD, true>(start + thread * LANES<T>, out, a, b, p);
      });
    }
    if (p.always_gathers) {
      TOOK(gathered_tile);
      each_thread([&](int thread) {
        prefetch_tile(thread, start, a, p.a, p);
        prefetch_tile(thread, start, b, p.b, p);
      });
    } else {
      each_thread_then_barrier([&](int thread) {
        if (thread == 0) queue.size = 0;
      });
      each_thread_then_barrier(
          [&](int thread) { write_or_queue(thread, start, out, a, b, queue, p); });
    }
    each_thread([&](int thread) {
      const int count = p.always_gathers ? TILE_CHUNKS : queue.size;
#pragma unroll 1
      for (int i = thread; i < count; i += THREADS)
        write_any_chunk(start + (p.always_gathers ? i : queue.chunks[i]) * LANES<T>, out, a, b, p);
    });
  }
};
