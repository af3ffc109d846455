"""Tells an operator's files apart by their first bytes, since bincode has no magic number."""

from __future__ import annotations

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

from boojum_gpu._formats.errors import FormatError
from boojum_gpu._formats.json_files import as_format_error
from boojum_gpu.files import PathLike
from boojum_gpu.prover._protocol.limits import MAX_COLUMNS, MAX_QUERIES

Source: TypeAlias = PathLike | IO[bytes]
HEAD_BYTES = 48
MAX_FILE_BYTES = 2**35
# The layers of a ``.circuit`` file, and how many types of circuit each has.
_LAYERS = ("base", 20), ("recursion", 23), ("compression", 5), ("wrapper", 5)


def is_bincode(head: bytes) -> bool:
    """A proof and a key have a small u64 near their start. JSON has no NUL, in any encoding."""
    return any(head[at : at + 4] == bytes(4) for at in range(0, 16, 4))


def enums_around_key(head: bytes) -> int:
    """Count the u32 tags before a key, which starts with a u64 from 1 to 2048."""
    return int(any(head[4:8]))


def enums_around_proof(head: bytes) -> int:
    """Count the u32 tags before a proof, which starts with an LDE factor and a cap size.

    Both are u64 below 2^32, and at least 2 and 1. Of two tags, the first is the layer: 0 or 1.
    """
    if not any(head[8:12]):
        return 1
    return 2 if int.from_bytes(head[:4], "little") < 2 else 0


def refuse_circuit_file(source: Source) -> None:
    """Raise a ``FormatError`` that says how to export it, if this is Era's ``.circuit`` file.

    It looks at the first bytes of a path or of a seekable file, and leaves a pipe alone.
    """
    if isinstance(source, str | os.PathLike):
        if os.path.isfile(source):
            with Path(source).open("rb") as file, as_format_error(source):
                refuse_circuit_file(file)
    elif source.seekable():
        position = source.tell()
        source.seek(0)
        head = source.read(HEAD_BYTES)
        source.seek(position)
        _refuse_circuit_head(head)


@contextmanager
def refusing(head: bytes) -> Iterator[None]:
    """If the block refuses a file with these first bytes, say so if it is a ``.circuit`` file."""
    try:
        yield
    except FormatError:
        _refuse_circuit_head(head)
        raise


def _refuse_circuit_head(head: bytes) -> None:
    if layer := _layer_of_circuit_file(head):
        raise FormatError(
            f"it looks like a .circuit file of zkSync Era's {layer} layer, which holds only a"
            " circuit's inputs. Make a setup and a witness of it with boojum-export: see"
            " docs/exporter.md"
        ) from None


def _layer_of_circuit_file(head: bytes) -> str | None:
    """Such a file has two tags, and then starts like no other file that we read."""
    if len(head) < HEAD_BYTES:
        return None
    layer, variant, _, second_high, _, third_high = struct.unpack_from("<6I", head)
    if layer >= len(_LAYERS) or variant >= _LAYERS[layer][1]:
        return None
    if layer >= 2:  # The input of a compression step is an optional proof.
        return _LAYERS[layer][0] if head[8] == 1 and _starts_proof(head, 9) else None
    # Without an enum, our files start with three small u64. The exception is a witness without
    # public inputs, whose first is 0 and whose third is a value.
    is_bare = not (variant or second_high or (layer and third_high))
    is_key = max(struct.unpack_from("<4Q", head, 4)) <= MAX_COLUMNS
    is_proof = _starts_proof(head, 4) or _starts_proof(head, 8)
    return None if is_bare or is_key or is_proof else _LAYERS[layer][0]


def _starts_proof(head: bytes, offset: int) -> bool:
    factor, cap_size, has_schedule, level = struct.unpack_from("<2QBQ", head, offset)
    sizes_fit = factor.bit_count() == cap_size.bit_count() == 1
    return bool(sizes_fit and not has_schedule and 0 < level <= MAX_QUERIES)


@contextmanager
def opened(source: Source, limit: int = MAX_FILE_BYTES) -> Iterator[tuple[IO[bytes], int]]:
    """Give the block a seekable file and its size, and the block's errors the file's name."""
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file, as_format_error(source), opened(file, limit) as same:
            yield same
        return
    whole = source if source.seekable() else _drained(source, limit)
    start, head = whole.tell(), whole.read(HEAD_BYTES)
    size = whole.seek(0, os.SEEK_END) - start
    whole.seek(start)
    with refusing(head), as_format_error(None):
        if size > limit:
            shown = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
            raise FormatError(f"it is larger than the limit of {shown}")
        yield whole, size


def _drained(pipe: IO[bytes], limit: int) -> IO[bytes]:
    content = io.BytesIO()
    while content.tell() <= limit and content.write(pipe.read(2**20)):
        pass
    content.seek(0)
    return content
