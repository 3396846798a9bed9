// GridSample, in the order of operations of docs/arithmetic.md. A mode is named by its number of
// taps on each axis. `Tiled` and `Staged` are the fast kernels for the common types of image and
// volume, and `General` takes everything else. All find their taps with `first_tap` and `pad_tap`.
#include "divisor.cuh"
#include "numbers.cuh"

enum Mode { NEAREST = 1, LINEAR = 2, CUBIC = 4 };
enum Padding { ZEROS, BORDER, REFLECTION };

constexpr int OUTSIDE = -1;  // a tap that reads as zero

template <class Index>
struct ImageAxis {
  Index length, stride;
  Divisor<Index> period;  // of reflection
};

struct Sampling {
  i32 padding, align_corners;
};

// Both formulas have the same steps, since subtracting 0 changes nothing. Choosing their terms is
// cheaper than choosing between their results.
template <class Work>
DEVICE Work position_of(Work coordinate, Work length, Work last, bool align_corners) {
  const Work scale = align_corners ? Work(0.5) : length, shift = align_corners ? 0 : 1;
  return ((coordinate + Work(1)) * scale - shift) * (align_corners ? last : Work(0.5));
}

// Whole numbers of this size or more may not fit an index. Every axis is at most half as long.
template <class Index>
constexpr Index FAR = Index(1) << (8 * sizeof(Index) - 2);

// A coordinate of at most this size has a position short of FAR.
constexpr int NEAR = 2;

// Where the taps of a NaN or infinite position lie: outside the image, whatever the padding.
template <class Index>
constexpr Index NOWHERE = -FAR<Index> - 4 * CUBIC;

// An index that has the same padded taps as a far position. fmod is exact.
template <class Index>
OUT_OF_LINE Index bring_near(double whole, Index period, int padding) {
  TOOK(far_coordinate);
  if (padding == REFLECTION) return Index(fmod(whole, double(period)));
  return whole < 0 ? -FAR<Index> : FAR<Index>;
}

template <class Index>
DEVICE Index pad_tap(Index tap, const ImageAxis<Index>& axis, Sampling sampling) {
  if (within(tap, axis.length)) return tap;
  TOOK(padded_tap);
  if (sampling.padding == ZEROS || tap < NOWHERE<Index> + CUBIC) return OUTSIDE;
  if (sampling.padding == BORDER) return tap < 0 ? 0 : axis.length - 1;
  // Without align_corners the mirror lies between two elements, so each end appears twice.
  const Index repeated = 1 - sampling.align_corners;
  const Index step = axis.period.remainder(tap < 0 ? -tap - repeated : tap);
  return step < axis.length ? step : axis.period.value - repeated - step;
}

template <class Work>
DEVICE Work near_weight(Work u) {
  return ((Work(1.25) * u - Work(2.25)) * u) * u + Work(1);
}

// The first of `mode` consecutive taps, not yet padded, and the weights of them all.
template <bool IS_NEAR = false, class Work, class Index>
DEVICE Index first_tap(Work coordinate, int mode, const ImageAxis<Index>& axis, Sampling sampling,
                       Work (&weights)[CUBIC]) {
  const Work p =
      position_of(coordinate, Work(axis.length), Work(axis.length - 1), sampling.align_corners);
  const Work whole = mode == NEAREST ? rint(p) : floor(p);
  Work t = p - whole;
  Index centre;
  if (IS_NEAR || fabs(whole) < Work(FAR<Index>)) {
    centre = Index(whole);
  } else if (t == t) {
    centre = bring_near(whole, axis.period.value, sampling.padding);
  } else {
    TOOK(non_finite_coordinate);
    t = 0;  // finite weights on taps that are all outside sum to +0
    centre = NOWHERE<Index>;
  }

  const Work s = Work(1) - t;
  if (mode == LINEAR) {
    weights[0] = s;
    weights[1] = t;
  } else if (mode == CUBIC) {
    weights[0] = (Work(-0.75) * t) * (s * s);
    weights[1] = near_weight(t);
    weights[2] = near_weight(s);
    weights[3] = (Work(-0.75) * s) * (t * t);
  }
  return mode == CUBIC ? centre - 1 : centre;
}

// A block takes a tile of output pixels, so that its taps share cache lines, and GROUP channels.
// A thread finds the taps of PIXELS pixels once, then loads CHANNELS channels at a time.
//
// A tile is PIXELS layers, and a thread has the same pixel of each. In an image, each layer lies
// below the last. In a volume it lies in the next plane, so that the two share a plane of taps.
template <class T, class Work, int MODE, int RANK, int WIDTH, int PIXELS, int GROUP, int CHANNELS,
          int BLOCKS>
struct Tiled {
  static constexpr int RESIDENT = BLOCKS;
  static constexpr int TAPS = MODE * MODE * (RANK == 3 ? MODE : 1);
  static constexpr int LAYER_HEIGHT = THREADS / WIDTH;

  struct Params {
    i64 image_stride, channel_stride, grid_image_stride;
    i64 grid_end;  // of what may be prefetched
    i32 origin;    // how far the lowest address of a channel lies before its first element
    i32 grid_type, grid_pixel_stride, grid_axis_stride;
    Sampling sampling;
    i32 channels, pixels, row_length;
    i32 channel_size, share;  // in elements; `share` is 0 if the image is not to be prefetched
    Divisor<i32> tiles, groups, tile_columns;
    Divisor<i32> plane_height;  // in layers
    ImageAxis<i32> axes[3];     // innermost first
  };

  struct Tile {
    const T* x;  // the lowest address of the first channel
    T* out;      // of that channel
    i32 number;  // among the tiles of that channel
    i32 image, row, column, channels;
  };

  struct Stencil {
    i32 pixel;
    i32 first_taps[RANK];
    Work weights[RANK][CUBIC];
  };

  // Offsets from the lowest address of a channel, or OUTSIDE. With INSIDE, no tap needs padding.
  template <bool INSIDE>
  static DEVICE void find_offsets(const Stencil& stencil, i32 (&offsets)[TAPS], const Params& p) {
    i32 taps[RANK][MODE];
#pragma unroll
    for (int a = 0; a < RANK; ++a)
#pragma unroll
      for (int k = 0; k < MODE; ++k) {
        const i32 tap = stencil.first_taps[a] + k;
        taps[a][k] = INSIDE ? tap : pad_tap(tap, p.axes[a], p.sampling);
      }
#pragma unroll
    for (int i = 0; i < TAPS; ++i) {
      i32 offset = p.origin, signs = 0;
#pragma unroll
      for (int a = 0, digits = i; a < RANK; ++a, digits /= MODE) {
        offset += taps[a][digits % MODE] * p.axes[a].stride;
        signs |= taps[a][digits % MODE];
      }
      offsets[i] = !INSIDE && signs < 0 ? OUTSIDE : offset;
    }
  }

  // Inside the image, the taps of a row are adjacent, and the rows lie at fixed distances from the
  // first. So one offset is enough, and the registers of the others are free.
  template <bool INSIDE>
  static DEVICE void load_taps(const T* channel, const i32 (&offsets)[TAPS], T (&values)[TAPS],
                               const Params& p) {
    if (INSIDE) {
      const T* first = at(channel, offsets[0]);
#pragma unroll
      for (int r = 0; r < TAPS / MODE; ++r) {
        const i32 distance = r % MODE * p.axes[1].stride + r / MODE * p.axes[2].stride;
        const T* row = r == 0 ? first : at(first, distance);
#pragma unroll
        for (int k = 0; k < MODE; ++k) values[r * MODE + k] = load(row + k);
      }
    } else {
#pragma unroll
      for (int i = 0; i < TAPS; ++i)
        values[i] = offsets[i] == OUTSIDE ? T{} : load(at(channel, offsets[i]));
    }
  }

  // `value_of` gives a tap's value from its number, which has a digit for each axis.
  template <int AXIS = RANK - 1, class ValueOf>
  static DEVICE auto sum(const Stencil& stencil, ValueOf value_of, int outer_digits = 0) {
    if constexpr (AXIS < 0) {
      return value_of(outer_digits);
    } else {
      decltype(value_of(0)) total{};
#pragma unroll
      for (int k = 0; k < MODE; ++k) {
        const auto term =
            sum<AXIS - 1>(stencil, value_of, outer_digits * MODE + k) * stencil.weights[AXIS][k];
        total = k == 0 ? term : total + term;
      }
      return total;
    }
  }

  static DEVICE T interpolate(const T (&values)[TAPS], const Stencil& stencil) {
    T result = values[0];
    if constexpr (MODE != NEAREST)
      narrow(sum(stencil, [&](int i) { return widen<Work>(values[i]); }), result);
    return result;
  }

  template <bool INSIDE, int COUNT>
  static DEVICE void sample_channels(Tile tile, const Stencil* stencils, const Params& p) {
    // At an edge every tap has an offset of its own, which leaves fewer registers for values.
    constexpr int BATCH = INSIDE || MODE == NEAREST ? CHANNELS : (CHANNELS + 1) / 2;
    i32 offsets[COUNT][TAPS];
#pragma unroll
    for (int k = 0; k < COUNT; ++k) find_offsets<INSIDE>(stencils[k], offsets[k], p);
#pragma unroll 1
    do {
      T values[BATCH][COUNT][TAPS];
#pragma unroll
      for (int c = 0; c < BATCH; ++c) {
        if (c > 0 && c >= tile.channels) break;
#pragma unroll
        for (int k = 0; k < COUNT; ++k) load_taps<INSIDE>(tile.x, offsets[k], values[c][k], p);
        tile.x += p.channel_stride;
      }
#pragma unroll
      for (int c = 0; c < BATCH; ++c) {
        if (c > 0 && c >= tile.channels) break;
#pragma unroll
        for (int k = 0; k < COUNT; ++k)
          store(at(tile.out, stencils[k].pixel), interpolate(values[c][k], stencils[k]));
        tile.out = at(tile.out, p.pixels);
      }
      tile.channels -= BATCH;
    } while (tile.channels > 0);
  }

  // Scattered taps evict each other from the cache, and measured faster on the path for edges.
  template <int COUNT>
  static DEVICE void sample(const Tile& tile, const Stencil* stencils, const Params& p,
                            bool is_scattered = false) {
    bool inside = !is_scattered;
#pragma unroll
    for (int k = 0; k < COUNT; ++k)
#pragma unroll
      for (int a = 0; a < RANK; ++a)
        inside &= within(stencils[k].first_taps[a], larger(p.axes[a].length - (MODE - 1), 0));
    if (MODE != NEAREST && p.axes[0].stride == 1 && holds_for_warp(inside)) {
      TOOK(inside_image);
      sample_channels<true, COUNT>(tile, stencils, p);
    } else {
      sample_channels<false, COUNT>(tile, stencils, p);
    }
  }

  // Returns whether the thread has any pixel. In place of one that it lacks, it does the tile's
  // first: that is cheaper than a test on every access.
  static DEVICE bool find_pixels(int thread, const Tile& tile, Stencil (&stencils)[PIXELS],
                                 const Params& p) {
    const i32 corner = tile.row * p.row_length + tile.column;
    const i32 column = u32(thread) % WIDTH, row = u32(thread) / WIDTH;
    const i32 first = corner + row * p.row_length + column;
    const i32 apart = (RANK == 3 ? p.plane_height.value : 1) * LAYER_HEIGHT * p.row_length;
    const i32 end = tile.column + column < p.row_length ? p.pixels : 0;
#pragma unroll
    for (int k = 0; k < PIXELS; ++k) {
      const i32 pixel = first + k * apart;
      stencils[k].pixel = pixel < end ? pixel : corner;
    }
    return first < end;
  }

  // Calls `body` with the first point of the tile's image, as a pointer of the grid's type.
  template <class Body>
  static DEVICE void with_points(const void* grid, const Tile& tile, const Params& p, Body body) {
    with_float_type(p.grid_type, [&](auto type) {
      body(static_cast<const decltype(type)*>(grid) + tile.image * p.grid_image_stride);
    });
  }

  template <class Coordinate>
  static DEVICE Work coordinate_of(const Coordinate* points, i32 pixel, int a, const Params& p) {
    return widen<Work>(load(at(points, pixel * p.grid_pixel_stride + a * p.grid_axis_stride)));
  }

  template <bool IS_NEAR>
  static DEVICE void place_taps(const Work (&coordinates)[PIXELS][RANK],
                                Stencil (&stencils)[PIXELS], const Params& p) {
#pragma unroll
    for (int k = 0; k < PIXELS; ++k)
#pragma unroll
      for (int a = 0; a < RANK; ++a)
        stencils[k].first_taps[a] = first_tap<IS_NEAR>(coordinates[k][a], MODE, p.axes[a],
                                                       p.sampling, stencils[k].weights[a]);
  }

  static DEVICE void find_taps(const void* grid, const Tile& tile, Stencil (&stencils)[PIXELS],
                               const Params& p) {
    Work coordinates[PIXELS][RANK];
    with_points(grid, tile, p, [&](const auto* points) {
#pragma unroll
      for (int k = 0; k < PIXELS; ++k)
#pragma unroll
        for (int a = 0; a < RANK; ++a)
          coordinates[k][a] = coordinate_of(points, stencils[k].pixel, a, p);
    });
    // One branch is cheaper than one for each coordinate, but cubic has no registers to spare.
    bool is_near = MODE != CUBIC;
    for (const auto& point : coordinates)
      for (Work coordinate : point) is_near &= fabs(coordinate) <= NEAR;
    if (is_near) return place_taps<true>(coordinates, stencils, p);
    place_taps<false>(coordinates, stencils, p);
  }

  static DEVICE Tile find_tile(u32 block, void* output, const void* input, const Params& p) {
    i32 image = i32(block);
    const i32 number = p.tiles.pop(image);
    const i32 first_channel = p.groups.pop(image) * GROUP;
    i32 rest = number;
    const i32 column = p.tile_columns.pop(rest) * WIDTH;
    const i32 in_plane = RANK == 3 ? p.plane_height.pop(rest) : 0;
    const i32 layer = rest * PIXELS * (RANK == 3 ? p.plane_height.value : 1) + in_plane;
    const T* x = static_cast<const T*>(input) +
                 (image * p.image_stride + first_channel * p.channel_stride - p.origin);
    T* out = static_cast<T*>(output) + (i64(image) * p.channels + first_channel) * p.pixels;
    const i32 channels = smaller(GROUP, p.channels - first_channel);
    return {x, out, number, image, layer * LAYER_HEIGHT, column, channels};
  }

  // A tap is known too late to keep the memory busy. But most grids read about the whole image, in
  // about its order. So each tile has a share of its channels, which it fetches at once. What the
  // share lacks is in that of a neighbour.
  static DEVICE void prefetch_share(u32 thread, const Tile& tile, const Params& p) {
    constexpr int TEAM = THREADS / GROUP;  // the threads for one channel
    const i32 channel = thread / TEAM, begin = tile.number * p.share;
    if (channel >= tile.channels) return;
    const T* x = tile.x + channel * p.channel_stride;
    const i32 end = smaller(begin + p.share, p.channel_size);
#pragma unroll 1
    for (i32 i = begin + thread % TEAM * REACH<T>; i < end; i += TEAM * REACH<T>) {
      TOOK(prefetched_share);
      prefetch(at(x, i));
    }
  }

  // Whether the grid's last point lies three quarters of the image after its first.
  template <class Coordinate>
  static DEVICE bool runs_through_image(const Coordinate* points, const Params& p) {
    const Work first = coordinate_of(points, 0, RANK - 1, p);
    return coordinate_of(points, p.pixels - 1, RANK - 1, p) - first > Work(1.5);
  }

  // Every point of the grid is read, in about its order, so a tile fetches those of a later one.
  template <class Coordinate>
  static DEVICE void prefetch_points(u32 thread, const Tile& tile, const Coordinate* points,
                                     const Params& p) {
    constexpr u32 AHEAD = 1 << 17;
    const u32 pixel = (u32(tile.number) * THREADS + thread) * PIXELS + AHEAD;
    const i64 offset = i64(pixel) * p.grid_pixel_stride;
    if (within(tile.image * p.grid_image_stride + offset, p.grid_end)) prefetch(points + offset);
  }

  static DEVICE void prefetch_inputs(int thread, const Tile& tile, const void* grid,
                                     const Params& p) {
    if (MODE == NEAREST) return;  // it keeps enough loads in flight by itself
    with_points(grid, tile, p, [&](const auto* points) {
      prefetch_points(thread, tile, points, p);
      // A narrow type leaves the memory half idle. Linear then loses less to a wasted share than to
      // the test, and cubic gains nothing from a share.
      const bool pays = sizeof(T) <= 2 ? MODE == LINEAR : runs_through_image(points, p);
      if (pays) prefetch_share(thread, tile, p);
    });
  }

  static DEVICE void run(u32 block, void* output, const void* input, const void* grid,
                         const Params& p) {
    const Tile tile = find_tile(block, output, input, p);
    each_thread([&](int thread) {
      prefetch_inputs(thread, tile, grid, p);
      Stencil stencils[PIXELS];
      if (!find_pixels(thread, tile, stencils, p)) return;
      find_taps(grid, tile, stencils, p);
      sample<PIXELS>(tile, stencils, p);
    });
  }
};

// One point of an image, in as many channels as fill a chunk.
template <class Work>
struct alignas(Chunk) Texel : Lanes<Work> {
  DEVICE Texel operator*(Work weight) const {
    Texel product = *this;
    for (Work& value : product.lane) value *= weight;
    return product;
  }

  DEVICE Texel operator+(Texel other) const {
    for (int c = 0; c < LANES<Work>; ++c) other.lane[c] = this->lane[c] + other.lane[c];
    return other;
  }
};

// `Tiled` for an image with many taps to a pixel. Where a tile's taps all lie in a small patch, the
// block copies that to shared memory, padded and widened. A warp reads a tap from there in one
// cycle, and from the cache in two.
template <class T, class Work, int MODE, int RANK, int WIDTH, int PIXELS, int GROUP, int CHANNELS,
          int BLOCKS>
struct Staged : Tiled<T, Work, MODE, RANK, WIDTH, PIXELS, GROUP, CHANNELS, BLOCKS> {
  static_assert(RANK == 2);
  using Base = typename Staged::Tiled;
  using Params = typename Base::Params;
  using Stencil = typename Base::Stencil;
  using Tile = typename Base::Tile;
  static constexpr int PATCH_WIDTH = 32, PATCH_HEIGHT = 24;  // at most
  static constexpr int ROWS_AT_ONCE = THREADS / PATCH_WIDTH;

  struct Patch {
    Texel<Work> texels[PATCH_HEIGHT][PATCH_WIDTH];
    i32 low[RANK], high[RANK];       // of the first taps
    i32 offsets[RANK][PATCH_WIDTH];  // from the lowest address on each axis, or OUTSIDE

    DEVICE u32 length(int a) const { return u32(high[a]) - u32(low[a]) + MODE; }
  };

  static DEVICE void grow_patch(const Stencil (&stencils)[PIXELS], Patch& patch) {
#pragma unroll
    for (int a = 0; a < RANK; ++a) {
      i32 low = stencils[0].first_taps[a], high = low;
      for (const Stencil& stencil : stencils)
        low = smaller(low, stencil.first_taps[a]), high = larger(high, stencil.first_taps[a]);
      lower_to(&patch.low[a], low);
      raise_to(&patch.high[a], high);
    }
  }

  static DEVICE void find_offset(int a, u32 i, Patch& patch, const Params& p) {
    const ImageAxis<i32>& axis = p.axes[a];
    const i32 tap =
        i < patch.length(a) ? pad_tap(patch.low[a] + i32(i), axis, p.sampling) : OUTSIDE;
    const i32 lowest = axis.stride < 0 ? axis.length - 1 : 0;
    patch.offsets[a][i] = tap == OUTSIDE ? OUTSIDE : (tap - lowest) * axis.stride;
  }

  template <int COUNT>
  static DEVICE void copy_patch(int thread, const Tile& tile, Patch& patch, const Params& p) {
    constexpr int ROWS = PATCH_HEIGHT / ROWS_AT_ONCE;
    const u32 column = u32(thread) % PATCH_WIDTH, first_row = u32(thread) / PATCH_WIDTH;
    const u32 height = patch.length(1);
    if (column >= patch.length(0)) return;
    const i32 column_offset = patch.offsets[0][column];
    T values[ROWS][LANES<Work>] = {};
#pragma unroll
    for (int k = 0; k < ROWS; ++k) {
      const i32 row_offset = patch.offsets[1][first_row + k * ROWS_AT_ONCE];
      if ((row_offset | column_offset) < 0) continue;
      const T* x = at(tile.x, row_offset + column_offset);
#pragma unroll
      for (int c = 0; c < COUNT; ++c, x += p.channel_stride) values[k][c] = load(x);
    }
#pragma unroll
    for (int k = 0; k < ROWS; ++k) {
      Texel<Work> texel;
#pragma unroll
      for (int c = 0; c < LANES<Work>; ++c) texel.lane[c] = widen<Work>(values[k][c]);
      const u32 row = first_row + k * ROWS_AT_ONCE;
      if (row < height) patch.texels[row][column] = texel;
    }
  }

  // Samples the next COUNT channels, and takes them off the tile.
  template <int COUNT>
  static DEVICE void sample_patch(Tile& tile, PerThread<Stencil[PIXELS]>& stencils, Patch& patch,
                                  const Params& p) {
    TOOK(staged_patch);
    each_thread_then_barrier([&](int thread) { copy_patch<COUNT>(thread, tile, patch, p); });
    each_thread_then_barrier([&](int thread) {
#pragma unroll
      for (const Stencil& stencil : stencils[thread]) {
        const int column = stencil.first_taps[0] - patch.low[0];
        const int row = stencil.first_taps[1] - patch.low[1];
        const Texel<Work> sums = Base::sum(
            stencil, [&](int i) { return patch.texels[row + i / MODE][column + i % MODE]; });
#pragma unroll
        for (int c = 0; c < COUNT; ++c) {
          T result;
          narrow(sums.lane[c], result);
          store(at(tile.out + i64(c) * p.pixels, stencil.pixel), result);
        }
      }
    });
    tile.x += COUNT * p.channel_stride;
    tile.out += i64(COUNT) * p.pixels;
    tile.channels -= COUNT;
  }

  static DEVICE void run(u32 block, void* output, const void* input, const void* grid,
                         const Params& p) {
    __shared__ Patch patch;
    PerThread<Stencil[PIXELS]> stencils;
    Tile tile = Base::find_tile(block, output, input, p);

    each_thread_then_barrier([&](int thread) {
      Base::prefetch_inputs(thread, tile, grid, p);
      if (thread < RANK) patch.low[thread] = FAR<i32>, patch.high[thread] = NOWHERE<i32>;
    });
    each_thread_then_barrier([&](int thread) {
      Base::find_pixels(thread, tile, stencils[thread], p);
      Base::find_taps(grid, tile, stencils[thread], p);
      grow_patch(stencils[thread], patch);
    });
    if (patch.length(0) <= PATCH_WIDTH && patch.length(1) <= PATCH_HEIGHT) {
      each_thread_then_barrier([&](int thread) {
        const int a = u32(thread) / PATCH_WIDTH;
        if (a < RANK) find_offset(a, u32(thread) % PATCH_WIDTH, patch, p);
      });
#pragma unroll 1
      while (tile.channels >= LANES<Work>) sample_patch<LANES<Work>>(tile, stencils, patch, p);
      // Three colours are worth a texel. One or two channels are not.
      if constexpr (LANES<Work> > 3)
        if (tile.channels == 3) sample_patch<3>(tile, stencils, patch, p);
    }
    if (tile.channels == 0) return;
    each_thread([&](int thread) {
#pragma unroll
      for (const Stencil& stencil : stencils[thread])
        Base::template sample<1>(tile, &stencil, p, patch.length(1) > 4 * PATCH_HEIGHT);
    });
  }
};

// One thread for each pixel and group of channels, with rank, mode and types as run-time values.
// Strides count scalars: a complex element is two `parts`.
template <class Work>
struct General {
  static constexpr int RESIDENT = 4;
  static constexpr int MAX_AXES = MAX_RANK - 2;

  struct GridAxis {
    Divisor<i64> length;
    i64 stride;
  };

  struct Params {
    Sampling sampling;
    i32 mode, rank, x_type, grid_type;
    i64 parts, threads, channels, group_size;
    i64 image_stride, channel_stride, grid_image_stride, grid_axis_stride;
    Divisor<i64> pixels, groups;
    ImageAxis<i64> axes[MAX_AXES];  // innermost first
    GridAxis grid_axes[MAX_AXES];
  };

  struct Stencil {
    i64 taps[MAX_AXES][CUBIC];
    Work weights[MAX_AXES][CUBIC];
  };

  // Tap number `i` has one digit for each axis, innermost last.
  template <class T>
  static DEVICE T read_tap(const T* x, int i, const Stencil& stencil, const Params& p) {
    i64 offset = 0;
    for (int a = 0; a < p.rank; ++a, i >>= p.mode / 2) {
      const i64 tap = stencil.taps[a][i & (p.mode - 1)];
      if (tap == OUTSIDE) return T{};
      offset += tap * p.axes[a].stride;
    }
    return load(x + offset);
  }

  // Takes in the value of tap `i`. The last tap on an axis hands that axis's sum to the next.
  static DEVICE void accumulate(Work value, int i, Work (&sums)[MAX_AXES], const Stencil& stencil,
                                const Params& p) {
    for (int a = 0; a < p.rank; ++a, i >>= p.mode / 2) {
      const int k = i & (p.mode - 1);
      const Work term = value * stencil.weights[a][k];
      value = sums[a] = k == 0 ? term : sums[a] + term;
      if (k != p.mode - 1) return;
    }
  }

  template <class T>
  static DEVICE T sample(const T* x, const Stencil& stencil, const Params& p) {
    if (p.mode == NEAREST) return read_tap(x, 0, stencil, p);
    Work sums[MAX_AXES];
    const int taps = 1 << (p.mode / 2 * p.rank);
#pragma unroll 1
    for (int i = 0; i < taps; ++i)
      accumulate(widen<Work>(read_tap(x, i, stencil, p)), i, sums, stencil, p);
    T result;
    narrow(sums[p.rank - 1], result);
    return result;
  }

  static DEVICE void find_stencil(const void* grid, i64 image, i64 pixel, Stencil& stencil,
                                  const Params& p) {
    i64 point = image * p.grid_image_stride;
#pragma unroll 1
    for (int a = 0; a < p.rank; ++a)
      point += p.grid_axes[a].length.pop(pixel) * p.grid_axes[a].stride;
#pragma unroll 1
    for (int a = 0; a < p.rank; ++a, point += p.grid_axis_stride) {
      Work coordinate;
      with_float_type(p.grid_type, [&](auto type) {
        coordinate = widen<Work>(load(static_cast<const decltype(type)*>(grid) + point));
      });
      const i64 first = first_tap(coordinate, p.mode, p.axes[a], p.sampling, stencil.weights[a]);
#pragma unroll 1
      for (int k = 0; k < p.mode; ++k)
        stencil.taps[a][k] = pad_tap(first + k, p.axes[a], p.sampling);
    }
  }

  static DEVICE void run(u32 block, void* output, const void* input, const void* grid,
                         const Params& p) {
    each_thread([&](int thread) {
      i64 image = i64(block) * THREADS + thread;
      if (image >= p.threads) return;
      const i64 pixel = p.pixels.pop(image);
      const i64 first_channel = p.groups.pop(image) * p.group_size;
      const i64 end_channel = smaller(first_channel + p.group_size, p.channels);
      Stencil stencil;
      find_stencil(grid, image, pixel, stencil, p);

      const auto sample_channels = [&](auto type) {
        using T = decltype(type);
#pragma unroll 1
        for (i64 c = first_channel; c < end_channel; ++c) {
          const T* x = static_cast<const T*>(input) + image * p.image_stride + c * p.channel_stride;
          T* out = static_cast<T*>(output) +
                   ((image * p.channels + c) * p.pixels.value + pixel) * p.parts;
#pragma unroll 1
          for (int part = 0; part < p.parts; ++part)
            store(out + part, sample(x + part, stencil, p));
        }
      };
      with_scalar_type(p.x_type, sample_channels);
    });
  }
};
