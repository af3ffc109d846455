"""Starts a proof, and collects it. A setup's first proof is recorded, and later ones replay it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from boojum_gpu._compiler.graph import TooLarge
from boojum_gpu._compiler.integers import compile_on_integers
from boojum_gpu._failures import frees_on_error
from boojum_gpu.fields import BF, Words
from boojum_gpu.fri import VerificationError
from boojum_gpu.prover._circuit.witness import Witness
from boojum_gpu.prover._protocol.constraints import known_at_z, mismatches_at_z, require_none
from boojum_gpu.prover._protocol.key import VerificationKey
from boojum_gpu.prover._protocol.layout import extension_values
from boojum_gpu.prover._protocol.proof import Proof, ProofConfig
from boojum_gpu.prover._stages.fixed import DeviceSetup
from boojum_gpu.prover._stages.prove import AT_Z_WRITTEN, INPUTS_READ, AtZ, queue_rounds
from cudart_py import (
    CudaEvent,
    CudaEventCreateFlags,
    CudaStream,
    CudaStreamCreateFlags,
    DevicePoolAllocation,
    DeviceSlice,
    Recording,
    StreamLike,
    alloc_scratch,
    memory_copy_async,
    u32,
    upload_scratch,
)
from cudart_py.library import NoConstructor, wait_for_users

_END = object()


class PendingProof(NoConstructor):
    """A proof that the device is working on."""

    _finish: Callable[[], Proof] | None
    _outcome: Proof | Exception
    _COMES_FROM = "Setup.submit()"

    @frees_on_error
    def result(self) -> Proof:
        """Wait, and return the proof or raise ``WitnessError``. Later proofs are not waited for."""
        if finish := self._finish:
            try:
                self._outcome = finish()
            except ValueError as error:
                self._outcome = error
            self._finish = None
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


class _Replays:
    """The recording of one kind of proof, and how to read its results."""

    def __init__(self, rounds: Callable[..., Any], counts_lookups: bool) -> None:
        readers = self.readers = list[Callable[[Words], Any]]()

        def queue(values: DeviceSlice, *rest: Any) -> list[DeviceSlice]:
            results = rounds(values, *[None] * counts_lookups, *rest)
            readers[:] = (result.read for result in results)
            return [result.parts[0] for result in results]

        self.recording = Recording(queue)


class Prover:
    """Proves with a setup for as long as that is on the device."""

    def __init__(self, setup: DeviceSetup) -> None:
        self.setup, self._checks = setup, 0
        self._replays: dict[tuple[Any, ...], _Replays] = {}
        self._latest: CudaEvent | None = None  # the end of the latest proof

    @property
    def is_busy(self) -> bool:
        return self._latest is not None and not self._latest.query()

    def start(
        self,
        vk: VerificationKey,
        config: ProofConfig,
        as_boojum: bool,
        witness: Witness,
        stream: StreamLike,
        uploads_apart: bool,
        on_stage: Callable[[str], None],
        diagnose: Callable[[], Exception | None],
    ) -> PendingProof:
        """``uploads_apart`` lets the upload pass what ``stream`` still has to do."""
        apart = CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING)
        on_stage("upload")
        inputs = _on_device(witness, self.setup.value_count, apart if uploads_apart else stream)
        for part in inputs:
            wait_for_users(part, stream)
        at_z, done = (
            CudaEvent.create_with_flags(CudaEventCreateFlags.DISABLE_TIMING) for _ in range(2)
        )

        def on_mark(label: Any) -> None:
            if label is INPUTS_READ:
                for part in inputs:
                    if isinstance(part, DevicePoolAllocation):  # a user's memory is only viewed
                        part.free_async(stream)
            elif label is AT_Z_WRITTEN:
                at_z.record(stream)
            else:
                on_stage(label)

        key = as_boojum, witness.multiplicities is None
        if key not in self._replays:
            rounds = partial(queue_rounds, self.setup, vk, config, as_boojum)
            self._replays[key] = _Replays(rounds, counts_lookups=key[1])
        replays = self._replays[key]
        results = replays.recording.run(inputs, stream, on_mark)
        done.record(stream)
        self._latest, self._checks = done, self._checks + 1
        downloads = [
            partial(_download, read, words, event, apart)
            for read, words, event in zip(replays.readers, results, (at_z, done), strict=True)
        ]
        # Compiling the check pays only for several proofs.
        mismatches = self._compiled if self._checks > 1 else partial(_on_values, self._mismatches)
        pending = object.__new__(PendingProof)
        pending._finish = partial(_finish, mismatches, diagnose, *downloads)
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


def _on_device(witness: Witness, count: int, stream: StreamLike) -> list[DeviceSlice]:
    """Return the values that the cells read, and the multiplicities if it has them."""
    values, counts = witness.values[:count], witness.multiplicities
    is_there = isinstance(values, DeviceSlice)
    inputs = [values.transmute(BF) if is_there else upload_scratch(BF, values, stream)]
    if isinstance(counts, DeviceSlice):  # a recording's inputs must not share an allocation
        inputs.append(alloc_scratch(u32, len(counts), stream))
        wait_for_users(counts, stream)
        memory_copy_async(inputs[1], counts, stream)
    elif counts is not None:
        inputs.append(upload_scratch(u32, counts, stream))
    return inputs


def _on_values(function: Callable[[Sequence[Any]], list[Any]], pairs: Words) -> list[Any]:
    return function(extension_values(pairs))


def _download(
    read: Callable[[Words], Any], words: DeviceSlice, written: CudaEvent, stream: CudaStream
) -> Any:
    written.synchronize()
    return read(words.to_numpy(stream))


def _finish(
    mismatches: Callable[[Words], list[Any]],
    diagnose: Callable[[], Exception | None],
    download_at_z: Callable[[], AtZ],
    download_proof: Callable[[], Proof],
) -> Proof:
    """Check the constraints while the device is busy with the openings."""
    at_z = download_at_z()
    try:
        if at_z.copies_differ:
            raise VerificationError("constraints", "two joined variables have different values")
        require_none(*mismatches(np.vstack([at_z.challenges, at_z.values])))
    except VerificationError as failure:
        raise diagnose() or ValueError(
            f"{failure}, but the witness as it is now satisfies the circuit. Either it was changed"
            " before its proof was collected, or the device computes wrongly"
        ) from None
    return download_proof()
