"""Your own CUDA kernels over the fields, with the header ``boojum.cuh``.

``docs/kernels.md`` describes the header. For example, with two ``VEF`` vectors::

    square = from_source(
        '''
        __global__ void square(Matrix<const VEF> x, BF offset, Matrix<VEF> result) {
          const u64 row = thread_number();
          if (row < x.rows) result[row] = x[row] * x[row] + offset;
        }''',
        "square",
    )
    square.launch_1d(blocks_for(len(x), 128), 128, stream, x, -1, result)
"""

import os
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from boojum_gpu._device.cpp_types import identifier
from boojum_gpu._device.kernels import blocks_for, field_defines
from boojum_gpu._device.operands import matrix_chunk
from boojum_gpu._device.pointers import KernelStruct
from boojum_gpu._device.sources import parameter_spellings
from boojum_gpu.fields import Field, Goldilocks, checked_field
from cudart_py import KernelFunction, Module, f32, f64, i8, i16, i32, i64, ptr, u8, u16, u32, u64
from cudart_py.checks import U64_MAX, instance, integer_value
from cudart_py.library import Element, as_element, element_axis
from kernels_cu import ROOT

__all__ = ["blocks_for", "from_source"]

_TYPES: dict[str, Element] = {
    "u32": u32,
    "u64": u64,
    "bool": u8,
    "signed char": i8,
    "short": i16,
    "int": i32,
    "long long": i64,
    "unsigned char": u8,
    "unsigned short": u16,
    "unsigned": u32,
    "unsigned int": u32,
    "unsigned long long": u64,
    "size_t": u64,
    "float": f32,
    "double": f64,
}


def from_source(
    source: str,
    name: str,
    *,
    field: Field = Goldilocks,
    types: Mapping[str, Any] | None = None,
    defines: Mapping[str, str | int | None] | None = None,
    options: Sequence[str] = (),
    include_dirs: Sequence[str | os.PathLike[str]] = (),
) -> KernelFunction:
    """Return the kernel ``name`` of ``source``, which is compiled after ``boojum.cuh``.

    There ``BF``, ``EF`` and ``VEF`` are the three element types of ``field``.

    The types of the arguments are read from the kernel's signature, and checked at each launch.
    ``types`` maps further C++ names in it to element types or NumPy dtypes. ``name`` may have
    template arguments. ``defines`` are macros for ``source`` alone, so they can have any names.
    ``options`` are NVRTC's. The kernel is compiled on first use, and cached on disk.
    """
    macros = "".join(_define(macro, value) for macro, value in (defines or {}).items())
    text = f'#include "boojum.cuh"\n{macros}#line 1\n{instance("source", source, str)}'
    is_one_folder = isinstance(include_dirs, str | os.PathLike)  # which Module refuses
    folders = include_dirs if is_one_folder else [*include_dirs, ROOT]
    module = Module.from_source(
        text,
        name="source.cu",
        options=options,
        defines=field_defines(checked_field(field)),
        include_dirs=folders,
    )
    of_field = {"BF": field, "EF": field.Extension, "VEF": field.VectorizedExtension}
    known = {**_TYPES, **of_field, **(types or {})}
    spellings = parameter_spellings(source, instance("name", name, str))
    return module.kernel(name, *(_parameter_type(spelling, known) for spelling in spellings))


def _define(macro: str, value: str | int | None) -> str:
    name = f"the value of {identifier('a macro', macro)}"
    if not isinstance(value, str):
        value = "" if value is None else str(integer_value(name, value, -(2**63), U64_MAX))
    if not value.isprintable() or value.rstrip().endswith("\\"):
        raise ValueError(f"{name} is {value!r}; it must be one line")
    return f"#define {macro} {value}\n"


def _parameter_type(spelling: str, known: Mapping[str, Any]) -> Any:
    """Translate ``T``, ``T*`` or ``Matrix<T>``, where ``const`` may stand anywhere."""
    matrix = re.search(r"\bMatrix\s*<(.*)>", spelling)
    target, star, _ = (matrix[1], "", "") if matrix else spelling.rpartition("*")
    words = (target or spelling).split()
    is_const, key = "const" in words, " ".join(word for word in words if word != "const")
    if star and key == "void":
        return ptr(None, is_const)
    if key not in known:
        raise TypeError(f"a parameter has the type {spelling}: name {key!r} in types")
    dtype = as_element(known[key])
    if matrix:
        return _MatrixParameter(dtype, is_const)
    if element_axis(dtype):
        raise TypeError(
            f"a parameter has the type {spelling}, but the parts of a {dtype.name} lie apart: take"
            f" a Matrix<{key}>, or an EF for one value"
        )
    return ptr(dtype, is_const) if star else dtype


@dataclass(frozen=True)
class _MatrixParameter(KernelStruct):
    """Packs a slice or a view as the header's ``Matrix``."""

    element: Element
    is_const: bool

    name: ClassVar = "Matrix"
    itemsize: ClassVar = 32
    numpy_dtype: ClassVar = np.dtype((np.uint64, 4))

    def pack(self, value: Any) -> bytes:
        raise TypeError("a Matrix can only be the argument of a kernel")

    def pack_argument(self, value: Any, address_of: Callable[[Any, Any], int]) -> bytes:
        view = matrix_chunk("it", value, self.element)
        address = address_of(ptr(None, self.is_const), view.pointer())
        return struct.pack("<4Q", address, view.stride, view.rows, view.cols)

    def __repr__(self) -> str:
        return f"Matrix<{'const ' * self.is_const}{self.element.name}>"
