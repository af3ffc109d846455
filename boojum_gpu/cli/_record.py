"""``job.json``: what a folder's outputs were made from, and which files they are."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

from boojum_gpu.cli._recipe import CONFIG_FLAGS, Options, Recipe, options_of
from boojum_gpu.prover import GOLDILOCKS, FormatError, ProofConfig, Suite
from cudart_py.checks import instance

Format: TypeAlias = Literal["json", "bincode"]
# The names of the key, the gates and the proof.
OUTPUT_NAMES: dict[Format, tuple[str, str, str]] = {
    "json": ("vk.json", "gates.json", "proof.json"),
    "bincode": ("vk.bin", "gates.json", "proof.bin"),
}
_VERSION = 2
AIR_OUTPUT_NAMES = "vk.json", "public_values.json", "proof.json", "proof.bin"
_AIR_KIND, _AIR_VERSION = "air", 1
_MAX_BYTES = 2**16  # a record takes about 700
_TEXTS = "circuit_sha256", "setup_sha256", "witness_sha256", "vk_sha256", "circuit_type"


@dataclass(frozen=True)
class JobRecord:
    """The record of a boojum proof, or what a job asks for, in which case options may be missing.

    Version 1 has only ``circuit_sha256`` and the configuration, and its proofs were all Rust's.
    """

    options: Options
    as_boojum: bool
    format: Format = "json"
    # The digests are of the input files. The built-in example has none.
    circuit_sha256: str | None = None
    setup_sha256: str | None = None
    witness_sha256: str | None = None
    vk_sha256: str | None = None
    circuit_type: str | None = None  # as --circuit gave it
    outputs: Mapping[str, str] = field(default_factory=dict)  # SHA-256 by name

    @classmethod
    def asking_for(
        cls, recipe: Recipe, options: Options, as_boojum: bool, format: Format
    ) -> JobRecord:
        """Make the record of a job with this recipe, as yet without its files' digests."""
        named = {"vk_sha256": recipe.vk_sha256, "circuit_type": recipe.circuit_type}
        return cls(options, as_boojum, format, outputs={}, **named)

    def of_files(self, job_sha256: str | None, setup_sha256: str | None) -> JobRecord:
        """Add the digests. With a setup's, the job's file is a witness, and otherwise a circuit."""
        if setup_sha256 is None:
            return replace(self, circuit_sha256=job_sha256)
        return replace(self, setup_sha256=setup_sha256, witness_sha256=job_sha256)

    @property
    def output_names(self) -> Collection[str]:
        return OUTPUT_NAMES[self.format]

    def fulfils(self, wanted: Record) -> bool:
        """Tell whether this is the record of the job that ``wanted`` asks for."""
        if not isinstance(wanted, JobRecord):
            return False
        is_same_input = replace(self, options=wanted.options, outputs=wanted.outputs) == wanted
        return is_same_input and wanted.options.items() <= self.options.items()

    def to_bytes(self) -> bytes:
        """Return the content of the file."""
        members = {"version": _VERSION, **self.options, **asdict(self)}
        del members["options"]
        return json.dumps(members, separators=(",", ":")).encode()

    @classmethod
    def parse(cls, members: dict[str, Any]) -> JobRecord:
        config = ProofConfig(**{name: members[name] for name in CONFIG_FLAGS})
        if (version := members.get("version")) is None:
            digest = instance("circuit_sha256", members["circuit_sha256"], str)
            return cls(options_of(config, GOLDILOCKS), as_boojum=True, circuit_sha256=digest)
        if version != _VERSION:
            raise ValueError(f"its version is {version}, and this release reads 1 to {_VERSION}")
        texts = {name: members[name] for name in _TEXTS}
        outputs = instance("outputs", members["outputs"], dict)
        for name, text in (*texts.items(), *outputs.items()):
            if text is not None:
                instance(name, text, str)
        if {*outputs} != {*OUTPUT_NAMES[members["format"]]}:
            raise ValueError("its outputs are not those of its format")
        options = options_of(config, Suite.named(members["suite"]))
        as_boojum = instance("as_boojum", members["as_boojum"], bool)
        return cls(options, as_boojum, members["format"], outputs=outputs, **texts)


@dataclass(frozen=True)
class AirRecord:
    """The record of an AIR's proof. ``job`` has all that the proof was made from."""

    job: Mapping[str, Any]
    outputs: Mapping[str, str] = field(default_factory=dict)  # SHA-256 by name

    @property
    def output_names(self) -> Collection[str]:
        return self.outputs.keys()

    def fulfils(self, wanted: Record) -> bool:
        return isinstance(wanted, AirRecord) and self.job == wanted.job

    def to_bytes(self) -> bytes:
        members = {"kind": _AIR_KIND, "version": _AIR_VERSION, **asdict(self)}
        return json.dumps(members, separators=(",", ":")).encode()

    @classmethod
    def parse(cls, members: dict[str, Any]) -> AirRecord:
        if (version := members["version"]) != _AIR_VERSION:
            raise ValueError(f"its version is {version}, and this release reads {_AIR_VERSION}")
        outputs = instance("outputs", members["outputs"], dict)
        if not outputs or not {*outputs} <= {*AIR_OUTPUT_NAMES}:
            raise ValueError("its outputs are not those of an AIR's proof")
        return cls(instance("job", members["job"], dict), outputs)


Record: TypeAlias = JobRecord | AirRecord


def load_record(path: Path) -> Record:
    """Read a record of any kind and version. Any other file raises ``FormatError``."""
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES)
    try:
        members = instance("the record", json.loads(data), dict)
        return (AirRecord if members.get("kind") == _AIR_KIND else JobRecord).parse(members)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise FormatError(f"{path} is not a job record ({error!r})") from None
