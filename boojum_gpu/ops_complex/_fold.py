"""Folds a codeword once, as a step of FRI."""

from typing import Any, overload

from boojum_gpu._bits import log2_exact
from boojum_gpu._device.layouts import EXTENSION_TYPES, layouts_of
from boojum_gpu._device.operands import (
    Vector,
    VectorChunk,
    require_disjoint,
    vector_chunk,
)
from boojum_gpu._device.scalars import BaseValue, HostValue, base_word, scalar
from boojum_gpu._primitives import powers
from boojum_gpu.device_structures import DeviceMatrixChunkImpl
from cudart_py import StreamLike
from cudart_py.checks import U32_MAX, integer


@overload
def fold(
    coset_inverse: BaseValue,
    challenge: HostValue | Vector,
    root_offset: int,
    src: VectorChunk,
    dst: VectorChunk,
    stream: StreamLike = None,
) -> None: ...
@overload
def fold(
    coset_inverse: BaseValue,
    challenge: HostValue | Vector,
    src: VectorChunk,
    dst: VectorChunk,
    stream: StreamLike = None,
) -> None: ...
def fold(  # type: ignore[misc]
    coset_inverse: BaseValue,
    challenge: HostValue | Vector,
    root_offset: Any = 0,
    src: Any = None,
    dst: Any = None,
    stream: Any = None,
) -> None:
    """Queue one fold of the 2n rows of ``src`` into the n = 2^k of ``dst``::

        dst[i] = (a + b) + (a - b) * challenge * coset_inverse * ω_30 ** -rev_29(root_offset + i)

    where a and b are ``src[2i]`` and ``src[2i + 1]``. Nothing is halved. Both sides hold extension
    values in either layout, and ``challenge`` is a host value or an extension variable. Over a
    field whose largest domain has 2^k points, k and k - 1 stand for 30 and 29.

    ``root_offset`` is the place of ``dst[0]`` in the whole folded codeword. It may be left out, as
    in boojum-cuda 0.150, and is then 0.
    """
    if isinstance(root_offset, DeviceMatrixChunkImpl):
        if src is None:  # dst and stream came by name
            src = root_offset
        elif dst is None or stream is None:
            src, dst, stream = root_offset, src, stream if dst is None else dst
        else:
            raise TypeError("root_offset must be an integer, not a slice")
        root_offset = 0
    source = vector_chunk("src", src, EXTENSION_TYPES)
    shift_inverse = base_word("coset_inverse", coset_inverse, source.field)
    factor = scalar("challenge", challenge, source.slice.dtype)
    offset = integer("root_offset", root_offset, 0, U32_MAX)
    target = vector_chunk("dst", dst, layouts_of(source.slice.dtype))
    if source.rows != 2 * target.rows:
        raise ValueError(f"src has {source.rows} rows; it must have twice the {target.rows} of dst")
    if target.rows:
        log2_exact("the number of rows of dst", target.rows, source.field.TWO_ADICITY - 1)
    require_disjoint("dst", target.slice, src=source.slice, challenge=factor)
    powers.fold(shift_inverse, factor, source, target, stream, offset)
