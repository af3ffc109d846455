// Poseidon2 over a 31-bit field across half a warp, for latency. Lane i of the 16 holds element i.
#pragma once

#include "poseidon2/small/partial_rounds.cuh"

namespace poseidon2_small {

// These are in global memory, since constant memory would serve the lanes' words one by one.
__device__ const Addends ADDENDS_BY_LANE = ADDENDS;

// On an H100, unrolled rounds save 16 to 20% once their code is in the cache. That suits a
// transcript's long messages more than a few layers of a tree.
template <bool IS_UNROLLED>
struct Cooperative {
  static constexpr int THREADS = WIDTH;
  const u32 lane = threadIdx.x % THREADS;

  // A lane first sums across the blocks of 4. Column j is that sum from j places on in its block.
  DEVICE_FN Limb external_layer(u32 word) const {
    u64 sum = 2ull * word;
    UNROLL for (int k = 4; k < WIDTH; k += 4) sum += __shfl_xor_sync(FULL_WARP, word, k);
    Limb columns[4];
    columns[0] = to_limb(sum);
    UNROLL for (int j = 1; j < 4; j++) columns[j] = __shfl_sync(FULL_WARP, columns[0], lane + j, 4);
    const Limb twice = plus(columns[0], columns[1]), once = plus(columns[1], columns[2]);
    return plus(shift_add(twice, 1, once), columns[3]);
  }

  // Every thread runs them on the whole state, since a round takes less than a sum across lanes.
  DEVICE_FN Limb all_partial_rounds(Limb own) const {
    Limb x[WIDTH];
    UNROLL for (int i = 0; i < WIDTH; i++) x[i] = __shfl_sync(FULL_WARP, own, i, THREADS);
    partial_rounds<IS_UNROLLED>(x);
    UNROLL for (int i = WIDTH - 1; i >= 0; i--) own = lane == i ? x[i] : own;
    return own;
  }

  // Takes this lane's element of the state, and returns it permuted. The whole warp must call it.
  DEVICE_FN BF operator()(BF element) const {
    Limb x = external_layer(lowered(element.word) + ADDENDS_BY_LANE.input[lane]);
    u32 addend = ADDENDS_BY_LANE.full[0][lane];
#pragma unroll(IS_UNROLLED ? FULL_ROUNDS : 1)
    for (int r = 0; r < FULL_ROUNDS; r++) {
      const u32 next = ADDENDS_BY_LANE.full[(r + 1) % FULL_ROUNDS][lane];  // early, to hide it
      if (r == FULL_ROUNDS / 2) x = all_partial_rounds(x);
      x = external_layer(sbox(x, addend));
      addend = next;
    }
    return to_output(x);
  }
};

typedef Cooperative<false> CooperativePermutation;

}  // namespace poseidon2_small
