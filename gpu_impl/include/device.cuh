// The platform on a GPU. It needs no CUDA header, so NVRTC alone can compile it.
#pragma once

#define DEVICE __device__ __forceinline__
#define OUT_OF_LINE __device__ __noinline__
#define TOOK(path) ((void)0)

#define ENTRY(name, ...)                                                       \
  extern "C" __global__ void __launch_bounds__(THREADS, __VA_ARGS__::RESIDENT) \
      name(void* out, const void* first, const void* second,                   \
           const __grid_constant__ __VA_ARGS__::Params params) {               \
    __VA_ARGS__::run(blockIdx.x, out, first, second, params);                  \
  }

template <class To, class From>
DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class Body>
DEVICE void each_thread(Body body) {
  body(int(threadIdx.x));
}

template <class Body>
DEVICE void each_thread_then_barrier(Body body) {
  body(int(threadIdx.x));
  __syncthreads();
}

// What each thread keeps from one `each_thread` to the next.
template <class T>
struct PerThread {
  T value;
  DEVICE T& operator[](int) { return value; }
};

template <int BYTES> struct Access;
template <> struct Access<1> { using Type = u8; };
template <> struct Access<2> { using Type = u16; };
template <> struct Access<4> { using Type = u32; };
template <> struct Access<8> { using Type = u64; };
template <> struct Access<16> { using Type = uint4; };

template <class T>
DEVICE T load(const T* address) {
  return bit_cast<T>(__ldg(reinterpret_cast<const typename Access<sizeof(T)>::Type*>(address)));
}

template <class T>
DEVICE void store(T* address, T value) {
  using Bits = typename Access<sizeof(T)>::Type;
  *reinterpret_cast<Bits*>(address) = bit_cast<Bits>(value);
}

// Marks the data as the first to leave the cache, so that what was prefetched stays there.
template <class T>
DEVICE void store_streaming(T* address, T value) {
  using Bits = typename Access<sizeof(T)>::Type;
  __stcs(reinterpret_cast<Bits*>(address), bit_cast<Bits>(value));
}

// `base + offset` in one instruction. Left to itself, the compiler splits the base into its terms
// and adds them all again, in 64 bits, for every access.
template <class T>
DEVICE T* at(T* base, i32 offset) {
  T* address;
  asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(address) : "r"(offset), "n"(sizeof(T)), "l"(base));
  __builtin_assume(__isGlobal(address));
  return address;
}

DEVICE void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// For choosing between two paths that give the same result, so that a warp takes only one.
DEVICE bool holds_for_warp(bool condition) { return __all_sync(__activemask(), condition); }

// Not atomicAdd, which the compiler pools across the warp: a long detour for one or two threads.
DEVICE int take_ticket(int* counter) { return atomicInc(reinterpret_cast<u32*>(counter), 1 << 30); }

DEVICE void lower_to(int* bound, int value) { atomicMin(bound, value); }
DEVICE void raise_to(int* bound, int value) { atomicMax(bound, value); }
DEVICE u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
DEVICE u32 funnel_right(u32 low, u32 high, u32 bits) { return __funnelshift_r(low, high, bits); }

DEVICE float half_to_float(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

DEVICE u16 float_to_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
