"""Checks of the operations' device arguments: kind of view, element type and overlap."""

from typing import Any, NamedTuple, TypeAlias

from boojum_gpu.device_structures import DeviceMatrixChunkImpl, DeviceVectorImpl
from boojum_gpu.device_structures._views import check_geometry
from cudart_py import DeviceSlice, StridedSlice
from cudart_py._checks import integer, type_name
from cudart_py._core.elements import Element

Vector: TypeAlias = DeviceSlice | DeviceVectorImpl
MatrixChunk: TypeAlias = DeviceSlice | DeviceMatrixChunkImpl


class Matrix(NamedTuple):
    """A view whose geometry has been checked."""

    slice: DeviceSlice
    stride: int
    offset: int
    rows: int
    cols: int

    def pointer(self) -> StridedSlice:
        return StridedSlice(self.slice, self.offset, self.rows, self.stride, self.cols)


def _require_type(name: str, whole: DeviceSlice, dtype: Element) -> DeviceSlice:
    try:
        actual = whole.dtype
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if actual is not dtype:
        raise TypeError(f"{name} holds {actual.name}; it must hold {dtype.name}")
    return whole


def vector(name: str, value: Any, dtype: Element) -> DeviceSlice:
    if isinstance(value, DeviceSlice):
        return _require_type(name, value, dtype)
    if not isinstance(value, DeviceVectorImpl):
        raise TypeError(f"{name} must be a DeviceSlice, not {type_name(value)}")
    return _require_type(name, value.slice(), dtype)


def matrix_chunk(name: str, value: Any, dtype: Element) -> Matrix:
    if isinstance(value, DeviceSlice):
        length = len(_require_type(name, value, dtype))
        return Matrix(value, length, 0, length, 1)
    if not isinstance(value, DeviceMatrixChunkImpl):
        raise TypeError(f"{name} must be a DeviceSlice or a view of one, not {type_name(value)}")
    # A user's subclass may answer anything.
    whole, stride = _require_type(name, value.slice(), dtype), integer("stride", value.stride())
    offset, rows = integer("offset", value.offset()), integer("rows", value.rows())
    check_geometry(whole, stride, offset, rows)
    return Matrix(whole, stride, offset, rows, len(whole) // stride if stride else 1)


def require_disjoint(output_name: str, output: DeviceSlice, /, **others: DeviceSlice) -> None:
    """As by Rust's borrow checker, overlap is judged on whole slices, not on a view's rows."""
    start, end = output.as_ptr(), output.as_ptr() + output.nbytes
    for name, other in others.items():
        if max(start, other.as_ptr()) < min(end, other.as_ptr() + other.nbytes):
            raise ValueError(f"{output_name} overlaps {name}")


def require_same_or_disjoint(output_name: str, output: Matrix, name: str, other: Matrix) -> None:
    """For operations that also work in place."""
    if output.slice.as_ptr() != other.slice.as_ptr() or output[1:] != other[1:]:
        require_disjoint(output_name, output.slice, **{name: other.slice})
