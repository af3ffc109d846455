"""Finds the entries that a witness looks up."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from boojum_gpu.prover._circuit.arrays import Indexes, cell_values
from boojum_gpu.prover._protocol.field import Words

if TYPE_CHECKING:
    from boojum_gpu.prover._circuit.circuit import Circuit


def lookup_cells(circuit: Circuit) -> Indexes:
    """Of shape (lookups, width, rows)."""
    geometry = circuit.geometry
    count, width = geometry.num_lookups, geometry.lookup_width
    cells = circuit.variables[geometry.num_columns_under_copy_permutation :][: count * width]
    return cells.reshape(count, width, circuit.rows)


def looked_up_entries(circuit: Circuit) -> NDArray[np.int64]:
    """For each lookup and row, the row of the tables that it finds, or -1."""
    if not circuit.geometry.num_lookups:
        return np.zeros((0, circuit.rows), np.int64)
    columns = (cell_values(circuit.values, cells) for cells in lookup_cells(circuit).swapaxes(0, 1))
    return find_entries(circuit.tables, [*columns, circuit.constants[-1]])


def count_entries(found: NDArray[np.int64], entries: int) -> NDArray[np.int64]:
    return np.bincount(found[found >= 0], minlength=entries)


def find_entries(tables: Words, columns: Iterable[Words]) -> NDArray[np.int64]:
    """For each place in ``columns``, the first row of ``tables`` with those words, or -1.

    Column by column, each prefix of a row is replaced by its rank among the tables' prefixes.
    """
    own, theirs, is_found = np.zeros((), np.int64), np.zeros((), np.int64), np.ones((), bool)
    for table_column, column in zip(tables, columns, strict=True):
        words, own_ranks = np.unique(table_column, return_inverse=True)
        ranks, has_word = _rank(words, column)
        prefixes, first_rows, own = np.unique(own * len(words) + own_ranks, True, True)
        theirs, has_prefix = _rank(prefixes, theirs * len(words) + ranks)
        is_found = is_found & has_word & has_prefix
    return np.where(is_found, first_rows[theirs], -1)


def _rank(
    known: NDArray[np.integer], values: NDArray[np.integer]
) -> tuple[NDArray[np.int64], NDArray[np.bool]]:
    places = np.searchsorted(known[:-1], values)
    return places, known[places] == values
