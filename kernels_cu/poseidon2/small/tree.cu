// The Merkle tree kernels with Poseidon2 over a 31-bit field.
//
// They keep the default of 4 resident blocks. With 5, BabyBear's leaves take twice the time on an
// H100.
#include "merkle/hash.cuh"
#include "poseidon2/small/cooperative.cuh"
#include "poseidon2/small/sponge.cuh"
