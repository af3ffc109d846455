// The constants of cooperative.cuh, which has one lane for each element. They are made at compile
// time.
//
// Its Montgomery products leave factors of 1 / R on the values. These are never taken out: the
// constants follow each value's "scale", which is the factor that it is held with.
#pragma once

#include "field/small/montgomery.cuh"
#include "poseidon2/small/parameters.cuh"

namespace poseidon2_small {

// But for their S-boxes the partial rounds are linear. So each S-box's input and each result is a
// sum over these terms: 1, the 16 values before the rounds, and the output of each earlier S-box.
constexpr int TERMS = 1 + WIDTH + PARTIAL_ROUNDS;
// Lane i keeps result i in sum 0, and the inputs of the S-boxes i and 16 + i in further sums.
constexpr int LANE_SUMS = 1 + (PARTIAL_ROUNDS + WIDTH - 1) / WIDTH;

struct LaneTables {
  u32 addends[FULL_ROUNDS][WIDTH];
  u32 factors[LANE_SUMS][TERMS][WIDTH];  // times R
  u32 to_plain;                          // takes the scale off the result
};

COMPILE_TIME_FN LaneTables lane_tables() {
  constexpr int HALF = FULL_ROUNDS / 2;
  constexpr u32 all[FULL_ROUNDS * WIDTH + PARTIAL_ROUNDS] = {POSEIDON2_ROUND_CONSTANTS};
  constexpr u32 R = to_montgomery(1), OVER_R = reciprocal(R), M4[4] = {2, 3, 1, 1};
  constexpr u32 diagonals[WIDTH] = {POSEIDON2_DIAGONAL};
  const u32 *partial = all + HALF * WIDTH, *second_half = partial + PARTIAL_ROUNDS;
  auto after_sbox = [](u32 s) { return product(power_of(product(s, OVER_R), SBOX_DEGREE), R); };

  LaneTables tables = {};
  u32 scale = 1;
  for (int r = 0; r < HALF; r++) {
    for (int i = 0; i < WIDTH; i++) tables.addends[r][i] = product(all[r * WIDTH + i], scale);
    scale = after_sbox(product(scale, OVER_R));
  }

  u32 state[WIDTH][TERMS] = {};  // each element as its factors, from the external layer on
  const u32 unscale = reciprocal(scale);
  for (int i = 0; i < WIDTH; i++)
    for (int j = 0; j < WIDTH; j++)
      state[i][1 + j] = product(M4[(WIDTH + j - i) % 4] << (i / 4 == j / 4), unscale);
  scale = 1;
  for (int t = 0; t < PARTIAL_ROUNDS; t++) {
    const int own = 1 + WIDTH + t;
    state[0][0] = (state[0][0] + partial[t]) % P;
    for (int k = 0; k < own; k++) {
      tables.factors[1 + t / WIDTH][k][t % WIDTH] = product(state[0][k], product(scale, R));
      state[0][k] = 0;
    }
    state[0][own] = reciprocal(scale = after_sbox(scale));
    for (int k = 0; k <= own; k++) {
      u64 sum = 0;
      for (int i = 0; i < WIDTH; i++) sum += state[i][k];
      for (int i = 0; i < WIDTH; i++) state[i][k] = (sum + (u64)diagonals[i] * state[i][k]) % P;
    }
  }
  for (int i = 0; i < WIDTH; i++) {
    state[i][0] = (state[i][0] + second_half[i]) % P;
    for (int k = 0; k < TERMS; k++) tables.factors[0][k][i] = product(state[i][k], R);
  }

  scale = after_sbox(1);
  for (int r = 1; r < HALF; r++) {
    for (int i = 0; i < WIDTH; i++)
      tables.addends[HALF + r][i] = product(second_half[r * WIDTH + i], scale);
    scale = after_sbox(product(scale, OVER_R));
  }
  tables.to_plain = product(reciprocal(scale), product(R, R));
  return tables;
}

// These are in global memory, since constant memory would serve the lanes' words one by one.
__device__ const LaneTables LANE_TABLES = lane_tables();

}  // namespace poseidon2_small
