"""Times device work with events."""

import gc
import itertools
import statistics
import threading
import time

import numpy as np
import pytest

from boojum_gpu import BF
from cudart_py import (
    CudaEvent,
    CudaStream,
    DeviceAllocation,
    device_synchronize,
    elapsed_time,
    launch_host_fn,
)
from tests.conftest import BACKEND
from tests.reference import P

ON_GPU = BACKEND == "cuda"
# A short burst: seconds of unbroken load reach an H100's power cap, which costs about 8%.
REPETITIONS = 15 if ON_GPU else 2


class _Clock:
    """pytest-benchmark takes no measured times, but it takes a clock that we advance by them."""

    __name__ = "events"
    now = 0.0

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


CLOCK = _Clock()


def row(name):
    """Marks a benchmark as part of one row of the table."""
    return pytest.mark.benchmark(group=name, timer=CLOCK)


def case(name, *args, label=None):
    """Parameters of a benchmark that belong to one row."""
    return pytest.param(*args, marks=row(name), id=f"{name}-{label}" if label else name)


def device_times(operation):
    """The seconds of each repetition on the device, and the median on the host.

    The stream is held until all repetitions are queued. So they run back to back, and the device's
    times do not depend on the host's.
    """
    for _ in range(2):
        operation()
    gc.collect()
    device_synchronize()
    gate, host = threading.Event(), []
    events = [CudaEvent.create() for _ in range(REPETITIONS + 1)]
    launch_host_fn(None, lambda: gate.wait(10))
    operation()  # untimed: the device has been idle
    events[0].record()
    for event in events[1:]:
        start = time.perf_counter()
        operation()
        host.append(time.perf_counter() - start)
        event.record()
    gate.set()
    device_synchronize()
    return [elapsed_time(*pair) / 1000 for pair in itertools.pairwise(events)], statistics.median(
        host
    )


def wall_times(operation):
    """The seconds from each call until the device has finished it."""
    times = []
    for _ in range(REPETITIONS + 6):
        start = time.perf_counter()
        operation()
        CudaStream.DEFAULT.synchronize()
        times.append(time.perf_counter() - start)
    return times[6:]


def random_elements(count, dtype=BF, seed=0):
    words = np.random.default_rng(seed).integers(0, P, count * dtype.itemsize // 8, np.uint64)
    return DeviceAllocation.from_host(BF, words).transmute(dtype)
