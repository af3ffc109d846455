"""Converts between the two layouts of an extension field."""

from itertools import permutations
from typing import ClassVar

from boojum_gpu._device.layouts import layouts_of
from boojum_gpu._device.operands import MatrixChunk, matrix_chunk, require_disjoint, require_shape
from boojum_gpu._device.registry import Registry
from boojum_gpu._primitives.elementwise import copy
from boojum_gpu.fields import FIELDS, ExtensionField, VectorizedExtensionField
from cudart_py import StreamLike

__all__ = ["Convert", "ExtensionField", "VectorizedExtensionField", "convert"]


class Convert(Registry):
    """Lists the types that ``convert`` takes as its source."""

    _impls: ClassVar = {
        a: b for f in FIELDS for a, b in permutations(layouts_of(f.Extension)[::-1])
    }


def convert(src: MatrixChunk, dst: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``dst[r, c] = src[r, c]`` from one layout of an extension to the other, unreduced.

    The matrix chunks have one shape, and must not overlap.
    """
    source = matrix_chunk("src", src)
    target = matrix_chunk("dst", dst, Convert._impl_for(source.slice.dtype))
    require_shape("dst", target, "src", source)
    require_disjoint("dst", target.slice, src=source.slice)
    copy(source, target, stream)
