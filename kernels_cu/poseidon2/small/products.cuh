// The products of Poseidon2 over a 31-bit field.
//
// A product a b is reduced to a b - q p, which is below 2^32 and so needs only the low words of a,
// b and the quotient q. Where FP64 is fast, that unit finds q in one multiplication, whose result
// is subnormal and so is rounded to an integer. Then a product takes two narrow multiplications,
// where Montgomery's takes two wide ones and a narrow one, and its factors need not be reduced.
// Other cards have Montgomery's in the S-box, whose surplus factors are taken out at the end.
//
// A value is "nearly reduced" if it is below p + SLACK. The sum of two such values fits a word.
#pragma once

#include "common/limb.cuh"
#include "field/small/montgomery.cuh"
#include "poseidon2/small/parameters.cuh"

namespace poseidon2_small {

constexpr u32 SLACK = 1 << 22;
static_assert(P + SLACK <= 1u << 31);

DEVICE_FN u32 low_word(Limb x) { return low(to_integer(x)); }
DEVICE_FN Limb plus(Limb a, Limb b) { return shift_add(a, 0, b); }

// A constant factor below p, and its ratio to p, rounded down.
struct Factor {
  u32 value;
#if HAS_FAST_FP64
  double ratio;
#else
  u32 ratio;  // times 2^32
#endif
};

#if HAS_FAST_FP64

// Shrinking a ratio by 2^-51 outweighs three roundings, so a quotient is never too large. One below
// 2^40 comes out less than 1 + 2^-10 too small, and its remainder is nearly reduced.
COMPILE_TIME_FN Factor factor(u32 value) { return {value, value * (1 - 0x1p-51) / P}; }

COMPILE_TIME_FN double square_root(double x) {
  double root = x;
  for (int i = 0; i < 64; i++) root = (root + x / root) / 2;
  return root;
}

// These lie in constant memory, so that they are not built in registers at each use.
__constant__ struct {
  double to_ratio, bias, to_root;
} SCALES = {factor(1).ratio, -0x1p52 * factor(1).ratio, 0x1p537 * (1 - 0x1p-50) / square_root(P)};

// Returns `product` - q p. The high word is that of q, which saves clearing it where q is a word.
DEVICE_FN Limb remainder_of(u32 product, double q) {
  return to_limb(pack(product - low_word(q) * P, high(to_integer(q))));
}

// Returns a nearly reduced value with the residue of x, for x below 2^53.
DEVICE_FN Limb reduced(Limb x) { return remainder_of(low_word(x), mul_down(x, SCALES.to_ratio)); }

// Returns a word with the residue of x c + addend, for a word x. It exceeds `addend` by a nearly
// reduced value.
DEVICE_FN Limb times(Limb x, Factor c, u32 addend) {
  return remainder_of(low_word(x) * c.value + addend, mul_down(x, c.ratio));
}

// Given x times `scale`, sbox() gives the power of x times this.
COMPILE_TIME_FN u32 scale_after_sbox(u32 scale) { return power_of(scale, SBOX_DEGREE); }

// Does as times() for x^SBOX_DEGREE + addend, with x below 2^39.
DEVICE_FN u32 sbox(Limb x, u32 addend) {
  // This quotient is below 2^48 and less than 1 + 1/2 too small, so the square is a word.
  const double root = x * SCALES.to_root;
  const u32 square = low_word(remainder_of(low_word(x) * low_word(x), mul_down(root, root)));
  // Under this high word, a low word n makes the double 2^52 + n.
  const double ratio = __fma_rn(to_limb(pack(square, 0x43300000)), SCALES.to_ratio, SCALES.bias);
  UNROLL for (int degree = 3; degree <= SBOX_DEGREE; degree += 2) {
    const u32 product = low_word(x) * square + (degree == SBOX_DEGREE ? addend : 0);
    x = remainder_of(product, mul_down(x, ratio));
    if (degree == 3) x = to_limb(low_word(x));  // only this quotient is longer than a word
  }
  return low_word(x);
}

#else

COMPILE_TIME_FN Factor factor(u32 value) { return {value, u32(((u64)value << 32) / P)}; }

DEVICE_FN Limb reduced(Limb x) { return canonical(reduce(x)).word; }

// This is Shoup's product, whose quotient is less than 2 too small.
DEVICE_FN Limb times(Limb x, Factor c, u32 addend) {
  return lowered(low(x) * c.value - __umulhi(low(x), c.ratio) * P) + addend;
}

COMPILE_TIME_FN u32 scale_after_sbox(u32 scale) {
  return product(power_of(scale, SBOX_DEGREE),
                 power_of(reciprocal(to_montgomery(1)), 2 * SBOX_DEGREE - 1));
}

DEVICE_FN u32 sbox(Limb x, u32 addend) {
  int power = divided(x);
  const int square = signed_product(power, power);
  UNROLL for (int degree = 3; degree <= SBOX_DEGREE; degree += 2) {
    power = signed_product(power, square);
  }
  return raised(power) + addend;
}

#endif

// Takes a nearly reduced value times FROM to one times TO.
template <u32 FROM, u32 TO>
DEVICE_FN u32 rescaled(u32 word) {
  constexpr Factor RATIO = factor(product(TO, reciprocal(FROM)));
  return FROM == TO ? word : low_word(times(to_limb(word), RATIO, 0));
}

}  // namespace poseidon2_small
