"""Proofs and keys, which hold just what Plonky3 serialises."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from boojum_gpu._formats.json_files import (
    MAX_JSON_BYTES,
    Node,
    as_format_error,
    check_json_size,
    parse_json,
)
from boojum_gpu.air._v0_8 import NAME, schemas, serde
from boojum_gpu.files import PathLike, replacing
from cudart_py.checks import instance
from cudart_py.library import NoConstructor


class _Serialised(NoConstructor):
    """A value of one of ``schemas``. Its words are in Montgomery form, and name no field."""

    _SCHEMA: ClassVar[Any]
    _RUST_TYPE: ClassVar[str]
    _value: Any

    @classmethod
    def _of(cls, value: Any) -> Self:
        made = object.__new__(cls)
        made._value = value
        return made

    @classmethod
    @contextmanager
    def _reading(cls) -> Iterator[None]:
        with as_format_error(f"it is no {cls._RUST_TYPE} of {NAME}"):
            yield

    def to_json(self) -> dict[str, Any]:
        """Return what ``serde_json`` makes of Rust's value, as dictionaries, lists and integers."""
        return serde.to_json(self._SCHEMA, self._value)  # type: ignore[no-any-return]

    @classmethod
    def from_json(cls, value: Any) -> Self:
        """Undo ``to_json``, or raise ``FormatError``."""
        with cls._reading():
            return cls._of(serde.from_json(cls._SCHEMA, Node(value)))

    def to_bytes(self, format: Literal["json", "postcard"] = "json") -> bytes:
        """Return the bytes that Rust writes in that format."""
        if format == "postcard":
            return serde.to_postcard(self._SCHEMA, self._value)
        if format != "json":
            raise ValueError(f"format is {format!r}; it must be 'json' or 'postcard'")
        return json.dumps(self.to_json(), separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read either format, or raise ``FormatError``."""
        instance("data", data, bytes)
        with cls._reading():
            # Postcard starts with the size of a cap. The only such byte that may start JSON is a
            # space, and UTF-8 then has no NUL.
            if data and data[0].bit_count() == 1 and (data[0] != ord(" ") or 0 in data):
                return cls._of(serde.from_postcard(cls._SCHEMA, data, MAX_JSON_BYTES))
            return cls._of(serde.from_json(cls._SCHEMA, Node(parse_json(data))))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file of either format, and of at most 64 MiB."""
        with Path(path).open("rb") as file, as_format_error(path):
            return cls.from_bytes(file.read(MAX_JSON_BYTES + 1))

    def save(self, path: PathLike, format: Literal["json", "postcard"] = "json") -> None:
        """Write atomically. What would be too large to load raises ``FormatError``."""
        data = self.to_bytes(format)
        with as_format_error(f"this {self._RUST_TYPE} cannot be stored as {format}"):
            (check_json_size if format == "json" else self.from_bytes)(data)
        with replacing(path) as file:
            file.write(data)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return self.to_bytes("postcard") == other.to_bytes("postcard")


class Proof(_Serialised):
    """A proof of one AIR: ``p3_uni_stark::Proof``."""

    _SCHEMA, _RUST_TYPE, _COMES_FROM = schemas.PROOF, "Proof", "prove() or Proof.load()"

    @property
    def degree_bits(self) -> int:
        """The log2 of the trace's rows, plus 1 with hiding. The prover has chosen it."""
        return int(self._value["degree_bits"])


class BatchProof(_Serialised):
    """A proof of several AIRs and their lookups: ``p3_batch_stark::BatchProof``."""

    _SCHEMA, _RUST_TYPE = schemas.BATCH_PROOF, "BatchProof"
    _COMES_FROM = "prove_batch() or BatchProof.load()"

    @property
    def degree_bits(self) -> list[int]:
        """The log2 of each trace's rows, plus 1 with hiding. The prover has chosen them."""
        return [*self._value["degree_bits"]]


class PreprocessedKey(_Serialised):
    """The commitment to preprocessed columns, as the ``commitment`` of Rust's key has it.

    It stands for those columns, so a verifier must trust it as much as the AIR.
    """

    _SCHEMA, _RUST_TYPE = schemas.CAP, "MerkleCap"
    _COMES_FROM = "setup_preprocessed() or PreprocessedKey.load()"
