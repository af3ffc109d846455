import pytest

from benchmarks.timing import CLOCK, device_times
from cudart_py import get_device_properties
from tests.conftest import BACKEND, pytest_collection_modifyitems  # noqa: F401


def pytest_benchmark_update_machine_info(config, machine_info):
    machine_info["backend"], machine_info["card"] = BACKEND, get_device_properties(0).name


def pytest_terminal_summary(terminalreporter):
    caveat = "" if BACKEND == "cuda" else ": CPU times at small sizes, which say nothing of a GPU"
    terminalreporter.write_line(f"Measured on {get_device_properties(0).name}{caveat}")


@pytest.fixture
def report(benchmark):
    """``report(seconds)`` gives pytest-benchmark times that were measured some other way."""

    def hand_over(seconds):
        times = iter(seconds)
        benchmark.pedantic(lambda: CLOCK.advance(next(times)), rounds=len(seconds))

    return hand_over


@pytest.fixture
def time_on_device(benchmark, report):
    """``time_on_device(operation)`` times what it queues on the default stream, with events."""

    def measure(operation):
        device_seconds, host_seconds = device_times(operation)
        benchmark.extra_info["host_ms"] = round(1000 * host_seconds, 4)
        report(device_seconds)

    return measure
