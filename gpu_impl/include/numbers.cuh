// Conversions between stored elements and a working type, float or double.
#pragma once

#include "platform.cuh"

struct Half {
  u16 bits;
};

struct BFloat {
  u16 bits;
};

template <class Work, class T>
DEVICE Work widen(T value) {
  return Work(value);
}

template <class Work>
DEVICE Work widen(Half value) {
  return half_to_float(value.bits);
}

template <class Work>
DEVICE Work widen(BFloat value) {
  return bit_cast<float>(u32(value.bits) << 16);
}

// Rounds an inexact value to the neighbour whose last bit is set. Rounding that again, to 16 bits,
// gives what a single rounding would have.
DEVICE float round_to_odd(double value) {
  const float nearest = float(value);
  const u32 bits = bit_cast<u32>(nearest);
  if (value != value || double(nearest) == value || bits & 1) return nearest;
  return bit_cast<float>(fabs(value) > fabs(double(nearest)) ? bits + 1 : bits - 1);
}

DEVICE float round_to_odd(float value) { return value; }

// Each `narrow` rounds once, to nearest even. Processors differ in the NaN that they make, so
// every NaN is written with all bits set but the sign.
template <class Work>
DEVICE void narrow(Work value, double& result) {
  result = value != value ? bit_cast<double>(0x7fffffffffffffffull) : double(value);
}

template <class Work>
DEVICE void narrow(Work value, float& result) {
  result = value != value ? bit_cast<float>(0x7fffffffu) : float(value);
}

template <class Work>
DEVICE void narrow(Work value, Half& result) {
  result.bits = float_to_half(round_to_odd(value));  // which makes that NaN itself
}

template <class Work>
DEVICE void narrow(Work value, BFloat& result) {
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(round_to_odd(value)));
#else
  const u32 bits = bit_cast<u32>(round_to_odd(value));
  result.bits = value != value ? 0x7fff : u16((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
}

template <class Work, class Integer>
DEVICE void narrow(Work value, Integer& result) {
  constexpr bool is_signed = Integer(-1) < Integer(1);
  constexpr Integer highest = Integer(~0ull >> (64 - 8 * sizeof(Integer) + is_signed));
  constexpr Integer lowest = Integer(~highest);
  const double rounded = rint(double(value));
  result = rounded >= double(highest) ? highest
           : rounded <= double(lowest) ? lowest
                                       : Integer(rounded);
}

// In the order of SCALAR_TYPES in grid_sample.py.
enum ScalarType { F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64 };

// These call `body` with a value of the type that `type` names.
template <class Body>
DEVICE void with_float_type(int type, Body body) {
  switch (type) {
    case F16: return body(Half{});
    case BF16: return body(BFloat{});
    case F32: return body(float{});
    default: return body(double{});
  }
}

template <class Body>
DEVICE void with_scalar_type(int type, Body body) {
  switch (type) {
    case I8: return body(i8{});
    case I16: return body(i16{});
    case I32: return body(i32{});
    case I64: return body(i64{});
    case U8: return body(u8{});
    case U16: return body(u16{});
    case U32: return body(u32{});
    case U64: return body(u64{});
    default: return with_float_type(type, body);
  }
}
