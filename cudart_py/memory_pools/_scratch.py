"""The library's own pool, for memory that comes and goes with each call."""

from __future__ import annotations

from typing import Any

from cudart_py._checks import U64_MAX
from cudart_py._core.context import current_context
from cudart_py._core.elements import as_element
from cudart_py._core.owners import SCRATCH_POOL
from cudart_py.memory import memory_upload
from cudart_py.memory._transfer import source_operand
from cudart_py.memory_pools._allocation import DevicePoolAllocation
from cudart_py.memory_pools._pool import CudaMemPool, CudaOwnedMemPool
from cudart_py.stream import StreamLike
from cudart_py.sys import CudaMemPoolAttribute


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


def alloc_scratch(dtype: Any, length: int, stream: StreamLike = None) -> DevicePoolAllocation:
    """``length`` elements from that pool, not cleared. It takes microseconds, and never waits."""
    return DevicePoolAllocation.alloc_from_pool_async(dtype, length, get_scratch_mem_pool(), stream)


def upload_scratch(dtype: Any, array: Any, stream: StreamLike = None) -> DevicePoolAllocation:
    """``alloc_scratch``, and ``memory_upload`` of an array or a list into it."""
    element = as_element(dtype)
    source = source_operand("array", array, element)
    if source.is_on_device:
        raise TypeError("array is device memory: use memory_copy_async")
    allocation = alloc_scratch(element, source.nbytes // element.itemsize, stream)
    memory_upload(allocation, source.value, stream)
    return allocation
