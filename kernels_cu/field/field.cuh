// The field that a module is compiled for: Goldilocks, or the 31-bit field of FIELD_ORDER,
// FIELD_GENERATOR and FIELD_NON_RESIDUE. A kernel that uses only the following serves every field.
//
//   BF, Word, P        a base value, the word that it is, and the order
//   EF, DEGREE         an extension value, whose coefficients are x[0] to x[DEGREE - 1]
//   + - * ==           on any mix of both, and multiply_add(a, b, c), inverse(x), canonical(x)
//   norm, conjugate    x * conjugate(x) = norm(x), which is a BF
//   Wide               a signed integer with 32 bits more than a Word, for sums that stay
//   unreduced;
//                      with widen(x), multiple_of_p(n) and reduce(wide)
//   ProductSum, ExtensionSum    sums of products that are reduced once
//
// A BF is any word, reduced or not: every operation takes any word and returns some word of the
// right residue. A kernel calls canonical() once, when it stores a result.
#pragma once

#ifdef FIELD_ORDER
#include "field/small/extension.cuh"
#else
#include "field/goldilocks/extension.cuh"
#endif

// Returns the extension value whose coefficient i is coefficient(i).
template <class Coefficient>
DEVICE_FN EF from_coefficients(Coefficient coefficient) {
  EF x;
  UNROLL for (int i = 0; i < DEGREE; i++) x[i] = coefficient(i);
  return x;
}

// Returns x as a BF or an EF.
template <class Field>
DEVICE_FN Field lift(BF x) {
  if constexpr (IS_SAME<Field, EF>)
    return from_coefficients([&](int i) { return i ? BF{0} : x; });
  else
    return x;
}

// Returns the value that these 16 bytes start with, which is how the host passes one.
template <class Field>
DEVICE_FN Field from_bytes(u64 first, u64 second) {
  auto word = [&](int i) {
    return BF{Word((2 * i < DEGREE ? first : second) >> 128 / DEGREE * i % 64)};
  };
  if constexpr (IS_SAME<Field, EF>)
    return from_coefficients(word);
  else
    return word(0);
}

template <class Field>
DEVICE_FN Field power(Field base, u64 exponent) {
  Field result = lift<Field>({1});
  ROLLED for (; exponent; exponent >>= 1) {
    if (exponent & 1) result = result * base;
    base = base * base;
  }
  return result;
}

DEVICE_FN EF inverse(EF x) { return conjugate(x) * inverse(norm(x)); }

DEVICE_FN BF load_past_l1(const BF* address) { return {__ldcg(&address->word)}; }
