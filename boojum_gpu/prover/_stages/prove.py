"""The rounds of a proof in their order, and the transcript between them.

Nothing here waits, and no value comes back to the host. So a ``Recording`` can repeat it all for
the next witness.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu.commitment import DIGEST_WORDS, Commitment, Queued, commit_lazily
from boojum_gpu.expr import fuse
from boojum_gpu.fields import BF, ExtensionField, Words
from boojum_gpu.fri import queue_low_degree, queue_openings
from boojum_gpu.poly import Domain, Evaluations, LazyLde, queue_evaluate
from boojum_gpu.prover._protocol.constraints import Challenges
from boojum_gpu.prover._protocol.key import VerificationKey, key_digest
from boojum_gpu.prover._protocol.layout import ORACLES, Layout
from boojum_gpu.prover._protocol.openings import (
    DEGREE_PROOF_TAG,
    all_claims,
    degree_test,
    opened_columns,
)
from boojum_gpu.prover._protocol.proof import (
    Proof,
    ProofConfig,
    as_degree_proof,
    fri_config,
    fri_members,
)
from boojum_gpu.prover._stages import witness
from boojum_gpu.prover._stages.fixed import DeviceSetup
from boojum_gpu.prover._stages.quotient import quotient_parts
from boojum_gpu.prover._stages.stage_2 import stage_2_columns
from cudart_py import DeviceSlice, StreamLike, alloc_scratch

# Beside the stages' names, these mark that the inputs have been read, and that ``AtZ`` is complete.
INPUTS_READ, AT_Z_WRITTEN = object(), object()


class AtZ(NamedTuple):
    """What shows whether the witness is good. It is known before the proof is."""

    copies_differ: bool
    known: Words  # the pairs that ``known_at_z`` counts


def queue_rounds(
    setup: DeviceSetup,
    vk: VerificationKey,
    proof_config: ProofConfig,
    as_boojum: bool,
    values: DeviceSlice,
    multiplicities: DeviceSlice | None,
    stream: StreamLike,
    mark: Callable[[Any], None],
) -> tuple[Queued[AtZ], Queued[Proof]]:
    """Queue the proof. Each result is one slice.

    Apart from its nonces, the proof that is read from some words is made of views of them.
    """
    assert vk.suite
    layout, storage, config = setup.layout, setup.storage, fri_config(proof_config, vk.suite)
    oracles, commitments = dict[str, LazyLde](), dict[str, Commitment]()
    members: dict[str, Queued[Any]] = {}

    def commit(name: str, oracle: LazyLde) -> None:
        for number in range(vk.fri_lde_factor if name in storage.codewords else 0):
            oracle.keep(layout.coset(number), stream)
        sizes = config.lde_factor, config.cap_size
        oracles[name] = oracle
        commitments[name] = commit_lazily(oracle, *sizes, stream, hasher=config.hasher)

    def absorb_cap(name: str) -> None:
        transcript.queue_absorb_cap(cap := commitments[name].queue_cap(), config.hasher, stream)
        members[f"{name}_oracle_cap"] = Queued.array(cap, -1, DIGEST_WORDS)

    # The device idles until the first long kernel is queued, so all that can follows the hashing.
    mark("witness")
    matrix = witness.trace_columns(setup, values, stream)
    public, claimed = witness.public_inputs(setup, values, stream)
    copies_differ = witness.compare_copies(setup, values, stream)
    witness.write_multiplicities(setup, matrix, multiplicities, stream)
    mark(INPUTS_READ)
    # Until stage 2 has read them, the rows can have the memory that a coset takes later.
    commit("witness", LazyLde(Evaluations(matrix), stream, overwrite="witness" in storage.in_place))
    del matrix
    if public:
        _times(public, 1, out=public, stream=stream)  # which reduces them
    members["public_inputs"] = Queued.array(public, -1)
    transcript = vk.suite.transcript_on_device(stream)
    # The setup's cap does not depend on a formula, which could so be chosen to suit a challenge.
    if binds_key := vk.has_custom_gates and not as_boojum:
        transcript.absorb(key_digest(vk))
    transcript.absorb_cap(vk.setup_merkle_tree_cap, config.hasher)
    transcript.queue_absorb(public, stream)
    absorb_cap("witness")
    drawn = transcript.queue_challenges(Challenges.number(layout), stream)
    challenges = Challenges.of(*drawn.chunks(1), stream=stream)

    mark("copy permutation and lookups")
    rows = Evaluations(stage_2_columns(setup, oracles["witness"], challenges, stream))
    oracles["witness"].drop(Domain(layout.rows))
    commit("stage_2", LazyLde(rows, stream, overwrite=True))
    del rows
    absorb_cap("stage_2")
    alpha = transcript.queue_challenges(1, stream)

    mark("quotient")
    commit("quotient", LazyLde(quotient_parts(setup, oracles, challenges, alpha, stream), stream))
    absorb_cap("quotient")
    z = transcript.queue_challenges(1, stream)

    mark("evaluations")
    oracles["setup"], commitments["setup"] = setup.polynomials, setup.commitment
    points = z, _times(z, Domain(layout.rows).generator, stream=stream), 0
    opened = _evaluate(layout, oracles, points, stream)
    parts = [copies_differ, *(part.transmute(BF) for part in (drawn, alpha, z, opened))]
    check = Queued(parts, partial(_as_at_z, len(copies_differ))).joined(stream)
    mark(AT_Z_WRITTEN)

    mark("DEEP")
    known = alloc_scratch(ExtensionField, len(claimed), stream)
    if known:
        _times(claimed, ExtensionField.ONE, out=known, stream=stream)
    trees = [commitments[name] for name in ORACLES]
    claims = all_claims(layout, points, opened, known)
    members["opened"] = Queued.array(opened, -1, 2)
    members["run"] = queue_openings(config, transcript, trees, claims, stream, on_stage=mark)

    trees = [commitments["stage_2"]]
    oracles.clear()
    commitments.clear()
    if layout.lookups and not as_boojum:
        mark("degree proof")
        transcript.absorb(DEGREE_PROOF_TAG)
        weight = transcript.queue_challenges(1, stream)
        test = degree_test(layout, z, DeviceMatrix(opened, 1), weight)
        second = queue_low_degree(config, transcript, trees, *test, stream=stream)
        members["degree_proof"] = second.then(as_degree_proof)
    read = partial(_as_proof, layout, proof_config, binds_key, [*members])
    return check, Queued.all([*members.values()]).then(read).joined(stream)


_times = fuse(lambda a, b: a * b)


def _evaluate(
    layout: Layout, oracles: Mapping[str, LazyLde], points: tuple[Any, ...], stream: StreamLike
) -> DeviceSlice:
    by_number = [oracles[name] for name in ORACLES]
    requests = [
        (by_number[oracle][part.start : part.stop], point)
        for point, places in zip(points, opened_columns(layout), strict=True)
        for oracle, part in places
    ]
    return queue_evaluate(requests, stream)


def _as_at_z(flags: int, words: Words) -> AtZ:
    return AtZ(bool(words[:flags].any()), words[flags:].reshape(-1, 2))


def _as_proof(
    layout: Layout, config: ProofConfig, binds_key: bool, names: list[str], values: list[Any]
) -> Proof:
    members = dict(zip(names, values, strict=True))
    count = sum(layout.columns.values())
    at_z, at_z_omega, at_0 = np.split(members.pop("opened"), [count, count + 1])
    run = fri_members(members.pop("run").fri)
    return Proof(
        proof_config=config,
        values_at_z=at_z,
        values_at_z_omega=at_z_omega,
        values_at_0=at_0,
        binds_key=binds_key,
        **members,
        **run,
    )
