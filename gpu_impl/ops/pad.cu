// Pad, for any element of 1 to 16 bytes. pad.py has already cropped the input and merged its axes.
//
// The output is a list of rows. A block works out where each row and column of its tile comes
// from, then copies or fills whole chunks, and last gathers the rest element by element.
#include "chunks.cuh"
#include "divisor.cuh"
#include "tiling.cuh"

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
  static constexpr bool HAS_SLABS = sizeof(T) <= PAD_SLAB_WIDTH;
  static constexpr int RESIDENT = sizeof(Index) == 8 ? 8 : HAS_SLABS ? 10 : 16;
  static constexpr int PIECE = LANES<T> < 8 ? LANES<T> : 8;
  static constexpr int STRIDE = THREADS * LANES<T>;  // from one chunk of a thread to its next
  // No input is this long, so a sum of offsets with this as a term lies before the input's span.
  static constexpr Index NO_SOURCE = -(Index(1) << (8 * sizeof(Index) - 2));
  using Queue = SectorQueue<T, PAD_CHUNKS>;

  struct Params {
    Lanes<u32> constant;  // repeated to fill a chunk
    Index mode;
    Tiling<Index> tiling;
    Index leap;    // in the input, from one slab to the next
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
    // How far the input advances for each element of the output, in units of 2^-31 or 2^-63.
    // It is 0 unless the input is read at an even pace.
    decltype(as_unsigned(Index())) pace;
  };

  struct Shared {
    Index row_offsets[TILE_ROWS];
    Index column_offsets[TABLE_COLUMNS + LANES<T>];              // set if `has_column_table`
    Run copied[PAD_CHUNKS * sizeof(Chunk) / PAD_SHORT_ROW + 1];  // set unless `always_gathers`
    Queue queue;
  };

  // Elements and rows are counted from the start of the tile.
  struct Tile {
    Index first_column;
    int size;
    T* out;
    const T* x;
    T constant;
    Shared& shared;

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

  template <int SLAB_COUNT>
  static DEVICE Run find_copied(int row, Index offset, const Tile& tile, const Params& p) {
    if (offset == NO_SOURCE) return {0, 0};
    const Index body = row * p.row_length.value - tile.first_column + p.body.begin;
    const Span<Index> source = readable(tile.x, p.span).in_each(SLAB_COUNT, p.leap).moved(-offset);
    const Span<Index> safe = source.overlap({0, p.dense_columns}).moved(body);
    return Run::inside<T>(safe.overlap({0, tile.size}));
  }

  template <int SLAB_COUNT>
  static DEVICE void find_rows(int thread, Index first_row, const Tile& tile, const Params& p) {
    const int last_row = int(p.row_length.quotient(tile.first_column + tile.size - 1));
#pragma unroll 1
    for (int row = thread; row <= last_row; row += THREADS) {
      const Index offset = tile.shared.row_offsets[row] = row_offset(first_row + row, p);
      if (!p.always_gathers) {
        tile.shared.copied[row] = find_copied<SLAB_COUNT>(row, offset, tile, p);
      } else if (p.pace == 0 && offset != NO_SOURCE && p.axes[0].kept > 0) {
#pragma unroll
        for (int slab = 0; slab < SLAB_COUNT; ++slab) prefetch(tile.x + offset + slab * p.leap);
      }
    }
  }

  // Whether the sector that holds this chunk is all constant.
  static DEVICE bool is_constant(int element, Index offset, Index column, const Params& p) {
    const Index begin = column - (element & (SECTOR<T> - 1)), end = begin + SECTOR<T>;
    return (begin >= 0) & (end <= p.row_length.value) &
           ((offset == NO_SOURCE) | (end <= p.body.begin) | (begin >= p.body.end));
  }

  // The threads alone have too few bytes in flight to keep the memory busy. At an even pace, a
  // block can fetch its share of the input at once, before it has found a row. What the share
  // lacks is in that of a neighbour.
  template <int SLAB_COUNT>
  static DEVICE void prefetch_share(u32 thread, Place<Index> place, const T* x, const Params& p) {
    const auto in_input = [&](Index n) { return Index(multiply_high(2 * as_unsigned(n), p.pace)); };
    const Index start = place.start + Index(thread % SLAB_COUNT) * p.tiling.slab_size;
    const Index element = thread / SLAB_COUNT * REACH<T>;
    if (element < in_input(place.size)) prefetch(at(x, p.origin + in_input(start) + element));
  }

  // At any other pace, it fetches the chunks that it is about to copy.
  static DEVICE void prefetch_copied(int thread, const Tile& tile, const Params& p) {
#pragma unroll 1
    for (int element = STRIDE + thread * REACH<T>; element < tile.size;
         element += THREADS * REACH<T>) {
      Index column;
      const Index row = tile.row_of(element, p, column);
      if (tile.shared.copied[row].holds(element))
        prefetch(at(tile.x, tile.shared.row_offsets[row] + (column - p.body.begin)));
    }
  }

  // In slabs, streaming stores measured slower.
  template <int SLAB_COUNT, class Value>
  static DEVICE void write(T* out, Value value) {
    if (SLAB_COUNT == 1) return store_streaming(reinterpret_cast<Value*>(out), value);
    store(reinterpret_cast<Value*>(out), value);
  }

  template <int SLAB_COUNT>
  static DEVICE void copy_chunk(T* out, const T* x, const Params& p) {
    TOOK(copied_chunk);
    Window windows[SLAB_COUNT]{};
#pragma unroll
    for (Window& window : windows) {
      window.request(x);
      x = at(x, p.leap);
    }
#pragma unroll
    for (const Window& window : windows) {
      write<SLAB_COUNT>(out, window.bytes<T>());
      out = at(out, p.tiling.slab_size);
    }
  }

  template <int SLAB_COUNT>
  static DEVICE void write_or_queue(int element, const Tile& tile, const Params& p) {
    T* out = at(tile.out, element);
    Index column;
    const Index row = tile.row_of(element, p, column), offset = tile.shared.row_offsets[row];
    if (tile.shared.copied[row].holds(element)) {
      const Index step = column - p.body.begin;
      copy_chunk<SLAB_COUNT>(out, at(tile.x, offset + step), p);
    } else if (p.mode == CONSTANT && is_constant(element, offset, column, p)) {
      TOOK(constant_chunk);
#pragma unroll
      for (int slab = 0; slab < SLAB_COUNT; ++slab)
        write<SLAB_COUNT>(out + slab * p.tiling.slab_size, repeat(tile.constant));
    } else if (u32(element) % SECTOR<T> == 0) {
      tile.shared.queue.push(element);
    }
  }

  // The offset of each of COUNT elements in the input, which for a constant is before the span.
  template <int COUNT, bool TABLE>
  static DEVICE void find_sources(int first, const Tile& tile, Index (&offsets)[COUNT],
                                  const Params& p) {
    if (TABLE) TOOK(column_from_table);
    if (!TABLE) TOOK(column_computed);
    Index column, row = tile.row_of(first, p, column);
    const u32 starts = u32(p.row_starts) << smaller<Index>(p.row_length.value - column, COUNT);
    const Index* rows = tile.shared.row_offsets + row;
    Index offset = *rows;
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
      if (k > 0 && starts & 1 << k) {
        offset = *++rows;
        if (!TABLE) column = -k;
      }
      const Index in_row =
          TABLE ? tile.shared.column_offsets[column + k] : column_offset(column + k, p);
      offsets[k] = offset + in_row;
    }
  }

  template <int SLAB_COUNT, int COUNT, bool TABLE>
  static DEVICE void gather(int first, const Tile& tile, const Params& p) {
    Index offsets[COUNT];
    find_sources<COUNT, TABLE>(first, tile, offsets, p);
    const T* x = tile.x;
    T* out = at(tile.out, first);
#pragma unroll
    for (int slab = 0; slab < SLAB_COUNT; ++slab) {
      Lanes<T, COUNT> lanes;
#pragma unroll
      for (int k = 0; k < COUNT; ++k)
        lanes.lane[k] = offsets[k] < p.span.begin ? tile.constant : load(at(x, offsets[k]));
      write<SLAB_COUNT>(out, lanes);
      x = at(x, p.leap), out = at(out, p.tiling.slab_size);
    }
  }

  // Writes COUNT elements, or as many as the tile has left. A slab is whole chunks.
  template <int SLAB_COUNT, int COUNT>
  static DEVICE void write_gathered(int first, const Tile& tile, const Params& p) {
    if (SLAB_COUNT > 1 || first + COUNT <= tile.size) {
      return p.has_column_table ? gather<SLAB_COUNT, COUNT, true>(first, tile, p)
                                : gather<SLAB_COUNT, COUNT, false>(first, tile, p);
    }
    TOOK(partial_chunk);
#pragma unroll 1
    for (int element = first; element < tile.size; ++element) gather<1, 1, false>(element, tile, p);
  }

  template <int SLAB_COUNT>
  static DEVICE void write_tile(Place<Index> place, T* out, const T* x, T constant, Shared& shared,
                                const Params& p) {
    each_thread([&](int thread) { prefetch_share<SLAB_COUNT>(thread, place, x, p); });
    Index first_row = place.start;
    const Index first_column = p.row_length.pop(first_row);
    const Tile tile = {first_column, place.size, out + place.start, x, constant, shared};

    each_thread_then_barrier([&](int thread) {
      if (thread == 0) shared.queue.size = 0;
      find_rows<SLAB_COUNT>(thread, first_row, tile, p);
      if (p.has_column_table) fill_column_table(thread, shared.column_offsets, p);
    });
    if (p.always_gathers) {
      TOOK(gathered_tile);
      // In slabs each offset keeps a register, and there are too few for a whole chunk.
      constexpr int COUNT = SLAB_COUNT == 1 ? LANES<T> : PIECE;
      return each_thread([&](int thread) {
#pragma unroll 1
        for (int first = thread * COUNT; first < tile.size; first += THREADS * COUNT)
          write_gathered<SLAB_COUNT, COUNT>(first, tile, p);
      });
    }
    each_thread_then_barrier([&](int thread) {
      if (SLAB_COUNT == 1 && p.pace == 0) prefetch_copied(thread, tile, p);
#pragma unroll 1
      for (int first = thread * LANES<T>; first < tile.size; first += STRIDE)
        write_or_queue<SLAB_COUNT>(first, tile, p);
    });
    // A tile in slabs is shorter, and smaller pieces keep its threads busy.
    constexpr int COUNT = SLAB_COUNT == 1 ? PIECE : PIECE / 2;
    each_thread([&](int thread) {
      shared.queue.template share_out<COUNT>(
          thread, [&](int first) { write_gathered<SLAB_COUNT, COUNT>(first, tile, p); });
    });
  }

  // `device_constant` is null unless the caller's constant lives on the device.
  static DEVICE void run(u32 block, void* output, const void* input, const void* device_constant,
                         const Params& p) {
    __shared__ Shared shared;
    T* out = static_cast<T*>(output);
    const T* x = static_cast<const T*>(input);
    const T constant = device_constant ? load(static_cast<const T*>(device_constant))
                                       : bit_cast<Lanes<T>>(p.constant).lane[0];
    if constexpr (HAS_SLABS)
      if (p.tiling.is_in_slabs(block))
        return write_tile<SLABS>(p.tiling.in_slabs(block), out, x, constant, shared, p);
    write_tile<1>(p.tiling.after_slabs(block), out, x, constant, shared, p);
  }
};
