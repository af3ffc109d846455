import dataclasses
import json
import pickle

import numpy as np
import pytest

from boojum_gpu import ExtensionField
from boojum_gpu.prover import FormatError, GateSet, Proof, VerificationError, verify
from boojum_gpu.prover._stages import fri
from boojum_gpu.prover._stages import prove as stages
from tests.boojum_gpu.prover import circuits
from tests.boojum_gpu.prover.mutations import changed, one_of_each_kind, places, plus_one
from tests.reference import P

REAL = {"compression_2": 80, "compression_4": 80, "scheduler_recursive": 100}
QUERIES = "queries_per_fri_repetition"


@pytest.fixture(params=REAL)
def real(request, real_data):
    texts = (
        real_data / f"proofs/{request.param}{end}.json" for end in ("_proof", "_vk", ".expected")
    )
    proof, vk, expected = (json.loads(path.read_text()) for path in texts)
    return proof, vk, expected["circuit"], REAL[request.param]


def failed_check(*args):
    with pytest.raises(VerificationError) as caught:
        verify(*args)
    assert caught.value.check in str(caught.value)
    return caught.value.check


def test_real_proofs_are_accepted_and_written_back_as_they_were(real):
    verify(*real)
    assert Proof.from_json(real[0]).to_json() == real[0].get("SchedulerCircuit", real[0])


def test_real_proofs_are_rejected_after_a_change_to_any_kind_of_value(real):
    proof, vk, gates, level = real
    # Within a query's worth of bits, a higher claim is still true.
    paths = [path for path in one_of_each_kind(proof, int) if path[-1] != "security_level"]
    assert len(paths) >= 23
    for path in paths:
        failed_check(changed(proof, path, plus_one), vk, gates, level)
    cap = next(path for path in one_of_each_kind(vk, int) if "setup_merkle_tree_cap" in path)
    assert failed_check(proof, changed(vk, cap, plus_one), gates, level) == "constraints"


def test_real_proofs_are_rejected_without_their_queries(real):
    proof, *rest = real
    path = next(path for path in one_of_each_kind(proof, list) if path[-1] == QUERIES)
    for kept in 0, 1, -1:
        fewer = changed(proof, path, lambda queries, kept=kept: queries[:kept])
        assert failed_check(fewer, *rest) == "number of queries"


def test_every_word_of_a_proof_counts(files):
    proof, vk, gates = files
    paths = [path for path, part in places(proof) if type(part) is int]
    for path in paths[::7] + one_of_each_kind(proof, int):
        failed_check(changed(proof, path, plus_one), vk, gates, 6)


def test_every_list_of_a_proof_has_one_length(files):
    proof, vk, gates = files
    for path in one_of_each_kind(proof, list):
        for change in lambda items: items[:-1], lambda items: [*items, items[-1]]:
            with pytest.raises((VerificationError, FormatError)):
                verify(changed(proof, path, change), vk, gates, 6)


def test_every_number_of_a_key_counts(files):
    """But for two, which say nothing of what is proved."""
    proof, vk, gates = files
    for path, part in places(vk):
        if type(part) is int and path[-1] not in (
            "max_allowed_constraint_degree",
            "total_tables_len",
        ):
            with pytest.raises((VerificationError, FormatError)):
                verify(proof, changed(vk, path, plus_one), gates, 6)


@pytest.mark.parametrize(
    ("path", "value", "check"),
    [
        (("proof_config", "fri_lde_factor"), 8, "configuration"),
        (("proof_config", "merkle_tree_cap_size"), 0, "configuration"),
        (("proof_config", "pow_bits"), 6, "configuration"),
        (("proof_config", "pow_bits"), 1, "configuration"),
        (("proof_config", "security_level"), 5, "security level"),
        (("proof_config", "security_level"), 2**64 - 1, "number of queries"),
        (("values_at_z",), [], "sizes"),
        (("values_at_0", 0, "coeffs", 0), 1, "lookup sums"),
        (("values_at_z", 0, "coeffs", 0), 1, "constraints"),
        (("pow_challenge",), 1, "proof of work"),
        ((QUERIES, 2, "setup_query", "proof", 1, 3), 1, "Merkle paths"),
        ((QUERIES, 2, "fri_queries", 1, "leaf_elements", 0), 1, "Merkle paths"),
    ],
)
def test_the_error_names_the_check(path, value, check, files):
    assert failed_check(changed(files[0], path, lambda _: value), *files[1:], 6) == check


def shifted(function, position, change):
    def call(*args):
        return function(*args[:position], change(args[position]), *args[position + 1 :])

    return call


@pytest.mark.parametrize(
    ("module", "name", "position", "change", "check"),
    [
        (stages, "deep_quotient", 6, lambda delta: delta + 1, "DEEP quotient"),
        (stages, "deep_quotient", 4, lambda inputs: inputs + np.uint64(1), "DEEP quotient"),
        (fri, "fold", 0, plus_one, "FRI folding"),
        (fri, "get_powers_by_val", 1, lambda offset: offset + 1, "final polynomial"),
    ],
)
def test_a_prover_that_cheats_with_honest_trees(module, name, position, change, check, monkeypatch):
    monkeypatch.setattr(module, name, shifted(getattr(module, name), position, change))
    config = dataclasses.replace(circuits.QUICK, merkle_tree_cap_size=1)
    assert failed_check(*circuits.proved(circuits.small(), config), 6) == check


def test_a_false_public_input_fails_at_the_last_polynomial(monkeypatch):
    """All else is computed honestly, but the DEEP quotient is then no polynomial."""
    honest = stages.public_inputs
    monkeypatch.setattr(stages, "public_inputs", lambda circuit: honest(circuit) ^ np.uint64(1))
    config = dataclasses.replace(circuits.QUICK, security_level=40)
    assert failed_check(*circuits.proved(circuits.small(), config), 6) == "final polynomial"


def test_the_default_level_is_100(files):
    assert failed_check(*files) == "security level"


@pytest.mark.parametrize(
    ("change", "check"),
    [
        (lambda names: names[:-1], "gates"),
        (lambda names: [*names, "fma"], "gates"),
        (lambda names: names[::-1], "gates"),
        (lambda names: [name.removesuffix("_witness") for name in names], "constraints"),
    ],
)
def test_other_gates(change, check, files):
    proof, vk, gates = files
    assert failed_check(proof, vk, changed(gates, ["gates"], change), 6) == check
    assert failed_check(proof, vk, GateSet(gates["gates"], 0), 6) == "sizes"


def test_an_object_with_an_unreduced_word(files):
    proof = dataclasses.replace(Proof.from_json(files[0]), public_inputs=np.full(3, P, np.uint64))
    assert failed_check(proof, *files[1:], 6) == "sizes"


def test_bad_arguments(files):
    with pytest.raises(TypeError, match="proof must be a Proof or its JSON, not str"):
        verify("proof.json", *files[1:])
    with pytest.raises(ValueError, match="security_level is -1"):
        verify(*files, -1)
    with pytest.raises(TypeError, match="security_level must be an integer"):
        verify(*files, ExtensionField.ONE)


def test_the_error_survives_pickling():
    error = pickle.loads(pickle.dumps(VerificationError("sizes", "why")))
    assert (error.check, str(error)) == ("sizes", "the check of sizes failed: why")
