"""Bincode 1, as Rust's ``bincode::serialize`` writes it: little-endian, with no names or padding.

A schema mirrors a Rust type. It reads a value in the shape that serde gives it in JSON, and writes
that shape back. Every length is checked against the rest of the input before anything is allocated.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from boojum_gpu._formats.errors import FormatError

MAX_STRUCTS = 2**17  # Each becomes a dictionary. The largest proof has about 2^15.


class Reader:
    """Consumes a buffer, whose arrays it returns as views, or ``size`` bytes of a file."""

    def __init__(self, source: memoryview | IO[bytes], size: int) -> None:
        self._source, self.left, self.structs = source, size, 0

    def array(self, dtype: str, count: int, path: str) -> NDArray[Any]:
        size = count * np.dtype(dtype).itemsize
        if size > self.left:
            refuse(path, f"needs {size:,} bytes, but {self.left:,} are left: it may be truncated")
        if isinstance(self._source, memoryview):
            array = np.frombuffer(self._source, dtype, count, len(self._source) - self.left)
        else:
            # A file is read and never mapped: a mapped one that shrinks would kill the process.
            array, filled = np.empty(count, dtype), 0
            while filled < size:
                got = self._source.readinto(array.view(np.uint8)[filled:])  # type: ignore[attr-defined]
                if not got:
                    refuse(path, "was truncated while it was read")
                filled += got
        self.left -= size
        return array

    def length(self, at_most: int, path: str) -> int:
        if (length := U64.read(self, path)) > at_most:
            refuse(path, f"has {length:,} items; it can have at most {at_most:,}")
        return length


def refuse(path: str, problem: str) -> NoReturn:
    raise FormatError(f"{path.lstrip('.') or 'the top level'} {problem}")


class Schema(ABC):
    """The layout of a Rust type."""

    @abstractmethod
    def read(self, reader: Reader, path: str) -> Any:
        """Consume a value. Errors quote ``path`` as its place."""

    @abstractmethod
    def write(self, value: Any) -> Iterator[Any]:
        """Yield the value's bytes, as buffers."""

    def read_all(self, reader: Reader) -> Any:
        value = self.read(reader, "")
        if reader.left:
            raise FormatError(f"it has {reader.left:,} bytes after its end")
        return value


@dataclass(frozen=True)
class Integer(Schema):
    """An unsigned integer of ``size`` bytes."""

    size: int

    def read(self, reader: Reader, path: str) -> int:
        return int(reader.array(f"<u{self.size}", 1, path)[0])

    def write(self, value: int) -> Iterator[Any]:
        if not 0 <= value < 256**self.size:
            raise FormatError(f"{value} does not fit Rust's u{8 * self.size}")
        yield int(value).to_bytes(self.size, "little")


U8, U32, U64 = Integer(1), Integer(4), Integer(8)


class _Bool(Schema):
    def read(self, reader: Reader, path: str) -> bool:
        if (byte := U8.read(reader, path)) > 1:
            refuse(path, f"has the flag {byte}; it must be 0 or 1")
        return bool(byte)

    def write(self, value: bool) -> Iterator[Any]:
        return U8.write(value)


BOOL = _Bool()


class Struct(Schema):
    """Its members follow one another. serde's ``PhantomData`` takes no bytes, and is left out."""

    def __init__(self, **members: Schema) -> None:
        self.members = members

    def read(self, reader: Reader, path: str) -> dict[str, Any]:
        reader.structs += 1
        if reader.structs > MAX_STRUCTS:
            raise FormatError(f"it has more than the limit of {MAX_STRUCTS:,} structures")
        return {name: part.read(reader, f"{path}.{name}") for name, part in self.members.items()}

    def write(self, value: dict[str, Any]) -> Iterator[Any]:
        for name, part in self.members.items():
            yield from part.write(value[name])


class Enum(Schema):
    """The variant's number as a u32, and its content. A variant of None has no content."""

    def __init__(self, **variants: Schema | None) -> None:
        self._variants, self._names = variants, [*variants]

    def read(self, reader: Reader, path: str) -> Any:
        if (index := U32.read(reader, path)) >= len(self._names):
            refuse(path, f"has the variant {index}; it must be below {len(self._names)}")
        content = self._variants[name := self._names[index]]
        return {name: content.read(reader, f"{path}.{name}")} if content else name

    def write(self, value: Any) -> Iterator[Any]:
        name = value if isinstance(value, str) else next(iter(value))
        yield from U32.write(self._names.index(name))
        if content := self._variants[name]:
            yield from content.write(value[name])


@dataclass(frozen=True)
class Option(Schema):
    """A flag, and the item if that is set."""

    item: Schema

    def read(self, reader: Reader, path: str) -> Any:
        return self.item.read(reader, path) if BOOL.read(reader, path) else None

    def write(self, value: Any) -> Iterator[Any]:
        yield from BOOL.write(value is not None)
        if value is not None:
            yield from self.item.write(value)


@dataclass(frozen=True)
class Array(Schema):
    """A fixed number of items."""

    item: Schema
    count: int

    def read(self, reader: Reader, path: str) -> list[Any]:
        return [self.item.read(reader, f"{path}[{i}]") for i in range(self.count)]

    def write(self, value: list[Any]) -> Iterator[Any]:
        if len(value) != self.count:
            raise FormatError(f"a list has {len(value)} items; it must have {self.count}")
        for item in value:
            yield from self.item.write(item)


@dataclass(frozen=True)
class Vec(Schema):
    """The number of items as a u64, and the items."""

    item: Schema
    at_most: int

    def read(self, reader: Reader, path: str) -> list[Any]:
        return Array(self.item, reader.length(self.at_most, path)).read(reader, path)

    def write(self, value: list[Any]) -> Iterator[Any]:
        yield _length(value, self.at_most)
        yield from Array(self.item, len(value)).write(value)


@dataclass(frozen=True)
class Packed(Schema):
    """A ``Vec`` of integers, or of arrays of ``width`` integers, as one NumPy array."""

    dtype: str
    at_most: int
    width: int | None = None

    def read(self, reader: Reader, path: str) -> Any:
        count = reader.length(self.at_most, path) * (self.width or 1)
        array = reader.array(self.dtype, count, path)
        return array.reshape(-1, self.width) if self.width else array

    def write(self, value: Any) -> Iterator[Any]:
        try:
            array = np.ascontiguousarray(value, self.dtype)
        except OverflowError as error:
            raise FormatError(str(error)) from None
        if len(array) and array.shape[1:] != (wanted := (self.width,) if self.width else ()):
            raise FormatError(f"an array's items have the shape {array.shape[1:]}, not {wanted}")
        yield _length(array, self.at_most)
        yield array.data if array.size else b""


class Listed(Packed):
    """The same as ``Packed``, but read as Python's lists."""

    def read(self, reader: Reader, path: str) -> Any:
        return super().read(reader, path).tolist()


def _length(value: Any, at_most: int) -> bytes:
    if len(value) > at_most:
        raise FormatError(f"a list has {len(value):,} items; it can have at most {at_most:,}")
    return len(value).to_bytes(U64.size, "little")
