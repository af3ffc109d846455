// The Goldilocks field, p = 2^64 - 2^32 + 1.
//
// In all of its headers f = 2^32, so p = f^2 - f + 1, f^2 = f - 1 and f^3 = -1 (mod p).
#pragma once

#include "common/primitives.cuh"

typedef u64 Word;
typedef Int96 Wide;
constexpr u64 F = 1ull << 32;
constexpr u64 P = 0xffffffff00000001;

struct BF {
  u64 word;
};

// Returns the word below p. One subtraction is enough, since 2^64 < 2p.
DEVICE_FN BF canonical(BF x) { return {x.word >= P ? x.word - P : x.word}; }

DEVICE_FN bool operator==(BF a, BF b) { return canonical(a).word == canonical(b).word; }
DEVICE_FN bool is_zero(BF x) { return x.word == 0 || x.word == P; }

DEVICE_FN Int96 widen(BF x) { return {low(x.word), high(x.word), 0}; }

// Returns n * p, for 0 < n < 2^31. Adding it makes a value positive and keeps its residue.
DEVICE_FN Int96 multiple_of_p(u32 n) { return {n, 0u - n, n - 1}; }

// Returns some word with the residue of x, for 0 <= x < 2^95.
DEVICE_FN BF reduce(Int96 x) { return {narrow(x)}; }

DEVICE_FN BF operator+(BF a, BF b) { return reduce(widen(a) + widen(b)); }
DEVICE_FN BF operator-(BF a, BF b) { return reduce(widen(a) + multiple_of_p(2) - widen(b)); }
DEVICE_FN BF operator-(BF a) { return BF{0} - a; }

// The last step of a reduction: w + z f + u f^2 as one word, for z <= f, given z + u = s + e f.
// As f^2 = f - 1, that is (w - u - e) + (s + e) f, and it always lies in [0, 2^64):
//   e = 0: a borrow needs u >= 1, and then s >= 1.
//   e = 1: s + e >= 1 covers a borrow; s = f - 1 needs u = f - 1, and then w - u - e does borrow.
DEVICE_FN BF finish_reduction(u32 w, u32 u, u32 s, bool e) {
  bool no_borrow;
  const u32 bottom = add_with_carry(w, ~u, !e, no_borrow);
  // ptxas fuses these two into one addition with two carries.
  return {pack(bottom, add_with_carry_in(add_with_carry_in(s, 0, e), ~0u, no_borrow))};
}

// These lie in constant memory, so that they stay in uniform registers.
__constant__ u64 PRODUCT_BIAS = F - 2, TWO_PRODUCTS_BIAS = F - 4;

// Reduces bottom + middle f + top f^2 + carry f, and adds f to it. What has the weight f^3 = -1 is
// subtracted by adding its complement, whence that surplus.
template <BF FINISH(u32, u32, u32, bool) = finish_reduction>
DEVICE_FN BF reduce_product(u64 bottom, u64 middle, u64 top, bool carry) {
  bool z_carry, u_carry, w_carry, s_carry;
  const u32 z = add_with_carry(high(bottom), low(middle), carry, z_carry);   // weight f
  const u32 u = add_with_carry(low(top), high(middle), z_carry, u_carry);    // weight f^2
  const u32 w = add_with_carry(low(bottom), ~high(top), !u_carry, w_carry);  // weight 1
  const u32 s = add_with_carry(z, u, w_carry, s_carry);
  return FINISH(w, u, s, s_carry);
}

// Returns a b, given a0 b1 + a1 b0 + PRODUCT_BIAS as `middle` and its carry.
template <BF FINISH(u32, u32, u32, bool)>
DEVICE_FN BF product_around(u64 middle, bool middle_carry, BF a, BF b) {
  const u64 top = mul_wide(high(a.word), high(b.word));
  const u64 bottom = mul_add(low(a.word), low(b.word), 0, !middle_carry);
  return reduce_product<FINISH>(bottom, middle, top, false);
}

// A product takes 4 wide multiplications and 6 additions, with no branch and no rare case.
//
// middle_carry has the weight f^3, so its complement is added. That makes a surplus of f + 1, which
// PRODUCT_BIAS * f = p - (f + 1) cancels. Neither a0 b1 + PRODUCT_BIAS nor a0 b0 + 1 overflows.
template <BF FINISH(u32, u32, u32, bool)>
DEVICE_FN BF product_with(BF a, BF b) {
  const u32 a0 = low(a.word), a1 = high(a.word), b0 = low(b.word), b1 = high(b.word);
  bool middle_carry;
  const u64 middle = mul_add_with_carry(a1, b0, mul_add(a0, b1, PRODUCT_BIAS), false, middle_carry);
  return product_around<FINISH>(middle, middle_carry, a, b);
}

DEVICE_FN BF operator*(BF a, BF b) { return product_with<finish_reduction>(a, b); }

// Returns a b + c, with as many instructions as a product.
DEVICE_FN BF multiply_add(BF a, BF b, BF c) {
  const u32 a0 = low(a.word), a1 = high(a.word), b0 = low(b.word), b1 = high(b.word);
  bool middle_carry, bottom_carry;
  const u64 middle = mul_add_with_carry(a1, b0, mul_add(a0, b1, PRODUCT_BIAS), false, middle_carry);
  const u64 bottom = mul_add_with_carry(a0, b0, c.word, !middle_carry, bottom_carry);
  return reduce_product(bottom, middle, mul_add(a1, b1, 0, bottom_carry), false);
}

// Returns a b + c d, in 8 wide multiplications and 7 additions.
//
// The middle's three carries have the weight -1, and the top's -f. With their complements the
// surplus is 2 f + 3, which TWO_PRODUCTS_BIAS * f + f - 2 = p - (2 f + 3) cancels. The first
// product of each sum has room for what is added to it, which is at most 2 f - 2.
DEVICE_FN BF two_products(BF a, BF b, BF c, BF d) {
  const u32 a0 = low(a.word), a1 = high(a.word), b0 = low(b.word), b1 = high(b.word);
  const u32 c0 = low(c.word), c1 = high(c.word), d0 = low(d.word), d1 = high(d.word);
  bool first, second, third, bottom_carry, top_carry;
  u64 middle = mul_add_with_carry(a1, b0, mul_add(a0, b1, TWO_PRODUCTS_BIAS), false, first);
  middle = mul_add_with_carry(c0, d1, middle, false, second);
  middle = mul_add_with_carry(c1, d0, middle, false, third);
  u64 bottom = mul_add(a0, b0, pack(add_with_carry_in(F - 2, 0, !first), 0), !second);
  bottom = mul_add_with_carry(c0, d0, bottom, !third, bottom_carry);
  const u64 top = mul_add_with_carry(c1, d1, mul_wide(a1, b1), bottom_carry, top_carry);
  return reduce_product(bottom, middle, top, !top_carry);
}

// Returns x^(2^count).
DEVICE_FN BF square_repeatedly(BF x, int count) {
  ROLLED for (int i = 0; i < count; i++) x = x * x;
  return x;
}

// Returns x^(p - 2), which is 0 for 0. In binary p - 2 is 31 ones, a zero and 32 ones.
DEVICE_FN BF inverse(BF x) {
  // ones_k = x^(2^k - 1)
  const BF ones_2 = x * x * x;
  const BF ones_3 = ones_2 * ones_2 * x;
  const BF ones_6 = square_repeatedly(ones_3, 3) * ones_3;
  const BF ones_12 = square_repeatedly(ones_6, 6) * ones_6;
  const BF ones_24 = square_repeatedly(ones_12, 12) * ones_12;
  const BF ones_30 = square_repeatedly(ones_24, 6) * ones_6;
  const BF ones_31 = ones_30 * ones_30 * x;
  const BF all_but_last = square_repeatedly(ones_31, 32) * ones_31;
  return all_but_last * all_but_last * x;
}
