"""A witness apart from its circuit."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from boojum_gpu._device.operands import plain_slice
from boojum_gpu._formats.json_files import as_format_error
from boojum_gpu.fields import BF
from boojum_gpu.files import PathLike, replacing
from boojum_gpu.prover._circuit.arrays import exact
from boojum_gpu.prover._protocol.bincode import Reader
from boojum_gpu.prover._protocol.formats import HEAD_BYTES, Source, opened, refusing
from boojum_gpu.prover._protocol.key import checked_locations
from boojum_gpu.prover._protocol.limits import MAX_COLUMNS, MAX_POINTS
from boojum_gpu.prover._protocol.schemas import WITNESS
from cudart_py import DeviceSlice, HostAllocation, HostRegistration, u32, u64


class Witness:
    """The values of a circuit's variables, as boojum's ``WitnessVec`` has them.

    An array of ``uint64`` is neither copied nor scanned, and each word counts as its residue. It
    may be pinned, mapped from a file, or on the device: a slice, or another library's array.
    ``multiplicities`` are counted if left out. ``public_inputs_locations``, if given, must be the
    circuit's, which catches a witness of another circuit early.
    """

    values: Any  # Words, or a DeviceSlice
    multiplicities: Any  # Indexes, a DeviceSlice or None
    public_inputs_locations: tuple[tuple[int, int], ...] | None

    def __init__(
        self,
        values: Any,
        multiplicities: Any = None,
        public_inputs_locations: Iterable[tuple[int, int]] | None = None,
    ) -> None:
        self.values = _as_it_lies("values", values, u64, BF)
        self.multiplicities = self.public_inputs_locations = None
        if multiplicities is not None:
            self.multiplicities = _as_it_lies("multiplicities", multiplicities, u32)
        if public_inputs_locations is not None:
            self.public_inputs_locations = checked_locations(
                public_inputs_locations, MAX_COLUMNS, MAX_POINTS
            )

    @classmethod
    def load(cls, path: Source) -> Witness:
        """Read a ``WitnessVec`` in bincode from a path or an open file, straight into its arrays.

        Raises ``FormatError`` for any other file.
        """
        with opened(path) as (file, size):
            return cls._read(Reader(file, size))

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Witness:
        """Read a file's content. The arrays are views of ``data``."""
        view = memoryview(data).cast("B")
        with refusing(bytes(view[:HEAD_BYTES])):
            return cls._read(Reader(view, len(view)))

    @classmethod
    def _read(cls, reader: Reader) -> Witness:
        with as_format_error("it is no witness (boojum's WitnessVec in bincode)"):
            stored = WITNESS.read_all(reader)
            counts = stored["multiplicities"]
            locations = stored["public_inputs_locations"]
            return cls(stored["all_values"], counts if len(counts) else None, locations or None)

    def on_host(self) -> Witness:
        """Return it with NumPy arrays, which takes a download of what is on the device."""
        values, counts = (
            part.to_numpy() if isinstance(part, DeviceSlice) else part
            for part in (self.values, self.multiplicities)
        )
        return Witness(values, counts, self.public_inputs_locations)

    def save(self, path: PathLike) -> None:
        """Write a ``WitnessVec`` in bincode, atomically. What is None becomes an empty list."""
        on_host = self.on_host()
        stored = {
            "public_inputs_locations": self.public_inputs_locations or (),
            "all_values": on_host.values,
            "multiplicities": () if self.multiplicities is None else on_host.multiplicities,
        }
        with as_format_error("this Witness cannot be stored"):
            pieces = [*WITNESS.write(stored)]
        with replacing(path) as file:
            file.writelines(pieces)

    def __repr__(self) -> str:
        is_on_device = isinstance(self.values, DeviceSlice)
        return f"<Witness of {len(self.values) if is_on_device else self.values.size} values>"


def _as_it_lies(name: str, value: Any, *types: Any) -> Any:
    """Return a slice for device memory of one of those types, and otherwise an array."""
    if isinstance(value, HostAllocation | HostRegistration):
        value = np.asarray(value)
    elif isinstance(value, DeviceSlice) or hasattr(value, "__cuda_array_interface__"):
        if len(shape := getattr(value, "shape", (0,))) != 1:
            raise ValueError(f"{name} has the shape {tuple(shape)}; it must be a list")
        return plain_slice(name, DeviceSlice.from_slice(value), types)
    return exact(name, value, types[0].numpy_dtype.type, copy=None)
