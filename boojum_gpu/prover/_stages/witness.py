"""Stage 1: each cell gets its variable's value."""

import numpy as np

from boojum_gpu import BF, DeviceMatrix
from boojum_gpu.ops_complex import select
from boojum_gpu.ops_simple import set_to_zero
from boojum_gpu.prover._circuit.arrays import cell_values
from boojum_gpu.prover._circuit.circuit import Circuit
from boojum_gpu.prover._protocol.field import Words
from boojum_gpu.prover._protocol.layout import Layout
from boojum_gpu.prover._stages.device import new_matrix
from boojum_gpu.prover._stages.oracle import groups_of
from boojum_gpu.prover._stages.setup import Fixed
from cudart_py import memory_upload, upload_scratch


def fill_trace(layout: Layout, fixed: Fixed, circuit: Circuit) -> DeviceMatrix:
    trace = new_matrix(BF, layout.width("witness"), layout.rows)
    columns, values = groups_of(layout, "witness", trace), upload_scratch(BF, circuit.values)
    select(fixed.variable_indexes, values, columns["variables"].slice())
    select(fixed.witness_indexes, values, columns["witnesses"].slice())
    counts, rest = columns["multiplicities"].slice().split_at(len(circuit.multiplicities))
    memory_upload(counts, circuit.multiplicities.astype(np.uint64))
    set_to_zero(rest)
    return trace


def public_inputs(circuit: Circuit) -> Words:
    cells = np.array([circuit.variables[place] for place in circuit.public_inputs], np.uint32)
    return cell_values(circuit.values, cells)
