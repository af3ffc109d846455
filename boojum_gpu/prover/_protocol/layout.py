"""All the sizes and orders that follow from a key and its gates."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from boojum_gpu.fields import ExtensionField, Words
from boojum_gpu.gates import Gate
from boojum_gpu.poly import Domain
from boojum_gpu.prover._protocol import selectors
from boojum_gpu.prover._protocol.gate_set import GateSet, Repeated, repeat, repeat_all
from boojum_gpu.prover._protocol.key import VerificationKey, checked_locations
from boojum_gpu.prover._protocol.limits import MAX_COLUMNS
from cudart_py.checks import integer

# The groups of columns that each oracle commits to, in the order of a query's openings.
ORACLES = {
    "witness": ("variables", "witnesses", "multiplicities"),
    "stage_2": ("products", "lookup_a", "lookup_b"),
    "quotient": ("quotient",),
    "setup": ("sigmas", "constants", "tables"),
}
_OVER_THE_EXTENSION = "stage_2", "quotient"
_Key = TypeVar("_Key")


class PlacedGate(NamedTuple):
    """A gate that has terms, and the columns that its repetitions read."""

    name: str
    gate: Gate
    repetitions: int
    path: selectors.Path
    first_variable: int
    constant_step: int
    first_term: int = 0  # the power of α that its terms start with

    def terms(self, row: Mapping[str, Any]) -> Iterator[list[Any]]:
        """Yield each repetition's terms, without the selector, from a value for each column."""
        gate = self.gate
        for r in range(self.repetitions):
            v, w = self.first_variable + r * gate.variables, r * gate.witnesses
            c = len(self.path) + r * self.constant_step
            yield gate.evaluate(
                row["variables"][v : v + gate.variables],
                row["witnesses"][w : w + gate.witnesses],
                row["constants"][c : c + gate.constants],
            )


class Layout:
    """The circuit's columns and gates. It raises ``ValueError`` if the gates do not fit the key.

    ``columns`` counts the columns of each group, in the order of ``values_at_z``. ``places`` has
    each group's oracle, by its number, and its columns there. ``oracles`` has each oracle's number
    of columns, and whether they are over the extension.
    """

    def __init__(self, vk: VerificationKey, gates: GateSet) -> None:
        geometry, self.vk, self.rows = vk.geometry, vk, vk.domain_size
        self.quotient_domain = Domain(self.rows).extended(vk.quotient_degree)
        self.lookups, self.first_lookup = (
            geometry.num_lookups,
            geometry.num_columns_under_copy_permutation,
        )
        self.first_boolean = self.first_lookup + self.lookups * geometry.lookup_width
        variables = self.first_boolean + gates.boolean_columns
        integer("the number of all variable columns", variables, 1, MAX_COLUMNS)
        checked_locations(vk.public_inputs_locations, variables, self.rows)
        has_lookups = min(self.lookups, 1)
        constants = geometry.num_constant_columns + vk.extra_constant_polys_for_selectors
        self.columns = {
            "variables": variables,
            "witnesses": geometry.num_witness_columns,
            "constants": constants + has_lookups,  # the last one is the id of the row's table
            "sigmas": variables,
            "products": -(-variables // vk.quotient_degree),
            "multiplicities": has_lookups,
            "lookup_a": self.lookups,
            "lookup_b": has_lookups,
            "tables": geometry.lookup_width + has_lookups,
            "quotient": vk.quotient_degree,
        }
        self.places: dict[str, tuple[int, range]] = {}
        self.oracles: dict[str, tuple[int, bool]] = {}
        for number, (oracle, groups) in enumerate(ORACLES.items()):
            counts = {group: self.columns[group] for group in groups}
            columns = range(sum(counts.values()))
            self.places |= {group: (number, part) for group, part in split(columns, counts).items()}
            self.oracles[oracle] = len(columns), oracle in _OVER_THE_EXTENSION
        # The powers of α go to the lookups, the gates with terms, P_0(1) = 1, and the products.
        self.lookup_terms = self.start_term = self.lookups + has_lookups
        self.gates: list[PlacedGate] = []
        booleans = self._boolean_columns(gates, self.first_boolean)
        for placed in *booleans, *self._general_gates(gates, constants):
            self.gates.append(placed._replace(first_term=self.start_term))
            self.start_term += placed.repetitions * placed.gate.terms
        self.terms = self.start_term + 1 + self.columns["products"]

    def _boolean_columns(self, gates: GateSet, first: int) -> Iterator[PlacedGate]:
        if gates.boolean_columns:
            gate = repeat("boolean", self.vk.geometry).gate
            yield from _placed(Repeated("boolean_columns", gate, gates.boolean_columns), (), first)

    def _general_gates(self, gates: GateSet, constants: int) -> Iterator[PlacedGate]:
        unused = selectors.leaves(self.vk.selectors_placement)
        for index, repeated in enumerate(repeat_all(gates, self.vk.geometry)):
            name = repeated.name
            found = [(leaf, path) for leaf, path in unused if leaf.gate_idx == index]
            if len(found) != 1:
                raise ValueError(f"gate {index}, {name}, has {len(found)} selectors; it needs one")
            leaf, path = found[0]
            unused.remove(found[0])
            if (leaf.degree, leaf.num_constants) != (repeated.degree, repeated.constants):
                raise ValueError(
                    f"the key's gate {index} has degree {leaf.degree} and {leaf.num_constants}"
                    f" constants, but {name} has {repeated.degree} and {repeated.constants}"
                )
            if len(path) + repeated.constants > constants:
                raise ValueError(f"{name} and its selector need more than {constants} constants")
            yield from _placed(repeated, path, 0)
        if unused:
            raise ValueError(f"the key has a gate {unused[0][0].gate_idx}, which the gates lack")

    def coset(self, number: int) -> Domain:
        """Return a coset of the quotient's domain. The codeword starts with the same ones."""
        return self.quotient_domain.coset(number, self.rows)

    def groups(self, **matrices: Any) -> dict[str, Any]:
        """Cut the columns of the oracles of these names into their groups."""
        parts: dict[str, Any] = {}
        for oracle, matrix in matrices.items():
            parts |= split(matrix, {group: self.columns[group] for group in ORACLES[oracle]})
        return parts


def split(whole: Any, lengths: Mapping[_Key, int]) -> dict[_Key, Any]:
    parts, start = {}, 0
    for name, length in lengths.items():
        parts[name], start = whole[start : start + length], start + length
    return parts


def extension_values(pairs: Words) -> list[ExtensionField]:
    return [ExtensionField(*pair) for pair in pairs.tolist()]


def _placed(repeated: Repeated, path: selectors.Path, first_variable: int) -> Iterator[PlacedGate]:
    if repeated.gate:
        yield PlacedGate(
            repeated.name,
            repeated.gate,
            repeated.repetitions,
            path,
            first_variable,
            repeated.constant_step,
        )
