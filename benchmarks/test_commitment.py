import statistics

import pytest

from benchmarks.support import ON_GPU, random_elements, row, wall_times_in_turn
from boojum_gpu import BF, DeviceMatrix
from boojum_gpu.commitment import commit, verify_openings
from boojum_gpu.ntt import batch_ntt_out_of_place
from boojum_gpu.ops_complex import bit_reverse_in_place
from boojum_gpu.poseidon2 import GLHasher
from cudart_py import CudaMemPoolAttribute, DeviceAllocation, get_scratch_mem_pool, memory_upload
from tests import reference
from tests.boojum_gpu import geometric
from tests.reference import P
from tests.upstream import rust

LOG_ROWS, COLUMNS = (20, 128) if ON_GPU else (8, 16)


def row_of(matrix, stride, index):
    return [int(column[index].to_numpy()[0]) for column in matrix.chunks(stride)]


@row("commit")
def test_commit(time_on_device, benchmark):
    rows, degree, pool = 1 << LOG_ROWS, 201, get_scratch_mem_pool()
    data = random_elements(COLUMNS * rows)
    geometric.fill(data[-rows:], pow(reference.root(LOG_ROWS), degree, P), False)  # x^degree
    trace, indexes = DeviceMatrix(data, rows), [0, 77, rows + 5, 2 * rows - 1]
    pool.set_attribute(CudaMemPoolAttribute.AttrUsedMemHigh, 0)
    commitment = commit(trace, 2, 16)
    peak = pool.get_attribute(CudaMemPoolAttribute.AttrUsedMemHigh)
    openings = commitment.open(indexes)
    assert verify_openings(commitment.cap, indexes, openings, width=COLUMNS, depth=LOG_ROWS - 3)
    for index, opening in zip(indexes, openings, strict=True):
        x = 7 * pow(reference.root(LOG_ROWS + 1), reference.rev(index, LOG_ROWS + 1), P)
        assert opening.leaf_elements[-1] == pow(x, degree, P)
    codeword_and_tree = 2 * data.nbytes + 64 * 2 * rows
    assert peak <= codeword_and_tree + data.nbytes
    benchmark.extra_info["bytes_beyond_codeword_and_tree"] = peak - codeword_and_tree
    del commitment
    time_on_device(lambda: commit(trace, 2, 16))


@row("commit")
@pytest.mark.skipif(bool(rust.MISSING), reason=f"boojum-cuda {rust.MISSING}")
def test_commit_in_rust(time_on_device, benchmark):
    """boojum-cuda has no such function, so these are its calls for the steps of ours."""
    rows, benchmark.extra_info["side"] = 1 << LOG_ROWS, "boojum-cuda"
    data = random_elements(COLUMNS * rows)
    coefficients, codeword, tree = (
        DeviceAllocation.alloc(BF, k * rows) for k in (COLUMNS, 2 * COLUMNS, 16)
    )
    shape, transform = (LOG_ROWS, COLUMNS, 0), batch_ntt_out_of_place
    steps = [
        (transform, data, coefficients, *shape, 0, rows, rows, False, True, 0, 0),
        (bit_reverse_in_place, DeviceMatrix(coefficients, rows)),
        *(
            (
                transform,
                coefficients,
                codeword,
                *shape,
                k * rows,
                rows,
                2 * rows,
                False,
                False,
                1,
                k,
            )
            for k in (0, 1)
        ),
        (GLHasher.build_merkle_tree, codeword, tree, 0, None, LOG_ROWS - 2),
    ]
    calls = [rust.prepare(*step) for step in steps]
    time_on_device(lambda: [call() for call in calls])
    cap = tree[-128:-64].to_numpy().reshape(4, 16).T
    assert cap.tolist() == commit(DeviceMatrix(data, rows), 2, 16).cap.tolist()


@row("commit-host")
def test_commit_from_the_host(report_times, benchmark):
    """The upload and the work on the device overlap, so the longer of the two is the floor."""
    data = random_elements(COLUMNS << LOG_ROWS)
    on_device, array = DeviceMatrix(data, 1 << LOG_ROWS), data.to_numpy().reshape(COLUMNS, -1)
    assert commit(array, 2, 16).cap.tolist() == commit(on_device, 2, 16).cap.tolist()
    *parts, whole = wall_times_in_turn(
        lambda: memory_upload(data, array),
        lambda: commit(on_device, 2, 16),
        lambda: commit(array, 2, 16),
    )
    for name, times in zip(("upload_ms", "device_ms"), parts, strict=True):
        benchmark.extra_info[name] = round(1000 * statistics.median(times), 3)
    report_times(whole)


@row("leaves")
def test_leaves(prepare, time_on_device):
    rows = 2 << LOG_ROWS
    values, results = random_elements(COLUMNS * rows), DeviceAllocation.alloc(BF, 4 * rows)

    call = prepare(GLHasher.compute_leaf_hashes, values, results, 0, False, False)
    for index in (0, rows - 1):
        assert row_of(results, rows, index) == reference.digest(row_of(values, rows, index))
    time_on_device(call)


@pytest.mark.parametrize(
    "log_leaves",
    [pytest.param(21, marks=row("tree")), pytest.param(12, marks=row("tree-small"))],
)
def test_tree(log_leaves, prepare, time_on_device):
    log_leaves = log_leaves if ON_GPU else log_leaves // 2
    leaves, layers = 1 << log_leaves, log_leaves - 4
    below, nodes = random_elements(4 * leaves), DeviceAllocation.alloc(BF, 4 * leaves)
    call = prepare(GLHasher.build_merkle_tree_nodes, below, nodes, layers)
    for count in (leaves >> t for t in range(1, layers + 1)):
        layer = nodes[-8 * count : -4 * count]
        children = row_of(below, 2 * count, -2) + row_of(below, 2 * count, -1)
        assert row_of(layer, count, -1) == reference.digest(children)
        below = layer
    time_on_device(call)
