import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import cudart_py as cu
from cudart_py import CudaError, CudaErrorCode
from tests.conftest import BACKEND
from tests.cudart_py.kernels import FILL, MODULE, fill, filled, values
from tests.support import raises_code, run_python, run_script


def in_new_thread(function):
    return ThreadPoolExecutor(1).submit(function).result()


def test_codes_wrap_and_print(capsys):
    assert (CudaErrorCode.ErrorMemoryAllocation, CudaErrorCode.ErrorApiFailureBase) == (2, 10000)
    assert cu.result.CudaError is cu.sys.CudaError is cu.error.CudaError is CudaError
    assert CudaErrorCode.Success.wrap() is None
    assert CudaErrorCode.Success.wrap_value(5) == 5
    with raises_code(1, r"ErrorInvalidValue \(1\)"):
        CudaErrorCode.ErrorInvalidValue.wrap_value(5)
    CudaErrorCode.Success.eprint_error_and_backtrace()
    assert capsys.readouterr().err == ""
    CudaErrorCode.ErrorNoDevice.eprint_error_and_backtrace()
    printed = capsys.readouterr().err
    assert "ErrorNoDevice (100)" in printed
    assert "test_codes_wrap_and_print" in printed


def test_the_last_error_is_per_thread_and_fails_nothing():
    def work():
        seen = [cu.peek_at_last_error(), cu.get_last_error()]
        with raises_code(101):
            cu.set_device(-1)
        with raises_code(600):
            CudaErrorCode.ErrorNotReady.wrap()
        fill(data := filled(0), 3)
        assert values(data) == {3}
        seen.append(in_new_thread(cu.peek_at_last_error))
        return [*seen, cu.peek_at_last_error(), cu.get_last_error(), cu.get_last_error()]

    assert in_new_thread(work) == [0, 0, 0, 101, 101, 0]


def test_errors_and_plain_values_pickle():
    error = pickle.loads(pickle.dumps(CudaError(CudaErrorCode.ErrorAssert, "why")))
    assert (error.code, str(error)) == (CudaErrorCode.ErrorAssert, "ErrorAssert (710): why")
    error = pickle.loads(pickle.dumps(cu.CompileError("the log", "a.cu", ["-w"])))
    assert (error.log, error.name, error.options) == ("the log", "a.cu", ("-w",))
    plain = [cu.Dim3(2), cu.CudaMemPoolProperties.default(), cu.CudaLaunchAttribute.Priority(1)]
    assert pickle.loads(pickle.dumps(plain)) == plain
    assert pickle.loads(pickle.dumps(cu.u32)) is cu.u32


def test_owners_and_views_refuse_copying_and_direct_construction(stream):
    data, pool = filled(0), cu.device_get_mem_pool(0)
    for thing in (data, data[1:], data[0], stream, cu.CudaEvent.create(), pool, FILL, MODULE):
        with pytest.raises(TypeError, match="has no constructor: use"):
            type(thing)()
    for thing in (data, data[1:], stream, cu.CudaEvent.create(), pool, FILL, MODULE):
        for clone in (copy.copy, copy.deepcopy, pickle.dumps):
            with pytest.raises(TypeError, match="cannot be copied or pickled"):
                clone(thing)


def test_the_root_exports_no_module():
    assert not {"sys", "slice", "memory"} & set(cu.__all__)
    for module in (cu.device, cu.execution, cu.memory, cu.memory_pools, cu.slice, cu.sys):
        assert set(module.__all__) <= set(cu.__all__)


def test_a_kernel_fault_is_sticky():
    run_script("""
        from concurrent.futures import ThreadPoolExecutor
        from tests.cudart_py.kernels import FILL, fill, filled
        data, stream, spare = filled(0), CudaStream.create(), filled(0)
        with raises_code(700, "start a new process") as _, filled(0):
            FILL.launch_1d(1, 1, stream, 8, 0, 1)
            launch_host_fn(stream, lambda: print("not skipped", file=sys.stderr))
            stream.synchronize()
        def later_calls():
            for call in (lambda: fill(data, 1), data.to_numpy, CudaEvent.create, stream.query,
                         device_synchronize, lambda: DeviceAllocation.alloc(u8, 1)):
                with raises_code(700):
                    call()
                assert get_last_error() == peek_at_last_error() == 700
        later_calls()
        ThreadPoolExecutor(1).submit(later_calls).result()
        with raises_code(700):
            spare.free()
        del data, stream
        gc.collect()
        if backend_name() == "host":  # a GPU's driver may not recover
            device_reset()
            assert get_last_error() == 0 and len(filled(1).to_numpy()) == 100
    """)


def test_import_loads_no_driver():
    run_script("""
        import boojum_gpu, boojum_gpu.commitment
        DeviceSlice.empty(u8), CudaStream.default().handle, get_last_error()
        Module.from_source("nonsense").kernel("k")
        assert not [name for name in sys.modules if name.startswith(("cuda.", "cupy", "torch"))]
        assert "libcuda" not in open("/proc/self/maps").read() if sys.platform == "linux" else True
    """)


FORK = """
    import warnings
    from tests.cudart_py.kernels import MODULE, fill, filled, values
    warnings.simplefilter("ignore", DeprecationWarning)
    def in_child(work):
        if not (child := os.fork()):
            work()
            gc.collect()
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0
"""


def test_fork_before_first_use():
    run_script(
        FORK
        + """
    backend_name()
    if sys.platform == "linux":
        MODULE.compile("sm_90")
    def work():
        fill(data := filled(0), 4)
        assert values(data) == {4}
    in_child(work)
    """
    )


def test_fork_after_first_use():
    run_script(
        FORK
        + """
    things = [filled(1), CudaStream.create(), CudaEvent.create(), filled(2)]
    def work():
        for call in (get_device_count, CudaStream.create, things[0].to_numpy, things[1].query,
                     things[2].record, lambda: fill(things[0], 2)):
            with raises_code(3, "spawn"):
                call()
        things[3].free()
        things.clear()
    in_child(work)
    fill(things[0], 5, things[1])
    assert values(things[0]) == {5}
    """
    )


def test_exit_with_live_objects_and_pending_work_is_silent():
    run_script("""
        from tests.cudart_py.kernels import fill, filled
        stream, data, pinned = CudaStream.create(), filled(0), HostAllocation.alloc(u32, 100)
        pooled, capsule = DevicePoolAllocation.alloc_async(u8, 9, stream), data.__dlpack__()
        with CudaGraph.capture(stream) as graph:
            launch_host_fn(stream, lambda: time.sleep(0.01))
        fill(data, 1, stream)
        for _ in range(50):
            launch_host_fn(stream, lambda: time.sleep(0.2))
            memory_copy_async(pinned, data, stream)
            graph.launch(stream)
    """)


def test_choosing_the_back_end():
    show = "import cudart_py as c; c.backend_name(); print(c.backend_name())"
    automatic = run_python("-W", "always", "-c", show, CUDART_PY_BACKEND=None)
    assert automatic.stderr.count("RuntimeWarning") == (automatic.stdout == "host\n")
    assert run_python("-c", show, CUDART_PY_BACKEND="host").stdout == "host\n"
    assert "must be auto, cuda or host" in run_python("-c", show, CUDART_PY_BACKEND="gpu").stderr


def test_a_failed_start_is_permanent():
    """With no driver, or with one that sees no device. Neither falls back to the CPU."""
    run_script(
        """
        for call in (get_device_count, CudaStream.create, get_device_count):
            with raises(CudaError) as caught:
                call()
            assert caught.value.code in (35, 100)
            assert get_last_error() == get_last_error() == caught.value.code
        """,
        CUDART_PY_BACKEND="auto" if BACKEND == "cuda" else "cuda",
        CUDA_VISIBLE_DEVICES="",
    )


@pytest.mark.skipif(BACKEND == "cuda", reason="the real driver may come first in the search")
def test_a_broken_driver_is_an_error(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    script = "with raises_code(35, 'does not load'): get_device_count()"
    run_script(script, CUDART_PY_BACKEND="auto", LD_LIBRARY_PATH=tmp_path)
