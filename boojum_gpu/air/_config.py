"""The parameters of a proof, under Plonky3's names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from boojum_gpu.fields import BabyBear, Field, KoalaBear, checked_field
from boojum_gpu.fri import MAX_SMALL_POW_BITS, FriConfig
from cudart_py.checks import boolean, integer

_RANGES = {
    "log_blowup": (1, 16),
    "log_final_poly_len": (0, 16),
    "max_log_arity": (1, 8),
    "num_queries": (1, 4096),
    "cap_height": (0, 16),
    **{
        f"{stage}_proof_of_work_bits": (0, MAX_SMALL_POW_BITS)
        for stage in ("batch", "commit", "query", "ood", "lookup")
    },
}


def checked_small_field(field: Any) -> Field:
    if (checked := checked_field(field)) not in (BabyBear, KoalaBear):
        raise TypeError(f"field is {checked.NAME}; an AIR's must be BabyBear or KoalaBear")
    return checked


@dataclass(frozen=True, init=False)
class StarkConfig:
    """Plonky3's usual configuration over BabyBear or KoalaBear, with its default Poseidon2.

    The defaults are those of ``FriParameters::new_benchmark_zk``, and without ``hiding`` those of
    ``new_benchmark``. They differ in ``log_blowup``, 2 or 1, and in ``batch_proof_of_work_bits``,
    10 or 0. A verifier must have the same configuration, and take it from no prover.
    """

    field: Field
    hiding: bool
    log_blowup: int
    log_final_poly_len: int
    max_log_arity: int
    num_queries: int
    batch_proof_of_work_bits: int
    commit_proof_of_work_bits: int
    query_proof_of_work_bits: int
    cap_height: int
    ood_proof_of_work_bits: int
    lookup_proof_of_work_bits: int

    def __init__(
        self,
        field: Field,
        *,
        hiding: bool = True,
        log_blowup: int | None = None,
        log_final_poly_len: int = 0,
        max_log_arity: int = 1,
        num_queries: int = 100,
        batch_proof_of_work_bits: int | None = None,
        commit_proof_of_work_bits: int = 0,
        query_proof_of_work_bits: int = 16,
        cap_height: int = 0,
        ood_proof_of_work_bits: int = 0,
        lookup_proof_of_work_bits: int = 0,
    ) -> None:
        hiding = boolean("hiding", hiding)
        if log_blowup is None:
            log_blowup = 2 if hiding else 1
        if batch_proof_of_work_bits is None:
            batch_proof_of_work_bits = 10 if hiding else 0
        given = locals()
        numbers = {name: integer(name, given[name], *bounds) for name, bounds in _RANGES.items()}
        vars(self).update(numbers, field=checked_small_field(field), hiding=hiding)

    @property
    def security_level(self) -> int:
        """The conjectured bits: ``log_blowup`` for each query and the queries' work, up to 123."""
        sizes = 1 << self.log_blowup, 1, self.num_queries, self.query_proof_of_work_bits
        return FriConfig(*sizes, field=self.field).security_level
