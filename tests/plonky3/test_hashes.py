"""Poseidon2, its sponge, its compression and the challenger give what Plonky3 has recorded."""

import hashlib

import numpy as np
import pytest

from boojum_gpu.air._v0_8.keccak import keccak_256
from boojum_gpu.hashes import Transcript, _small, as_hasher
from cudart_py import DeviceAllocation
from tests import reference_plonky3
from tests.plonky3.vectors import VECTORS
from tests.support import to_device


def test_the_permutation(field):
    cases = VECTORS[field.NAME]["permutation"]
    inputs, outputs = ([case[side] for case in cases] for side in ("input", "output"))
    permutation = _small.permutation(field)
    assert [*map(permutation.one, inputs)] == outputs
    assert permutation.many(np.array(inputs * 2, np.uint32).T).T.tolist() == outputs * 2
    assert [reference_plonky3.permute(state, field.ORDER) for state in inputs] == outputs


def test_the_sponge(field):
    hasher, digest = as_hasher(None, field), DeviceAllocation.alloc(field, 8)
    for case in VECTORS[field.NAME]["sponge"]:
        message = np.array(case["input"], np.uint32)
        hasher.leaves(to_device(message, field), digest)
        assert digest.to_numpy().tolist() == case["output"]
        assert hasher.hash_leaves([message[None]])[0].tolist() == [case["output"]]
        assert reference_plonky3.digest(case["input"], field.ORDER) == case["output"]


def test_the_compression(field):
    hasher, parent = as_hasher(None, field), DeviceAllocation.alloc(field, 8)
    for case in VECTORS[field.NAME]["compression"]:
        pair = np.array([case["left"], case["right"]], np.uint32)
        assert hasher.hash_nodes(pair[:1], pair[1:]).tolist() == [case["output"]]
        hasher.nodes(to_device(pair.T.ravel(), field), parent)
        hasher.join(left := to_device(pair[0], field), to_device(pair[1], field))
        assert parent.to_numpy().tolist() == left.to_numpy().tolist() == case["output"]


@pytest.mark.parametrize("make", [Transcript, Transcript.on_device], ids=["host", "device"])
def test_the_challenger(field, make):
    transcript = make(field=field)
    for step in VECTORS[field.NAME]["challenger"]:
        match step["op"]:
            case "observe":
                transcript.absorb(step["values"])
            case "sample":
                assert transcript.squeeze().words == (step["result"],)
            case "sample_extension":
                assert [*transcript.challenge().words] == step["result"]
            case "sample_bits":
                assert transcript.query_indexes(1, 2 ** step["bits"]) == [step["result"]]
            case "grind":
                assert transcript.grind(step["bits"]) == step["witness"]
            case op:
                assert op == "check_witness"
                # For 0 bits Plonky3's verifier, not its challenger, refuses any witness but 0.
                wanted = step["result"] and bool(step["bits"] or not step["witness"])
                assert transcript.check_work(step["bits"], step["witness"]) == wanted


@pytest.mark.parametrize("length", [0, 1, 134, 135, 136, 137, 500])
def test_the_keccak_of_the_seeds_is_sha3_but_for_its_padding(length, rng):
    message = rng.bytes(length)
    assert keccak_256(message, suffix=6) == hashlib.sha3_256(message).digest()
