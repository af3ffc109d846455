"""Names the types and operations of ``kernels_cu/scan/operations.cuh`` as template arguments."""

import itertools
from collections.abc import Iterator

from boojum_gpu._device.cpp_types import OWN_TYPES, CppType
from boojum_gpu._device.layouts import interleaved, layouts_of
from boojum_gpu.fields import Field
from cudart_py.library import Element


def type_pairs(field: Field) -> Iterator[tuple[Element, Element]]:
    """List (input, output): the base field with itself, and all pairs of extension layouts."""
    yield field, field
    yield from itertools.product(layouts_of(field.Extension)[::-1], repeat=2)


def operation_arguments(
    src: Element, dst: Element, product: bool, user_type: CppType | None
) -> tuple[str, str, str]:
    """Return the template arguments ``Op``, ``In`` and ``Out``.

    ``user_type`` is the C++ type of both sides if that is a user's, and otherwise None.
    """
    value, read, written = (user_type or OWN_TYPES[t] for t in (interleaved(src), src, dst))
    return f"{'Product' if product else 'Sum'}<{value.name}>", read.name, written.name
