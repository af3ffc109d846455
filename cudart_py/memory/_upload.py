"""Uploads that leave their source free, each in the quickest way for its kind of memory."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from cudart_py._core.recorder import recorded_whole
from cudart_py._core.streams import StreamState
from cudart_py._errors import CudaError, CudaErrorCode, keeping_last_error
from cudart_py._operands import Operand
from cudart_py.checks import SIZE_MAX, instance
from cudart_py.memory._staged import MIN_PIECE, Route, stage
from cudart_py.memory._transfer import checked_copy, memory_copy_async
from cudart_py.slice import DeviceSlice
from cudart_py.stream import StreamLike, _resolve
from cudart_py.sys import CudaMemoryCopyKind, CudaMemoryType

# A copy of this size loses about 1% to its start.
_PINNED_STEP = 2**24


@recorded_whole
def memory_upload(dst: DeviceSlice, src: Any, stream: StreamLike = None) -> None:
    """Queue a copy of the array ``src``, and return as soon as ``src`` may be changed.

    Up to 1 MiB it never waits. Above that, the device reads pinned memory directly, and the call
    waits for the stream. Other memory goes through pinned buffers, which several threads fill.
    """
    with closing(_steps(dst, _checked_source(dst, src), stream, SIZE_MAX)) as steps:
        deque(steps, 0)


@contextmanager
def memory_upload_in_steps(
    dst: DeviceSlice, src: Any, stream: StreamLike = None
) -> Iterator[Iterator[int]]:
    """Do as ``memory_upload`` during a ``with`` block, which gets an iterator of its progress.

    Work that is queued on ``stream`` after a count finds that many leading elements in place. The
    last count is ``len(dst)``. The block's end completes the upload, and an error there stops it.
    Staging pauses while the block runs, so only queue work there.
    """
    with closing(_steps(dst, _checked_source(dst, src), stream, _PINNED_STEP)) as steps:
        yield (nbytes // dst.dtype.itemsize for nbytes in steps)
        deque(steps, 0)


def _checked_source(dst: DeviceSlice, src: Any) -> Operand:
    _, source, _ = checked_copy(instance("dst", dst, DeviceSlice), src, CudaMemoryCopyKind.Default)
    if source.is_on_device:
        raise TypeError("src is device memory: use memory_copy_async")
    return source


def _steps(
    dst: DeviceSlice, source: Operand, stream: StreamLike, pinned_step: int
) -> Generator[int, None, None]:
    """Upload, and yield how many leading bytes are queued."""
    state, nbytes = _resolve(stream), source.nbytes
    if state.context.is_dry:
        memory_copy_async(dst, source.value, stream)
        yield nbytes
    elif nbytes <= MIN_PIECE or _is_capturing(state):  # a graph reads its source at each replay
        memory_copy_async(dst, np.asarray(source.value).flatten(), stream)
        yield nbytes
    else:
        route = Route(dst.as_ptr(), source.address, nbytes, state)
        # They keep both sides in place, should they be freed between two steps.
        leases = [memory.lease for memory in (dst._memory, source.memory) if memory]
        try:
            with state.context:
                if (sent := (yield from _send_pinned(route, pinned_step))) < nbytes:
                    yield from stage(route, sent)
        finally:
            state.note([dst._memory])
            del leases


def _is_capturing(stream: StreamState) -> bool:
    """Ask the driver, which also knows of another library's capture."""
    with stream.context as backend:
        return backend.is_capturing(stream.handle)


def _send_pinned(route: Route, piece: int) -> Generator[int, None, int]:
    """Copy what the device can read directly, wait for that, and return its bytes."""
    (dst, src, nbytes, stream), kind = route, CudaMemoryCopyKind.HostToDevice
    backend, ends = stream.context.backend, (src, src + nbytes - 1)
    if any(backend.pointer_attributes(end).type_ != CudaMemoryType.Host for end in ends):
        return 0
    try:
        for start in range(0, nbytes, piece):
            size = min(piece, nbytes - start)
            with keeping_last_error():
                try:
                    backend.copy(dst + start, src + start, size, kind, stream.handle)
                except CudaError as error:
                    if error.code != CudaErrorCode.ErrorInvalidValue:
                        raise
                    return start  # the piece does not lie within one registration
            yield start + size
    finally:
        stream.synchronize()
    return nbytes
