"""The setup file of shivini, zkSync's GPU prover."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boojum_gpu._formats.json_files import as_format_error
from boojum_gpu.prover._circuit.arrays import EMPTY
from boojum_gpu.prover._circuit.circuit import Circuit
from boojum_gpu.prover._circuit.key import checked_key
from boojum_gpu.prover._protocol.bincode import Reader
from boojum_gpu.prover._protocol.formats import Source, opened
from boojum_gpu.prover._protocol.gate_set import GateSet
from boojum_gpu.prover._protocol.key import VerificationKey
from boojum_gpu.prover._protocol.layout import Layout
from boojum_gpu.prover._protocol.schemas import SHIVINI_SETUP
from boojum_gpu.prover._protocol.selectors import map_leaves
from cudart_py.checks import instance
from cudart_py.library import NoConstructor

# A column of cells may stop early, so a small file could stand for huge arrays. Era's grow by
# less than a factor of 2.
_MAX_GROWTH = 64


class ShiviniSetup(NoConstructor):
    """The content of a ``*_setup_data.bin``: a circuit's fixed columns, and its key ``vk``.

    The file names neither the gates nor the suite. ``era.load_setup`` knows those of Era's
    circuits, and makes a ``Setup`` in one call.
    """

    _COMES_FROM = "ShiviniSetup.load"
    vk: VerificationKey
    _arrays: dict[str, NDArray[Any]]

    @classmethod
    def load(cls, path: Source) -> ShiviniSetup:
        """Read it from a path or an open file, or raise ``FormatError``. It needs no device."""
        with opened(path) as (file, size), as_format_error("it is no setup of shivini"):
            stored = SHIVINI_SETUP.read_all(Reader(file, size))
            self = object.__new__(cls)
            self.vk = VerificationKey.from_json(stored["vk"])
            for name in "table_ids_column_idxes", "selectors_placement":
                if stored["setup"][name] != stored["vk"]["fixed_parameters"][name]:
                    raise ValueError(f"its {name} is not that of its key")
            _check_columns(stored["setup"], self.vk, size)
            self._arrays = _arrays(stored["setup"], self.vk)
            return self

    def circuit(self, gates: GateSet) -> Circuit:
        """Return the circuit, without a witness. Gates that do not fit raise ``ValueError``."""
        instance("gates", gates, GateSet)
        vk = self.vk
        tree = map_leaves(lambda leaf: leaf.gate_idx, vk.selectors_placement)
        shapes = {name: array.shape for name, array in self._arrays.items()}
        try:
            Layout(vk, gates)
            checked_key(vk.geometry, gates, tree, vk.public_inputs_locations, shapes)
        except ValueError as error:
            raise ValueError(f"the gates do not fit the setup: {error}") from None
        circuit = Circuit(
            geometry=vk.geometry,
            gates=gates,
            selectors=tree,
            public_inputs=vk.public_inputs_locations,
            **self._arrays,
        )
        # The circuit has made copies, so only one set needs to stay in memory.
        self._arrays = {name: getattr(circuit, name) for name in self._arrays}
        return circuit

    def __repr__(self) -> str:
        return f"<ShiviniSetup of {self.vk.domain_size} rows>"


def _check_columns(setup: dict[str, Any], vk: VerificationKey, file_size: int) -> None:
    geometry, rows, has_lookups = vk.geometry, vk.domain_size, vk.geometry.num_lookups > 0
    constants = geometry.num_constant_columns + vk.extra_constant_polys_for_selectors
    for name, count, min_length in (
        ("constant_columns", constants + has_lookups, rows),
        ("lookup_tables_columns", geometry.lookup_width + has_lookups, rows),
        ("variables_hint", setup["layout"]["num_permutation_cols"], 0),
        ("witnesses_hint", geometry.num_witness_columns, 0),
    ):
        if len(setup[name]) != count:
            raise ValueError(f"{name} has {len(setup[name])} columns; it must have {count}")
        for number, column in enumerate(setup[name]):
            if not min_length <= len(column) <= rows:
                raise ValueError(f"{name}[{number}] has {len(column)} rows, and the key {rows}")
    if any(column[vk.total_tables_len :].any() for column in setup["lookup_tables_columns"]):
        raise ValueError(f"its tables have more entries than the key's {vk.total_tables_len}")
    cell_bytes = 4 * rows * (len(setup["variables_hint"]) + len(setup["witnesses_hint"]))
    if cell_bytes > _MAX_GROWTH * file_size:
        raise ValueError(
            f"its cells would take {cell_bytes:,} bytes; the limit is {_MAX_GROWTH} times its size"
        )


def _arrays(setup: dict[str, Any], vk: VerificationKey) -> dict[str, NDArray[Any]]:
    rows = vk.domain_size
    return {
        "witnesses": _stacked(setup["witnesses_hint"], rows, np.uint32),
        "variables": _stacked(setup["variables_hint"], rows, np.uint32),
        "tables": _stacked(setup["lookup_tables_columns"], vk.total_tables_len, np.uint64),
        "constants": _stacked(setup["constant_columns"], rows, np.uint64),
    }


def _stacked(columns: list[NDArray[Any]], rows: int, dtype: type) -> NDArray[Any]:
    """Move the columns into a matrix, freeing each in turn. Short ones end in empty cells."""
    matrix: NDArray[Any] = np.empty((len(columns), rows), dtype)
    for target in matrix[::-1]:
        column = columns.pop()[:rows]
        target[: len(column)] = column
        target[len(column) :] = EMPTY
    return matrix
