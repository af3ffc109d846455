"""Running sums and products, of one vector or of many segments.

Over a segment x[0] ... x[n-1], output i combines the x[j] with::

                    reverse=False    reverse=True
    inclusive       j <= i           j >= i
    exclusive       j < i            j > i

Where there is no such j, the output is 0 for a sum and 1 for a product. The types are ``u32``,
which wraps, each field's three, and those added with ``Scan.register``. The input
and the output may have different extension layouts. In a batch, a vectorized slice is either one
column or has a column for each segment. A segment has fewer than 2^31 elements.
"""

from contextlib import suppress
from enum import Enum
from typing import Any, ClassVar

from boojum_gpu._device.cpp_types import OWN_TYPES, ArithmeticRegistry
from boojum_gpu._device.layouts import FIELD_TYPES, is_vectorized
from boojum_gpu._device.operands import (
    Vector,
    plain_slice,
    require_disjoint,
    require_length,
    require_same_vector_or_disjoint,
)
from boojum_gpu._device.scratch import Scratch, take_scratch, temp_storage_bytes
from boojum_gpu._primitives.scan import Segments, Side, kernel_for, scan_segments, scratch_bytes
from boojum_gpu.ops_cub._layouts import require_same_values
from cudart_py import DeviceSlice, StreamLike, u32
from cudart_py.checks import I32_MAX, boolean, instance, integer
from cudart_py.library import as_element, settle_columns

__all__ = [
    "BatchStrategy",
    "Scan",
    "ScanOperation",
    "batch_chunk_scan",
    "batch_chunk_scan_in_place",
    "batch_scan",
    "batch_scan_in_place",
    "get_batch_scan_temp_storage_bytes",
    "get_scan_temp_storage_bytes",
    "scan",
    "scan_in_place",
]


class ScanOperation(Enum):
    """The operation with which a scan combines elements."""

    Sum = 0
    Product = 1


class BatchStrategy(Enum):
    """How a batch runs. Results and scratch sizes are the same for both.

    ``MultiStream`` is upstream's way: a launch for each segment, on child streams that are forked
    from ``stream`` and joined to it. ``SingleLaunch`` does all segments at once, and is faster.
    """

    MultiStream = 0
    SingleLaunch = 1


class Scan(ArithmeticRegistry):
    """The types that can be scanned. Their sum and product must be associative."""

    _impls: ClassVar = {dtype: OWN_TYPES[dtype] for dtype in (u32, *FIELD_TYPES)}


def get_scan_temp_storage_bytes(
    dtype: Any, operation: ScanOperation, inclusive: bool, reverse: bool, num_items: int
) -> int:
    """Return the bytes of scratch for ``scan`` and ``scan_in_place``."""
    return get_batch_scan_temp_storage_bytes(dtype, operation, inclusive, reverse, 1, num_items)


def get_batch_scan_temp_storage_bytes(
    dtype: Any,
    operation: ScanOperation,
    inclusive: bool,
    reverse: bool,
    batch_size: int,
    num_items: int,
) -> int:
    """Return the bytes of scratch for ``batch_size`` segments or chunks of ``num_items`` each."""
    Scan._impl_for(dtype)
    product, _, _ = _checked_mode(operation, inclusive, reverse)
    count = integer("batch_size", batch_size, 0, I32_MAX)
    length = integer("num_items", num_items, 0, I32_MAX)
    return temp_storage_bytes(scratch_bytes(as_element(dtype), count, length, product=product))


def scan(
    operation: ScanOperation,
    inclusive: bool,
    reverse: bool,
    d_temp_storage: Scratch,
    d_in: Vector,
    d_out: Vector,
    stream: StreamLike = None,
) -> None:
    """Queue the scan of ``d_in`` into ``d_out``, which may be exactly ``d_in``."""
    batch_scan(operation, inclusive, reverse, 1, d_temp_storage, d_in, d_out, stream)


def scan_in_place(
    operation: ScanOperation,
    inclusive: bool,
    reverse: bool,
    d_temp_storage: Scratch,
    d_values: Vector,
    stream: StreamLike = None,
) -> None:
    """Queue the scan of ``d_values``, whose results replace the inputs."""
    batch_scan_in_place(operation, inclusive, reverse, 1, d_temp_storage, d_values, stream)


def batch_scan(
    operation: ScanOperation,
    inclusive: bool,
    reverse: bool,
    batch_size: int,
    d_temp_storage: Scratch,
    d_in: Vector,
    d_out: Vector,
    stream: StreamLike = None,
    *,
    strategy: BatchStrategy = BatchStrategy.SingleLaunch,
) -> None:
    """Cut the vectors into ``batch_size`` equal segments, and queue the scan of each."""
    mode, operands = _checked_mode(operation, inclusive, reverse), _input_and_output(d_in, d_out)
    _scan(mode, batch_size, None, d_temp_storage, operands, stream, strategy)


def batch_scan_in_place(
    operation: ScanOperation,
    inclusive: bool,
    reverse: bool,
    batch_size: int,
    d_temp_storage: Scratch,
    d_values: Vector,
    stream: StreamLike = None,
    *,
    strategy: BatchStrategy = BatchStrategy.SingleLaunch,
) -> None:
    """Cut ``d_values`` into ``batch_size`` equal segments, and queue the scan of each in place."""
    mode, operands = _checked_mode(operation, inclusive, reverse), _in_place(d_values)
    _scan(mode, batch_size, None, d_temp_storage, operands, stream, strategy)


def batch_chunk_scan(
    operation: ScanOperation,
    inclusive: bool,
    reverse: bool,
    batch_size: int,
    chunk_offset: int,
    num_items: int,
    d_temp_storage: Scratch,
    d_in: Vector,
    d_out: Vector,
    stream: StreamLike = None,
    *,
    strategy: BatchStrategy = BatchStrategy.SingleLaunch,
) -> None:
    """Queue the scan of ``num_items`` elements from ``chunk_offset`` on in each segment.

    The vectors are cut into ``batch_size`` equal segments. The rest of ``d_out`` is untouched.
    """
    mode, operands = _checked_mode(operation, inclusive, reverse), _input_and_output(d_in, d_out)
    _scan(mode, batch_size, (chunk_offset, num_items), d_temp_storage, operands, stream, strategy)


def batch_chunk_scan_in_place(
    operation: ScanOperation,
    inclusive: bool,
    reverse: bool,
    batch_size: int,
    chunk_offset: int,
    num_items: int,
    d_temp_storage: Scratch,
    d_values: Vector,
    stream: StreamLike = None,
    *,
    strategy: BatchStrategy = BatchStrategy.SingleLaunch,
) -> None:
    """Queue the scan in place of ``num_items`` elements from ``chunk_offset`` in each segment."""
    mode, operands = _checked_mode(operation, inclusive, reverse), _in_place(d_values)
    _scan(mode, batch_size, (chunk_offset, num_items), d_temp_storage, operands, stream, strategy)


def _checked_mode(
    operation: ScanOperation, inclusive: bool, reverse: bool
) -> tuple[bool, bool, bool]:
    """Tell whether the scan is a product, whether it is inclusive, and whether it is reversed."""
    product = instance("operation", operation, ScanOperation) is ScanOperation.Product
    return product, boolean("inclusive", inclusive), boolean("reverse", reverse)


def _in_place(d_values: Vector) -> dict[str, DeviceSlice]:
    return {"d_values": plain_slice("d_values", d_values)}


def _input_and_output(d_in: Vector, d_out: Vector) -> dict[str, DeviceSlice]:
    src, dst = plain_slice("d_in", d_in), plain_slice("d_out", d_out)
    require_length("d_out", dst, len(src), "as d_in does")
    require_same_vector_or_disjoint("d_out", dst, "d_in", src)
    return {"d_in": src, "d_out": dst}


def _checked_segments(elements: int, batch_size: int, chunk: tuple[int, int] | None) -> Segments:
    """Cut a vector into segments, of which ``chunk`` is the offset and length to scan, or all."""
    count = integer("batch_size", batch_size, 0, I32_MAX)
    if elements % count if count else elements:
        raise ValueError(f"batch_size is {count}; it must divide the {elements} elements")
    stride = count and elements // count
    if chunk is None:
        return Segments(count, stride, 0, integer("the length of a segment", stride, 0, I32_MAX))
    offset = integer("chunk_offset", chunk[0], 0, I32_MAX)
    length = integer("num_items", chunk[1], 0, I32_MAX)
    if count and offset + length > stride:
        raise ValueError(
            f"chunk_offset + num_items is {offset + length}, but a segment has {stride} elements"
        )
    return Segments(count, stride, offset, length)


def _settle_vef(name: str, values: DeviceSlice, stride: int, preferred_rows: int) -> int:
    """Return the height of a vectorized slice's columns. New memory gets ``preferred_rows``."""
    for rows in (preferred_rows, stride):
        with suppress(ValueError):  # The memory already holds columns of another height.
            settle_columns(name, values, rows)
            return rows
    settle_columns(name, values)
    return len(values)


def _scan(
    mode: tuple[bool, bool, bool],
    batch_size: int,
    chunk: tuple[int, int] | None,
    d_temp_storage: Scratch,
    operands: dict[str, DeviceSlice],
    stream: StreamLike,
    strategy: BatchStrategy,
) -> None:
    """Check and launch. ``operands`` has the input and the output, or one vector that is both."""
    product, inclusive, reverse = mode
    src_name, dst_name = next(iter(operands)), next(reversed(operands))
    values, results = operands[src_name], operands[dst_name]
    src_type, dst_type = values.dtype, results.dtype
    if dst_type is not src_type:
        require_same_values(dst_name, results, values)
    instance("strategy", strategy, BatchStrategy)
    cpp_type = Scan._impl_for(src_type)
    count, stride, _, length = segments = _checked_segments(len(values), batch_size, chunk)
    if not count * length:
        return
    src_rows = _settle_vef(src_name, values, stride, stride) if is_vectorized(src_type) else stride
    dst_rows = (
        _settle_vef(dst_name, results, stride, src_rows) if is_vectorized(dst_type) else stride
    )
    if dst_rows != src_rows:
        require_disjoint(dst_name, results, d_in=values)
    kernel = kernel_for(src_type, dst_type, product, cpp_type if cpp_type.source else None)
    needed = count * kernel.tiling.state_bytes(length)
    scan_segments(
        kernel,
        Side(values, src_rows),
        Side(results, dst_rows),
        segments,
        stream,
        inclusive=inclusive,
        reverse=reverse,
        scratch=take_scratch("d_temp_storage", d_temp_storage, needed, stream, **operands),
        on_child_streams=strategy is BatchStrategy.MultiStream,
    )
