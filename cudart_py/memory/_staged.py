"""Uploads of large pageable arrays at the speed of pinned ones."""

import ctypes
import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle
from typing import Any

import numpy as np

from cudart_py._core.context import current_context
from cudart_py._core.elements import u8
from cudart_py._core.recorder import recorded_whole
from cudart_py._core.streams import refuse_during_capture
from cudart_py._pinned import HostAllocation
from cudart_py.checks import instance
from cudart_py.event import CudaEvent, CudaEventCreateFlags
from cudart_py.memory._transfer import checked_copy, memory_copy_async
from cudart_py.slice import DeviceSlice
from cudart_py.stream import StreamLike, _resolve
from cudart_py.sys import CudaMemoryCopyKind

# One core copies about a fifth of what PCIe 5 carries.
_WORKERS, _PIECE = 8, 2**23
_MIN_STAGED = 2 * _PIECE


class _Buffer:
    def __init__(self) -> None:
        self.memory = HostAllocation.alloc(u8, _PIECE)
        self.sent = CudaEvent.create_with_flags(CudaEventCreateFlags.DISABLE_TIMING)


@recorded_whole
def memory_upload(dst: DeviceSlice, src: Any, stream: StreamLike = None) -> None:
    """Queue a copy of the array ``src``, and return as soon as ``src`` may be changed.

    For a large array, several threads feed 96 MiB of pinned buffers, which are kept for the next
    call. That is several times faster than the driver's own staging.
    """
    _, source, _ = checked_copy(instance("dst", dst, DeviceSlice), src, CudaMemoryCopyKind.Default)
    if source.is_on_device:
        raise TypeError("src is device memory: use memory_copy_async")
    if _resolve(stream).context.is_dry:
        memory_copy_async(dst, source.value, stream)
        return
    if source.nbytes < _MIN_STAGED:
        memory_copy_async(dst, np.asarray(source.value).flatten(), stream)
        return
    refuse_during_capture("a large memory_upload")
    context = current_context()
    with context.state.setdefault(memory_upload, threading.Lock()):
        buffers = context.caches.get(memory_upload) or [_Buffer() for _ in range(_WORKERS + 4)]
        context.caches[memory_upload] = buffers
        _relay(dst.transmute(u8).chunks(_PIECE), source.address, buffers, stream)


def _relay(
    pieces: Iterable[DeviceSlice], address: int, buffers: list[_Buffer], stream: StreamLike
) -> None:
    """Send the pieces through the buffers. Workers fill them, and this thread calls the driver."""
    filling: deque[tuple[Future[int], _Buffer, DeviceSlice]] = deque()

    def send_oldest() -> None:
        filled, buffer, piece = filling.popleft()
        filled.result()
        memory_copy_async(piece, buffer.memory[: len(piece)], stream)
        buffer.sent.record(stream)

    with ThreadPoolExecutor(_WORKERS) as workers:
        for piece, buffer in zip(pieces, cycle(buffers)):
            if len(filling) == _WORKERS:
                send_oldest()
            buffer.sent.synchronize()
            filled = workers.submit(ctypes.memmove, buffer.memory.as_ptr(), address, len(piece))
            filling.append((filled, buffer, piece))
            address += len(piece)
        while filling:
            send_oldest()
