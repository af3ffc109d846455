"""Copies and fills."""

import ctypes
from typing import Any

from cudart_py._core.elements import element_axis, u8
from cudart_py._core.host_arrays import (
    column_rows,
)
from cudart_py._core.recorder import recorded_whole
from cudart_py._core.streams import StreamState, drop_finished_holds, refuse_during_capture
from cudart_py._errors import CudaErrorCode, cuda_error
from cudart_py._operands import Operand, operand, source_operand
from cudart_py._pinned import HostRegistration
from cudart_py.checks import integer, member
from cudart_py.slice import CudaSlice
from cudart_py.stream import StreamLike, _resolve
from cudart_py.sys import CudaMemoryCopyKind, CudaMemoryType

_Kind = CudaMemoryCopyKind


def _carry_columns(target: Operand, source: Operand) -> None:
    """Require the same columns on both sides for a vectorized type, since a copy moves words."""
    dtype = target.dtype
    rows = source.value._rows() if source.array is None else column_rows(source.array, dtype)
    if not rows or not target.nbytes:
        return
    if target.array is None:
        target.value._settle(rows, "dst, to match src,")
    elif column_rows(target.array, dtype) not in (None, rows):
        raise ValueError(
            f"dst has the shape {target.array.shape}, but src has columns of {rows} {dtype.name}s:"
            f" the shape must end with {dtype.host_shape(rows)}"
        )


def _has_element_type(value: object) -> bool:
    return isinstance(value, CudaSlice) and not isinstance(value, HostRegistration)


def checked_copy(dst: Any, src: Any, kind: _Kind) -> tuple[Operand, Operand, _Kind]:
    """Check both sides of a copy, and return them with the copy's actual direction."""
    wanted = member("kind", kind, _Kind)
    src_leads = _has_element_type(src) and not _has_element_type(dst)
    target = operand("dst", dst, src.dtype if src_leads else None, writes=True)
    source = source_operand("src", src, target.dtype)
    if target.nbytes != source.nbytes:
        has, needs = (side.nbytes // target.dtype.itemsize for side in (target, source))
        raise ValueError(f"dst has {has} elements; it must have {needs}, as src does")
    if abs(target.address - source.address) < target.nbytes:
        raise ValueError("dst and src overlap")
    actual = _Kind(2 * source.is_on_device + target.is_on_device)
    if wanted not in (actual, _Kind.Default):
        message = f"kind is {wanted.name}, but these operands make a copy {actual.name}"
        raise cuda_error(CudaErrorCode.ErrorInvalidMemcpyDirection, message)
    if element_axis(target.dtype):
        _carry_columns(target, source)
    return target, source, actual


def _after_queueing(stream: StreamState, *operands: Operand) -> None:
    stream.note(side.memory for side in operands if side.memory)
    for side in operands:
        if not side.is_on_device:
            stream.hold(side.value)
    drop_finished_holds()


def _queue_copy(target: Operand, source: Operand, kind: _Kind, stream: StreamState) -> None:
    if kind == _Kind.HostToHost:
        refuse_during_capture("a copy from host to host")
        stream.synchronize()
        if not stream.context.is_dry:
            ctypes.memmove(target.address, source.address, target.nbytes)
        return
    if kind == _Kind.DeviceToDevice and any(
        side.memory and side.memory.context is not stream.context for side in (target, source)
    ):
        kind = _Kind.Default  # the driver finds out which devices they are on
    with stream.context as backend:
        backend.copy(target.address, source.address, target.nbytes, kind, stream.handle)


def memory_copy(dst: Any, src: Any) -> None:
    """Copy on the default stream, and wait until the copy is complete.

    Either side is a slice or an array; ``src`` may also be a list. They must agree in element type
    and length, and for a vectorized type in their columns. They must not overlap.
    """
    memory_copy_with_kind(dst, src, _Kind.Default)


def memory_copy_with_kind(dst: Any, src: Any, kind: CudaMemoryCopyKind) -> None:
    """Copy as ``memory_copy`` does. ``kind`` must be ``Default`` or agree with the operands."""
    target, source, actual = checked_copy(dst, src, kind)
    refuse_during_capture("memory_copy")
    if target.nbytes:
        state = _resolve(None)
        _queue_copy(target, source, actual, state)
        # CUDA's own blocking copy may return early, and then races with non-blocking streams.
        state.synchronize()


def memory_copy_async(dst: Any, src: Any, stream: StreamLike = None) -> None:
    """Queue a copy. Leave both sides alone until the stream has passed it.

    Host operands are kept alive until then. Only pinned ones let the call return at once, and a
    copy from host to host always waits for the stream.
    """
    memory_copy_with_kind_async(dst, src, _Kind.Default, stream)


@recorded_whole
def memory_copy_with_kind_async(
    dst: Any, src: Any, kind: CudaMemoryCopyKind, stream: StreamLike = None
) -> None:
    """Copy as ``memory_copy_async`` does. ``kind`` must be ``Default`` or fit the operands."""
    target, source, actual = checked_copy(dst, src, kind)
    state = _resolve(stream)
    if target.nbytes:
        _queue_copy(target, source, actual, state)
        if actual != _Kind.HostToHost:
            _after_queueing(state, target, source)


def memory_set(dst: Any, value: int) -> None:
    """Fill the ``u8`` slice ``dst`` on the default stream, and wait until that is complete."""
    refuse_during_capture("memory_set")
    memory_set_async(dst, value)
    if len(dst):
        _resolve(None).synchronize()


@recorded_whole
def memory_set_async(dst: Any, value: int, stream: StreamLike = None) -> None:
    """Queue a fill of the ``u8`` slice ``dst``, in device or pinned memory."""
    target, byte = operand("dst", dst, writes=True), integer("value", value, 0, 255)
    if target.dtype is not u8:
        raise TypeError(f"dst holds {target.dtype.name}; it must be u8: pass dst.transmute(u8)")
    state = _resolve(stream)
    if not target.nbytes:
        return
    with state.context as backend:
        address = target.address
        if not target.is_on_device:
            place = backend.pointer_attributes(address)
            if place.type_ == CudaMemoryType.Unregistered:
                message = "dst is pageable memory, which the device cannot fill: use NumPy"
                raise cuda_error(CudaErrorCode.ErrorInvalidValue, message)
            address = place.devicePointer
        backend.fill(address, byte, target.nbytes, state.handle)
    _after_queueing(state, target)
