// Pad, for any element of 1 to 16 bytes. pad.py has already cropped the input and merged its axes.
//
// The output is a list of rows. A block works out where each row and column of its tile comes
// from, then copies or fills whole chunks, and last gathers the rest element by element.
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
  static constexpr int RESIDENT = sizeof(Index) == 4 ? 16 : 8;
  static constexpr int PIECE = LANES<T> < 8 ? LANES<T> : 8;
  static constexpr int STRIDE = THREADS * LANES<T>;  // from one chunk of a thread to its next
  static constexpr Index NO_SOURCE = Index(1ull << (8 * sizeof(Index) - 1));
  using Queue = SectorQueue<T, PAD_CHUNKS>;

  struct Params {
    u32 constant[4];  // repeated to fill a chunk
    Index mode, size, tile_size;
    Index origin;  // offset of the first element that survives the crop
    Span<Index> span;
    // A row is one padded axis whose items are `pixel` adjacent elements, as in channels-last.
    Divisor<Index> row_length, pixel;
    Span<Index> body;      // the columns that are not padding
    Index dense_columns;   // those of the body if it is adjacent elements of the input, or 0
    Index always_gathers;  // too few chunks could be copied for it to pay
    Index has_column_table;
    Index row_starts;  // a bit for each lane of a chunk that starts a row, if the first does
    Index rank;
    PadAxis<Index> axes[MAX_RANK];  // innermost first
  };

  // Elements and rows are counted from the start of the tile.
  struct Tile {
    Index first_column;
    int size;
    T* out;
    const T* x;
    Chunk constant;
    const Index* row_offsets;
    const Run* copied;            // for each row; set unless `always_gathers`
    const Index* column_offsets;  // set only if `has_column_table`

    DEVICE Index row_of(int element, const Params& p, Index& column) const {
      Index row = first_column + element;
      column = p.row_length.pop(row);
      return row;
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

  // The table runs on into the next rows, as far as a chunk can.
  static DEVICE void fill_column_table(int thread, Index* table, const Params& p) {
#pragma unroll 1
    for (int column = thread; column < p.row_length.value + LANES<T> - 1; column += THREADS) {
      Index offset = column - p.body.begin;
      if (!within(offset, p.dense_columns))
        offset = column_offset(p.row_length.remainder(column), p);
      table[column] = offset;
    }
  }

  static DEVICE Run find_copied(int row, Index offset, const Tile& tile, const Params& p) {
    if (offset == NO_SOURCE) return {0, 0};
    const Index body = row * p.row_length.value - tile.first_column + p.body.begin;
    const Span<Index> source = readable(tile.x, p.span).moved(-offset);
    const Span<Index> safe = source.overlap({0, p.dense_columns}).moved(body);
    return Run::inside<T>(safe.overlap({0, tile.size}));
  }

  // Whether the sector that holds this chunk is all constant.
  static DEVICE bool is_constant(int element, Index offset, Index column, const Params& p) {
    const Index begin = column - (element & (SECTOR<T> - 1)), end = begin + SECTOR<T>;
    return (begin >= 0) & (end <= p.row_length.value) &
           ((offset == NO_SOURCE) | (end <= p.body.begin) | (begin >= p.body.end));
  }

  // A thread copies one chunk at a time, which is too few bytes in flight to keep the memory busy.
  static DEVICE void prefetch_tile(int thread, const Tile& tile, const Params& p) {
#pragma unroll 1
    for (int element = STRIDE + thread * REACH<T>; element < tile.size;
         element += THREADS * REACH<T>) {
      Index column;
      const Index row = tile.row_of(element, p, column);
      if (tile.copied[row].holds(element))
        prefetch(at(tile.x, tile.row_offsets[row] + (column - p.body.begin)));
    }
  }

  static DEVICE void write_or_queue(int element, Queue& queue, const Tile& tile, const Params& p) {
    Chunk* out = reinterpret_cast<Chunk*>(at(tile.out, element));
    Index column;
    const Index row = tile.row_of(element, p, column), offset = tile.row_offsets[row];
    if (tile.copied[row].holds(element)) {
      TOOK(copied_chunk);
      const Index step = column - p.body.begin;
      Window window{};
      window.request(at(tile.x, offset + step));
      store_streaming(out, window.bytes<T>());
    } else if (p.mode == CONSTANT && is_constant(element, offset, column, p)) {
      TOOK(constant_chunk);
      store_streaming(out, tile.constant);
    } else if (u32(element) % SECTOR<T> == 0) {
      queue.push(element);
    }
  }

  static DEVICE T read_element(Index row, Index in_row, const Tile& tile) {
    const T constant = bit_cast<Lanes<T>>(tile.constant).lane[0];
    return (row == NO_SOURCE) | (in_row == NO_SOURCE) ? constant : load(at(tile.x, row + in_row));
  }

  template <int COUNT, bool TABLE>
  static DEVICE Lanes<T, COUNT> gather(int first, const Tile& tile, const Params& p) {
    if (TABLE) TOOK(column_from_table);
    if (!TABLE) TOOK(column_computed);
    Index column, row = tile.row_of(first, p, column);
    const u32 starts = u32(p.row_starts) << smaller<Index>(p.row_length.value - column, COUNT);
    const Index* rows = tile.row_offsets + row;
    Index offset = *rows;
    Lanes<T, COUNT> lanes;
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
      if (k > 0 && starts & 1 << k) {
        offset = *++rows;
        if (!TABLE) column = -k;
      }
      const Index in_row = TABLE ? tile.column_offsets[column + k] : column_offset(column + k, p);
      lanes.lane[k] = read_element(offset, in_row, tile);
    }
    return lanes;
  }

  // Writes COUNT elements, or as many as the tile has left.
  template <int COUNT>
  static DEVICE void write_gathered(int first, const Tile& tile, const Params& p) {
    if (first + COUNT <= tile.size) {
      return store_streaming(reinterpret_cast<Lanes<T, COUNT>*>(at(tile.out, first)),
                             p.has_column_table ? gather<COUNT, true>(first, tile, p)
                                                : gather<COUNT, false>(first, tile, p));
    }
#pragma unroll 1
    for (int element = first; element < tile.size; ++element) {
      TOOK(partial_chunk);
      store(tile.out + element, gather<1, false>(element, tile, p).lane[0]);
    }
  }

  // `device_constant` is null unless the caller's constant lives on the device.
  static DEVICE void run(u32 block, void* output, const void* input, const void* device_constant,
                         const Params& p) {
    __shared__ Index row_offsets[TILE_ROWS], column_offsets[TABLE_COLUMNS + LANES<T>];
    __shared__ Run copied[PAD_CHUNKS * sizeof(Chunk) / PAD_SHORT_ROW + 1];
    __shared__ Queue queue;
    const Index start = Index(block) * p.tile_size;
    const Chunk constant = device_constant ? repeat(load(static_cast<const T*>(device_constant)))
                                           : Chunk{{p.constant[0], p.constant[1], p.constant[2],
                                                    p.constant[3]}};
    Index first_row = start;
    const Tile tile = {p.row_length.pop(first_row), int(smaller(p.tile_size, p.size - start)),
                       static_cast<T*>(output) + start, static_cast<const T*>(input), constant,
                       row_offsets, copied, column_offsets};

    each_thread_then_barrier([&](int thread) {
      if (thread == 0) queue.size = 0;
      const int last_row = int(p.row_length.quotient(tile.first_column + tile.size - 1));
#pragma unroll 1
      for (int row = thread; row <= last_row; row += THREADS) {
        const Index offset = row_offsets[row] = row_offset(first_row + row, p);
        if (!p.always_gathers)
          copied[row] = find_copied(row, offset, tile, p);
        else if (offset != NO_SOURCE && p.axes[0].kept > 0)
          prefetch(tile.x + offset);
      }
      if (p.has_column_table) fill_column_table(thread, column_offsets, p);
    });
    if (p.always_gathers) {
      TOOK(gathered_tile);
      return each_thread([&](int thread) {
#pragma unroll 1
        for (int first = thread * LANES<T>; first < tile.size; first += STRIDE)
          write_gathered<LANES<T>>(first, tile, p);
      });
    }
    each_thread_then_barrier([&](int thread) {
      prefetch_tile(thread, tile, p);
#pragma unroll 1
      for (int first = thread * LANES<T>; first < tile.size; first += STRIDE)
        write_or_queue(first, queue, tile, p);
    });
    each_thread([&](int thread) {
      queue.template share_out<PIECE>(thread,
                                      [&](int first) { write_gathered<PIECE>(first, tile, p); });
    });
  }
};
