#include "elementwise.cuh"

struct BitwiseXor {
  // Bits do not carry, so a chunk of any type can be treated as four words.
  template <class T>
  using Lane = u32;

  template <class T>
  static DEVICE T apply(T a, T b) {
    return T(a ^ b);
  }
};
