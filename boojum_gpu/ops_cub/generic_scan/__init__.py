"""The five interfaces of CUB's ``DeviceScan``, for any element type and operator.

``d_in`` and ``d_out`` are vectors of one length. ``d_out`` may be exactly ``d_in``. Scratch comes
from a pool in stream order, so calls on different streams may overlap, and none waits.

``init`` is a host value, or a ``DeviceVariable`` that is read when the scan's turn comes. A
variable or a NumPy scalar has its own type, and any other value takes ``d_out``'s.

As in CUB, all combining is done in the C++ result type of ``op(init, x)``, or of ``op(x, x)``
without ``init``, and each result is cast to ``d_out``'s type. So sums of integers below 32 bits run
in ``i32``, and a ``u32`` to ``u64`` sum wraps at 2^32 unless ``init`` is a ``u64``. Integers wrap,
signed ones too. Types may differ only among ``u8`` to ``i64``, ``f32`` and ``f64``.

The grouping is unspecified, so float results may differ from a serial loop's, and from run to run.
"""

from typing import Any

from boojum_gpu._operands import Vector
from boojum_gpu.ops_cub.generic_scan._elements import bfloat16, half, uchar3, ulonglong4
from boojum_gpu.ops_cub.generic_scan._launch import NO_INIT, ZERO, launch
from boojum_gpu.ops_cub.generic_scan._operators import BuiltInOp as _BuiltInOp
from boojum_gpu.ops_cub.generic_scan._operators import CustomOp
from cudart_py import StreamLike

__all__ = [
    "CustomOp",
    "bfloat16",
    "exclusive_scan",
    "exclusive_sum",
    "half",
    "inclusive_scan",
    "inclusive_scan_init",
    "inclusive_sum",
    "maximum",
    "minimum",
    "multiplies",
    "plus",
    "uchar3",
    "ulonglong4",
]

plus, multiplies = _BuiltInOp.plus, _BuiltInOp.multiplies
minimum, maximum = _BuiltInOp.minimum, _BuiltInOp.maximum


def inclusive_sum(d_in: Vector, d_out: Vector, stream: StreamLike = None) -> None:
    """Queue ``d_out[i] = x[0] + ... + x[i]``."""
    launch(d_in, d_out, plus, NO_INIT, True, stream)


def exclusive_sum(d_in: Vector, d_out: Vector, stream: StreamLike = None) -> None:
    """Queue ``d_out[i] = 0 + x[0] + ... + x[i-1]``, where 0 is of the input's type."""
    launch(d_in, d_out, plus, ZERO, False, stream)


def inclusive_scan(
    d_in: Vector, d_out: Vector, op: _BuiltInOp | CustomOp, stream: StreamLike = None
) -> None:
    """Queue ``d_out[i] = x[0] op ... op x[i]``. The operator needs no identity."""
    launch(d_in, d_out, op, NO_INIT, True, stream)


def inclusive_scan_init(
    d_in: Vector, d_out: Vector, op: _BuiltInOp | CustomOp, init: Any, stream: StreamLike = None
) -> None:
    """Queue ``d_out[i] = init op x[0] op ... op x[i]``."""
    launch(d_in, d_out, op, init, True, stream)


def exclusive_scan(
    d_in: Vector, d_out: Vector, op: _BuiltInOp | CustomOp, init: Any, stream: StreamLike = None
) -> None:
    """Queue ``d_out[i] = init op x[0] op ... op x[i-1]``."""
    launch(d_in, d_out, op, init, False, stream)
