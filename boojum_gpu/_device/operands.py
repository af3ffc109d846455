"""Checks of the operations' arguments: kind of view, element type, length and overlap.

Each check takes the argument's name for its error message, and returns the clean value.
"""

from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from boojum_gpu._device.layouts import degree, field_for, is_vectorized
from boojum_gpu._device.traits import (
    DeviceMatrixChunkImpl,
    DeviceMatrixImpl,
    DeviceVectorChunkImpl,
    DeviceVectorImpl,
    check_geometry,
)
from boojum_gpu.fields import Field, field_of
from cudart_py import DeviceSlice, StridedSlice
from cudart_py.checks import integer, type_name
from cudart_py.library import Array, Element, overlap, settle_columns

Vector: TypeAlias = DeviceSlice | DeviceVectorImpl
VectorChunk: TypeAlias = DeviceSlice | DeviceVectorChunkImpl
MatrixChunk: TypeAlias = DeviceSlice | DeviceMatrixChunkImpl
# The element types that an argument may hold: one, several, or with None any.
Accepted: TypeAlias = Element | tuple[Element, ...] | None


class Matrix(NamedTuple):
    """A view whose geometry has been checked. ``X[r, c]`` is at ``c * stride + offset + r``."""

    slice: DeviceSlice
    stride: int
    offset: int
    rows: int
    cols: int

    @classmethod
    def column(cls, whole: DeviceSlice) -> "Matrix":
        """Take a whole slice as one column."""
        length = len(whole)
        return cls(whole, length, 0, length, 1)

    @property
    def field(self) -> Field:
        return field_for(self.slice.dtype)

    @property
    def degree(self) -> int:
        """This counts the coefficients of a value."""
        return degree(self.slice.dtype)

    def pointer(self) -> StridedSlice:
        """Return the kernel argument that points at ``X[0, 0]``, of ``base_columns``."""
        whole, stride, offset, rows, cols = self.base_columns()
        return StridedSlice(whole, offset, rows, stride, cols)

    def base_columns(self) -> "Matrix":
        """View each coefficient of a vectorized column as a column. Others stay as they are."""
        if not is_vectorized(self.slice.dtype):
            return self
        return Matrix(self.slice.transmute(self.field), *self[1:4], self.degree * self.cols)


def _require_type(name: str, whole: DeviceSlice, dtype: Accepted) -> DeviceSlice:
    try:
        actual = whole.dtype
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if actual is not dtype and dtype is not None:
        accepted = dtype if isinstance(dtype, tuple) else (dtype,)
        if actual not in accepted:
            names = " or ".join(element.name for element in accepted)
            own, (wanted, *others) = field_of(actual), {*map(field_of, accepted)}
            if own and wanted and not others and own is not wanted:
                names += f", since {own.NAME} and {wanted.NAME} do not mix"
            raise TypeError(f"{name} holds {actual.name}; it must hold {names}")
    return whole


def require_length(name: str, actual: DeviceSlice, wanted: int, reason: str) -> DeviceSlice:
    """Check the length of a slice. ``reason`` ends the error's sentence."""
    if len(actual) != wanted:
        raise ValueError(f"{name} has {len(actual)} elements; it must have {wanted}, {reason}")
    return actual


def plain_slice(name: str, value: Any, dtype: Accepted = None) -> DeviceSlice:
    """Check a slice, for a use of its memory to which the columns of ``VEF`` do not matter."""
    if isinstance(value, DeviceSlice):
        return _require_type(name, value, dtype)
    if not isinstance(value, DeviceVectorImpl):
        raise TypeError(f"{name} must be a DeviceSlice, not {type_name(value)}")
    return _require_type(name, value.slice(), dtype)


def vector(name: str, value: Any, dtype: Accepted = None) -> DeviceSlice:
    """Check a slice that is used as one whole column."""
    whole = plain_slice(name, value, dtype)
    settle_columns(name, whole)
    return whole


def vector_like(
    name: str, value: Any, other_name: str, other: DeviceSlice, dtype: Accepted
) -> DeviceSlice:
    """Check a vector that must be as long as ``other``."""
    return require_length(name, vector(name, value, dtype), len(other), f"as {other_name} does")


def variable(name: str, value: Any, dtype: Accepted = None) -> DeviceSlice:
    """Check a vector of one element."""
    return require_length(name, vector(name, value, dtype), 1, "as it is a variable")


def vector_chunk(name: str, value: Any, dtype: Accepted = None) -> Matrix:
    """Check a slice, or some rows of one column."""
    if not isinstance(value, DeviceSlice | DeviceVectorChunkImpl):
        raise TypeError(
            f"{name} must be a DeviceSlice or a DeviceVectorChunk, not {type_name(value)}"
        )
    return matrix_chunk(name, value, dtype)


def matrix_chunk(name: str, value: Any, dtype: Accepted = None) -> Matrix:
    """Check any view, or a slice as one column."""
    if isinstance(value, DeviceSlice):
        length = len(_require_type(name, value, dtype))
        settle_columns(name, value)
        return Matrix(value, length, 0, length, 1)
    if not isinstance(value, DeviceMatrixChunkImpl):
        raise TypeError(f"{name} must be a DeviceSlice or a view of one, not {type_name(value)}")
    # A user's subclass may answer anything.
    whole, stride = _require_type(name, value.slice(), dtype), integer("stride", value.stride())
    offset, rows = integer("offset", value.offset()), integer("rows", value.rows())
    check_geometry(name, whole, stride, offset, rows)
    return Matrix(whole, stride, offset, rows, len(whole) // stride if stride else 1)


def whole_matrix(name: str, value: Any, dtype: Accepted) -> Matrix:
    """Check a view of whole columns. Any view of an empty slice counts as one."""
    checked = matrix_chunk(name, value, dtype)
    if checked.slice and not isinstance(value, DeviceMatrixImpl):
        raise TypeError(f"{name} must be a DeviceMatrix or a slice, not {type_name(value)}")
    return checked


def require_shape(name: str, matrix: Matrix, other_name: str, other: Matrix) -> None:
    """Require that two matrices have the same numbers of rows and columns."""
    if (matrix.rows, matrix.cols) != (other.rows, other.cols):
        raise ValueError(
            f"{name} has {matrix.rows} rows and {matrix.cols} columns; it must have {other.rows}"
            f" and {other.cols}, as {other_name} does"
        )


def require_disjoint(output_name: str, output: DeviceSlice, /, **others: object) -> None:
    """Require that ``output`` overlaps none of the slices among ``others``.

    As by Rust's borrow checker, overlap is judged on whole slices, not on a view's rows.
    """
    for name, other in others.items():
        if isinstance(other, DeviceSlice) and overlap(output, other):
            raise ValueError(f"{output_name} overlaps {name}")


def require_outputs_apart(outputs: dict[str, DeviceSlice], **inputs: object) -> None:
    """Require that no output overlaps an input or another output."""
    for name, output in outputs.items():
        require_disjoint(name, output, **inputs)
        inputs[name] = output


def require_same_vector_or_disjoint(
    output_name: str, output: DeviceSlice, name: str, other: DeviceSlice
) -> None:
    """Check two vectors of one length, for an operation that also works in place."""
    if overlap(output, other) and (
        output.as_ptr() != other.as_ptr() or output.dtype is not other.dtype
    ):
        raise ValueError(f"{output_name} overlaps {name}, and is not exactly the same")


def require_same_or_disjoint(output_name: str, output: Matrix, name: str, other: Matrix) -> None:
    """Check two matrices, for an operation that also works in place."""
    if output[1:] == other[1:]:
        require_same_vector_or_disjoint(output_name, output.slice, name, other.slice)
    else:
        require_disjoint(output_name, output.slice, **{name: other.slice})


def require_same_or_interleaved(output_name: str, output: Matrix, name: str, other: Matrix) -> None:
    """Judge overlap word by word, so that the two sides may be different rows of one matrix."""
    if not overlap(output.slice, other.slice):
        return
    written, read = _as_array(output), _as_array(other)
    is_in_place = output.slice.as_ptr() == other.slice.as_ptr() and (
        len(written) == 1 or output.stride == other.stride
    )
    if not is_in_place and np.shares_memory(written, read):
        raise ValueError(f"{output_name} overlaps {name}, and is not exactly the same")


def _as_array(matrix: Matrix) -> Array:
    """Make an array at the matrix's device addresses, for NumPy to compare. It is never read."""
    whole, stride, offset, rows, cols = matrix.base_columns()
    interface = {
        "version": 3,
        "data": (whole.as_ptr(), True),
        "typestr": f"|V{whole.dtype.itemsize}",
        "shape": (cols, stride),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))[:, offset : offset + rows]
