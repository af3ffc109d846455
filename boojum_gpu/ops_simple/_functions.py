"""Defines the operations as functions."""

from boojum_gpu._device.operands import MatrixChunk, Vector, matrix_chunk, plain_slice
from boojum_gpu._device.scalars import HostValue
from boojum_gpu._primitives.elementwise import ADD, MULTIPLY, NO_PARAM, SUBTRACT, fill
from boojum_gpu.ops_simple._traits import (
    Add,
    Dbl,
    Input,
    Inv,
    Mul,
    MulAdd,
    MulSub,
    Neg,
    Pow,
    SetByRef,
    SetByVal,
    Shl,
    Shr,
    Sqr,
    Sub,
)
from cudart_py import StreamLike, memory_set_async, u8


def set_to_zero(result: Vector, stream: StreamLike = None) -> None:
    """Queue ``result = 0`` on a vector of any type, by clearing every byte."""
    memory_set_async(plain_slice("result", result).transmute(u8), 0, stream)


def set_by_val(value: HostValue, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = value`` for a host value, on ``u32``, ``u64`` or any field."""
    fill(value, matrix_chunk("result", result, SetByVal.supported_types()), stream)


def set_by_ref(values: MatrixChunk, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = values`` unreduced, on ``u32``, ``u64`` or any field."""
    SetByRef._run(("values", "result"), (values,), result, stream)


def dbl(values: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = 2 * values``."""
    Dbl.launch(values, result, stream)


def dbl_in_place(values: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``values = 2 * values``."""
    Dbl.launch_in_place(values, stream)


def inv(values: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = 1 / values``, and 0 for 0."""
    Inv.launch(values, result, stream)


def inv_in_place(values: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``values = 1 / values``, and 0 for 0."""
    Inv.launch_in_place(values, stream)


def neg(values: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = -values``."""
    Neg.launch(values, result, stream)


def neg_in_place(values: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``values = -values``."""
    Neg.launch_in_place(values, stream)


def sqr(values: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = values * values``."""
    Sqr.launch(values, result, stream)


def sqr_in_place(values: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``values = values * values``."""
    Sqr.launch_in_place(values, stream)


def pow(values: Input, param: int, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = values ** param`` for a ``u32`` exponent. 0 to the 0 is 1."""
    Pow.launch(values, param, result, stream)


def pow_in_place(values: MatrixChunk, param: int, stream: StreamLike = None) -> None:
    """Queue ``values = values ** param`` for a ``u32`` exponent. 0 to the 0 is 1."""
    Pow.launch_in_place(values, param, stream)


def shl(values: Input, param: int, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = values << param`` on each raw word, within its bits: no field operation."""
    Shl.launch(values, param, result, stream)


def shl_in_place(values: MatrixChunk, param: int, stream: StreamLike = None) -> None:
    """Queue ``values = values << param`` on each raw word, within its bits: no field operation."""
    Shl.launch_in_place(values, param, stream)


def shr(values: Input, param: int, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = values >> param`` on each raw word: no field operation."""
    Shr.launch(values, param, result, stream)


def shr_in_place(values: MatrixChunk, param: int, stream: StreamLike = None) -> None:
    """Queue ``values = values >> param`` on each raw word: no field operation."""
    Shr.launch_in_place(values, param, stream)


def add(x: Input, y: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = x + y``."""
    # The commonest operations skip the class method, to save host time.
    if not ADD.known.launch((x, y), result, stream, NO_PARAM):
        Add.launch(x, y, result, stream)


def add_into_x(x: MatrixChunk, y: Input, stream: StreamLike = None) -> None:
    """Queue ``x = x + y``."""
    Add.launch_into_x(x, y, stream)


def add_into_y(x: Input, y: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``y = x + y``."""
    Add.launch_into_y(x, y, stream)


def mul(x: Input, y: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = x * y``."""
    if not MULTIPLY.known.launch((x, y), result, stream, NO_PARAM):
        Mul.launch(x, y, result, stream)


def mul_into_x(x: MatrixChunk, y: Input, stream: StreamLike = None) -> None:
    """Queue ``x = x * y``."""
    Mul.launch_into_x(x, y, stream)


def mul_into_y(x: Input, y: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``y = x * y``."""
    Mul.launch_into_y(x, y, stream)


def sub(x: Input, y: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = x - y``."""
    if not SUBTRACT.known.launch((x, y), result, stream, NO_PARAM):
        Sub.launch(x, y, result, stream)


def sub_into_x(x: MatrixChunk, y: Input, stream: StreamLike = None) -> None:
    """Queue ``x = x - y``."""
    Sub.launch_into_x(x, y, stream)


def sub_into_y(x: Input, y: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``y = x - y``."""
    Sub.launch_into_y(x, y, stream)


def mul_add(x: Input, y: Input, z: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = x * y + z``."""
    MulAdd.launch(x, y, z, result, stream)


def mul_add_into_x(x: MatrixChunk, y: Input, z: Input, stream: StreamLike = None) -> None:
    """Queue ``x = x * y + z``."""
    MulAdd.launch_into_x(x, y, z, stream)


def mul_add_into_y(x: Input, y: MatrixChunk, z: Input, stream: StreamLike = None) -> None:
    """Queue ``y = x * y + z``."""
    MulAdd.launch_into_y(x, y, z, stream)


def mul_add_into_z(x: Input, y: Input, z: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``z = x * y + z``."""
    MulAdd.launch_into_z(x, y, z, stream)


def mul_sub(x: Input, y: Input, z: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``result = x * y - z``."""
    MulSub.launch(x, y, z, result, stream)


def mul_sub_into_x(x: MatrixChunk, y: Input, z: Input, stream: StreamLike = None) -> None:
    """Queue ``x = x * y - z``."""
    MulSub.launch_into_x(x, y, z, stream)


def mul_sub_into_y(x: Input, y: MatrixChunk, z: Input, stream: StreamLike = None) -> None:
    """Queue ``y = x * y - z``."""
    MulSub.launch_into_y(x, y, z, stream)


def mul_sub_into_z(x: Input, y: Input, z: MatrixChunk, stream: StreamLike = None) -> None:
    """Queue ``z = x * y - z``."""
    MulSub.launch_into_z(x, y, z, stream)
