"""Defines the operations as classes. Their bases are the registries of element types."""

from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

from boojum_gpu._device.cpp_types import OWN_TYPES, CppType, DeviceType
from boojum_gpu._device.layouts import FIELD_TYPES, vectorized
from boojum_gpu._device.operands import (
    Matrix,
    MatrixChunk,
    matrix_chunk,
    require_same_or_disjoint,
)
from boojum_gpu._device.registry import Registry, as_key, key_name
from boojum_gpu._device.scalars import HostValue, host_bytes, is_host_value
from boojum_gpu._device.views import (
    MutPtrAndStrideWrappingMatrix,
    PtrAndStrideWrappingMatrix,
    unwrapped,
)
from boojum_gpu._primitives import elementwise
from boojum_gpu._primitives.elementwise import (
    NO_PARAM,
    Constant,
    Operation,
    Param,
    Signature,
    all_vectorized,
    field_signatures,
    signature_of,
)
from boojum_gpu.fields import Field, Goldilocks, common_field, field_of
from cudart_py import StreamLike, u32, u64
from cudart_py.checks import U32_MAX, integer

Input: TypeAlias = MatrixChunk | HostValue
_In = PtrAndStrideWrappingMatrix
_Out = MutPtrAndStrideWrappingMatrix
_PLAIN_TYPES = u32, u64, *FIELD_TYPES


def _checked_inputs(
    names: Sequence[str], inputs: Sequence[Input], result: MatrixChunk
) -> list[Any]:
    """Return the sources, and then the target. An integer is of the other operands' field."""
    operands = [
        x if is_host_value(x) else matrix_chunk(n, x) for n, x in zip(names, inputs, strict=False)
    ]
    operands.append(matrix_chunk(names[-1], result))
    types = (x.slice.dtype if isinstance(x, Matrix) else x for x in operands)
    field = common_field(dict(zip(names, types, strict=True))) or Goldilocks
    return [
        x if isinstance(x, Matrix) else _constant(n, x, field)
        for n, x in zip(names, operands, strict=True)
    ]


def _constant(name: str, value: Any, field: Field) -> Constant:
    dtype = vectorized(type(value)) if field_of(value) else field
    return Constant(dtype, host_bytes(name, value, dtype))


def _require_repeats(name: str, source: Matrix, result_name: str, target: Matrix) -> None:
    if not source.rows * source.cols or target.rows % source.rows or target.cols % source.cols:
        raise ValueError(
            f"{name} has {source.rows} rows and {source.cols} columns; they must divide"
            f" the {target.rows} and {target.cols} of {result_name}"
        )


class _Elementwise(Registry):
    """Checks and launches an operation. A user's type has its ``CppType`` in ``_impls``."""

    _INPUTS: ClassVar[int] = 1
    _operation: ClassVar[Operation | None] = None

    @classmethod
    def _key(cls, signature: Signature) -> Any:
        """Return the key in ``_impls``, or None if the types do not go together."""
        if cls._INPUTS > 1:
            return signature if signature in cls._impls else all_vectorized(signature)
        return signature[-1] if len(set(all_vectorized(signature))) == 1 else None

    @classmethod
    def _run(
        cls,
        names: Sequence[str],
        inputs: Sequence[Input],
        result: MatrixChunk,
        stream: StreamLike,
        param: Param = NO_PARAM,
    ) -> None:
        """Check and launch. ``names`` are those of the inputs, and then that of the result."""
        operation = cls._operation
        if operation is None:
            raise TypeError(f"{cls.__name__} is no operation: call one such as Add or Neg")
        if operation.known.launch(inputs, result, stream, param):
            return
        *sources, target = _checked_inputs(names, inputs, result)
        signature = signature_of(sources, target)
        key = cls._key(signature)
        if key not in cls._impls:
            found = ", ".join(f"{n} of {t.name}" for n, t in zip(names, signature, strict=True))
            fields = {None, *map(field_of, signature)}
            keys = (
                k for k in cls._impls if field_of(k[-1] if isinstance(k, tuple) else k) in fields
            )
            known = ", ".join(map(key_name, keys if len(fields) > 1 else cls._impls))
            raise TypeError(f"{cls.__name__} is not implemented for {found}; only for {known}")
        for name, source in zip(names, sources, strict=False):
            if isinstance(source, Matrix) and target.rows * target.cols:
                _require_repeats(name, source, names[-1], target)
                require_same_or_disjoint(names[-1], target, name, source)
        operation.launch(sources, target, stream, param, cls._impls[key])


class SetByVal(Registry):
    """Lists the types that ``set_by_val`` can fill."""

    _impls: ClassVar = {dtype: dtype for dtype in _PLAIN_TYPES}


class SetByRef(_Elementwise):
    """Lists the types that ``set_by_ref`` can copy."""

    _impls: ClassVar = dict.fromkeys(_PLAIN_TYPES)
    _operation = elementwise.COPY


def _unwrapped(**wrappers: object) -> list[Any]:
    return [unwrapped(name, wrapper) for name, wrapper in wrappers.items()]


class _Arithmetic(_Elementwise):
    @classmethod
    def register(cls, dtype: Any, impl: DeviceType) -> None:
        """Add a type of your own to all operations of this base, or replace an earlier ``impl``.

        For a mix of types, ``dtype`` is a tuple of the inputs' and the result's, in which all but
        yours are built in. ``impl`` needs the operators of only the operations that get used.
        """
        given, count = as_key(dtype), cls._INPUTS + 1
        signature = given if isinstance(given, tuple) else (given,) * count
        key = signature if cls._INPUTS > 1 else cls._key(signature)
        new_types = set(signature).difference(OWN_TYPES)
        if key is None or len(signature) != count or len(new_types) != 1:
            mix = f", or a tuple of {count} with one such type" if cls._INPUTS > 1 else ""
            raise ValueError(
                f"dtype is {key_name(given)}; it must be one type that is not built in{mix}"
            )
        common_field({f"type {i} of dtype": t for i, t in enumerate(signature)})
        cls._impls[key] = CppType.of(new_types.pop(), impl)
        Operation.forget(signature)


class UnaryOp(_Arithmetic):
    """This is the base of the operations with one input. Its methods do as the functions."""

    _impls: ClassVar = dict.fromkeys(FIELD_TYPES)

    @classmethod
    def launch(cls, values: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
        cls._run(("values", "result"), (values,), result, stream)

    @classmethod
    def launch_in_place(cls, values: MatrixChunk, stream: StreamLike = None) -> None:
        cls._run(("values", "values"), (values,), values, stream)

    @classmethod
    def launch_op(cls, values: _In, result: _Out, stream: StreamLike = None) -> None:
        source, target = _unwrapped(values=values, result=result)
        cls.launch(source, target, stream)


class ParametrizedOp(_Arithmetic):
    """This is the base of the operations with one input and a ``u32``."""

    _impls: ClassVar = dict.fromkeys(FIELD_TYPES)

    @classmethod
    def launch(
        cls, values: Input, param: int, result: MatrixChunk, stream: StreamLike = None
    ) -> None:
        number = integer("param", param, 0, U32_MAX)
        cls._run(("values", "result"), (values,), result, stream, (number, 0))

    @classmethod
    def launch_in_place(cls, values: MatrixChunk, param: int, stream: StreamLike = None) -> None:
        cls.launch(values, param, values, stream)

    @classmethod
    def launch_op(cls, values: _In, param: int, result: _Out, stream: StreamLike = None) -> None:
        source, target = _unwrapped(values=values, result=result)
        cls.launch(source, param, target, stream)


class BinaryOp(_Arithmetic):
    """This is the base of the operations with two inputs.

    Its types are tuples (x, y, result), in which a vectorized type stands for both layouts.
    """

    _INPUTS = 2
    _impls: ClassVar = dict.fromkeys(field_signatures(2))

    @classmethod
    def launch(cls, x: Input, y: Input, result: MatrixChunk, stream: StreamLike = None) -> None:
        cls._run(("x", "y", "result"), (x, y), result, stream)

    @classmethod
    def launch_into_x(cls, x: MatrixChunk, y: Input, stream: StreamLike = None) -> None:
        cls._run(("x", "y", "the result x"), (x, y), x, stream)

    @classmethod
    def launch_into_y(cls, x: Input, y: MatrixChunk, stream: StreamLike = None) -> None:
        cls._run(("x", "y", "the result y"), (x, y), y, stream)

    @classmethod
    def launch_op(cls, x: _In, y: _In, result: _Out, stream: StreamLike = None) -> None:
        *inputs, target = _unwrapped(x=x, y=y, result=result)
        cls._run(("x", "y", "result"), inputs, target, stream)


class TernaryOp(_Arithmetic):
    """This is the base of the operations with three inputs.

    Its types are tuples (x, y, z, result), in which a vectorized type stands for both layouts.
    """

    _INPUTS = 3
    _impls: ClassVar = dict.fromkeys(field_signatures(3))

    @classmethod
    def launch(
        cls,
        x: Input,
        y: Input,
        z: Input,
        result: MatrixChunk,
        stream: StreamLike = None,
    ) -> None:
        cls._run(("x", "y", "z", "result"), (x, y, z), result, stream)

    @classmethod
    def launch_into_x(cls, x: MatrixChunk, y: Input, z: Input, stream: StreamLike = None) -> None:
        cls._run(("x", "y", "z", "the result x"), (x, y, z), x, stream)

    @classmethod
    def launch_into_y(cls, x: Input, y: MatrixChunk, z: Input, stream: StreamLike = None) -> None:
        cls._run(("x", "y", "z", "the result y"), (x, y, z), y, stream)

    @classmethod
    def launch_into_z(cls, x: Input, y: Input, z: MatrixChunk, stream: StreamLike = None) -> None:
        cls._run(("x", "y", "z", "the result z"), (x, y, z), z, stream)

    @classmethod
    def launch_op(cls, x: _In, y: _In, z: _In, result: _Out, stream: StreamLike = None) -> None:
        *inputs, target = _unwrapped(x=x, y=y, z=z, result=result)
        cls._run(("x", "y", "z", "result"), inputs, target, stream)


class Dbl(UnaryOp):
    """Computes ``2 * x``."""

    _operation = elementwise.DOUBLE


class Inv(UnaryOp):
    """Computes ``1 / x``, and 0 for 0."""

    _operation = elementwise.INVERT


class Neg(UnaryOp):
    """Computes ``-x``."""

    _operation = elementwise.NEGATE


class Sqr(UnaryOp):
    """Computes ``x * x``."""

    _operation = elementwise.SQUARE


class Pow(ParametrizedOp):
    """Computes ``x ** param``."""

    _operation = elementwise.POW


class Shl(ParametrizedOp):
    """Shifts each raw word left."""

    _operation = elementwise.SHIFT_LEFT


class Shr(ParametrizedOp):
    """Shifts each raw word right."""

    _operation = elementwise.SHIFT_RIGHT


class Add(BinaryOp):
    """Computes ``x + y``."""

    _operation = elementwise.ADD


class Mul(BinaryOp):
    """Computes ``x * y``."""

    _operation = elementwise.MULTIPLY


class Sub(BinaryOp):
    """Computes ``x - y``."""

    _operation = elementwise.SUBTRACT


class MulAdd(TernaryOp):
    """Computes ``x * y + z``."""

    _operation = elementwise.MULTIPLY_ADD


class MulSub(TernaryOp):
    """Computes ``x * y - z``."""

    _operation = elementwise.MULTIPLY_SUBTRACT
