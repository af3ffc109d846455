"""The verification key."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from boojum_gpu._bits import power_of_two
from boojum_gpu._formats.json_files import Node
from boojum_gpu.fields import Words
from boojum_gpu.hashes import GOLDILOCKS, Suite
from boojum_gpu.prover._protocol import selectors
from boojum_gpu.prover._protocol.boojum_file import BoojumFile
from boojum_gpu.prover._protocol.formats import enums_around_key
from boojum_gpu.prover._protocol.gate_set import GateSet, read_gates
from boojum_gpu.prover._protocol.geometry import Geometry, geometry_to_json, read_geometry
from boojum_gpu.prover._protocol.limits import MAX_COLUMNS, MAX_POINTS, MAX_PUBLIC_INPUTS
from boojum_gpu.prover._protocol.schemas import KEY
from cudart_py.checks import instance, integer

_NUMBERS = (
    "domain_size",
    "total_tables_len",
    "extra_constant_polys_for_selectors",
    "quotient_degree",
    "fri_lde_factor",
    "cap_size",
)


@dataclass(frozen=True)
class GateDescription:
    """A leaf of the key's selector tree."""

    gate_idx: int
    num_constants: int
    degree: int
    needs_selector: bool = True


@dataclass(frozen=True, eq=False)
class VerificationKey(BoojumFile):
    """boojum's key, with the members of its ``fixed_parameters`` as attributes.

    ``gates`` and ``suite`` are our additions, which make the key settle the statement. Rust's keys
    have None for both. A key that names its gates and no suite is of ``GOLDILOCKS``.

    ``variant`` tells which of Era's enums the key was read from, if any: it is the name from JSON,
    or the index from bincode. It is no part of the key, and is not saved.
    """

    geometry: Geometry
    domain_size: int
    total_tables_len: int
    public_inputs_locations: tuple[tuple[int, int], ...]
    extra_constant_polys_for_selectors: int
    table_ids_column_idxes: tuple[int, ...]
    quotient_degree: int
    selectors_placement: selectors.Tree
    fri_lde_factor: int
    cap_size: int
    setup_merkle_tree_cap: Words
    gates: GateSet | None = None
    suite: Suite | None = None
    variant: str | int | None = None

    _SCHEMA = KEY
    _count_enums = staticmethod(enums_around_key)

    def __post_init__(self) -> None:
        if self.gates is not None:
            instance("gates", self.gates, GateSet)
        if self.suite is not None:
            instance("suite", self.suite, Suite)
        elif self.gates is not None:
            object.__setattr__(self, "suite", GOLDILOCKS)
        cap = instance("setup_merkle_tree_cap", self.setup_merkle_tree_cap, np.ndarray).copy()
        cap.flags.writeable = False
        object.__setattr__(self, "setup_merkle_tree_cap", cap)
        rows = power_of_two("domain_size", self.domain_size, 2, MAX_POINTS // 2)
        power_of_two("quotient_degree", self.quotient_degree, 1, min(MAX_POINTS // rows, 64))
        factor = power_of_two("fri_lde_factor", self.fri_lde_factor, 2, MAX_POINTS // rows)
        power_of_two("the cap's size", self.cap_size, 1, rows * factor // 2)  # so that FRI folds
        has_lookups = int(self.geometry.num_lookups > 0)
        integer("total_tables_len", self.total_tables_len, has_lookups, has_lookups * rows)
        extra = self.extra_constant_polys_for_selectors
        integer("extra_constant_polys_for_selectors", extra, 0, MAX_COLUMNS)
        wanted = [self.geometry.num_constant_columns + extra] * has_lookups
        if list(self.table_ids_column_idxes) != wanted:
            raise ValueError(f"table_ids_column_idxes must be {wanted}, after the other constants")
        selectors.leaves(self.selectors_placement)
        checked_locations(self.public_inputs_locations, MAX_COLUMNS, rows)

    @property
    def has_custom_gates(self) -> bool:
        return bool(self.gates and self.gates.custom_gates)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes through the constructor, so that its cap is read-only too."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def to_json(self) -> dict[str, Any]:
        fixed = {
            **geometry_to_json(self.geometry),
            **{name: getattr(self, name) for name in _NUMBERS},
            "public_inputs_locations": [*map(list, self.public_inputs_locations)],
            "table_ids_column_idxes": list(self.table_ids_column_idxes),
            "selectors_placement": _tree_to_json(self.selectors_placement),
        }
        cap = self.setup_merkle_tree_cap.tolist()
        value = {"fixed_parameters": fixed, "setup_merkle_tree_cap": cap}
        if self.suite and self.suite is not GOLDILOCKS:
            value["suite"] = self.suite.name
        return {**value, "gates": self.gates.to_json()} if self.gates else value

    def _found_in(self, variant: str | int | None) -> Self:
        return self if variant is None else replace(self, variant=variant)

    @classmethod
    def _read(cls, node: Node) -> Self:
        fixed, gates, suite = node["fixed_parameters"], node.get("gates"), node.get("suite")
        return cls(
            gates=_read_key_gates(gates) if gates else None,
            suite=Suite.named(suite.of(str)) if suite else None,
            geometry=read_geometry(fixed),
            public_inputs_locations=read_locations(fixed["public_inputs_locations"]),
            table_ids_column_idxes=tuple(
                map(Node.integer, fixed["table_ids_column_idxes"].items(at_most=1))
            ),
            selectors_placement=_read_tree(fixed["selectors_placement"], 0),
            setup_merkle_tree_cap=node["setup_merkle_tree_cap"].digests(),
            **{name: fixed[name].integer() for name in _NUMBERS},
        )


def key_digest(vk: VerificationKey) -> list[int]:
    """Hash the key's JSON, with sorted keys and no spaces, into SHA-256's eight 32-bit words."""
    text = json.dumps(vk.to_json(), sort_keys=True, separators=(",", ":"))
    return list(np.frombuffer(hashlib.sha256(text.encode()).digest(), "<u4").tolist())


def _read_key_gates(node: Node) -> GateSet:
    """Read a key's gates, which must mean the same whatever a process has registered."""
    names, boolean_columns, custom = read_gates(node)
    gates = GateSet(names, boolean_columns, custom)
    for gate in gates.custom_gates:
        if gate not in custom:
            node.refuse(f"lacks the formula of {gate.name!r:.80}")
    return gates


def checked_locations(
    locations: Iterable[Any], columns: int, rows: int
) -> tuple[tuple[int, int], ...]:
    pairs = list(locations)
    integer("the number of public inputs", len(pairs), 0, MAX_PUBLIC_INPUTS)
    return tuple(
        (
            integer("a public input's column", column, 0, columns - 1),
            integer("a public input's row", row, 0, rows - 1),
        )
        for column, row in pairs
    )


def read_locations(node: Node) -> tuple[tuple[int, int], ...]:
    pairs = (item.items(2) for item in node.items(at_most=MAX_PUBLIC_INPUTS))
    return tuple((column.integer(), row.integer()) for column, row in pairs)


def _tree_to_json(tree: selectors.Tree) -> dict[str, Any]:
    if isinstance(tree, GateDescription):
        return {"GateOnly": {**asdict(tree), "is_lookup": False}}
    return {"Fork": {"left": _tree_to_json(tree[0]), "right": _tree_to_json(tree[1])}}


def _read_tree(node: Node, depth: int) -> selectors.Tree:
    if "Fork" in node.of(dict):
        if depth == selectors.MAX_DEPTH:
            raise ValueError(f"selectors_placement is deeper than the limit of {depth}")
        return tuple(_read_tree(node["Fork"][side], depth + 1) for side in ("left", "right"))
    leaf = node["GateOnly"]
    if leaf["is_lookup"].of(bool):
        leaf.refuse("is a lookup, but lookups must have columns of their own")
    index, constants, degree = (leaf[n].integer() for n in ("gate_idx", "num_constants", "degree"))
    return GateDescription(index, constants, degree, leaf["needs_selector"].of(bool))
