// A sum of up to 2^30 products that is reduced once. Each product costs 4 wide multiplications and
// 2 additions, where a reduced product and sum would take 14 additions.
#pragma once

#include "field/goldilocks/base.cuh"

// The sum is the integer bottom + middle f + top f^2 + middle_carries f^3 + top_carries f^4.
struct ProductSum {
  u64 bottom, middle, top;
  u32 middle_carries, top_carries;

  DEVICE_FN explicit ProductSum(BF start)
      : bottom(start.word), middle(0), top(0), middle_carries(0), top_carries(0) {}

  DEVICE_FN void add(BF a, BF b) {
    const u32 a0 = low(a.word), a1 = high(a.word), b0 = low(b.word), b1 = high(b.word);
    bool bottom_carry, top_carry, first, second;
    bottom = mul_add_with_carry(a0, b0, bottom, false, bottom_carry);
    top = mul_add_with_carry(a1, b1, top, bottom_carry, top_carry);
    top_carries = add_with_carry_in(top_carries, 0, top_carry);
    middle = mul_add_with_carry(a0, b1, middle, false, first);
    middle = mul_add_with_carry(a1, b0, middle, false, second);
    middle_carries = add_with_carry_in(add_with_carry_in(middle_carries, 0, first), 0, second);
  }

  // With the words w + z f + u f^2 + v f^3 + k f^4, that is (w + z f) + u (f - 1) - (v + k f).
  // As k <= 2^30, p - (v + k f) is positive.
  DEVICE_FN BF value() const {
    bool z_carry, u_carry, v_carry, carry;
    const u32 z = add_with_carry(high(bottom), low(middle), false, z_carry);
    const u32 u = add_with_carry(low(top), high(middle), z_carry, u_carry);
    const u32 v = add_with_carry(high(top), middle_carries, u_carry, v_carry);
    const u32 k = add_with_carry_in(top_carries, 0, v_carry);
    const u64 lower = mul_add_with_carry(u, F - 1, pack(low(bottom), z), false, carry);
    return reduce(Int96{low(lower), high(lower), add_with_carry_in(0, 0, carry)} +
                  widen({P - pack(v, k)}));
  }
};
