// What every kernel may use, on the GPU (device.cuh) and on the CPU (host.h) alike.
// THREADS, MAX_RANK and the tile sizes are defined by gpu_impl/kernel.py.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;

// The widest access that one thread can make.
struct alignas(16) Chunk {
  u32 word[4];
};

template <class T>
constexpr int LANES = sizeof(Chunk) / sizeof(T);

// The elements that one prefetch brings.
template <class T>
constexpr int REACH = PREFETCH_BYTES / sizeof(T);

template <class T, int COUNT = LANES<T>>
struct Lanes {
  T lane[COUNT];
};

#ifdef __CUDACC__
#include "device.cuh"
#else
#include "host.h"
#endif

template <class T>
DEVICE T* at(T* base, i64 offset) {
  return base + offset;
}

DEVICE u32 as_unsigned(i32 value) { return u32(value); }
DEVICE u64 as_unsigned(i64 value) { return u64(value); }

// 0 <= index < count, in one comparison.
template <class Index>
DEVICE bool within(Index index, Index count) {
  return as_unsigned(index) < as_unsigned(count);
}

template <class T>
DEVICE T larger(T a, T b) {
  return a > b ? a : b;
}

template <class T>
DEVICE T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
DEVICE T clamp(T value, T low, T high) {
  return larger(low, smaller(value, high));
}
