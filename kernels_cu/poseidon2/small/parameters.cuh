// Poseidon2 of width 16 over a 31-bit field, as Plonky3 defines it.
//
// The external matrix has 4 x 4 blocks, 2 M4 on the diagonal and M4 elsewhere, and M4 is the
// circulant matrix of (2 3 1 1). The internal one replaces each element x by the sum of all
// elements plus d x, where d is -2 for element 0.
//
// boojum_gpu/hashes/_small.py defines the macros POSEIDON2_* ahead of this file.
#pragma once

#include "field/small/constants.cuh"

namespace poseidon2_small {

using namespace constants;

constexpr int WIDTH = 16, RATE = 8, FULL_ROUNDS = 8;
constexpr int PARTIAL_ROUNDS = POSEIDON2_PARTIAL_ROUNDS, SBOX_DEGREE = POSEIDON2_SBOX_DEGREE;
static_assert(SBOX_DEGREE >= 3 && SBOX_DEGREE % 2 == 1);

COMPILE_TIME_FN u32 diagonal(int element) {
  constexpr u32 all[WIDTH] = {POSEIDON2_DIAGONAL};
  return all[element];
}
static_assert(diagonal(0) == P - 2);

// Returns the element after 0 whose d is the negative of this one's, or 0 if there is none.
COMPILE_TIME_FN int partner(int element) {
  for (int other = 1; other < WIDTH; other++)
    if (diagonal(other) + diagonal(element) == P) return other;
  return 0;
}

}  // namespace poseidon2_small
