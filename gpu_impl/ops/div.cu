#include "elementwise.cuh"

// Truncates toward zero. The two cases that C++ leaves undefined: x / 0 is 0, and MIN / -1 wraps.
struct Div {
  template <class T>
  using Lane = T;

  // A division is long, and a copy for every lane would only slow the build.
  template <class T>
  static OUT_OF_LINE T apply(T a, T b) {
    constexpr bool is_signed = T(-1) < T(1);
    if (b == 0) return 0;
    if (is_signed && b == T(-1)) return T(0 - u64(a));
    return T(a / b);
  }
};
