"""The jobs of ``boojum-gpu prove``: witnesses with their setups, which are kept for the next."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, TypeAlias

from boojum_gpu.cli._inputs import naming, parse_circuit, parse_witness, sha256, witness_of
from boojum_gpu.cli._job import Content, Fetch, Job, Outcome, Prover, Steps
from boojum_gpu.cli._progress import READ, WRITE, Stages
from boojum_gpu.cli._recipe import Recipe, options_of
from boojum_gpu.cli._record import OUTPUT_NAMES, Format, JobRecord
from boojum_gpu.cli._report import describe_circuit, setup_facts
from boojum_gpu.era import CircuitType
from boojum_gpu.prover import Circuit, Setup, Witness, example_circuit
from cudart_py import backend_name

# One of Era's setups takes 0.7 GB of the host's memory. Jobs come setup by setup, so a few do.
_MAX_SETUPS = 4
_EXAMPLE_ROWS = {"cuda": 2**18, "host": 2**10}

# What tells setups apart: the recipe, and a circuit's fingerprint.
_Key: TypeAlias = tuple[Recipe, str | None]


class _Kept(NamedTuple):
    setup: Setup
    sha256: str | None  # of its file
    kind: CircuitType | None
    key_and_gates: tuple[bytes, bytes]  # as files


class BoojumProver(Prover):
    STAGES = 12  # with a degree proof
    describe = staticmethod(describe_circuit)

    def __init__(self, as_boojum: bool, format: Format, memory_limit: int | None) -> None:
        self._as_boojum, self._format, self._memory_limit = as_boojum, format, memory_limit
        self.outputs = OUTPUT_NAMES[format]
        self._setups: dict[_Key, _Kept] = {}  # the least recently used first
        self._refusals: dict[Recipe, str] = {}  # so that a bad file is not read for every witness

    def wanted(self, job: Job, digest: Callable[[Path], str]) -> JobRecord:
        recipe = job.recipe
        record = JobRecord.asking_for(recipe, recipe.known_options(), self._as_boojum, self._format)
        return record.of_files(
            *(digest(path) if path else None for path in (job.path, recipe.path))
        )

    def steps(
        self, job: Job, file: AbstractContextManager[Content], fetch: Fetch, stages: Stages
    ) -> Steps:
        as_boojum, format = self._as_boojum, self._format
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
            with stages.queueing() as on_stage:
                pending = kept.setup.submit(
                    witness, hiding=False, as_boojum=as_boojum, on_stage=on_stage
                )
            yield key
            proof = pending.result()
            stages.collect()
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
        recipe, limit = key[0], self._memory_limit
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
                digest = hashing.submit(sha256, content)
                loaded = recipe.load(content, self._memory_limit, stages.start)
        except ValueError as error:
            self._refusals[recipe] = str(error)
            raise
        return self._to_keep(recipe, loaded, digest.result())

    def _to_keep(self, recipe: Recipe, setup: Setup, sha256: str | None) -> _Kept:
        kind = recipe.type_of(setup)
        key_file = setup.vk.to_bytes(self._format, variant=kind.variant if kind else None)
        return _Kept(setup, sha256, kind, (key_file, setup.gates.to_bytes()))


def _parse(job: Job, content: memoryview) -> tuple[Circuit | None, Witness]:
    """Return the job's witness, and its circuit unless it has a setup's file."""
    if job.recipe.path is not None:
        return None, parse_witness(content)
    circuit = parse_circuit(content) if job.path else example_circuit(_EXAMPLE_ROWS[backend_name()])
    return circuit, witness_of(circuit)
