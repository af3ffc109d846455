"""What a circuit's verification key says of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from boojum_gpu.prover._protocol import selectors
from boojum_gpu.prover._protocol.field import DIGEST
from boojum_gpu.prover._protocol.gate_set import repeat
from boojum_gpu.prover._protocol.key import GateDescription, VerificationKey

if TYPE_CHECKING:
    from boojum_gpu.prover._circuit.circuit import Circuit


def draft_key(circuit: Circuit, lde_factor: int, cap_size: int) -> VerificationKey:
    """The circuit's key, but for the cap."""

    def describe(index: int) -> GateDescription:
        gate = repeat(circuit.gates.gates[index], circuit.geometry)
        return GateDescription(index, gate.constants, gate.degree)

    geometry, tree = circuit.geometry, selectors.map_leaves(describe, circuit.selectors)
    placed = selectors.leaves(tree)
    degree = max(len(path) + gate.degree for gate, path in placed)
    constants = max(len(path) + gate.num_constants for gate, path in placed)
    constants = max(constants, geometry.num_constant_columns)
    return VerificationKey(
        geometry=geometry,
        domain_size=circuit.rows,
        total_tables_len=circuit.tables.shape[1],
        public_inputs_locations=circuit.public_inputs,
        extra_constant_polys_for_selectors=constants - geometry.num_constant_columns,
        table_ids_column_idxes=(constants,) if geometry.num_lookups else (),
        # Dividing by x^n - 1 lowers the degree by one.
        quotient_degree=1 << max(degree - 2, 0).bit_length(),
        selectors_placement=tree,
        fri_lde_factor=lde_factor,
        cap_size=cap_size,
        setup_merkle_tree_cap=np.zeros((0, DIGEST), np.uint64),
    )
