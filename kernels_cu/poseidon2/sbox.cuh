// The S-box of sponge.cuh. Its products are two thirds of a hash, so they have forms of their own.
// The product in field/goldilocks/base.cuh explains their steps.
#pragma once

#include "field/goldilocks/limbs.cuh"

namespace poseidon2 {

DEVICE_FN BF product(BF a, BF b) { return product_with<finish_beside_limbs>(a, b); }

// This is half of PRODUCT_BIAS. The 2^63 turns the bit that doubling drops into a carry.
__constant__ u64 SQUARE_BIAS = (F - 2) / 2 + (1ull << 63);

// A square takes 3 wide multiplications and 7 additions, of which one only doubles.
DEVICE_FN BF square(BF a) {
  bool carry;
  const u64 half = mul_add_with_carry(high(a.word), low(a.word), SQUARE_BIAS, false, carry);
  const u64 middle = join(low(half) << 1, __funnelshift_l(low(half), high(half), 1));
  return product_around<finish_beside_limbs>(middle, carry, a, a);
}

// Returns x^7 + addend + LIMB_PRODUCT_BIAS, with limbs below 3 f.
DEVICE_FN Limbs sbox(Limbs x, u64 addend) {
  const BF x1 = reduce(x), x2 = square(x1);
  return product_as_limbs(product(x2, x1), square(x2), addend);
}

}  // namespace poseidon2
