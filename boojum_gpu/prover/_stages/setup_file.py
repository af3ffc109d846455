"""The setup file: a circuit's file without a witness, with its options, its key and its tree."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import NamedTuple

import numpy as np

from boojum_gpu._formats.errors import FormatError
from boojum_gpu.commitment import DIGEST_WORDS
from boojum_gpu.fields import Words
from boojum_gpu.files import PathLike
from boojum_gpu.hashes import Suite
from boojum_gpu.prover._circuit import archive
from boojum_gpu.prover._circuit.arrays import exact
from boojum_gpu.prover._circuit.circuit import FIXED_ARRAY_TYPES, Circuit
from boojum_gpu.prover._protocol.formats import Source, opened
from boojum_gpu.prover._protocol.key import VerificationKey
from boojum_gpu.prover._protocol.proof import ProofConfig


class StoredSetup(NamedTuple):
    """A file's content. The exporter has no key and no tree to give."""

    circuit: Circuit
    config: ProofConfig
    suite: Suite
    vk: VerificationKey | None
    roots: Words | None

    def save(self, path: PathLike) -> None:
        header = {"proof_config": asdict(self.config), "suite": self.suite.name}
        header |= {"vk": self.vk.to_json()} if self.vk else {}
        arrays = {name: getattr(self.circuit, name) for name in FIXED_ARRAY_TYPES}
        archive.write(
            path, archive.SETUP, self.circuit._header() | header, arrays | {"tree": self.roots}
        )

    @classmethod
    def load(cls, path: Source) -> StoredSetup:
        types = FIXED_ARRAY_TYPES | {"tree": np.uint64}
        with opened(path) as (file, _), archive.reading(file, archive.SETUP, types) as stored:
            header, key = stored.header, stored.header.get("vk")
            config = ProofConfig(
                *(header["proof_config"][option.name].integer() for option in fields(ProofConfig))
            )
            config.validate()
            suite = Suite.named(header["suite"].of(str))
            vk = VerificationKey.from_json(key.value) if key else None
            if (shape := stored.shapes.get("tree")) is not None:
                _check_tree(shape, vk)
            circuit = Circuit._from_archive(stored)
            roots = None if shape is None else exact("tree", stored.array("tree"), np.uint64)
            return cls(circuit, config, suite, vk, roots)


def _check_tree(shape: tuple[int, ...], vk: VerificationKey | None) -> None:
    if vk is None:
        raise FormatError("it has a tree, but no key to check that against")
    low, high = max(vk.cap_size, vk.fri_lde_factor), vk.domain_size * vk.fri_lde_factor
    if shape[1:] != (DIGEST_WORDS,) or shape[0].bit_count() != 1 or not low <= shape[0] <= high:
        raise FormatError(
            f"tree has the shape {shape}; it must be (count, 4), for a power of two from {low} to"
            f" {high}"
        )
