// The Merkle tree kernels with Poseidon2 over BN254.
#include "bn254/sponge.cuh"
#include "merkle/hash.cuh"
