import functools

import pytest

from benchmarks.circuits import SYNTHETIC
from benchmarks.support import ON_GPU
from cudart_py import benchmarking, get_device_properties
from tests.conftest import pytest_collection_modifyitems, real_data  # noqa: F401
from tests.upstream import rust

SIDES = {"ours": functools.partial} | ({} if rust.MISSING else {"boojum-cuda": rust.prepare})


def pytest_configure(config):
    config.pluginmanager.register(benchmarking)


def pytest_terminal_summary(terminalreporter):
    caveat = "" if ON_GPU else ": CPU times at small sizes, which say nothing of a GPU"
    terminalreporter.write_line(f"Measured on {get_device_properties(0).name}{caveat}")
    if SYNTHETIC:
        terminalreporter.write_line(f"Proofs are of a synthetic circuit, not Era's: {SYNTHETIC}")


@pytest.fixture(params=SIDES)
def side(request, benchmark):
    benchmark.extra_info["side"] = request.param
    return request.param


@pytest.fixture
def prepare(side):
    """``prepare(function, *args)`` queues that side's call once, and returns it for repeating."""

    def call_once(function, *args):
        call = SIDES[side](function, *args)
        call()
        return call

    return call_once
