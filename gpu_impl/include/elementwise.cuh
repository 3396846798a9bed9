// A binary operator with broadcasting. gpu_impl/elementwise.py describes each operand by its own
// merged axes, so a dense operand is one long row whatever the shape of the other.
//
// `Op` gives `apply(a, b)`, and `Lane<T>`: the type in which to apply it to a chunk of T.
#pragma once

#include "chunks.cuh"
#include "divisor.cuh"
#include "tiling.cuh"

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
  Index is_large;       // so that most of its reads miss the cache
  Index burst;          // how many elements `prefetch_whole` fetches: all or none
  Index leap;           // from one slab to the next
  Index step;
  Index outer_axes;
  Axis axes[MAX_RANK - 1];  // innermost first, so the items of axes[0] are the rows

  // Finds COUNT elements, `distance` apart in the output. They share the loop over the axes.
  template <int COUNT>
  DEVICE void locate(Index first, int distance, Index (&offsets)[COUNT]) const {
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
      const Index element = first + k * distance;
      offsets[k] =
          Index(element * as_unsigned(step) + axes[0].item.quotient(element) * axes[0].jump);
    }
#pragma unroll 1
    for (int a = 1; a < outer_axes; ++a)
#pragma unroll
      for (int k = 0; k < COUNT; ++k)
        offsets[k] = Index(offsets[k] + axes[a].item.quotient(first + k * distance) * axes[a].jump);
  }

  DEVICE Index offset_of(Index element) const {
    Index offsets[1];
    locate(element, 0, offsets);
    return offsets[0];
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

// An operand with its data.
template <class T, class Index>
struct Input {
  const T* data;
  const Operand<Index>& operand;
  Index step = operand.step;

  // Whether a row is one element, repeated.
  DEVICE bool repeats() const { return step == 0; }

  DEVICE bool is_aligned() const {
    return repeats() || reinterpret_cast<u64>(data) % sizeof(Chunk) == 0;
  }

  // Starts the loads for a simple chunk: adjacent elements, or one element repeated.
  template <bool ALIGNED = false>
  DEVICE void request(Index offset, Window& window) const {
    if (repeats()) {
      TOOK(repeated_element);
      const u64 value = u64(load(at(data, offset)));
      window.low.word[0] = u32(value);
      window.low.word[1] = u32(value >> 32);
    } else if (ALIGNED) {
      window.low = load(reinterpret_cast<const Chunk*>(at(data, offset)));
    } else {
      window.request(at(data, offset));
    }
  }

  template <bool ALIGNED = false>
  DEVICE Chunk bytes(const Window& window) const {
    if (repeats()) return repeat(T(u64(window.low.word[1]) << 32 | window.low.word[0]));
    return ALIGNED ? window.low : window.bytes<T>();
  }

  DEVICE Chunk simple_chunk(Index offset) const {
    Window window{};
    request(offset, window);
    return bytes(window);
  }

  // Of the elements whose offsets are `origin + element * step`, those that `request` may take.
  DEVICE Span<Index> simple_part(Span<Index> elements, Index origin, int slabs) const {
    if (repeats()) return elements;
    const Span<Index> safe = readable(data, operand.span).in_each(slabs, operand.leap);
    return elements.overlap(safe.moved(-origin));
  }

  // COUNT elements: `rest` of them from `offset` on, and any others as if from `next` on.
  template <int COUNT>
  DEVICE Lanes<T, COUNT> piece(Index offset, Index next, Index rest) const {
    Lanes<T, COUNT> lanes;
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
      lanes.lane[i] = load(at(data, i == 0 || i < rest ? offset : next) + i * step);
    return lanes;
  }

  // Whether the chunk at `element`, whose offset is given, is simple.
  DEVICE bool is_simple(Index element, Index offset) const {
    const Span<Index> safe = readable(data, operand.span);
    return (operand.axes[0].item.remainder(element) < operand.simple_starts) &
           (repeats() | ((offset >= safe.begin) & (offset <= safe.end - LANES<T>)));
  }

  DEVICE Chunk gather(Index element, Index offset) const {
    TOOK(gathered_chunk);
    Index moves[LANES<T>];
    for (Index& move : moves) move = operand.step;
    operand.mark_moves(operand.axes[0], element, moves);
#pragma unroll 1
    for (int a = 1; a < operand.outer_axes; ++a) {
      TOOK(gathered_across_planes);
      operand.mark_moves(operand.axes[a], element, moves);
    }
    const T* address = at(data, offset);
    Lanes<T> lanes;
#pragma unroll
    for (int i = 0; i < LANES<T>; ++i) {
      if (i > 0) address = at(address, moves[i]);
      lanes.lane[i] = load(address);
    }
    return bit_cast<Chunk>(lanes);
  }

  DEVICE Chunk any_chunk(Index element) const {
    const Index offset = operand.offset_of(element);
    if (!is_simple(element, offset)) return gather(element, offset);
    Window window{};
    request(offset, window);
    return window.skip == 0 ? bytes<true>(window) : bytes(window);
  }

  // The first blocks fetch a small operand in one burst. Fetched bit by bit as it is needed, it
  // would keep turning the memory from writing to reading.
  DEVICE void prefetch_whole(u32 block, int thread) const {
    const i64 first = i64(block) * THREADS * REACH<T>;
    if (first >= operand.burst) return;
    const int element = int(first) + thread * REACH<T>;
    if (element < operand.burst) prefetch(data + operand.span.begin + element);
  }

  // The threads alone have too few bytes in flight to keep the memory busy.
  DEVICE void prefetch_tile(int thread, Index start, int size) const {
    if (!operand.is_large) return;
#pragma unroll 1
    for (int i = thread * REACH<T>; i < size; i += THREADS * REACH<T>)
      prefetch(data + operand.offset_of(start + i));
  }
};

// With GATHERS, rows are strided or too short for `write_rows` to pay. That is a kernel of its own
// because it needs more registers.
template <class Op, class T, class Index, bool GATHERS>
struct Elementwise {
  static constexpr bool HAS_SLABS = !GATHERS && sizeof(T) <= ELEMENTWISE_SLAB_WIDTH;
  static constexpr int RESIDENT = GATHERS || sizeof(Index) == 8 ? 8 : 16;
  static constexpr int ALIGNED_IN_FLIGHT = 2;  // chunks for each thread
  static constexpr int PIECE = LANES<T> < 4 ? LANES<T> : 4;
  static constexpr int STRIDE = THREADS * LANES<T>;  // from one chunk of a thread to its next
  static_assert(STREAMED_CHUNKS % (ALIGNED_IN_FLIGHT * THREADS) == 0);
  using Queue = SectorQueue<T, ELEMENTWISE_CHUNKS>;

  struct Params {
    Tiling<Index> tiling;
    Index rows_are_chunks;      // in both operands, no chunk crosses a row, and each is simple
    Divisor<Index> row_length;  // the shorter of the operands' rows, which divides the longer
    Operand<Index> a, b;
  };

  // Elements are counted from the start of the tile.
  struct Tile {
    Index start;
    int size;
    T* out;
    Input<T, Index> a, b;
  };

  // In this row, an operand's offset is `origin + element * step`.
  struct alignas(16) Row {
    Index a_origin, b_origin;
    Run simple;
  };

  struct Shared {
    Row rows[ELEMENTWISE_CHUNKS * sizeof(Chunk) / ELEMENTWISE_SHORT_ROW + 1];
    Queue queue;
  };

  static DEVICE void write_chunk(Index element, Chunk a, Chunk b, const Tile& tile) {
    using Lane = typename Op::template Lane<T>;
    Lanes<Lane> left = bit_cast<Lanes<Lane>>(a), right = bit_cast<Lanes<Lane>>(b);
#pragma unroll
    for (int i = 0; i < LANES<Lane>; ++i) left.lane[i] = Op::apply(left.lane[i], right.lane[i]);
    store_streaming(reinterpret_cast<Lanes<Lane>*>(at(tile.out, element)), left);
  }

  static DEVICE void write_tail(int first, const Tile& tile) {
    TOOK(partial_chunk);
#pragma unroll 1
    for (int element = first; element < tile.size; ++element) {
      const T a = load(tile.a.data + tile.a.operand.offset_of(tile.start + element));
      const T b = load(tile.b.data + tile.b.operand.offset_of(tile.start + element));
      store(tile.out + element, Op::apply(a, b));
    }
  }

  // Every chunk is known to be simple and aligned, so nothing is tested.
  static DEVICE void write_aligned(int thread, const Tile& tile) {
#pragma unroll 1
    for (int first = thread * LANES<T>; first < tile.size; first += ALIGNED_IN_FLIGHT * STRIDE) {
      Index a_offsets[ALIGNED_IN_FLIGHT], b_offsets[ALIGNED_IN_FLIGHT];
      tile.a.operand.locate(tile.start + first, STRIDE, a_offsets);
      tile.b.operand.locate(tile.start + first, STRIDE, b_offsets);
      Window a[ALIGNED_IN_FLIGHT]{}, b[ALIGNED_IN_FLIGHT]{};
#pragma unroll
      for (int k = 0; k < ALIGNED_IN_FLIGHT; ++k) {
        tile.a.template request<true>(a_offsets[k], a[k]);
        tile.b.template request<true>(b_offsets[k], b[k]);
      }
#pragma unroll
      for (int k = 0; k < ALIGNED_IN_FLIGHT; ++k)
        write_chunk(first + k * STRIDE, tile.a.template bytes<true>(a[k]),
                    tile.b.template bytes<true>(b[k]), tile);
    }
  }

  static DEVICE void write_gathered(int element, const Tile& tile) {
    if (element + LANES<T> > tile.size) return write_tail(element, tile);
    const Index first = tile.start + element;
    write_chunk(element, tile.a.any_chunk(first), tile.b.any_chunk(first), tile);
  }

  static DEVICE Row find_row(Span<Index> elements, int slabs, const Tile& tile) {
    const Index first = tile.start + elements.begin;
    const Index a = tile.a.operand.offset_of(first) - elements.begin * tile.a.step;
    const Index b = tile.b.operand.offset_of(first) - elements.begin * tile.b.step;
    const Span<Index> simple_in_a = tile.a.simple_part(elements, a, slabs);
    return {a, b, Run::inside<T>(tile.b.simple_part(simple_in_a, b, slabs))};
  }

  // An operand that is the same in every slab is loaded once.
  template <int SLAB_COUNT>
  static DEVICE void write_simple(int element, Row row, const Tile& tile, const Params& p) {
    if (!row.simple.holds(element)) return;
    Index a_offset = row.a_origin + element * tile.a.step;
    Index b_offset = row.b_origin + element * tile.b.step;
    Window a_window{}, b_window{};
    tile.a.request(a_offset, a_window);
    tile.b.request(b_offset, b_window);
    Chunk a = tile.a.bytes(a_window), b = tile.b.bytes(b_window);
    write_chunk(element, a, b, tile);
#pragma unroll 1
    for (int slab = 1; slab < SLAB_COUNT; ++slab) {
      if (p.a.leap != 0) a = tile.a.simple_chunk(a_offset += p.a.leap);
      if (p.b.leap != 0) b = tile.b.simple_chunk(b_offset += p.b.leap);
      write_chunk(element + slab * p.tiling.slab_size, a, b, tile);
    }
  }

  // Queues the sectors that start in a row and are not simple.
  static DEVICE void queue_rest(Span<Index> elements, Run simple, Queue& queue) {
#pragma unroll 1
    for (int first = int(elements.trimmed(SECTOR<T>).begin);; first += SECTOR<T>) {
      if (first == simple.begin) first += simple.length;
      if (first >= elements.end) return;
      queue.push(first);
    }
  }

  // A piece is shorter than a row, so it lies in one row or in two. A slab is whole pieces.
  template <int SLAB_COUNT>
  static DEVICE void write_piece(int first, Index first_column, const Row* rows, const Tile& tile,
                                 const Params& p) {
    if (SLAB_COUNT == 1 && first + PIECE > tile.size) return write_tail(first, tile);
    TOOK(gathered_piece);
    Index index = first_column + first;
    const Index rest = p.row_length.value - p.row_length.pop(index);
    const Row row = rows[index], next = rows[index + (rest < PIECE)];
    Lanes<T, PIECE> a, b, piece;
#pragma unroll 1
    for (int slab = 0; slab < SLAB_COUNT; ++slab) {
      const Index a_shift = first * tile.a.step + slab * p.a.leap;
      const Index b_shift = first * tile.b.step + slab * p.b.leap;
      if (slab == 0 || p.a.leap != 0)
        a = tile.a.template piece<PIECE>(row.a_origin + a_shift, next.a_origin + a_shift, rest);
      if (slab == 0 || p.b.leap != 0)
        b = tile.b.template piece<PIECE>(row.b_origin + b_shift, next.b_origin + b_shift, rest);
#pragma unroll
      for (int i = 0; i < PIECE; ++i) piece.lane[i] = Op::apply(a.lane[i], b.lane[i]);
      T* out = at(tile.out, first + slab * p.tiling.slab_size);
      store_streaming(reinterpret_cast<Lanes<T, PIECE>*>(out), piece);
    }
  }

  template <int SLAB_COUNT>
  static DEVICE void write_with_steps(Tile tile, int a_step, int b_step, Shared& shared,
                                      const Params& p) {
    tile.a.step = a_step, tile.b.step = b_step;
    const Index first_column = p.row_length.remainder(tile.start), length = p.row_length.value;
    each_thread_then_barrier([&](int thread) {
      if (thread == 0) shared.queue.size = 0;
    });
    each_thread_then_barrier([&](int thread) {
      const int last_row = int(p.row_length.quotient(first_column + tile.size - 1));
#pragma unroll 1
      for (int row = thread; row <= last_row; row += THREADS) {
        const Span<Index> whole = Span<Index>{0, length}.moved(row * length - first_column);
        const Span<Index> elements = whole.overlap({0, tile.size});
        const Row found = shared.rows[row] = find_row(elements, SLAB_COUNT, tile);
        queue_rest(elements, found.simple, shared.queue);
      }
    });
    each_thread([&](int thread) {
      const auto write_queued = [&] {
        shared.queue.template share_out<PIECE>(thread, [&](int first) {
          write_piece<SLAB_COUNT>(first, first_column, shared.rows, tile, p);
        });
      };
      // Each order is the faster one where it is used.
      if (SLAB_COUNT > 1) write_queued();
#pragma unroll 1
      for (int first = thread * LANES<T>; first < tile.size; first += STRIDE) {
        const Row row = shared.rows[p.row_length.quotient(first_column + first)];
        write_simple<SLAB_COUNT>(first, row, tile, p);
      }
      if (SLAB_COUNT == 1) write_queued();
    });
  }

  // Each call has constants for the steps, and so is compiled without tests of them.
  template <int SLAB_COUNT>
  static DEVICE void write_rows(const Tile& tile, Shared& shared, const Params& p) {
    if (tile.a.repeats()) return write_with_steps<SLAB_COUNT>(tile, 0, 1, shared, p);
    if (tile.b.repeats()) return write_with_steps<SLAB_COUNT>(tile, 1, 0, shared, p);
    write_with_steps<SLAB_COUNT>(tile, 1, 1, shared, p);
  }

  static DEVICE void run(u32 block, void* output, const void* first, const void* second,
                         const Params& p) {
    __shared__ Shared shared;
    const Input<T, Index> a = {static_cast<const T*>(first), p.a};
    const Input<T, Index> b = {static_cast<const T*>(second), p.b};
    const auto tile_at = [&](Place<Index> place) {
      return Tile{place.start, place.size, static_cast<T*>(output) + place.start, a, b};
    };

    each_thread([&](int thread) {
      a.prefetch_whole(block, thread);
      b.prefetch_whole(block, thread);
    });
    if constexpr (HAS_SLABS)
      if (p.tiling.is_in_slabs(block))
        return write_rows<SLABS>(tile_at(p.tiling.in_slabs(block)), shared, p);

    const Tile tile = tile_at(p.tiling.after_slabs(block));
    if (p.rows_are_chunks && tile.size == p.tiling.tile_size && tile.a.is_aligned() &&
        tile.b.is_aligned()) {
      TOOK(aligned_tile);
      return each_thread([&](int thread) { write_aligned(thread, tile); });
    }
    each_thread([&](int thread) {
      tile.a.prefetch_tile(thread, tile.start, tile.size);
      tile.b.prefetch_tile(thread, tile.start, tile.size);
    });
    if constexpr (GATHERS) {
      TOOK(gathered_tile);
      each_thread([&](int thread) {
#pragma unroll 1
        for (int element = thread * LANES<T>; element < tile.size; element += STRIDE)
          write_gathered(element, tile);
      });
    } else {
      write_rows<1>(tile, shared, p);
    }
  }
};
