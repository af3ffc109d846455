"""The circuit's constraints. The prover runs these functions as kernels, and the verifier at z.

The copy constraints are PLONK's permutation argument. The variable columns v form chunks of Q, the
quotient degree, and cell (j, x) has the label k_j x. Over chunk s::

    num_s = Π (v_j + β k_j x + γ)        den_s = Π (v_j + β σ_j + γ)

Stage 2 has the products P_0(1) = 1 and P_(s+1) = P_s num_s / den_s, where the one after the last is
P_0 in the next row. That closes at P_0(1) only if the cells of each variable agree. The code
divides each factor by β, so that num and den share their one product by an extension value. β is 0
with probability 2^-128.

The quotient is q = C / (x^n - 1). C is the sum of all terms, each times the next power of α: the
lookups', the gates', one that says P_0(1) = 1, and the copy constraints'.

The lookups are LogUp. An entry e, with its table's id last, stands for β + Σ γ^j e_j. With a_r that
of a row's lookup r, b that of the tables' row and m its multiplicity, stage 2 has::

    A_r = 1 / a_r        B = m / b

Their sums over all rows agree only if every lookup is in its table.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count, islice
from typing import Any, NamedTuple, TypeAlias

from boojum_gpu.expr import Fused, Rotations, fuse, powers, weighted_sum
from boojum_gpu.fields import P
from boojum_gpu.fri import VerificationError
from boojum_gpu.prover._protocol.layout import Layout, split

Columns: TypeAlias = Mapping[str, Any]  # by group, as in Layout.columns
_LOOKUP_GROUPS = "lookup_a", "lookup_b", "tables", "multiplicities"


class Challenges(NamedTuple):
    """The challenges of stage 2, as values, as expressions or as variables on the device."""

    beta: Any
    of_copies: tuple[Any, Any]  # 1 / β and γ / β
    of_lookups: tuple[Any, ...]  # their own β and γ, if the circuit has lookups

    @staticmethod
    def number(layout: Layout) -> int:
        """Count those that the transcript gives."""
        return 4 if layout.lookups else 2

    @classmethod
    def of(cls, beta: Any, gamma: Any, *of_lookups: Any, **launch: Any) -> Challenges:
        return cls(beta, _over_beta(beta, gamma, **launch), of_lookups)


_over_beta = fuse(lambda beta, gamma: (1 / beta, gamma / beta))


@lru_cache(maxsize=16)
def column_shifts(rows: int, columns: int) -> tuple[int, ...]:
    """Choose the k_j, which give each column's labels a coset of their own."""
    cosets = {1: 1}
    candidates = (k for k in count(2) if pow(k, (P - 1) // 2, P) != 1)
    while len(cosets) < columns:
        shift = next(candidates)
        cosets.setdefault(pow(shift, rows, P), shift)
    return tuple(cosets.values())


def copy_factors(
    variables: Any, sigmas: Any, shifts: Sequence[Any], x: Any, scale: Any, offset: Any
) -> tuple[Any, Any]:
    """Return num and den of one chunk, with each factor over β. The last two are ``of_copies``."""
    shared = variables * scale + offset
    return math.prod(shared + x * shifts), math.prod(shared + sigmas)


def selector(path: Sequence[int], constants: Any) -> Any:
    """Return what is 1 in the rows of the gate with that path, and 0 in the others."""
    return math.prod(c if bit else 1 - c for bit, c in zip(path, constants, strict=False))


def lookup_denominators(
    variables: Any, table_id: Any, tables: Any, beta: Any, gamma: Any
) -> list[Any]:
    """Return each a_r, and then b. ``variables`` are those of the lookups alone."""
    width = len(tables) - 1
    table_term = gamma**width * table_id
    entries = (variables[start : start + width] for start in range(0, len(variables), width))
    lookups = [beta + table_term + weighted_sum(gamma, entry) for entry in entries]
    return [*lookups, beta + weighted_sum(gamma, tables)]


# The next two run on a coset's columns or on values. ``total`` is the sum so far, ``vanishing`` is
# x^n - 1, and ``weights`` has the powers of α. ``row["first product"]`` is P_0, which is also read
# in the next row. ``launch`` goes to each fused call.


def add_lookups_and_start(
    layout: Layout,
    total: Any,
    row: Columns,
    x: Any,
    vanishing: Any,
    challenges: Challenges,
    weights: Any,
    **launch: Any,
) -> Any:
    """Add the lookups' terms and that of P_0(1) = 1. Their degree is below 2 n."""
    lookups = row["variables"][layout.first_lookup : layout.first_boolean]
    columns = {group: row[group] for group in _LOOKUP_GROUPS if layout.lookups}
    columns |= {"variables": lookups, "table id": row["constants"][-1]} if layout.lookups else {}
    start = row["products"][0], x, vanishing, weights[layout.start_term]
    own = challenges.of_lookups, weights[: layout.lookup_terms]
    return _lookups_and_start(total, columns, *own, *start, **launch)


def add_copy_terms(
    layout: Layout,
    total: Any,
    row: Columns,
    sigmas: Iterable[Any],
    x: Any,
    vanishing: Any,
    challenges: Challenges,
    weights: Any,
    **launch: Any,
) -> Any:
    """Add the copy constraints' terms, which come last, and divide to get q.

    ``sigmas`` yields those columns in groups of whole chunks, so that they need not exist all at
    once.
    """
    chunk, products, first = layout.vk.quotient_degree, row["products"], 0
    shifts, weights = (
        column_shifts(layout.rows, len(row["variables"])),
        weights[layout.start_term :],
    )
    for group in sigmas:
        part = slice(first, first + len(group))
        s, end, is_last = first // chunk, -(-part.stop // chunk), part.stop == len(shifts)
        ends = products[s : end + (not is_last)], row["first product"]
        scalars = weights[1 + s : 1 + end], challenges.beta, vanishing
        factors = row["variables"][part], group, shifts[part], x, *challenges.of_copies
        total = _copy_terms(chunk, is_last)(total, *ends, scalars, *factors, **launch)
        first = part.stop
        del group, factors  # so that the next group can take their memory
    return total


@fuse
def _lookups_and_start(
    total: Any,
    row: Columns,
    challenges: Any,
    weights: Any,
    product: Any,
    x: Any,
    vanishing: Any,
    weight: Any,
) -> Any:
    total += sum(map(operator.mul, weights, _lookup_terms(row, *challenges))) if row else 0
    return total + weight * ((product - 1) * (vanishing / (x - 1)))


@lru_cache
def _copy_terms(chunk: int, is_last: bool) -> Fused:
    """The last group of columns closes the product in the next row, and divides the whole sum."""

    def terms(total: Any, products: Any, first: Any, scalars: Any, *factors: Any) -> Any:
        weights, beta, vanishing = scalars
        products = [*products, first.rotate(1)] if is_last else products
        by_length: dict[int, Any] = {}
        for s, weight in enumerate(weights):
            columns = [whole[s * chunk : (s + 1) * chunk] for whole in factors[:3]]
            num, den = copy_factors(*columns, *factors[3:])
            term = weight * (products[s + 1] * den - products[s] * num)
            by_length[len(columns[0])] = by_length.get(len(columns[0]), 0) + term
        total += sum(beta**length * part for length, part in by_length.items())
        return total / vanishing if is_last else total

    return fuse(terms)


def _lookup_terms(row: Columns, beta: Any, gamma: Any) -> Iterator[Any]:
    entries = row["variables"], row["table id"], row["tables"]
    *lookups, table = lookup_denominators(*entries, beta, gamma)
    yield from row["lookup_a"] * lookups - 1
    yield row["lookup_b"][0] * table - row["multiplicities"][0]


def lookup_sum(values: Sequence[Any]) -> Any:
    """Return S = Σ A_r - B from those values, in that order."""
    *lookups, table = values
    return sum(lookups) - table


def known_at_z(layout: Layout) -> dict[str, int]:
    """Count stage 2's challenges, α and z, and the values that a proof has at z, ωz and 0."""
    challenges = {"drawn": Challenges.number(layout), "α, z": 2}
    return {**challenges, **layout.columns, "next": 1, "at 0": layout.lookup_terms}


def mismatches_at_z(layout: Layout, known: Sequence[Any]) -> list[Any]:
    """Return what must be 0: the lookups' sum, and the constraints less the quotient."""
    row = split(known, known_at_z(layout))
    (alpha, z), at_0 = row["α, z"], row["at 0"]
    weights, vanishing = [*islice(powers(alpha), layout.terms)], z**layout.rows - 1
    total: Any = 0
    for gate in layout.gates:
        terms = (term for repetition in gate.terms(row) for term in repetition)
        own = sum(map(operator.mul, terms, weights[gate.first_term :]))
        total += selector(gate.path, row["constants"]) * own
    row["first product"] = Rotations({0: row["products"][0], 1: row["next"][0]})
    rest = z, vanishing, Challenges.of(*row["drawn"]), weights
    total = add_lookups_and_start(layout, total, row, *rest)
    quotient = add_copy_terms(layout, total, row, [row["sigmas"]], *rest)
    claimed = sum(map(operator.mul, row["quotient"], powers(vanishing + 1)))
    # The sum over the rows is n times the value at 0, given the degree proof.
    return [lookup_sum(at_0) if at_0 else 0, quotient - claimed]


def require_none(of_lookups: Any, of_constraints: Any) -> None:
    """Raise ``VerificationError`` for the first of those mismatches."""
    if of_lookups:
        raise VerificationError("lookup sums", "the lookups do not add up to the tables' side")
    if of_constraints:
        raise VerificationError("constraints", "at z they are not the quotient times z^n - 1")
