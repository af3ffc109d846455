// Goldilocks values as signed 96-bit integers, for runs of additions and shifts with no reduction.
// 2 has the order 192, so the roots of unity up to the 64th are powers of two.
//
// Bounds are in units of 2^64.
#pragma once

#include "field/field.cuh"

// Returns w0 + w1 f + w2 f^2 + (w3 - 1) f^3, in [-1, 1).
// `rest` is w0 - w3 + w2 (f - 1) + f, which the caller keeps in [0, 2^64). The second line adds
// w1 f, and takes off the surplus f - 1 = f^2.
DEVICE_FN Int96 fold_biased(Int128 x) {
  const u64 rest = join(x.w0, x.w2) - x.w2 - join(x.w3, ~0u);
  const Int96 upper = Int96{x.w1, ~0u, 0} + Int96{high(rest), 0, 0};
  return {low(rest), upper.w0, upper.w1};
}

// Returns x * factor in [-1, 1), for any x and a canonical factor.
DEVICE_FN Int96 lazy_product(BF x, BF factor) {
  return fold_biased(biased_product(x.word, factor.word));
}

// This is hidden from the compiler, which would turn a product by it back into a shift.
__constant__ u32 TWO_TO_THE_16 = 65536;

// Returns x * 2^(32 + BITS) in [-1, 1), for |x| < 1.5 * 2^(30 - BITS).
template <int BITS>
DEVICE_FN Int96 shift_past_word(Int96 x) {
  constexpr u32 BIAS = 0x60000000;  // makes the top word positive; BIAS + BIAS f^3 = 0
  const Int96 y = x << BITS;
  if (BITS != 16) return fold_biased({BIAS - 1, y.w0, y.w1, y.w2 + BIAS});
  // The same words can come from the multiplier, which is half idle while the adder is the limit.
  // __dp2a_lo(a, 0x100, c) is (a >> 16) + c.
  const u32 w1 = __dp2a_lo(x.w0, 0x100u, x.w1 << 16);
  return fold_biased({BIAS - 1, y.w0, w1, __dp2a_lo(x.w1, 0x100u, x.w2 * TWO_TO_THE_16 + BIAS)});
}

// Returns -x * 2^(64 + BITS) in (-2, 1), for |x| < 2^(30 - BITS).
// With y = x 2^BITS that is -(y0 f^2 + y1 f^3 + y2 f^4) = (y0 + y1) + (y2 - y0) f.
template <int BITS>
DEVICE_FN Int96 negated_shift_past_two_words(Int96 x) {
  const Int96 y = x << BITS, sum = Int96{y.w0, y.w2, 0} + Int96{y.w1, 0, 0};
  const Int96 upper = Int96{sum.w1, (u32)((int)sum.w1 >> 31), 0} - Int96{y.w0, 0, 0};
  return {sum.w0, upper.w0, upper.w1};
}

// Returns x / f, canonical, for 0 <= x < 2^31. This Montgomery step costs no more than reduce(),
// whose result would still have to be compared with p. The caller supplies the factor f elsewhere.
// 1 / f = 1 - f, so the value is (w1 + w0) + (w2 - w0) f, which lies in (-p, p).
DEVICE_FN BF divide_by_f(Int96 x) {
  const Int96 sum = Int96{x.w1, x.w2, 0} + Int96{x.w0, 0, 0};
  const Int96 upper = Int96{sum.w1, 0, 0} - Int96{x.w0, 0, 0};
  // After a borrow upper.w1 is f - 1, and subtracting that modulo 2^64 adds p.
  const Int96 result = Int96{sum.w0, upper.w0, 0} - Int96{upper.w1, 0, 0};
  return {join(result.w0, result.w1)};
}
