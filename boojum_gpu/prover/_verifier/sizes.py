"""Checks that a proof has all that its key and configuration call for, and nothing more."""

from collections.abc import Iterator, Sized
from typing import Any

import numpy as np

from boojum_gpu._bits import log2
from boojum_gpu.commitment import Opening
from boojum_gpu.prover._errors import VerificationError
from boojum_gpu.prover._protocol.field import DIGEST, P
from boojum_gpu.prover._protocol.layout import Layout
from boojum_gpu.prover._protocol.proof import CAPS, ORACLES, Proof, ProofConfig, count_queries

_Array = tuple[str, Any, tuple[int, ...]]  # its name, itself, and the shape that it must have


def check_config(config: ProofConfig, layout: Layout, security_level: int) -> None:
    has = config.fri_lde_factor, config.merkle_tree_cap_size
    if has != (wanted := (layout.vk.fri_lde_factor, layout.vk.cap_size)):
        detail = f"the LDE factor and cap size are {has} in the proof, and {wanted} in the key"
        raise VerificationError("configuration", detail)
    try:
        count_queries(config)
    except ValueError as error:
        raise VerificationError("configuration", str(error)) from None
    if config.security_level < security_level:
        detail = f"the proof has {config.security_level} bits, and {security_level} are required"
        raise VerificationError("security level", detail)


def check_sizes(proof: Proof, layout: Layout) -> None:
    for name, array, shape in _arrays(proof, layout):
        if not isinstance(array, np.ndarray) or array.dtype != np.uint64:
            raise TypeError(f"{name} must be an array of uint64")
        if array.shape != shape:
            detail = f"{name} has the shape {array.shape}; it must have {shape}"
            raise VerificationError("sizes", detail)
        if array.size and array.max() >= P:
            raise VerificationError("sizes", f"{name} has a word that is not below p")


def _require_count(name: str, items: Sized, count: int, check: str = "sizes") -> None:
    if len(items) != count:
        raise VerificationError(check, f"{name} has {len(items)} items; it must have {count}")


def _arrays(proof: Proof, layout: Layout) -> Iterator[_Array]:
    vk, columns, steps = layout.vk, layout.columns, layout.fri_steps
    cap, caps = (vk.cap_size, DIGEST), proof.fri_intermediate_oracles_caps
    yield "setup_merkle_tree_cap", vk.setup_merkle_tree_cap, cap
    yield from ((name, getattr(proof, name), cap) for name in CAPS)
    _require_count("fri_intermediate_oracles_caps", caps, len(steps) - 1)
    yield from ((f"fri_intermediate_oracles_caps[{i}]", own, cap) for i, own in enumerate(caps))
    yield "public_inputs", proof.public_inputs, (len(vk.public_inputs_locations),)
    yield "values_at_z", proof.values_at_z, (sum(columns.values()), 2)
    yield "values_at_z_omega", proof.values_at_z_omega, (1, 2)
    yield "values_at_0", proof.values_at_0, (columns["lookup_a"] + columns["lookup_b"], 2)
    _require_count("final_fri_monomials", proof.final_fri_monomials, 2)
    for part in proof.final_fri_monomials:
        yield "a half of final_fri_monomials", part, (layout.final_length,)

    queries, depth = proof.queries_per_fri_repetition, log2(layout.points // vk.cap_size)
    wanted = count_queries(proof.proof_config)
    _require_count("queries_per_fri_repetition", queries, wanted, "number of queries")
    for number, query in enumerate(queries):
        for oracle in ORACLES:
            name = f"{oracle}_query"
            yield from _opening(
                f"query {number}: {name}", getattr(query, name), layout.width(oracle), depth
            )
        _require_count(f"query {number}: fri_queries", query.fri_queries, len(steps))
        for i, opening in enumerate(query.fri_queries):
            name = f"query {number}: fri_queries[{i}]"
            yield from _opening(name, opening, 2 << steps[i], depth - sum(steps[: i + 1]))


def _opening(name: str, opening: Opening, width: int, depth: int) -> Iterator[_Array]:
    yield f"{name}.leaf_elements", opening.leaf_elements, (width,)
    yield f"{name}.proof", opening.proof, (depth, DIGEST)
