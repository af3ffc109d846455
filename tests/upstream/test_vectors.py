"""Our values against the known answers of CPU boojum, which `make vectors` writes."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from boojum_gpu import BF, VEF, DeviceMatrix, Fr, domain_generator_for_size, ops_simple, poseidon
from boojum_gpu.gates import Gate, GateEvaluationParams, evaluate_gate
from boojum_gpu.hashes import BN254, POSEIDON2_BN254, Transcript
from boojum_gpu.ntt import batch_ntt_in_place
from boojum_gpu.ops_complex import bit_reverse_in_place
from boojum_gpu.poseidon2 import BNHasher
from cudart_py import DeviceAllocation
from tests.reference import Ext, P
from tests.reference_bn254 import from_words
from tests.support import canaries, to_device

KNOWN = json.loads(Path(__file__).with_name("vectors.json").read_text())
LENGTHS = [1, 5, 6, 8, 12, 19]


def words(count):
    def step(x, _):
        return (x * 6364136223846793005 + 1442695040888963407) % 2**64

    return np.array(
        [0, 1, P - 1, *itertools.accumulate(range(count), step, initial=2**63)][:count], "u8"
    )


@pytest.mark.parametrize(
    ("name", "dtype", "values"),
    [("base", BF, words(10)[None]), ("extension", VEF, words(12).reshape(6, 2).T)],
)
def test_arithmetic(name, dtype, values):
    x, y = (to_device(part.squeeze(), dtype) for part in (values[:, :-1], values[:, 1:]))
    results = [DeviceAllocation.alloc(dtype, len(x)) for _ in range(4)]
    for operation, result in zip(
        (ops_simple.add, ops_simple.sub, ops_simple.mul), results, strict=False
    ):
        operation(x, y, result)
    ops_simple.inv(x, results[3])
    assert np.stack([result.to_numpy().T for result in results], 1).ravel().tolist() == KNOWN[name]


def test_roots_of_unity():
    assert [domain_generator_for_size(1 << bits) for bits in (1, 12, 30, 32)] == KNOWN["roots"]


@pytest.mark.parametrize("hasher", [poseidon.Poseidon, poseidon.Poseidon2])
def test_goldilocks_hashes(hasher):
    digests, tree = canaries(4 * len(LENGTHS)), canaries(64)
    for length, digest in zip(LENGTHS, digests.chunks(4), strict=True):
        poseidon.build_merkle_tree_leaves(hasher, to_device(words(length)), digest, 0, False, False)
    poseidon.build_merkle_tree(hasher, to_device(words(40).reshape(8, 5).T), tree, 0, None, 4)
    assert [*digests.to_numpy(), *tree[-8:-4].to_numpy()] == KNOWN[hasher.__name__.lower()]


def test_the_bn254_hash():
    digests, tree = DeviceAllocation.alloc(Fr, len(LENGTHS)), DeviceAllocation.alloc(Fr, 16)
    for length, digest in zip(LENGTHS, digests.chunks(1), strict=True):
        BNHasher.compute_leaf_hashes(to_device(words(length)), digest, 0, False, False)
    BNHasher.build_merkle_tree(to_device(words(40).reshape(8, 5).T), tree, 0, None, 4)
    assert from_words([*digests.to_numpy(), *tree[-2].to_numpy()]) == [
        int(x, 16) for x in KNOWN["bn254"]
    ]


def test_transforms():
    results = []
    for log_extension, inverse in itertools.product((0, 1), (False, True)):
        data = to_device(words(32))
        batch_ntt_in_place(data, 5, 1, 0, 32, False, inverse, log_extension, 0)
        if inverse:
            bit_reverse_in_place(data)
        results += data.to_numpy().tolist()
    assert results == KNOWN["transforms"]


@pytest.mark.parametrize("make", [Transcript, Transcript.on_device])
def test_the_transcript(make):
    transcript, challenges = make(), []
    for put, get in (3, 2), (8, 9), (7, 1), (0, 8):
        transcript.absorb(words(put) % np.uint64(P))
        challenges += [transcript.squeeze() for _ in range(get)]
    assert challenges == KNOWN["transcript"]


@pytest.mark.parametrize("make", [BN254.transcript, BN254.transcript_on_device])
def test_the_bn254_transcript(make):
    digests = [
        [int(x, 16) >> shift & 2**64 - 1 for shift in range(0, 256, 64)] for x in KNOWN["bn254"]
    ]
    transcript = make()
    challenges = [transcript.squeeze()]
    steps = (1, 1, 1, 2), (2, 2, 4, 7), (3, 3, 6, 6), (5, 1, 2, 13), (7, 4, 3, 1), (6, 2, 5, 3)
    for before, cap, after, get in steps:
        transcript.absorb(words(3 + before)[3:])
        transcript.absorb_cap(digests[:cap], POSEIDON2_BN254)
        transcript.absorb(words(after))
        transcript.absorb(words(3 + after)[3:])
        challenges += [transcript.squeeze() for _ in range(get)]
    assert challenges == KNOWN["bn254 transcript"]


@pytest.mark.parametrize("id", range(28))
def test_gates(id):
    gate, (degree, *terms) = Gate.supported_types()[id], KNOWN["gates"][id]
    v, w, c = np.split(words(215)[3:], [130, 208])
    columns = v[: gate.variables], w[: gate.witnesses], c[: gate.constants]
    assert (gate.degree, gate.evaluate(*columns)) == (degree, terms)
    alpha, quotient = (DeviceAllocation.from_host(VEF, [pair]) for pair in ((3, 5), (0, 0)))
    matrices = (DeviceMatrix(to_device(kind), 1) for kind in (v, w, c))
    evaluate_gate(GateEvaluationParams(id, 0, 0, 1, *[0] * 6), *matrices, alpha, quotient, 0)
    assert (
        quotient.to_numpy().ravel().tolist()
        == sum(Ext([3, 5]) ** i * t for i, t in enumerate(terms)).coeffs
    )
