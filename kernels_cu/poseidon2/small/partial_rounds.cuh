// The partial rounds of Poseidon2 over a 31-bit field, in one thread.
//
// With the sum s of a round, an element after 0 becomes d x + s. Most of them come in pairs x, y
// with the factors d and -d. The sums need only their mean m, and m(t + 1) = d^2 m(t - 1) + s(t).
// So a pair takes one product a round. At either end, x and y are m(t) + d m(t - 1) and
// m(t) - d m(t - 1).
#pragma once

#include "poseidon2/small/addends.cuh"

namespace poseidon2_small {

struct Factors {
  Factor own[WIDTH], squared[WIDTH], half_reciprocal[WIDTH], half;
};

COMPILE_TIME_FN Factors factors() {
  Factors all = {};
  for (int i = 0; i < WIDTH; i++) {
    all.own[i] = factor(diagonal(i));
    all.squared[i] = factor(product(diagonal(i), diagonal(i)));
    all.half_reciprocal[i] = factor(reciprocal(product(2, diagonal(i))));
  }
  all.half = factor(reciprocal(2));
  return all;
}

__constant__ Factors FACTORS = factors();

// Calls single(i) for each element after 0 that has no partner, and pair(i, j) for each pair.
template <int I = 1, class Single, class Pair>
DEVICE_FN void for_passive_elements(Single single, Pair pair) {
  constexpr int J = partner(I);
  if constexpr (J == 0) single(I);
  if constexpr (J > I) pair(I, J);
  if constexpr (I + 1 < WIDTH) for_passive_elements<I + 1>(single, pair);
}

// Takes elements below 35 * 2^32, and leaves them below 2^37 with the next round's constants added.
DEVICE_FN void partial_rounds(Limb (&x)[WIDTH]) {
  auto single = [&](int i) { x[i] = reduced(x[i]); };
  auto into_means = [&](int i, int j) {  // m(t) takes the place of x, and m(t - 1) that of y
    const Limb difference = plus(x[i], to_limb(multiple_of_p(256))) - x[j];
    x[i] = times(reduced(plus(x[i], x[j])), FACTORS.half, 0);
    x[j] = times(reduced(difference), FACTORS.half_reciprocal[i], 0);
  };
  for_passive_elements(single, into_means);
  x[0] = plus(x[0], to_limb(ROUND_ADDENDS.partial[0]));

  // In two rounds, the means of a pair are back in their registers.
#pragma unroll 2
  for (int t = 1; t <= PARTIAL_ROUNDS; t++) {
    u64 singles = 0, means = 0;
    for_passive_elements([&](int i) { singles += low_word(x[i]); },
                         [&](int i, int) { means += low_word(x[i]); });
    const u64 passive = singles + 2 * means;
    const u32 active = rescaled<scale_after_sbox(PARTIAL_SCALE), PARTIAL_SCALE>(sbox(x[0], 0));
    const u32 sum = low_word(reduced(to_limb(passive + active)));
    x[0] = to_limb(passive + ROUND_ADDENDS.partial[t] - active);
    for_passive_elements([&](int i) { x[i] = times(x[i], FACTORS.own[i], sum); },
                         [&](int i, int j) {
                           const Limb next = times(x[j], FACTORS.squared[i], sum);
                           x[j] = x[i], x[i] = next;
                         });
  }

  // As all elements end with a sum of limbs, ptxas keeps them in their pairs of registers.
  auto with_constant = [](Limb y, int i) {
    return plus(y, to_limb(ROUND_ADDENDS.after_partial[i]));
  };
  auto out_of_means = [&](int i, int j) {
    const Limb offset = times(x[j], FACTORS.own[i], 0);
    x[j] = with_constant(x[i], j) - offset, x[i] = plus(with_constant(x[i], i), offset);
  };
  for_passive_elements([&](int i) { x[i] = with_constant(x[i], i); }, out_of_means);
  x[0] = with_constant(x[0], 0);
}

}  // namespace poseidon2_small
