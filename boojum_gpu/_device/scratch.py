"""Provides scratch memory, which is the caller's or comes from the library's pool."""

from typing import TypeAlias

from boojum_gpu._device.operands import Vector, require_disjoint, vector
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_set_async, u8
from cudart_py.library import Element

Scratch: TypeAlias = Vector | None
_NONE = DeviceSlice.empty(u8)
ALIGNMENT = 32  # a sector of the GPU's memory


def aligned(nbytes: int) -> int:
    """Round a size up to whole sectors."""
    return nbytes + -nbytes % ALIGNMENT


def zeroed_scratch(dtype: Element, length: int, stream: StreamLike) -> DeviceSlice:
    """Do as ``alloc_scratch``, and queue a fill with zeros."""
    scratch = alloc_scratch(dtype, length, stream)
    memory_set_async(scratch.transmute(u8), 0, stream)
    return scratch


def temp_storage_bytes(needed: int) -> int:
    """Return how many bytes at any address are sure to hold ``needed`` aligned ones."""
    return needed + ALIGNMENT


def take_scratch(
    name: str, given: Scratch, needed: int, stream: StreamLike, **operands: DeviceSlice
) -> DeviceSlice:
    """Return ``needed`` aligned bytes of any content. It may allocate, so it is the last check."""
    if given is None:
        return alloc_scratch(u8, needed, stream) if needed else _NONE
    whole = vector(name, given, u8)
    if len(whole) < temp_storage_bytes(needed):
        raise ValueError(
            f"{name} has {len(whole)} bytes; it must have at least {temp_storage_bytes(needed)},"
            " or be None to take them from a pool"
        )
    require_disjoint(name, whole, **operands)
    start = -whole.as_ptr() % ALIGNMENT
    return whole[start : start + needed] if needed else _NONE
