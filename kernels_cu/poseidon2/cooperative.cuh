// The Poseidon2 permutation across half a warp, for latency: it takes about a third of the time of
// one thread's, and is used where there are too few hashes to fill the GPU.
//
// Lane i of the 16 holds element i of the state, and the last four hold nothing. Sums are 96-bit
// integers, which stay below 2^80.
#pragma once

#include "field/field.cuh"
#include "poseidon2/parameters.cuh"

namespace poseidon2 {

// These are in global memory, since constant memory would serve the lanes' words one by one.
__device__ const RoundConstants CONSTANTS_BY_LANE = ROUND_CONSTANTS;
__constant__ RoundConstants CONSTANTS_FOR_ALL = ROUND_CONSTANTS;

struct CooperativePermutation {
  static constexpr int THREADS = 16;
  const u32 lane = threadIdx.x % THREADS;
  const bool has_element = lane < WIDTH;

  DEVICE_FN static Int96 plus_partner(Int96 x, u32 distance) {
    return x + Int96{__shfl_xor_sync(FULL_WARP, x.w0, distance),
                     __shfl_xor_sync(FULL_WARP, x.w1, distance),
                     __shfl_xor_sync(FULL_WARP, x.w2, distance)};
  }

  DEVICE_FN Int96 full_constant(int round) const {
    return widen({has_element && round < FULL_ROUNDS ? CONSTANTS_BY_LANE.full[round][lane] : 0});
  }

  DEVICE_FN Int96 external_layer(BF x) const {
    // These are the rows of M4, with one hexadecimal digit for each entry, first entry lowest.
    const u32 row = has_element ? 0x6411'7531'1164'3175ull >> 16 * (lane % 4) : 0;
    u64 lows = 0, highs = 0;
    UNROLL for (int j = 0; j < 4; j++) {
      const u64 other = __shfl_sync(FULL_WARP, x.word, j, 4);
      lows = mul_add(row >> 4 * j & 15, low(other), lows);
      highs = mul_add(row >> 4 * j & 15, high(other), highs);
    }
    const Int96 block = widen({lows}) + Int96{0, low(highs), high(highs)};
    return block + plus_partner(plus_partner(block, 4), 8);
  }

  // Every thread follows element 0 itself, so the sum of the others is taken beside its S-box.
  DEVICE_FN BF partial_rounds(BF x) const {
    constexpr PerElement shifts = DIAGONAL_SHIFTS;
    u32 shift = 0;
    UNROLL for (int i = 1; i < WIDTH; i++) shift = lane == i ? shifts.of[i] : shift;
    const bool is_passive = has_element && lane > 0;
    Int96 first = widen({__shfl_sync(FULL_WARP, x.word, 0, THREADS)});
    ROLLED for (int t = 0; t < PARTIAL_ROUNDS; t++) {
      const Int96 passive = widen(is_passive ? x : BF{0});
      Int96 sum = passive;
      UNROLL for (u32 distance = 1; distance < THREADS; distance *= 2) {
        sum = plus_partner(sum, distance);
      }
      first = widen(poseidon::sbox(reduce(first + widen({CONSTANTS_FOR_ALL.partial[t]}))));
      sum = sum + first;
      first = sum + (first << shifts.of[0]);
      x = reduce(sum + (passive << shift));
    }
    return is_passive ? x : reduce(first);
  }

  // Takes this lane's element of the state, and returns it permuted. The whole warp must call it.
  DEVICE_FN BF operator()(BF x) const {
    Int96 constant = full_constant(0), state = external_layer(x);
    ROLLED for (int r = 0; r < FULL_ROUNDS; r++) {
      const Int96 next_constant = full_constant(r + 1);  // a round early, to hide the load
      if (r == FULL_ROUNDS / 2) state = widen(partial_rounds(reduce(state)));
      state = external_layer(poseidon::sbox(reduce(state + constant)));
      constant = next_constant;
    }
    return reduce(state);
  }
};

}  // namespace poseidon2
