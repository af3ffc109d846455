"""The proof and its configuration."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np

from boojum_gpu._bits import log2, power_of_two
from boojum_gpu._formats.json_files import Node
from boojum_gpu.commitment import Opening
from boojum_gpu.fields import Words
from boojum_gpu.fri import MAX_SECURITY_LEVEL, FriConfig, FriProof, FriQuery
from boojum_gpu.hashes import Suite
from boojum_gpu.prover._protocol.boojum_file import BoojumFile
from boojum_gpu.prover._protocol.formats import enums_around_proof
from boojum_gpu.prover._protocol.layout import ORACLES
from boojum_gpu.prover._protocol.limits import MAX_FRI_LAYERS, MAX_POINTS, MAX_QUERIES
from boojum_gpu.prover._protocol.schemas import PROOF
from cudart_py.checks import U64_MAX, integer

_MAX_POW_BITS = 32
CAPS = "witness_oracle_cap", "stage_2_oracle_cap", "quotient_oracle_cap", "fri_base_oracle_cap"
EVALUATIONS = "values_at_z", "values_at_z_omega", "values_at_0"


@dataclass(frozen=True)
class ProofConfig:
    """By conjecture, each query gives log2(``fri_lde_factor``) bits of security, and the proof of
    work ``pow_bits``.
    """

    fri_lde_factor: int = 2
    merkle_tree_cap_size: int = 16
    security_level: int = 100
    pow_bits: int = 0

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            object.__setattr__(self, name, integer(name, getattr(self, name), 0, U64_MAX))

    def validate(self) -> None:
        """Raise ``ValueError`` if no circuit can be proved with these options."""
        power_of_two("fri_lde_factor", self.fri_lde_factor, 2, MAX_POINTS)
        power_of_two("merkle_tree_cap_size", self.merkle_tree_cap_size, 1, MAX_POINTS)
        integer("security_level", self.security_level, 1, MAX_SECURITY_LEVEL)
        integer("pow_bits", self.pow_bits, 0, _MAX_POW_BITS)
        count_queries(self)


def count_queries(config: ProofConfig) -> int:
    """Count the queries. Like Rust's verifier, refuse a ``pow_bits`` that boojum would lower."""
    bits, per_query = config.security_level - config.pow_bits, log2(config.fri_lde_factor)
    if bits < 1:
        raise ValueError(f"pow_bits is {config.pow_bits}; it must be below security_level")
    if 0 < (spare := -bits % per_query) <= config.pow_bits:
        raise ValueError(
            f"pow_bits is {config.pow_bits}, but {config.pow_bits - spare} gives the security level"
            " with as many queries, and boojum insists on that"
        )
    return -(-bits // per_query)


def fri_config(config: ProofConfig, suite: Suite) -> FriConfig:
    sizes = config.fri_lde_factor, config.merkle_tree_cap_size
    return FriConfig(*sizes, count_queries(config), config.pow_bits, suite.hasher)


@dataclass(frozen=True, eq=False)
class Query:
    """The openings for one query index."""

    witness_query: Opening
    stage_2_query: Opening
    quotient_query: Opening
    setup_query: Opening
    fri_queries: list[Opening]


@dataclass(frozen=True, eq=False)
class DegreeQuery:
    """The openings for one query index of a ``DegreeProof``."""

    stage_2_query: Opening
    fri_queries: list[Opening]


@dataclass(frozen=True, eq=False)
class DegreeProof:
    """A second run of FRI, which binds the lookups. It is our addition, and Rust ignores it."""

    fri_oracles_caps: list[Words]
    final_fri_monomials: list[Words]
    queries: list[DegreeQuery]
    pow_challenge: int


@dataclass(frozen=True, eq=False)
class Proof(BoojumFile):
    """boojum's proof, in ``uint64`` arrays: caps of shape (n, 4), extension values (n, 2).

    ``final_fri_monomials`` is two arrays, of the coefficients' c0 and of their c1. The last two
    members are our additions. ``binds_key`` says that the transcript starts with the whole key.
    """

    proof_config: ProofConfig
    public_inputs: Words
    witness_oracle_cap: Words
    stage_2_oracle_cap: Words
    quotient_oracle_cap: Words
    final_fri_monomials: list[Words]
    values_at_z: Words
    values_at_z_omega: Words
    values_at_0: Words
    fri_base_oracle_cap: Words
    fri_intermediate_oracles_caps: list[Words]
    queries_per_fri_repetition: list[Query]
    pow_challenge: int
    degree_proof: DegreeProof | None = None
    binds_key: bool = False

    _SCHEMA = PROOF
    _count_enums = staticmethod(enums_around_proof)

    @property
    def security_level(self) -> int:
        """The conjectured level that it claims. A claim above 128 counts as 128."""
        return min(self.proof_config.security_level, MAX_SECURITY_LEVEL)

    def to_json(self) -> dict[str, Any]:
        return self._members(keeps_words=False)

    def _to_store(self) -> dict[str, Any]:
        return self._members(keeps_words=True)

    def _members(self, keeps_words: bool) -> dict[str, Any]:
        value = {f.name: _plain(getattr(self, f.name), keeps_words) for f in fields(self)}
        value["proof_config"] = {**asdict(self.proof_config), "fri_folding_schedule": None}
        for name in EVALUATIONS:
            pairs = _plain(getattr(self, name), keeps_words=False)
            value[name] = [{"coeffs": pair, "_marker": None} for pair in pairs]
        ours = {name: extra for name in ("degree_proof", "binds_key") if (extra := value.pop(name))}
        return {**value, "_marker": None, **ours}

    def _require_bincode(self) -> None:
        if self.degree_proof or self.binds_key:
            addition = "its degree proof" if self.degree_proof else "binds_key, of its custom gates"
            raise ValueError(
                f"bincode has no room for {addition}. Store it as JSON, or make Rust's proof with"
                " as_boojum=True, or --as-boojum"
            )

    @classmethod
    def _read(cls, node: Node) -> Self:
        config, degree_proof = node["proof_config"], node.get("degree_proof")
        if schedule := config.get("fri_folding_schedule"):
            schedule.refuse("must be null")
        return cls(
            proof_config=ProofConfig(*(config[f.name].integer() for f in fields(ProofConfig))),
            public_inputs=node["public_inputs"].words(),
            final_fri_monomials=_read_monomials(node),
            fri_intermediate_oracles_caps=_read_caps(node["fri_intermediate_oracles_caps"]),
            queries_per_fri_repetition=[
                Query(**_read_query(query, ORACLES))
                for query in node["queries_per_fri_repetition"].items(at_most=MAX_QUERIES)
            ],
            degree_proof=_read_degree_proof(degree_proof) if degree_proof else None,
            binds_key=bool((flag := node.get("binds_key")) and flag.of(bool)),
            pow_challenge=node["pow_challenge"].integer(),
            **{name: node[name].digests() for name in CAPS},
            **{name: _read_values(node[name]) for name in EVALUATIONS},
        )


def fri_members(run: FriProof) -> dict[str, Any]:
    """Name the parts of the first run of FRI as a ``Proof`` does."""
    return {
        "fri_base_oracle_cap": run.caps[0],
        "fri_intermediate_oracles_caps": run.caps[1:],
        "final_fri_monomials": run.final_polynomial,
        "pow_challenge": run.nonce,
        "queries_per_fri_repetition": [*map(_as_query, run.queries)],
    }


def _as_query(query: FriQuery) -> Query:
    witness, stage_2, quotient, setup = query.commitments
    return Query(witness, stage_2, quotient, setup, query.layers)


def first_run(proof: Proof) -> FriProof:
    queries = [
        FriQuery([getattr(query, f"{oracle}_query") for oracle in ORACLES], query.fri_queries)
        for query in proof.queries_per_fri_repetition
    ]
    caps = [proof.fri_base_oracle_cap, *proof.fri_intermediate_oracles_caps]
    return FriProof(caps, proof.final_fri_monomials, proof.pow_challenge, queries)


def as_degree_proof(run: FriProof) -> DegreeProof:
    queries = [DegreeQuery(query.commitments[0], query.layers) for query in run.queries]
    return DegreeProof(run.caps, run.final_polynomial, queries, run.nonce)


def second_run(proof: DegreeProof) -> FriProof:
    queries = [FriQuery([query.stage_2_query], query.fri_queries) for query in proof.queries]
    return FriProof(proof.fri_oracles_caps, proof.final_fri_monomials, proof.pow_challenge, queries)


def _plain(value: Any, keeps_words: bool) -> Any:
    if isinstance(value, np.ndarray):
        is_kept = keeps_words and type(value) is np.ndarray and value.dtype == np.uint64
        return value if is_kept else value.tolist()
    if isinstance(value, (Opening, Query, DegreeQuery, DegreeProof)):
        names = value.__dataclass_fields__
        return {name: _plain(getattr(value, name), keeps_words) for name in names}
    return [_plain(item, keeps_words) for item in value] if isinstance(value, list) else value


def _read_values(node: Node) -> Words:
    return np.array([item["coeffs"].words(2) for item in node.items()], np.uint64).reshape(-1, 2)


def _read_opening(node: Node) -> Opening:
    return Opening(node["leaf_elements"].words(), node["proof"].digests())


def _read_monomials(node: Node) -> list[Words]:
    return [half.words() for half in node["final_fri_monomials"].items(2)]


def _read_caps(node: Node) -> list[Words]:
    return [cap.digests() for cap in node.items(at_most=MAX_FRI_LAYERS)]


def _read_query(node: Node, oracles: Iterable[str]) -> dict[str, Any]:
    layers = node["fri_queries"].items(at_most=MAX_FRI_LAYERS)
    openings = {f"{name}_query": _read_opening(node[f"{name}_query"]) for name in oracles}
    return {**openings, "fri_queries": [*map(_read_opening, layers)]}


def _read_degree_proof(node: Node) -> DegreeProof:
    queries = node["queries"].items(at_most=MAX_QUERIES)
    return DegreeProof(
        fri_oracles_caps=_read_caps(node["fri_oracles_caps"]),
        final_fri_monomials=_read_monomials(node),
        queries=[DegreeQuery(**_read_query(query, ["stage_2"])) for query in queries],
        pow_challenge=node["pow_challenge"].integer(),
    )
