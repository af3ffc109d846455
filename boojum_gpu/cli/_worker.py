"""What one GPU does: it proves job after job, and reuses their setups."""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias

from boojum_gpu.cli._inputs import naming, parse_circuit, parse_witness, read_input, witness_of
from boojum_gpu.cli._job import Content, Fetch, Job, Outcome, Settings
from boojum_gpu.cli._progress import READ, WRITE, QueuedStages, Stages
from boojum_gpu.cli._read_ahead import ReadAhead
from boojum_gpu.cli._recipe import Recipe, options_of
from boojum_gpu.cli._record import OUTPUT_NAMES, JobRecord
from boojum_gpu.cli._report import setup_facts
from boojum_gpu.era import CircuitType
from boojum_gpu.installation import run_self_test
from boojum_gpu.prover import Circuit, Setup, Witness, example_circuit
from cudart_py import CudaError, CudaErrorCode, backend_name

# One of Era's setups takes 0.7 GB of the host's memory. Jobs come setup by setup, so a few do.
_MAX_SETUPS = 4
_EXAMPLE_ROWS = {"cuda": 2**18, "host": 2**10}

# What tells setups apart: the recipe, and a circuit's fingerprint.
_Key: TypeAlias = tuple[Recipe, str | None]
_Steps: TypeAlias = Generator[_Key, None, Outcome]


class _Kept(NamedTuple):
    setup: Setup
    sha256: str | None  # of its file
    kind: CircuitType | None
    key_and_gates: tuple[bytes, bytes]  # as files


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@contextmanager
def _fetched(path: Path | None, fetch: Fetch) -> Iterator[Content]:
    data = b"" if path is None else fetch(path)
    with ThreadPoolExecutor(1) as hashing:  # which releases the GIL, and outlasts the proof
        yield Content(memoryview(data), hashing.submit(_sha256, data))


class _Task:
    """A job under way. Once it has ended, it has an ``outcome``."""

    def __init__(self, job: Job, stages: Stages, steps: _Steps) -> None:
        self._job, self._stages, self._steps = job, stages, steps
        self.key: _Key | None = None
        self.outcome: Outcome | None = None

    def advance(self) -> None:
        """Run to the next pause."""
        if self.outcome:
            return
        job = self._job
        try:
            self.key = next(self._steps)
            return
        except StopIteration as end:
            outcome = end.value
        except ValueError as error:
            outcome = Outcome(job, str(error))
        except (CudaError, MemoryError) as error:
            if isinstance(error, CudaError) and error.code != CudaErrorCode.ErrorMemoryAllocation:
                raise
            cause = str(error) or "the host is out of memory"
            outcome = Outcome(job, f"{job.path}: {cause}" if job.path else cause)
        self._stages.stop()
        self.outcome = outcome._replace(times_ms=self._stages.times_ms)

    def finish(self) -> Outcome:
        while not self.outcome:
            self.advance()
        return self.outcome


def _finish_all(tasks: deque[_Task]) -> Iterator[Outcome]:
    while tasks:
        yield tasks.popleft().finish()


class Worker:
    """Proves jobs on the current device, in this process or as a Ray actor."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._setups: dict[_Key, _Kept] = {}  # the least recently used first
        self._refusals: dict[Recipe, str] = {}  # so that a bad file is not read for every witness

    def ready(self) -> None:
        """Raise if this process cannot allocate, compile or launch."""
        run_self_test()

    def run(self, job: Job, fetch: Fetch, stages: Stages | None = None) -> Outcome:
        """Prove the job. A fault of its files is an outcome, and one of the device is raised.

        ``fetch`` is asked for the setup's file only if this worker does not have that setup.
        """
        stages = stages or Stages()
        steps = self._steps(job, _fetched(job.path, fetch), fetch, stages, None)
        return _Task(job, stages, steps).finish()

    def run_all(self, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
        """Do as ``run`` for this machine's files, and yield the outcomes in the jobs' order.

        The next proof is queued before one is collected, so the device goes on while that is
        encoded and written, and while later files are read.
        """
        tasks: deque[_Task] = deque()  # the first is on the device, and any others have failed
        with closing(ReadAhead(job.path for job in jobs if job.path)) as files:
            for job in jobs:
                stages = Stages()
                steps = self._steps(job, files.take(), read_input, stages, QueuedStages())
                (task := _Task(job, stages, steps)).advance()
                if tasks and not task.outcome and task.key != tasks[0].key:
                    yield from _finish_all(tasks)  # since another setup may need its memory
                task.advance()
                if not task.outcome:
                    yield from _finish_all(tasks)
                tasks.append(task)
                if tasks[0].outcome:
                    yield from _finish_all(tasks)
            yield from _finish_all(tasks)

    def _steps(
        self,
        job: Job,
        file: AbstractContextManager[Content],
        fetch: Fetch,
        stages: Stages,
        queued: QueuedStages | None,
    ) -> _Steps:
        """Prove the job, with a pause once its setup is known and one once its proof is queued.

        With ``queued`` it waits for the device only after that.
        """
        as_boojum, format, _ = self._settings
        stages.start(READ)
        with file as content, naming(job.path):
            circuit, witness = _parse(job, content.data)
            key = job.recipe, circuit.fingerprint if circuit else None
            with stages.paused():
                yield key
            kept = self._setup(key, circuit, fetch, stages)
            if format == "bincode" and kept.setup.vk.geometry.num_lookups and not as_boojum:
                raise ValueError(
                    "bincode has no room for its lookups' degree proof: add --as-boojum"
                )
            if queued:
                stages.stop()
            on_stage = (queued or stages).start
            pending = kept.setup.submit(
                witness, hiding=False, as_boojum=as_boojum, on_stage=on_stage
            )
            if queued:
                queued.stop()
            yield key
            proof = pending.result()
            for name, milliseconds in queued.times_ms() if queued else ():
                stages.add(name, milliseconds)
            stages.start(WRITE)
            proof_file = proof.to_bytes(format, variant=kept.kind.variant if kept.kind else None)
            digest = content.sha256.result() if job.path else None
        files = dict(zip(OUTPUT_NAMES[format], (*kept.key_and_gates, proof_file), strict=True))
        options = options_of(kept.setup.config, kept.setup.suite)
        record = JobRecord.asking_for(job.recipe, options, as_boojum, format)
        facts = {
            **setup_facts(kept.setup, kept.kind),
            "public_inputs": proof.public_inputs.tolist(),
        }
        return Outcome(job, "", {}, record.of_files(digest, kept.sha256), files, facts)

    def _setup(self, key: _Key, circuit: Circuit | None, fetch: Fetch, stages: Stages) -> _Kept:
        """Return the job's setup, and make room for it on the host and within the memory limit."""
        recipe, limit = key[0], self._settings.memory_limit
        if recipe in self._refusals:
            raise ValueError(self._refusals[recipe])
        kept = self._setups.pop(key, None)
        if len(self._setups) == _MAX_SETUPS:
            del self._setups[next(iter(self._setups))]
        if limit is not None:  # otherwise they are released when the card runs short
            for other in self._setups.values():
                other.setup.release()
        if kept is None and circuit:
            kept = self._to_keep(recipe, recipe.set_up(circuit, limit, stages.start), None)
        elif kept is None:
            kept = self._load(recipe, fetch, stages)
        self._setups[key] = kept
        return kept

    def _load(self, recipe: Recipe, fetch: Fetch, stages: Stages) -> _Kept:
        assert recipe.path is not None
        try:
            content = fetch(recipe.path)
            with ThreadPoolExecutor(1) as hashing:
                digest = hashing.submit(_sha256, content)
                loaded = recipe.load(content, self._settings.memory_limit, stages.start)
        except ValueError as error:
            self._refusals[recipe] = str(error)
            raise
        return self._to_keep(recipe, loaded, digest.result())

    def _to_keep(self, recipe: Recipe, setup: Setup, sha256: str | None) -> _Kept:
        kind = recipe.type_of(setup)
        key_file = setup.vk.to_bytes(self._settings.format, variant=kind.variant if kind else None)
        return _Kept(setup, sha256, kind, (key_file, setup.gates.to_bytes()))


def _parse(job: Job, content: memoryview) -> tuple[Circuit | None, Witness]:
    """Return the job's witness, and its circuit unless it has a setup's file."""
    if job.recipe.path is not None:
        return None, parse_witness(content)
    circuit = parse_circuit(content) if job.path else example_circuit(_EXAMPLE_ROWS[backend_name()])
    return circuit, witness_of(circuit)
