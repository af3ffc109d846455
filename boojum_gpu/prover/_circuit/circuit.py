"""A circuit, with or without its witness."""

from __future__ import annotations

import copy
import hashlib
import json
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from boojum_gpu.fields import P, Words
from boojum_gpu.files import PathLike
from boojum_gpu.prover._circuit import archive
from boojum_gpu.prover._circuit.arrays import EMPTY, Indexes, exact, field_elements
from boojum_gpu.prover._circuit.key import FIXED_ARRAYS, checked_key
from boojum_gpu.prover._circuit.lookups import Lookups
from boojum_gpu.prover._circuit.witness import Witness
from boojum_gpu.prover._protocol import selectors
from boojum_gpu.prover._protocol.formats import Source, opened
from boojum_gpu.prover._protocol.gate_set import GateSet
from boojum_gpu.prover._protocol.geometry import Geometry, geometry_to_json, read_geometry
from boojum_gpu.prover._protocol.key import VerificationKey, read_locations
from boojum_gpu.prover._protocol.selectors import map_leaves
from cudart_py.checks import instance

FIXED_ARRAY_TYPES: dict[str, type] = {
    **dict.fromkeys(("variables", "witnesses", "copies"), np.uint32),
    **dict.fromkeys(("constants", "tables"), np.uint64),
}
_ARRAY_TYPES = FIXED_ARRAY_TYPES | {"values": np.uint64, "multiplicities": np.uint32}


class Circuit:
    """The columns, tables, gates and witness of one proof. It is immutable, and copies its arrays.

    Arrays have the shape (columns, rows). A cell of ``variables`` or ``witnesses`` is an index
    into ``values``, or ``Circuit.EMPTY`` for 0. ``selectors`` is nested pairs of gate numbers.
    ``multiplicities`` are counted if left out. Without ``values`` both are None, and the circuit
    serves only for a setup. ``copies`` has two rows of indexes into ``values``: the variables that
    ``require_equal`` has replaced in all cells, and their replacements. A witness in which they
    differ is refused. docs/circuits.md has the layout.
    """

    EMPTY = EMPTY
    geometry: Geometry
    gates: GateSet
    selectors: selectors.Tree
    public_inputs: tuple[tuple[int, int], ...]  # Each is a column and a row.
    variables: Indexes
    witnesses: Indexes
    constants: Words
    tables: Words
    values: Any  # Words, or None
    multiplicities: Any  # Indexes, or None
    copies: Indexes
    _draft_key: VerificationKey
    _min_values: int
    _fingerprint: list[str]  # It is made on first use, and shared by all witnesses.

    def __init__(
        self,
        *,
        geometry: Geometry,
        gates: GateSet,
        selectors: selectors.Tree,
        variables: Any,
        constants: Any,
        values: Any = None,
        witnesses: Any = None,
        tables: Any = None,
        multiplicities: Any = None,
        public_inputs: Iterable[tuple[int, int]] = (),
        copies: Any = None,
    ) -> None:
        instance("geometry", geometry, Geometry)
        instance("gates", gates, GateSet)
        cells = exact("variables", variables, np.uint32)
        witnesses = np.zeros((0, *cells.shape[1:]), np.uint32) if witnesses is None else witnesses
        tables = np.zeros((0, 0), np.uint64) if tables is None else tables
        copies = np.zeros((2, 0), np.uint32) if copies is None else copies
        arrays = {
            "variables": cells,
            "witnesses": exact("witnesses", witnesses, np.uint32),
            "constants": field_elements("constants", constants),
            "tables": field_elements("tables", tables),
            "copies": exact("copies", copies, np.uint32),
        }
        shapes = {name: array.shape for name, array in arrays.items()}
        key = checked_key(geometry, gates, selectors, public_inputs, shapes)
        _check_copies(shapes["copies"])
        self._set(
            geometry=geometry,
            gates=gates,
            selectors=map_leaves(lambda leaf: leaf.gate_idx, key.selectors_placement),
            public_inputs=key.public_inputs_locations,
            _draft_key=key,
            _fingerprint=[],
            **arrays,
        )
        # With bit 31 as the sign, the empty cells are below all others.
        last = max(int(a.view(np.int32).max(initial=-1)) for a in (cells, self.witnesses))
        last_copy = int(self.copies.max()) if self.copies.size else -1
        self._set(_min_values=max(last, last_copy) + 1, values=None, multiplicities=None)
        if values is not None or multiplicities is not None:
            self._set_witness(values, multiplicities)

    @property
    def rows(self) -> int:
        return int(self.variables.shape[1])

    @property
    def fingerprint(self) -> str:
        """Circuits can share a setup if they have the same such digest of their fixed parts."""
        if not self._fingerprint:
            digest = hashlib.sha256(json.dumps(self._header()).encode())
            for name in FIXED_ARRAYS:
                digest.update(getattr(self, name).ravel())
            self._fingerprint[:] = [digest.hexdigest()]
        return self._fingerprint[0]

    def with_witness(self, values: Any, multiplicities: Any = None) -> Circuit:
        """Return the same circuit with other values. The two share all their other arrays.

        Raises ``ValueError`` if two variables that ``require_equal`` has joined get different ones.
        """
        other = copy.copy(self)
        other._set_witness(values, multiplicities)
        return other

    def without_witness(self) -> Circuit:
        """Return the same circuit with no values. The two share all their other arrays."""
        other = copy.copy(self)
        other._set(values=None, multiplicities=None)
        return other

    def save(self, path: PathLike) -> None:
        """Write a ``.npz`` file atomically, under exactly this name.

        An existing file keeps its permissions, and a link is followed.
        """
        arrays = {name: getattr(self, name) for name in _ARRAY_TYPES}
        archive.write(path, archive.CIRCUIT, self._header(), arrays)

    @classmethod
    def load(cls, path: Source) -> Circuit:
        """Read a circuit from a path or an open file.

        One of format version 1 needs its custom gates registered. Raises ``FormatError``
        for any other file, or one of more than 32 GiB.
        """
        with (
            opened(path) as (file, _),
            archive.reading(file, archive.CIRCUIT, _ARRAY_TYPES) as stored,
        ):
            return cls._from_archive(stored)

    @classmethod
    def _from_archive(cls, stored: archive.Archive) -> Circuit:
        header, shapes = stored.header, stored.shapes
        geometry, gates = read_geometry(header), GateSet.from_json(header["gates"].value)
        tree, inputs = header["selectors"].value, read_locations(header["public_inputs_locations"])
        entries = checked_key(geometry, gates, tree, inputs, shapes).total_tables_len
        _check_values(shapes.get("values", (0,)), 0)
        _check_multiplicities(shapes.get("multiplicities", (entries,)), entries)
        _check_copies(shapes.get("copies", (2, 0)))
        arrays = {name: stored.array(name) for name in _ARRAY_TYPES if name in shapes}
        return cls(geometry=geometry, gates=gates, selectors=tree, public_inputs=inputs, **arrays)

    def __repr__(self) -> str:
        return f"<Circuit of {self.rows} rows and {len(self.variables)} variable columns>"

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a Circuit is immutable; with_witness gives one with other values")

    __delattr__ = __setattr__

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Make the arrays of a copy read-only, since NumPy's copies are writable again."""
        self._set(**state)

    def _set(self, **attributes: Any) -> None:
        for value in attributes.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(attributes)

    def _header(self) -> dict[str, Any]:
        return {
            **geometry_to_json(self.geometry),
            "gates": self.gates.to_json(),
            "selectors": self.selectors,
            "public_inputs_locations": self.public_inputs,
        }

    def _set_witness(self, values: Any, multiplicities: Any) -> None:
        witness = Witness(field_elements("values", values), multiplicities).on_host()
        self._require_fit(witness)
        _require_equal_copies(witness.values, self.copies)
        counts = witness.multiplicities
        if counts is None and self.geometry.num_lookups:
            lookups = Lookups(self.geometry, self.variables, self.constants, self.tables)
            counts = exact("multiplicities", lookups.tally(witness.values)[0], np.uint32)
        elif counts is None:
            counts = np.zeros(self.tables.shape[1], np.uint32)
        self._set(values=witness.values, multiplicities=counts.copy())

    def _require_fit(self, witness: Witness) -> None:
        """Check that the witness has this circuit's shape, without reading its values."""
        if witness.public_inputs_locations not in (None, self.public_inputs):
            raise ValueError(
                "the witness is of another circuit: its public inputs lie at"
                f" {witness.public_inputs_locations!s:.200}, not at {self.public_inputs!s:.200}"
            )
        _check_values(_shape(witness.values), self._min_values)
        if witness.multiplicities is not None:
            _check_multiplicities(_shape(witness.multiplicities), self.tables.shape[1])


def _shape(array: Any) -> tuple[int, ...]:
    return array.shape if isinstance(array, np.ndarray) else (len(array),)


def _check_values(shape: tuple[int, ...], min_count: int) -> None:
    if len(shape) != 1 or shape[0] > EMPTY:
        raise ValueError(f"values has the shape {shape}; it must be a list of at most 2^31")
    if shape[0] < min_count:
        raise ValueError(
            f"values has the shape {shape}; it must be a list of at least {min_count}, as the cells"
            f" have the index {min_count - 1}"
        )


def _check_copies(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != 2:
        raise ValueError(f"copies has the shape {shape}; it must be (2, pairs)")


def _require_equal_copies(values: Words, copies: Indexes) -> None:
    """Refuse a value that no cell would get, since the proof would silently be of another one."""
    differing = np.flatnonzero(np.not_equal(*values[copies] % np.uint64(P)))
    if len(differing):
        replaced, kept = copies[:, differing[0]]
        raise ValueError(
            f"values[{kept}] is {values[kept]} and values[{replaced}] is {values[replaced]}, but a"
            " copy constraint requires them to be equal"
        )


def _check_multiplicities(shape: tuple[int, ...], entries: int) -> None:
    if shape != (entries,):
        raise ValueError(f"multiplicities has the shape {shape}; it must have ({entries},)")
