"""JSON files, read with errors that name the place."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from boojum_gpu._files import PathLike, replacing
from boojum_gpu.prover._errors import FormatError
from boojum_gpu.prover._protocol.field import DIGEST, P, Words

MOST_JSON_BYTES = 2**26
_KINDS = {dict: "an object", list: "a list", str: "a string", int: "an integer", bool: "a boolean"}


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Whatever a constructor refuses here is a fault of the file."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise FormatError(f"{source}: {error}" if source else str(error)) from None


def parse_json(data: bytes) -> Any:
    if len(data) > MOST_JSON_BYTES:
        raise FormatError(f"it is larger than the limit of {MOST_JSON_BYTES >> 20} MiB")
    try:
        return json.loads(data, object_pairs_hook=_without_repeated_keys)
    except RecursionError:
        raise FormatError("it is nested too deeply") from None
    except FormatError:
        raise
    except ValueError as error:
        raise FormatError(f"it is truncated, or no JSON ({error})") from None


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise FormatError(f"an object has the key {key!r:.60} twice")
        members[key] = value
    return members


class Node:
    """A JSON value, and the way to it."""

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

    def items(self, count: int | None = None) -> list[Node]:
        if count not in (None, len(self.of(list))):
            self.refuse(f"has {len(self.value)} items; it must have {count}")
        return [Node(item, f"{self._path}[{i}]") for i, item in enumerate(self.value)]

    def integer(self, limit: int = 2**64) -> int:
        if not 0 <= self.of(int) < limit:
            self.refuse(f"must be from 0 to {'p - 1' if limit == P else limit - 1}")
        return int(self.value)

    def words(self, count: int | None = None) -> Words:
        """A list of field elements."""
        values = self.of(list)
        are_words = all(type(x) is int and 0 <= x < P for x in values)
        if count not in (None, len(values)) or not are_words:
            for item in self.items(count):  # slow, but it finds the place
                item.integer(P)
        return np.array(values, np.uint64)

    def digests(self) -> Words:
        digests = [item.words(DIGEST) for item in self.items()]
        return np.array(digests, np.uint64).reshape(-1, DIGEST)


class JsonFile(ABC):
    """Something that is stored as JSON."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """As dictionaries, lists and integers."""

    @classmethod
    @abstractmethod
    def _read(cls, node: Node) -> Self: ...

    @classmethod
    def from_json(cls, value: Any) -> Self:
        """The inverse of ``to_json``. A wrapper with one key, as zkSync writes, is taken off."""
        node = Node(value)
        if len(node.of(dict)) == 1 and isinstance(inner := next(iter(value.values())), dict):
            node = Node(inner)
        with blaming(None):
            return cls._read(node)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Raises ``FormatError`` for a file of another format, or of more than 64 MiB."""
        with Path(path).open("rb") as file, blaming(path):
            return cls.from_json(parse_json(file.read(MOST_JSON_BYTES + 1)))

    def save(self, path: PathLike) -> None:
        """Write atomically."""
        with replacing(path) as file:
            file.write(json.dumps(self.to_json(), separators=(",", ":")).encode())
