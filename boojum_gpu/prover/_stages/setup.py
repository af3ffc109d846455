"""Setup: the commitment to all that does not depend on the witness."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from boojum_gpu import BF, DeviceMatrix
from boojum_gpu.ops_complex import batch_inv_in_place, generate_permutation_matrix, get_powers_of_w
from boojum_gpu.ops_simple import mul_into_x, sub
from boojum_gpu.profiling import stages
from boojum_gpu.prover._circuit.circuit import Circuit, draft_key
from boojum_gpu.prover._protocol.basics import GENERATOR, log2, require_type
from boojum_gpu.prover._protocol.gate_set import GateSet
from boojum_gpu.prover._protocol.key import VerificationKey
from boojum_gpu.prover._protocol.layout import Layout, column_shifts
from boojum_gpu.prover._protocol.proof import ProofConfig, checked_config
from boojum_gpu.prover._stages import memory
from boojum_gpu.prover._stages.device import base_list, new_matrix, new_vector, upload
from boojum_gpu.prover._stages.oracle import Columns, Oracle, groups_of, interpolate
from cudart_py import DeviceSlice, get_device, memory_upload, u32


@dataclass(frozen=True, eq=False)
class Fixed:
    """What the stages read from a setup."""

    oracle: Oracle
    rows: Columns
    variable_indexes: DeviceSlice
    witness_indexes: DeviceSlice
    points: DeviceSlice  # x_t, for the codeword and for the quotient's domain
    over_x_minus_1: DeviceMatrix  # a column for each coset of the quotient's domain


class Setup:
    """A circuit's setup, which stays on the device and serves any number of witnesses."""

    def __init__(
        self,
        circuit: Circuit,
        config: ProofConfig,
        vk: VerificationKey,
        fixed: Fixed,
        keeps_cosets: bool,
    ) -> None:
        self._circuit, self._config, self._vk, self._fixed = circuit, config, vk, fixed
        self._keeps_cosets, self._device = keeps_cosets, get_device()

    @property
    def vk(self) -> VerificationKey:
        return self._vk

    @property
    def gates(self) -> GateSet:
        """What a verifier needs beside the key."""
        return self._circuit.gates

    @property
    def config(self) -> ProofConfig:
        return self._config


def setup(
    circuit: Circuit, config: ProofConfig | None = None, *, keep_cosets: bool | None = None
) -> Setup:
    """Commit to the circuit. One that the device has no room to prove is refused at once.

    ``keep_cosets`` trades memory for time: the setup's columns then stay on all of the quotient's
    domain. By default they do if a proof still takes at most half of the free memory.
    """
    require_type("circuit", circuit, Circuit)
    config = checked_config(ProofConfig() if config is None else config)
    key = draft_key(circuit, config.fri_lde_factor, config.merkle_tree_cap_size)
    layout = Layout(key, circuit.gates)

    needed = partial(memory.total_bytes, layout, len(circuit.values))
    keeps = (
        2 * needed(True) <= memory.available_bytes() if keep_cosets is None else bool(keep_cosets)
    )
    memory.require_room("its setup and a proof need", needed(keeps))

    with stages("setup"):
        fixed = _commit_to_fixed_columns(layout, circuit)
        if keeps:
            fixed.oracle.keep_cosets()
        key = replace(key, setup_merkle_tree_cap=fixed.oracle.commitment.cap)
    return Setup(circuit, config, key, fixed, keeps)


def _commit_to_fixed_columns(layout: Layout, circuit: Circuit) -> Fixed:
    matrix = new_matrix(BF, layout.width("setup"), layout.rows)
    rows, indexes = groups_of(layout, "setup", matrix), upload(u32, circuit.variables)
    shifts = base_list(column_shifts(layout.rows, len(circuit.variables)))
    generate_permutation_matrix(None, indexes, shifts, rows["sigmas"].slice())
    memory_upload(rows["constants"].slice(), circuit.constants)
    padding = (0, 0), (0, layout.rows - circuit.tables.shape[1])
    memory_upload(rows["tables"].slice(), np.pad(circuit.tables, padding))
    oracle = Oracle(layout, "setup", interpolate(matrix))
    return Fixed(oracle, rows, indexes, upload(u32, circuit.witnesses), *_domain(layout))


def _domain(layout: Layout) -> tuple[DeviceSlice, DeviceMatrix]:
    """In bit-reversed order each domain is a prefix of the larger ones, so one list serves both."""
    inverses = new_matrix(BF, layout.vk.quotient_degree, layout.rows)
    points = new_vector(BF, max(layout.points, len(inverses.slice())))
    get_powers_of_w(log2(len(points)), 0, False, True, points)
    mul_into_x(points, base_list([GENERATOR]))
    sub(points[: len(inverses.slice())], base_list([1]), inverses.slice())
    batch_inv_in_place(inverses.slice())
    return points, inverses
