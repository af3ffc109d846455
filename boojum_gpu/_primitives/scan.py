"""Launches running sums and products. ``kernels_cu/scan/scan.cuh`` explains the algorithm."""

from functools import lru_cache
from typing import Any, NamedTuple

from boojum_gpu._device import tuning
from boojum_gpu._device.cpp_types import CppType
from boojum_gpu._device.kernels import Kernel, TemplateArguments
from boojum_gpu._device.layouts import degree, field_for, is_vectorized
from boojum_gpu._device.operands import Matrix
from boojum_gpu._primitives.scan_operations import operation_arguments, type_pairs
from boojum_gpu._primitives.scan_streams import child_streams
from boojum_gpu._primitives.scan_tiles import Tiling, tiling_for
from boojum_gpu.fields import FIELDS, Goldilocks
from cudart_py import (
    DeviceSlice,
    KernelFunction,
    StreamLike,
    StridedSlice,
    alloc_scratch,
    memory_set_async,
    u8,
    u32,
)
from cudart_py.library import Element


class Segments(NamedTuple):
    """Each of ``count`` segments of ``stride`` elements has ``length`` scanned from ``offset``."""

    count: int  # type: ignore[assignment]
    stride: int
    offset: int
    length: int


class Side(NamedTuple):
    """The input or the output of a scan.

    ``vef_rows`` is the height of a vectorized slice's columns: that of a segment, or of the whole
    slice. Other types ignore it.
    """

    slice: DeviceSlice
    vef_rows: int

    def all_segments(self, segments: Segments) -> DeviceSlice | StridedSlice:
        """Return a pointer to the first scanned element, which claims only the scanned ones."""
        count, stride, offset, length = segments
        if length == stride:
            return self.slice
        return Matrix(self.slice, stride, offset, length, count).pointer()

    def each_segment(self, segments: Segments) -> list[DeviceSlice] | list[StridedSlice]:
        """Return such a pointer for each segment alone."""
        count, stride, offset, length = segments
        if not is_vectorized(dtype := self.slice.dtype):
            whole = [*self.slice.chunks(stride)]
            return whole if length == stride else [s[offset : offset + length] for s in whole]
        words = self.slice.transmute(field_for(dtype))
        step = degree(dtype) * stride if self.vef_rows == stride else stride
        starts = range(offset, count * step, step)
        return [
            StridedSlice(words, start, length, self.vef_rows, degree(dtype)) for start in starts
        ]


def _template_arguments(
    src: Element, dst: Element, product: bool, tiling: Tiling, user_type: CppType | None = None
) -> TemplateArguments:
    return *operation_arguments(src, dst, product, user_type), tiling.threads, tiling.items


_SCAN_SEGMENTS = Kernel(
    "scan/segments.cu",
    "scan_segments",
    fields=FIELDS,
    instantiations=lambda field: [
        _template_arguments(src, dst, product, tiling_for(choices, src.itemsize, not product))
        for src, dst in [(u32, u32)] * (field is Goldilocks) + [*type_pairs(field)]
        for product in (False, True)
        for choices in tuning.TABLE.values()
    ],
)


class ScanKernel(NamedTuple):
    """The instantiation for some types and an operation, with the tiles that it works in."""

    function: KernelFunction
    tiling: Tiling


def kernel_for(src: Any, dst: Any, product: bool, user_type: CppType | None = None) -> ScanKernel:
    """Return the current device's kernel for these element types."""
    return _kernel_for(tuning.current(), src, dst, product, user_type)


@lru_cache
def _kernel_for(
    choices: tuning.Tuning, src: Element, dst: Element, product: bool, user_type: CppType | None
) -> ScanKernel:
    tiling = tiling_for(choices, src.itemsize, not product)
    arguments = _template_arguments(src, dst, product, tiling, user_type)
    source = user_type.source if user_type else ""
    return ScanKernel(_SCAN_SEGMENTS(*arguments, field=field_for(src), source=source), tiling)


def scratch_bytes(dtype: Element, count: int, length: int, *, product: bool) -> int:
    """Return the aligned bytes that a scan of ``length`` elements in ``count`` segments needs."""
    return count * tiling_for(tuning.current(), dtype.itemsize, not product).state_bytes(length)


def scan(
    src: DeviceSlice,
    dst: DeviceSlice,
    stream: StreamLike,
    *,
    product: bool = False,
    inclusive: bool = False,
    reverse: bool = False,
) -> None:
    """Enqueue the running sum or product of the vector ``src`` into ``dst``, which may be ``src``.

    Both hold ``u32``, or both base values, or each either extension layout. Scratch comes from the
    pool.
    """
    length = len(src)
    sides, segments = (Side(src, length), Side(dst, length)), Segments(1, length, 0, length)
    kernel = kernel_for(src.dtype, dst.dtype, product)
    scan_segments(kernel, *sides, segments, stream, inclusive=inclusive, reverse=reverse)


def scan_segments(
    kernel: ScanKernel,
    src: Side,
    dst: Side,
    segments: Segments,
    stream: StreamLike,
    *,
    inclusive: bool,
    reverse: bool,
    scratch: DeviceSlice | None = None,
    on_child_streams: bool = False,
) -> None:
    """Enqueue the scan of each segment, in one launch or in one for each on child streams.

    ``scratch`` has exactly ``scratch_bytes``, or is None to take them from the pool.
    """
    count, stride, _, length = segments
    if not count * length:
        return
    launch, tiling = kernel.function.launch_1d, kernel.tiling
    state_bytes, states = tiling.state_bytes(length), None
    if state_bytes:
        states = scratch or alloc_scratch(u8, count * state_bytes, stream)
        memory_set_async(states, 0, stream)
    direction, vef_rows = (inclusive, reverse), (src.vef_rows, dst.vef_rows)

    if not on_child_streams:
        pointers = src.all_segments(segments), dst.all_segments(segments)
        args = *pointers, count, length, stride, *direction, states, *vef_rows
        launch(tiling.tiles(count, length), tiling.threads, stream, *args)
        return
    inputs = src.each_segment(segments)
    outputs = inputs if dst.slice is src.slice else dst.each_segment(segments)
    tiles = tiling.tiles(1, length)
    with child_streams(stream, count) as children:
        for k in range(count):
            state = states[k * state_bytes : (k + 1) * state_bytes] if states else None
            args = inputs[k], outputs[k], 1, length, length, *direction, state, *vef_rows
            launch(tiles, tiling.threads, children[k % len(children)], *args)
