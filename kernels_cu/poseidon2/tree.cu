// The Merkle tree kernels with Poseidon2 over Goldilocks.
#include "merkle/hash.cuh"
#include "poseidon2/cooperative.cuh"
#include "poseidon2/sponge.cuh"

// On an H200, a cap of 96 registers gains 1% with FP64 limbs, and costs 1% with integer ones.
template <>
constexpr int HASH_RESIDENT_BLOCKS<poseidon2::Sponge> = HAS_FAST_FP64 ? 5 : 4;
