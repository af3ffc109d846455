"""Inverts a vector by Montgomery's trick, with the same kernel as ``ops_simple.inv``."""

from typing import Any, ClassVar

from boojum_gpu._device.layouts import FIELD_TYPES, is_vectorized, layouts_of
from boojum_gpu._device.operands import (
    Matrix,
    Vector,
    require_same_or_interleaved,
    require_same_vector_or_disjoint,
    vector,
    vector_like,
)
from boojum_gpu._device.registry import Registry
from boojum_gpu._primitives.elementwise import INVERT, NO_PARAM
from boojum_gpu.device_structures import MutPtrAndStride, PtrAndStride
from cudart_py import DeviceSlice, StreamLike
from cudart_py.checks import instance, integer


class BatchInv(Registry):
    """Lists the types that ``batch_inv`` can invert."""

    _impls: ClassVar = {dtype: dtype for dtype in FIELD_TYPES}


def batch_inv(src: Vector, dst: Vector, stream: StreamLike = None) -> None:
    """Queue ``dst[i] = 1 / src[i]`` in any field. ``dst`` may be exactly ``src``.

    A zero gives 0, and disturbs no other element.
    """
    source = vector("src", src)
    target = vector_like("dst", dst, "src", source, layouts_of(BatchInv._impl_for(source.dtype)))
    require_same_vector_or_disjoint("dst", target, "src", source)
    if not INVERT.known.launch((source,), target, stream, NO_PARAM):
        INVERT.launch([Matrix.column(source)], Matrix.column(target), stream)


def batch_inv_in_place(values: Vector, stream: StreamLike = None) -> None:
    """Do as ``batch_inv``, with the results in place of the inputs."""
    data = vector("values", values)
    batch_inv(data, data, stream)


def launch_batch_inv(
    dtype: Any, src: PtrAndStride, dst: MutPtrAndStride, count: int, stream: StreamLike = None
) -> None:
    """Do as ``batch_inv``, on ``count`` elements for whose memory the caller vouches.

    The coefficients of a vectorized type lie one stride apart. Overlap is judged word by word.
    """
    element, rows = BatchInv._impl_for(dtype), integer("count", count)

    def side(name: str, given: PtrAndStride) -> Matrix:
        instance(name, given, PtrAndStride)
        stride = (
            integer(f"the stride of {name}", given.stride, rows) if is_vectorized(element) else rows
        )
        return Matrix(DeviceSlice.from_raw_parts(element, given.ptr, stride), stride, 0, rows, 1)

    source, target = side("src", src), side("dst", dst)
    require_same_or_interleaved("dst", target, "src", source)
    INVERT.launch([source], target, stream)
