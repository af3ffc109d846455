import itertools
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu import BF, DeviceType
from boojum_gpu.ops_cub import device_scan as ds
from boojum_gpu.ops_cub.device_scan import BatchStrategy, Scan, ScanOperation
from cudart_py import (
    CompileError,
    CudaGraph,
    CudaStream,
    DeviceAllocation,
    DeviceSlice,
    ElementType,
    memory_copy,
    memory_copy_async,
    memory_set,
    u8,
    u32,
    u64,
)
from tests import reference
from tests.boojum_gpu.arithmetic import EF, M31, M31_IMPL, combine_and_identity, sample, tile_size
from tests.support import CANARY, Fenced, canaries, dirty_scratch, to_device

SUM, PRODUCT = ScanOperation
FLAGS = list(itertools.product([True, False], repeat=2))
types = pytest.mark.parametrize("dtype", [u32, BF, EF], ids=lambda dtype: dtype.name)
operations = pytest.mark.parametrize("operation", ScanOperation)
strategies = pytest.mark.parametrize("strategy", BatchStrategy)
directions = pytest.mark.parametrize(("inclusive", "reverse"), FLAGS)


def expected(dtype, mode, values, outside, batch, offset, length):
    operation, inclusive, reverse = mode
    values, result = values.tolist(), outside.tolist()
    for start in range(offset, len(values), len(values) // batch):
        chunk = values[start : start + length]
        scanned = reference.scan(chunk, *combine_and_identity(dtype, operation), inclusive, reverse)
        result[start : start + length] = scanned
    return result


def check(dtype, mode, values, batch=None, chunk=None, margins=(4, 4), in_place=True, **options):
    """Runs the function for these arguments, out of place and then in place."""
    offset, length = chunk or (0, len(values) // (batch or 1))
    name = "batch_chunk_scan" if chunk else "batch_scan" if batch else "scan"
    shape = (batch, *chunk) if chunk else (batch,) if batch else ()
    if batch:
        nbytes = ds.get_batch_scan_temp_storage_bytes(dtype, *mode, batch, length)
    else:
        nbytes = ds.get_scan_temp_storage_bytes(dtype, *mode, length)
    scratch = dirty_scratch(nbytes)
    src, dst = Fenced(values, dtype, margins[0]), Fenced.blank(len(values), dtype, margins[1])
    wanted = expected(dtype, mode, values, dst.read(), batch or 1, offset, length)
    getattr(ds, name)(*mode, *shape, scratch, src.slice, dst.slice, **options)
    assert dst.read().tolist() == wanted
    assert np.array_equal(src.read(), values)
    if in_place:
        getattr(ds, f"{name}_in_place")(*mode, *shape, scratch, src.slice, **options)
        if chunk:
            wanted = expected(dtype, mode, values, values, batch, offset, length)
        assert src.read().tolist() == wanted


@types
@operations
@directions
@pytest.mark.parametrize(
    ("count", "batch", "chunk"),
    [(2**16, None, None), (2**16, 256, None), (2**17, 256, (256, 256))],
    ids=["plain", "batch", "chunk"],
)
def test_the_cases_of_upstream(dtype, operation, inclusive, reverse, count, batch, chunk, words):
    check(dtype, (operation, inclusive, reverse), sample(dtype, count, words), batch, chunk)


@types
@operations
@pytest.mark.sanitize
def test_sizes_around_every_boundary(dtype, operation, words, stream):
    tile = tile_size(dtype, operation is SUM)
    items = tile // (128 if (dtype, operation) == (EF, PRODUCT) else 256)
    sizes = [n + d for n in (2, 16, items, 32 * items, tile, 2 * tile) for d in (-1, 0, 1)]
    layouts = itertools.cycle([(4, 4), (3, 4), (4, 1), (1, 3), (4, 4)])
    for size, flags, margins in zip(sizes * 2, itertools.cycle(FLAGS), layouts, strict=False):
        values = sample(dtype, size, words)
        check(dtype, (operation, *flags), values, margins=margins, in_place=False, stream=stream)


@types
@strategies
@pytest.mark.sanitize
def test_batches_around_a_tile(dtype, strategy, words, stream):
    tile = tile_size(dtype)
    shapes = [(3, tile // 2), (3, tile // 2 + 1), (2, tile), (3, tile + 1), (2, 2 * tile), (40, 3)]
    for (batch, length), flags in zip(shapes, itertools.cycle(FLAGS), strict=False):
        options = {"stream": stream, "strategy": strategy, "in_place": batch == 3}
        check(dtype, (PRODUCT, *flags), sample(dtype, batch * length, words), batch, **options)
        values = sample(dtype, batch * (length + 3), words)
        check(dtype, (SUM, *flags), values, batch, (1, length), **options)


@given(
    st.sampled_from([u32, BF, EF]),
    st.tuples(st.sampled_from(ScanOperation), st.booleans(), st.booleans()),
    st.integers(1, 90),
    st.tuples(st.integers(0, 3), st.integers(1, 150), st.integers(0, 3)),
)
def test_any_small_batch(dtype, mode, batch, parts):
    rng = np.random.default_rng(batch)
    values = sample(dtype, batch * sum(parts), lambda *shape: rng.integers(0, 2**64, shape, "u8"))
    check(dtype, mode, values, batch, parts[:2])


@directions
def test_70_000_segments_of_2(inclusive, reverse, words):
    check(BF, (PRODUCT, inclusive, reverse), words(140_000), 70_000, in_place=False)


@pytest.mark.parametrize("dtype", [BF, EF])
@operations
def test_zeros_and_unreduced_words(dtype, operation):
    for first in reference.EDGE_WORDS:
        values = np.array([first, *reference.EDGE_WORDS[::-1], first], np.uint64)
        check(dtype, (operation, True, False), np.resize(values, dtype.host_shape(len(values))))


@pytest.mark.parametrize("batch", [1, 2])
def test_look_back_over_several_windows(batch, interleaved, rng):
    values = rng.integers(0, 2**32, (batch, 150 // batch * tile_size(u32) + 7), np.uint32)
    data = to_device(values, u32)
    ds.batch_scan_in_place(SUM, True, False, batch, None, data)
    assert np.array_equal(data.to_numpy(), values.cumsum(1, np.uint32).ravel())


def test_a_wide_value_is_never_read_half_posted(interleaved, words):
    check(EF, (PRODUCT, False, True), sample(EF, 40 * tile_size(EF), words), in_place=False)


@strategies
def test_a_batch_takes_its_turn_in_the_stream(strategy, stream, held, words):
    mode, length = (SUM, True, False), tile_size(BF) + 5
    values = words(20 * length)
    source, data, copy = to_device(values), canaries(len(values)), canaries(len(values))
    ds.batch_scan_in_place(*mode, 20, None, copy, stream, strategy=strategy)  # compiles
    with held(stream):
        memory_copy_async(data, source, stream)
        ds.batch_scan_in_place(*mode, 20, None, data, stream, strategy=strategy)
        memory_copy_async(copy, data, stream)
        assert not stream.query()
    assert copy.to_numpy(stream).tolist() == expected(BF, mode, values, values, 20, 0, length)


@strategies
@pytest.mark.parametrize("pooled", [True, False])
def test_a_graph_replays_a_batch(strategy, pooled, stream, words):
    mode, length = (PRODUCT, False, True), tile_size(BF) + 5
    src, dst = canaries(10 * length), canaries(10 * length)
    nbytes = ds.get_batch_scan_temp_storage_bytes(BF, *mode, 10, length)
    with CudaGraph.capture(stream) as graph:
        scratch = None if pooled else DeviceAllocation.alloc(u8, nbytes)
        for _ in range(2):
            ds.batch_scan(*mode, 10, scratch, src, dst, stream, strategy=strategy)
    assert (dst.to_numpy() == CANARY).all()
    for _ in range(2):
        values = sample(BF, len(src), words)
        memory_copy(src, values)
        graph.launch(stream)
        assert dst.to_numpy(stream).tolist() == expected(BF, mode, values, values, 10, 0, length)
    check(BF, mode, values[:100], 10, stream=stream, strategy=strategy)


def test_threads_share_child_streams(words):
    def work(values):
        with CudaStream.create() as created:
            for stream in (created, None):
                options = {"stream": stream, "strategy": BatchStrategy.MultiStream}
                data = DeviceAllocation.from_host(BF, values, stream)
                ds.batch_scan_in_place(SUM, True, False, 50, None, data, **options)
                wanted = expected(BF, (SUM, True, False), values, values, 50, 0, 2)
                results.append(data.to_numpy(stream).tolist() == wanted)

    results = []
    threads = [threading.Thread(target=work, args=[words(100)]) for _ in range(12)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert results == [True] * 24


@operations
def test_a_type_from_outside(operation, words):
    Scan.register(M31, M31_IMPL)
    assert {u32, BF, EF, M31} < {*Scan.supported_types()}
    assert M31 in Scan.supported_types()
    check(M31, (operation, False, True), sample(M31, 20_000, words))
    check(M31, (operation, True, False), sample(M31, 600, words), 30, (2, 17))


def test_bad_registrations():
    other = ElementType("other", np.uint64)
    with pytest.raises(ValueError, match="Scan for BF is built in"):
        Scan.register(BF, M31_IMPL)
    with pytest.raises(TypeError, match="impl must be of type DeviceType"):
        Scan.register(other, "struct T {};")
    with pytest.raises(ValueError, match="must be a C\\+\\+ identifier"):
        DeviceType("T>; int x", "")
    Scan.register(other, M31_IMPL)
    with pytest.raises(CompileError, match="the element type has 8 bytes"):
        ds.scan_in_place(SUM, True, False, None, canaries(3).transmute(other))


@types
def test_scratch_sizes(dtype):
    counts = [0, 1, 1000, 2**14, 2**20, 2**26, 2**31 - 1]
    sizes = [ds.get_scan_temp_storage_bytes(dtype, SUM, True, False, n) for n in counts]
    assert sizes == sorted(sizes)
    assert sizes[0] > 0
    for batch, length in (1, 2**20), (2**20, 2), (300, tile_size(dtype) + 1), (2, 2**31 - 1):
        nbytes = ds.get_batch_scan_temp_storage_bytes(dtype, SUM, True, False, batch, length)
        assert nbytes < batch * length * dtype.itemsize // 100


def test_nothing_to_scan():
    empty, data, mode = DeviceSlice.empty(BF), canaries(6), (SUM, True, False)
    no_scratch = DeviceSlice.empty(u8)
    ds.scan(*mode, no_scratch, empty, empty)
    ds.batch_scan_in_place(*mode, 0, no_scratch, empty)
    ds.batch_scan_in_place(*mode, 5, no_scratch, empty, strategy=BatchStrategy.MultiStream)
    ds.batch_chunk_scan_in_place(*mode, 2, 3, 0, no_scratch, data)
    assert (data.to_numpy() == CANARY).all()


def test_bad_input():
    mode, data, wide = (SUM, True, False), canaries(24), canaries(20_000)
    a, b = data.split_at(12)
    short = dirty_scratch(ds.get_scan_temp_storage_bytes(BF, *mode, len(wide)) - 1)
    huge = DeviceSlice.from_raw_parts(BF, 256, 2**31)
    for error, message, call in [
        (ValueError, "d_temp_storage has", lambda: ds.scan_in_place(*mode, short, wide)),
        (ValueError, "d_temp_storage has 0", lambda: ds.scan(*mode, short[:0], a, b)),
        (TypeError, "d_temp_storage holds BF", lambda: ds.scan(*mode, wide, a, b)),
        (ValueError, "storage overlaps d_in", lambda: ds.scan(*mode, a.transmute(u8), a, b)),
        (ValueError, "d_out has 11 elements", lambda: ds.scan(*mode, None, a, b[1:])),
        (TypeError, "d_out holds u64", lambda: ds.scan(*mode, None, a, b.transmute(u64))),
        (ValueError, "d_out overlaps d_in", lambda: ds.scan(*mode, None, a, data[1:13])),
        (ValueError, "batch_size is 5", lambda: ds.batch_scan(*mode, 5, None, a, b)),
        (ValueError, "batch_size is 0", lambda: ds.batch_scan(*mode, 0, None, a, b)),
        (
            ValueError,
            "is 5, but a segment",
            lambda: ds.batch_chunk_scan(*mode, 3, 2, 3, None, a, b),
        ),
        (
            ValueError,
            "chunk_offset is -1",
            lambda: ds.batch_chunk_scan(*mode, 3, -1, 3, None, a, b),
        ),
        (TypeError, "for u64, only u32", lambda: ds.scan_in_place(*mode, None, a.transmute(u64))),
        (TypeError, "operation must be", lambda: ds.scan(True, True, False, None, a, b)),
        (TypeError, "reverse must be", lambda: ds.scan(SUM, True, None, None, a, b)),
        (TypeError, "strategy must be", lambda: ds.batch_scan(*mode, 1, None, a, b, strategy=0)),
        (ValueError, "segment is 2147483648", lambda: ds.scan_in_place(*mode, None, huge)),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert {*data.to_numpy().tolist(), *wide.to_numpy().tolist()} == {CANARY}


@pytest.mark.gpu("needs 24 GiB")
@pytest.mark.huge
@pytest.mark.parametrize("length", [1000, 2**31 - 1])
def test_a_batch_of_more_than_2_to_the_32(length):
    batch = 2**32 // length + 1 + (length == 1000) * 5000
    data = DeviceAllocation.alloc(u32, batch * length)
    memory_set(data.transmute(u8), 1)
    ds.batch_scan_in_place(SUM, True, False, batch, None, data)
    for start in (0, 2**31 - 500, 2**32 - 500, len(data) - 1000):
        places = np.arange(start, start + 1000) % length + 1
        assert np.array_equal(data[start : start + 1000].to_numpy(), places * 0x01010101 % 2**32)


@pytest.mark.gpu("real concurrency")
def test_10_000_repeats_under_load(stream, words):
    """Each repeat's last element is kept. All that comes before it has gone into it."""
    values, load = sample(EF, 100 * tile_size(EF), words), CudaStream.create()
    src, dst, ballast = to_device(values, EF), canaries(values.size), canaries(2**22)
    kept = DeviceAllocation.alloc(EF, 10_000)
    for last in kept.chunks(1):
        ds.scan_in_place(SUM, True, False, None, ballast, load)
        ds.scan(PRODUCT, True, False, None, src, dst.transmute(EF), stream)
        memory_copy_async(last, dst.transmute(EF)[-1:], stream)
    wanted = reference.scan(values.tolist(), reference.ext_mul, [1, 0])
    assert kept.to_numpy().tolist() == [wanted[-1]] * 10_000
    assert dst.transmute(EF).to_numpy().tolist() == wanted
