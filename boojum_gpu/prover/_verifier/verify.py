"""Replays the transcript, and runs each check in turn."""

from hashlib import blake2s
from typing import Any, TypeVar

from boojum_gpu.prover._errors import VerificationError
from boojum_gpu.prover._protocol.files import JsonFile
from boojum_gpu.prover._protocol.gate_set import GateSet
from boojum_gpu.prover._protocol.key import VerificationKey
from boojum_gpu.prover._protocol.layout import Layout
from boojum_gpu.prover._protocol.proof import HIGHEST_SECURITY_LEVEL, Proof
from boojum_gpu.prover._protocol.transcript import Transcript
from boojum_gpu.prover._verifier.constraints import check_constraints, check_lookup_sums
from boojum_gpu.prover._verifier.queries import check_query
from boojum_gpu.prover._verifier.sizes import check_config, check_sizes
from cudart_py._checks import U64_MAX, integer, type_name

_File = TypeVar("_File", bound=JsonFile)


def verify(
    proof: Proof | dict[str, Any],
    vk: VerificationKey | dict[str, Any],
    gates: GateSet | dict[str, Any],
    security_level: int = 100,
) -> None:
    """Return if the proof is valid, and raise ``VerificationError`` if not. It needs no GPU.

    The proof must claim at least ``security_level``, and have all the queries that its claim
    implies. The first three arguments may also be parsed JSON.
    """
    proof, vk = _given("proof", proof, Proof), _given("vk", vk, VerificationKey)
    gates = _given("gates", gates, GateSet)
    least = integer("security_level", security_level, 0, HIGHEST_SECURITY_LEVEL)
    try:
        layout = Layout(vk, gates)
    except ValueError as error:
        raise VerificationError("gates", str(error)) from None
    check_config(proof.proof_config, layout, least)
    check_sizes(proof, layout)

    transcript = Transcript()
    transcript.put(vk.setup_merkle_tree_cap, proof.public_inputs, proof.witness_oracle_cap)
    challenges = transcript.stage_2_challenges(layout.lookups > 0)
    transcript.put(proof.stage_2_oracle_cap)
    alpha = transcript.challenge()
    transcript.put(proof.quotient_oracle_cap)
    z = transcript.challenge()
    check_lookup_sums(proof.values_at_0)
    check_constraints(layout, proof.values_at_z, proof.values_at_z_omega, challenges, alpha, z)

    transcript.put(proof.values_at_z, proof.values_at_z_omega, proof.values_at_0)
    delta, fri_challenges = transcript.challenge(), []
    for cap in proof.fri_base_oracle_cap, *proof.fri_intermediate_oracles_caps:
        transcript.put(cap)
        fri_challenges.append(transcript.challenge())
    transcript.put(*proof.final_fri_monomials)
    _check_work(transcript, proof.proof_config.pow_bits, proof.pow_challenge)
    indexes = transcript.query_indexes(len(proof.queries_per_fri_repetition), layout.points)
    for number, index in enumerate(indexes):
        check_query(number, index, proof, layout, z, delta, fri_challenges)


def _given(name: str, value: Any, kind: type[_File]) -> _File:
    if isinstance(value, dict):
        return kind.from_json(value)
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__} or its JSON, not {type_name(value)}")
    return value


def _check_work(transcript: Transcript, bits: int, nonce: int) -> None:
    if not bits:
        if nonce:
            raise VerificationError("proof of work", "pow_challenge must be 0, as pow_bits is")
        return
    nonce = integer("pow_challenge", nonce, 0, U64_MAX)
    message = transcript.seed_of_work() + nonce.to_bytes(8, "little")
    if bits > 64 or int.from_bytes(blake2s(message).digest(), "little") % 2**bits:
        raise VerificationError("proof of work", f"the digest does not have {bits} zero bits")
    transcript.put_nonce(nonce)
