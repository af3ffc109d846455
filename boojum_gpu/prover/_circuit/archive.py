"""The ``.npz`` file of a circuit: a JSON header, and arrays of integers."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from boojum_gpu._files import PathLike, replacing
from boojum_gpu.prover._errors import FormatError
from boojum_gpu.prover._protocol.files import Node, parse_json

FORMAT, VERSION = "boojum-gpu circuit", 1
MOST_BYTES, _MOST_HEADER_BYTES = 2**35, 2**20
_MOST_EXPANSION = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError)
_BAD_ARRAY = (SyntaxError, TokenError, ValueError, TypeError)


def write(path: PathLike, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}).encode()
    if (size := sum(array.nbytes for array in arrays.values())) > MOST_BYTES:
        raise ValueError(f"the circuit has {size:,} bytes, and a file at most {MOST_BYTES:,}")
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text, np.uint8), **arrays)


def read(file: IO[bytes], names: Iterable[str]) -> tuple[Node, dict[str, NDArray[Any]]]:
    try:
        with zipfile.ZipFile(file) as archive:
            _check_sizes(archive.infolist(), file.seek(0, os.SEEK_END))
            header = _read_header(archive)
            return header, {name: _read_array(archive, name, MOST_BYTES) for name in names}
    except _DAMAGE as error:
        raise FormatError(f"it is truncated, damaged or no .npz file ({error})") from None


def _check_sizes(members: list[zipfile.ZipInfo], file_size: int) -> None:
    """Before anything is read, so that no claim in the file can cost time or memory."""
    if (total := sum(member.file_size for member in members)) > MOST_BYTES:
        raise FormatError(f"it claims {total:,} bytes; the limit is {MOST_BYTES >> 30} GiB")
    for member in members:
        if member.compress_type not in _MOST_EXPANSION:
            raise FormatError("it is compressed in a way that NumPy does not write")
        stored = min(member.compress_size, file_size)
        if member.file_size > stored * _MOST_EXPANSION[member.compress_type]:
            raise FormatError(f"it is truncated: {member.filename!r:.60} claims more than it holds")


def _read_header(archive: zipfile.ZipFile) -> Node:
    header = Node(
        parse_json(_read_array(archive, "header", _MOST_HEADER_BYTES).tobytes()), "header"
    )
    if header["format"].value != FORMAT:
        header["format"].refuse(f"must be {FORMAT!r}")
    if (version := header["version"].integer()) != VERSION:
        raise FormatError(f"its format has version {version}, and this release reads {VERSION}")
    return header


def _read_array(archive: zipfile.ZipFile, name: str, most_bytes: int) -> NDArray[Any]:
    if f"{name}.npy" not in archive.namelist():
        raise FormatError(f"it is no circuit: it lacks the array {name!r}")
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        try:
            is_first_version = npy.read_magic(file) == (1, 0)
            read_start = (
                npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            )
            shape, _, dtype = read_start(file)
        except _BAD_ARRAY as error:
            raise FormatError(f"the array {name!r} is damaged ({error})") from None
        if dtype.kind not in "iu":
            raise FormatError(f"{name} is an array of {dtype}; it must be of integers")
        claimed, held = math.prod(shape) * dtype.itemsize, member.file_size - file.tell()
        if claimed != held:
            raise FormatError(f"{name} claims the shape {shape}, but holds {held:,} bytes")
        if held > most_bytes:
            raise FormatError(f"{name} has {held:,} bytes; the limit is {most_bytes:,}")
        file.seek(0)
        array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
        return array
