"""Brings users' arrays to the device as columns, whether they lie by columns or by rows."""

from typing import Any

import numpy as np

from boojum_gpu._device.layouts import FIELD_TYPES, vectorized
from boojum_gpu._device.operands import Matrix, MatrixChunk, matrix_chunk
from boojum_gpu._device.traits import DeviceMatrixChunkImpl
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import ordering
from boojum_gpu.fields import Field, FieldArray, Goldilocks, checked_words, field_in, require_field
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, upload_scratch


def upload(values: Any, field: Field | None, stream: StreamLike) -> MatrixChunk:
    """Upload an array of shape (rows,) or (columns, rows), which by default is of Goldilocks."""
    field = field or field_in(values) or Goldilocks
    require_field("values", values, field)
    is_array = isinstance(values, FieldArray)
    first, *others = values.coefficients if is_array else [checked_words("values", values, field)]
    if first.ndim not in (1, 2) or not first.shape[-1]:
        shape = first.shape
        raise ValueError(f"values has the shape {shape}; it must be (rows,) or (columns, rows)")
    if not others and first.flags.f_contiguous and not first.flags.c_contiguous:
        by_rows = DeviceMatrix(upload_scratch(field, first.T, stream), len(first))
        return _transposed(matrix_chunk("values", by_rows), stream)
    words = np.stack([first, *others], axis=-2) if others else np.ascontiguousarray(first)
    dtype = field.VectorizedExtension if others else field
    whole = upload_scratch(field, words, stream).transmute(dtype)
    return whole if first.ndim == 1 else DeviceMatrix(whole, first.shape[1])


def columns_of(rows: Any, field: Field | None, stream: StreamLike) -> MatrixChunk:
    """Return the columns of an array of shape (rows, width), from the host or the device."""
    if isinstance(rows, DeviceMatrixChunkImpl):
        matrix = matrix_chunk("rows", rows, FIELD_TYPES)
        require_field("rows", matrix.field, field or matrix.field)
        _require_two_axes((matrix.cols, matrix.rows))
        return _transposed(matrix, stream)
    if hasattr(rows, "__cuda_array_interface__"):
        return _transposed(_foreign_matrix(rows, field or Goldilocks), stream)
    field = field or field_in(rows) or Goldilocks
    is_array = isinstance(rows, np.ndarray) and rows.dtype.kind != "O"
    array = checked_words("rows", rows, field) if is_array else _as_field_array(rows, field)
    _require_two_axes(array.shape)
    return upload(array.T, field, stream)


def _as_field_array(rows: Any, field: Field) -> FieldArray:
    require_field("rows", rows, field)
    return (
        rows
        if isinstance(rows, FieldArray)
        else FieldArray(checked_words("rows", rows, field), field)
    )


def _require_two_axes(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"rows has the shape {shape}; it must be (rows, width), and not empty")


def _foreign_matrix(rows: Any, field: Field) -> Matrix:
    """View another library's array. A signed word would not have its integer's residue."""
    shape = tuple(rows.__cuda_array_interface__["shape"])
    _require_two_axes(shape)
    words = DeviceSlice.from_slice(rows)
    if (dtype := words.dtype.numpy_dtype) != field.numpy_dtype:
        raise TypeError(
            f"rows is a device array of {dtype}; for {field.NAME} it must be {field.numpy_dtype}"
        )
    return matrix_chunk("rows", DeviceMatrix(words.transmute(field), shape[1]))


def _transposed(source: Matrix, stream: StreamLike) -> DeviceMatrix:
    whole = alloc_scratch(vectorized(source.slice.dtype), source.rows * source.cols, stream)
    result = DeviceMatrix(whole, source.cols)
    ordering.transpose(source, matrix_chunk("the result", result), stream)
    return result
