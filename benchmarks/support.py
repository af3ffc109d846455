"""Helpers that several benchmarks share."""

import time

import pytest

from boojum_gpu import BF
from boojum_gpu.ops_complex import get_powers_by_val
from cudart_py import CudaStream, DeviceAllocation
from tests.conftest import BACKEND

ON_GPU = BACKEND == "cuda"


def row(name):
    """Mark a benchmark as part of one row of the table."""
    return pytest.mark.benchmark(group=name)


def case(name, *args, label=None):
    """Make the parameters of a benchmark that belong to one row."""
    return pytest.param(*args, marks=row(name), id=f"{name}-{label}" if label else name)


def wall_times(operation):
    """Measure the seconds from each call until the device has finished it, after a warm-up."""
    return wall_times_in_turn(operation)[0]


def wall_times_in_turn(*operations):
    """Do the same for operations that are compared. They take turns, as a host's speed drifts."""
    times = [[] for _ in operations]
    for _ in range(21 if ON_GPU else 8):
        for operation, own in zip(operations, times, strict=True):
            start = time.perf_counter()
            operation()
            CudaStream.DEFAULT.synchronize()
            own.append(time.perf_counter() - start)
    return [own[6:] for own in times]


def random_elements(count, dtype=BF, seed=0):
    """Make the powers of a large number on the device. They are as good as random here."""
    words = DeviceAllocation.alloc(BF, count * dtype.itemsize // 8)
    get_powers_by_val(0x9E3779B97F4A7C15 + seed, 1, False, words)
    return words.transmute(dtype)
