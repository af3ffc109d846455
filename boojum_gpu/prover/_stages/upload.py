"""Brings a witness onto the device, in its proof's own turn or beside the proof before it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from boojum_gpu.fields import BF
from boojum_gpu.prover._circuit.witness import Witness
from cudart_py import (
    CudaEvent,
    CudaStream,
    DeviceSlice,
    StreamLike,
    alloc_scratch,
    memory_copy_async,
    memory_upload,
    u32,
)
from cudart_py.library import new_event, wait_event, wait_for_users


class Inputs(NamedTuple):
    """The values that the cells read, and any multiplicities. ``release`` follows their use."""

    slices: list[DeviceSlice]
    release: Callable[[], None]


@contextmanager
def in_turn(witness: Witness, count: int, stream: StreamLike) -> Iterator[Inputs]:
    """Upload on the proof's stream, into memory that the proof then takes for other things."""
    values, counts = witness.values[:count], witness.multiplicities
    is_there = isinstance(values, DeviceSlice)
    # Multiplicities are always copied, since a recording's inputs must not share an allocation.
    copied = [(BF, values)] * (not is_there) + [(u32, counts)] * (counts is not None)
    buffers = [alloc_scratch(dtype, len(source), stream) for dtype, source in copied]
    for buffer, (_, source) in zip(buffers, copied, strict=True):
        _fill(buffer, source, stream)
    if is_there:
        wait_for_users(values, stream)

    def release() -> None:
        for buffer in buffers:
            buffer.free_async()

    yield Inputs([values.transmute(BF), *buffers] if is_there else [*buffers], release)


class Inbox:
    """Memory for one witness after another, which each fills as soon as the last has been read.

    A pool cannot serve here. Its free memory all belongs to the proof that is under way, so it
    would grow by every upload on another stream.
    """

    def __init__(self, values: int, entries: int, stream: StreamLike) -> None:
        self._buffers = alloc_scratch(BF, values, stream), alloc_scratch(u32, entries, stream)
        self._free, self._lock = new_event(stream), threading.Lock()

    @contextmanager
    def filled(self, witness: Witness, apart: CudaStream, stream: StreamLike) -> Iterator[Inputs]:
        """Upload on ``apart``, for a proof on ``stream``."""
        sources = [witness.values[: len(self._buffers[0])], witness.multiplicities]
        buffers: list[DeviceSlice] = [*self._buffers[: 1 + (sources[1] is not None)]]
        read: list[CudaEvent] = []
        with self._lock:
            try:
                apart.wait_event(self._free)
                for buffer, source in zip(buffers, sources, strict=False):
                    _fill(buffer, source, apart)
                wait_event(stream, new_event(apart))
                yield Inputs(buffers, lambda: read.append(new_event(stream)))
            finally:
                if not read:  # after an error, either stream may still use it
                    wait_event(apart, new_event(stream))
                self._free = read[0] if read else new_event(apart)


def _fill(buffer: DeviceSlice, source: object, stream: StreamLike) -> None:
    if isinstance(source, DeviceSlice):
        wait_for_users(source, stream)
        memory_copy_async(buffer, source, stream)
    else:
        memory_upload(buffer, source, stream)
