"""Checks the arguments of a generic scan, and finds the types in which it runs."""

from functools import cache
from typing import Any

import numpy as np

from boojum_gpu._device.cpp_types import require_tile_element
from boojum_gpu._device.layouts import interleaved, is_vectorized
from boojum_gpu._device.operands import (
    Vector,
    require_disjoint,
    require_same_vector_or_disjoint,
    variable,
    vector,
    vector_like,
)
from boojum_gpu._primitives.scan_generic import GenericScan, Init, scan_vector
from boojum_gpu.fields import common_field
from boojum_gpu.ops_cub.device_scan import Scan
from boojum_gpu.ops_cub.generic_scan._operators import BuiltInOp, CustomOp
from boojum_gpu.ops_cub.generic_scan._source import number_name, operation_source
from cudart_py import DeviceSlice, StreamLike, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
from cudart_py.checks import type_name
from cudart_py.library import Element

NO_INIT, ZERO = object(), object()
_SCALARS: tuple[Element, ...] = (i8, u8, i16, u16, i32, u32, i64, u64, f32, f64)


def _require_holds(dst: Element, name: str, dtype: Element) -> None:
    """Refuse an output type ``dst`` that lacks some value of the argument's type."""
    if dtype is dst:
        return
    common_field({name: dtype, "d_out": dst})
    if dtype not in _SCALARS or dst not in _SCALARS:
        raise TypeError(
            f"{name} holds {dtype.name} and d_out {dst.name}; types may differ only among u8 to"
            " i64, f32 and f64"
        )
    if not np.can_cast(dtype.numpy_dtype, dst.numpy_dtype):
        raise TypeError(
            f"{name} holds {dtype.name}, and d_out {dst.name}, which lacks some of its values:"
            f" use a d_out of {dtype.name}, or of a type that holds every {dtype.name}"
        )


def _checked_init(init: Any, dst: Element) -> tuple[Element, Init]:
    """Return the initial value's type, and the value. A vectorized variable is a whole element."""
    if init is NO_INIT or init is ZERO:
        return dst, Init(bytes(dst.itemsize), exists=init is ZERO)
    if isinstance(init, DeviceSlice):
        dtype = interleaved(variable("init", init).dtype)
        return dtype, Init(bytes(dtype.itemsize), init)
    dtype = f64 if dst is f32 and isinstance(init, np.float64) else dst
    try:
        return dtype, Init(dtype.pack(init))
    except (TypeError, ValueError) as error:
        raise type(error)(f"init: {error}") from None


def _cpp_name(dtype: Element, accumulator: Element) -> str:
    if dtype is accumulator:
        return "Accumulator"
    return "VEF" if is_vectorized(dtype) else number_name(dtype.numpy_dtype)


@cache
def _translate(
    op: BuiltInOp | CustomOp, types: tuple[Any, ...], accumulator: Any, impl: object
) -> GenericScan:
    """``types`` are the input's, the output's and init's. ``impl`` only keys the cache."""
    src, dst, init = (_cpp_name(dtype, accumulator) for dtype in types)
    return GenericScan(operation_source(op, accumulator), (src, dst, init), accumulator.itemsize)


def checked_scan(
    d_in: Vector,
    d_out: Vector,
    op: BuiltInOp | CustomOp,
    init: Any,
    inclusive: bool,
    stream: StreamLike,
) -> None:
    """Check the arguments and enqueue the scan. ``init`` may also be ``NO_INIT`` or ``ZERO``."""
    src = vector("d_in", d_in)
    dst = vector_like("d_out", d_out, "d_in", src, None)
    require_same_vector_or_disjoint("d_out", dst, "d_in", src)
    if not isinstance(op, BuiltInOp | CustomOp):
        raise TypeError(
            f"op must be plus, multiplies, minimum, maximum or a CustomOp, not {type_name(op)}"
        )
    result_type = interleaved(dst.dtype)
    _require_holds(result_type, "d_in", require_tile_element(interleaved(src.dtype)))
    init_type, start = _checked_init(init, result_type)
    # An f64 init is the way to ask for f32 results that are rounded only once.
    accumulator: Any = f64 if result_type is f32 and init_type is f64 else result_type
    _require_holds(accumulator, "init", init_type)
    if start.variable:
        require_disjoint("d_out", dst, init=start.variable)
    types: Any = src.dtype, dst.dtype, init_type
    scan = _translate(op, types, accumulator, Scan._impls.get(accumulator))
    scan_vector(scan, src, dst, start, stream, inclusive=inclusive)
