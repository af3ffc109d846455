// Montgomery's product over a 31-bit field, with R = 2^32, for kernels that track their words'
// bounds. A factor times R stays inside a kernel or its tables: memory holds plain values.
#pragma once

#include "field/field.cuh"

// Newton's iteration doubles the right bits of 1 / p modulo R, from 3 on.
COMPILE_TIME_FN u32 inverse_of_p(u32 x = P, int steps = 4) {
  return steps ? inverse_of_p(x * (2 - P * x), steps - 1) : x;
}
constexpr u32 P_INVERSE = inverse_of_p();

// Returns x R, below p.
COMPILE_TIME_FN u32 to_montgomery(u32 x) { return ((u64)x << 32) % P; }

// Returns x / R as a signed word in (-p, p), for x < p R.
DEVICE_FN u32 signed_montgomery(u64 x) { return high(x) - __umulhi(low(x) * P_INVERSE, P); }

// Takes a signed word in [-p, p) to the one below p.
DEVICE_FN u32 raised(u32 word) { return min(word, word + P); }

// Returns a b / R below p, for any a and b below p.
DEVICE_FN u32 montgomery_product(u32 a, u32 b) { return raised(signed_montgomery(mul_wide(a, b))); }

// Returns x / R between -p and p, for a signed x between -2^31 p and 2^31 p.
DEVICE_FN int divided(u64 x) { return high(signed_mul_add(low(x) * P_INVERSE, -int(P), x)); }

DEVICE_FN int signed_product(int a, int b) { return divided(signed_mul_add(a, b, 0)); }
