"""Uploads that leave their source free, each in the quickest way for its kind of memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any

import numpy as np

from cudart_py._core.context import current_context
from cudart_py._core.recorder import recorded_whole
from cudart_py._core.streams import StreamState
from cudart_py._errors import CudaError, CudaErrorCode, keeping_last_error
from cudart_py._operands import Operand
from cudart_py.checks import instance, integer
from cudart_py.event import CudaEvent, CudaEventCreateFlags
from cudart_py.memory._staged import MIN_PIECE, Route, stage
from cudart_py.memory._transfer import checked_copy, memory_copy_async
from cudart_py.slice import DeviceSlice
from cudart_py.stream import StreamLike, _require_context, _resolve
from cudart_py.sys import CudaMemoryCopyKind, CudaMemoryType

# A copy of this size loses about 1% to its start.
_PINNED_STEP = 2**24


@recorded_whole
def memory_upload(dst: DeviceSlice, src: Any, stream: StreamLike = None) -> None:
    """Queue a copy of the array ``src``, and return as soon as ``src`` may be changed.

    Up to 1 MiB it never waits. Above that, the device reads pinned memory directly, and the call
    waits for the stream. Other memory goes through pinned buffers, which several threads fill.
    """
    with closing(_steps(dst, _checked_source(dst, src), stream, None)) as steps:
        deque(steps, 0)


@contextmanager
def memory_upload_in_steps(
    dst: DeviceSlice, src: Any, counts: Sequence[int], stream: StreamLike = None
) -> Iterator[Iterator[CudaEvent]]:
    """Do as ``memory_upload`` during a ``with`` block, which gets an iterator of events.

    There is one for each of the rising ``counts``, which passes when so many leading elements are
    in place. The block's end completes the upload, and an error there stops it. Threads stage
    meanwhile and need the GIL, so only queue work there.
    """
    source, state = _checked_source(dst, src), _resolve(stream)
    _require_context(state, current_context(), "the current one")
    pending: deque[tuple[int, CudaEvent]] = deque()
    recorded: deque[CudaEvent] = deque()
    count = 0
    for given in counts:
        count = integer("each of counts", given, count, len(dst))
        event = CudaEvent.create_with_flags(CudaEventCreateFlags.DISABLE_TIMING)
        pending.append((count * dst.dtype.itemsize, event))

    # Copies are queued milliseconds ahead of the bus, so an event that waited for the block's
    # thread would also follow many later ones.
    def record(nbytes: int) -> bool:
        before = len(pending)
        while pending and pending[0][0] <= nbytes:
            event = pending.popleft()[1]
            with state.context as backend:
                backend.event_record(event.handle, state.handle, 0)
            event._state.capture = state.capture
            recorded.append(event)
        return len(pending) < before

    def events() -> Iterator[CudaEvent]:
        for _ in chain([None], steps):
            while recorded:
                yield recorded.popleft()

    with closing(steps := _steps(dst, source, stream, record)):
        next(steps)  # the bus is busy from here on
        yield events()
        deque(steps, 0)


def _checked_source(dst: DeviceSlice, src: Any) -> Operand:
    _, source, _ = checked_copy(instance("dst", dst, DeviceSlice), src, CudaMemoryCopyKind.Default)
    if source.is_on_device:
        raise TypeError("src is device memory: use memory_copy_async")
    return source


def _steps(
    dst: DeviceSlice, source: Operand, stream: StreamLike, on_queued: Callable[[int], bool] | None
) -> Generator[None, None, None]:
    """Upload. With ``on_queued``, yield at least once, and in any case when all is queued."""
    state, nbytes = _resolve(stream), source.nbytes
    # A graph reads its source at each replay, so it gets a copy.
    if state.context.is_dry or nbytes <= MIN_PIECE or _is_capturing(state):
        array = source.value if state.context.is_dry else np.asarray(source.value).flatten()
        memory_copy_async(dst, array, stream)
        if on_queued:
            on_queued(nbytes)
        yield
    else:
        route = Route(dst.as_ptr(), source.address, nbytes, state, on_queued)
        # They keep both sides in place, should they be freed between two steps.
        leases = [memory.lease for memory in (dst._memory, source.memory) if memory]
        try:
            with state.context:
                if (sent := (yield from _send_pinned(route))) < nbytes:
                    yield from stage(route, sent)
        finally:
            state.note([dst._memory])
            del leases


def _is_capturing(stream: StreamState) -> bool:
    """Ask the driver, which also knows of another library's capture."""
    with stream.context as backend:
        return backend.is_capturing(stream.handle)


def _send_pinned(route: Route) -> Generator[None, None, int]:
    """Copy what the device can read directly, wait for that, and return its bytes."""
    (dst, src, nbytes, stream, on_queued), kind = route, CudaMemoryCopyKind.HostToDevice
    backend, ends = stream.context.backend, (src, src + nbytes - 1)
    if any(backend.pointer_attributes(end).type_ != CudaMemoryType.Host for end in ends):
        return 0
    piece = _PINNED_STEP if on_queued else nbytes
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
            if on_queued:
                on_queued(start + size)
                yield
    finally:
        stream.synchronize()
    return nbytes
