"""Starts a proof. A setup's first proof is recorded, and later ones replay it."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from boojum_gpu._compiler.graph import TooLarge
from boojum_gpu._compiler.integers import compile_on_integers
from boojum_gpu._failures import frees_on_error
from boojum_gpu.commitment import Queued
from boojum_gpu.fields import BF, Words
from boojum_gpu.prover._circuit.witness import Witness
from boojum_gpu.prover._protocol.constraints import known_at_z, mismatches_at_z
from boojum_gpu.prover._protocol.key import VerificationKey
from boojum_gpu.prover._protocol.layout import extension_values
from boojum_gpu.prover._protocol.proof import Proof, ProofConfig
from boojum_gpu.prover._stages.collect import Collector, EarlyDownload, QueuedDownload, Spare
from boojum_gpu.prover._stages.fixed import DeviceSetup
from boojum_gpu.prover._stages.prove import AT_Z_WRITTEN, INPUTS_READ, queue_rounds
from boojum_gpu.prover._stages.upload import Inbox, Inputs, in_turn
from cudart_py import (
    CudaEvent,
    CudaStream,
    CudaStreamCreateFlags,
    DeviceSlice,
    Recording,
    StreamLike,
    u32,
)
from cudart_py.library import NoConstructor, new_event

_END = object()


class PendingProof(NoConstructor):
    """A proof that the device is working on."""

    _finish: Callable[[], Proof] | None
    _outcome: Proof | Exception
    _inbox: Inbox | None
    _COMES_FROM = "Setup.submit()"

    @frees_on_error
    def result(self) -> Proof:
        """Wait, and return the proof or raise ``WitnessError``. Later proofs are not waited for."""
        if finish := self._finish:
            try:
                self._outcome = finish()
            except ValueError as error:
                self._outcome = error
            self._finish = self._inbox = None
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome


def one_ahead(
    submit: Callable[[Any], PendingProof], witnesses: Iterator[Any]
) -> Iterator[Proof | ValueError]:
    """If a witness cannot be had or submitted, the proof before it is still yielded."""
    earlier: list[PendingProof | ValueError] = []
    while True:
        try:
            witness = next(witnesses, _END)
            latest = [] if witness is _END else [_or_error(submit, witness)]
        except Exception:
            yield from map(_collect, earlier)
            raise
        yield from map(_collect, earlier)
        if not (earlier := latest):
            return


def _or_error(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except ValueError as error:
        return error


def _collect(started: PendingProof | ValueError) -> Proof | ValueError:
    return started if isinstance(started, ValueError) else _or_error(started.result)


class _Kind(NamedTuple):
    """What the proofs with the same options share."""

    recording: Recording
    readers: list[Queued[Any]]  # of its results
    spare: Spare  # for their downloads


class Prover:
    """Proves with a setup for as long as that is on the device."""

    def __init__(self, setup: DeviceSetup) -> None:
        self.setup, self._proofs = setup, 0
        self._kinds: dict[tuple[bool, bool], _Kind] = {}
        self._inbox: Callable[[], Inbox | None] = lambda: None  # pending proofs keep it alive

    def inbox(self, has_room: Callable[[int], bool], stream: StreamLike) -> Inbox | None:
        """Return the one that pending proofs share, or else a new one if so many bytes fit."""
        values, entries = self.setup.value_count, self.setup.layout.vk.total_tables_len
        if not (inbox := self._inbox()) and has_room(BF.itemsize * values + u32.itemsize * entries):
            self._inbox = weakref.ref(inbox := Inbox(values, entries, stream))
        return inbox

    def start(
        self,
        vk: VerificationKey,
        config: ProofConfig,
        as_boojum: bool,
        witness: Witness,
        inbox: Inbox | None,
        stream: StreamLike,
        on_stage: Callable[[str], None],
        diagnose: Callable[[], Exception | None],
    ) -> PendingProof:
        """Upload the witness, into ``inbox`` if there is one, and queue its proof."""
        kind, written = (as_boojum, witness.multiplicities is None), list[CudaEvent]()
        recording, readers, spare = self._kinds.setdefault(kind, _Kind(Recording(), [], deque()))
        apart = CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING)

        inputs: Inputs

        def queue(mark: Callable[[Any], None]) -> list[DeviceSlice]:
            given = inputs.slices[0], next(iter(inputs.slices[1:]), None)
            results = queue_rounds(self.setup, vk, config, as_boojum, *given, stream, mark)
            readers[:] = [replace(result, parts=()) for result in results]
            return [result.parts[0] for result in results]

        def on_mark(label: Any) -> None:
            if label is INPUTS_READ:
                inputs.release()
            elif label is AT_Z_WRITTEN:
                written.append(new_event(stream))
            else:
                on_stage(label)

        on_stage("upload")
        with (
            inbox.filled(witness, apart, stream)
            if inbox
            else in_turn(witness, self.setup.value_count, stream)
        ) as inputs:
            results = recording.run(queue, inputs.slices, stream, on_mark)
        at_z = EarlyDownload(readers[0], results[0], written[0], apart)
        proof = QueuedDownload(readers[1], results[1], spare, stream)
        self._proofs += 1  # compiling the check pays only for several
        mismatches = self._compiled if self._proofs > 1 else partial(_on_values, self._mismatches)
        pending = object.__new__(PendingProof)
        pending._finish = Collector(mismatches, diagnose, bool(config.pow_bits), at_z, proof)
        pending._inbox = inbox
        return pending

    @property
    def _mismatches(self) -> Callable[[Sequence[Any]], list[Any]]:
        return partial(mismatches_at_z, self.setup.layout)

    @cached_property
    def _compiled(self) -> Callable[[Words], list[Any]]:
        count = sum(known_at_z(self.setup.layout).values())
        try:
            compiled = compile_on_integers(self._mismatches, count)
        except TooLarge:  # each custom gate is within the limit, but all repetitions may not be
            return partial(_on_values, self._mismatches)
        return lambda pairs: compiled(pairs.tolist())


def _on_values(function: Callable[[Sequence[Any]], list[Any]], pairs: Words) -> list[Any]:
    return function(extension_values(pairs))
