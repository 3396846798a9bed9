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
  Index is_large;       // so that most of its reads miss the cache
  Index burst;          // how many elements `prefetch_whole` fetches: all or none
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

  // Of the elements whose offsets are `origin + element * step`, those that `request` may take.
  DEVICE Span<Index> simple_part(Span<Index> elements, Index origin) const {
    if (repeats()) return elements;
    return elements.overlap(readable(data, operand.span).moved(-origin));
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
  static constexpr int RESIDENT = GATHERS || sizeof(Index) == 8 ? 8 : 16;
  static constexpr int ALIGNED_IN_FLIGHT = 2;  // chunks for each thread
  static constexpr int PIECE = LANES<T> < 4 ? LANES<T> : 4;
  static constexpr int STRIDE = THREADS * LANES<T>;  // from one chunk of a thread to its next
  static_assert(STREAMED_CHUNKS % (ALIGNED_IN_FLIGHT * THREADS) == 0);
  using Queue = SectorQueue<T, ELEMENTWISE_CHUNKS>;

  struct Params {
    Index size, tile_size;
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

  static DEVICE void write_chunk(int element, Chunk a, Chunk b, const Tile& tile) {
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

  static DEVICE Row find_row(Span<Index> elements, const Tile& tile) {
    const Index first = tile.start + elements.begin;
    const Index a = tile.a.operand.offset_of(first) - elements.begin * tile.a.step;
    const Index b = tile.b.operand.offset_of(first) - elements.begin * tile.b.step;
    return {a, b, Run::inside<T>(tile.b.simple_part(tile.a.simple_part(elements, a), b))};
  }

  static DEVICE void write_simple(int element, Row row, const Tile& tile) {
    if (!row.simple.holds(element)) return;
    Window a{}, b{};
    tile.a.request(row.a_origin + element * tile.a.step, a);
    tile.b.request(row.b_origin + element * tile.b.step, b);
    write_chunk(element, tile.a.bytes(a), tile.b.bytes(b), tile);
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

  // A piece is shorter than a row, so it lies in one row or in two.
  static DEVICE void write_piece(int first, Index first_column, const Row* rows, const Tile& tile,
                                 const Params& p) {
    if (first + PIECE > tile.size) return write_tail(first, tile);
    TOOK(gathered_piece);
    Index index = first_column + first;
    const Index rest_of_row = p.row_length.value - p.row_length.pop(index);
    const Row row = rows[index], next = rows[index + (rest_of_row < PIECE)];
    Lanes<T, PIECE> piece;
#pragma unroll
    for (int i = 0; i < PIECE; ++i) {
      const Row its = i == 0 || i < rest_of_row ? row : next;
      const T* a = at(tile.a.data, its.a_origin + first * tile.a.step) + i * tile.a.step;
      const T* b = at(tile.b.data, its.b_origin + first * tile.b.step) + i * tile.b.step;
      piece.lane[i] = Op::apply(load(a), load(b));
    }
    store_streaming(reinterpret_cast<decltype(piece)*>(at(tile.out, first)), piece);
  }

  // Each call has constants for the steps, and so is compiled without tests of them.
  static DEVICE void write_rows(Tile tile, int a_step, int b_step, const Params& p) {
    __shared__ Row rows[ELEMENTWISE_CHUNKS * sizeof(Chunk) / ELEMENTWISE_SHORT_ROW + 1];
    __shared__ Queue queue;
    tile.a.step = a_step, tile.b.step = b_step;
    const Index first_column = p.row_length.remainder(tile.start), length = p.row_length.value;
    each_thread_then_barrier([&](int thread) {
      if (thread == 0) queue.size = 0;
    });
    each_thread_then_barrier([&](int thread) {
      const int last_row = int(p.row_length.quotient(first_column + tile.size - 1));
#pragma unroll 1
      for (int row = thread; row <= last_row; row += THREADS) {
        const Span<Index> whole = Span<Index>{0, length}.moved(row * length - first_column);
        const Span<Index> elements = whole.overlap({0, tile.size});
        const Row found = rows[row] = find_row(elements, tile);
        queue_rest(elements, found.simple, queue);
      }
    });
    each_thread([&](int thread) {
#pragma unroll 1
      for (int first = thread * LANES<T>; first < tile.size; first += STRIDE)
        write_simple(first, rows[p.row_length.quotient(first_column + first)], tile);
      queue.template share_out<PIECE>(
          thread, [&](int first) { write_piece(first, first_column, rows, tile, p); });
    });
  }

  static DEVICE void run(u32 block, void* output, const void* first, const void* second,
                         const Params& p) {
    const Index start = Index(block) * p.tile_size;
    const Tile tile = {start,
                       int(smaller(p.tile_size, p.size - start)),
                       static_cast<T*>(output) + start,
                       {static_cast<const T*>(first), p.a},
                       {static_cast<const T*>(second), p.b}};

    each_thread([&](int thread) {
      tile.a.prefetch_whole(block, thread);
      tile.b.prefetch_whole(block, thread);
    });
    if (p.rows_are_chunks && tile.size == p.tile_size && tile.a.is_aligned() &&
        tile.b.is_aligned()) {
      TOOK(aligned_tile);
      return each_thread([&](int thread) { write_aligned(thread, tile); });
    }
    each_thread([&](int thread) {
      tile.a.prefetch_tile(thread, start, tile.size);
      tile.b.prefetch_tile(thread, start, tile.size);
    });
    if constexpr (GATHERS) {
      TOOK(gathered_tile);
      each_thread([&](int thread) {
#pragma unroll 1
        for (int element = thread * LANES<T>; element < tile.size; element += STRIDE)
          write_gathered(element, tile);
      });
    } else if (tile.a.repeats()) {
      write_rows(tile, 0, 1, p);
    } else if (tile.b.repeats()) {
      write_rows(tile, 1, 0, p);
    } else {
      write_rows(tile, 1, 1, p);
    }
  }
};
