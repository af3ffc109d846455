// The scalar field of BN254, of order q < 2^254, in Montgomery form with R = 2^256.
//
// In registers a value is below 2 q. As R > 5 q, so is a product of two such values with no final
// subtraction. The multiplier is the limit, so all else is left to the adder and to a table.
#pragma once

#include "common/primitives.cuh"

// The low limb comes first.
struct __align__(8) Fr {
  u32 limbs[8];
};

namespace bn254 {

constexpr Fr ORDER = {{0xf0000001, 0x43e1f593, 0x79b97091, 0x2833e848, 0x8181585d, 0xb85045b6,
                       0xe131a029, 0x30644e72}};
constexpr Fr R_SQUARED = {{0xae216da7, 0x1bb8e645, 0xe35c59e3, 0x53fe3ab1, 0x53bb8085, 0x8c49833d,
                           0x7f4e44a5, 0x0216d0b1}};

// Returns a - b modulo 2^256, at compile time.
COMPILE_TIME_FN Fr difference(Fr a, Fr b) {
  u64 carry = 1;
  for (int i = 0; i < 8; i++, carry >>= 32) {
    carry += (u64)a.limbs[i] + ~b.limbs[i];
    a.limbs[i] = (u32)carry;
  }
  return a;
}

// Entry k is -k q modulo 2^256.
struct __align__(16) NegatedMultiples {
  Fr of[8];
};

COMPILE_TIME_FN NegatedMultiples negated_multiples() {
  constexpr Fr order = ORDER;
  NegatedMultiples table = {};
  for (int k = 1; k < 8; k++) table.of[k] = difference(table.of[k - 1], order);
  return table;
}

// This is in global memory, since constant memory would serve the lanes' entries one by one.
__device__ const NegatedMultiples NEGATED_MULTIPLES = negated_multiples();

// A product subtracts multiples of q, so it starts from q R. That is spread over the places 7 to 14
// of a Total in such a way that no row takes its top limb below 0: each loses at most RESERVE, and
// is given one more for add_row's complement.
struct Start {
  u64 at[8];
};

COMPILE_TIME_FN Start start_of_total() {
  constexpr Fr order = ORDER;
  constexpr u32 RESERVE = order.limbs[7] + 1;
  Fr reserves = {};
  for (int i = 0; i < 7; i++) reserves.limbs[i] = RESERVE;
  const Fr rest = difference(order, reserves);
  Start start = {};
  for (int row = 0; row < 8; row++)
    start.at[row] =
        (row < 7 ? RESERVE + 1ull : rest.limbs[7] + 1ull) << 32 | (row ? rest.limbs[row - 1] : 0);
  return start;
}

__constant__ Start START = start_of_total();

// This is the running total of a Montgomery product. The product of limbs i and j covers the limbs
// i + j and i + j + 1, and is added to at[i + j]. So the even and the odd places each form a number
// in which a row of products is one chain of wide multiplications, and the total is their sum.
struct Total {
  u64 at[16] = {};

  DEVICE_FN Total() { UNROLL for (int row = 0; row < 8; row++) at[row + 7] = START.at[row]; }

  // Adds factor * limbs[j] at place row + j, for j = first, first + 2, ... Returns the last carry.
  DEVICE_FN bool add_chain(int row, u32 factor, const u32 (&limbs)[8], int first, bool carry) {
    UNROLL for (int j = first; j < 8; j += 2) {
      at[row + j] = mul_add_with_carry(factor, limbs[j], at[row + j], carry, carry);
    }
    return carry;
  }

  // Adds factor * limbs[j] at place row + j for j >= first, and then clears limb `row`, whose lower
  // limbs are clear already. `limbs` must be below 4 q: then the row's top limb ends in range, so
  // it may wrap on the way, and the odd limbs' chains can drop their carries.
  DEVICE_FN void add_row(int row, u32 factor, const u32 (&limbs)[8], int first) {
    add_chain(row, factor, limbs, first | 1, false);
    const bool product_carry = add_chain(row, factor, limbs, first + first % 2, false);

    // This subtracts n q, as n (2^256 - q) - n 2^256. The lowest limb of 2^256 - q is 2^28 - 1, so
    // n and its product with that limb take two shifted additions and no multiplication.
    constexpr Fr negated = negated_multiples().of[1];
    static_assert(negated.limbs[0] == (1 << 28) - 1);
    bool odd_carry = false, even_carry;
    u32 limb = low(at[row]);
    if (row) limb = add_with_carry(limb, high(at[row - 1]), false, odd_carry);
    const u32 n = add_with_carry(limb, limb << 28, false, even_carry);
    at[row] = pack(0, add_with_carry(high(at[row]), n >> 4, even_carry, even_carry));
    add_chain(row, n, negated.limbs, 1, odd_carry);
    even_carry = add_chain(row, n, negated.limbs, 2, even_carry);
    const u32 top = add_with_carry_in(high(at[row + 7]), ~n, product_carry);
    at[row + 7] = pack(low(at[row + 7]), add_with_carry_in(top, 0, even_carry));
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

// Takes any x below 2 q.
DEVICE_FN Fr canonical(Fr x) {
  constexpr Fr order = bn254::ORDER;
  Fr difference;
  bool no_borrow = true;
  UNROLL for (int i = 0; i < 8; i++) {
    difference.limbs[i] = add_with_carry(x.limbs[i], ~order.limbs[i], no_borrow, no_borrow);
  }
  UNROLL for (int i = 0; i < 8; i++) x.limbs[i] = no_borrow ? difference.limbs[i] : x.limbs[i];
  return x;
}

// Returns a + b modulo 2^256.
DEVICE_FN Fr unreduced_sum(Fr a, Fr b) {
  bool carry = false;
  UNROLL for (int i = 0; i < 8; i++) {
    a.limbs[i] = add_with_carry(a.limbs[i], b.limbs[i], carry, carry);
  }
  return a;
}

// Adds up a few terms of any size, whose sum is below 8 q, to a value below 1.07 q. Their top bits
// tell which multiple of q to take off: (1 + 1/4 + 1/16) / 2^254 is 0.8% below 1 / q.
template <class... Terms>
DEVICE_FN Fr reduced_sum(Terms... terms) {
  const u32 top = (... + (terms.limbs[7] >> 16));
  const u32 offset = (top + (top >> 2) + (top >> 4)) >> 9 & 7 * sizeof(Fr);
  const auto* entry = (const ulonglong2*)((const char*)&bn254::NEGATED_MULTIPLES + offset);
  const ulonglong2 a = entry[0], b = entry[1];
  Fr sum = {{low(a.x), high(a.x), low(a.y), high(a.y), low(b.x), high(b.x), low(b.y), high(b.y)}};
  ((sum = unreduced_sum(sum, terms)), ...);
  return sum;
}

// A product takes 120 wide multiplications, and is at most a b / R + q.
DEVICE_FN Fr operator*(Fr a, Fr b) {
  bn254::Total total;
  UNROLL for (int row = 0; row < 8; row++) total.add_row(row, b.limbs[row], a.limbs, 0);
  return total.upper_half();
}

// A square takes 92, since row i takes limb i times itself and twice the limbs above it.
DEVICE_FN Fr square(Fr x) {
  bn254::Total total;
  UNROLL for (int row = 0; row < 8; row++) {
    u32 limbs[8] = {};
    UNROLL for (int j = row; j < 8; j++) {
      const u32 below = j > row + 1 ? x.limbs[j - 1] : 0;
      limbs[j] = j == row ? x.limbs[j] : __funnelshift_l(below, x.limbs[j], 1);
    }
    total.add_row(row, x.limbs[row], limbs, row);
  }
  return total.upper_half();
}

// These convert from a plain integer below q, and back to one.
DEVICE_FN Fr to_montgomery(Fr plain) {
  constexpr Fr factor = bn254::R_SQUARED;
  return factor * plain;
}
DEVICE_FN Fr from_montgomery(Fr x) { return canonical(x * Fr{{1, 0, 0, 0, 0, 0, 0, 0}}); }
