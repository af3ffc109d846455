"""What the command line says about one setup, and making that setup."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from boojum_gpu import era, prover
from boojum_gpu.cli._inputs import CIRCUIT_FORMAT, naming, npz_header, sha256
from boojum_gpu.era import CircuitType
from boojum_gpu.prover import GOLDILOCKS, Circuit, ProofConfig, Setup, Suite, VerificationKey

CONFIG_FLAGS = {
    "fri_lde_factor": "--lde-factor",
    "merkle_tree_cap_size": "--cap-size",
    "security_level": "--security-level",
    "pow_bits": "--pow-bits",
}
# The members of ProofConfig, and the suite's name under "suite".
Options = dict[str, Any]


def options_of(config: ProofConfig, suite: Suite) -> Options:
    """Return all that decides how a circuit is proved."""
    return {**asdict(config), "suite": suite.name}


@dataclass(frozen=True)
class Recipe:
    """Says how to get a setup. Equal recipes give one setup, so a worker keeps it under this."""

    path: Path | None  # of the setup's file; None if each job is a circuit that brings its own
    vk_path: Path | None = None
    vk_file: bytes | None = field(default=None, repr=False)
    circuit_type: str | None = None
    given: tuple[tuple[str, Any], ...] = ()  # the options that flags have set

    @property
    def vk_sha256(self) -> str | None:
        return None if self.vk_file is None else sha256(self.vk_file)

    def _vk(self) -> VerificationKey | None:
        with naming(self.vk_path):
            return None if self.vk_file is None else VerificationKey.from_bytes(self.vk_file)

    def _named_type(self) -> CircuitType | None:
        return None if self.circuit_type is None else era.circuit_type(self.circuit_type)

    def check(self) -> None:
        """Raise ``ValueError`` for all that is wrong whatever the setup's file holds."""
        vk, kind, suite = self._vk(), self._named_type(), dict(self.given).get("suite")
        if kind and suite not in (None, kind.suite.name):
            raise ValueError(f"--suite is {suite}, but {kind.name} has {kind.suite.name}")
        if vk and kind:
            with naming(self.vk_path):
                era.settle(vk, kind)
        if self._is_for_circuits:
            self._for_circuits()[0].validate()

    @cached_property
    def _is_for_circuits(self) -> bool:
        return self.path is None or npz_header(self.path).get("format") == CIRCUIT_FORMAT

    def known_options(self) -> Options:
        """Return the options that hold without reading a setup's file, which has all the rest."""
        return options_of(*self._for_circuits()) if self._is_for_circuits else dict(self.given)

    def _for_circuits(self) -> tuple[ProofConfig, Suite]:
        """Choose a circuit's options: from flags, else the key, else the type, else the default."""
        vk, kind = self._vk(), self._named_type()
        options = options_of(*((kind.config, kind.suite) if kind else (ProofConfig(), GOLDILOCKS)))
        if vk:
            options.update(fri_lde_factor=vk.fri_lde_factor, merkle_tree_cap_size=vk.cap_size)
            if vk.suite:
                options["suite"] = vk.suite.name
        options.update(self.given)
        suite = Suite.named(options.pop("suite"))
        return ProofConfig(**options), suite

    def set_up(
        self, circuit: Circuit, memory_limit: int | None, on_stage: Callable[[str], object]
    ) -> Setup:
        """Make the setup of a circuit."""
        config, suite = self._for_circuits()
        made = prover.setup(
            circuit.without_witness(),
            config,
            suite=suite,
            vk=self._vk(),
            memory_limit=memory_limit,
            on_stage=on_stage,
        )
        if self.circuit_type is not None:
            era.settle(made.vk, self.circuit_type)
        return made

    def load(
        self, content: bytes, memory_limit: int | None, on_stage: Callable[[str], object]
    ) -> Setup:
        """Make the setup from its file: a circuit, or a setup of ours, the exporter or shivini."""
        with naming(self.path):
            if npz_header(io.BytesIO(content)).get("format") == CIRCUIT_FORMAT:
                return self.set_up(Circuit.load(io.BytesIO(content)), memory_limit, on_stage)
            loaded = era.load_setup(
                io.BytesIO(content),
                circuit=self.circuit_type,
                vk=self._vk(),
                memory_limit=memory_limit,
                on_stage=on_stage,
            )
            stored = options_of(loaded.config, loaded.suite)
            for name, value in self.given:
                if value != stored[name]:
                    raise ValueError(
                        f"{CONFIG_FLAGS.get(name, '--suite')} is {value}, but this setup is for"
                        f" {stored[name]}. Leave the flag out, or make another setup"
                    )
            return loaded

    def type_of(self, setup: Setup) -> CircuitType | None:
        """Return Era's type of the setup, if it is named or if the key can be of only one.

        A circuit file that comes with neither a type nor a key is never taken for Era's.
        """
        vk = self._vk()
        if self.circuit_type is not None or not (vk or self.path):
            return self._named_type()
        found = {*era.identify(setup.vk)}
        if vk and vk.variant is not None:  # which also tells the leaves apart
            found = {kind for kind in era.identify(vk) if kind.suite is setup.suite}
        return found.pop() if len(found) == 1 else None
