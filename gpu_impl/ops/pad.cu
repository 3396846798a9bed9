// Pad, for any element of 1 to 16 bytes. pad.py has already cropped the input and merged its axes.
//
// The output is a list of rows. A block works out where each row and column of its tile comes
// from, then copies or fills whole chunks, and last gathers the other chunks element by element.
#include "chunks.cuh"
#include "divisor.cuh"

enum Mode { CONSTANT, EDGE, REFLECT, WRAP };

template <class Index>
struct PadAxis {
  Divisor<Index> length;  // of the output
  Index before, kept, stride;
  Divisor<Index> period;  // of reflect or wrap
  Index phase;            // where in a period the output starts

  // Which kept element lands at `position`; negative where the constant does.
  DEVICE Index source(Index position, Index mode) const {
    // Only reflect has a period longer than the axis: the second part runs backwards.
    const Index step = period.remainder(position + phase);
    const Index repeating = step < kept ? step : period.value - step;
    const Index index = position - before;
    const Index nearest = clamp<Index>(index, 0, kept - 1), inside = index < kept ? index : -1;
    return mode == CONSTANT ? inside : mode == EDGE ? nearest : repeating;
  }
};

template <class T, class Index>
struct Pad {
  static constexpr int RESIDENT = sizeof(Index) == 4 ? 12 : 8;
  static constexpr int CHUNKS_PER_THREAD = PAD_CHUNKS / THREADS;
  static constexpr Index NO_SOURCE = Index(1ull << (8 * sizeof(Index) - 1));
  using Queue = ChunkQueue<PAD_CHUNKS>;

  struct Params {
    u32 constant[4];  // repeated to fill a chunk
    Index mode, size, tile_size;
    Index origin;  // offset of the first element that survives the crop
    Span<Index> span;
    // A row is one padded axis whose items are `pixel` adjacent elements, as in channels-last.
    Divisor<Index> row_length, pixel;
    Span<Index> body;      // the columns that are not padding
    Index dense_starts;    // how many columns of the body start two chunks of adjacent elements
    Index always_gathers;  // too few chunks could be copied for it to pay
    Index rank;
    PadAxis<Index> axes[MAX_RANK];  // innermost first

    DEVICE bool has_column_table() const { return row_length.value <= TABLE_COLUMNS; }
  };

  struct Tile {
    Index first_column;  // of the tile in its first row
    int size;
    const Index* row_offsets;
    const Index* column_offsets;  // set only if `has_column_table`

    // Past the end of the tile, this gives its last element: that saves a branch.
    DEVICE Index locate(int element, const Params& p, Index& column) const {
      Index row = first_column + smaller(element, size - 1);
      column = p.row_length.pop(row);
      return row_offsets[row];
    }
  };

  static DEVICE Index row_offset(Index row, const Params& p) {
    Index offset = p.origin;
#pragma unroll 1
    for (int a = 1; a < p.rank; ++a) {
      const PadAxis<Index>& axis = p.axes[a];
      const Index index = axis.source(axis.length.pop(row), p.mode);
      if (index < 0) return NO_SOURCE;
      offset += index * axis.stride;
    }
    return offset;
  }

  static DEVICE Index column_offset(Index column, const Params& p) {
    const Index channel = p.pixel.pop(column);
    const Index index = p.axes[0].source(column, p.mode);
    return index < 0 ? NO_SOURCE : index * p.axes[0].stride + channel;
  }

  static DEVICE bool is_constant(int chunk, const Tile& tile, const Params& p) {
    Index column;
    const Index row = tile.locate(chunk * LANES<T>, p, column), end = column + LANES<T>;
    return end <= p.row_length.value &&
           (row == NO_SOURCE || end <= p.body.begin || column >= p.body.end);
  }

  static DEVICE void write_or_queue(int thread, Chunk* out, const T* x, Chunk constant,
                                    const Tile& tile, Queue& queue, const Params& p) {
    const Reader<T, Index> reader(x, p.span);
    Window windows[CHUNKS_PER_THREAD];
    u32 missed = 0;
#pragma unroll
    for (int k = 0; k < CHUNKS_PER_THREAD; ++k) {
      const int element = (k * THREADS + thread) * LANES<T>;
      Index column;
      const Index row = tile.locate(element, p, column);
      const Index step = column - p.body.begin, offset = (row == NO_SOURCE ? 0 : row) + step;
      // Both chunks of a 32-byte sector go the same way: a sector written in halves is slower.
      const bool in_body = within(step - thread % 2 * LANES<T>, p.dense_starts);
      if ((element < tile.size) & (row != NO_SOURCE) & in_body & reader.can_read(offset)) {
        TOOK(copied_chunk);
        reader.request(offset, windows[k]);
      } else {
        missed |= 1 << k;
      }
    }
    for (u32 left = missed; left != 0; left &= left - 1) {
      const int chunk = lowest_bit(left) * THREADS + thread;
      if (chunk * LANES<T> >= tile.size) break;
      if (p.mode == CONSTANT && is_constant(chunk, tile, p)) {
        TOOK(constant_chunk);
        store(out + chunk, constant);
      } else {
        queue.push(chunk);
      }
    }
#pragma unroll
    for (int k = 0; k < CHUNKS_PER_THREAD; ++k)
      if (!(missed >> k & 1)) store(out + thread + k * THREADS, windows[k].template bytes<T>());
  }

  static DEVICE T read_element(Index row, Index in_row, const T* x, T constant) {
    return (row == NO_SOURCE) | (in_row == NO_SOURCE) ? constant : load(at(x, row + in_row));
  }

  template <bool TABLE>
  static DEVICE Chunk gather(int first, const T* x, T constant, const Tile& tile, const Params& p) {
    if (TABLE) TOOK(column_from_table);
    if (!TABLE) TOOK(column_computed);
    Index row = tile.first_column + first, column = p.row_length.pop(row);
    Lanes<T> lanes;
#pragma unroll
    for (int k = 0; k < LANES<T>; ++k) {
      const Index in_row = TABLE ? tile.column_offsets[column] : column_offset(column, p);
      lanes.lane[k] = read_element(tile.row_offsets[row], in_row, x, constant);
      if (++column == p.row_length.value) column = 0, ++row;
    }
    return bit_cast<Chunk>(lanes);
  }

  static DEVICE void write_any_chunk(int chunk, T* out, const T* x, T constant, const Tile& tile,
                                     const Params& p) {
    const int first = chunk * LANES<T>;
    if (first + LANES<T> <= tile.size) {
      return store(reinterpret_cast<Chunk*>(out) + chunk,
                   p.has_column_table() ? gather<true>(first, x, constant, tile, p)
                                        : gather<false>(first, x, constant, tile, p));
    }
#pragma unroll 1
    for (int element = first; element < tile.size; ++element) {
      TOOK(partial_chunk);
      Index column;
      const Index row = tile.locate(element, p, column);
      store(out + element, read_element(row, column_offset(column, p), x, constant));
    }
  }

  // `device_constant` is null unless the caller's constant lives on the device.
  static DEVICE void run(u32 block, void* output, const void* input, const void* device_constant,
                         const Params& p) {
    __shared__ Index row_offsets[TILE_ROWS], column_offsets[TABLE_COLUMNS];
    __shared__ Queue queue;
    const Index start = Index(block) * p.tile_size;
    T* out = static_cast<T*>(output) + start;
    const T* x = static_cast<const T*>(input);
    const Chunk constant = device_constant ? repeat(load(static_cast<const T*>(device_constant)))
                                           : Chunk{{p.constant[0], p.constant[1], p.constant[2],
                                                    p.constant[3]}};
    Index first_row = start;
    const Tile tile = {p.row_length.pop(first_row), int(smaller(p.tile_size, p.size - start)),
                       row_offsets, column_offsets};

    each_thread_then_barrier([&](int thread) {
      if (thread == 0) queue.size = 0;
      const int last_row = int(p.row_length.quotient(tile.first_column + tile.size - 1));
      for (int row = thread; row <= last_row; row += THREADS) {
        const Index offset = row_offsets[row] = row_offset(first_row + row, p);
        // A thread that gathers has too few bytes in flight to keep the memory busy.
        if (p.always_gathers && offset != NO_SOURCE && p.axes[0].kept > 0) prefetch(x + offset);
      }
      if (!p.has_column_table()) return;
      for (int column = thread; column < p.row_length.value; column += THREADS)
        column_offsets[column] = column_offset(column, p);
    });
    if (p.always_gathers) {
      TOOK(gathered_tile);
    } else {
      each_thread_then_barrier([&](int thread) {
        write_or_queue(thread, reinterpret_cast<Chunk*>(out), x, constant, tile, queue, p);
      });
    }
    each_thread([&](int thread) {
      const T element = bit_cast<Lanes<T>>(constant).lane[0];
      const int count = p.always_gathers ? int(p.tile_size / LANES<T>) : queue.size;
#pragma unroll 1
      for (int i = thread; i < count; i += THREADS)
        write_any_chunk(p.always_gathers ? i : queue.chunks[i], out, x, element, tile, p);
    });
  }
};
