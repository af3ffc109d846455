"""The ``.npz`` file of a circuit or a setup: a JSON header, and arrays of integers."""

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from boojum_gpu._formats.errors import FormatError
from boojum_gpu._formats.json_files import Node, parse_json
from boojum_gpu.files import PathLike, replacing
from boojum_gpu.prover._circuit.arrays import exact


class Format(NamedTuple):
    """A kind of file. All versions up to ``version``, which is written, can be read."""

    kind: str
    version: int

    @property
    def name(self) -> str:
        return f"boojum-gpu {self.kind}"


CIRCUIT = Format("circuit", 2)  # Version 1 has no formulas and no copies, and always a witness.
SETUP = Format("setup", 1)
_OPTIONAL_ARRAYS = "copies", "values", "multiplicities", "tree"
MAX_BYTES, _MAX_HEADER_BYTES = 2**35, 2**23
_MAX_NPY_HEADER_BYTES = 2**14  # NumPy itself would unpack whatever length a file announces.
_MAX_EXPANSION = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError)
_BAD_ARRAY = (SyntaxError, TokenError, ValueError, TypeError)


def write(
    path: PathLike, form: Format, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Write the file atomically, or refuse a circuit that could not be read back."""
    arrays = {
        name: a for name, a in arrays.items() if a is not None and (a.size or name != "copies")
    }
    # The header vouches for these, so that a damaged directory cannot make one just vanish.
    optional = {"optional_arrays": [name for name in _OPTIONAL_ARRAYS if name in arrays]}
    text = json.dumps({"format": form.name, "version": form.version, **header, **optional}).encode()
    if (size := sum(array.nbytes for array in arrays.values())) > MAX_BYTES:
        raise ValueError(f"the circuit has {size:,} bytes, and a file at most {MAX_BYTES:,}")
    if len(text) > _MAX_HEADER_BYTES:
        raise ValueError(f"the gates take {len(text):,} bytes, and can take {_MAX_HEADER_BYTES:,}")
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text, np.uint8), **arrays)


class Archive:
    """An open file, of which only the ``header`` and the arrays' ``shapes`` have been read.

    An optional array that the file lacks has no shape, and is not unpacked.
    """

    def __init__(self, archive: zipfile.ZipFile, form: Format, dtypes: Mapping[str, type]) -> None:
        self._archive, self.header = archive, _read_header(archive, form)
        present = {name.removesuffix(".npy") for name in archive.namelist()}
        if listed := self.header.get("optional_arrays"):
            present |= {name.of(str) for name in listed.items(at_most=len(_OPTIONAL_ARRAYS))}
        if form is CIRCUIT and self.header["version"].value == 1:
            present |= {"values", "multiplicities"}
        absent = {*_OPTIONAL_ARRAYS} - present
        self._dtypes = {name: dtype for name, dtype in dtypes.items() if name not in absent}
        self.shapes = {name: _read_shape(archive, name) for name in self._dtypes}

    def array(self, name: str) -> NDArray[Any]:
        """Unpack an array as stored. For the limit, each counts as the type that it becomes."""
        sizes = (math.prod(self.shapes[n]) * np.dtype(t).itemsize for n, t in self._dtypes.items())
        if (total := sum(sizes)) > MAX_BYTES:
            raise FormatError(f"it unpacks to {total:,} bytes; the limit is {MAX_BYTES >> 30} GiB")
        return _read_array(self._archive, name)


@contextmanager
def reading(file: IO[bytes], form: Format, dtypes: Mapping[str, type]) -> Iterator[Archive]:
    """Open the file, and turn any sign of damage within the block into a ``FormatError``."""
    try:
        with zipfile.ZipFile(file) as archive:
            _check_sizes(archive.infolist(), file.seek(0, os.SEEK_END))
            yield Archive(archive, form, dtypes)
    except _DAMAGE as error:
        raise FormatError(f"it is truncated, damaged or no .npz file ({error})") from None


def _check_sizes(members: list[zipfile.ZipInfo], file_size: int) -> None:
    """Refuse absurd sizes before anything is read, so that no claim can cost time or memory."""
    if (total := sum(member.file_size for member in members)) > MAX_BYTES:
        raise FormatError(f"it claims {total:,} bytes; the limit is {MAX_BYTES >> 30} GiB")
    for member in members:
        if member.compress_type not in _MAX_EXPANSION:
            raise FormatError("it is compressed in a way that NumPy does not write")
        stored = min(member.compress_size, file_size)
        if member.file_size > stored * _MAX_EXPANSION[member.compress_type]:
            raise FormatError(f"it is truncated: {member.filename!r:.60} claims more than it holds")


def _read_header(archive: zipfile.ZipFile, form: Format) -> Node:
    if (length := math.prod(_read_shape(archive, "header"))) > _MAX_HEADER_BYTES:
        raise FormatError(f"header has {length:,} bytes; the limit is {_MAX_HEADER_BYTES:,}")
    text = exact("header", _read_array(archive, "header"), np.uint8).tobytes()
    header = Node(parse_json(text), "header")
    if (found := header["format"].value) != form.name:
        if found in (CIRCUIT.name, SETUP.name):
            raise FormatError(f"it is a {found.split()[1]}'s file, and not a {form.kind}'s")
        header["format"].refuse(f"must be {form.name!r}")
    if not 1 <= (version := header["version"].integer()) <= form.version:
        raise FormatError(
            f"its format has version {version}; this release reads 1 to {form.version}"
        )
    return header


def _read_shape(archive: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    if f"{name}.npy" not in archive.namelist():
        raise FormatError(f"it is no circuit or setup: it lacks the array {name!r}")
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        start = io.BytesIO(file.read(_MAX_NPY_HEADER_BYTES))
    try:
        is_first_version = npy.read_magic(start) == (1, 0)
        read_start = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_start(start)
    except _BAD_ARRAY as error:
        raise FormatError(f"the array {name!r} is damaged ({error})") from None
    if dtype.kind not in "iu":
        raise FormatError(f"{name} is an array of {dtype}; it must be of integers")
    claimed, held = math.prod(shape) * dtype.itemsize, member.file_size - start.tell()
    if claimed != held or min(shape, default=0) < 0:
        raise FormatError(f"{name} claims the shape {shape}, but holds {held:,} bytes")
    return shape


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as file:
        array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
        return array
