"""The jobs of ``boojum-gpu air prove``: traces of one AIR."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from boojum_gpu import air
from boojum_gpu.air import Air, BatchProof, Preprocessed, Proof, StarkConfig
from boojum_gpu.cli._inputs import naming, npy_view, sha256
from boojum_gpu.cli._job import Content, Fetch, Job, Outcome, Prover, Steps
from boojum_gpu.cli._progress import READ, WRITE, Stages
from boojum_gpu.cli._record import AirRecord
from boojum_gpu.cli._report import describe_device, device_facts

_PROOF_NAMES = {"json": "proof.json", "postcard": "proof.bin"}


@dataclass(frozen=True)
class AirFile:
    """The recipe of all jobs. The AIR itself travels with the prover."""

    path: Path
    sha256: str


class Details(NamedTuple):
    """What the command has found out about a trace. With a ``problem``, that job fails."""

    public_values: tuple[int, ...] = ()
    modified_ns: int = 0
    problem: str = ""


class AirProver(Prover):
    STAGES = 11

    def __init__(
        self,
        config: StarkConfig,
        own: Air,
        format: Literal["json", "postcard"],
        memory_limit: int | None,
    ) -> None:
        self._config, self._air = config, own
        self._format, self._memory_limit = format, memory_limit
        self.outputs = "vk.json", "public_values.json", _PROOF_NAMES[format]
        self._preprocessed: Preprocessed | None = None

    def wanted(self, job: Job, digest: Callable[[Path], str]) -> AirRecord:
        """A digest would let anyone test guesses of a hidden trace, so its time stands in."""
        assert job.path is not None
        hiding, details = self._config.hiding, job.details
        made_from = {
            "plonky3": air.PLONKY3_VERSION,
            "air_sha256": job.recipe.sha256,
            "trace_sha256": None if hiding else digest(job.path),
            "trace_modified_ns": details.modified_ns if hiding else None,
            "public_values_sha256": None if details.problem else sha256(_public_file(job)),
            "format": self._format,
        }
        return AirRecord(made_from | self._options())

    def _options(self) -> dict[str, Any]:
        return asdict(self._config) | {"field": self._config.field.NAME}

    def steps(
        self, job: Job, file: AbstractContextManager[Content], fetch: Fetch, stages: Stages
    ) -> Steps:
        stages.start(READ)
        with file as content, naming(job.path):
            if job.details.problem:
                raise ValueError(job.details.problem)
            needed = self._required_bytes(trace := npy_view(content.data))
            with stages.paused():
                yield job.recipe
            with stages.queueing() as on_stage:
                proof = self._prove(trace, job.details.public_values, needed, on_stage)
            stages.collect()
            stages.start(WRITE)
            files = {"vk.json": self._preprocessed.key.to_bytes()} if self._preprocessed else {}
            files["public_values.json"] = _public_file(job)
            files[_PROOF_NAMES[self._format]] = proof.to_bytes(self._format)
            record = self.wanted(job, lambda _: content.sha256.result())
        facts = {
            "rows": len(trace),
            "width": self._air.width,
            **self._options(),
            "security_level": self._config.security_level,
            "required_bytes": needed,
            **device_facts(),
            "public_values": job.details.public_values,
        }
        return Outcome(job, "", {}, record, files, facts)

    def _required_bytes(self, trace: NDArray[Any]) -> int:
        if trace.dtype.kind not in "iub" or trace.shape[1:] != (self._air.width,):
            raise ValueError(
                f"it is an array of {trace.dtype} with the shape {trace.shape}; a trace must be of"
                f" integers, with the shape (rows, {self._air.width})"
            )
        if self._air.has_lookups:
            return air.required_bytes(self._config, [self._air], [len(trace)])
        return air.required_bytes(self._config, self._air, len(trace))

    def _prove(
        self, trace: Any, publics: tuple[int, ...], needed: int, on_stage: Callable[[str], object]
    ) -> Proof | BatchProof:
        config, own, limit = self._config, self._air, self._memory_limit
        fits = limit is None or needed <= limit  # or else the proof is refused, and needs no setup
        if own.preprocessed_width and not self._preprocessed and fits:
            on_stage("setup")
            self._preprocessed = air.setup_preprocessed(config, own)
        options: Any = {"preprocessed": self._preprocessed, "memory_limit": limit}
        if own.has_lookups:
            return air.prove_batch(config, [own], [trace], [publics], **options, on_stage=on_stage)
        return air.prove(config, own, trace, publics, **options, on_stage=on_stage)

    @staticmethod
    def describe(facts: Mapping[str, Any]) -> str:
        secrecy = "hides the trace" if facts["hiding"] else "does not hide the trace"
        return (
            f"{describe_device(facts)}\n"
            f"trace:    {facts['width']} columns of {facts['rows']} rows over {facts['field']}\n"
            f"proof:    {facts['security_level']} bits of security (conjectured); it {secrecy}\n"
            f"memory:   {-(-facts['required_bytes'] // 2**20):,} MiB"
        )


def _public_file(job: Job) -> bytes:
    return json.dumps(job.details.public_values).encode()
