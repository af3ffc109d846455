"""Allocations from a pool."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from cudart_py._core.context import Context
from cudart_py._core.deferred import open_captures
from cudart_py._core.elements import Element, as_element
from cudart_py._core.owners import Memory, allocate, byte_size
from cudart_py._core.pools import pools
from cudart_py._core.streams import NON_BLOCKING, StreamState, pending_streams
from cudart_py._errors import CudaError, CudaErrorCode, cuda_error
from cudart_py._mixins import Closing
from cudart_py._thread import this_thread
from cudart_py.checks import instance
from cudart_py.memory_pools._pool import CudaMemPool
from cudart_py.slice import DeviceSlice, _checked_parts, _make
from cudart_py.stream import CudaStream, StreamLike, _resolve

_SURELY_POSSIBLE = 2**31  # bytes; below this it is not worth asking for the device's size


@dataclass(slots=True)
class _FreeingStream:
    """Where an allocation will be freed. Its release shares this, and so follows a swap."""

    given: StreamLike
    state: StreamState


class DevicePoolAllocation(DeviceSlice, Closing):
    """Device memory that is usable in the order of its stream.

    Another stream must first wait for an event. ``with`` and garbage collection free it on its own
    stream, after every other stream that was handed it.
    """

    __slots__ = ("_stream",)
    _stream: _FreeingStream

    @classmethod
    def alloc_async(cls, dtype: Any, length: int, stream: StreamLike = None) -> Self:
        """Allocate ``length`` uncleared elements from the current pool of the stream's device."""
        return cls._alloc(as_element(dtype), length, None, stream)

    @classmethod
    def alloc_from_pool_async(
        cls, dtype: Any, length: int, pool: CudaMemPool, stream: StreamLike = None
    ) -> Self:
        """Allocate ``length`` uncleared elements from ``pool``, in the order of ``stream``."""
        return cls._alloc(as_element(dtype), length, instance("pool", pool, CudaMemPool), stream)

    @classmethod
    def _alloc(
        cls, dtype: Element, length: int, pool: CudaMemPool | None, stream: StreamLike
    ) -> Self:
        nbytes, handle = byte_size(dtype, length), pool._open_handle() if pool else None
        freeing = _FreeingStream(stream, _resolve(stream))
        context = freeing.state.context
        # In a capture the memory is allocated now, not at each replay, and the graph keeps it.
        ordered_by = _side_stream(context) if freeing.state.capture else freeing.state

        def attempt() -> int:
            # A pool takes all of the device's memory before it gives up, and then keeps that.
            if nbytes > _SURELY_POSSIBLE and nbytes > context.backend.memory_info()[1]:
                raise cuda_error(CudaErrorCode.ErrorMemoryAllocation)
            try:
                return pools().alloc_async(nbytes, handle, ordered_by.handle)
            except CudaError as error:
                if pool and error.code == CudaErrorCode.ErrorMemoryAllocation and not open_captures:
                    pool.trim_to(0)
                raise

        address = allocate(context, nbytes, "pool memory", attempt)
        allocation = cls._adopt(address, dtype, nbytes // dtype.itemsize, freeing)
        if pool and pool._resource.context is not context:
            allocation._memory.home = None  # each launch has to ask whether it can reach it
        if ordered_by is not freeing.state:
            ordered_by.synchronize()
        if this_thread.recorder:
            this_thread.recorder.allocated(allocation, pool, freeing.state)
        return allocation

    @classmethod
    def _adopt(cls, address: int, dtype: Element, length: int, freeing: _FreeingStream) -> Self:
        memory = Memory("allocation", freeing.state.context)
        uses = memory.uses

        def release() -> None:
            freeing.state.wait_for(pending_streams(uses))
            with freeing.state.context:
                pools().free_async(address, freeing.state.handle)

        if address:
            memory.release_with(release, survives_reset=True)
            freeing.state.note([memory])
        allocation = _make(cls, memory, address, dtype, length)
        allocation._stream = freeing
        return allocation

    @classmethod
    def from_raw_parts(cls, dtype: Any, ptr: int, len: int, stream: StreamLike = None) -> Self:
        """Take over memory that was allocated from a pool."""
        return cls._adopt(
            *_checked_parts(dtype, ptr, len), _FreeingStream(stream, _resolve(stream))
        )

    def into_raw_parts(self) -> tuple[int, int, StreamLike]:
        """Close without freeing, and return ``(ptr, len, stream)``."""
        self._memory.disown()
        return self._address, self._length, self._stream.given or CudaStream.DEFAULT

    def swap_stream(self, stream: StreamLike = None) -> Self:
        """Make ``stream`` its own stream, and return the allocation."""
        self._memory.check_open()
        self._stream.state, self._stream.given = _resolve(stream, self._memory.context), stream
        return self

    def free_async(self, stream: StreamLike = None) -> None:
        """Free it on ``stream``, after every other stream that was handed it."""
        if self._memory.is_open:
            self.swap_stream(stream)
        self._close()

    def _close(self) -> None:
        self._memory.close("freed")


def _side_stream(context: Context) -> StreamState:
    if _side_stream not in context.state:
        context.state.setdefault(_side_stream, StreamState.create(context, NON_BLOCKING))
    return context.state[_side_stream]  # type: ignore[no-any-return]
