"""Stream-ordered memory: allocations and frees that take their turn in a stream and never wait."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self
from weakref import WeakValueDictionary

from cudart_py._backend.interface import Backend
from cudart_py._checks import I32_MAX, I32_MIN, U64_MAX, instance, integer, member
from cudart_py._core.context import Context, checked_device, current_context, primary_context
from cudart_py._core.elements import Element, as_element
from cudart_py._core.owners import SCRATCH_POOL, Memory, allocate, byte_size
from cudart_py._core.release import Closing, NotCopyable, Resource, open_captures
from cudart_py._core.streams import NON_BLOCKING, StreamState, pending_streams
from cudart_py._errors import CudaError, CudaErrorCode, cuda_error
from cudart_py.slice import DeviceSlice, _checked_parts, _make
from cudart_py.stream import CudaStream, StreamLike, _resolve
from cudart_py.sys import (
    CudaMemAccessDesc,
    CudaMemAccessFlags,
    CudaMemAllocationHandleType,
    CudaMemAllocationType,
    CudaMemLocation,
    CudaMemLocationType,
    CudaMemPoolAttribute,
    CudaMemPoolProperties,
)

__all__ = [
    "CudaMemPool",
    "CudaMemPoolAttributeI32",
    "CudaMemPoolAttributeU64",
    "CudaOwnedMemPool",
    "DevicePoolAllocation",
    "get_scratch_mem_pool",
]

_SURELY_POSSIBLE = 2**31  # bytes; below this it is not worth asking for the device's size


class CudaMemPoolAttributeI32(IntEnum):
    """The ``CudaMemPoolAttribute``s whose value is an ``i32``."""

    ReuseFollowEventDependencies = 1
    ReuseAllowOpportunistic = 2
    ReuseAllowInternalDependencies = 3


class CudaMemPoolAttributeU64(IntEnum):
    """The ``CudaMemPoolAttribute``s whose value is a number of bytes."""

    AttrReleaseThreshold = 4
    AttrReservedMemCurrent = 5
    AttrReservedMemHigh = 6
    AttrUsedMemCurrent = 7
    AttrUsedMemHigh = 8


def _checked_location(location: CudaMemLocation) -> CudaMemLocation:
    instance("location", location, CudaMemLocation)
    kind = member("the location's type_", location.type_, CudaMemLocationType)
    return CudaMemLocation(kind, integer("the location's id", location.id, I32_MIN, I32_MAX))


class CudaMemPool(NotCopyable):
    """A pool that something else owns. Pools compare and hash by handle."""

    __slots__ = ("__weakref__", "_handle", "_resource")
    _handle: int
    _resource: Resource

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        raise TypeError("get a pool from device_get_mem_pool() or CudaOwnedMemPool.create()")

    @classmethod
    def _wrap(cls, handle: int, context: Context) -> Self:
        pool = object.__new__(cls)
        pool._handle, pool._resource = handle, Resource("pool", context)
        return pool

    @property
    def handle(self) -> int:
        """The driver's ``CUmemoryPool``."""
        self._resource.check_open()
        return self._handle

    def _backend(self) -> Backend:
        self._resource.check_open()
        return current_context().backend

    def get_attribute(self, attribute: int) -> int:
        key = member("attribute", attribute, CudaMemPoolAttribute)
        return self._backend().pool_get_attribute(self._handle, key)

    def set_attribute(self, attribute: int, value: int) -> None:
        """The ``Current`` values are read-only, and the ``High`` ones can only be reset to 0."""
        key = member("attribute", attribute, CudaMemPoolAttribute)
        is_u64 = key >= CudaMemPoolAttribute.AttrReleaseThreshold
        number = integer("value", value, *((0, U64_MAX) if is_u64 else (I32_MIN, I32_MAX)))
        self._backend().pool_set_attribute(self._handle, key, number)

    def get_attribute_value(self, attribute: int) -> int:
        return self.get_attribute(attribute)

    def set_attribute_value(self, attribute: int, value: int) -> None:
        self.set_attribute(attribute, value)

    def get_access(self, location: CudaMemLocation) -> CudaMemAccessFlags:
        place = _checked_location(location)
        return CudaMemAccessFlags(self._backend().pool_get_access(self._handle, place))

    def set_access(self, descriptors: Sequence[CudaMemAccessDesc]) -> None:
        checked = [
            CudaMemAccessDesc(
                _checked_location(instance("a descriptor", item, CudaMemAccessDesc).location),
                member("flags", item.flags, CudaMemAccessFlags),
            )
            for item in descriptors
        ]
        backend = self._backend()
        if checked:
            backend.pool_set_access(self._handle, checked)

    def trim_to(self, min_bytes_to_keep: int) -> None:
        """Give unused memory back. A free counts once the host has waited for its stream."""
        keep = integer("min_bytes_to_keep", min_bytes_to_keep, 0, U64_MAX)
        self._backend().pool_trim(self._handle, keep)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CudaMemPool) and self._handle == other._handle

    def __hash__(self) -> int:
        return hash(self._handle)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._resource.closed or hex(self._handle)}>"


_owned_pools: WeakValueDictionary[int, CudaOwnedMemPool] = WeakValueDictionary()


def _pool_with_handle(handle: int, device: int) -> CudaMemPool:
    owned = _owned_pools.get(handle)
    if owned and owned._resource.is_open:
        return owned
    return CudaMemPool._wrap(handle, primary_context(device))


class CudaOwnedMemPool(CudaMemPool, Closing):
    """A pool that is destroyed by ``destroy()``, by ``with``, or with its last reference."""

    __slots__ = ()

    @classmethod
    def create(cls, properties: CudaMemPoolProperties) -> CudaOwnedMemPool:
        given = instance("properties", properties, CudaMemPoolProperties)
        checked = CudaMemPoolProperties(
            member("allocType", given.allocType, CudaMemAllocationType),
            member("handleTypes", given.handleTypes, CudaMemAllocationHandleType),
            _checked_location(given.location),
            integer("win32SecurityAttributes", given.win32SecurityAttributes, 0, U64_MAX),
            integer("maxSize", given.maxSize),
            integer("usage", given.usage, 0, 2**16 - 1),
        )
        context, place = current_context(), checked.location
        handle = context.backend.pool_create(checked)
        if place.type_ == CudaMemLocationType.Device and place.id != context.device:
            context = primary_context(place.id)  # it ends with that device's reset
        pool = _owned_pools[handle] = cls._wrap(handle, context)
        backend = context.backend
        pool._resource.release_with(lambda: backend.pool_destroy(handle), survives_reset=True)
        return pool

    @classmethod
    def create_for_device(cls, device_id: int) -> CudaOwnedMemPool:
        place = CudaMemLocation(CudaMemLocationType.Device, checked_device("device_id", device_id))
        return cls.create(CudaMemPoolProperties(CudaMemAllocationType.Pinned, location=place))

    def destroy(self) -> None:
        """Close the pool. Its live allocations stay valid."""
        self._resource.close("destroyed")

    def _close(self) -> None:
        self.destroy()

    def _check_open(self) -> None:
        self._resource.check_open()


def get_scratch_mem_pool() -> CudaMemPool:
    """The library's own pool on the current device.

    It keeps freed memory, so that the next allocation takes microseconds. It gives that back when
    an allocation of this library would otherwise fail, or on ``trim_to``.
    """
    context = current_context()
    if SCRATCH_POOL not in context.state:
        owned = CudaOwnedMemPool.create_for_device(context.device)
        owned.set_attribute(CudaMemPoolAttribute.AttrReleaseThreshold, U64_MAX)
        borrowed = CudaMemPool._wrap(owned.handle, context)  # which users cannot destroy
        borrowed._resource = owned._resource
        context.state.setdefault(SCRATCH_POOL, borrowed)
    return context.state[SCRATCH_POOL]  # type: ignore[no-any-return]


@dataclass(slots=True)
class _OwnStream:
    """Where an allocation will be freed. Its release shares this, and so follows a swap."""

    given: StreamLike
    state: StreamState


class DevicePoolAllocation(DeviceSlice, Closing):
    """Device memory that is usable in the order of its stream.

    Another stream must first wait for an event. ``with`` and garbage collection free it on its own
    stream, after every other stream that was handed it.
    """

    __slots__ = ("_stream",)
    _stream: _OwnStream

    @classmethod
    def alloc_async(cls, dtype: Any, length: int, stream: StreamLike = None) -> Self:
        """``length`` elements, not cleared, from the current pool of the stream's device."""
        return cls._alloc(as_element(dtype), length, None, stream)

    @classmethod
    def alloc_from_pool_async(
        cls, dtype: Any, length: int, pool: CudaMemPool, stream: StreamLike = None
    ) -> Self:
        return cls._alloc(as_element(dtype), length, instance("pool", pool, CudaMemPool), stream)

    @classmethod
    def _alloc(
        cls, dtype: Element, length: int, pool: CudaMemPool | None, stream: StreamLike
    ) -> Self:
        nbytes, handle = byte_size(dtype, length), pool.handle if pool else None
        own = _OwnStream(stream, _resolve(stream))
        context = own.state.context
        # In a capture the memory is allocated now, not at each replay, and the graph keeps it.
        ordered_by = _side_stream(context) if own.state.capture else own.state

        def attempt() -> int:
            # A pool takes all of the device's memory before it gives up, and then keeps that.
            if nbytes > _SURELY_POSSIBLE and nbytes > context.backend.memory_info()[1]:
                raise cuda_error(CudaErrorCode.ErrorMemoryAllocation)
            try:
                return context.backend.alloc_async(nbytes, handle, ordered_by.handle)
            except CudaError as error:
                if pool and error.code == CudaErrorCode.ErrorMemoryAllocation and not open_captures:
                    pool.trim_to(0)
                raise

        address = nbytes and allocate(context, nbytes, "pool memory", attempt)
        allocation = cls._own(address, dtype, nbytes // dtype.itemsize, own)
        if pool and pool._resource.context is not context:
            allocation._memory.home = None  # each launch has to ask whether it can reach it
        if ordered_by is not own.state:
            ordered_by.synchronize()
        return allocation

    @classmethod
    def _own(cls, address: int, dtype: Element, length: int, own: _OwnStream) -> Self:
        memory = Memory("allocation", own.state.context)
        uses = memory.uses

        def release() -> None:
            own.state.wait_for(pending_streams(uses))
            with own.state.context as backend:
                backend.free_async(address, own.state.handle)

        if address:
            memory.release_with(release, survives_reset=True)
            own.state.note([memory])
        allocation = _make(cls, memory, address, dtype, length)
        allocation._stream = own
        return allocation

    @classmethod
    def from_raw_parts(cls, dtype: Any, ptr: int, len: int, stream: StreamLike = None) -> Self:
        """Take over memory that was allocated from a pool."""
        return cls._own(*_checked_parts(dtype, ptr, len), _OwnStream(stream, _resolve(stream)))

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
