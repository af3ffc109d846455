"""Describes how a kernel addresses a matrix."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from boojum_gpu._device.layouts import FIELD_TYPES, field_for, is_vectorized, vectorized
from boojum_gpu._device.registry import Registry
from boojum_gpu.fields import Fr
from cudart_py import u32, u64
from cudart_py.checks import U64_MAX, instance, integer
from cudart_py.library import Element


class DeviceRepr(Registry):
    """Gives, for each element type, the unit that pointers and strides count in."""

    _impls: ClassVar = {
        t: field_for(t) if is_vectorized(t) else t for t in (u32, u64, Fr, *FIELD_TYPES)
    }

    @classmethod
    def type_of(cls, dtype: Any) -> Element:
        unit: Element = cls._impl_for(dtype)
        return unit


class Vectorized(Registry):
    """Gives the type that stores the same values with each coefficient in a column of its own."""

    _impls: ClassVar = {t: vectorized(t) for t in (u32, u64, *FIELD_TYPES) if not is_vectorized(t)}

    @classmethod
    def type_of(cls, dtype: Any) -> Element:
        found: Element = cls._impl_for(dtype)
        return found


class KernelStruct:
    """Makes a class the type of a kernel parameter, which takes the class's instances."""

    name: ClassVar[str]
    itemsize: ClassVar[int]
    numpy_dtype: ClassVar[np.dtype[Any]]
    alignment: ClassVar[int] = 8

    @staticmethod
    def host_shape(n: int) -> tuple[int, ...]:
        return (n,)


@dataclass(frozen=True)
class PtrAndStride(KernelStruct):
    """Holds the address of ``X[0, 0]``, and the stride of the columns in ``DeviceRepr`` units."""

    ptr: int
    stride: int

    name: ClassVar = "PtrAndStride"
    itemsize: ClassVar = 16
    numpy_dtype: ClassVar = np.dtype([("ptr", np.uint64), ("stride", np.uint64)])

    def __post_init__(self) -> None:
        for field in ("ptr", "stride"):
            object.__setattr__(self, field, integer(field, getattr(self, field), 0, U64_MAX))

    @classmethod
    def new(cls, ptr: int, stride: int) -> "PtrAndStride":
        return cls(ptr, stride)

    @classmethod
    def pack(cls, value: Any) -> bytes:
        instance("the value", value, PtrAndStride)
        return u64.pack(value.ptr) + u64.pack(value.stride)
