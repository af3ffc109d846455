"""JSON files, read with errors that name the place."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from boojum_gpu._formats.decimals import join_with_lists
from boojum_gpu._formats.errors import FormatError
from boojum_gpu.commitment import DIGEST_WORDS
from boojum_gpu.fields import P, Words
from boojum_gpu.files import PathLike, replacing
from cudart_py.checks import type_name

MAX_JSON_BYTES = 2**26
# A parsed value takes up to 30 times the room of its text, so their number has limits too. A proof
# of the largest size stays below both, since nearly all of it is words of 20 digits.
_MAX_CONTAINERS_AND_STRINGS, _MAX_VALUES = 2**20, 2**23
_GAP = "\0"
_KINDS = {dict: "an object", list: "a list", str: "a string", int: "an integer", bool: "a boolean"}


@contextmanager
def as_format_error(source: object) -> Iterator[None]:
    """Report whatever a constructor refuses in this block as a fault of the file."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise FormatError(f"{source}: {error}" if source else str(error)) from None


def check_json_size(data: bytes, scale: int = 1) -> None:
    """Count the punctuation, which bounds the parser's time and memory before it starts.

    ``scale`` multiplies all limits.
    """
    if len(data) > scale * MAX_JSON_BYTES:
        raise FormatError(f"it is larger than the limit of {scale * MAX_JSON_BYTES >> 20} MiB")
    text = np.frombuffer(data, np.uint8)  # which counts ten times as fast as bytes do
    lists, objects, quotes, commas = (np.count_nonzero(text == mark) for mark in b'[{",')
    if lists + objects + quotes // 2 > scale * _MAX_CONTAINERS_AND_STRINGS:
        limit = f"{scale * _MAX_CONTAINERS_AND_STRINGS:,} lists, objects and strings"
        raise FormatError(f"it has more than the limit of {limit}")
    if commas >= scale * _MAX_VALUES:
        raise FormatError(f"it has more than the limit of {scale * _MAX_VALUES:,} values")


def parse_json(data: bytes, scale: int = 1) -> Any:
    check_json_size(data, scale)
    try:
        return json.loads(data, object_pairs_hook=_without_repeated_keys)
    except RecursionError:
        raise FormatError("it is nested too deeply") from None
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError(f"it is truncated, or is not JSON ({error})") from None


def dump_json(value: Any) -> bytes:
    """Encode a value in which arrays of words may stand for their lists."""
    arrays: list[Words] = []

    def set_aside(array: Any) -> Any:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"JSON has no form for {type_name(array)}")
        if not (array.size and array.ndim in (1, 2)):
            return array.tolist()
        arrays.append(array)
        return _GAP

    around = _dumps(value, set_aside).split(_dumps(_GAP))
    if len(around) == len(arrays) + 1:
        data = join_with_lists(around, arrays)
    else:  # one of its own strings looks like a gap
        data = _dumps(value, np.ndarray.tolist)
    check_json_size(data)
    return data


def _dumps(value: Any, default: Callable[[Any], Any] | None = None) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=default).encode()


def unwrapped(value: Any) -> tuple[str | None, Any]:
    """Split a Rust enum, which is an object of one key, into that key and its content."""
    if isinstance(value, dict) and len(value) == 1:
        [(name, content)] = value.items()
        if isinstance(content, dict):
            return name, content
    return None, value


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise FormatError(f"an object has the key {key!r:.60} twice")
        members[key] = value
    return members


class Node:
    """A JSON value with its path, which errors quote."""

    def __init__(self, value: Any, path: str = "") -> None:
        self.value, self._path = value, path

    def refuse(self, problem: str) -> NoReturn:
        raise FormatError(f"{self._path.lstrip('.') or 'the top level'} {problem}")

    def of(self, kind: type) -> Any:
        if type(self.value) is not kind:
            found = _KINDS.get(type(self.value)) or f"{self.value!r:.40}"
            hint = ": a float cannot hold 64 bits" if type(self.value) is float else ""
            self.refuse(f"must be {_KINDS[kind]}, not {found}{hint}")
        return self.value

    def __getitem__(self, key: str) -> Node:
        if key not in self.of(dict):
            self.refuse(f"lacks {key!r}")
        return Node(self.value[key], f"{self._path}.{key}")

    def get(self, key: str) -> Node | None:
        """Return the member of that key, or None if it is absent or null."""
        return None if self.of(dict).get(key) is None else self[key]

    def items(self, count: int | None = None, at_most: int = _MAX_VALUES) -> Iterator[Node]:
        length = len(self.of(list))
        if count not in (None, length):
            self.refuse(f"has {length} items; it must have {count}")
        if length > at_most:
            self.refuse(f"has {length} items; it can have at most {at_most}")
        return (Node(item, f"{self._path}[{i}]") for i, item in enumerate(self.value))

    def integer(self, limit: int = 2**64) -> int:
        if not 0 <= self.of(int) < limit:
            self.refuse(f"must be from 0 to {'p - 1' if limit == P else limit - 1}")
        return int(self.value)

    def words(self, count: int | None = None, limit: int = P) -> Words:
        """Read a list of field elements, or of other integers below ``limit``."""
        values = self.of(list)
        wrong = next(
            (i for i, x in enumerate(values) if type(x) is not int or not 0 <= x < limit), None
        )
        if wrong is not None:
            Node(values[wrong], f"{self._path}[{wrong}]").integer(limit)
        if count is not None and count != len(values):
            self.items(count)
        return np.array(values, np.uint64)

    def digests(self) -> Words:
        """Read any 64-bit words, as BN254's have. The verifier knows which digests are reduced."""
        digests = [item.words(DIGEST_WORDS, 2**64) for item in self.items()]
        return np.array(digests, np.uint64).reshape(-1, DIGEST_WORDS)


class JsonFile(ABC):
    """Something that is stored as JSON."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Convert it to dictionaries, lists and integers."""

    @classmethod
    @abstractmethod
    def _read(cls, node: Node) -> Self: ...

    @classmethod
    def from_json(cls, value: Any) -> Self:
        """Undo ``to_json``. A wrapper with one key, as zkSync writes, is taken off."""
        with as_format_error(None):
            return cls._read(Node(unwrapped(value)[1]))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file. One of another format, or of more than 64 MiB, raises ``FormatError``."""
        with Path(path).open("rb") as file, as_format_error(path):
            return cls.from_json(parse_json(file.read(MAX_JSON_BYTES + 1)))

    def to_bytes(self) -> bytes:
        """Return its file's content, or raise ``FormatError`` if that is too large to load."""
        with as_format_error(f"this {type(self).__name__} cannot be stored"):
            return dump_json(self.to_json())

    def save(self, path: PathLike) -> None:
        """Write atomically. An existing file keeps its permissions, and a link is followed."""
        data = self.to_bytes()
        with replacing(path) as file:
            file.write(data)
