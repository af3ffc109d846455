"""Defines the traits of views. A subclass defines ``slice()`` and what differs from one column."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from boojum_gpu._device.layouts import field_for, is_vectorized
from boojum_gpu._device.pointers import PtrAndStride
from cudart_py import DeviceSlice, StreamLike
from cudart_py.library import Array, Element, settle_columns

_Method = TypeVar("_Method", bound=Callable[..., Any])


def check_geometry(name: str, whole: DeviceSlice, stride: int, offset: int, rows: int) -> None:
    """Check that a view fits its slice, and settle the columns of a ``VEF`` slice."""
    if len(whole) and (not stride or len(whole) % stride):
        raise ValueError(f"stride is {stride}; it must divide the slice's {len(whole)} elements")
    if offset + rows > stride:
        raise ValueError(f"rows {offset} to {offset + rows} do not fit a column of {stride}")
    settle_columns(name, whole, stride)


class _TraitMethod:
    """Makes Rust's qualified form work: ``Trait.method(view)``, also for a plain slice."""

    def __init__(self, default: Callable[..., Any]) -> None:
        self._default = default
        self.__isabstractmethod__ = getattr(default, "__isabstractmethod__", False)

        @functools.wraps(default)
        def qualified(view: Any, *args: Any, **kwargs: Any) -> Any:
            target = _OneColumn(view) if isinstance(view, DeviceSlice) else view
            return getattr(target, default.__name__)(*args, **kwargs)

        self._qualified = qualified

    def __get__(self, view: object, owner: type) -> Any:
        return self._qualified if view is None else self._default.__get__(view, owner)


def _trait_method(default: _Method) -> _Method:
    return cast(_Method, _TraitMethod(default))


class DeviceMatrixChunkImpl(ABC):
    """A matrix chunk is some consecutive rows of a matrix. Every view is one."""

    __slots__ = ()

    @_trait_method
    @abstractmethod
    def slice(self) -> DeviceSlice:
        """Return all the memory that the view lies in."""

    @property
    def dtype(self) -> Element:
        return self.slice().dtype

    @_trait_method
    def stride(self) -> int:
        """Return the number of elements from one column to the next."""
        return len(self.slice())

    @_trait_method
    def offset(self) -> int:
        """Return the number of the first row."""
        return 0

    @_trait_method
    def rows(self) -> int:
        return self.stride()

    @_trait_method
    def cols(self) -> int:
        stride = self.stride()
        return len(self.slice()) // stride if stride else 1

    @_trait_method
    def as_ptr(self) -> int:
        """Return the address of ``X[0, 0]``, or for ``VEF`` that of its c0."""
        unit = field_for(self.dtype) if is_vectorized(self.dtype) else self.dtype
        return self.slice().as_ptr() + self.offset() * unit.itemsize

    @_trait_method
    def as_ptr_and_stride(self) -> PtrAndStride:
        return PtrAndStride(self.as_ptr(), self.stride())

    @_trait_method
    def slice_mut(self) -> DeviceSlice:
        return self.slice()

    @_trait_method
    def as_mut_ptr(self) -> int:
        return self.as_ptr()

    @_trait_method
    def as_mut_ptr_and_stride(self) -> PtrAndStride:
        return self.as_ptr_and_stride()

    @_trait_method
    def to_numpy(self, stream: StreamLike = None) -> Array:
        """Download the view as an array of shape ``(cols, *dtype.host_shape(rows))``, and wait."""
        check_geometry("the view", self.slice(), self.stride(), self.offset(), self.rows())
        whole = self.slice().to_numpy(stream)
        columns = whole.reshape(self.cols(), *self.dtype.host_shape(self.stride()))
        rows = slice(self.offset(), self.offset() + self.rows())
        return np.ascontiguousarray(
            columns[..., rows] if is_vectorized(self.dtype) else columns[:, rows]
        )


class DeviceMatrixImpl(DeviceMatrixChunkImpl):
    """A matrix has whole columns: the offset is 0, and there are as many rows as the stride."""

    __slots__ = ()


class DeviceVectorChunkImpl(DeviceMatrixChunkImpl):
    """A vector chunk is some consecutive rows of one column."""

    __slots__ = ()

    @_trait_method
    def to_numpy(self, stream: StreamLike = None) -> Array:
        """Download the view as an array of shape ``dtype.host_shape(rows)``, and wait."""
        column: Array = super().to_numpy(stream)[0]
        return column


class DeviceVectorImpl(DeviceVectorChunkImpl, DeviceMatrixImpl):
    """A vector is one whole column. A plain slice counts as one."""

    __slots__ = ()


DeviceVectorImpl.register(DeviceSlice)


class _OneColumn(DeviceVectorImpl):
    __slots__ = ("_slice",)

    def __init__(self, whole: DeviceSlice) -> None:
        self._slice = whole

    def slice(self) -> DeviceSlice:
        return self._slice
