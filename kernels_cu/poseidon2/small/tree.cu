// The Merkle tree kernels with Poseidon2 over a 31-bit field.
#include "merkle/hash.cuh"
#include "poseidon2/small/cooperative.cuh"
#include "poseidon2/small/sponge.cuh"
