"""The proof and its configuration."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np

from boojum_gpu._bits import log2, power_of_two
from boojum_gpu.commitment import Opening
from boojum_gpu.prover._protocol.field import Words
from boojum_gpu.prover._protocol.files import JsonFile, Node
from boojum_gpu.prover._protocol.limits import MOST_POINTS
from cudart_py._checks import U64_MAX, instance, integer

_MOST_POW_BITS, HIGHEST_SECURITY_LEVEL = 32, 256
ORACLES = "witness", "stage_2", "quotient", "setup"
CAPS = "witness_oracle_cap", "stage_2_oracle_cap", "quotient_oracle_cap", "fri_base_oracle_cap"
EVALUATIONS = "values_at_z", "values_at_z_omega", "values_at_0"


@dataclass(frozen=True)
class ProofConfig:
    """Each query gives log2(``fri_lde_factor``) bits of security, and the work ``pow_bits``."""

    fri_lde_factor: int = 2
    merkle_tree_cap_size: int = 16
    security_level: int = 100
    pow_bits: int = 0

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            object.__setattr__(self, name, integer(name, getattr(self, name), 0, U64_MAX))


def checked_config(config: ProofConfig) -> ProofConfig:
    """Refuses one that no circuit can be proved with."""
    instance("config", config, ProofConfig)
    power_of_two("fri_lde_factor", config.fri_lde_factor, 2, MOST_POINTS)
    power_of_two("merkle_tree_cap_size", config.merkle_tree_cap_size, 1, MOST_POINTS)
    integer("security_level", config.security_level, 1, HIGHEST_SECURITY_LEVEL)
    integer("pow_bits", config.pow_bits, 0, _MOST_POW_BITS)
    count_queries(config)
    return config


def count_queries(config: ProofConfig) -> int:
    """Refuses a ``pow_bits`` that boojum would lower, since its verifier rejects that."""
    bits, per_query = config.security_level - config.pow_bits, log2(config.fri_lde_factor)
    if bits < 1:
        raise ValueError(f"pow_bits is {config.pow_bits}; it must be below security_level")
    if 0 < (spare := -bits % per_query) <= config.pow_bits:
        raise ValueError(
            f"pow_bits is {config.pow_bits}, but {config.pow_bits - spare} gives the security level"
            " with as many queries, and boojum insists on that"
        )
    return -(-bits // per_query)


@dataclass(frozen=True, eq=False)
class Query:
    """The openings for one query index."""

    witness_query: Opening
    stage_2_query: Opening
    quotient_query: Opening
    setup_query: Opening
    fri_queries: list[Opening]


@dataclass(frozen=True, eq=False)
class Proof(JsonFile):
    """boojum's proof, in ``uint64`` arrays: caps of shape (n, 4), extension values (n, 2).

    ``final_fri_monomials`` is two arrays, of the coefficients' c0 and of their c1.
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

    def to_json(self) -> dict[str, Any]:
        value = {field.name: _plain(getattr(self, field.name)) for field in fields(self)}
        value["proof_config"] = {**asdict(self.proof_config), "fri_folding_schedule": None}
        for name in EVALUATIONS:
            value[name] = [{"coeffs": pair, "_marker": None} for pair in value[name]]
        return {**value, "_marker": None}

    @classmethod
    def _read(cls, node: Node) -> Self:
        config = node["proof_config"]
        if config.of(dict).get("fri_folding_schedule") is not None:
            config["fri_folding_schedule"].refuse("must be null")
        return cls(
            proof_config=ProofConfig(*(config[f.name].integer() for f in fields(ProofConfig))),
            public_inputs=node["public_inputs"].words(),
            final_fri_monomials=[part.words() for part in node["final_fri_monomials"].items(2)],
            fri_intermediate_oracles_caps=[
                cap.digests() for cap in node["fri_intermediate_oracles_caps"].items()
            ],
            queries_per_fri_repetition=[
                _read_query(query) for query in node["queries_per_fri_repetition"].items()
            ],
            pow_challenge=node["pow_challenge"].integer(),
            **{name: node[name].digests() for name in CAPS},
            **{name: _read_values(node[name]) for name in EVALUATIONS},
        )


def _plain(value: Any) -> Any:
    if isinstance(value, Query | Opening):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, list):
        return [*map(_plain, value)]
    return value.tolist() if isinstance(value, np.ndarray) else value


def _read_values(node: Node) -> Words:
    return np.array([item["coeffs"].words(2) for item in node.items()], np.uint64).reshape(-1, 2)


def _read_opening(node: Node) -> Opening:
    return Opening(node["leaf_elements"].words(), node["proof"].digests())


def _read_query(node: Node) -> Query:
    openings = {f"{name}_query": _read_opening(node[f"{name}_query"]) for name in ORACLES}
    return Query(**openings, fri_queries=[*map(_read_opening, node["fri_queries"].items())])
