// A binary operator with broadcasting. gpu_impl/elementwise.py describes each operand by its own
// merged axes, so a dense operand is one long row whatever the shape of the other.
//
// `Op` gives `apply(a, b)`, and `Lane<T>`: the type in which to apply it to a chunk of T.
#pragma once

#include "chunks.cuh"
#include "divisor.cuh"

// From one output element to the next, an operand's offset changes by `step`, unless an axis
// starts its next item there. Then it changes by the `move` of the outermost such axis.
template <class Index>
struct Operand {
  struct Axis {
    Divisor<Index> item;  // output elements in one item of this axis
    Index move;
    // `move` less that of the axis inside. Unsigned, because a partial sum of these may overflow.
    decltype(as_unsigned(Index())) jump;
    Index starts;  // a bit for each lane of a chunk that starts an item, if the first does
  };

  Span<Index> span;
  Index simple_starts;  // how many columns start a chunk that is one load
  Index step;
  Index outer_axes;
  Axis axes[MAX_RANK - 1];  // innermost first, so the items of axes[0] are the rows

  // Whether a row is one element, repeated.
  DEVICE bool repeats() const { return step == 0; }

  // Finds COUNT elements, `distance` apart in the output. They share the loop over the axes.
  template <int COUNT>
  DEVICE void locate(Index first, int distance, Index (&offsets)[COUNT],
                     Index (&columns)[COUNT]) const {
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
      const Index element = first + k * distance;
      columns[k] = axes[0].item.remainder(element);
      offsets[k] =
          Index(element * as_unsigned(step) + axes[0].item.quotient(element) * axes[0].jump);
    }
#pragma unroll 1
    for (int a = 1; a < outer_axes; ++a)
#pragma unroll
      for (int k = 0; k < COUNT; ++k)
        offsets[k] = Index(offsets[k] + axes[a].item.quotient(first + k * distance) * axes[a].jump);
  }

  // Puts in the moves of one axis, on the way to each element of the chunk at `first`.
  template <int COUNT>
  static DEVICE void mark_moves(const Axis& axis, Index first, Index (&moves)[COUNT]) {
    const Index to_next = axis.item.value - axis.item.remainder(first), move = axis.move;
    const u32 starts = u32(axis.starts) << smaller<Index>(to_next, COUNT);
#pragma unroll
    for (int i = 1; i < COUNT; ++i) moves[i] = starts & 1 << i ? move : moves[i];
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
    TOOK(gathered_chunk);
    Index moves[LANES<T>];
    for (Index& move : moves) move = operand.step;
    operand.mark_moves(operand.axes[0], element, moves);
#pragma unroll 1
    for (int a = 1; a < operand.outer_axes; ++a) {
      TOOK(gathered_across_planes);
      operand.mark_moves(operand.axes[a], element, moves);
    }
    const T* address = at(data, offsets[0]);
    Lanes<T> lanes;
#pragma unroll
    for (int i = 0; i < LANES<T>; ++i) {
      if (i > 0) address = at(address, moves[i]);
      lanes.lane[i] = load(address);
    }
    return bit_cast<Chunk>(lanes);
  }
};

template <class Op, class T, class Index>
struct Elementwise {
  static constexpr int RESIDENT = 8;
  static constexpr int CHUNKS_PER_THREAD = ELEMENTWISE_CHUNKS / THREADS;
  static constexpr int WINDOWS_IN_FLIGHT = 2;  // for each operand
  static constexpr int TILE_SIZE = ELEMENTWISE_CHUNKS * LANES<T>;
  static_assert(CHUNKS_PER_THREAD % WINDOWS_IN_FLIGHT == 0);
  using Queue = ChunkQueue<ELEMENTWISE_CHUNKS>;

  struct Params {
    Index size, tile_size;  // a tile has TILE_SIZE elements, unless `always_gathers`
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
                                    Queue& queue, const Params& p) {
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
    // A small operand is in the cache already, and every thread would ask for the same line.
    if (operand.span.end - operand.span.begin < p.size / 16) return;
    constexpr int REACH = 64 / sizeof(T);  // of one prefetch
#pragma unroll 1
    for (int i = thread * REACH; i < p.tile_size && start + i < p.size; i += THREADS * REACH)
      prefetch(data + Fetch<T, Index, 1>(data, operand, start + i).offsets[0]);
  }

  static DEVICE void write_tail(Index first, T* out, const T* a, const T* b, const Params& p) {
    TOOK(partial_chunk);
#pragma unroll 1
    for (Index element = first; element < p.size; ++element) {
      const Fetch<T, Index, 1> left(a, p.a, element), right(b, p.b, element);
      store(out + element, Op::apply(load(a + left.offsets[0]), load(b + right.offsets[0])));
    }
  }

  static DEVICE void write_any_chunk(Index element, T* out, const T* a, const T* b,
                                     const Params& p) {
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
    __shared__ Queue queue;
    T* out = static_cast<T*>(output);
    const T* a = static_cast<const T*>(first);
    const T* b = static_cast<const T*>(second);
    const Index start = Index(block) * p.tile_size;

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
      const int count = p.always_gathers ? int(p.tile_size / LANES<T>) : queue.size;
#pragma unroll 1
      for (int i = thread; i < count; i += THREADS)
        write_any_chunk(start + (p.always_gathers ? i : queue.chunks[i]) * LANES<T>, out, a, b, p);
    });
  }
};
