// Hashes a layer of few nodes, with a block of one warp for each.
#include "bn254/cooperative.cuh"

__global__ void __launch_bounds__(32) hash_nodes_by_warps(const Fr* children, Fr* results) {
  __shared__ bn254::CooperativePermutation::Shared shared;
  const bn254::CooperativePermutation permute(shared, true);
  Fr state[3] = {children[2 * blockIdx.x], children[2 * blockIdx.x + 1], Fr{}};
  permute(state);
  if (threadIdx.x == 0) results[blockIdx.x] = canonical(state[0]);
}
