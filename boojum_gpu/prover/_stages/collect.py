"""Brings a queued proof to the host, and does all that it can while the device is still busy."""

import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from boojum_gpu.commitment import Queued
from boojum_gpu.fields import Words
from boojum_gpu.fri import VerificationError
from boojum_gpu.prover._protocol.constraints import require_none
from boojum_gpu.prover._protocol.proof import Proof
from boojum_gpu.prover._stages.prove import AtZ
from cudart_py import (
    CudaEvent,
    CudaStream,
    DeviceSlice,
    HostAllocation,
    StreamLike,
    memory_copy_async,
)
from cudart_py.library import new_event, wait_event

# Pinned memory that no download needs any more, each with the event after its last copy.
Spare: TypeAlias = deque[tuple[HostAllocation, CudaEvent]]


class EarlyDownload(NamedTuple):
    """``AtZ``, which is fetched on a stream of its own while the proof goes on."""

    reader: Queued[AtZ]
    words: DeviceSlice
    written: CudaEvent
    stream: CudaStream

    def wait(self) -> AtZ:
        self.written.synchronize()
        self.reader.check(words := self.words.to_numpy(self.stream))
        return self.reader.read(words)


class QueuedDownload:
    """The proof's words, which the device sends as soon as it has them.

    Their pinned memory comes from ``spare`` and goes back there, since freeing it would wait for
    all later proofs.
    """

    def __init__(
        self, reader: Queued[Proof], words: DeviceSlice, spare: Spare, stream: StreamLike
    ) -> None:
        try:
            pinned, last_copy = spare.pop()
            wait_event(stream, last_copy)  # of a proof that nobody collected
        except IndexError:
            pinned = HostAllocation.alloc(words.dtype, len(words))
        memory_copy_async(pinned, words, stream)
        self.reader, self.length = reader, len(words)
        self._pinned, self._arrived = pinned, new_event(stream)
        weakref.finalize(self, spare.append, (pinned, self._arrived))

    def wait_into(self, words: Words) -> None:
        view = self._pinned.as_slice()
        self._arrived.synchronize()
        words[:] = view


class Collector:
    """Calling it waits, checks the witness, and returns the proof. An interrupt loses nothing."""

    def __init__(
        self,
        mismatches: Callable[[Words], list[Any]],
        diagnose: Callable[[], Exception | None],
        has_work: bool,
        at_z: EarlyDownload,
        proof: QueuedDownload,
    ) -> None:
        self._mismatches, self._diagnose, self._has_work = mismatches, diagnose, has_work
        self._at_z: EarlyDownload | None = at_z
        self._proof = proof

    def __call__(self) -> Proof:
        reader = self._proof.reader
        words = np.full(self._proof.length, 0, np.uint64)  # unlike zeros, this touches its pages
        early = None if self._has_work else reader.read(words)  # a nonce is no view
        if self._at_z:
            self._check(self._at_z.wait())
            self._at_z = None  # its stream and memory are freed now, and not after the wait
        self._proof.wait_into(words)
        reader.check(words)
        return early or reader.read(words)

    def _check(self, at_z: AtZ) -> None:
        try:
            if at_z.copies_differ:
                raise VerificationError("constraints", "two joined variables have different values")
            require_none(*self._mismatches(at_z.known))
        except VerificationError as failure:
            raise self._diagnose() or ValueError(
                f"{failure}, but the witness as it is now satisfies the circuit. Either it was"
                " changed before its proof was collected, or the device computes wrongly"
            ) from None
