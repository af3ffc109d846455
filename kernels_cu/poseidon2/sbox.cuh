// The S-box of sponge.cuh. Its products are two thirds of a hash, so they have forms of their own.
// The product in field/goldilocks.cuh explains their steps.
#pragma once

#include "field/limbs.cuh"

namespace poseidon2 {

// Returns a b, given a0 b1 + a1 b0 + PRODUCT_BIAS as `middle` and its carry.
DEVICE_FN BF product_around(u64 middle, bool middle_carry, BF a, BF b) {
  const u64 top = mul_wide(high(a.word), high(b.word));
  const u64 bottom = mul_add(low(a.word), low(b.word), 0, !middle_carry);
  return reduce_product<finish_beside_limbs>(bottom, middle, top, false);
}

DEVICE_FN BF product(BF a, BF b) {
  bool carry;
  const u64 half = mul_add(low(a.word), high(b.word), PRODUCT_BIAS);
  const u64 middle = mul_add_with_carry(high(a.word), low(b.word), half, false, carry);
  return product_around(middle, carry, a, b);
}

// This is half of PRODUCT_BIAS. The 2^63 turns the bit that doubling drops into a carry.
__constant__ u64 SQUARE_BIAS = (F - 2) / 2 + (1ull << 63);

// A square takes 3 wide multiplications and 7 additions, of which one only doubles.
DEVICE_FN BF square(BF a) {
  bool carry;
  const u64 half = mul_add_with_carry(high(a.word), low(a.word), SQUARE_BIAS, false, carry);
  const u64 middle = join(low(half) << 1, __funnelshift_l(low(half), high(half), 1));
  return product_around(middle, carry, a, a);
}

// Returns x^7 + addend + LIMB_PRODUCT_BIAS, with limbs below 3 f.
DEVICE_FN Limbs sbox(Limbs x, u64 addend) {
  const BF x1 = reduce(x), x2 = square(x1);
  return product_as_limbs(product(x2, x1), square(x2), addend);
}

}  // namespace poseidon2
