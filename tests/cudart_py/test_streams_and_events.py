import gc
import sys
import threading
import time
import weakref

import pytest

import cudart_py as cu
from cudart_py import CudaEvent, CudaEventCreateFlags, CudaStream, CudaStreamCreateFlags, HostFn
from cudart_py import CudaLaunchAttribute as Attribute
from tests.cudart_py.kernels import add, fill, filled, values
from tests.support import raises_code


@pytest.mark.parametrize("flags", [CudaStreamCreateFlags.default(), 1])
def test_a_streams_life(flags):
    stream = CudaStream.create_with_flags(flags)
    assert stream.handle != 0
    assert stream.__cuda_stream__() == (0, stream.handle)
    assert stream.query() is True
    stream.synchronize()
    stream.destroy()
    stream.destroy()
    assert "destroyed" in repr(stream)
    for use in (stream.query, stream.__cuda_stream__, lambda: fill(filled(0), 1, stream)):
        with pytest.raises(ValueError, match="destroyed"):
            use()


def test_the_default_stream_cannot_be_destroyed():
    with CudaStream.default() as stream:
        stream.destroy()
    stream.synchronize()
    assert (stream, stream.handle) == (CudaStream.DEFAULT, 0)


@pytest.mark.parametrize("flags", [0, 2, 1 | 2, 2 | 4])
def test_an_events_life(flags, stream):
    with CudaEvent.create_with_flags(CudaEventCreateFlags(flags)) as event:
        assert event.handle != 0
        assert event.query() is True  # never recorded
        stream.wait_event(event)
        event.record(stream)
        stream.wait_event(event)
        event.synchronize()
        event.record_with_flags(stream, cu.CudaEventRecordFlags.default())
        stream.synchronize()
        assert event.query() is True
    event.destroy()
    for use in (event.query, event.record, lambda: stream.wait_event(event)):
        with pytest.raises(ValueError, match="destroyed"):
            use()


def test_bad_flags_and_arguments(stream):
    with pytest.raises(ValueError, match="bits that CudaStreamCreateFlags lacks"):
        CudaStream.create_with_flags(2)
    with pytest.raises(ValueError, match="lacks"):
        CudaEvent.create_with_flags(-1)
    with raises_code(1):
        CudaEvent.create_with_flags(CudaEventCreateFlags.INTERPROCESS)
    with pytest.raises(TypeError, match="event must be a CudaEvent"):
        stream.wait_event(stream)
    with pytest.raises(TypeError, match="stream must be"):
        CudaEvent.create().record(stream.handle)


def test_pending_work_shows_in_queries(stream, held):
    start, end = CudaEvent.create(), CudaEvent.create()
    start.record(stream)
    with held(stream):
        end.record(stream)
        assert (stream.query(), end.query()) == (False, False)
        with raises_code(600):
            cu.elapsed_time(start, end)
    while not stream.query():  # a polling loop ends
        time.sleep(0.001)
    assert end.query()


def test_elapsed_time(stream):
    start, end = CudaEvent.create(), CudaEvent.create()
    with raises_code(400):
        cu.elapsed_time(start, end)
    untimed = CudaEvent.create_with_flags(CudaEventCreateFlags.DISABLE_TIMING)
    start.record(stream)
    cu.launch_host_fn(stream, lambda: time.sleep(0.011))
    end.record(stream)
    untimed.record(stream)
    stream.synchronize()
    assert cu.elapsed_time(start, end) > 10
    with raises_code(400):
        cu.elapsed_time(start, untimed)


def test_a_measurement_covers_blocking_streams():
    measurement, stream = cu.CudaMeasurement(), CudaStream.create()
    events = measurement.start()
    cu.launch_host_fn(stream, lambda: time.sleep(0.011))
    assert measurement.end(events) > 10


def test_the_default_stream_waits_for_blocking_streams_only(stream, held):
    blocking, data = CudaStream.create(), filled(0)
    with held(stream):
        fill(data, 1, blocking)
        add(data, data, 1)
        add(data, data, 1, blocking)
        CudaStream.DEFAULT.synchronize()
        assert blocking.query()
        assert not stream.query()
    assert values(data) == {3}


def test_an_event_orders_two_streams_and_may_then_be_destroyed(stream, held):
    other, a, b = CudaStream.create(), filled(0), filled(0)
    with held(stream), CudaEvent.create() as event:
        fill(a, 5, stream)
        event.record(stream)
        other.wait_event(event)
        add(a, b, 1, other)
        assert not other.query()
    assert set(b.to_numpy(other)) == {6}


def test_a_destroyed_streams_work_still_runs(stream, held):
    data = filled(0)
    with held(stream):
        fill(data, 8, stream)
        stream.destroy()
    assert values(data) == {8}


def test_a_buffer_does_not_keep_every_stream_that_it_met():
    data, streams = filled(0), weakref.WeakSet()
    for _ in range(100):
        with CudaStream.create() as stream:
            add(data, data, 1, stream)
            streams.add(stream._state)
        cu.device_synchronize()
    assert len(streams) < 10
    assert values(data) == {100}


def test_stream_attributes(stream):
    data, ids = filled(0), cu.CudaLaunchAttributeID
    properties = cu.CudaAccessProperty.Streaming, cu.CudaAccessProperty.Normal
    for attribute in (
        Attribute.AccessPolicyWindow(
            cu.CudaAccessPolicyWindow(data.as_ptr(), 256, 0.5, *properties)
        ),
        Attribute.SynchronizationPolicy(cu.CudaSynchronizationPolicy.Yield),
        Attribute.Priority(-1),
        Attribute.MemSyncDomainMap(cu.cudaLaunchMemSyncDomainMap(0, 0)),
        Attribute.MemSyncDomain(cu.CudaLaunchMemSyncDomain.Remote),
    ):
        assert stream.get_attribute(attribute.id).id == attribute.id
        stream.set_attribute(attribute)
        assert stream.get_attribute(attribute.id) == attribute
    with raises_code(1, "no attribute Cooperative"):
        stream.get_attribute(ids.Cooperative)
    with raises_code(1):
        stream.set_attribute(Attribute.ClusterDimension(2))


def test_a_host_fn_is_held_weakly_and_a_callable_strongly(stream, held):
    calls = []
    counter = HostFn.new(lambda: calls.append("counter"))
    cu.launch_host_fn(stream, counter)
    stream.synchronize()
    with held(stream):
        cu.launch_host_fn(stream, counter)
        del counter
        with HostFn(lambda: calls.append("ended")) as ended:
            cu.launch_host_fn(stream, ended)
        cu.launch_host_fn(stream, lambda: calls.append(threading.get_ident()))
    stream.synchronize()
    assert len(calls) == 2
    assert calls[0] == "counter"
    assert calls[1] != threading.get_ident()
    with pytest.raises(TypeError, match="callable"):
        cu.launch_host_fn(stream, 5)


def test_a_host_function_runs_in_order_with_no_wait(stream):
    pinned, seen, done = cu.HostAllocation.alloc(cu.u32, 8), [], threading.Event()
    for value in (1, 2):
        fill(pinned, value, stream)
        cu.launch_host_fn(stream, lambda: seen.append(set(pinned)))
    cu.launch_host_fn(stream, done.set)
    assert done.wait(60)
    assert seen == [{1}, {2}]


def test_a_host_function_may_fail_but_not_call_cuda(stream, monkeypatch):
    failures, data = [], filled(0)
    monkeypatch.setattr(sys, "unraisablehook", lambda info: failures.append(info.exc_value))
    for call in (cu.device_synchronize, cu.get_device, stream.query, data.free, lambda: 1 / 0):
        cu.launch_host_fn(stream, call)
    fill(data, 3, stream)
    assert values(data) == {3}
    assert [getattr(failure, "code", None) for failure in failures] == [800] * 4 + [None]


def test_memory_dropped_in_a_host_function_is_freed_by_the_next_call(stream):
    with cu.CudaOwnedMemPool.create_for_device(0) as pool:
        box = [cu.DevicePoolAllocation.alloc_from_pool_async(cu.u8, 99, pool, stream), filled(0)]
        cu.launch_host_fn(stream, box.clear)
        stream.synchronize()
        assert pool.get_attribute(cu.CudaMemPoolAttribute.AttrUsedMemCurrent) == 0


def test_host_functions_beside_threads_that_free_and_collect():
    calls = []

    def work():
        stream = CudaStream.create()
        for i in range(20):
            cycle = [filled(i), cu.HostAllocation.alloc(cu.u8, 8)]
            cycle.append(cycle)
            fill(cycle[0], 1, stream)
            cu.launch_host_fn(stream, lambda: calls.append(gc.collect(1)))
        stream.synchronize()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(calls) == 80
