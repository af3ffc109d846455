"""The memory of polynomials: columns on the device, and moving their rows."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, Self

from boojum_gpu._device.layouts import FIELD_TYPES, is_interleaved, vectorized
from boojum_gpu._device.operands import Matrix, MatrixChunk, matrix_chunk
from boojum_gpu._device.traits import DeviceMatrixChunkImpl, DeviceVectorChunkImpl
from boojum_gpu._device.views import DeviceMatrix, DeviceMatrixChunk, DeviceVectorChunk
from boojum_gpu._primitives import elementwise, ordering
from boojum_gpu.fields import Field, FieldArray, checked_field, require_field
from boojum_gpu.poly._domain import domain_size
from boojum_gpu.poly._upload import columns_of, upload
from cudart_py import DeviceSlice, StreamLike, alloc_scratch
from cudart_py.checks import element_index, slice_bounds


class Columns:
    """One column or a matrix of them. ``values`` is the slice or the view that holds them."""

    values: MatrixChunk
    _matrix: Matrix
    _is_single: bool

    @classmethod
    def from_rows(cls, rows: Any, field: Field | None = None, stream: StreamLike = None) -> Self:
        """Take the columns of a matrix that lies row by row, and transpose it on the device.

        ``rows`` has the shape (rows, width): an array on the host, or one of CuPy or PyTorch. It
        may also be a ``DeviceMatrix`` whose stride is the width. Plain integers are of ``field``.
        """
        return cls(columns_of(rows, field and checked_field(field), stream))  # type: ignore[call-arg]

    def _hold(self, values: Any, stream: StreamLike = None, field: Field | None = None) -> None:
        field = None if field is None else checked_field(field)
        if not isinstance(values, DeviceMatrixChunkImpl):
            values = upload(values, field, stream)
        self.values, self._matrix = values, matrix_chunk("values", values, FIELD_TYPES)
        self._is_single = isinstance(values, DeviceSlice | DeviceVectorChunkImpl)
        require_field("values", self.field, field or self.field)
        domain_size(self.field, "the number of rows", self._matrix.rows)

    def _view(self, matrix: Matrix, is_single: bool | None = None) -> MatrixChunk:
        """Return the public view of a matrix, which by default is of the same kind as this one."""
        whole, stride, offset, rows, _ = matrix
        if self._is_single if is_single is None else is_single:
            return whole if rows == stride else DeviceVectorChunk(whole, offset, rows)
        if rows == stride:
            return DeviceMatrix(whole, stride)
        return DeviceMatrixChunk(whole, stride, offset, rows)

    @property
    def field(self) -> Field:
        return self._matrix.field

    @property
    def is_extension(self) -> bool:
        return self._matrix.degree > 1

    def __len__(self) -> int:
        """Count the polynomials."""
        return self._matrix.cols

    def __getitem__(self, key: int | slice) -> Self:
        """``p[i]`` is one polynomial, and ``p[a:b]`` a matrix of them. Both are views."""
        if isinstance(key, slice):
            first, end = slice_bounds(key, len(self))
        else:
            first = element_index(key, len(self))
            end = first + 1
        matrix = column_range(self._matrix, first, end)
        part = copy.copy(self)
        part._matrix, part._is_single = matrix, not isinstance(key, slice)
        part.values = part._view(matrix)
        return part

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def contiguous(self, stream: StreamLike = None) -> Self:
        """Return the same as whole columns, base or vectorized, which may take a copy."""
        result = copy.copy(self)
        result._hold(self._view(planar(self._matrix, stream)))
        return result

    def as_base(self, stream: StreamLike = None) -> Self:
        """Return a matrix over the base field, with a polynomial for each of c0, c1 and so on."""
        result = copy.copy(self)
        result._hold(self._view(planar(self._matrix, stream).base_columns(), is_single=False))
        return result

    def to_host(self, stream: StreamLike = None) -> FieldArray:
        """Wait, and return the values as stored, in the shape (rows,) or (columns, rows)."""
        rows, cols = self._matrix.rows, len(self)
        words = planar(self._matrix, stream).base_columns().slice.to_numpy(stream)
        if self.is_extension:
            array = FieldArray.from_coefficients(
                *words.reshape(cols, self._matrix.degree, rows).swapaxes(0, 1), field=self.field
            )
        else:
            array = FieldArray(words.reshape(cols, rows), self.field)
        return array.reshape(rows) if self._is_single else array


def column_range(matrix: Matrix, first: int, end: int) -> Matrix:
    whole, stride, offset, rows, _ = matrix
    return Matrix(whole[first * stride : end * stride], stride, offset, rows, end - first)


def new_like(matrix: Matrix, stream: StreamLike, rows: int | None = None) -> Matrix:
    """Allocate whole columns over the same field. Extension values are vectorized."""
    rows, dtype = rows or matrix.rows, vectorized(matrix.slice.dtype)
    whole = alloc_scratch(dtype, matrix.cols * rows, stream)
    return matrix_chunk("the result", DeviceMatrix(whole, rows))


def planar(matrix: Matrix, stream: StreamLike) -> Matrix:
    """Return the matrix as whole columns, base or vectorized, which may take a copy."""
    if matrix.rows == matrix.stride and not is_interleaved(matrix.slice.dtype):
        return matrix
    result = new_like(matrix, stream)
    elementwise.copy(matrix, result, stream)
    return result


def reverse_runs(matrix: Matrix, runs: list[int], stream: StreamLike) -> Matrix:
    """Return a copy in which aligned runs of rows are bit-reversed, for each length in turn."""
    source = planar(matrix, stream)
    result = new_like(matrix, stream) if source is matrix else source
    for run in runs:
        words = (side.base_columns().slice for side in (source, result))
        src, dst = (Matrix(whole, run, 0, run, len(whole) // run) for whole in words)
        ordering.bit_reverse(src, dst, stream)
        source = result
    return result
