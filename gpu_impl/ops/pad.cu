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
  static constexpr int RESIDENT = 8;
  static constexpr int PIECE = LANES<T> < 8 ? LANES<T> : 8;  // a thread's part of a queued chunk
  // Memory is slower to take a 32-byte sector in two halves, so where gathering is cheap enough,
  // the two chunks of a sector are copied or queued together.
  static constexpr int TOGETHER = sizeof(T) >= 4 ? 2 : 1;
  static constexpr Index NO_SOURCE = Index(1ull << (8 * sizeof(Index) - 1));

  struct Params {
    u32 constant[4];  // repeated to fill a chunk
    Index mode, size, tile_size;
    Index origin;  // offset of the first element that survives the crop
    Span<Index> span;
    // A row is one padded axis whose items are `pixel` adjacent elements, as in channels-last.
    Divisor<Index> row_length, pixel;
    Span<Index> body;      // the columns that are not padding
    Index dense_starts;    // how many columns of the body start a chunk of adjacent elements
    Index always_gathers;  // rows are too short for copying chunks to pay
    Index rank;
    PadAxis<Index> axes[MAX_RANK];  // innermost first
  };

  struct Tile {
    Index first_column;  // of the tile in its first row
    int size;
    const Index* row_offsets;
    const Index* column_offsets;  // set only if a row has at most TABLE_COLUMNS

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
                                    const Tile& tile, ChunkQueue& queue, const Params& p) {
    const Reader<T, Index> reader(x, p.span);
    const Index group_starts = larger<Index>(p.dense_starts - (TOGETHER - 1) * LANES<T>, 0);
    Window windows[CHUNKS_PER_THREAD];
    u32 missed = 0;
#pragma unroll
    for (int k = 0; k < CHUNKS_PER_THREAD; ++k) {
      const int element = (k * THREADS + thread) * LANES<T>;
      Index column;
      const Index row = tile.locate(element, p, column);
      const Index step = column - p.body.begin, offset = (row == NO_SOURCE ? 0 : row) + step;
      const bool in_body = within(step - thread % TOGETHER * LANES<T>, group_starts);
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
  static DEVICE Lanes<T, PIECE> gather_piece(int first, const T* x, T constant, const Tile& tile,
                                             const Params& p) {
    if (TABLE) TOOK(column_from_table);
    if (!TABLE) TOOK(column_computed);
    Index row = tile.first_column + first, column = p.row_length.pop(row);
    Lanes<T, PIECE> piece;
#pragma unroll
    for (int k = 0; k < PIECE; ++k) {
      const Index in_row = TABLE ? tile.column_offsets[column] : column_offset(column, p);
      piece.lane[k] = read_element(tile.row_offsets[row], in_row, x, constant);
      if (++column == p.row_length.value) column = 0, ++row;
    }
    return piece;
  }

  template <bool TABLE>
  static DEVICE void gather_chunks(int thread, T* out, const T* x, T constant, const Tile& tile,
                                   const ChunkQueue& queue, const Params& p) {
    const u32 count = p.always_gathers ? tile.size : queue.size * LANES<T>;
#pragma unroll 1
    for (u32 i = thread * PIECE; i < count; i += THREADS * PIECE) {
      int element = p.always_gathers ? i : queue.chunks[i / LANES<T>] * LANES<T> + i % LANES<T>;
      if (element + PIECE <= tile.size) {
        store(reinterpret_cast<Lanes<T, PIECE>*>(out + element),
              gather_piece<TABLE>(element, x, constant, tile, p));
        continue;
      }
#pragma unroll 1
      for (Index column; element < tile.size; ++element) {
        TOOK(partial_chunk);
        const Index row = tile.locate(element, p, column);
        store(out + element, read_element(row, column_offset(column, p), x, constant));
      }
    }
  }

  // `device_constant` is null unless the caller's constant lives on the device.
  static DEVICE void run(u32 block, void* output, const void* input, const void* device_constant,
                         const Params& p) {
    __shared__ Index row_offsets[TILE_ROWS], column_offsets[TABLE_COLUMNS];
    __shared__ ChunkQueue queue;
    const Index start = Index(block) * p.tile_size;
    T* out = static_cast<T*>(output) + start;
    const T* x = static_cast<const T*>(input);
    const Chunk constant = device_constant ? repeat(load(static_cast<const T*>(device_constant)))
                                           : Chunk{{p.constant[0], p.constant[1], p.constant[2],
                                                    p.constant[3]}};
    Index first_row = start;
    const Tile tile = {p.row_length.pop(first_row), int(smaller(p.tile_size, p.size - start)),
                       row_offsets, column_offsets};
    const bool has_table = p.row_length.value <= TABLE_COLUMNS;

    each_thread_then_barrier([&](int thread) {
      if (thread == 0) queue.size = 0;
      const int last_row = int(p.row_length.quotient(tile.first_column + tile.size - 1));
      for (int row = thread; row <= last_row; row += THREADS) {
        const Index offset = row_offsets[row] = row_offset(first_row + row, p);
        // A thread that gathers has too few bytes in flight to keep the memory busy.
        if (p.always_gathers && offset != NO_SOURCE) prefetch(x + offset);
      }
      for (int column = thread; has_table && column < p.row_length.value; column += THREADS)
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
      if (has_table) return gather_chunks<true>(thread, out, x, element, tile, queue, p);
      gather_chunks<false>(thread, out, x, element, tile, queue, p);
    });
  }
};
