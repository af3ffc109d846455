"""Finds the entries that a witness looks up."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from boojum_gpu.prover._protocol.basics import Words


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
