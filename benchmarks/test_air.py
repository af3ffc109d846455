"""Whole proofs of AIRs: Plonky3's own beside its prover on the CPU, and one at several heights."""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pytest

from benchmarks.proving import take_peaks
from benchmarks.support import ON_GPU, case, row, wall_times
from boojum_gpu import DeviceMatrix
from boojum_gpu.air import Air, StarkConfig, prove, required_bytes, verify
from boojum_gpu.cli._progress import QueuedStages
from boojum_gpu.commitment import commit
from boojum_gpu.fields import BabyBear
from boojum_gpu.poly import Evaluations
from cudart_py import DeviceAllocation, device_synchronize
from tests.plonky3 import rust

LOG_ROWS = {"keccak": 16, "poseidon2": 20} if ON_GPU else {"keccak": 5, "poseidon2": 5}
PROOFS, RUST_PROOFS = (5, 3) if ON_GPU else (1, 1)
WIDTH = 64
HASH_AIRS = pytest.mark.parametrize(
    "hash_air", [case(f"air-{name}", name) for name in LOG_ROWS], indirect=True
)


@pytest.fixture(scope="module")
def hash_air(request):
    with tempfile.TemporaryDirectory() as folder:
        yield rust.HashAir(request.param, LOG_ROWS[request.param], Path(folder), rust.BASELINE)


def on_device(trace, field):
    return DeviceMatrix(DeviceAllocation.from_host(field, trace.ravel()), trace.shape[1])


def from_the_host(config, air, trace):
    """Time proofs that each start on an idle device, from a new pageable array."""
    seconds = []
    for unseen in [trace.copy() for _ in range(PROOFS)]:
        device_synchronize()
        start = time.perf_counter()
        proof = prove(config, air, unseen)
        seconds.append(time.perf_counter() - start)
    return seconds, proof


def stage_times(config, air, trace):
    stages = QueuedStages()
    prove(config, air, trace, on_stage=stages.start)
    stages.stop()
    return dict(stages.times_ms())


def median_ms(operation):
    return 1000 * median(wall_times(operation))


@rust.needs(rust.BASELINE)
@HASH_AIRS
def test_ours(hash_air, report_times, benchmark):
    air, trace, field = hash_air.air, hash_air.trace, hash_air.air.field
    config = StarkConfig(field, hiding=False)
    hash_air.verify(first := prove(config, air, trace))
    seconds, proof = from_the_host(config, air, trace)
    assert proof == first
    resident, columns = on_device(trace, field), Evaluations.from_rows(trace, field)
    benchmark.extra_info.update(
        resident_ms=median_ms(lambda: prove(config, air, resident)),
        commit_ms=median_ms(lambda: commit(columns, 2, 1)),
        stages_ms=stage_times(config, air, trace),
        required_bytes=required_bytes(config, air, len(trace)),
    )
    report_times(seconds)


@rust.needs(rust.BASELINE)
@HASH_AIRS
def test_plonky3(hash_air, report_times, benchmark):
    seconds, proof = hash_air.prove(RUST_PROOFS)
    verify(StarkConfig(hash_air.air.field, hiding=False), hash_air.air, proof)
    benchmark.extra_info.update(side="Plonky3", cores=len(os.sched_getaffinity(0)))
    report_times(seconds)


def cubes(b):
    """The first column counts the rows, and each from the third on is the cube of the last."""
    b.when_transition().assert_eq(b.next[0], b.local[0] + 1)
    for before, after in zip(b.local[1:], b.local[2:], strict=False):
        b.assert_eq(after, before.cube())


def trace_of_cubes(rows):
    columns = [np.arange(2, 2 + min(rows, 2**10), dtype=np.uint64)]
    while len(columns) < WIDTH:
        columns.append(columns[-1] ** 2 % BabyBear.ORDER * columns[-1] % BabyBear.ORDER)
    block = np.array([columns[0], *columns[:-1]], np.uint32).T
    trace = np.ascontiguousarray(np.tile(block, (rows // len(block), 1)))
    trace[:, 0] = np.arange(rows)
    return trace


CUBES = Air(cubes, WIDTH)


@row("air-growth")
@pytest.mark.parametrize("hiding", [False, True] if ON_GPU else [False])
@pytest.mark.parametrize("log_rows", [10, 16, 22] if ON_GPU else [5])
def test_growth(log_rows, hiding, report_times, benchmark):
    config, trace = StarkConfig(BabyBear, hiding=hiding), trace_of_cubes(2**log_rows)
    take_peaks()
    prove(config, CUBES, trace)
    seconds, proof = from_the_host(config, CUBES, trace)
    peak = take_peaks()["used_bytes"]
    start = time.perf_counter()
    verify(config, CUBES, proof)
    benchmark.extra_info.update(
        verify_ms=1000 * (time.perf_counter() - start),
        log_rows=log_rows,
        hiding=hiding,
        peak_bytes=peak,
        proof_bytes=len(proof.to_bytes("postcard")),
    )
    report_times(seconds)
