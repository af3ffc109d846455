"""What a verifier computes from the columns that it knows: the periodic and the preprocessed."""

from functools import lru_cache
from typing import Any

import numpy as np

from boojum_gpu._bits import reverse_bits
from boojum_gpu.air._description import in_field
from boojum_gpu.air._v0_8.statement import Statement, Table
from boojum_gpu.fields import FieldArray, Words
from boojum_gpu.hashes import as_hasher
from boojum_gpu.poly import Domain


def powers_of(base: Any, count: int) -> FieldArray:
    """Return at least so many powers, from 1 on: a power of two of them."""
    table = FieldArray.stack([base**0])
    while len(table) < count:
        table = FieldArray.stack([table, table * base ** len(table)]).reshape(-1)
    return table


def _ntt(columns: FieldArray, root: Any) -> FieldArray:
    """Evaluate each row of coefficients at the powers of a root of unity, in natural order."""
    count, size = columns.shape
    # Axis 1 has the values of the polynomial whose coefficients start at that place of axis 2.
    values = columns.reshape(count, 1, size)
    while half := values.shape[2] // 2:
        factors = powers_of(root**half, values.shape[1])[:, None]
        even, odd = values[:, :, :half], values[:, :, half:] * factors
        values = FieldArray.stack([even + odd, even - odd], 1).reshape(count, -1, half)
    return values.reshape(count, size)


def _interpolate(columns: FieldArray) -> FieldArray:
    size = columns.shape[1]
    return _ntt(columns, Domain(size, field=columns.Base).generator.inverse()) / size


def periodic_values(table: Table, point: Any) -> list[Any]:
    """Evaluate each periodic column. One of the period k is a polynomial in x^(rows / k)."""
    field, values = point.Base, []
    for column in table.air.periodic_columns:
        coefficients = _interpolate(FieldArray(in_field(column, field)[None], field))[0]
        values.append(
            (coefficients * powers_of(point ** (table.rows // len(column)), len(column))).sum()
        )
    return values


def _codeword(statement: Statement, table: Table, height: int) -> Words:
    """Return the rows of the preprocessed codeword in natural order, with their salts of 0."""
    field, trace = statement.config.field, table.air.preprocessed_trace
    assert trace is not None
    step = 1 + statement.config.hiding
    spread = np.zeros((trace.shape[1], table.rows * step), field.numpy_dtype)
    spread[:, ::step] = in_field(trace, field).T
    domain = Domain(height, field.GENERATOR, field)
    shifted = _interpolate(FieldArray(spread, field)) * powers_of(domain.shift, spread.shape[1])
    padded = np.pad(shifted.coefficients[0], [(0, 0), (0, height - spread.shape[1])])
    (words,) = _ntt(FieldArray(padded, field), domain.generator).coefficients
    return np.pad(words, [(0, statement.salts), (0, 0)]).T


@lru_cache(maxsize=32)
def preprocessed_cap(statement: Statement) -> Words:
    """Commit to the preprocessed columns as our prover does."""
    matrices, hasher = statement.trees["preprocessed"], as_hasher(None, statement.config.field)

    def digests(height: int) -> list[Words]:
        tables = [statement.tables[m.table] for m in matrices if m.height == height]
        rows = [_codeword(statement, table, height) for table in tables]
        return hasher.hash_leaves([np.hstack(rows)]) if rows else []

    (nodes,) = digests(max(matrix.height for matrix in matrices))
    cap_size = statement.cap_size(len(nodes))
    while len(nodes) > cap_size:  # in natural order, siblings lie half a layer apart
        nodes = hasher.hash_nodes(*np.split(nodes, 2))
        for joining in digests(len(nodes)):
            nodes = hasher.hash_nodes(nodes, joining)
    return nodes[[reverse_bits(i, cap_size) for i in range(cap_size)]]
