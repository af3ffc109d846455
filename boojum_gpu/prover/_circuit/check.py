"""Tells on the host whether a witness satisfies its circuit, and if not, where it fails.

The copy constraints need no check: the cells of one cycle take their value from one variable.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boojum_gpu._formats.errors import WitnessError
from boojum_gpu.fields import FieldArray, Words
from boojum_gpu.prover._circuit.arrays import cell_values
from boojum_gpu.prover._circuit.circuit import Circuit
from boojum_gpu.prover._circuit.lookups import Lookups
from boojum_gpu.prover._protocol.layout import Layout, PlacedGate
from cudart_py.checks import instance

_BLOCK_ROWS = 4096  # A gate's intermediate values for this many rows stay in the cache.
_MAX_SHOWN = 16


def check(circuit: Circuit) -> None:
    """Raise the ``WitnessError`` that ``prove`` would, if the witness breaks the circuit.

    This runs on the host, and needs no setup, no device and no compiler.
    """
    require_table_ids(require_witness(circuit))
    if fault := find_fault(circuit):
        raise fault


def require_witness(circuit: Circuit) -> Circuit:
    if instance("circuit", circuit, Circuit).values is None:
        raise ValueError("the circuit has no witness: add one with with_witness")
    return circuit


def require_table_ids(circuit: Circuit) -> None:
    """Refuse a circuit that looks up in table 0, whose lookups a proof would not enforce."""
    if circuit.geometry.num_lookups and not circuit.constants[-1].all():
        raise ValueError(
            f"row {circuit.constants[-1].argmin()} looks up in table 0, which the tables' padding"
            " would add an entry to: number the tables from 1"
        )


def find_fault(circuit: Circuit) -> WitnessError | None:
    """Return the fault in the earliest row, or None if the witness satisfies the circuit.

    A wrong value also upsets the multiplicities, so those are blamed only if all else holds.
    """
    gates = Layout(circuit._draft_key, circuit.gates).gates
    faults = [fault for gate in gates for fault in _gate_faults(circuit, gate)]
    if circuit.geometry.num_lookups:
        lookups = Lookups(circuit.geometry, circuit.variables, circuit.constants, circuit.tables)
        counts, misses = lookups.tally(circuit.values)
        faults += _missing_entries(circuit, lookups, np.flatnonzero(misses))
        faults = faults or [*_wrong_multiplicities(circuit, lookups, counts)]
    return min(faults, key=lambda fault: fault.row, default=None)


class _Columns:
    """Some rows of a group of columns. A column is gathered only when a gate reads it.

    ``cells`` are indexes into ``values``, or without those the words themselves.
    """

    def __init__(self, cells: NDArray[Any], rows: NDArray[np.intp], values: Words | None) -> None:
        self._cells, self._rows, self._values = cells, rows, values

    def __getitem__(self, columns: int | slice) -> FieldArray:
        cells = self._cells[columns].take(self._rows, axis=-1)
        return FieldArray(cells if self._values is None else cell_values(self._values, cells))


def _selected_rows(circuit: Circuit, gate: PlacedGate) -> NDArray[np.intp]:
    """Find the rows in which the selector is not 0, whatever words its columns hold.

    It is a product with the factor c for a 1 in the gate's path, and 1 - c for a 0.
    """
    is_selected = np.ones(circuit.rows, bool)
    for bit, column in zip(gate.path, circuit.constants, strict=False):
        is_selected &= column != 1 - bit
    return np.flatnonzero(is_selected)


def _broken_repetitions(
    circuit: Circuit, gate: PlacedGate, rows: NDArray[np.intp]
) -> NDArray[np.bool]:
    """Tell for each repetition and each of ``rows`` whether one of its terms is not 0."""
    columns = {
        "variables": _Columns(circuit.variables, rows, circuit.values),
        "witnesses": _Columns(circuit.witnesses, rows, circuit.values),
        "constants": _Columns(circuit.constants, rows, None),
    }
    is_broken = np.zeros((gate.repetitions, len(rows)), bool)
    for repetition, terms in enumerate(gate.terms(columns)):
        for term in terms:
            is_broken[repetition] |= term != 0
    return is_broken


def _gate_faults(circuit: Circuit, gate: PlacedGate) -> Iterator[WitnessError]:
    """Yield the gate's first fault, if it has one."""
    selected = _selected_rows(circuit, gate)
    blocks = np.split(selected, range(_BLOCK_ROWS, len(selected), _BLOCK_ROWS))
    broken = np.concatenate(
        [rows[_broken_repetitions(circuit, gate, rows).any(axis=0)] for rows in blocks]
    )
    if len(broken):
        row, width = int(broken[0]), gate.gate.variables
        repetition = int(_broken_repetitions(circuit, gate, broken[:1]).argmax())
        first = gate.first_variable + repetition * width
        values = cell_values(circuit.values, circuit.variables[first : first + width, row])
        detail = f"its variables from column {first} on are {_shown(values)}"
        yield WitnessError(row, gate.name, detail + _others(len(broken)))


def _missing_entries(
    circuit: Circuit, lookups: Lookups, rows: NDArray[np.intp]
) -> Iterator[WitnessError]:
    if len(rows):
        row = int(rows[0])
        number = lookups.looked_up(circuit.values, slice(row, row + 1)).argmin()
        entry = cell_values(circuit.values, lookups.cells[number, :, row])
        detail = f"table {lookups.table_ids[row]} has no entry {_shown(entry)}"
        yield WitnessError(row, "lookup", detail + _others(len(rows)))


def _wrong_multiplicities(
    circuit: Circuit, lookups: Lookups, counts: NDArray[np.int64]
) -> Iterator[WitnessError]:
    """Equal entries may share their count in any way, so each one's goes to the first of them."""
    given = np.zeros_like(counts)
    np.add.at(given, lookups.find(circuit.tables), circuit.multiplicities)
    for row in np.flatnonzero(counts != given)[:1].tolist():
        detail = f"that entry is looked up {counts[row]} times, but has the multiplicity"
        yield WitnessError(row, "lookup", f"{detail} {given[row]}")


def _shown(values: Words) -> str:
    shown = ", ".join(map(str, values[:_MAX_SHOWN].tolist()))
    return f"({shown}, ...)" if len(values) > _MAX_SHOWN else f"({shown})"


def _others(rows: int) -> str:
    return f" (this is the first of {rows} such rows)" if rows > 1 else ""
