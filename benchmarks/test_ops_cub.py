from functools import partial

import numpy as np
import pytest

from benchmarks.support import ON_GPU, case, random_elements, row, wall_times
from boojum_gpu import BF
from boojum_gpu.ops_cub import device_radix_sort, device_reduce, device_run_length_encode
from boojum_gpu.ops_cub import device_scan as ds
from boojum_gpu.ops_cub.device_scan import BatchStrategy, ScanOperation
from cudart_py import DeviceAllocation, u8, u32
from tests.boojum_gpu.arithmetic import EF, combine_and_identity

COUNT = 2**26 if ON_GPU else 2**14
SUM, PRODUCT = ScanOperation


def check_steps(operation, src, dst, reverse=False):
    """At the start, and in a stretch of many tiles: each result is the one before with an input."""
    combine, identity = combine_and_identity(src.dtype, operation)
    stretch = slice(0, min(len(src), 50_000)) if reverse else slice(-min(len(src), 50_000), None)
    values, results = (s[stretch].to_numpy().tolist()[:: -1 if reverse else 1] for s in (src, dst))
    assert results[1:] == list(map(combine, results[:-1], values[1:]))
    first = -1 if reverse else 0
    assert dst[first].to_numpy().tolist() == [combine(identity, *src[first].to_numpy().tolist())]


@pytest.mark.parametrize(
    ("dtype", "operation", "reverse"),
    [
        case("scan-u32", u32, SUM, False),
        case("scan-bf-sum", BF, SUM, False),
        case("scan-bf-product", BF, PRODUCT, False),
        case("scan-ef-sum", EF, SUM, False),
        case("scan-ef-product", EF, PRODUCT, False),
        case("scan-ef-product", EF, PRODUCT, True, label="reverse"),
    ],
)
def test_scan(dtype, operation, reverse, prepare, time_on_device, benchmark):
    src = random_elements(COUNT, dtype)
    dst = DeviceAllocation.alloc(dtype, COUNT)
    mode = (operation, True, reverse)
    scratch = DeviceAllocation.alloc(u8, ds.get_scan_temp_storage_bytes(dtype, *mode, COUNT))
    benchmark.extra_info["scratch_percent"] = round(100 * len(scratch) / src.nbytes, 3)
    call = prepare(ds.scan, *mode, scratch, src, dst)
    check_steps(operation, src, dst, reverse)
    time_on_device(call)


@pytest.mark.parametrize(
    ("batch", "length", "strategy"),
    [
        case("batch-short", 256, 2**8, BatchStrategy.SingleLaunch),
        case("batch-streams", 256, 2**8, BatchStrategy.MultiStream),
        case("batch-medium", 256, 2**16, BatchStrategy.SingleLaunch),
        case("batch-long", 16, 2**20, BatchStrategy.SingleLaunch),
    ],
)
def test_batch_scan(batch, length, strategy, side, prepare, report_times):
    """Wall time, from the call to the end of the wait."""
    if not ON_GPU:
        batch, length = min(batch, 16), min(length, 2**12)
    src, dst = random_elements(batch * length, EF), DeviceAllocation.alloc(EF, batch * length)
    mode = PRODUCT, True, False
    nbytes = ds.get_batch_scan_temp_storage_bytes(EF, *mode, batch, length)
    scratch = DeviceAllocation.alloc(u8, nbytes)
    call = prepare(
        partial(ds.batch_scan, strategy=strategy) if side == "ours" else ds.batch_scan,
        *(*mode, batch, scratch, src, dst),
    )
    check_steps(PRODUCT, src[-length:], dst[-length:])
    report_times(wall_times(call))


@pytest.mark.parametrize(
    ("dtype", "name"), [case("reduce-bf", BF, "Sum"), case("reduce-ef", EF, "Product")]
)
def test_reduce(dtype, name, prepare, time_on_device):
    operation = device_reduce.ReduceOperation[name]
    src, scanned = random_elements(COUNT, dtype), DeviceAllocation.alloc(dtype, COUNT)
    nbytes = device_reduce.get_reduce_temp_storage_bytes(dtype, operation, COUNT)
    scratch, total = DeviceAllocation.alloc(u8, nbytes), scanned[0]
    ds.scan(ScanOperation[name], True, False, None, src, scanned)
    call = prepare(device_reduce.reduce, operation, scratch, src, total)
    assert np.array_equal(total.to_numpy(), scanned[-1].to_numpy())
    time_on_device(call)


@row("sort")
def test_sort(prepare, time_on_device):
    keys = random_elements(COUNT, u32)
    values = DeviceAllocation.from_host(u32, np.arange(COUNT, dtype="u4"))
    keys_out, values_out = (DeviceAllocation.alloc(u32, COUNT) for _ in range(2))
    nbytes = device_radix_sort.get_sort_pairs_temp_storage_bytes(u32, u32, False, COUNT, 0, 32)
    args = False, DeviceAllocation.alloc(u8, nbytes), keys, keys_out, values, values_out, 0, 32
    call = prepare(device_radix_sort.sort_pairs, *args)
    result, order = keys_out.to_numpy(), values_out.to_numpy()
    assert np.array_equal(keys.to_numpy()[order], result)
    both = result.astype(np.uint64) << 32 | order
    assert (both[:-1] < both[1:]).all()
    time_on_device(call)


@row("encode")
def test_encode(prepare, time_on_device):
    values = (np.random.default_rng(0).integers(0, 3, COUNT, np.uint8) == 0).cumsum(dtype=np.uint32)
    unique, counts, runs = (DeviceAllocation.alloc(u32, n) for n in (COUNT, COUNT, 1))
    nbytes = device_run_length_encode.get_encode_temp_storage_bytes(u32, COUNT)
    args = (
        DeviceAllocation.alloc(u8, nbytes),
        DeviceAllocation.from_host(u32, values),
        unique,
        counts,
        runs,
    )
    call = prepare(device_run_length_encode.encode, *args)
    number = values[-1] - values[0] + 1
    assert runs.to_numpy() == number
    assert np.array_equal(unique[:number].to_numpy().repeat(counts[:number].to_numpy()), values)
    time_on_device(call)


@row("scan-u32")
@pytest.mark.gpu("CuPy")
def test_scan_in_cupy(time_on_device, benchmark):
    cupy, benchmark.extra_info["side"] = pytest.importorskip("cupy"), "CuPy"
    src, dst = random_elements(COUNT, u32), DeviceAllocation.alloc(u32, COUNT)
    call = partial(cupy.cumsum, cupy.from_dlpack(src), dtype="uint32", out=cupy.from_dlpack(dst))
    call()
    check_steps(SUM, src, dst)
    time_on_device(call)
