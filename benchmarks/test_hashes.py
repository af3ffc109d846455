from benchmarks.support import ON_GPU, random_elements, row
from benchmarks.test_commitment import row_of
from boojum_gpu import Fr
from boojum_gpu.blake2s import blake2s_pow
from boojum_gpu.poseidon import Poseidon, build_merkle_tree_leaves
from boojum_gpu.poseidon2 import BNHasher
from cudart_py import DeviceAllocation, u8, u64
from tests import reference, reference_bn254
from tests.boojum_gpu.test_proof_of_work import NONE, blake2s_digest, smallest

ROWS, COLUMNS = (2**18, 64) if ON_GPU else (2**6, 8)


@row("bn254")
def test_bn254_leaves(prepare, time_on_device):
    values, results = random_elements(COLUMNS * ROWS), DeviceAllocation.alloc(Fr, ROWS)
    call = prepare(BNHasher.compute_leaf_hashes, values, results, 0, False, False)
    wanted = reference_bn254.digest(row_of(values, ROWS, -1))
    assert reference_bn254.from_words(results[-1].to_numpy()) == [wanted]
    time_on_device(call)


@row("poseidon")
def test_leaves_of_the_first_poseidon(time_on_device):
    values, results = random_elements(COLUMNS * ROWS), random_elements(4 * ROWS)
    build_merkle_tree_leaves(Poseidon, values, results, 0, False, False)
    wanted = reference.digest(row_of(values, ROWS, -1), reference.poseidon)
    assert row_of(results, ROWS, -1) == wanted
    time_on_device(lambda: build_merkle_tree_leaves(Poseidon, values, results, 0, False, False))


@row("blake2s")
def test_blake2s_without_a_hit(prepare, time_on_device):
    """boojum-cuda tests at most 32 bits, so one seed in eight has a hit."""
    result, nonces = DeviceAllocation.alloc(u64, 1), 2**29 if ON_GPU else 2**14
    for seed in random_elements(320, u8).chunks(32):
        blake2s_pow(seed, 32, nonces, result)
        if result.to_numpy() == NONE:
            break
    nonce = smallest(blake2s_digest, seed.to_numpy(), 12)
    prepare(blake2s_pow, seed, 12, nonce + 1, result)
    assert result.to_numpy() == nonce
    time_on_device(prepare(blake2s_pow, seed, 32, nonces, result))
    assert result.to_numpy() == NONE
