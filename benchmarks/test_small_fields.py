import json
import sys

import numpy as np
import pytest

from benchmarks import commands, small_fields
from benchmarks.peers import cases, libraries
from benchmarks.small_fields import CAP_SIZE, COLUMNS, HASHERS, LOG_ROWS, NTT_SHAPES, powers
from benchmarks.support import ON_GPU, case, row
from benchmarks.test_commitment import row_of
from boojum_gpu import DeviceMatrix, ops_simple
from boojum_gpu.commitment import commit, verify_openings
from boojum_gpu.fields import BabyBear, KoalaBear
from boojum_gpu.ntt import batch_ntt_in_place
from boojum_gpu.ops_complex import bit_reverse_in_place
from boojum_gpu.ops_cub import device_reduce, device_scan
from boojum_gpu.ops_cub.device_scan import ScanOperation
from cudart_py import DeviceAllocation, u8
from tests import reference
from tests.reference import Ext

EXTENSION, VECTORIZED = BabyBear.Extension, BabyBear.VectorizedExtension
SUM, PRODUCT = ScanOperation
PEER_TIMEOUT_SECONDS = 60


@pytest.mark.parametrize("order", ["natural", "bitrev"])
@pytest.mark.parametrize("direction", ["forward", "inverse"])
@pytest.mark.parametrize("name", [case(name, name) for name in NTT_SHAPES])
def test_ntt(name, direction, order, time_on_device):
    log_n, columns = NTT_SHAPES[name]
    bitrev, inverse = order == "bitrev", direction == "inverse"
    values = DeviceAllocation.alloc(BabyBear, columns << log_n)

    def transform():
        batch_ntt_in_place(values, log_n, columns, 0, 1 << log_n, bitrev, inverse, 0, 0)

    small_fields.check_ntt(transform, values, log_n, bitrev, not bitrev, inverse)
    time_on_device(transform)


@pytest.mark.parametrize(
    "field", [case("leaves-babybear", BabyBear), case("leaves-koalabear", KoalaBear)]
)
def test_leaves(field, time_on_device):
    rows, hasher = 2 << LOG_ROWS, HASHERS[field]
    values, results = powers(field, COLUMNS * rows), DeviceAllocation.alloc(field, 8 * rows)
    hasher.leaves(values, results)
    indexes = [0, rows // 3, rows - 1]
    [wanted] = hasher.hash_leaves([np.array([row_of(values, rows, i) for i in indexes], "u4")])
    [found] = hasher.digests_from_device(results.to_numpy(), rows)
    assert found[indexes].tolist() == wanted.tolist()
    time_on_device(lambda: hasher.leaves(values, results))


@pytest.mark.parametrize(
    "field", [case("commit-babybear", BabyBear), case("commit-koalabear", KoalaBear)]
)
def test_commit(field, time_on_device):
    trace = DeviceMatrix(small_fields.trace(field), 1 << LOG_ROWS)
    commitment, indexes = commit(trace, 2, CAP_SIZE), small_fields.some_indexes(2 << LOG_ROWS)
    openings = commitment.open(indexes)
    shape = {"width": COLUMNS, "depth": LOG_ROWS + 2 - CAP_SIZE.bit_length()}
    assert verify_openings(commitment.cap, indexes, openings, **shape, hasher=HASHERS[field])
    for index, opening in zip(indexes, openings, strict=True):
        assert opening.leaf_elements[-1] == small_fields.last_column_of_lde(field, index)
    del commitment
    time_on_device(lambda: commit(trace, 2, CAP_SIZE))


@pytest.mark.gpu("the peers' libraries")
@pytest.mark.parametrize(
    ("name", "peer"), [case(name, name, peer, label=peer) for name, peer in cases.CASES]
)
def test_peer(name, peer, report_times, benchmark, tmp_path):
    """In a process of its own, a crash or a broken CUDA context costs only this result."""
    if not libraries.path_of(peer).exists():
        pytest.skip("needs `make peers`")
    test, output = f"{cases.__file__}::test_case[{name}-{peer}]", tmp_path / "result.json"
    options = f"--benchmark-json={output}", "-p", "no:cacheprovider"
    options += "-W", "ignore:Not saving anything"  # which would hide the cause of a failure
    commands.run(sys.executable, "-m", "pytest", test, *options, timeout=PEER_TIMEOUT_SECONDS)
    [result] = json.loads(output.read_text("utf-8"))["benchmarks"]
    benchmark.extra_info.update(result["extra_info"], side=peer)
    report_times(result["stats"]["data"])


def as_many_bytes_as_goldilocks(dtype, seed=0):
    words = (2**26 if ON_GPU else 2**13) * (2 if dtype is BabyBear else 4)
    return powers(BabyBear, words, seed).transmute(dtype)


def last_values(vector, count=100):
    """Download the last rows alone."""
    if vector.dtype is VECTORIZED:
        parts = vector.transmute(BabyBear).chunks(len(vector))
        values = np.transpose([part[-count:].to_numpy() for part in parts])
    else:
        values = vector[-count:].to_numpy()
    return [Ext(value, reference.of(BabyBear)) for value in values.tolist()]


@pytest.mark.parametrize(
    ("operation", "dtype", "formula"),
    [
        case("mul-bf-babybear", ops_simple.mul, BabyBear, Ext.__mul__),
        case("mul-bf-babybear", ops_simple.add, BabyBear, Ext.__add__, label="add"),
        case("mul-ef-babybear", ops_simple.mul, VECTORIZED, Ext.__mul__),
    ],
)
def test_vectors(operation, dtype, formula, time_on_device, benchmark):
    x, y, result = (as_many_bytes_as_goldilocks(dtype, seed) for seed in range(3))
    operation(x, y, result)
    assert last_values(result) == list(map(formula, last_values(x), last_values(y)))
    benchmark.extra_info["moved_bytes"] = 3 * result.nbytes
    time_on_device(lambda: operation(x, y, result))


@row("fill-babybear")
def test_fill(time_on_device, benchmark):
    result = as_many_bytes_as_goldilocks(BabyBear)
    ops_simple.set_by_val(77, result)
    assert last_values(result) == [77] * 100
    benchmark.extra_info["moved_bytes"] = result.nbytes
    time_on_device(lambda: ops_simple.set_by_val(77, result))


@pytest.mark.parametrize(
    ("dtype", "operation"),
    [
        case("scan-bf-sum-babybear", BabyBear, SUM),
        case("scan-bf-product-babybear", BabyBear, PRODUCT),
        case("scan-ef-sum-babybear", EXTENSION, SUM),
        case("scan-ef-product-babybear", EXTENSION, PRODUCT),
    ],
)
def test_scan(dtype, operation, time_on_device, benchmark):
    src, dst = (as_many_bytes_as_goldilocks(dtype, seed) for seed in range(2))
    mode = operation, True, False
    nbytes = device_scan.get_scan_temp_storage_bytes(dtype, *mode, len(src))
    scratch = DeviceAllocation.alloc(u8, nbytes)
    device_scan.scan(*mode, scratch, src, dst)
    # In a stretch of many tiles, each result is the one before with an input.
    values, results = (last_values(vector, min(len(src), 50_000)) for vector in (src, dst))
    combine = Ext.__add__ if operation is SUM else Ext.__mul__
    assert results[1:] == list(map(combine, results[:-1], values[1:]))
    assert results[-1] != 0
    assert last_values(dst[0], 1) == last_values(src[0], 1)
    benchmark.extra_info["moved_bytes"] = 2 * src.nbytes
    time_on_device(lambda: device_scan.scan(*mode, scratch, src, dst))


@pytest.mark.parametrize(
    ("dtype", "name"),
    [case("reduce-bf-babybear", BabyBear, "Sum"), case("reduce-ef-babybear", EXTENSION, "Product")],
)
def test_reduce(dtype, name, time_on_device, benchmark):
    operation = device_reduce.ReduceOperation[name]
    src, scanned = (as_many_bytes_as_goldilocks(dtype, seed) for seed in range(2))
    nbytes = device_reduce.get_reduce_temp_storage_bytes(dtype, operation, len(src))
    scratch, total = DeviceAllocation.alloc(u8, nbytes), scanned[0]
    device_scan.scan(ScanOperation[name], True, False, None, src, scanned)
    device_reduce.reduce(operation, scratch, src, total)
    assert np.array_equal(total.to_numpy(), scanned[-1].to_numpy())
    benchmark.extra_info["moved_bytes"] = src.nbytes
    time_on_device(lambda: device_reduce.reduce(operation, scratch, src, total))


@row("bit-reverse-babybear")
def test_bit_reverse(time_on_device, benchmark):
    rows, columns = (2**20, 128) if ON_GPU else (2**11, 2)
    values = powers(BabyBear, columns * rows)
    before, matrix = values[-rows:].to_numpy().tolist(), DeviceMatrix(values, rows)
    bit_reverse_in_place(matrix)
    assert values[-rows:].to_numpy().tolist() == reference.bit_reversed(before)
    benchmark.extra_info["moved_bytes"] = 2 * values.nbytes
    time_on_device(lambda: bit_reverse_in_place(matrix))
