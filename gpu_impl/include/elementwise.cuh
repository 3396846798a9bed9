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
  Index rank;  // at least 2
  Index outermost_stride;
  Axis axes[MAX_RANK];  // innermost first

  DEVICE Index locate(Index element, Index& column) const {
    column = axes[0].length.pop(element);
    Index offset = column * axes[0].stride;
#pragma unroll 1
    for (int a = 1; a < rank - 1; ++a) offset += axes[a].length.pop(element) * axes[a].stride;
    return offset + element * outermost_stride;
  }

  // Whether `count` elements from this one lie in the two innermost axes.
  DEVICE bool in_one_plane(Index element, int count) const {
    const Index first = axes[0].length.quotient(element);
    const Index last = axes[0].length.quotient(element + count - 1);
    return axes[1].length.remainder(first) + (last - first) < axes[1].length.value;
  }
};

// One operand's share of one output chunk.
template <class T, class Index>
struct Fetch {
  Window window;
  Index offset, column;

  // Whether the share is a single load: adjacent elements, or one element repeated.
  DEVICE bool locate(const T* data, const Operand<Index>& operand, Index element) {
    offset = operand.locate(element, column);
    const Index stride = operand.axes[0].stride;
    return column + LANES<T> <= operand.axes[0].length.value &&
           (stride == 0 || (stride == 1 && operand.span.aligned_part(data).holds(offset, LANES<T>)));
  }

  DEVICE void request(const T* data, const Operand<Index>& operand) {
    if (operand.axes[0].stride == 0) {
      TOOK(repeated_element);
      const u64 value = u64(load(data + offset));
      window.low.word[0] = u32(value);
      window.low.word[1] = u32(value >> 32);
    } else {
      TOOK(loaded_chunk);
      window.request(data + offset);
    }
  }

  DEVICE Chunk bytes(const Operand<Index>& operand) const {
    if (operand.axes[0].stride != 0) return window.template bytes<T>();
    return repeat(T(u64(window.low.word[1]) << 32 | window.low.word[0]));
  }

  // Gathers the share element by element, stepping from row to row within a plane.
  DEVICE Chunk walk(const T* data, const Operand<Index>& operand) const {
    TOOK(walked_chunk);
    const Index length = operand.axes[0].length.value, step = operand.axes[0].stride;
    const Index row_step = operand.axes[1].stride - (length - 1) * step;
    Index at = offset, left = length - column;
    Lanes<T> lanes;
#pragma unroll
    for (int i = 0; i < LANES<T>; ++i) {
      lanes.lane[i] = load(data + at);
      at += left == 1 ? row_step : step;
      left = left == 1 ? length : left - 1;
    }
    return bit_cast<Chunk>(lanes);
  }
};

template <class Op, class T, class Index>
struct Elementwise {
  static constexpr int RESIDENT = 4;
  static constexpr int CHUNKS_IN_FLIGHT = 2;

  struct Params {
    Index size;
    Operand<Index> a, b;
  };

  static DEVICE Chunk combine(Chunk a, Chunk b) {
    using Lane = typename Op::template Lane<T>;
    Lanes<Lane> left = bit_cast<Lanes<Lane>>(a), right = bit_cast<Lanes<Lane>>(b);
#pragma unroll
    for (int i = 0; i < LANES<Lane>; ++i) left.lane[i] = Op::apply(left.lane[i], right.lane[i]);
    return bit_cast<Chunk>(left);
  }

  static DEVICE void write_simple_chunks(int first_chunk, Index start, T* out, const T* a,
                                         const T* b, ChunkQueue& queue, const Params& p) {
    Fetch<T, Index> left[CHUNKS_IN_FLIGHT] = {}, right[CHUNKS_IN_FLIGHT] = {};
    bool requested[CHUNKS_IN_FLIGHT] = {};
#pragma unroll
    for (int k = 0; k < CHUNKS_IN_FLIGHT; ++k) {
      const int chunk = first_chunk + k * THREADS;
      const Index element = start + chunk * LANES<T>;
      if (element >= p.size) break;
      requested[k] = left[k].locate(a, p.a, element) & right[k].locate(b, p.b, element);
      if (requested[k]) {
        left[k].request(a, p.a);
        right[k].request(b, p.b);
      } else {
        queue.push(chunk);
      }
    }
#pragma unroll
    for (int k = 0; k < CHUNKS_IN_FLIGHT; ++k)
      if (requested[k])
        store(reinterpret_cast<Chunk*>(out + start) + first_chunk + k * THREADS,
              combine(left[k].bytes(p.a), right[k].bytes(p.b)));
  }

  static DEVICE void write_elements(Index first, T* out, const T* a, const T* b, const Params& p) {
    TOOK(single_elements);
    const Index end = smaller<Index>(first + LANES<T>, p.size);
#pragma unroll 1
    for (Index element = first, column; element < end; ++element) {
      const T left = load(a + p.a.locate(element, column));
      store(out + element, Op::apply(left, load(b + p.b.locate(element, column))));
    }
  }

  static DEVICE void write_queued_chunk(Index element, T* out, const T* a, const T* b,
                                        const Params& p) {
    if (!p.a.in_one_plane(element, LANES<T>) || !p.b.in_one_plane(element, LANES<T>))
      return write_elements(element, out, a, b, p);
    Fetch<T, Index> left = {}, right = {};
    const bool left_is_simple = left.locate(a, p.a, element);
    const bool right_is_simple = right.locate(b, p.b, element);
    if (left_is_simple) left.request(a, p.a);
    if (right_is_simple) right.request(b, p.b);
    Chunk left_bytes = {}, right_bytes = {};
    if (!left_is_simple) left_bytes = left.walk(a, p.a);
    if (!right_is_simple) right_bytes = right.walk(b, p.b);
    if (left_is_simple) left_bytes = left.bytes(p.a);
    if (right_is_simple) right_bytes = right.bytes(p.b);
    store(reinterpret_cast<Chunk*>(out + element), combine(left_bytes, right_bytes));
  }

  static DEVICE void run(u32 block, void* output, const void* first, const void* second,
                         const Params& p) {
    __shared__ ChunkQueue queue;
    T* out = static_cast<T*>(output);
    const T* a = static_cast<const T*>(first);
    const T* b = static_cast<const T*>(second);
    const Index start = Index(block) * (TILE_CHUNKS * LANES<T>);

    each_thread_then_barrier([&](int thread) {
      if (thread == 0) queue.size = 0;
    });
    each_thread_then_barrier([&](int thread) {
#pragma unroll 1
      for (int chunk = thread; chunk < TILE_CHUNKS; chunk += CHUNKS_IN_FLIGHT * THREADS)
        write_simple_chunks(chunk, start, out, a, b, queue, p);
    });
    each_thread([&](int thread) {
#pragma unroll 1
      for (int i = thread; i < queue.size; i += THREADS)
        write_queued_chunk(start + queue.chunks[i] * LANES<T>, out, a, b, p);
    });
  }
};
