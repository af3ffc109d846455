"""A pytest plugin that gives pytest-benchmark device times, measured with events.

Enable it with ``pytest_plugins = ["cudart_py.benchmarking"]`` in the top ``conftest.py``.
"""

import gc
import itertools
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import pytest

from cudart_py import (
    CudaEvent,
    backend_name,
    device_synchronize,
    elapsed_time,
    get_device,
    get_device_properties,
    launch_host_fn,
)

__all__ = ["report_times", "time_on_device"]

# A short burst: seconds of unbroken load reach an H100's power cap, which costs about 8%.
_REPETITIONS = {"cuda": 15, "host": 2}
_LONGEST_HOLD_SECONDS = 10


class _Clock:
    """pytest-benchmark takes no measured times, but it takes a clock that we advance by them."""

    __name__ = "events"
    now = 0.0

    def __call__(self) -> float:
        return self.now

    def advance(self, seconds: float) -> None:
        self.now += seconds


_CLOCK = _Clock()


def pytest_collection_modifyitems(items: Sequence[pytest.Item]) -> None:
    for item in items:
        if "report_times" in getattr(item, "fixturenames", ()):
            own = item.get_closest_marker("benchmark")
            options: dict[str, Any] = {**(own.kwargs if own else {}), "timer": _CLOCK}
            item.add_marker(pytest.mark.benchmark(**options), append=False)


def pytest_benchmark_update_machine_info(machine_info: dict[str, Any]) -> None:
    machine_info.update(backend=backend_name(), card=get_device_properties(get_device()).name)


@pytest.fixture
def report_times(benchmark: Any) -> Callable[[Sequence[float]], None]:
    """``report_times(seconds)`` hands over times that were measured some other way."""

    def hand_over(seconds: Sequence[float]) -> None:
        times = iter(seconds)
        benchmark.pedantic(lambda: _CLOCK.advance(next(times)), rounds=len(seconds))

    return hand_over


@pytest.fixture
def time_on_device(
    benchmark: Any, report_times: Callable[[Sequence[float]], None]
) -> Callable[[Callable[[], object]], None]:
    """``time_on_device(operation)`` times what it queues on the default stream. It must not wait.

    The stream is held until all repetitions are queued. So they run back to back, and their times
    do not depend on the host's, whose median is reported as ``host_ms``.
    """

    def measure(operation: Callable[[], object]) -> None:
        for _ in range(2):
            operation()
        gc.collect()  # freeing garbage later would wait for the stream
        device_synchronize()
        gate, host = threading.Event(), []
        events = [CudaEvent.create() for _ in range(_REPETITIONS[backend_name()] + 1)]
        launch_host_fn(None, lambda: gate.wait(_LONGEST_HOLD_SECONDS))
        try:
            for event in events:  # the first call is not timed, as the device has been idle
                start = time.perf_counter()
                operation()
                host.append(time.perf_counter() - start)
                event.record()
        finally:
            gate.set()
        device_synchronize()
        benchmark.extra_info["host_ms"] = round(1000 * statistics.median(host), 4)
        report_times([elapsed_time(*pair) / 1000 for pair in itertools.pairwise(events)])

    return measure
