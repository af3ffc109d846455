// The scalar field of BN254, of order q < 2^254, in Montgomery form with R = 2^256.
//
// In registers a value is below 2 q. As R > 5 q, so is a product of two such values with no final
// subtraction, and a sum of two fits 256 bits.
#pragma once

#include "common/primitives.cuh"

// The low limb comes first.
struct __align__(8) Fr {
  u32 limbs[8];
};

namespace bn254 {

constexpr Fr ORDER = {{0xf0000001, 0x43e1f593, 0x79b97091, 0x2833e848, 0x8181585d, 0xb85045b6,
                       0xe131a029, 0x30644e72}};
constexpr Fr TWICE_THE_ORDER = {{0xe0000002, 0x87c3eb27, 0xf372e122, 0x5067d090, 0x0302b0ba,
                                 0x70a08b6d, 0xc2634053, 0x60c89ce5}};
constexpr Fr R_SQUARED = {{0xae216da7, 0x1bb8e645, 0xe35c59e3, 0x53fe3ab1, 0x53bb8085, 0x8c49833d,
                           0x7f4e44a5, 0x0216d0b1}};
constexpr u32 MINUS_INVERSE_ORDER = 0xefffffff;  // modulo 2^32

// Returns x - m, or x if that would be negative.
DEVICE_FN Fr subtract_if_possible(Fr x, Fr m) {
  Fr difference;
  bool no_borrow = true;
  UNROLL for (int i = 0; i < 8; i++) {
    difference.limbs[i] = add_with_carry(x.limbs[i], ~m.limbs[i], no_borrow, no_borrow);
  }
  UNROLL for (int i = 0; i < 8; i++) x.limbs[i] = no_borrow ? difference.limbs[i] : x.limbs[i];
  return x;
}

// This is the running total of a Montgomery product. The product of limbs i and j covers the limbs
// i + j and i + j + 1, and is added to at[i + j]. So the even and the odd places each form a number
// in which a row of products is one chain of wide multiplications, and the total is their sum.
struct Total {
  u64 at[17] = {};

  // Adds factor * limbs[j] at place row + j, for j = first, first + 2, ... The place that takes
  // the last carry has had only such carries so far.
  DEVICE_FN void add_chain(int row, u32 factor, const u32 (&limbs)[8], int first, bool carry) {
    if (first >= 8) return;
    UNROLL for (int j = first; j < 8; j += 2) {
      at[row + j] = mul_add_with_carry(factor, limbs[j], at[row + j], carry, carry);
    }
    // After row r the total is below 2^(32 (r + 9)), so the odd limbs' chain ends with no carry.
    if (first % 2 == 0) at[row + 8] = pack(add_with_carry_in(low(at[row + 8]), 0, carry), 0);
  }

  // Adds the multiple of q that clears limb `row`, whose lower limbs are clear already.
  DEVICE_FN void clear_limb(int row) {
    constexpr Fr order = ORDER;
    bool carry = false;
    if (row)
      at[row] = pack(add_with_carry(low(at[row]), high(at[row - 1]), false, carry), high(at[row]));
    const u32 multiple = low(at[row]) * MINUS_INVERSE_ORDER;
    add_chain(row, multiple, order.limbs, 1, carry);
    add_chain(row, multiple, order.limbs, 0, false);
  }

  DEVICE_FN Fr upper_half() const {
    Fr result;
    bool carry = false;
    UNROLL for (int i = 0; i < 8; i++) {
      result.limbs[i] = add_with_carry(low(at[8 + i]), high(at[7 + i]), carry, carry);
    }
    return result;
  }
};

}  // namespace bn254

DEVICE_FN Fr canonical(Fr x) {
  constexpr Fr order = bn254::ORDER;
  return bn254::subtract_if_possible(x, order);
}

DEVICE_FN Fr operator+(Fr a, Fr b) {
  constexpr Fr twice = bn254::TWICE_THE_ORDER;
  bool carry = false;
  UNROLL for (int i = 0; i < 8; i++) {
    a.limbs[i] = add_with_carry(a.limbs[i], b.limbs[i], carry, carry);
  }
  return bn254::subtract_if_possible(a, twice);
}

// Returns a + b modulo 2^256.
DEVICE_FN Fr unreduced_sum(Fr a, Fr b) {
  bool carry = false;
  UNROLL for (int i = 0; i < 8; i++) {
    a.limbs[i] = add_with_carry(a.limbs[i], b.limbs[i], carry, carry);
  }
  return a;
}

// A product takes 128 wide multiplications.
DEVICE_FN Fr operator*(Fr a, Fr b) {
  bn254::Total total;
  UNROLL for (int row = 0; row < 8; row++) {
    total.add_chain(row, b.limbs[row], a.limbs, 1, false);
    total.add_chain(row, b.limbs[row], a.limbs, 0, false);
    total.clear_limb(row);
  }
  return total.upper_half();
}

// A square takes 100, since row i takes limb i times itself and twice the limbs above it. The bound
// on the total holds, since 2 x + q < 5 q.
DEVICE_FN Fr square(Fr x) {
  bn254::Total total;
  UNROLL for (int row = 0; row < 8; row++) {
    u32 limbs[8] = {};
    UNROLL for (int j = row; j < 8; j++) {
      const u32 below = j > row + 1 ? x.limbs[j - 1] : 0;
      limbs[j] = j == row ? x.limbs[j] : __funnelshift_l(below, x.limbs[j], 1);
    }
    total.add_chain(row, x.limbs[row], limbs, row | 1, false);
    total.add_chain(row, x.limbs[row], limbs, row + row % 2, false);
    total.clear_limb(row);
  }
  return total.upper_half();
}

// These convert from a plain integer below q, and back to one.
DEVICE_FN Fr to_montgomery(Fr plain) {
  constexpr Fr factor = bn254::R_SQUARED;
  return plain * factor;
}
DEVICE_FN Fr from_montgomery(Fr x) { return canonical(x * Fr{{1, 0, 0, 0, 0, 0, 0, 0}}); }
