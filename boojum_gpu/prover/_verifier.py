"""The verifier, which replays the transcript and runs each check in turn. It needs no device."""

from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from boojum_gpu._formats.json_files import JsonFile
from boojum_gpu.commitment import DIGEST_WORDS
from boojum_gpu.fields import ExtensionField
from boojum_gpu.fri import (
    MAX_SECURITY_LEVEL,
    Committed,
    FriConfig,
    OpeningProof,
    VerificationError,
    require_words,
    verify_claims,
    verify_low_degree,
)
from boojum_gpu.hashes import GOLDILOCKS, Hasher, Suite, Transcript
from boojum_gpu.poly import Domain
from boojum_gpu.prover._causes import with_other_causes
from boojum_gpu.prover._protocol.constraints import Challenges, mismatches_at_z, require_none
from boojum_gpu.prover._protocol.gate_set import GateSet
from boojum_gpu.prover._protocol.key import VerificationKey, key_digest
from boojum_gpu.prover._protocol.layout import Layout, extension_values
from boojum_gpu.prover._protocol.openings import (
    DEGREE_PROOF_TAG,
    all_claims,
    degree_test,
    public_order,
)
from boojum_gpu.prover._protocol.proof import (
    CAPS,
    Proof,
    count_queries,
    first_run,
    fri_config,
    second_run,
)
from cudart_py.checks import boolean, instance, integer, type_name

_File = TypeVar("_File", bound=JsonFile)


def verify(
    proof: Proof | dict[str, Any],
    vk: VerificationKey | dict[str, Any],
    gates: GateSet | dict[str, Any] | None = None,
    security_level: int = 100,
    *,
    suite: Suite | None = None,
    as_boojum: bool = False,
) -> None:
    """Return if the proof is valid, and raise ``VerificationError`` if not. It needs no GPU.

    A key that ``setup`` made names its gates and its suite. Any other needs ``gates``, and
    ``suite`` unless that is ``GOLDILOCKS``. The proof must claim at least ``security_level``, and
    have all the queries that its claim implies. The first three arguments may also be parsed JSON.

    ``as_boojum`` also accepts a proof without the additions that this verifier needs to check
    lookups and custom gates: see docs/security.md.
    """
    proof, vk = _given("proof", proof, Proof), _given("vk", vk, VerificationKey)
    min_level = integer("security_level", security_level, 0, MAX_SECURITY_LEVEL)
    as_boojum = boolean("as_boojum", as_boojum)
    layout = _layout(vk, None if gates is None else _given("gates", gates, GateSet))
    suite = _suite(vk, suite)
    config = _checked_config(proof, vk, suite, min_level)
    if not as_boojum:
        _require_additions(proof, layout)
    try:
        _run_checks(proof, layout, suite, config)
    except VerificationError as error:
        opens_with = partial(_first_query_holds, proof, layout)
        raise with_other_causes(error, proof, vk, suite, opens_with) from None


def _run_checks(proof: Proof, layout: Layout, suite: Suite, config: FriConfig) -> None:
    (transcript, challenges), values = _replay(proof, layout, suite), _values(proof)
    require_none(*mismatches_at_z(layout, challenges + values))
    z = challenges[-1]
    _check_openings(proof, layout, config, transcript, z)
    if proof.degree_proof is not None:
        transcript.absorb(DEGREE_PROOF_TAG)
        test = degree_test(layout, z, values, transcript.challenge())
        stage_2, run = _oracles(proof, layout)["stage_2"], second_run(proof.degree_proof)
        try:
            verify_low_degree(config, transcript, layout.rows, [stage_2], run, *test)
        except VerificationError as error:
            check = error.check if error.check in ("sizes", "number of queries") else "degree proof"
            raise VerificationError(check, f"in the degree proof, {error.detail}") from None


def _replay(proof: Proof, layout: Layout, suite: Suite) -> tuple[Transcript, list[ExtensionField]]:
    """Follow the prover up to z. Return the transcript, and stage 2's challenges with α and z."""
    transcript, hasher = suite.transcript(), suite.hasher
    _require_sizes(proof, layout, hasher)
    if proof.binds_key:
        transcript.absorb(key_digest(layout.vk))
    transcript.absorb_cap(layout.vk.setup_merkle_tree_cap, hasher)
    transcript.absorb(proof.public_inputs)
    transcript.absorb_cap(proof.witness_oracle_cap, hasher)
    challenges = [transcript.challenge() for _ in range(Challenges.number(layout))]
    transcript.absorb_cap(proof.stage_2_oracle_cap, hasher)
    alpha = transcript.challenge()
    transcript.absorb_cap(proof.quotient_oracle_cap, hasher)
    return transcript, [*challenges, alpha, transcript.challenge()]


def _check_openings(
    proof: Proof, layout: Layout, config: FriConfig, transcript: Transcript, z: ExtensionField
) -> None:
    oracles, run = [*_oracles(proof, layout).values()], OpeningProof([], first_run(proof))
    points = z, z * Domain(layout.rows).generator, 0
    public = proof.public_inputs[public_order(layout)].tolist()
    claims = all_claims(layout, points, _values(proof), public)
    verify_claims(config, transcript, layout.rows, oracles, claims, run)


def _values(proof: Proof) -> list[ExtensionField]:
    parts = proof.values_at_z, proof.values_at_z_omega, proof.values_at_0
    return [value for pairs in parts for value in extension_values(pairs)]


def _oracles(proof: Proof, layout: Layout) -> dict[str, Committed]:
    caps = {
        "witness": proof.witness_oracle_cap,
        "stage_2": proof.stage_2_oracle_cap,
        "quotient": proof.quotient_oracle_cap,
        "setup": layout.vk.setup_merkle_tree_cap,
    }
    return {name: Committed(caps[name], *shape) for name, shape in layout.oracles.items()}


def _first_query_holds(proof: Proof, layout: Layout, suite: Suite) -> bool:
    """Tell whether the proof was made with this suite and key. The gates' formulas play no part."""
    config = replace(fri_config(proof.proof_config, suite), num_queries=1)
    first = replace(proof, queries_per_fri_repetition=proof.queries_per_fri_repetition[:1])
    try:
        transcript, (*_, z) = _replay(first, layout, suite)
        _check_openings(first, layout, config, transcript, z)
    except VerificationError:
        return False
    return True


def _suite(vk: VerificationKey, given: Suite | None) -> Suite:
    if given is None:
        return vk.suite or GOLDILOCKS
    instance("suite", given, Suite)
    if vk.suite is not None and given is not vk.suite:
        raise VerificationError("suite", f"the key is of {vk.suite.name}, not of {given.name}")
    return given


def _checked_config(
    proof: Proof, vk: VerificationKey, suite: Suite, security_level: int
) -> FriConfig:
    config = proof.proof_config
    has = config.fri_lde_factor, config.merkle_tree_cap_size
    if has != (wanted := (vk.fri_lde_factor, vk.cap_size)):
        detail = f"the LDE factor and cap size are {has} in the proof, and {wanted} in the key"
        raise VerificationError("configuration", detail)
    try:
        queries, found = count_queries(config), len(proof.queries_per_fri_repetition)
        if proof.security_level < security_level:
            detail = f"the proof has {proof.security_level} bits, and {security_level} are required"
            raise VerificationError("security level", detail)
        if found != queries:
            raise VerificationError(
                "number of queries", f"there are {found}; there must be {queries}"
            )
        return fri_config(config, suite)
    except ValueError as error:
        raise VerificationError("configuration", str(error)) from None


def _require_sizes(proof: Proof, layout: Layout, hasher: Hasher) -> None:
    """Check what the transcript absorbs before FRI, which checks the rest."""
    vk, cap = layout.vk, (layout.vk.cap_size, DIGEST_WORDS)
    require_words("setup_merkle_tree_cap", vk.setup_merkle_tree_cap, cap, hasher)
    for name in CAPS:
        require_words(name, getattr(proof, name), cap, hasher)
    shapes = {
        "public_inputs": (len(vk.public_inputs_locations),),
        "values_at_z": (sum(layout.columns.values()), 2),
        "values_at_z_omega": (1, 2),
        "values_at_0": (layout.lookup_terms, 2),
    }
    for name, shape in shapes.items():
        require_words(name, getattr(proof, name), shape)
    if proof.degree_proof is not None and not layout.lookups:
        raise VerificationError("sizes", "it has a degree proof, but the circuit has no lookups")


def _require_additions(proof: Proof, layout: Layout) -> None:
    remedy = "If you trust its prover, accept it with as_boojum=True, or --as-boojum"
    if layout.lookups and proof.degree_proof is None:
        detail = "the proof has none, and without one this verifier cannot check its lookups"
        raise VerificationError("degree proof", f"{detail}. {remedy}")
    if layout.vk.has_custom_gates and not proof.binds_key:
        detail = "the proof's challenges do not depend on the formulas of its custom gates"
        raise VerificationError("gates", f"{detail}. {remedy}")


def _layout(vk: VerificationKey, given: GateSet | None) -> Layout:
    if (gates := vk.gates or given) is None:
        raise ValueError(
            "this key does not name its gates: pass gates, or --gates, from a source that you"
            " trust as you do the key"
        )
    if given not in (None, gates):
        raise VerificationError("gates", "they are not the ones that the key names")
    try:
        return Layout(vk, gates)
    except ValueError as error:
        raise VerificationError("gates", str(error)) from None


def _given(name: str, value: Any, kind: type[_File]) -> _File:
    if isinstance(value, dict):
        return kind.from_json(value)
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__} or its JSON, not {type_name(value)}")
    return value
