// Goldilocks values as two limbs that never carry, for linear maps with small coefficients.
//
// Some functions add a constant bias to keep limbs positive. The caller cancels it.
#pragma once

#include "common/limb.cuh"
#include "field/field.cuh"

// The value is l0 + l1 f.
struct Limbs {
  Limb l0, l1;
};

// Returns (x << bits) + y.
DEVICE_FN Limbs shift_add(Limbs x, int bits, Limbs y) {
  return {shift_add(x.l0, bits, y.l0), shift_add(x.l1, bits, y.l1)};
}
DEVICE_FN Limbs operator+(Limbs x, Limbs y) { return shift_add(x, 0, y); }

DEVICE_FN Limbs split(BF x) { return {to_limb(low(x.word)), to_limb(high(x.word))}; }

// This is hidden from the compiler, which would turn a product by it back into an addition.
__constant__ u32 HIDDEN_ONE = 1;

// Returns a + b + first + second. Integer limbs make the adder the limit, so they leave it to the
// multiplier, although that takes two instructions for one.
DEVICE_FN u32 add_two_carries(u32 a, u32 b, bool first, bool second) {
  if (HAS_FAST_FP64) return add_with_carry_in(add_with_carry_in(a, 0, first), b, second);
  return mul_add_low(mul_add_low(a, HIDDEN_ONE, 0, first), HIDDEN_ONE, b, second);
}

// Does as finish_reduction, on the unit that the limbs leave free.
DEVICE_FN BF finish_beside_limbs(u32 w, u32 u, u32 s, bool e) {
  bool no_borrow;
  const u32 bottom = add_with_carry(w, ~u, !e, no_borrow);
  return {pack(bottom, add_two_carries(s, ~0u, e, no_borrow))};
}

// This takes 4 additions. The two high halves sum to less than 2^22, so a carry leaves a small sum.
DEVICE_FN BF reduce(Limbs x) {
  const u64 l0 = to_integer(x.l0), l1 = to_integer(x.l1);
  bool carry;
  const u32 sum = add_with_carry(low(l1), high(l0) + high(l1), false, carry);
  return finish_beside_limbs(low(l0), high(l1), sum, carry);
}

constexpr u64 SHRINK_BIAS = F;

// Returns x + SHRINK_BIAS, with limbs below 2^33.
DEVICE_FN Limbs shrink(Limbs x) {
  const u64 l0 = to_integer(x.l0), l1 = to_integer(x.l1);
  return {to_limb(pack(low(l0), 1) - pack(high(l1), 0)),
          to_limb(pack(low(l1), 0) + pack(high(l0), 0) + pack(high(l1), 0))};
}

// Returns (x << bits) + y + SHRINK_BIAS with limbs below 2^34, for limbs of x << bits below 2^63
// and limbs of y below 2^33.
DEVICE_FN Limbs shift_add_shrink(Limbs x, int bits, Limbs y) {
  const u64 l0 = to_integer(x.l0) << bits, l1 = to_integer(x.l1) << bits;
  return {to_limb(to_integer(y.l0) + pack(low(l0), 1) - pack(high(l1), 0)),
          to_limb(to_integer(y.l1) + pack(low(l1), 0) + pack(high(l0) + high(l1), 0))};
}

constexpr u64 LIMB_PRODUCT_BIAS = 2 * F;

// Returns a * b + addend + LIMB_PRODUCT_BIAS, with limbs below 3 f. Any words will do, and the
// addend is free: the sum is below 2^128, so its top word v fits.
DEVICE_FN Limbs product_as_limbs(BF a, BF b, u64 addend) {
  const u32 a0 = low(a.word), a1 = high(a.word), b0 = low(b.word), b1 = high(b.word);
  bool middle_carry, bottom_carry, u_carry;
  const u64 middle = mul_add_with_carry(a1, b0, mul_wide(a0, b1), false, middle_carry);
  const u64 top = mul_wide(a1, b1);
  const u64 bottom = mul_add_with_carry(a0, b0, addend, false, bottom_carry);
  const u32 u = add_with_carry(low(top), high(middle), bottom_carry, u_carry);  // weight f^2
  const u32 v = add_two_carries(high(top), 0, middle_carry, u_carry);
  return {to_limb(pack(low(bottom), 2) - pack(u, 0) - pack(v, 0)),
          to_limb(pack(high(bottom), 0) + pack(low(middle), 0) + pack(u, 0))};
}
