"""The library's own operations in a dry run."""

import gc

import numpy as np

from boojum_gpu import prover
from boojum_gpu.commitment import commit
from cudart_py import CudaMemPoolAttribute, get_scratch_mem_pool
from cudart_py.dry_run import dry_run

COLUMNS = np.arange(16 * 2**8, dtype=np.uint64).reshape(16, -1)


def test_the_dry_peak_of_a_commitment_is_the_measured_one():
    with dry_run() as run:
        commit(COLUMNS, 4, 16)
        tables = run.used_bytes  # the NTT's, which stay, and are not from the pool
        run.reset_peak()
        commit(COLUMNS, 4, 16)
    gc.collect()
    pool = get_scratch_mem_pool()
    pool.set_attribute(CudaMemPoolAttribute.AttrUsedMemHigh, 0)
    before = pool.get_attribute(CudaMemPoolAttribute.AttrUsedMemCurrent)
    commit(COLUMNS, 4, 16)
    measured = pool.get_attribute(CudaMemPoolAttribute.AttrUsedMemHigh) - before
    assert measured > 4 * COLUMNS.nbytes
    # A dry run rounds each allocation up to 512 bytes, which changes only the NTT's shifts.
    assert run.peak_bytes - tables == measured + -measured % 512
    assert run.uploaded_bytes == 2 * COLUMNS.nbytes


def test_a_dry_setup_leaves_real_proofs_as_they_were():
    circuit = prover.example_circuit(256)
    with dry_run() as run:
        prover.setup(circuit)
    assert run.launches
    assert run.modules
    setup = prover.setup(circuit)
    prover.verify(prover.prove(circuit, setup, hiding=False), setup.vk)
