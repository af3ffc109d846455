"""Reorders rows by their bit-reversed numbers."""

from boojum_gpu._bits import log2_exact
from boojum_gpu._device.layouts import FIELD_TYPES, layouts_of
from boojum_gpu._device.operands import (
    Matrix,
    MatrixChunk,
    matrix_chunk,
    require_same_or_disjoint,
    require_shape,
)
from boojum_gpu._primitives import ordering
from cudart_py import StreamLike


def bit_reverse(src: MatrixChunk, dst: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``dst[r, c] = src[rev(r), c]``, on matrix chunks of 2^k rows.

    Both hold base values, or extension values in either layout. The words are moved as they are.
    ``dst`` may be exactly ``src``.
    """
    source = _checked_source("src", src)
    target = matrix_chunk("dst", dst, layouts_of(source.slice.dtype))
    require_shape("dst", target, "src", source)
    require_same_or_disjoint("dst", target, "src", source)
    ordering.bit_reverse(source, target, stream)


def bit_reverse_in_place(values: MatrixChunk, stream: StreamLike = None) -> None:
    """Do as ``bit_reverse``, with the result in place of the input."""
    matrix = _checked_source("values", values)
    ordering.bit_reverse(matrix, matrix, stream)


def _checked_source(name: str, value: MatrixChunk) -> Matrix:
    matrix = matrix_chunk(name, value, FIELD_TYPES)
    if matrix.rows:
        log2_exact("the number of rows", matrix.rows, ordering.MAX_LOG_ROWS)
    return matrix
