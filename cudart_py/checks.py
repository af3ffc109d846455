"""Checks of plain arguments. Each returns the clean value, or raises an error that names it."""

import operator
import sys
from enum import IntEnum, IntFlag
from typing import Any, TypeVar

import numpy as np

__all__ = [
    "I32_MAX",
    "I32_MIN",
    "SIZE_MAX",
    "U32_MAX",
    "U64_MAX",
    "any_integer",
    "boolean",
    "element_index",
    "flags",
    "instance",
    "integer",
    "integer_value",
    "member",
    "require_unmasked",
    "slice_bounds",
    "type_name",
]

U32_MAX = 2**32 - 1
U64_MAX = 2**64 - 1
I32_MIN, I32_MAX = -(2**31), 2**31 - 1
SIZE_MAX = 2**63 - 1

_T = TypeVar("_T")
_Enum = TypeVar("_Enum", bound=IntEnum)
_Flags = TypeVar("_Flags", bound=IntFlag)


def type_name(value: object) -> str:
    """Return the name of the value's type, for a message."""
    return type(value).__name__


def require_unmasked(name: str, value: Any) -> None:
    """Refuse a NumPy array with masked entries, also inside lists and tuples.

    Every conversion drops the mask, and would use the values that lie under it.
    """
    # None can exist before that slow import, which another thread may be in the middle of.
    masked_array = getattr(sys.modules.get("numpy.ma.core"), "MaskedArray", None)
    if masked_array is None:
        return
    if isinstance(value, list | tuple) and set(map(type, value)) != {int}:
        for item in value:
            require_unmasked(name, item)
    # A structured array has a flag for each field, so the mask is searched as bytes.
    elif isinstance(value, masked_array) and b"\1" in value.mask.tobytes():
        raise TypeError(
            f"{name} has masked entries, which hold no values: pass its filled(value) or its"
            " compressed()"
        )


def any_integer(name: str, value: Any) -> int:
    """Require an integer of any size. A bool is refused, since it is a misplaced argument."""
    if type(value) is int:
        return value
    if isinstance(value, np.ndarray):
        require_unmasked(name, value)
    try:
        if type(value) is not bool:
            return operator.index(value)
    except TypeError:
        pass
    raise TypeError(f"{name} must be an integer, not {type_name(value)}")


def integer(name: str, value: Any, low: int = 0, high: int = SIZE_MAX) -> int:
    """Require an integer from ``low`` to ``high``, both included."""
    number = value if type(value) is int else any_integer(name, value)
    if not low <= number <= high:
        raise ValueError(f"{name} is {number}; it must be from {low} to {high}")
    return number


def integer_value(name: str, value: Any, low: int, high: int) -> int:
    """Require an integer in a range. This is for data, where False and True are 0 and 1."""
    return integer(name, int(value) if type(value) is bool else value, low, high)


def boolean(name: str, value: Any) -> bool:
    """Require a bool, 0 or 1. Any other truth value is usually a misplaced argument."""
    if value is True or value is False:
        return value
    if not isinstance(value, int | np.integer | np.bool) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def instance(name: str, value: object, kind: type[_T]) -> _T:
    """Require an instance of ``kind``."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, not {type_name(value)}")
    return value


def member(name: str, value: Any, enum: type[_Enum]) -> _Enum:
    """Require a member of ``enum``, or its number."""
    number = any_integer(name, value)
    try:
        return enum(number)
    except ValueError:
        raise ValueError(f"{name} is {number}, which is not a {enum.__name__}") from None


def flags(value: Any, enum: type[_Flags]) -> int:
    """Require a combination of the flags of ``enum``, and return its bits."""
    bits = int(any_integer("flags", value))
    if bits & ~sum(map(int, enum)):
        raise ValueError(f"flags is {bits:#x}, which has bits that {enum.__name__} lacks")
    return bits


def element_index(index: Any, length: int) -> int:
    """Resolve ``sequence[index]``; a negative index counts from the end."""
    position = any_integer("an index", index)
    if not -length <= position < length:
        raise IndexError(f"index {position} is out of range for {length} elements")
    return position % length


def slice_bounds(key: slice, length: int) -> tuple[int, int]:
    """Resolve ``sequence[key]`` as Rust does: a bound past the end is an error, never clamped."""
    if key.step is not None and any_integer("a slice's step", key.step) != 1:
        raise ValueError(f"a slice's step must be 1, not {key.step}")
    start = 0 if key.start is None else any_integer("a slice's start", key.start)
    stop = length if key.stop is None else any_integer("a slice's end", key.stop)
    first = start + length if start < 0 else start
    end = stop + length if stop < 0 else stop
    if not 0 <= first <= end <= length:
        raise IndexError(f"the slice {start}:{stop} is out of range for {length} elements")
    return first, end
