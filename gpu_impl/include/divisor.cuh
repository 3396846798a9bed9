// Division by a launch constant, as a multiplication. gpu_impl/params.py works out the fields.
#pragma once

#include "platform.cuh"

// Exact for every dividend that is not negative.
template <class Index>
struct Divisor {
  Index value, multiplier, shift;

  DEVICE Index quotient(Index dividend) const {
    const auto n = as_unsigned(dividend);
    return Index((multiply_high(n, as_unsigned(multiplier)) + n) >> shift);
  }

  DEVICE Index remainder(Index dividend) const { return dividend - quotient(dividend) * value; }

  // Takes the last digit off a number in a mixed radix.
  DEVICE Index pop(Index& number) const {
    const Index rest = quotient(number), digit = number - rest * value;
    number = rest;
    return digit;
  }
};
