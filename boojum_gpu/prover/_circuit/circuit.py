"""A circuit with its witness."""

from __future__ import annotations

import copy
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from boojum_gpu._files import PathLike
from boojum_gpu.prover._circuit import archive
from boojum_gpu.prover._circuit.arrays import EMPTY, Indexes, exact, field_elements
from boojum_gpu.prover._circuit.key import draft_key
from boojum_gpu.prover._circuit.lookups import count_entries, looked_up_entries
from boojum_gpu.prover._protocol import selectors
from boojum_gpu.prover._protocol.field import Words
from boojum_gpu.prover._protocol.files import blaming
from boojum_gpu.prover._protocol.gate_set import GateSet
from boojum_gpu.prover._protocol.geometry import Geometry, geometry_to_json, read_geometry
from boojum_gpu.prover._protocol.key import checked_locations, read_locations
from boojum_gpu.prover._protocol.layout import Layout
from cudart_py._checks import instance, integer

_FIXED_ARRAYS = "variables", "witnesses", "constants", "tables"
_ARRAYS = *_FIXED_ARRAYS, "values", "multiplicities"


class Circuit:
    """The columns, tables, gates and witness of one proof. It is immutable, and copies its arrays.

    Arrays have the shape (columns, rows). A cell of ``variables`` or ``witnesses`` is an index
    into ``values``, or ``Circuit.EMPTY`` for 0. ``selectors`` is nested pairs of gate numbers.
    ``multiplicities`` are counted if left out. docs/circuits.md has the layout.
    """

    EMPTY = EMPTY
    geometry: Geometry
    gates: GateSet
    selectors: selectors.Tree
    public_inputs: tuple[tuple[int, int], ...]  # the column and row of each
    variables: Indexes
    witnesses: Indexes
    constants: Words
    tables: Words
    values: Words
    multiplicities: Indexes
    _least_values: int
    _fingerprint: list[str]  # made on first use, and shared by all witnesses

    def __init__(
        self,
        *,
        geometry: Geometry,
        gates: GateSet,
        selectors: selectors.Tree,
        variables: Any,
        constants: Any,
        values: Any,
        witnesses: Any = None,
        tables: Any = None,
        multiplicities: Any = None,
        public_inputs: Iterable[tuple[int, int]] = (),
    ) -> None:
        instance("geometry", geometry, Geometry)
        instance("gates", gates, GateSet)
        cells = _matrix("variables", exact("variables", variables, np.uint32))
        rows = cells.shape[1]
        witnesses = np.zeros((0, rows), np.uint32) if witnesses is None else witnesses
        tables = np.zeros((0, 0), np.uint64) if tables is None else tables
        self._set(
            geometry=geometry,
            gates=gates,
            selectors=_checked_tree(selectors, len(gates.gates)),
            public_inputs=checked_locations(public_inputs, *cells.shape),
            variables=cells,
            witnesses=_matrix("witnesses", exact("witnesses", witnesses, np.uint32)),
            constants=_matrix("constants", field_elements("constants", constants)),
            tables=_matrix("tables", field_elements("tables", tables)),
            _fingerprint=[],
        )
        self._check_shapes()
        # With bit 31 as the sign, the empty cells are below all others.
        last = max(int(a.view(np.int32).max(initial=-1)) for a in (cells, self.witnesses))
        self._set(_least_values=last + 1)
        self._set_witness(values, multiplicities)

    @property
    def rows(self) -> int:
        return int(self.variables.shape[1])

    @property
    def fingerprint(self) -> str:
        """A digest of all but the witness. Circuits that have the same one can share a setup."""
        if not self._fingerprint:
            digest = hashlib.sha256(json.dumps(self._header()).encode())
            for name in _FIXED_ARRAYS:
                digest.update(getattr(self, name).ravel())
            self._fingerprint[:] = [digest.hexdigest()]
        return self._fingerprint[0]

    def with_witness(self, values: Any, multiplicities: Any = None) -> Circuit:
        """The same circuit with other values. The two share all their other arrays."""
        other = copy.copy(self)
        other._set_witness(values, multiplicities)
        return other

    def save(self, path: PathLike) -> None:
        """Write a ``.npz`` file atomically, under exactly this name."""
        archive.write(path, self._header(), {name: getattr(self, name) for name in _ARRAYS})

    @classmethod
    def load(cls, path: PathLike | IO[bytes]) -> Circuit:
        """From a path or an open file. Register any gates of your own first.

        Raises ``FormatError`` for any other file, or one of more than 32 GiB.
        """
        if isinstance(path, str | os.PathLike):
            with Path(path).open("rb") as file, blaming(path):
                return cls.load(file)
        with blaming(None):
            header, arrays = archive.read(path, _ARRAYS)
            return cls(
                geometry=read_geometry(header),
                gates=GateSet.from_json(header["gates"].value),
                selectors=header["selectors"].value,
                public_inputs=read_locations(header["public_inputs_locations"]),
                **arrays,
            )

    def __repr__(self) -> str:
        return f"<Circuit of {self.rows} rows and {len(self.variables)} variable columns>"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Circuit is immutable; with_witness gives one with other values")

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

    def _check_shapes(self) -> None:
        integer("the number of variable cells", self.variables.size, 1, EMPTY - 1)
        columns = Layout(draft_key(self, 2, 1), self.gates).columns
        for name in _FIXED_ARRAYS:
            array = getattr(self, name)
            shape = columns[name], array.shape[1] if name == "tables" else self.rows
            if array.shape != shape:
                raise ValueError(f"{name} has the shape {array.shape}; it must have {shape}")

    def _set_witness(self, values: Any, multiplicities: Any) -> None:
        words, entries = field_elements("values", values), self.tables.shape[1]
        if words.ndim != 1 or len(words) < self._least_values:
            raise ValueError(
                f"values has the shape {words.shape}; it must be a list of at least"
                f" {self._least_values}, as the cells have the index {self._least_values - 1}"
            )
        self._set(values=words)
        if multiplicities is None:
            multiplicities = count_entries(looked_up_entries(self), entries)
        counts = exact("multiplicities", multiplicities, np.uint32)
        if counts.shape != (entries,):
            raise ValueError(
                f"multiplicities has the shape {counts.shape}; it must have ({entries},)"
            )
        self._set(multiplicities=counts)


def _matrix(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim != 2:
        raise ValueError(f"{name} has the shape {array.shape}; it must be (columns, rows)")
    return array


def _checked_tree(tree: selectors.Tree, gates: int) -> selectors.Tree:
    selectors.leaves(tree)
    return selectors.map_leaves(lambda leaf: integer("a selector's gate", leaf, 0, gates - 1), tree)
