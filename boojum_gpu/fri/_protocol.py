"""What FRI's prover and verifier share: the parameters, the proof, and the verdict."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from boojum_gpu._bits import log2, power_of_two
from boojum_gpu.commitment import Opening
from boojum_gpu.expr import Fused
from boojum_gpu.fields import OMEGA_LOG_ORDER, Goldilocks, Words, checked_field, require_field
from boojum_gpu.hashes import Transcript, as_hasher
from boojum_gpu.poly import Domain
from cudart_py.checks import instance, integer

MAX_SECURITY_LEVEL = 128  # a challenge has 128 bits, and a digest resists collisions no further
_MAX_SIZE, _MAX_QUERIES = 1 << OMEGA_LOG_ORDER, 4096
_MAX_FOLDS_PER_LAYER = 3
MAX_SMALL_POW_BITS = 24  # a nonce is one element of 31 bits, so with more bits none may be good


class VerificationError(Exception):
    """The proof is invalid. ``check`` names the check that failed, and ``detail`` says how."""

    check: str
    detail: str

    def __init__(self, check: str, detail: str) -> None:
        super().__init__(check, detail)
        self.check, self.detail = check, detail

    def __str__(self) -> str:
        return f"the check of {self.check} failed: {self.detail}"


@dataclass(frozen=True)
class FriConfig:
    """The parameters of FRI, which the commitments that it opens must have too.

    The ``field`` is by default the hasher's or Goldilocks, and the ``hasher`` that field's
    Poseidon2.
    """

    lde_factor: int = 2
    cap_size: int = 16
    num_queries: int = 100
    pow_bits: int = 0
    hasher: Any = None
    field: Any = None

    def __post_init__(self) -> None:
        hasher = as_hasher(self.hasher, None if self.field is None else checked_field(self.field))
        max_bits = 64 if hasher.field is Goldilocks else MAX_SMALL_POW_BITS
        vars(self).update(
            lde_factor=power_of_two("lde_factor", self.lde_factor, 2, _MAX_SIZE),
            cap_size=power_of_two("cap_size", self.cap_size, 1, _MAX_SIZE),
            num_queries=integer("num_queries", self.num_queries, 1, _MAX_QUERIES),
            pow_bits=integer("pow_bits", self.pow_bits, 0, max_bits),
            hasher=hasher,
            field=hasher.field,
        )

    @property
    def security_level(self) -> int:
        """The conjectured bits: log2(``lde_factor``) for each query, and those of the work.

        They are at most those of a challenge: 128 over Goldilocks, and 123 over a 31-bit field.
        """
        of_challenge = int(round(math.log2(self.field.ORDER) * self.field.Extension.DEGREE, 3))
        return min(self.num_queries * log2(self.lde_factor) + self.pow_bits, of_challenge)

    @property
    def final_length(self) -> int:
        """The number of coefficients at which folding stops, as a tree would be all cap."""
        return max(1, self.cap_size // self.lde_factor)

    def domain(self, degree_bound: int) -> Domain:
        """Return the LDE's domain for polynomials of so many coefficients."""
        if power_of_two("the degree bound", degree_bound) <= self.final_length:
            raise ValueError(
                f"polynomials of {degree_bound} coefficients leave nothing to fold with this"
                f" lde_factor and cap_size: they need at least {2 * self.final_length}"
            )
        return Domain(degree_bound, field=self.field).extended(self.lde_factor)

    def folds(self, degree_bound: int) -> list[int]:
        """Return how often each layer is folded in half. Its leaves have 2^folds values."""
        whole, rest = divmod(log2(degree_bound // self.final_length), _MAX_FOLDS_PER_LAYER)
        return [_MAX_FOLDS_PER_LAYER] * whole + [rest] * bool(rest)


def require_transcript(config: FriConfig, transcript: Transcript) -> None:
    field = instance("config", config, FriConfig).field
    require_field("transcript", instance("transcript", transcript, Transcript).field, field)


def require_one_row(function: Fused, *arguments: Any) -> None:
    if function.rotations(*arguments) - {0}:
        raise ValueError("function rotates its arguments, but a query opens only one row")


class Committed(NamedTuple):
    """A verifier's view of a commitment. Only the cap may come from the proof."""

    cap: Words
    columns: int
    is_extension: bool = False


@dataclass(frozen=True, eq=False)
class FriQuery:
    """The openings for one query index: of each commitment, and of each layer of FRI."""

    commitments: list[Opening]
    layers: list[Opening]


@dataclass(frozen=True, eq=False)
class FriProof:
    """``caps`` has one for each layer. ``final_polynomial`` is arrays: all c0, all c1 and so on."""

    caps: list[Words]
    final_polynomial: list[Words]
    nonce: int
    queries: list[FriQuery]
