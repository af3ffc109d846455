"""The sum or product of a vector, or of each column of a matrix. That of no elements is 0 or 1.

The types are each field's three, and those added with ``Reduce.register``. The
input and the result may have different extension layouts.
"""

from enum import Enum
from typing import Any, ClassVar

from boojum_gpu._device.cpp_types import OWN_TYPES, ArithmeticRegistry
from boojum_gpu._device.layouts import FIELD_TYPES
from boojum_gpu._device.operands import (
    Matrix,
    MatrixChunk,
    Vector,
    VectorChunk,
    matrix_chunk,
    require_disjoint,
    require_length,
    variable,
    vector,
    vector_chunk,
)
from boojum_gpu._device.scratch import Scratch, take_scratch, temp_storage_bytes
from boojum_gpu._primitives.reduce import reduce_columns, scratch_bytes
from boojum_gpu.ops_cub._layouts import require_same_values
from cudart_py import DeviceSlice, StreamLike
from cudart_py.checks import I32_MAX, instance, integer
from cudart_py.library import as_element

__all__ = [
    "Reduce",
    "ReduceOperation",
    "batch_reduce",
    "get_batch_reduce_temp_storage_bytes",
    "get_reduce_temp_storage_bytes",
    "reduce",
]


class ReduceOperation(Enum):
    """The operation with which a reduction combines elements."""

    Sum = 0
    Product = 1


class Reduce(ArithmeticRegistry):
    """The types that can be reduced. Their sum and product must be associative, and commute."""

    _impls: ClassVar = {dtype: OWN_TYPES[dtype] for dtype in FIELD_TYPES}


def get_reduce_temp_storage_bytes(dtype: Any, operation: ReduceOperation, num_items: int) -> int:
    """Return the bytes of scratch for ``reduce``."""
    return get_batch_reduce_temp_storage_bytes(dtype, operation, 1, num_items)


def get_batch_reduce_temp_storage_bytes(
    dtype: Any, operation: ReduceOperation, batch_size: int, num_items: int
) -> int:
    """Return the bytes of scratch for ``batch_size`` columns of ``num_items`` rows."""
    Reduce._impl_for(dtype)
    instance("operation", operation, ReduceOperation)
    columns, rows = integer("batch_size", batch_size, 0, I32_MAX), integer("num_items", num_items)
    return temp_storage_bytes(scratch_bytes(as_element(dtype), columns, rows))


def reduce(
    operation: ReduceOperation,
    d_temp_storage: Scratch,
    d_in: VectorChunk,
    d_out: Vector,
    stream: StreamLike = None,
) -> None:
    """Queue the reduction of the vector chunk ``d_in`` into the variable ``d_out``."""
    src = vector_chunk("d_in", d_in)
    _reduce(operation, d_temp_storage, src, variable("d_out", d_out), stream)


def batch_reduce(
    operation: ReduceOperation,
    d_temp_storage: Scratch,
    d_in: MatrixChunk,
    d_out: Vector,
    stream: StreamLike = None,
) -> None:
    """Queue the reduction of each column c of the matrix chunk ``d_in`` into ``d_out[c]``."""
    src = matrix_chunk("d_in", d_in)
    dst = vector("d_out", d_out)
    require_length("d_out", dst, src.cols, "one for each column of d_in")
    _reduce(operation, d_temp_storage, src, dst, stream)


def _reduce(
    operation: ReduceOperation, given: Scratch, src: Matrix, dst: DeviceSlice, stream: StreamLike
) -> None:
    require_same_values("d_out", dst, src.slice)
    cpp_type = Reduce._impl_for(dst.dtype)
    product = instance("operation", operation, ReduceOperation) is ReduceOperation.Product
    require_disjoint("d_out", dst, d_in=src.slice)
    scratch = None
    if src.cols and src.rows:
        needed = scratch_bytes(dst.dtype, src.cols, src.rows)
        scratch = take_scratch("d_temp_storage", given, needed, stream, d_in=src.slice, d_out=dst)
    user_type = cpp_type if cpp_type.source else None
    reduce_columns(src, dst, stream, product=product, scratch=scratch, user_type=user_type)
