"""Scalar arguments, which are values on the host or variables on the device.

A kernel takes a host value in its parameters, so a new one needs no upload and no compilation.
"""

from typing import Any, TypeAlias

import numpy as np

from boojum_gpu._device.layouts import degree, layouts_of
from boojum_gpu._device.operands import Vector, variable
from boojum_gpu._device.traits import DeviceMatrixChunkImpl
from boojum_gpu.fields import (
    BaseElement,
    ExtensionElement,
    Field,
    FieldElement,
    Goldilocks,
    field_of,
    require_field,
)
from cudart_py import DeviceSlice
from cudart_py.checks import integer_value, type_name
from cudart_py.library import Element

BaseValue: TypeAlias = int | np.integer[Any] | BaseElement
HostValue: TypeAlias = BaseValue | ExtensionElement | tuple[BaseValue, ...]
Scalar: TypeAlias = HostValue | DeviceSlice

_BASE_VALUES = int, np.integer, BaseElement
_HOST_VALUES = int, np.integer, FieldElement


def is_host_value(value: object) -> bool:
    """Tell whether ``value`` is an integer, or a value of a base or an extension field."""
    return not isinstance(value, DeviceSlice) and isinstance(value, _HOST_VALUES)


def base_word(name: str, value: Any, field: Field = Goldilocks) -> int:
    """Return the word of a base value or an integer. Only a negative integer is reduced."""
    limit = (1 << 8 * field.itemsize) - 1
    if type(value) is int and 0 <= value <= limit:
        return value
    if isinstance(value, field):
        return value.as_u64()
    require_field(name, value, field)
    number = integer_value(name, value, -limit, limit)
    return number if number >= 0 else number % field.ORDER


def extension_words(name: str, value: Any, field: Field = Goldilocks) -> tuple[int, ...]:
    """Return the words of an extension value, of a tuple of coefficients, or of a base value."""
    count = field.Extension.DEGREE
    if isinstance(value, _BASE_VALUES):
        return base_word(name, value, field), *[0] * (count - 1)
    if isinstance(value, ExtensionElement):
        require_field(name, value, field)
        return value.words
    if not (isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim)):
        form = "a pair (c0, c1)" if count == 2 else f"{count} coefficients"
        raise TypeError(
            f"{name} must be a field value, an integer or {form}, not {type_name(value)}"
        )
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} coefficients; an extension value has {count}")
    return tuple([base_word(f"c{i} of {name}", c, field) for i, c in enumerate(value)])


def host_value_of(name: str, value: Any, dtype: Any) -> int | tuple[int, ...]:
    """Check a host value of a field's type, and return its word or words."""
    return (extension_words if degree(dtype) > 1 else base_word)(name, value, dtype.Base)


def host_bytes(name: str, value: Any, dtype: Element) -> tuple[int, int]:
    """Return a host value of a field, ``u32`` or ``u64`` as the 16 bytes that a kernel takes."""
    if field_of(dtype) is None:
        return integer_value(name, value, 0, (1 << 8 * dtype.itemsize) - 1), 0
    words = host_value_of(name, value, dtype)
    if isinstance(words, int):
        return words, 0
    if len(words) == 2:
        return words
    return words[0] | words[1] << 32, words[2] | words[3] << 32


def scalar(name: str, value: HostValue | Vector, dtype: Element) -> Scalar:
    """Check a host value or a variable of ``dtype``. An extension's layout does not matter."""
    if isinstance(value, DeviceMatrixChunkImpl):
        return variable(name, value, layouts_of(dtype))
    return host_value_of(name, value, dtype)


def scalar_arguments(
    value: Scalar, field: Field = Goldilocks
) -> tuple[DeviceSlice | None, int, int]:
    """Return a checked scalar as the ``SCALAR_PARAMS`` of ``field/scalars.cuh``."""
    if isinstance(value, DeviceSlice):
        return value, 0, 0
    return None, *host_bytes("a scalar", value, field.Extension)
