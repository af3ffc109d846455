// Poseidon2 over a 31-bit field across half a warp, for latency. Lane i of the 16 holds element i.
//
// A transcript permutes thousands of times in a row, so all that counts is the longest chain of
// dependent instructions. In the partial rounds that has only the S-boxes and a subtraction.
#pragma once

#include "poseidon2/small/lane_tables.cuh"

namespace poseidon2_small {

struct CooperativePermutation {
  static constexpr int THREADS = WIDTH;
  const u32 lane = threadIdx.x % THREADS;
  u32 addends[FULL_ROUNDS], factors[LANE_SUMS][TERMS], to_plain;

  // Loading all constants at once makes one wait for memory.
  DEVICE_FN CooperativePermutation() : to_plain(LANE_TABLES.to_plain) {
    UNROLL for (int r = 0; r < FULL_ROUNDS; r++) addends[r] = LANE_TABLES.addends[r][lane];
    UNROLL for (int s = 0; s < LANE_SUMS; s++) {
      UNROLL for (int k = 0; k < TERMS; k++) factors[s][k] = LANE_TABLES.factors[s][k][lane];
    }
  }

  // Takes and returns values between -p and p. The seventh power is three products deep.
  template <int DEGREE = SBOX_DEGREE>
  DEVICE_FN static int sbox(int x) {
    if constexpr (DEGREE == 1)
      return x;
    else
      return signed_product(sbox<DEGREE / 2>(x), sbox<DEGREE - DEGREE / 2>(x));
  }

  // A lane first sums across the blocks of 4. Column j is that sum from j places on in its block.
  DEVICE_FN int external_layer(int x, u32 addend) const {
    long long columns[4] = {2ll * x};
    UNROLL for (int k = 4; k < WIDTH; k += 4) columns[0] += __shfl_xor_sync(FULL_WARP, x, k);
    UNROLL for (int j = 1; j < 4; j++) columns[j] = __shfl_sync(FULL_WARP, columns[0], lane + j, 4);
    return divided((2 * columns[0] + addend) + 3 * columns[1] + (columns[2] + columns[3]));
  }

  // Runs the external layer, the partial rounds, and adds the next round's constant.
  DEVICE_FN int partial_rounds(int own) const {
    u64 sums[LANE_SUMS];
    UNROLL for (int s = 0; s < LANE_SUMS; s++) sums[s] = factors[s][0];
    // A sum below p R has room for two products of values below p, and then stays below 2 p R.
    auto lower = [](u64 sum) { return pack(low(sum), lowered(high(sum))); };
    auto add_term = [&](int k, u32 value) {
      UNROLL for (int s = 0; s < LANE_SUMS; s++) sums[s] =
          mul_add(factors[s][k], value, k % 2 ? lower(sums[s]) : sums[s]);
    };
    auto input_of = [&](int t) {
      const u32 value = raised(signed_montgomery(lower(sums[1 + t / WIDTH])));
      return __shfl_sync(FULL_WARP, value, t % WIDTH, THREADS);
    };

    // Inside the loop, NVRTC 13.0 would make this a branch, and shuffle on both its sides.
    const u32 word = raised(own);
    UNROLL for (int j = 0; j < WIDTH; j++)
        add_term(1 + j, __shfl_sync(FULL_WARP, word, j, THREADS));
    int x = input_of(0);
    UNROLL for (int t = 0; t < PARTIAL_ROUNDS; t++) {
      // The next input is fetched meanwhile. It lacks this S-box's term, whose factor is -1.
      const u32 next = t + 1 < PARTIAL_ROUNDS ? input_of(t + 1) : 0, output = raised(sbox(x));
      x = next - output;
      add_term(1 + WIDTH + t, output);
    }
    return signed_montgomery(lower(sums[0]));
  }

  // Takes this lane's element of the state, and returns it permuted. The whole warp must call it.
  DEVICE_FN BF operator()(BF element) const {
    int x = canonical(element).word;
    UNROLL for (int r = 0; r < FULL_ROUNDS; r++) x =
        sbox(r == FULL_ROUNDS / 2 ? partial_rounds(x) : external_layer(x, addends[r]));
    return {raised(signed_product(external_layer(x, 0), to_plain))};
  }
};

}  // namespace poseidon2_small
