"""Our proofs of AIRs are Plonky3's, and each side's verifier accepts the other's hiding ones."""

import json

import pytest

from boojum_gpu.air import (
    Air,
    PreprocessedKey,
    StarkConfig,
    VerificationError,
    WitnessError,
    prove,
    verify,
)
from tests.conftest import BACKEND
from tests.plonky3 import recorded, rust
from tests.plonky3.airs import random_case

RECORDED = recorded.load()
# Each compiles kernels of its own.
SEEDS = range(100, 104 if BACKEND == "host" else 112)


def in_both_formats(proof):
    return proof.to_bytes("json"), proof.to_bytes("postcard")


@pytest.mark.parametrize(("seed", "is_batch"), recorded.PLAIN)
def test_a_proof_has_the_recorded_bytes(seed, is_batch):
    case = random_case(seed, is_batch)
    case.verify(proof := case.prove())
    expected = RECORDED["plain"][recorded.name_of(seed, is_batch)]
    assert recorded.digests(*in_both_formats(proof)) == expected


@pytest.mark.parametrize(("seed", "is_batch"), recorded.HIDING)
def test_a_recorded_hiding_proof_verifies_with_its_key_and_the_airs_that_rust_wrote(seed, is_batch):
    files = RECORDED["hiding"][recorded.name_of(seed, is_batch)]
    airs = [Air.from_bytes(text.encode()) for text in files["airs"]]
    case = random_case(seed, is_batch, hiding=True)._replace(airs=airs)
    proof = case.proof_type.from_bytes(data := bytes.fromhex(files["postcard"]))
    assert proof.to_bytes("postcard") == data
    case.verify(proof, key=PreprocessedKey.from_json(files["key"]))
    with pytest.raises(VerificationError, match="pass its key"):
        case.verify(proof)


@pytest.mark.slow
@rust.needs(rust.STARK)
@pytest.mark.parametrize("is_batch", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_beside_rust(seed, is_batch):
    case = random_case(seed, is_batch)
    answer = rust.ask(case, proves=True)
    expected = answer["json"].encode(), bytes.fromhex(answer["postcard"])
    assert recorded.digests(*in_both_formats(case.prove())) == recorded.digests(*expected)
    assert case.key() == answer.get("commitment")

    loaded = case._replace(airs=[Air.from_bytes(text.encode()) for text in answer["airs"]])
    loaded.verify(case.proof_type.from_bytes(expected[0]))


@pytest.mark.slow
@rust.needs(rust.STARK)
@pytest.mark.parametrize("is_batch", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_hiding_beside_rust(seed, is_batch):
    case = random_case(seed, is_batch, hiding=True)
    answer = rust.ask(case, [case.prove().to_json()], case.key(), proves=True)
    assert answer["verdicts"] == [True]
    key = PreprocessedKey.from_json(answer["commitment"]) if "commitment" in answer else None
    case.verify(case.proof_type.from_json(json.loads(answer["json"])), key=key)


@pytest.mark.slow
@rust.needs(rust.HASH_AIRS)
@pytest.mark.parametrize(("name", "width"), [("keccak", 2633), ("poseidon2", 164)])
def test_the_airs_of_plonky3(name, width, tmp_path):
    made = rust.HashAir(name, 5, tmp_path)
    config = StarkConfig(made.air.field, hiding=False)
    proof = prove(config, made.air, made.trace)
    assert (made.air.width, proof == made.prove()[1]) == (width, True)
    verify(config, made.air, proof)
    made.verify(proof)
    made.trace[9, 100] += 2
    with pytest.raises(WitnessError, match=r"row [89]: it reads"):
        prove(config, made.air, made.trace)
