import fcntl
import gc
import os
import signal
import threading
import warnings
import zlib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import cudart_py
from boojum_gpu._device import tuning
from boojum_gpu.fields import FIELDS, Goldilocks
from tests import reference

os.environ.setdefault("CUDART_PY_HOST_CHECK_RACES", "1")
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    # Subprocesses inherit the choice, and so do not warn.
    BACKEND = os.environ["CUDART_PY_BACKEND"] = cudart_py.backend_name()

# A shell starts its background jobs with interrupts ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    # The slow tests start first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: not item.get_closest_marker("slow"))
    for item in items:
        for mark, needs in (("gpu", "cuda"), ("host", "host")):
            if (found := item.get_closest_marker(mark)) and needs != BACKEND:
                item.add_marker(pytest.mark.skip(f"needs the {needs} back end: {found.args[0]}"))


@pytest.fixture(autouse=True)
def _one_huge_test_at_a_time(request, tmp_path_factory):
    if not request.node.get_closest_marker("huge"):
        yield
        return
    with (tmp_path_factory.getbasetemp().parent / "huge.lock").open("w") as shared_by_workers:
        fcntl.flock(shared_by_workers, fcntl.LOCK_EX)
        yield
        gc.collect()
        cudart_py.device_synchronize()
        cudart_py.get_scratch_mem_pool().trim_to(0)


@pytest.fixture
def rng(request):
    """The same numbers in every run of a test, and others in each test."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(params=FIELDS, ids=lambda field: field.NAME)
def field(request):
    return request.param


@pytest.fixture
def words(rng, request):
    """Makes arrays of any words, a quarter of them edge cases: of the test's ``field``, if any."""
    has_field = "field" in request.fixturenames
    default = request.getfixturevalue("field") if has_field else Goldilocks

    def make(*shape, field=default):
        dtype = field.numpy_dtype
        edges = rng.choice(np.array(reference.of(field).edge_words, dtype), shape)
        is_edge = rng.random(shape) < 0.25
        return np.where(is_edge, edges, rng.integers(0, 256**dtype.itemsize, shape, dtype))

    return make


@pytest.fixture
def stream():
    """A stream that the default stream does not wait for, so that wrong ordering can show."""
    with cudart_py.CudaStream.create_with_flags(cudart_py.CudaStreamCreateFlags.NON_BLOCKING) as s:
        yield s


@pytest.fixture
def held():
    """``with held(stream):`` keeps the stream from getting past this point."""

    @contextmanager
    def hold(stream):
        gc.collect()  # freeing an earlier test's garbage would wait for the stream
        cudart_py.device_synchronize()
        gate = threading.Event()
        cudart_py.launch_host_fn(stream, lambda: gate.wait(60))
        try:
            yield
        finally:
            gate.set()

    return hold


@pytest.fixture(params=[1, 2, 3, 4])
def interleaved(request, monkeypatch):
    """On the host back end, 64 blocks take turns at random, and start in either order."""
    if BACKEND != "host":
        pytest.skip("needs the host back end: seeded interleavings")
    monkeypatch.setenv("CUDART_PY_HOST_SEED", str(request.param))
    monkeypatch.setenv("CUDART_PY_HOST_RESIDENT_BLOCKS", "64")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("BOOJUM_TEST_DATA")
    if not folder:
        pytest.skip("BOOJUM_TEST_DATA does not name a folder with zkSync's traces and proofs")
    return Path(folder)


@pytest.fixture
def tuned():
    """``tuned(name=value)`` overrides the tuning table for the rest of the test."""
    with ExitStack() as stack:
        yield lambda **values: stack.enter_context(tuning.override(**values))
