"""From a trace to its codeword and Merkle tree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from boojum_gpu._field import BF, log2_exact
from boojum_gpu.commitment._openings import DIGEST, Words, allocate, upload
from boojum_gpu.commitment._tree import Commitment, build_tree, reverse_low_bits
from boojum_gpu.device_structures import (
    DeviceMatrix,
    DeviceMatrixChunk,
    DeviceMatrixChunkImpl,
    DeviceMatrixImpl,
)
from boojum_gpu.ntt import batch_ntt_internal, batch_ntt_out_of_place
from boojum_gpu.ops_complex import bit_reverse_in_place
from boojum_gpu.ops_simple import set_by_ref
from boojum_gpu.profiling import stages
from cudart_py import (
    CudaError,
    CudaErrorCode,
    StreamLike,
    get_device,
    get_device_properties,
    memory_set_async,
    u8,
)
from cudart_py._checks import integer

_MAX_LOG_LEAVES = 30
# A short trace is padded with zero coefficients to this many, so that one transform yields several
# cosets. Otherwise a large LDE factor would mean thousands of launches that cannot fill the GPU.
_MIN_TRANSFORM = 1 << 16


@dataclass(frozen=True)
class Shape:
    """The sizes of a commitment, checked."""

    cols: int
    rows: int
    leaves: int
    cap_size: int

    @classmethod
    def of(cls, trace_shape: tuple[int, ...], lde_factor: int, cap_size: int) -> Shape:
        cols, rows = _columns_and_rows(trace_shape)
        log_rows = log2_exact("the trace's number of rows (its second axis)", rows)
        log_factor = log2_exact("lde_factor", lde_factor)
        if not log_factor:
            raise ValueError("lde_factor is 1; it must be at least 2")
        leaves, cap = rows << log_factor, 1 << log2_exact("cap_size", cap_size)
        if log_rows + log_factor > _MAX_LOG_LEAVES:
            raise ValueError(
                f"{rows} rows with lde_factor {lde_factor} make 2^{log_rows + log_factor} leaves;"
                f" there can be at most 2^{_MAX_LOG_LEAVES}"
            )
        if cap > leaves:
            raise ValueError(f"cap_size is {cap}, but the tree has only {leaves} leaves")
        return cls(cols, rows, leaves, cap)

    def require_room(self) -> None:
        """Refuse at once what the device could not hold even if it were empty."""
        words = self.cols * (self.rows + self.leaves) + 2 * DIGEST * self.leaves
        device = get_device_properties(get_device())
        if 8 * words > device.totalGlobalMem:
            raise CudaError(
                CudaErrorCode.ErrorMemoryAllocation,
                f"the trace is too large: with its codeword and tree it needs {8 * words:,} bytes"
                f" of memory, and {device.name} has {device.totalGlobalMem:,}",
            )


def commit(
    columns: Words | DeviceMatrixImpl,
    lde_factor: int,
    cap_size: int,
    stream: StreamLike = None,
    *,
    on_stage: Callable[[str], object] | None = None,
) -> Commitment:
    """Interpolate each column, extend it, and hash the rows into a Poseidon2 Merkle tree.

    ``columns`` is a C-contiguous ``uint64`` array of shape (cols, rows), or a ``DeviceMatrix`` of
    ``BF``, and is left unchanged. With N = rows * lde_factor, leaf t holds every column's
    polynomial at ``7 * ω_N ** rev(t)``. Rows, factor and cap size are powers of two.

    The work is queued on ``stream``; an array may be changed as soon as the call returns.
    ``on_stage`` gets each stage's name before its work is queued.
    """
    shape = Shape.of(_trace_shape(columns), lde_factor, cap_size)
    shape.require_room()
    with stages("commit", on_stage) as start:
        start("allocate")
        extension = _Extension(shape, stream)
        if isinstance(columns, np.ndarray):
            start("upload")
        trace = _on_device(columns, stream)
        start("interpolate")
        waiting = extension.place_for_coefficients()
        batch_ntt_out_of_place(
            trace.slice(),
            waiting.slice(),
            log_n=shape.rows.bit_length() - 1,
            num_ntts=shape.cols,
            inputs_offset=0,
            outputs_offset=waiting.offset(),
            stride_between_input_arrays=shape.rows,
            stride_between_output_arrays=shape.leaves,
            bitrev_inputs=False,
            inverse=True,
            log_extension_degree=0,
            coset_index=0,
            stream=stream,
        )
        # Unpadded coefficients can stay in bit-reversed order, which saves a trip through memory.
        is_reversed = extension.block == shape.rows
        if not is_reversed:
            bit_reverse_in_place(waiting, stream)
        start("extend")
        extension.evaluate(waiting, is_reversed)
        natural_run = shape.rows if is_reversed else 1
        return build_tree(extension.codeword, shape.cap_size, 0, stream, start, natural_run)


def commit_to_coefficients(
    columns: Words | DeviceMatrixImpl, lde_factor: int, cap_size: int, stream: StreamLike = None
) -> Commitment:
    """As ``commit``, for columns that hold the polynomials' coefficients, lowest first."""
    shape = Shape.of(_trace_shape(columns), lde_factor, cap_size)
    shape.require_room()
    extension, coefficients = _Extension(shape, stream), _on_device(columns, stream)
    with stages("commit") as start:
        start("extend")
        if extension.block == shape.rows:
            extension.evaluate(coefficients)
        else:
            padded = extension.place_for_coefficients()
            set_by_ref(coefficients, padded, stream)
            extension.evaluate(padded)
        return build_tree(extension.codeword, shape.cap_size, 0, stream, start)


def commit_to_codeword(
    columns: Words | DeviceMatrixImpl,
    cap_size: int,
    log_rows_per_leaf: int = 0,
    stream: StreamLike = None,
) -> Commitment:
    """Hash a matrix of ``BF`` as it is. A leaf holds ``2**log_rows_per_leaf`` rows, column by
    column, as in FRI. The commitment reads from the matrix when opened, so leave it unchanged.
    """
    _, rows = _columns_and_rows(_trace_shape(columns))
    log_rows = log2_exact("the number of rows", rows, _MAX_LOG_LEAVES)
    log_leaves = log_rows - integer("log_rows_per_leaf", log_rows_per_leaf, 0, log_rows)
    cap = 1 << log2_exact("cap_size", cap_size, log_leaves)
    with stages("commit") as start:
        return build_tree(_on_device(columns, stream), cap, log_rows - log_leaves, stream, start)


class _Extension:
    """A codeword in the making. Each transform fills one block of rows: one coset, or several."""

    def __init__(self, shape: Shape, stream: StreamLike) -> None:
        self._shape, self._stream = shape, stream
        self.codeword = DeviceMatrix(allocate(BF, shape.cols * shape.leaves, stream), shape.leaves)
        self.block = max(shape.rows, min(_MIN_TRANSFORM, shape.leaves // 2))

    def place_for_coefficients(self) -> DeviceMatrixChunk:
        """They can wait where the last block will be, and become it in place."""
        words, leaves, rows = self.codeword.slice(), self._shape.leaves, self._shape.rows
        if self.block > rows:
            memory_set_async(words.transmute(u8), 0, self._stream)
        return DeviceMatrixChunk(words, leaves, leaves - self.block, rows)

    def evaluate(self, coefficients: DeviceMatrixChunkImpl, is_reversed: bool = False) -> None:
        """From coefficients in bit-reversed order, each block comes out in natural order."""
        source, target = coefficients.slice(), self.codeword.slice()
        log_blocks = (self._shape.leaves // self.block).bit_length() - 1
        counts = self.block.bit_length() - 1, self._shape.cols
        strides = coefficients.stride(), self._shape.leaves
        for number in range(1 << log_blocks):
            start = number * self.block
            transform: Callable[..., None] = (
                # Only this form can write to other rows of the matrix that it reads.
                partial(batch_ntt_internal, coefficients.as_ptr(), target[start].as_ptr(), *counts)
                if source is target
                else partial(batch_ntt_out_of_place, source, target, *counts, 0, start)
            )
            coset = reverse_low_bits(number, 1 << log_blocks)
            transform(*strides, is_reversed, False, log_blocks, coset, self._stream)


def _on_device(columns: Any, stream: StreamLike) -> DeviceMatrix:
    if isinstance(columns, np.ndarray):
        return DeviceMatrix(upload(BF, columns, stream), columns.shape[1])
    return DeviceMatrix(DeviceMatrixImpl.slice(columns), DeviceMatrixImpl.stride(columns))


def _trace_shape(columns: Any) -> tuple[int, ...]:
    if isinstance(columns, np.ndarray):
        if columns.dtype != np.uint64:
            raise TypeError(f"columns is an array of {columns.dtype}; it must be uint64")
        if not columns.flags.c_contiguous:
            raise ValueError("columns is not C-contiguous: pass numpy.ascontiguousarray of it")
        return tuple(columns.shape)
    if not isinstance(columns, DeviceMatrixImpl):
        kind = type(columns).__name__
        raise TypeError(f"columns must be a uint64 array or a DeviceMatrix, not {kind}")
    if columns.dtype is not BF:
        raise TypeError(f"columns holds {columns.dtype.name}; it must hold BF")
    return DeviceMatrixImpl.cols(columns), DeviceMatrixImpl.stride(columns)


def _columns_and_rows(trace_shape: tuple[int, ...]) -> tuple[int, int]:
    if len(trace_shape) != 2 or not trace_shape[0]:
        raise ValueError(
            f"the trace has the shape {trace_shape}; it must be (columns, rows), with at least one"
            " column"
        )
    return trace_shape[0], trace_shape[1]
