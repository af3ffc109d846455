// A prime field of 31 bits. Values are plain words, so nothing is converted at a load or a store.
#pragma once

#include "common/primitives.cuh"

typedef u32 Word;
typedef u64 Wide;
constexpr u32 P = FIELD_ORDER;
static_assert(P < 1u << 31 && 3ull * P > 1ull << 32, "a word must lie between 2 p and 3 p");

struct BF {
  u32 word;
};

// Subtracts p where that does not wrap. So a word below 2 p ends below p, and any below 2^32 - p.
DEVICE_FN u32 lowered(u32 word) { return min(word, word - P); }

DEVICE_FN BF canonical(BF x) { return {lowered(lowered(x.word))}; }

DEVICE_FN bool operator==(BF a, BF b) { return canonical(a).word == canonical(b).word; }
DEVICE_FN bool is_zero(BF x) { return canonical(x).word == 0; }

DEVICE_FN u64 widen(BF x) { return x.word; }

// Adding this makes a value positive and keeps its residue.
DEVICE_FN u64 multiple_of_p(u32 n) { return (u64)n * P; }

// Returns some word with the residue of any x, by Barrett's method, in as many multiplications as
// Montgomery's. With 2^32 / p = 2 + f, the quotient x (2 + f) / 2^32 comes out less than 2 + f too
// small: 1 for rounding f, f for leaving out the low word's share of it, and 1 for rounding the
// sum. So the remainder is below (2 + f) p = 2^32, and only the quotient's low word is needed.
DEVICE_FN BF reduce(u64 x) {
  constexpr u32 FRACTION = ~0ull / P - (2ull << 32);
  return {low(x) - high(mul_add(high(x), FRACTION, x << 1)) * P};
}

DEVICE_FN BF operator+(BF a, BF b) { return {lowered(a.word) + canonical(b).word}; }
DEVICE_FN BF operator-(BF a, BF b) { return {lowered(a.word) + P - canonical(b).word}; }
DEVICE_FN BF operator-(BF a) { return BF{0} - a; }
DEVICE_FN BF operator*(BF a, BF b) { return reduce(mul_wide(a.word, b.word)); }

// Returns a b + c.
DEVICE_FN BF multiply_add(BF a, BF b, BF c) { return reduce(mul_add(a.word, b.word, c.word)); }

// Returns x^(p - 2), which is 0 for 0. The two products of a step do not wait for each other.
DEVICE_FN BF inverse(BF x) {
  BF result = x;
  ROLLED for (u32 exponent = (P - 2) / 2; exponent; exponent /= 2) {
    x = x * x;
    if (exponent & 1) result = result * x;
  }
  return result;
}

// A sum of up to 2^32 - 1 products that is reduced once: the integer sum + carries * 2^64.
struct ProductSum {
  u64 sum;
  u32 carries;

  DEVICE_FN explicit ProductSum(BF start) : sum(start.word), carries(0) {}

  DEVICE_FN void add(BF a, BF b) {
    bool carry;
    sum = mul_add_with_carry(a.word, b.word, sum, false, carry);
    carries = add_with_carry_in(carries, 0, carry);
  }

  DEVICE_FN BF value() const { return multiply_add({carries}, {~0ull % P + 1}, reduce(sum)); }
};
