"""Computes with a power for each element.

Each vector holds base values, or extension values in either layout.
"""

from typing import ClassVar

from boojum_gpu._device.layouts import FIELD_TYPES, field_for, layouts_of, log_size
from boojum_gpu._device.operands import (
    Vector,
    require_disjoint,
    require_same_vector_or_disjoint,
    variable,
    vector,
    vector_like,
)
from boojum_gpu._device.registry import Registry
from boojum_gpu._device.scalars import HostValue, Scalar, host_value_of
from boojum_gpu._primitives.powers import Exponents, multiply_by_powers, root_power, write_powers
from boojum_gpu.fields import Field
from cudart_py import DeviceSlice, StreamLike
from cudart_py.checks import U32_MAX, boolean, integer


class GetPowersByVal(Registry):
    """Lists the types that ``get_powers_by_val`` can fill."""

    _impls: ClassVar = {dtype: dtype for dtype in FIELD_TYPES}


class GetPowersByRef(Registry):
    """Lists the types that ``get_powers_by_ref`` can fill."""

    _impls: ClassVar = {dtype: dtype for dtype in FIELD_TYPES}


def _domain_exponents(field: Field, log_degree: int, offset: int, bit_reverse: bool) -> Exponents:
    bits = log_size(field, "log_degree", log_degree)
    return Exponents(
        integer("offset", offset, 0, U32_MAX), bits, boolean("bit_reverse", bit_reverse)
    )


def _sign(inverse: bool) -> int:
    return -1 if boolean("inverse", inverse) else 1


def get_powers_of_w(
    log_degree: int,
    offset: int,
    inverse: bool,
    bit_reverse: bool,
    result: Vector,
    stream: StreamLike = None,
) -> None:
    """Queue ``result[i] = ω ** e``, or ``ω ** -e`` if ``inverse``, for ω of order 2^log_degree.

    e is ``(offset + i) % 2**log_degree``, with those bits reversed if ``bit_reverse``.
    """
    field = field_for((target := vector("result", result, FIELD_TYPES)).dtype)
    exponents = _domain_exponents(field, log_degree, offset, bit_reverse)
    write_powers(root_power(field, exponents.bits, _sign(inverse)), exponents, target, stream)


def get_powers_of_g(
    log_degree: int,
    offset: int,
    inverse: bool,
    bit_reverse: bool,
    result: Vector,
    stream: StreamLike = None,
) -> None:
    """Do as ``get_powers_of_w``, with ``7 ** 2**(30 - log_degree)`` in place of ω.

    So only a ``log_degree`` of 30 gives the plain powers of 7. Over another field, its
    ``GENERATOR`` and ``MAX_LOG_SIZE`` stand for 7 and 30.
    """
    field = field_for((target := vector("result", result, FIELD_TYPES)).dtype)
    exponents = _domain_exponents(field, log_degree, offset, bit_reverse)
    base = pow(field.GENERATOR, _sign(inverse) << field.MAX_LOG_SIZE - exponents.bits, field.ORDER)
    write_powers(base, exponents, target, stream)


def get_powers_by_val(
    base: HostValue, offset: int, bit_reverse: bool, result: Vector, stream: StreamLike = None
) -> None:
    """Queue ``result[i] = base ** (offset + e)`` for a host value.

    e is i, or with ``bit_reverse`` i reversed over 32 bits, whatever the length. 0 to the 0 is 1.
    """
    target = vector("result", result)
    words = host_value_of("base", base, GetPowersByVal._impl_for(target.dtype))
    _write_from_offset(words, offset, bit_reverse, target, stream)


def get_powers_by_ref(
    base: Vector, offset: int, bit_reverse: bool, result: Vector, stream: StreamLike = None
) -> None:
    """Do as ``get_powers_by_val``, with the base in a variable of the result's field."""
    target = vector("result", result)
    source = variable("base", base, layouts_of(GetPowersByRef._impl_for(target.dtype)))
    require_disjoint("result", target, base=source)
    _write_from_offset(source, offset, bit_reverse, target, stream)


def _write_from_offset(
    base: Scalar,
    offset: int,
    bit_reverse: bool,
    target: DeviceSlice,
    stream: StreamLike,
) -> None:
    count = integer("the length of result", len(target), 0, 2**32)
    is_reversed = boolean("bit_reverse", bit_reverse)
    exponents = Exponents(0, 32 if is_reversed else max(count - 1, 0).bit_length(), is_reversed)
    write_powers(base, exponents, target, stream, integer("offset", offset, 0, U32_MAX))


def omega_shift(
    src: Vector,
    log_degree: int,
    offset: int,
    inverse: bool,
    shift: int,
    dst: Vector,
    stream: StreamLike = None,
) -> None:
    """Queue ``dst[i] = src[i] * ω ** (shift * (offset + i))``.

    ω has the order 2^log_degree, and with ``inverse`` its inverse is taken.
    ``dst`` may be exactly ``src``.
    """
    source = vector("src", src, FIELD_TYPES)
    target = vector_like("dst", dst, "src", source, layouts_of(source.dtype))
    require_same_vector_or_disjoint("dst", target, "src", source)
    field = field_for(source.dtype)
    exponents = _domain_exponents(field, log_degree, offset, False)
    base = root_power(field, exponents.bits, _sign(inverse) * integer("shift", shift, 0, U32_MAX))
    multiply_by_powers(base, exponents, source, target, stream)


def omega_shift_in_place(
    values: Vector,
    log_degree: int,
    offset: int,
    inverse: bool,
    shift: int,
    stream: StreamLike = None,
) -> None:
    """Do as ``omega_shift``, with the results in place of the inputs."""
    data = vector("values", values, FIELD_TYPES)
    omega_shift(data, log_degree, offset, inverse, shift, data, stream)
