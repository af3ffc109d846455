"""Maps element types to C++ types, both the built-in ones and users'."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from boojum_gpu._device.registry import Registry
from boojum_gpu.fields import FIELDS
from cudart_py import u32, u64
from cudart_py.checks import instance
from cudart_py.library import Element, as_element, element_axis

# A tile of 32 such elements has to fit a block's shared memory.
_MAX_ELEMENT = 1024


def identifier(what: str, name: str) -> str:
    """Check that a user's name is a C++ identifier, so that it can go into generated code."""
    if not (instance(what, name, str).isascii() and name.isidentifier()):
        raise ValueError(f"{what} is {name!r}; it must be a C++ identifier")
    return name


def users_source(source: str, prelude: str = "") -> str:
    """Put a user's source in a namespace, where its ``P`` or ``T`` does not clash with ours."""
    return f'namespace user {{\n{prelude}\n#line 1 "source"\n{source}\n\n}}\n'


def require_tile_element(dtype: Element) -> Element:
    """Check that the kernels that take any type can hold a tile of this one."""
    if element_axis(dtype):
        raise TypeError(f"the parts of a {dtype.name} lie apart: convert it to whole elements")
    if dtype.itemsize > _MAX_ELEMENT:
        raise ValueError(
            f"{dtype.name} has {dtype.itemsize} bytes; it can have at most {_MAX_ELEMENT}"
        )
    return dtype


@dataclass(frozen=True)
class DeviceType:
    """Holds CUDA C++ that defines the struct ``name``, for the traits' ``register``.

    The struct has the element type's size, and ``__device__`` versions of what the operations use:
    operators, ``inverse(x)``, and for scans, reductions and powers the static members ``zero()``
    and ``one()``. If ``source`` defines ``canonical(x)``, that is applied to each computed result.
    It can use ``u32``, ``u64`` and the fields ``BF`` and ``EF``.
    """

    name: str
    source: str

    def __post_init__(self) -> None:
        identifier("name", self.name)
        instance("source", self.source, str)


class CppType(NamedTuple):
    """Names a type as a template argument. A user's type also has the source that defines it."""

    name: str
    source: str = ""

    @classmethod
    def of(cls, dtype: Element, impl: DeviceType) -> "CppType":
        """Wrap a user's struct, with a compile-time check that it fits the element type."""
        name = f"user::{instance('impl', impl, DeviceType).name}"
        size, alignment = require_tile_element(dtype).itemsize, dtype.alignment
        check = (
            f"static_assert(sizeof({name}) == {size} && alignof({name}) <= {alignment},"
            f' "the element type has {size} bytes, aligned to {alignment}");\n'
        )
        return cls(name, users_source(impl.source) + check)


# A field's types have these names in a module that is compiled for that field.
OWN_TYPES: dict[Any, CppType] = {
    u32: CppType("u32"),
    u64: CppType("u64"),
    **{field: CppType("BF") for field in FIELDS},
    **{field.Extension: CppType("EF") for field in FIELDS},
    **{field.VectorizedExtension: CppType("VEF") for field in FIELDS},
}


class ArithmeticRegistry(Registry):
    """This is the base of the traits for types with a sum and a product."""

    @classmethod
    def register(cls, dtype: Any, impl: DeviceType) -> None:
        """Add the element type ``dtype``, or replace an earlier ``impl`` of it."""
        element = as_element(dtype)
        if element in cls._impls and not cls._impls[element].source:
            raise ValueError(f"{cls.__name__} for {element.name} is built in: make a new type")
        cls._impls[element] = CppType.of(element, impl)
