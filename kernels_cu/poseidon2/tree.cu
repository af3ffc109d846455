// The Merkle tree kernels with Poseidon2 over Goldilocks.
#include "merkle/hash.cuh"
#include "poseidon2/cooperative.cuh"
#include "poseidon2/sponge.cuh"
