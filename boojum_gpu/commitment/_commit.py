"""From a trace to its codeword and Merkle tree."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boojum_gpu._field import BF, log2_exact
from boojum_gpu.commitment._openings import DIGEST, Opening, Words, allocate, leaf_indexes, upload
from boojum_gpu.device_structures import DeviceMatrix, DeviceMatrixChunk, DeviceMatrixImpl
from boojum_gpu.ntt import batch_ntt_internal, batch_ntt_out_of_place
from boojum_gpu.ops_complex import bit_reverse_in_place
from boojum_gpu.poseidon2 import GLHasher
from cudart_py import (
    CudaError,
    CudaErrorCode,
    DeviceSlice,
    StreamLike,
    get_device,
    get_device_properties,
    memory_set_async,
    u8,
    u32,
)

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
        if len(trace_shape) != 2 or not trace_shape[0]:
            raise ValueError(
                f"the trace has the shape {trace_shape}; it must be (columns, rows), with at"
                " least one column"
            )
        cols, rows = trace_shape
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

    @property
    def depth(self) -> int:
        return (self.leaves // self.cap_size).bit_length() - 1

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


class Commitment:
    """A codeword and its tree, which stay on the device for as long as this object lives."""

    def __init__(self, shape: Shape, stream: StreamLike) -> None:
        self._shape, self._stream = shape, stream
        self._codeword = allocate(BF, shape.cols * shape.leaves, stream)
        self._tree = allocate(BF, 2 * DIGEST * shape.leaves, stream)

    @property
    def cap(self) -> Words:
        """The top layer of the tree, of shape (cap_size, 4). Waits for the commitment."""
        words = DIGEST * self._shape.cap_size
        return self._tree[-2 * words : -words].to_numpy().reshape(DIGEST, -1).T.copy()

    def open(self, indexes: Iterable[int]) -> list[Opening]:
        """The leaf and the path of each index. Waits, on the stream that made the commitment."""
        shape, stream = self._shape, self._stream
        wanted = leaf_indexes(indexes, shape.leaves)
        count = len(wanted)
        if not count:
            return []
        on_device = upload(u32, np.array(wanted, np.uint32), stream)
        rows = DeviceMatrix(allocate(BF, shape.cols * count, stream), count)
        paths = allocate(BF, shape.depth * DIGEST * count, stream)
        GLHasher.gather_rows(on_device, 0, DeviceMatrix(self._codeword, shape.leaves), rows, stream)
        GLHasher.gather_merkle_paths(on_device, self._tree, paths, shape.depth, stream)
        leaves = rows.to_numpy(stream).T.copy()
        proofs = (
            paths.to_numpy(stream).reshape(shape.depth, DIGEST, count).transpose(2, 0, 1).copy()
        )
        return [Opening(leaf, proof) for leaf, proof in zip(leaves, proofs, strict=True)]


def commit(
    columns: Words | DeviceMatrixImpl,
    lde_factor: int,
    cap_size: int,
    stream: StreamLike = None,
) -> Commitment:
    """Interpolate each column, extend it, and hash the rows into a Poseidon2 Merkle tree.

    ``columns`` is a C-contiguous ``uint64`` array of shape (cols, rows), or a ``DeviceMatrix`` of
    ``BF``, and is left unchanged. With N = rows * lde_factor, leaf t holds every column's
    polynomial at ``7 * ω_N ** rev(t)``. Rows, factor and cap size are powers of two.

    The work is queued on ``stream``; only the upload of an array is waited for.
    """
    return commit_in_stages(columns, lde_factor, cap_size, stream, lambda stage: None)


def commit_in_stages(
    columns: Any,
    lde_factor: int,
    cap_size: int,
    stream: StreamLike,
    queued: Callable[[str], object],
) -> Commitment:
    """As ``commit``, and calls ``queued`` with each stage's name when it is in the stream."""
    shape = Shape.of(_trace_shape(columns), lde_factor, cap_size)
    shape.require_room()
    commitment = Commitment(shape, stream)
    queued("allocate")
    if isinstance(columns, np.ndarray):
        trace: DeviceSlice = upload(BF, columns, stream)
        trace[:1].to_numpy(stream)  # the caller may change the array once we return
        queued("upload")
    else:
        trace = DeviceMatrixImpl.slice(columns)

    # The coefficients wait where the last block of the codeword will be, and become it in place.
    codeword, tree, leaves = commitment._codeword, commitment._tree, shape.leaves
    block = max(shape.rows, min(_MIN_TRANSFORM, leaves // 2))
    last = leaves - block
    if block > shape.rows:
        memory_set_async(codeword.transmute(u8), 0, stream)
    batch_ntt_out_of_place(
        trace,
        codeword,
        log_n=shape.rows.bit_length() - 1,
        num_ntts=shape.cols,
        inputs_offset=0,
        outputs_offset=last,
        stride_between_input_arrays=shape.rows,
        stride_between_output_arrays=leaves,
        bitrev_inputs=False,
        inverse=True,
        log_extension_degree=0,
        coset_index=0,
        stream=stream,
    )
    bit_reverse_in_place(DeviceMatrixChunk(codeword, leaves, last, shape.rows), stream)
    queued("interpolate")

    log_blocks = (leaves // block).bit_length() - 1
    for number in range(1 << log_blocks):
        batch_ntt_internal(
            codeword[last].as_ptr(),
            codeword[number * block].as_ptr(),
            log_n=block.bit_length() - 1,
            num_ntts=shape.cols,
            stride_between_input_arrays_in=leaves,
            stride_between_output_arrays=leaves,
            bitrev_inputs=False,
            inverse=False,
            log_extension_degree=log_blocks,
            coset_index=int(f"{number:0{log_blocks}b}"[::-1], 2),
            stream=stream,
        )
    queued("extend")

    digests, nodes = tree.split_at(DIGEST * leaves)
    GLHasher.build_merkle_tree_leaves(codeword, digests, 0, False, False, stream)
    queued("leaves")
    GLHasher.build_merkle_tree_nodes(digests, nodes, shape.depth, stream)
    queued("nodes")
    return commitment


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
