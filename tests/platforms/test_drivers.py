"""The cuda back end's own code, on the stand-in driver."""

import dataclasses
import re

import pytest

from tests.stand_in import H100, T4_ON_525, Card
from tests.support import CHECKOUT, run_python, run_script


def uncalled_by_the_tour(environment):
    done = run_python("-m", "tests.platforms.tour", CUDART_PY_HOST_DEVICES=2, **environment)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.split()


def test_every_call_works_on_a_current_driver(on_card):
    assert uncalled_by_the_tour(on_card(Card())) == []


def test_every_call_works_on_driver_525(on_card):
    assert uncalled_by_the_tour(on_card(T4_ON_525)) == ["cuFuncGetParamInfo"]


def test_a_card_without_pools_is_never_asked_for_one(on_card):
    uncalled = uncalled_by_the_tour(on_card(Card(has_pools=False)))
    assert len(uncalled) == 13
    assert all(re.search("Pool|Async", name) for name in uncalled)


def test_the_stand_in_has_every_function_that_the_back_end_names():
    """So a new call has to join the tour, which then tries it on the oldest driver."""
    back_end = (CHECKOUT / "cudart_py/_backend/cuda.py").read_text("utf-8")
    stand_in = (CHECKOUT / "tests/stand_in/driver.py").read_text("utf-8")
    names = set(re.findall(r"\bcu[A-Z]\w+", back_end))
    assert len(names) > 70
    assert [n for n in names if n not in stand_in and not n.startswith("cuMemcpy")] == []


def test_what_an_old_driver_cannot_do_is_named(on_card):
    script = """
        here = CudaMemLocation(CudaMemLocationType.Device, 0)
        limited = CudaMemPoolProperties(CudaMemAllocationType.Pinned, location=here, maxSize=2**25)
        with raises_code(CudaErrorCode.ErrorCallRequiresNewerDriver, "maxSize needs .* CUDA 12.2"):
            CudaOwnedMemPool.create(limited)
    """
    run_script(script, **on_card(T4_ON_525))


def test_a_fault_is_sticky(on_card):
    script = """
        Module.from_source("__global__ void k() { __trap(); }").kernel("k").launch_1d(1, 1, None)
        with raises_code(CudaErrorCode.ErrorLaunchFailure, "cuCtxSynchronize"):
            device_synchronize()
        with raises_code(CudaErrorCode.ErrorLaunchFailure, "earlier work"):
            DeviceAllocation.alloc(u8, 1)
    """
    run_script(script, **on_card(H100))


@pytest.mark.parametrize("is_integrated", [False, True])
def test_the_page_cache_is_free_on_an_integrated_card(is_integrated, on_card):
    script = """
        from pathlib import Path
        def read_text(path, *args, read=Path.read_text, **options):
            meminfo = "MemFree:    1024 kB\\nMemAvailable:    65536 kB\\n"
            return meminfo if path == Path("/proc/meminfo") else read(path, *args, **options)
        Path.read_text = read_text
        alloc_scratch(u8, 4096)
        print(get_scratch_available_bytes() - 4096)
    """
    card = Card(is_integrated=is_integrated, max_free_bytes=2**20)
    assert int(run_script(script, **on_card(card))) == (2**26 if is_integrated else 2**20)


def info(environment):
    done = run_python("-m", "boojum_gpu", "info", **environment)
    assert done.stderr == ""
    return done.returncode, dict(re.findall(r"^([\w ]+): +(.*)", done.stdout, re.M))


def test_info_on_the_least_of_cards(on_card):
    status, lines = info(on_card(dataclasses.replace(T4_ON_525, has_pools=False)))
    assert (status, lines["driver"], lines["compiler"]) == (0, "for CUDA 12.0", "NVRTC for sm_75")
    assert lines["choices"] == "integer limbs, software pools"


@pytest.mark.parametrize("call", ["cuMemAllocFromPoolAsync", "cuModuleLoadData", "cuLaunchKernel"])
def test_info_fails_if_an_allocation_or_a_kernel_does(call, on_card):
    status, lines = info(on_card(Card(broken_call=call)))
    assert (status, call in lines["test"]) == (1, True)


@pytest.mark.parametrize(
    "card", [H100, T4_ON_525, Card(has_pools=False)], ids=["H100", "T4", "vGPU"]
)
def test_a_dry_run_makes_no_driver_call_and_leaves_the_card_as_it_is(on_card, card):
    script = """
        import sys
        import numpy as np
        from boojum_gpu.commitment import commit
        from cudart_py.dry_run import dry_run

        def dry_peak():
            files = set()
            sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
            with dry_run() as run:
                commit(np.zeros((100, 2**20), np.uint64), 128, 16).cap
            sys.setprofile(None)
            assert not [name for name in files if name.endswith("_backend/cuda.py")]
            return run.peak_bytes

        before = dry_peak()
        twice = Module.from_source("__global__ void k(int* x) { *x *= 2; }").kernel("k", ptr(i32))
        value, dropped = upload_scratch(i32, [21]), alloc_scratch(u8, 4096)
        name = get_device_properties(0).name
        assert dry_peak() == before > 100 * 2**30
        with dry_run():
            twice.launch_1d(1, 1, None, alloc_scratch(i32, 1))
            del dropped
        twice.launch_1d(1, 1, None, value)
        assert value.to_numpy().tolist() == [42] and "dry" not in name
        used = get_scratch_mem_pool().get_attribute(CudaMemPoolAttribute.AttrUsedMemCurrent)
        assert backend_name() == "cuda" and used < 4096
    """
    run_script(script, **on_card(card))
