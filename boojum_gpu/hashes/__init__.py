"""Hashers for Merkle trees, transcripts and proofs of work, and the suites that join them.

Each has a side on the device for provers, and one on the host for verifiers, which needs neither a
device nor a compiler.
"""

from boojum_gpu.hashes._hashers import (
    POSEIDON,
    POSEIDON2,
    POSEIDON2_BABYBEAR,
    POSEIDON2_BN254,
    POSEIDON2_KOALABEAR,
    Hasher,
    as_hasher,
)
from boojum_gpu.hashes._merkle import gather_rows
from boojum_gpu.hashes._random import Randomness
from boojum_gpu.hashes._suites import BN254, GOLDILOCKS, SUITES, Suite
from boojum_gpu.hashes._transcript import Transcript
from boojum_gpu.hashes._work import BLAKE2S_WORK, POSEIDON2_BN254_WORK, ProofOfWork
from cudart_py.library import name_publicly

__all__ = [
    "BLAKE2S_WORK",
    "BN254",
    "GOLDILOCKS",
    "POSEIDON",
    "POSEIDON2",
    "POSEIDON2_BABYBEAR",
    "POSEIDON2_BN254",
    "POSEIDON2_BN254_WORK",
    "POSEIDON2_KOALABEAR",
    "SUITES",
    "Hasher",
    "ProofOfWork",
    "Randomness",
    "Suite",
    "Transcript",
    "as_hasher",
    "gather_rows",
]
name_publicly(__name__)
