import gc
import weakref

import numpy as np
import pytest

import cudart_py as cu
from cudart_py import CudaEvent, CudaGraph, CudaStream, DevicePoolAllocation, Module, ptr, u32
from tests.cudart_py.kernels import add, fill, filled, values
from tests.support import raises_code


def order(first, then):
    with CudaEvent.create() as event:
        event.record(first)
        then.wait_event(event)


def test_nothing_runs_until_each_replay(stream):
    data, calls = filled(0), []
    source, pinned = np.zeros(100, np.uint32), cu.HostAllocation.alloc(u32, 100)
    with CudaGraph.capture(stream) as graph:
        cu.memory_copy_async(data, source, stream)
        add(data, data, 1, stream)
        cu.memory_set_async(data[50:].transmute(cu.u8), 0, stream)
        cu.memory_copy_async(pinned, data, stream)
        cu.launch_host_fn(stream, lambda: calls.append(set(pinned)))
        with pytest.raises(ValueError, match="after its capture"):
            graph.launch(stream)
    assert (values(data), calls) == ({0}, [])
    for value, on in ((4, stream), (6, None), (8, stream)):
        source[:] = value
        graph.launch(on)
        assert values(data) == {0, value + 1}
    assert calls == [{0, 5}, {0, 7}, {0, 9}]
    graph.destroy()
    graph.destroy()
    with pytest.raises(ValueError, match="destroyed"):
        graph.launch(stream)


def test_forks_and_joins(stream):
    data = filled(0, 90)
    with CudaGraph.capture(stream) as graph:
        add(data, data, 1, stream)
        for addend, part in enumerate(data.chunks(30)):
            with CudaStream.create() as child:
                order(stream, child)
                add(part, part, addend, child)
                order(child, stream)
    graph.launch(stream)
    graph.launch(CudaStream.create_with_flags(1))  # replays never overlap
    assert data.to_numpy().tolist() == [2] * 30 + [4] * 30 + [6] * 30


def test_a_missing_join_is_an_error(stream):
    data, child = filled(0), CudaStream.create()

    def capture():
        with CudaGraph.capture(stream):
            order(stream, child)
            fill(data, 1, child)

    with raises_code(904):
        capture()
    add(data, data, 5, child)
    assert values(data) == {5}


@pytest.mark.parametrize("flags", [0, 1])
def test_calls_that_wait_raise_and_leave_the_capture_intact(flags):
    stream, data, event = CudaStream.create_with_flags(flags), filled(0), CudaEvent.create()
    with CudaGraph.capture(stream) as graph:
        add(data, data, 1, stream)
        for call in (
            stream.synchronize,
            stream.query,
            cu.device_synchronize,
            cu.device_reset,
            data.to_numpy,
            lambda: filled(1),
            lambda: cu.memory_copy(data, [0] * 100),
            lambda: cu.memory_set(data.transmute(cu.u8), 0),
            lambda: cu.memory_copy_async(np.zeros(1), np.ones(1), stream),
        ):
            with raises_code(900, "cannot be part of a graph"):
                call()
        event.record(stream)
        for call in (event.query, event.synchronize):
            with raises_code(907):
                call()
        with raises_code(900 if flags else 906, "default stream"):
            CudaStream.DEFAULT.wait_event(event)
        if not flags:
            with raises_code(906):
                fill(data, 9)
        add(data, data, 1, stream)
    graph.launch(stream)
    assert values(data) == {2}


def test_what_cannot_be_captured(stream):
    with raises_code(900, "default stream"), CudaGraph.capture(None):
        pass
    with CudaGraph.capture(stream) as empty, raises_code(401), CudaGraph.capture(stream):
        pass
    empty.launch(stream)
    with CudaGraph.capture(stream), raises_code(900, "another graph"):
        empty.launch(stream)


def test_an_exception_ends_the_capture(stream):
    data = filled(0)
    with pytest.raises(ZeroDivisionError), CudaGraph.capture(stream) as graph:
        add(data, data, 1, stream) or 1 / 0
    with pytest.raises(ValueError, match="unfinished"):
        graph.launch(stream)
    add(data, data, 3, stream)
    assert values(data) == {3}


def test_a_graph_keeps_its_buffers_until_its_replays_are_done(stream, held):
    result, freed, pinned = filled(0), filled(10), cu.HostAllocation.alloc(u32, 100)
    pinned[:] = 20
    with CudaGraph.capture(stream) as graph:
        with DevicePoolAllocation.alloc_async(u32, 100, stream) as temporary:
            cu.memory_copy_async(temporary, pinned, stream)
            add(temporary[:50], result[:50], 1, stream)
            leases = [weakref.ref(owner._memory.lease) for owner in (freed, pinned, temporary)]
        add(freed[50:], result[50:], 1, stream)
    freed.free()
    pinned.free()
    del pinned, temporary
    others = [filled(99) for _ in range(4)]
    graph.launch(stream)
    with held(stream):
        graph.launch(stream)
        graph.destroy()
        assert all(lease() for lease in leases)
    assert values(result) == {21, 11}
    assert not any(lease() for lease in leases)
    assert all(values(other) == {99} for other in others)


def test_garbage_and_a_first_compile_do_no_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDART_PY_CACHE_DIR", str(tmp_path))
    stream, data = CudaStream.create(), filled(0, 1)
    garbage = [filled(0), cu.HostAllocation.alloc(u32, 9), DevicePoolAllocation.alloc_async(u32, 9)]
    fill(garbage[2], 1, stream)
    cu.memory_copy_async(garbage[1], garbage[2], stream)
    garbage.append(garbage)
    with CudaGraph.capture(stream) as graph:
        garbage[0].free()
        del garbage
        gc.collect()
        cu.DeviceAllocation.alloc(u32, 2**20)
        module = Module.from_source("__global__ void bump(unsigned* out) { *out += 7; }")
        module.kernel("bump", ptr(u32)).launch_1d(1, 1, stream, data)
    graph.launch(stream)
    graph.launch(stream)
    assert values(data) == {14}


@pytest.mark.gpu("the host back end has no external event nodes")
def test_external_events_time_a_replay(stream):
    data, start, end = filled(0), CudaEvent.create(), CudaEvent.create()
    with CudaGraph.capture(stream) as graph:
        start.record_with_flags(stream, cu.CudaEventRecordFlags.EXTERNAL)
        fill(data, 1, stream)
        end.record_with_flags(stream, cu.CudaEventRecordFlags.EXTERNAL)
    graph.launch(stream)
    stream.synchronize()
    assert cu.elapsed_time(start, end) > 0
