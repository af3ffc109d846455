// Arithmetic modulo a 31-bit prime at compile time, for the constants of kernels.
#pragma once

#include "field/field.cuh"

namespace constants {

COMPILE_TIME_FN u32 product(u64 a, u64 b) { return a % P * (b % P) % P; }

COMPILE_TIME_FN u32 power_of(u32 x, u32 exponent) {
  u32 result = 1;
  for (; exponent; exponent /= 2, x = product(x, x))
    if (exponent % 2) result = product(result, x);
  return result;
}

COMPILE_TIME_FN u32 reciprocal(u32 x) { return power_of(x, P - 2); }

}  // namespace constants
