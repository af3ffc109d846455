"""Reorders a matrix: its rows by their bit-reversed numbers, or its rows into columns."""

import itertools

from boojum_gpu._bits import log2
from boojum_gpu._device.cpp_types import OWN_TYPES
from boojum_gpu._device.kernels import WARP, Kernel, blocks_for
from boojum_gpu._device.operands import Matrix
from boojum_gpu._device.sources import constant
from boojum_gpu._primitives.elementwise import copy
from boojum_gpu.fields import FIELDS, Field, Fr, Goldilocks
from cudart_py import StreamLike

MAX_LOG_ROWS = 32
_PATH = "ordering/bit_reverse.cu"
_THREADS, _SQUARE = constant(_PATH, "THREADS"), constant(_PATH, "SQUARE")
_MOVED = [("Word",), ("EF",)]


def _short_instantiations(field: Field) -> list[tuple[str]]:
    return _MOVED + [("Fr",)] * (field is Goldilocks)


_SHORT = Kernel(_PATH, "bit_reverse_short", instantiations=_short_instantiations, fields=FIELDS)
_LONG = Kernel(_PATH, "bit_reverse_long", instantiations=_MOVED, fields=FIELDS)

_TRANSPOSE_PATH = "ordering/transpose.cu"
_TRANSPOSE_THREADS, _LOG_TILE = (constant(_TRANSPOSE_PATH, n) for n in ("THREADS", "LOG_TILE"))
_TRANSPOSE = Kernel(
    _TRANSPOSE_PATH,
    "transpose",
    instantiations=[("BF", "BF"), *itertools.product(("VEF", "EF"), repeat=2)],
    fields=FIELDS,
)


def transpose(src: Matrix, dst: Matrix, stream: StreamLike) -> None:
    """Queue ``dst[c, r] = src[r, c]``, unreduced. An extension may change its layout."""
    if not src.rows * src.cols:
        return
    # A tile has a warp's rows: fewer if the matrix has, and more if it lacks the columns.
    log_rows, log_cols = (src.rows - 1).bit_length(), (src.cols - 1).bit_length()
    log_height = min(log_rows, max(log2(WARP), _LOG_TILE - log_cols))
    down = blocks_for(src.rows, 1 << log_height)
    blocks = down * blocks_for(src.cols, 1 << _LOG_TILE - log_height)
    kernel = _TRANSPOSE(*(OWN_TYPES[side.slice.dtype].name for side in (src, dst)), field=src.field)
    args = src.pointer(), src.stride, dst.pointer(), dst.stride, src.rows, src.cols, log_height
    kernel.launch_1d(blocks, _TRANSPOSE_THREADS, stream, *args)


def bit_reverse(src: Matrix, dst: Matrix, stream: StreamLike) -> None:
    """Queue ``dst[r, c] = src[rev(r), c]`` on 2^k rows, unreduced. ``dst`` may be ``src``.

    Both hold base values, ``Fr``, or extension values in either layout.
    """
    if src.slice.dtype is not dst.slice.dtype:
        copy(src, dst, stream)
        src = dst
    src, dst = src.base_columns(), dst.base_columns()
    dtype = src.slice.dtype
    is_long = src.rows >= _SQUARE and dtype is not Fr  # one of those fills a memory sector
    kernel, per_block = (_LONG, _SQUARE) if is_long else (_SHORT, _THREADS)
    if blocks := blocks_for(src.rows * src.cols, per_block):
        element = "EF" if src.degree > 1 else "Fr" if dtype is Fr else "Word"
        args = src.pointer(), src.stride, dst.pointer(), dst.stride, log2(src.rows), src.cols
        kernel(element, field=src.field).launch_1d(blocks, _THREADS, stream, *args)
