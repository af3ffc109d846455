"""Swaps a matrix's rows and columns."""

from boojum_gpu._device.layouts import FIELD_TYPES, layouts_of
from boojum_gpu._device.operands import MatrixChunk, matrix_chunk, require_disjoint
from boojum_gpu._primitives import ordering
from cudart_py import StreamLike


def transpose(src: MatrixChunk, dst: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``dst[c, r] = src[r, c]``, unreduced, on matrix chunks that do not overlap.

    Both hold base values, or extension values in either layout. A trace that is stored row by row
    is a ``DeviceMatrix`` whose stride is the trace's width.
    """
    source = matrix_chunk("src", src, FIELD_TYPES)
    target = matrix_chunk("dst", dst, layouts_of(source.slice.dtype))
    is_empty = not source.rows * source.cols + target.rows * target.cols
    if (target.rows, target.cols) != (source.cols, source.rows) and not is_empty:
        raise ValueError(
            f"dst has {target.rows} rows and {target.cols} columns; for this src it must have"
            f" {source.cols} and {source.rows}"
        )
    require_disjoint("dst", target.slice, src=source.slice)
    ordering.transpose(source, target, stream)
