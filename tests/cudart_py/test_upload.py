import ctypes
import gc
import itertools
import signal
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from itertools import pairwise

import numpy as np
import pytest

from cudart_py import (
    CudaError,
    CudaErrorCode,
    CudaGraph,
    CudaMemPoolAttribute,
    CudaStream,
    CudaStreamCreateFlags,
    DeviceAllocation,
    HostAllocation,
    HostRegistration,
    alloc_scratch,
    get_last_error,
    get_scratch_mem_pool,
    memory_copy_async,
    memory_upload,
    memory_upload_in_steps,
    u32,
    u64,
    upload_scratch,
)
from cudart_py._core.context import current_context
from cudart_py._errors import cuda_error
from cudart_py.memory import _staged, _upload

MIN_STAGED = 2**18 + 1  # elements of u32: above 1 MiB, an upload goes through pinned buffers
MANY_PIECES = 2**23 + 3


@pytest.fixture(autouse=True)
def several_lanes(monkeypatch):
    monkeypatch.setattr(_staged, "usable_cores", lambda: 3)


def upload_in_steps(target, array, stream):
    with memory_upload_in_steps(target, array, [1, len(array)], stream) as arrivals:
        assert len([*arrivals]) == 2


both_ways = pytest.mark.parametrize("upload", [memory_upload, upload_in_steps])


def upload_and_overwrite(count, stream, upload=memory_upload):
    array, target = np.arange(count, dtype=np.uint32), DeviceAllocation.alloc(u32, count)
    upload(target, array, stream)
    array[:] = 0
    assert np.array_equal(target.to_numpy(), np.arange(count, dtype=np.uint32))


@pytest.mark.parametrize("count", [0, 499, MIN_STAGED - 1, MIN_STAGED, 2**20 + 1, 2**25 + 3])
def test_the_array_is_free_when_the_call_returns(count, stream):
    upload_and_overwrite(count, stream)


def test_threads_share_the_buffers():
    with ThreadPoolExecutor(4) as pool:
        counts = range(2**22, 2**22 + 8)
        list(pool.map(lambda n: upload_and_overwrite(n, CudaStream.create()), counts))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (7,), (3, MIN_STAGED // 2)])
def test_uploading_into_the_scratch_pool(shape, stream, rng):
    array = rng.integers(0, 2**32, shape, np.uint32)
    wanted, uploaded = array.flatten(), upload_scratch(u32, array, stream)
    array[:] = 0
    assert np.array_equal(uploaded.to_numpy(stream), wanted)
    assert upload_scratch(u64, [1, 2**63 + 1]).to_numpy().tolist() == [1, 2**63 + 1]


def test_scratch_comes_from_its_pool_and_bad_input_takes_none(stream):
    def used():
        return get_scratch_mem_pool().get_attribute(CudaMemPoolAttribute.AttrUsedMemCurrent)

    gc.collect()
    before, scratch = used(), alloc_scratch(u64, 4096, stream)
    assert (len(scratch), used() - before) == (4096, 8 * 4096)
    for array, cause in (np.zeros(4), "array of float64"), (scratch, "array is device memory"):
        with pytest.raises(TypeError, match=cause):
            upload_scratch(u64, array, stream)
        assert used() - before == 8 * 4096


def test_bad_operands():
    target = DeviceAllocation.alloc(u64, 4)
    with pytest.raises(ValueError, match="dst has 4 elements; it must have 3"):
        memory_upload(target, np.zeros(3, np.uint64))
    with pytest.raises(TypeError, match="src is device memory"):
        memory_upload(target, DeviceAllocation.alloc(u64, 4))
    with pytest.raises(TypeError, match="dst must be of type DeviceSlice"):
        memory_upload(np.zeros(4, np.uint64), target)


def test_long_and_short_pieces_can_follow_each_other(stream, monkeypatch, rng):
    clock = itertools.accumulate(rng.choice([0.0, 1.0], 1000).tolist())
    monkeypatch.setattr(_staged, "perf_counter", clock.__next__)
    uploads = [
        (array, upload_scratch(u32, array, stream))
        for array in (np.arange(k, 2**25 + k, dtype=np.uint32) for k in range(2))
    ]
    for array, uploaded in uploads:
        assert np.array_equal(uploaded.to_numpy(stream), array)


def test_an_unaligned_view_of_a_read_only_file_is_not_copied(tmp_path, stream):
    array = np.arange(2**19, dtype=np.uint64)
    (tmp_path / "words").write_bytes(b"odd" + array.tobytes())
    mapped = np.memmap(tmp_path / "words", np.uint64, "r", offset=3)
    target = DeviceAllocation.alloc(u64, len(array))
    tracemalloc.start()
    memory_upload(target, mapped, stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes // 8
    assert np.array_equal(target.to_numpy(), array)


@pytest.mark.parametrize("kind", ["allocated", "registered"])
def test_pinned_memory_is_not_staged(kind, stream, monkeypatch):
    monkeypatch.delattr(_upload, "stage")
    wanted = np.arange(2**20, dtype=np.uint32)
    array = np.asarray(HostAllocation.alloc(u32, 2**20)) if kind == "allocated" else wanted.copy()
    array[:], target = wanted, DeviceAllocation.alloc(u32, 2**20 - 1)
    with HostRegistration.register(array) if kind == "registered" else nullcontext():
        memory_upload(target, array[1:], stream)
        array[:] = 0
    assert np.array_equal(target.to_numpy(), wanted[1:])


@pytest.mark.parametrize("parts", [[slice(2**16)], [slice(2**16), slice(-(2**16), None)]])
def test_memory_that_is_pinned_in_part(parts, stream):
    array, target = np.arange(2**20, dtype=np.uint32), DeviceAllocation.alloc(u32, 2**20)
    with ExitStack() as pinned:
        for part in parts:
            pinned.enter_context(HostRegistration.register(array[part]))
        get_last_error()
        memory_upload(target, array, stream)
    assert get_last_error() == CudaErrorCode.Success
    assert np.array_equal(target.to_numpy(), array)


@pytest.mark.parametrize(("count", "is_pinned"), [(5, 0), (MANY_PIECES, 0), (MANY_PIECES, 1)])
def test_work_that_follows_the_progress_finds_its_elements(count, is_pinned, stream):
    array = np.asarray(HostAllocation.alloc(u32, count)) if is_pinned else np.empty(count, "u4")
    array[:] = np.arange(count)
    target, copied = DeviceAllocation.alloc(u32, count), DeviceAllocation.alloc(u32, count)
    counts, other = [0, 2, count // 2, count // 2, count], CudaStream.create()
    with memory_upload_in_steps(target, array, counts[1:], stream) as arrivals:
        for (start, end), arrival in zip(pairwise(counts), arrivals, strict=True):
            other.wait_event(arrival)
            memory_copy_async(copied[start:end], target[start:end], other)
    assert np.array_equal(copied.to_numpy(), array)


@pytest.mark.parametrize("counts", [[3, 2], [6], [-1]])
def test_the_counts_must_rise_within_the_slice(counts):
    target = DeviceAllocation.alloc(u32, 5)
    with pytest.raises(ValueError, match="counts"):
        memory_upload_in_steps(target, np.zeros(5, "u4"), counts).__enter__()


def test_the_end_of_the_block_completes_the_upload(stream):
    array, target = np.arange(MANY_PIECES, dtype="u4"), DeviceAllocation.alloc(u32, MANY_PIECES)
    with memory_upload_in_steps(target, array, [1], stream) as arrivals:
        next(arrivals)
    array[:] = 0
    assert np.array_equal(target.to_numpy(), np.arange(MANY_PIECES))


def test_a_graph_keeps_what_the_array_held():
    stream, array = CudaStream.create(), np.arange(MIN_STAGED, dtype=np.uint32)
    target = DeviceAllocation.alloc(u32, len(array))
    with CudaGraph.capture(stream) as graph:
        memory_upload(target, array, stream)
    array[:] = 0
    graph.launch(stream)
    assert np.array_equal(target.to_numpy(stream), np.arange(MIN_STAGED))


@pytest.mark.host("only it runs nothing before that is waited for")
def test_an_upload_does_not_wait_for_another_streams():
    first, second = (
        CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING) for _ in range(2)
    )
    current_context().caches.clear()
    waiting = upload_scratch(u32, np.ones(2**19, np.uint32), first)
    assert upload_scratch(u32, np.ones(2**22, np.uint32), second).to_numpy(second).all()
    assert not first.query()
    assert waiting.to_numpy(first).all()


class Readers:
    """Stands in for ``ctypes`` in the staging, and calls ``act`` as each helper starts to read."""

    def __init__(self, act):
        self.act, self.reading, self.has_helper = act, [], threading.Event()

    def memmove(self, *args):
        if threading.current_thread() is threading.main_thread():
            self.has_helper.wait(60)
        else:
            self.reading.append(args)
            try:
                self.act()
            finally:
                self.has_helper.set()
                self.reading.remove(args)
        ctypes.memmove(*args)


@both_ways
def test_interrupts_leave_no_thread_at_the_source(upload, stream, monkeypatch):
    turn = itertools.count()

    def interrupt_twice():
        if next(turn) == 0:
            for _ in range(2):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                time.sleep(0.2)

    with monkeypatch.context() as patch:
        patch.setattr(_staged, "ctypes", readers := Readers(interrupt_twice))
        with pytest.raises(KeyboardInterrupt):
            upload_and_overwrite(MANY_PIECES, stream, upload)
        assert not readers.reading
    upload_and_overwrite(MANY_PIECES, stream)


@both_ways
def test_a_helpers_error_reaches_the_caller(upload, stream, monkeypatch):
    def fail():
        raise cuda_error(CudaErrorCode.ErrorInvalidValue, "planted")

    with monkeypatch.context() as patch:
        patch.setattr(_staged, "ctypes", Readers(fail))
        with pytest.raises(CudaError, match="planted"):
            upload_and_overwrite(MANY_PIECES, stream, upload)
    assert get_last_error() == CudaErrorCode.ErrorInvalidValue
    upload_and_overwrite(MANY_PIECES, stream)


@both_ways
def test_without_threads_the_caller_stages_alone(upload, stream, monkeypatch):
    refusals = []

    def refuse(thread):
        refusals.append(thread)
        raise RuntimeError("can't create new thread at interpreter shutdown")

    current_context().caches.clear()
    monkeypatch.setattr(threading.Thread, "start", refuse)
    upload_and_overwrite(MANY_PIECES, stream, upload)
    assert refusals


def test_the_threads_live_as_long_as_their_buffers(stream):
    def threads():
        return {thread for thread in threading.enumerate() if thread.name == "upload"}

    upload_and_overwrite(MANY_PIECES, stream)
    started = threads()
    assert len(started) >= 2
    current_context().caches.clear()
    gc.collect()
    for thread in started:
        thread.join(60)
    assert not threads()
