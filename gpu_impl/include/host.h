// The platform on a CPU. A kernel's `run` is called once per block, and `each_thread` is a loop,
// so shared memory is a local variable and a barrier is the end of a loop.
#pragma once

#include <math.h>
#include <string.h>

#define DEVICE inline
#define OUT_OF_LINE __attribute__((noinline))
#define __shared__

// gpu_impl/host.py declares one flag for each path named in the source, and reads them.
#define TOOK(path) (took_##path = true)

// The messages for these are in gpu_impl/host.py.
enum Status { SUCCESS, MISALIGNED_ADDRESS, WRONG_PARAMS_SIZE };
static Status status;

#define ENTRY(name, ...)                                                                   \
  extern "C" int name(void* out, const void* first, const void* second, const void* bytes, \
                      u64 size, u32 blocks) {                                              \
    __VA_ARGS__::Params params;                                                            \
    static_assert(sizeof(params) <= 4096, "CUDA's limit on a kernel's arguments");         \
    if (size != sizeof(params)) return WRONG_PARAMS_SIZE;                                  \
    memcpy(&params, bytes, sizeof(params));                                                \
    status = SUCCESS;                                                                      \
    for (u32 block = 0; block < blocks; ++block)                                           \
      __VA_ARGS__::run(block, out, first, second, params);                                 \
    return status;                                                                         \
  }

static_assert(THREADS <= 1024, "CUDA's limit on a block");

template <class To, class From>
DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class Body>
DEVICE void each_thread(Body body) {
  for (int thread = 0; thread < THREADS; ++thread) body(thread);
}

template <class Body>
DEVICE void each_thread_then_barrier(Body body) {
  each_thread(body);
}

template <class T>
using PerThread = T[THREADS];

// A CPU forgives a misaligned access and a GPU does not.
template <class T>
DEVICE void check_alignment(const T* address) {
  if (reinterpret_cast<u64>(address) % sizeof(T) != 0) status = MISALIGNED_ADDRESS;
}

template <class T>
DEVICE T load(const T* address) {
  check_alignment(address);
  T value;
  memcpy(&value, static_cast<const void*>(address), sizeof(T));
  return value;
}

template <class T>
DEVICE void store(T* address, T value) {
  check_alignment(address);
  memcpy(static_cast<void*>(address), &value, sizeof(T));
}

template <class T>
DEVICE void store_streaming(T* address, T value) {
  store(address, value);
}

template <class T>
DEVICE T* at(T* base, i32 offset) {
  return base + offset;
}

DEVICE void prefetch(const void*) {}
DEVICE bool holds_for_warp(bool condition) { return condition; }  // a warp of one thread
DEVICE int take_ticket(int* counter) { return (*counter)++; }
DEVICE void lower_to(int* bound, int value) { *bound = value < *bound ? value : *bound; }
DEVICE void raise_to(int* bound, int value) { *bound = value > *bound ? value : *bound; }
DEVICE u32 multiply_high(u32 a, u32 b) { return u32(u64(a) * b >> 32); }
DEVICE u64 multiply_high(u64 a, u64 b) { return u64((unsigned __int128)a * b >> 64); }

DEVICE u32 funnel_right(u32 low, u32 high, u32 bits) {
  return u32((u64(high) << 32 | low) >> bits % 32);
}

DEVICE float half_to_float(u16 bits) {
  const u32 sign = u32(bits & 0x8000) << 16, magnitude = u32(bits & 0x7fff) << 13;
  if ((bits & 0x7c00) == 0x7c00) return bit_cast<float>(sign | 0x7f800000 | magnitude);
  // Multiplying mends the exponent's bias, and normalises a subnormal as it does so.
  return bit_cast<float>(sign | magnitude) * 0x1p112f;
}

DEVICE u16 float_to_half(float value) {
  if (value != value) return 0x7fff;
  const u32 sign = bit_cast<u32>(value) >> 16 & 0x8000;
  const float magnitude = fabsf(value);
  if (magnitude >= 65520.0f) return u16(sign | 0x7c00);
  if (magnitude < 0x1p-14f) return u16(sign | u32(rintf(magnitude * 0x1p24f)));
  const u32 bits = bit_cast<u32>(magnitude) - (112u << 23);
  return u16(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}
