"""A setup, which is all that does not depend on the witness, and proving with it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from boojum_gpu._failures import frees_on_error
from boojum_gpu._formats.errors import FormatError
from boojum_gpu._formats.sizes import parse_size
from boojum_gpu.fields import Words
from boojum_gpu.files import PathLike
from boojum_gpu.hashes import GOLDILOCKS, Suite
from boojum_gpu.profiling import stages
from boojum_gpu.prover._circuit.check import find_fault, require_table_ids, require_witness
from boojum_gpu.prover._circuit.circuit import Circuit
from boojum_gpu.prover._circuit.witness import Witness
from boojum_gpu.prover._protocol.formats import Source
from boojum_gpu.prover._protocol.gate_set import GateSet
from boojum_gpu.prover._protocol.key import VerificationKey
from boojum_gpu.prover._protocol.layout import Layout
from boojum_gpu.prover._protocol.proof import Proof, ProofConfig
from boojum_gpu.prover._stages.fixed import DeviceSetup, FixedArrays
from boojum_gpu.prover._stages.matching import require_same_cap, require_same_parameters
from boojum_gpu.prover._stages.pending import PendingProof, Prover, one_ahead
from boojum_gpu.prover._stages.plan import Plan, Sizes, fastest_plan
from boojum_gpu.prover._stages.residency import Residency
from boojum_gpu.prover._stages.setup_file import StoredSetup
from cudart_py import DeviceSlice, StreamLike
from cudart_py.checks import boolean, instance
from cudart_py.library import NoConstructor, new_event

_OnStage: TypeAlias = Callable[[str], object] | None


class Setup(NoConstructor):
    """A circuit's setup, which serves any number of witnesses.

    It lives on the host, and stays on the device too until it is released, or another setup needs
    the room. The next proof then brings it back.
    """

    _circuit: Circuit
    _config: ProofConfig
    _vk: VerificationKey
    _roots: Words | None
    _keep_cosets: bool | None
    _residency: Residency
    _COMES_FROM = "setup() or Setup.load()"

    @property
    def vk(self) -> VerificationKey:
        return self._vk

    @property
    def gates(self) -> GateSet:
        """The gates, which the key names too."""
        return self._circuit.gates

    @property
    def config(self) -> ProofConfig:
        return self._config

    @property
    def suite(self) -> Suite:
        return self._vk.suite or GOLDILOCKS

    @property
    def circuit(self) -> Circuit:
        """The circuit, without a witness."""
        return self._circuit

    @property
    def plan(self) -> Plan:
        """The plan for memory with which it last came onto the device."""
        return self._residency.plan

    @frees_on_error
    def prove(
        self,
        witness: Any,
        multiplicities: Any = None,
        *,
        hiding: bool | None = None,
        as_boojum: bool = False,
        stream: StreamLike = None,
        on_stage: _OnStage = None,
    ) -> Proof:
        """Prove a ``Witness`` or an array of values, or raise ``WitnessError``.

        A boojum proof gives its witness away, so the caller must say ``hiding=False``: nothing in
        the witness is secret. ``as_boojum`` implies that, and makes exactly Rust's proof, without
        the additions that ``verify`` demands for lookups and custom gates.

        ``on_stage`` gets each stage's name when the host starts it. Work runs on ``stream``.
        """
        job = witness, multiplicities, hiding, as_boojum, stream, on_stage
        return self._start(*job, overlaps=False).result()

    @frees_on_error
    def submit(
        self,
        witness: Any,
        multiplicities: Any = None,
        *,
        hiding: bool | None = None,
        as_boojum: bool = False,
        stream: StreamLike = None,
        on_stage: _OnStage = None,
    ) -> PendingProof:
        """Upload the witness and queue its proof, which ``result()`` then waits for.

        Leave the witness unchanged until then. If there is room, pending proofs share memory for
        one witness beyond the plan, through which an upload runs beside the proof before it.
        """
        job = witness, multiplicities, hiding, as_boojum, stream, on_stage
        return self._start(*job, overlaps=True)

    def _start(
        self,
        witness: Any,
        multiplicities: Any,
        hiding: bool | None,
        as_boojum: bool,
        stream: StreamLike,
        on_stage: _OnStage,
        overlaps: bool,
    ) -> PendingProof:
        _require_no_hiding(hiding, as_boojum)
        if not isinstance(witness, Witness):
            witness = Witness(witness, multiplicities)
        elif multiplicities is not None:
            raise TypeError("a Witness has its own multiplicities, so pass no others")
        self._circuit._require_fit(witness)
        with stages("prove", on_stage) as start, self._on_device(stream, start) as prover:
            inbox = None
            if overlaps and not isinstance(witness.values, DeviceSlice):
                inbox = prover.inbox(self._residency.has_room_beside_a_proof, stream)
            job = self._vk, self._config, bool(as_boojum), witness, inbox, stream, start
            return prover.start(*job, diagnose=partial(_diagnose, self._circuit, witness))

    def prove_each(
        self,
        witnesses: Iterable[Any],
        *,
        hiding: bool | None = None,
        as_boojum: bool = False,
        stream: StreamLike = None,
    ) -> Iterator[Proof | ValueError]:
        """Yield for each witness in turn its proof, or the ``ValueError`` of a bad one.

        It takes the next witness before it yields a proof, which keeps the device busy.
        """
        _require_no_hiding(hiding, as_boojum)
        submit = partial(self.submit, hiding=False, as_boojum=as_boojum, stream=stream)
        return one_ahead(submit, iter(witnesses))

    def release(self) -> None:
        """Free its memory on the device."""
        self._residency.release()

    def save(self, path: PathLike) -> None:
        """Write a ``.npz`` file atomically, with the key and the top of the tree and no witness."""
        StoredSetup(self._circuit, self._config, self.suite, self._vk, self._roots).save(path)

    @classmethod
    @frees_on_error
    def load(
        cls,
        path: Source,
        *,
        vk: VerificationKey | None = None,
        memory_limit: int | str | None = None,
        stream: StreamLike = None,
        on_stage: _OnStage = None,
    ) -> Setup:
        """Read a file from ``save`` or from the exporter, with the options of ``setup``.

        A saved tree is not built again. Any other file raises ``FormatError``.
        """
        limit = None if memory_limit is None else parse_size(memory_limit)
        circuit, config, suite, stored_vk, roots = StoredSetup.load(path)
        made = cls._prepared(circuit, config, suite, vk, limit, None)
        damaged = partial(
            FormatError, "the setup file is damaged: its key is not that of its contents"
        )
        if stored_vk is not None:
            made._vk = replace(made._vk, setup_merkle_tree_cap=stored_vk.setup_merkle_tree_cap)
            if made.vk.to_json() != stored_vk.to_json():
                raise damaged()
            if vk is not None:
                require_same_cap(stored_vk, vk)
        made._roots = roots
        made._commit(None if stored_vk else vk, stream, on_stage)
        if stored_vk is not None and made.vk.to_json() != stored_vk.to_json():
            raise damaged()
        return made

    @classmethod
    def _prepared(
        cls,
        circuit: Circuit,
        config: ProofConfig,
        suite: Suite,
        vk: VerificationKey | None,
        limit: int | None,
        keep_cosets: bool | None,
    ) -> Setup:
        """Check all that needs no device. The key still lacks its cap."""
        require_table_ids(circuit)
        config.validate()
        made = object.__new__(cls)
        made._circuit, made._config, made._roots = circuit.without_witness(), config, None
        made._keep_cosets, made._residency = keep_cosets, Residency(limit)
        made._vk = replace(
            circuit._draft_key,
            fri_lde_factor=config.fri_lde_factor,
            cap_size=config.merkle_tree_cap_size,
            suite=suite,
        )
        if vk is not None:
            require_same_parameters(made._vk, instance("vk", vk, VerificationKey))
        return made

    def _commit(self, vk: VerificationKey | None, stream: StreamLike, on_stage: _OnStage) -> None:
        with stages("setup", on_stage) as start, self._on_device(stream, start) as prover:
            self._roots = prover.setup.commitment.subtree_roots
            self._vk = replace(self._vk, setup_merkle_tree_cap=prover.setup.commitment.cap)
        if vk is not None:
            require_same_cap(self._vk, vk)

    def _on_device(
        self, stream: StreamLike, start: Callable[[str], None]
    ) -> AbstractContextManager[Prover]:
        circuit = self._circuit

        def build(plan: Plan) -> Prover:
            start("setup")
            fixed = circuit.variables, circuit.witnesses, circuit.constants, circuit.tables
            arrays = FixedArrays(*fixed, circuit.copies, circuit._min_values)
            layout = Layout(self._vk, self.gates)
            made = DeviceSetup(layout, arrays, plan.storage, self.suite.hasher, self._roots, stream)
            new_event(stream).synchronize()  # so that proofs can run on any other stream
            return Prover(made)

        sizes = Sizes(circuit._min_values, circuit.copies.shape[1])
        shape = self._vk, self._config, sizes, self._keep_cosets
        return self._residency.use(partial(fastest_plan, *shape), build)


@frees_on_error
def setup(
    circuit: Circuit,
    config: ProofConfig | None = None,
    *,
    suite: Suite | None = None,
    vk: VerificationKey | None = None,
    memory_limit: int | str | None = None,
    keep_cosets: bool | None = None,
    stream: StreamLike = None,
    on_stage: _OnStage = None,
) -> Setup:
    """Commit to a circuit, which needs no witness. If ``vk`` is given, the key must match it.

    The setup and a proof then take at most ``memory_limit``, in bytes or as in "6GiB", and at most
    what is free. If no plan fits, the error says how much would, before any work. ``keep_cosets``
    allows only the plans that do or do not keep the setup on all of the quotient's domain.

    ``suite`` and the sizes in ``config`` default to those of ``vk``, and else to the usual ones.
    """
    instance("circuit", circuit, Circuit)
    key = None if vk is None else instance("vk", vk, VerificationKey)
    if config is None:
        config = ProofConfig(key.fri_lde_factor, key.cap_size) if key else ProofConfig()
    if suite is None:
        suite = (key and key.suite) or GOLDILOCKS
    made = Setup._prepared(
        circuit,
        instance("config", config, ProofConfig),
        instance("suite", suite, Suite),
        key,
        None if memory_limit is None else parse_size(memory_limit),
        None if keep_cosets is None else boolean("keep_cosets", keep_cosets),
    )
    made._commit(key, stream, on_stage)
    return made


def prove(
    circuit: Circuit,
    setup: Setup,
    *,
    hiding: bool | None = None,
    as_boojum: bool = False,
    stream: StreamLike = None,
    on_stage: _OnStage = None,
) -> Proof:
    """Do ``setup.prove`` for the witness of a circuit, which must be the setup's own circuit."""
    _require_no_hiding(hiding, as_boojum)
    require_witness(circuit)
    original = instance("setup", setup, Setup).circuit
    if circuit.variables is not original.variables and circuit.fingerprint != original.fingerprint:
        raise ValueError("the setup is of another circuit: only the witness may differ")
    options: dict[str, Any] = {"as_boojum": as_boojum, "stream": stream, "on_stage": on_stage}
    return setup.prove(circuit.values, circuit.multiplicities, hiding=False, **options)


def _diagnose(circuit: Circuit, witness: Witness) -> Exception | None:
    on_host = witness.on_host()
    return find_fault(circuit.with_witness(on_host.values, on_host.multiplicities))


def _require_no_hiding(hiding: bool | None, as_boojum: bool) -> None:
    as_boojum = boolean("as_boojum", as_boojum)
    if not as_boojum if hiding is None else boolean("hiding", hiding):
        raise ValueError(
            "a boojum proof cannot hide its witness: whoever has the proof may learn the private"
            " inputs. If none of them is secret, say so with hiding=False. For a secret"
            " witness, write an AIR: boojum_gpu.air hides by default"
        )
