"""What a new process pays. Each time is taken inside that process."""

import pytest

from benchmarks.support import ON_GPU, row
from tests.support import run_python

IMPORT = """
import time, numpy
start = time.perf_counter()
import boojum_gpu
print(time.perf_counter() - start)
"""

FIRST_COMMIT = f"""
import time, numpy
from boojum_gpu.commitment import commit
trace = numpy.ones({(128, 2**20) if ON_GPU else (4, 64)}, numpy.uint64)
start = time.perf_counter()
cap = commit(trace, 2, 16).cap
print(time.perf_counter() - start)
assert (cap == cap[0]).all() and cap.all()  # constant columns give equal subtrees
"""


def seconds(script, **env):
    done = run_python("-c", script, **env)
    assert done.returncode == 0, done.stderr
    return float(done.stdout)


@pytest.fixture(scope="module")
def with_bytecode(tmp_path_factory):
    """An installed package has its bytecode, which a checkout may lack or be told not to write."""
    env = {"PYTHONPYCACHEPREFIX": tmp_path_factory.mktemp("pyc"), "PYTHONDONTWRITEBYTECODE": None}
    seconds(FIRST_COMMIT, **env)  # which also fills the cache of kernels
    return env


@row("import")
def test_import_after_numpy(report_times, with_bytecode):
    report_times([seconds(IMPORT, **with_bytecode) for _ in range(5)])


@row("first-commit")
def test_first_commit_with_an_empty_cache(report_times, with_bytecode, tmp_path):
    report_times([seconds(FIRST_COMMIT, **with_bytecode, CUDART_PY_CACHE_DIR=tmp_path)])


@row("first-commit")
def test_first_commit_with_a_warm_cache(report_times, with_bytecode):
    report_times([seconds(FIRST_COMMIT, **with_bytecode)])
