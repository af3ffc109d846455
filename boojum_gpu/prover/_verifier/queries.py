"""Checks one query: its paths, the DEEP quotient at its point, and the folding of FRI."""

from collections.abc import Iterator
from typing import Any

from boojum_gpu import ExtensionField
from boojum_gpu._bits import reverse_bits
from boojum_gpu.commitment import Opening
from boojum_gpu.prover._errors import VerificationError
from boojum_gpu.prover._protocol.field import (
    DIGEST,
    GENERATOR,
    P,
    U,
    Words,
    as_values,
    horner,
    root,
)
from boojum_gpu.prover._protocol.layout import OVER_THE_EXTENSION, Layout
from boojum_gpu.prover._protocol.proof import ORACLES, Proof, Query
from boojum_gpu.prover._protocol.transcript import WIDTH, absorb_on_host


def check_query(
    number: int,
    index: int,
    proof: Proof,
    layout: Layout,
    z: ExtensionField,
    delta: ExtensionField,
    fri_challenges: list[ExtensionField],
) -> None:
    def fail(check: str, detail: str) -> VerificationError:
        return VerificationError(check, f"in query {number}, {detail}")

    query, size, shift = proof.queries_per_fri_repetition[number], layout.points, GENERATOR
    for oracle in ORACLES:
        cap = getattr(proof, f"{oracle}_oracle_cap", layout.vk.setup_merkle_tree_cap)
        if not _reaches(cap, index, getattr(query, f"{oracle}_query")):
            raise fail("Merkle paths", f"the path of {oracle}_query does not reach its cap")

    x, value = _point(shift, index, size), ExtensionField.ZERO
    for point, differences in reversed([*_claims(query, proof, layout, z)]):
        value = value * delta ** len(differences)
        value += horner(differences, delta) * (x - point).inverse()

    caps = [proof.fri_base_oracle_cap, *proof.fri_intermediate_oracles_caps]
    layers = zip(layout.fri_steps, query.fri_queries, caps, fri_challenges, strict=True)
    for layer, (step, opening, cap, challenge) in enumerate(layers):
        index, place = divmod(index, 1 << step)
        if not _reaches(cap, index, opening):
            raise fail("Merkle paths", f"the path of fri_queries[{layer}] does not reach its cap")
        entries = as_values(opening.leaf_elements.reshape(2, -1).T)
        if entries[place] != value:
            if layer:
                raise fail("FRI folding", f"layer {layer - 1} does not fold to layer {layer}")
            raise fail("DEEP quotient", "the leaves do not give the first FRI layer's value")
        while len(entries) > 1:
            entries = [*_fold(entries, challenge, shift, index * len(entries), size)]
            challenge, shift, size = challenge * challenge, shift * shift % P, size // 2
        value = entries[0]

    coefficients = (c0 + U * c1 for c0, c1 in zip(*proof.final_fri_monomials, strict=True))
    if horner(coefficients, _point(shift, index, size)) != value:
        raise fail("final polynomial", "the last FRI layer does not fold to its value")


def _point(shift: int, index: int, size: int) -> int:
    return shift * pow(root(size), reverse_bits(index, size), P) % P


def _reaches(cap: Words, index: int, opening: Opening) -> bool:
    def digest(words: list[int]) -> list[int]:
        return absorb_on_host([0] * WIDTH, words)[:DIGEST]

    node = digest(opening.leaf_elements.tolist())
    for sibling in opening.proof.tolist():
        node, index = digest(sibling + node if index & 1 else node + sibling), index >> 1
    return bool(node == cap[index].tolist())


def _claims(
    query: Query, proof: Proof, layout: Layout, z: ExtensionField
) -> Iterator[tuple[ExtensionField, list[Any]]]:
    """Each point, and for the claims there the column's value in the leaf less the claimed one."""
    row: dict[str, list[Any]] = {}
    for oracle in ORACLES:
        row |= layout.split_leaf(oracle, getattr(query, f"{oracle}_query").leaf_elements.tolist())
    for group in OVER_THE_EXTENSION:
        row[group] = [*map(ExtensionField, row[group][::2], row[group][1::2])]

    def less(values: list[Any], claimed: Words) -> list[Any]:
        return [a - b for a, b in zip(values, as_values(claimed), strict=True)]

    omega = ExtensionField(root(layout.rows), 0)
    yield z, less([value for group in layout.columns for value in row[group]], proof.values_at_z)
    yield z * omega, less(row["products"][:1], proof.values_at_z_omega)
    yield ExtensionField.ZERO, less(row["lookup_a"] + row["lookup_b"], proof.values_at_0)
    inputs = proof.public_inputs.tolist()
    for number, cells in layout.public_inputs_by_row().items():
        yield omega**number, [(row["variables"][column] - inputs[i]) % P for i, column in cells]


def _fold(
    entries: list[ExtensionField], challenge: ExtensionField, shift: int, first: int, size: int
) -> Iterator[ExtensionField]:
    """The entries start at ``first`` in a codeword of ``size`` on the coset of ``shift``."""
    for i in range(0, len(entries), 2):
        a, b = entries[i : i + 2]
        yield a + b + (a - b) * challenge * pow(_point(shift, first + i, size), -1, P)
