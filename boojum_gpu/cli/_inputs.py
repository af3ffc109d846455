"""Reads the files that jobs are made of. Their content travels, so workers share no file system."""

import hashlib
import io
import json
import math
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from boojum_gpu.cli._trace_file import PICKLED, TRUNCATED, reading_npy
from boojum_gpu.prover import Circuit, FormatError, Witness, refuse_circuit_file

CIRCUIT_FORMAT, SETUP_FORMAT = "boojum-gpu circuit", "boojum-gpu setup"
_MAX_FILE_BYTES = 2**35  # a job holds its file in memory, and no reader takes a larger one
_MAX_HEADER_BYTES = 2**24
_NO_HEADER = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError),
    *(KeyError, ValueError),
)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None


def input_size(path: Path, limit: int = _MAX_FILE_BYTES) -> int:
    """Return the size of a file that can be an input, or raise a ``ValueError`` that names it."""
    with _reading(path):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
        size = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
        raise ValueError(f"{path}: it is not a file of at most {size}")
    return status.st_size


def read_input(path: Path, limit: int = _MAX_FILE_BYTES) -> bytes:
    """Return the file's content, or raise a ``ValueError`` that names it."""
    input_size(path, limit)
    with _reading(path):
        return path.read_bytes()


def sha256(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()


def read_into(path: Path, buffer: memoryview) -> None:
    """Do as ``read_input``, into a buffer of the size that the file had."""
    with _reading(path), path.open("rb") as file:
        if file.readinto(buffer) != len(buffer) or file.read(1):
            raise ValueError(f"{path}: its size changed while it was read")


class _ViewFile(io.RawIOBase):
    """Reads a buffer, which ``BytesIO`` would first copy."""

    def __init__(self, view: memoryview) -> None:
        self._view, self._position = view, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, len(self._view))[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        part = self._view[self._position : self._position + len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)


def _starts_with(content: memoryview, head: bytes) -> bool:
    return bytes(content[: len(head)]) == head


def _as_file(content: memoryview) -> IO[bytes]:
    return io.BufferedReader(_ViewFile(content))


@contextmanager
def naming(path: Path | None) -> Iterator[None]:
    """Put a file's name before the message of the block's ``ValueError``."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}" if path else str(error)) from None


def npz_header(source: Path | IO[bytes]) -> dict[str, Any]:
    """Return the header of a circuit or a setup of ours, unchecked. Any other file gives ``{}``."""
    if isinstance(source, Path) and not source.is_file():  # opening a pipe would wait
        return {}
    with suppress(*_NO_HEADER), zipfile.ZipFile(source) as npz, npz.open("header.npy") as member:
        # The array's bytes follow the one line break, which ends NumPy's own header.
        stored = member.read(_MAX_HEADER_BYTES)
        header = json.loads(stored[stored.index(b"\n", stored.index(b"}")) + 1 :])
        return header if isinstance(header, dict) else {}
    return {}


def parse_circuit(content: memoryview) -> Circuit:
    """Read a circuit that has its witness."""
    try:
        circuit = Circuit.load(_as_file(content))
    except FormatError as error:
        refuse_circuit_file(_as_file(content))
        if npz_header(_as_file(content)).get("format") == SETUP_FORMAT:
            raise FormatError(
                "it is a setup: pass --setup before it, and witnesses after"
            ) from None
        if _starts_with(content, b"PK"):
            raise
        raise FormatError(f"{error}. A witness needs --setup FILE before it") from None
    if circuit.values is None:
        raise FormatError("it has no witness: pass --setup before it, and witnesses after")
    return circuit


def witness_of(circuit: Circuit) -> Witness:
    """Return the circuit's witness, with no copy."""
    return Witness(circuit.values, circuit.multiplicities, circuit.public_inputs)


def parse_witness(content: memoryview) -> Witness:
    """Read boojum's ``WitnessVec``, a ``.npy`` file of values, or a circuit file's witness."""
    if _starts_with(content, b"PK\3\4"):
        return witness_of(parse_circuit(content))
    if _starts_with(content, npy.MAGIC_PREFIX):
        values = npy_view(content)
        if values.dtype.kind not in "iu" or values.ndim != 1:
            raise FormatError(
                f"it is an array of {values.dtype} with the shape {values.shape}; a witness must be"
                " one list of integers"
            )
        return Witness(values)
    return Witness.from_bytes(content)


def npy_view(content: memoryview) -> NDArray[Any]:
    """Return a view of the array in a ``.npy`` file. NumPy's own reader would copy it."""
    file = _as_file(content)
    with reading_npy():
        if (version := npy.read_magic(file)) not in ((1, 0), (2, 0), (3, 0)):
            raise ValueError(f"its version is {version}")
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        if min(shape, default=0) < 0 or not dtype.itemsize:
            raise ValueError(f"it is an array of {dtype} with the shape {shape}")
    if dtype.hasobject:
        raise FormatError(PICKLED)
    if math.prod(shape) * dtype.itemsize > len(content) - file.tell():
        raise FormatError(TRUNCATED)
    values = np.frombuffer(content, dtype, math.prod(shape), file.tell())
    return values.reshape(shape, order="F" if is_fortran else "C")
