// Poseidon2 of width 16 over a 31-bit field, as Plonky3 defines it.
//
// The external matrix has 4 x 4 blocks, 2 M4 on the diagonal and M4 elsewhere, and M4 is the
// circulant matrix of (2 3 1 1). The internal one replaces each element x by the sum of all
// elements plus d x, where d is -2 for element 0.
//
// boojum_gpu/hashes/_small.py defines the macros POSEIDON2_* ahead of this file.
#pragma once

#include "field/field.cuh"

namespace poseidon2_small {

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

COMPILE_TIME_FN u32 product(u64 a, u64 b) { return a % P * (b % P) % P; }

COMPILE_TIME_FN u32 reciprocal(u32 x) {
  u32 result = 1;
  for (u32 exponent = P - 2; exponent; exponent /= 2, x = product(x, x))
    if (exponent % 2) result = product(result, x);
  return result;
}

// The round constants, each at the place where adding it costs least.
struct Addends {
  // Those of a full round are moved back through the external layer before it, and so are added to
  // the input or by the last product of an S-box. The rounds 3 and 7 have no such round after them.
  u32 input[WIDTH], full[FULL_ROUNDS][WIDTH];
  // These are for element 0, and have 2 p more from the second on, to cover a subtraction.
  u64 partial[PARTIAL_ROUNDS + 1];
  u32 after_partial[WIDTH];
};

// The inverse of the external matrix has the blocks (4 or -1) / 5 times the inverse of M4, which is
// the circulant matrix of (-4 3 -11 17) / 35.
COMPILE_TIME_FN void move_back(const u32* constants, u32* moved) {
  constexpr int ROW[4] = {-4, 3, -11, 17};
  constexpr u32 SCALE = reciprocal(5 * 35);
  for (int i = 0; i < WIDTH; i++) {
    long long sum = 256ll * P;
    for (int j = 0; j < WIDTH; j++)
      sum += (i / 4 == j / 4 ? 4ll : -1ll) * ROW[(WIDTH + j - i) % 4] * constants[j];
    moved[i] = product(sum, SCALE);
  }
}

COMPILE_TIME_FN Addends addends() {
  constexpr int HALF = FULL_ROUNDS / 2;
  constexpr u32 all[FULL_ROUNDS * WIDTH + PARTIAL_ROUNDS] = {POSEIDON2_ROUND_CONSTANTS};
  const u32 *partial = all + HALF * WIDTH, *second_half = partial + PARTIAL_ROUNDS;
  Addends placed = {};
  move_back(all, placed.input);
  for (int r = 1; r < HALF; r++) {
    move_back(all + r * WIDTH, placed.full[r - 1]);
    move_back(second_half + r * WIDTH, placed.full[HALF + r - 1]);
  }
  for (int t = 0; t <= PARTIAL_ROUNDS; t++) placed.partial[t] = partial[t] + (t ? 2ull * P : 0);
  for (int i = 1; i < WIDTH; i++) placed.after_partial[i] = second_half[i];
  return placed;
}

constexpr Addends ADDENDS = addends();
__constant__ Addends ROUND_ADDENDS = ADDENDS;

}  // namespace poseidon2_small
