import functools
import gc

import numpy as np
import pytest

import cudart_py as cu
from cudart_py import (
    CudaGraph,
    CudaStream,
    DeviceSlice,
    Recording,
    StridedSlice,
    alloc_scratch,
    u8,
    u32,
)
from cudart_py.dry_run import dry_run
from tests.cudart_py.kernels import ADD, add, fill, filled, values


class Recorded:
    """A recording of ``function(*inputs, stream, mark)``."""

    def __init__(self, function):
        self.function, self.recording = function, Recording()

    def run(self, inputs, stream=None, on_mark=lambda label: None):
        bound = functools.partial(self.function, *inputs, stream)
        return self.recording.run(bound, inputs, stream, on_mark)


def test_later_runs_take_other_inputs_and_streams_and_skip_the_function(stream):
    constant, on_host, calls, marks = filled(1000, 10), np.full(10, 7, np.uint32), [], []

    def function(data, stream, mark):
        calls.append(len(data))
        temporary, result = (alloc_scratch(u32, 60, stream) for _ in range(2))
        add(data[40:], temporary, 1, stream)
        mark("half")
        ADD.launch_1d(1, 64, stream, StridedSlice(temporary, 30, 30, 30, 1), result[30:], 2, 30)
        del temporary
        cu.memory_copy_async(result[:10], constant, stream)
        cu.memory_upload(result[10:20], on_host, stream)
        cu.memory_set_async(result[20:30].transmute(u8), 0, stream=stream)
        add(data, data, 1, stream)
        return [result, data[99], constant]

    recording = Recorded(function)
    inputs = [
        cu.DeviceAllocation.from_host(u32, np.arange(100, dtype=np.uint32) * k) for k in (1, 2, 3)
    ]
    runs = [
        recording.run([data], on, marks.append)
        for data, on in zip(inputs, (stream, None, stream), strict=True)
    ]
    assert (calls, marks) == ([100], ["half"] * 3)
    for k, (result, last, same) in enumerate(runs, 1):
        tail = [i * k + 3 for i in range(70, 100)]
        assert result.to_numpy().tolist() == [1000] * 10 + [7] * 10 + [0] * 10 + tail
        assert (values(last), values(same)) == ({99 * k + 1}, {1000})


def test_a_replay_takes_the_same_memory_and_holds_none():
    def function(data, stream, mark):
        for size in 2**20, 2**21, 2**19:
            with alloc_scratch(u32, size, stream) as temporary:
                fill(temporary, 1, stream)
            mark(size)
        return [alloc_scratch(u32, 128, stream)]

    recording, seen = Recorded(function), []
    with dry_run() as run:
        for _ in range(2):
            data, launches = alloc_scratch(u32, 2**18), run.launches
            run.reset_peak()
            results = recording.run([data], None, lambda size, data=data: data.free_async())
            seen.append((run.peak_bytes, run.used_bytes, run.launches - launches))
            del results
            assert run.used_bytes == 0
    assert seen == [(2**23, 512, 3)] * 2


def test_it_keeps_other_memory_alive_unless_that_is_freed():
    kept = [filled(5)]
    recording = Recorded(lambda out, stream, mark: add(kept[0], out, 1, stream) or [])
    recording.run([filled(0)])
    view = kept.pop()[:]
    gc.collect()
    recording.run([out := filled(0)])
    assert values(out) == {6}
    view._memory.close("freed")
    with pytest.raises(ValueError, match="freed"):
        recording.run([out])


def test_an_error_in_a_mark_frees_what_the_run_holds():
    def function(stream, mark):
        temporary = alloc_scratch(u8, 1024, stream)
        mark(0)
        return [temporary]

    recording = Recorded(function)
    with dry_run() as run:
        for on_mark in lambda label: 1 / label, print, lambda label: 1 / label:
            try:
                recording.run([], None, on_mark)
            except ZeroDivisionError:
                assert on_mark is not print
            assert run.used_bytes == 0


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda data, stream: data.to_numpy(stream), "cannot wait"),
        (lambda data, stream: stream.synchronize(), "cannot wait"),
        (lambda data, s: cu.memory_copy_async(np.zeros(100, np.uint32), data, s), "to the host"),
        (lambda data, stream: fill(data, 1, CudaStream.create()), "only on its own stream"),
        (lambda data, s: ADD.launch_1d(1, 1, s, data.as_ptr(), data, 1, 1), "an address"),
    ],
)
def test_what_could_not_be_repeated_is_refused(step, message, stream):
    with pytest.raises(ValueError, match=message):
        Recorded(lambda data, stream, mark: step(data, stream)).run([filled(0)], stream)
    assert values(filled(3)) == {3}


def test_bad_inputs_are_refused_before_any_work(stream):
    data, recording = filled(0), Recorded(lambda out, stream, mark: fill(out, 1, stream) or [])
    with pytest.raises(ValueError, match="one allocation"):
        recording.run(data.split_at(50))
    recording.run([filled(0)])
    for wrong in [data[:99]], [data.transmute(cu.i32)], [], [data, filled(0)]:
        with pytest.raises(ValueError, match=r"must be \['100 u32'\]"):
            recording.run(wrong)
    with pytest.raises(TypeError, match="each of inputs"):
        recording.run([np.zeros(100, np.uint32)])
    assert values(data) == {0}
    recording.run([DeviceSlice.from_raw_parts(u32, data.as_ptr(), 100)])
    assert values(data) == {1}


def test_inside_a_capture_or_another_recording_the_function_is_called(stream):
    inner = Recorded(lambda data, stream, mark: add(data, data, 1, stream) or [])
    outer = Recorded(lambda data, stream, mark: inner.run([data], stream))
    data = filled(0)
    for recording in inner, outer, outer:
        recording.run([data], stream)
    with CudaGraph.capture(stream) as graph:
        outer.run([data], stream)
    assert values(data) == {3}
    graph.launch(stream)
    assert values(data) == {4}
