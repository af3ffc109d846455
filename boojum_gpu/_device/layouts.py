"""What the operations ask of a field's element types: their layouts, and their domains' sizes.

A field has a base type and two layouts of its extension: interleaved, with the coefficients of a
value side by side, and vectorized, with a column for each coefficient.
"""

from typing import Any

from boojum_gpu.fields import FIELDS, Field, Goldilocks
from cudart_py.checks import any_integer, integer
from cudart_py.library import Element

VECTORIZED_TYPES: tuple[Element, ...] = tuple(field.VectorizedExtension for field in FIELDS)
INTERLEAVED_TYPES: tuple[Element, ...] = tuple(field.Extension for field in FIELDS)
EXTENSION_TYPES = VECTORIZED_TYPES + INTERLEAVED_TYPES
FIELD_TYPES: tuple[Element, ...] = tuple(
    t for f in FIELDS for t in (f, f.VectorizedExtension, f.Extension)
)


def field_for(dtype: Any) -> Field:
    """Return a type's field. Kernels for any other type are compiled as for Goldilocks."""
    return getattr(dtype, "Base", Goldilocks)


def degree(dtype: Any) -> int:
    """Count the coefficients of a value. A type of no field has one."""
    return getattr(dtype, "DEGREE", 1)


def is_vectorized(dtype: Any) -> bool:
    return getattr(dtype, "IS_VECTORIZED", False)


def is_interleaved(dtype: Any) -> bool:
    return degree(dtype) > 1 and not dtype.IS_VECTORIZED


def vectorized(dtype: Any) -> Any:
    """Return the vectorized layout of an extension, and any other type as it is."""
    return dtype.VectorizedExtension if degree(dtype) > 1 else dtype


def interleaved(dtype: Any) -> Any:
    """Return the interleaved layout of an extension, and any other type as it is."""
    return dtype.Extension if degree(dtype) > 1 else dtype


def layouts_of(dtype: Any) -> tuple[Element, ...]:
    """Return the element types that hold the same values as ``dtype``."""
    return (dtype.VectorizedExtension, dtype.Extension) if degree(dtype) > 1 else (dtype,)


def log_size(field: Field, name: str, value: Any) -> int:
    """Check the log2 of a domain's size."""
    if field.TWO_ADICITY < any_integer(name, value) <= Goldilocks.MAX_LOG_SIZE:
        raise ValueError(
            f"{name} is {value}; it can be at most {field.TWO_ADICITY}, the two-adicity of"
            f" {field.NAME}"
        )
    return integer(name, value, 0, field.MAX_LOG_SIZE)
