// The digest is what Plonky3's duplex challenger would hand out after it has absorbed the nonce.
#include "poseidon2/small/sponge.cuh"
#include "proof_of_work/search.cuh"
#include "transcript/padding.cuh"

// The seed is the challenger's stored state.
__global__ void __launch_bounds__(SEARCH_THREADS)
    search_small(const BF* seed, u64 mask, u64 limit, u64* smallest) {
  using namespace poseidon2_small;
  const u32 filled = seed[WIDTH].word;
  search<1>(limit, smallest, [&](u64 nonce) {
    Sponge sponge;
    sponge.absorb_elements([&](BF* state, int) {
      UNROLL for (u32 i = 0; i < WIDTH; i++) {
        state[i] = padded(i == filled ? BF{low(nonce)} : seed[i], i, filled + 1);
      }
    });
    return (sponge.digest(RATE - 1).word & mask) == 0;
  });
}
