"""Reads and writes values as Rust's serde does, in JSON and in postcard.

A schema is a dictionary for a struct, a tuple for a tuple, a list of one schema for a ``Vec``, None
for a unit, ``int`` for a ``usize``, or one of the classes here. A value mirrors its schema, with an
array of ``uint32`` for ``Elements``. An array of more axes may stand for a list.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from boojum_gpu._formats.errors import FormatError
from boojum_gpu._formats.json_files import Node

_WORD = np.dtype("<u4")
_MAX_LISTS = 2**20  # in postcard a list takes one byte, and in Python a hundred


@dataclass(frozen=True)
class Elements:
    """Words of a field: one, or an array of ``shape``. With ``is_list``, a ``Vec`` of those."""

    shape: tuple[int, ...] = ()
    is_list: bool = False
    is_extension: bool = False


@dataclass(frozen=True)
class Option:
    content: Any


@dataclass(frozen=True)
class Either:
    """A struct's member that is a tuple or else a struct, which postcard does not mark.

    ``is_tuple`` tells which from the earlier members.
    """

    as_tuple: tuple[Any, ...]
    as_struct: dict[str, Any]
    is_tuple: Callable[[dict[str, Any]], bool]

    def of(self, value: Any) -> Any:
        return self.as_tuple if isinstance(value, list | tuple) else self.as_struct


def to_json(schema: Any, value: Any) -> Any:
    if value is None or schema is int:
        return value
    if isinstance(schema, Elements):
        words = value.tolist()
        if not schema.is_extension:
            return words
        items = [{"value": x, "_phantom": None} for x in (words if schema.is_list else [words])]
        return items if schema.is_list else items[0]
    if isinstance(schema, Option | Either):
        return to_json(schema.content if isinstance(schema, Option) else schema.of(value), value)
    if isinstance(schema, dict):
        return {name: to_json(member, value[name]) for name, member in schema.items()}
    return [*map(to_json, schema * len(value) if isinstance(schema, list) else schema, value)]


def from_json(schema: Any, node: Node) -> Any:
    """As serde does, it passes over unknown members, and takes a missing option for None."""
    if schema is None:
        return None if node.value is None else node.refuse("must be null")
    if schema is int:
        return node.integer()
    if isinstance(schema, Elements):
        return _json_elements(schema, node)
    if isinstance(schema, Option):
        return None if node.value is None else from_json(schema.content, node)
    if isinstance(schema, Either):
        return from_json(schema.of(node.value), node)
    if isinstance(schema, dict):
        return {
            name: None
            if isinstance(member, Option) and not node.get(name)
            else from_json(member, node[name])
            for name, member in schema.items()
        }
    if isinstance(schema, list):
        return [from_json(schema[0], item) for item in node.items()]
    return [*map(from_json, schema, node.items(len(schema)))]


def _json_elements(schema: Elements, node: Node) -> Any:
    def one(item: Node) -> Any:
        if schema.is_extension:
            from_json(None, item["_phantom"])
        array = item["value"] if schema.is_extension else item
        return array.words(schema.shape[0], 2**32) if schema.shape else item.integer(2**32)

    if not schema.is_list:
        return np.array(one(node), _WORD)
    found = [*map(one, node.items())] if schema.shape else node.words(limit=2**32)
    return np.array(found, _WORD).reshape(-1, *schema.shape)


def to_postcard(schema: Any, value: Any) -> bytes:
    return b"".join(_pieces(schema, value))


def _varint(number: int) -> bytes:
    """Write 7 bits to a byte, lowest first. All bytes but the last have their top bit set."""
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)


def _pieces(schema: Any, value: Any) -> Iterator[bytes]:
    if schema is int:
        yield _varint(value)
    elif isinstance(schema, Elements):
        yield _varint(len(value)) if schema.is_list else b""
        yield value.astype(_WORD, copy=False).tobytes()
    elif isinstance(schema, Option):
        yield bytes([value is not None])
        yield from () if value is None else _pieces(schema.content, value)
    elif isinstance(schema, Either):
        yield from _pieces(schema.of(value), value)
    elif isinstance(schema, dict):
        for name, member in schema.items():
            yield from _pieces(member, value[name])
    elif schema is not None:
        if isinstance(schema, list):
            yield _varint(len(value))
            schema = schema * len(value)
        for member, item in zip(schema, value, strict=True):
            yield from _pieces(member, item)


def from_postcard(schema: Any, data: bytes, max_bytes: int) -> Any:
    if len(data) > max_bytes:
        raise FormatError(f"it is larger than the limit of {max_bytes >> 20} MiB")
    reader = _Reader(data)
    value = reader.read(schema)
    if reader.rest:
        raise FormatError(f"in postcard, {len(reader.rest)} bytes follow its end")
    return value


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.rest, self._lists = memoryview(data), 0

    def _take(self, count: int) -> memoryview:
        if count > len(self.rest):
            raise FormatError("in postcard it is truncated")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            (byte,) = self._take(1)
            number |= byte % 128 << shift
            if byte < 128 and not number >> 64:
                return number
        raise FormatError("in postcard, an integer has more than 64 bits")

    def read(self, schema: Any) -> Any:
        if schema is None or schema is int:
            return schema and self._varint()
        if isinstance(schema, Elements):
            shape = (self._varint(), *schema.shape) if schema.is_list else schema.shape
            return np.frombuffer(self._take(_WORD.itemsize * math.prod(shape)), _WORD).reshape(
                shape
            )
        if isinstance(schema, Option):
            if (tag := self._take(1)[0]) > 1:
                raise FormatError(f"in postcard, an option has the tag {tag}")
            return self.read(schema.content) if tag else None
        if isinstance(schema, dict):
            members: dict[str, Any] = {}
            for name, member in schema.items():
                if isinstance(member, Either):
                    member = member.as_tuple if member.is_tuple(members) else member.as_struct
                members[name] = self.read(member)
            return members
        if isinstance(schema, list):
            self._lists += (count := self._varint())
            if self._lists > _MAX_LISTS:
                raise FormatError(f"in postcard it has more than the limit of {_MAX_LISTS:,} lists")
            schema = schema * count
        return [*map(self.read, schema)]
