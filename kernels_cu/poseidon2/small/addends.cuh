// Places the round constants of Poseidon2 over a 31-bit field, at compile time.
#pragma once

#include "poseidon2/small/products.cuh"

namespace poseidon2_small {

// The kernels hold the state times this factor, after so many full rounds. The linear layers keep
// any factor, so only the constants have to follow it.
COMPILE_TIME_FN u32 scale(int full_rounds) {
  return full_rounds ? scale_after_sbox(scale(full_rounds - 1)) : 1;
}

// The round constants, each at the place where adding it costs least.
struct Addends {
  // Those of a full round are moved back through the external layer before it, and so are added to
  // the input or by the last product of an S-box. The rounds 3 and 7 have no such round after them.
  u32 input[WIDTH], full[FULL_ROUNDS][WIDTH];
  // These are for element 0 in each partial round, and for all after the last. They have 2 p more,
  // which covers a subtraction before them.
  u64 partial[PARTIAL_ROUNDS + 1], after_partial[WIDTH];
};

// The inverse of the external matrix has the blocks (4 or -1) / 5 times the inverse of M4, which is
// the circulant matrix of (-4 3 -11 17) / 35.
COMPILE_TIME_FN void move_back(const u32* constants, int round, u32* moved) {
  constexpr int ROW[4] = {-4, 3, -11, 17};
  const u32 multiplier = product(reciprocal(5 * 35), scale(round));
  for (int i = 0; i < WIDTH; i++) {
    long long sum = 256ll * P;
    for (int j = 0; j < WIDTH; j++)
      sum += (i / 4 == j / 4 ? 4ll : -1ll) * ROW[(WIDTH + j - i) % 4] * constants[j];
    moved[i] = product(sum, multiplier);
  }
}

COMPILE_TIME_FN Addends addends() {
  constexpr int HALF = FULL_ROUNDS / 2;
  constexpr u32 all[FULL_ROUNDS * WIDTH + PARTIAL_ROUNDS] = {POSEIDON2_ROUND_CONSTANTS};
  const u32 *partial = all + HALF * WIDTH, *second_half = partial + PARTIAL_ROUNDS;
  Addends placed = {};
  move_back(all, 0, placed.input);
  for (int r = 1; r < HALF; r++) {
    move_back(all + r * WIDTH, r, placed.full[r - 1]);
    move_back(second_half + r * WIDTH, HALF + r, placed.full[HALF + r - 1]);
  }
  auto place = [](u32 constant) { return product(constant, scale(HALF)) + 2ull * P; };
  for (int t = 0; t < PARTIAL_ROUNDS; t++) placed.partial[t] = place(partial[t]);
  placed.partial[PARTIAL_ROUNDS] = place(0);
  for (int i = 0; i < WIDTH; i++) placed.after_partial[i] = place(second_half[i]);
  return placed;
}

constexpr u32 PARTIAL_SCALE = scale(FULL_ROUNDS / 2), OUTPUT_SCALE = scale(FULL_ROUNDS);
__constant__ Addends ROUND_ADDENDS = addends();

// Returns the plain value of an element after the last layer, nearly reduced.
DEVICE_FN BF to_output(Limb x) { return {rescaled<OUTPUT_SCALE, 1>(low_word(reduced(x)))}; }

}  // namespace poseidon2_small
