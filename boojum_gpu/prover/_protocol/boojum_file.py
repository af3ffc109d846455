"""What boojum stores too, in JSON or in bincode, with or without zkSync Era's enums around it."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, TypeAlias

from boojum_gpu._formats.errors import FormatError
from boojum_gpu._formats.json_files import (
    MAX_JSON_BYTES,
    JsonFile,
    as_format_error,
    dump_json,
    parse_json,
    unwrapped,
)
from boojum_gpu.files import PathLike, replacing
from boojum_gpu.prover._protocol.bincode import U32, Reader, Schema
from boojum_gpu.prover._protocol.formats import HEAD_BYTES, Source, is_bincode, opened, refusing
from cudart_py.checks import instance, integer

Format: TypeAlias = Literal["json", "bincode"]
MAX_BINCODE_BYTES = 2**25  # It holds more words than the largest JSON file does.


@dataclass(frozen=True)
class Variant:
    """A variant of a Rust enum around a proof or a key: JSON has its name, and bincode its index.

    ``outer`` is the variant of a second enum around the first.
    """

    name: str
    index: int
    outer: Variant | None = None

    def __post_init__(self) -> None:
        instance("name", self.name, str)
        integer("index", self.index, 0, 2**32 - 1)
        if self.outer is not None and instance("outer", self.outer, Variant).outer:
            raise ValueError("a file can have at most two enums around it")


class BoojumFile(JsonFile):
    """Something that is stored in boojum's JSON or in its bincode."""

    _SCHEMA: ClassVar[Schema]

    @staticmethod
    @abstractmethod
    def _count_enums(head: bytes) -> int:
        """Tell from the first bytes of bincode how many enums' tags it starts with."""

    def _to_store(self) -> dict[str, Any]:
        """Do as ``to_json``, but arrays of words may stay as they are."""
        return self.to_json()

    def _require_bincode(self) -> None:
        """Raise ``ValueError`` if bincode would lose something that cannot be left out."""

    def _found_in(self, variant: str | int | None) -> Self:
        """Note the innermost enum that it was read from, where that matters."""
        return self

    @classmethod
    def from_json(cls, value: Any) -> Self:
        """Undo ``to_json``. zkSync's enums around it, which are objects of one key, are removed."""
        outer, content = unwrapped(value)
        return super().from_json(content)._found_in(unwrapped(content)[0] or outer)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read a file's content, in JSON or bincode, or raise ``FormatError``."""
        head = bytes(memoryview(data)[:HEAD_BYTES])
        with refusing(head):
            if not is_bincode(head):
                return cls.from_json(parse_json(bytes(data)))
            with as_format_error(f"it is no {cls.__name__} in bincode"):
                _check_size(data)
                reader = Reader(memoryview(data), len(data))
                tags = [U32.read(reader, "the enum's tag") for _ in range(cls._count_enums(head))]
                read = cls.from_json(cls._SCHEMA.read_all(reader))
            return read._found_in(tags[-1] if tags else None)

    @classmethod
    def load(cls, path: Source) -> Self:
        """Read JSON or bincode from a path or an open file, or raise ``FormatError``."""
        with opened(path, MAX_JSON_BYTES) as (file, size):
            return cls.from_bytes(file.read(size))

    def to_bytes(self, format: Format = "json", *, variant: Variant | None = None) -> bytes:
        """Return its file's content, inside the enum of ``variant`` if that is given.

        Bincode has no room for our additions. It leaves out a key's gates and suite, and refuses a
        proof that needs one. Whatever could not be loaded again raises ``FormatError``.
        """
        if format not in ("json", "bincode"):
            raise ValueError(f'format is {format!r:.40}; it must be "json" or "bincode"')
        inner = None if variant is None else instance("variant", variant, Variant)
        variants = [each for each in (inner and inner.outer, inner) if each]
        with as_format_error(f"this {type(self).__name__} cannot be stored"):
            value = self._to_store()
            if format == "json":
                for each in reversed(variants):
                    value = {each.name: value}
                return dump_json(value)
            self._require_bincode()
            tags = [piece for each in variants for piece in U32.write(each.index)]
            data = b"".join([*tags, *self._SCHEMA.write(value)])
            _check_size(data)
            if self._count_enums(data[:HEAD_BYTES]) != len(variants):
                raise FormatError("its first bytes would not tell which enums are around it")
            return data

    def save(
        self, path: PathLike, format: Format = "json", *, variant: Variant | None = None
    ) -> None:
        """Write ``to_bytes`` atomically. A file keeps its permissions, and a link is followed."""
        data = self.to_bytes(format, variant=variant)
        with replacing(path) as file:
            file.write(data)


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BINCODE_BYTES:
        raise FormatError(f"it is larger than the limit of {MAX_BINCODE_BYTES >> 20} MiB")
