import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu import BF
from boojum_gpu import ops_complex as ops
from cudart_py import CudaGraph, DeviceAllocation, DeviceSlice, u8, u32, u64
from tests.reference import P, root
from tests.support import CANARY, Fenced, canaries, dirty_scratch, to_device

PLACEHOLDER = 2**31
pytestmark = pytest.mark.sanitize


def numbers(values):
    return DeviceAllocation.from_host(u32, list(values))


def test_pack_variable_indexes(words):
    wide, narrow = words(300), Fenced.blank(300, u32)
    ops.pack_variable_indexes(to_device(wide, u64), narrow.slice)
    assert narrow.read().tolist() == [x % 2**31 | x >> 63 << 31 for x in wide.tolist()]


def test_select(words, rng):
    values, dst = words(50), Fenced.blank(305)
    indexes = [*rng.integers(50, size=298).tolist(), 50, 2**31 - 1, PLACEHOLDER, PLACEHOLDER + 3]
    ops.select(numbers(indexes), Fenced(values).slice, dst.slice)
    assert dst.read().tolist() == [*values[indexes[:298]].tolist(), 0, 0, 0, 0, *[CANARY] * 3]
    ops.select(numbers([0]), DeviceSlice.empty(BF), dst.slice)
    assert dst.read()[0] == 0


@pytest.mark.parametrize("count", [0, 1, 32, 33, 1000])
def test_set_values_from_packed_bits(count, rng):
    packed, result = rng.integers(2**32, size=-(-count // 32)).tolist(), Fenced.blank(count)
    ops.set_values_from_packed_bits(numbers(packed), result.slice)
    assert result.read().tolist() == [packed[i // 32] >> i % 32 & 1 for i in range(count)]


@pytest.mark.parametrize(
    ("runs", "offsets", "marks"),
    [
        (0, [0, 1, 2, 3, 4], [7, 7, 7, 7, 7]),
        (1, [0, 1, 2, 3, 4], [7, 7, 7, 7, 1]),
        (3, [0, 1, 4, 2, 2], [1, 7, 7, 1, 1]),
        (2**32 - 1, [9, 0, 6, 2**32 - 1, 2], [7, 1, 7, 7, 1]),
    ],
)
def test_mark_ends_of_runs(runs, offsets, marks):
    result = Fenced(np.full(5, 7, np.uint32), u32)
    ops.mark_ends_of_runs(numbers([runs])[0], numbers(offsets), result.slice)
    assert result.read().tolist() == marks


def sigmas(indexes, scalars):
    rows, cells_of = len(indexes) // len(scalars), {}
    omega = root(rows.bit_length() - 1)
    labels = [scalar * pow(omega, r, P) % P for scalar in scalars for r in range(rows)]
    for cell, index in enumerate(indexes):
        cells_of.setdefault(index if index < PLACEHOLDER else -1 - cell, []).append(cell)
    linked = {cell: cells[j - 1] for cells in cells_of.values() for j, cell in enumerate(cells)}
    return [labels[linked[cell]] for cell in range(len(indexes))]


def check_permutation(indexes, scalars, stream=None):
    nbytes = ops.get_generate_permutation_matrix_temp_storage_bytes(len(indexes))
    result = Fenced.blank(len(indexes))
    inputs = (numbers(indexes), DeviceAllocation.from_host(BF, scalars))
    ops.generate_permutation_matrix(dirty_scratch(nbytes), *inputs, result.slice, stream)
    assert result.read().tolist() == sigmas(indexes, scalars)


@pytest.mark.parametrize(
    ("log_rows", "cols", "variables"),
    [(0, 1, 1), (0, 5, 2), (3, 3, 1000), (11, 5, 3000), (12, 3, 2)],
)
def test_permutation_matrix(log_rows, cols, variables, words, rng, stream):
    names = [*rng.integers(2**31, size=variables), PLACEHOLDER, PLACEHOLDER + 1, 2**32 - 1]
    check_permutation(rng.choice(names, cols << log_rows).tolist(), words(cols).tolist(), stream)


@given(st.lists(st.sampled_from([0, 1, 2, 2**31 - 1, PLACEHOLDER]), min_size=1, max_size=20))
def test_any_runs(half):
    check_permutation(half + half[::-1], list(range(1, len(half) + 1)))


def test_permutation_matrix_in_a_graph(stream):
    inputs, result = (numbers([4, 1, 4, 4]), DeviceAllocation.from_host(BF, [1, 7])), canaries(4)
    with CudaGraph.capture(stream) as graph:
        ops.generate_permutation_matrix(None, *inputs, result, stream)
    graph.launch(stream)
    assert result.to_numpy(stream).tolist() == [P - 7, P - 1, 1, 7]


def test_the_production_sigma_columns(real_data):
    given = np.load(real_data / "traces/compression_3_variables.npz")
    indexes, scalars = to_device(given["variable_indexes"], u32), to_device(given["scalars"])
    ops.generate_permutation_matrix(None, indexes, scalars, result := canaries(len(indexes)))
    setup = np.load(real_data / "traces/compression_3_setup.npy")
    assert np.array_equal(result.to_numpy().reshape(68, -1), setup[:68])


def test_empty_and_bad_input():
    data, empty = canaries(32), DeviceSlice.empty(BF)
    a, b, six = data[:6], data[6:12], data[12:15].transmute(u32)
    generate = ops.generate_permutation_matrix
    size = ops.get_generate_permutation_matrix_temp_storage_bytes
    generate(DeviceSlice.empty(u8), DeviceSlice.empty(u32), empty, empty)
    sizes = [size(cells) for cells in (0, 1, 2, 1000, 2**20, 2**31 - 1)]
    assert 0 < sizes[0] <= sizes[1] <= sizes[2] < sizes[3] < sizes[4] < sizes[5] < 17 * 2**31
    for error, message, call in [
        (ValueError, "dst has 5", lambda: ops.pack_variable_indexes(a.transmute(u64), six[1:])),
        (TypeError, "src holds BF", lambda: ops.pack_variable_indexes(a, six)),
        (ValueError, "fewer than the 6", lambda: ops.select(six, a, b[1:])),
        (ValueError, "dst overlaps src", lambda: ops.select(six, a, a)),
        (ValueError, "packed_bits has 6", lambda: ops.set_values_from_packed_bits(six, a)),
        (ValueError, "overlaps run_offsets", lambda: ops.mark_ends_of_runs(numbers([1]), six, six)),
        (ValueError, "temp_storage has 64", lambda: generate(dirty_scratch(64), six, a[:3], b)),
        (ValueError, "scalars has 4", lambda: generate(None, six, a[:4], b)),
        (ValueError, "scalars has 0", lambda: generate(None, six, empty, b)),
        (ValueError, "is 3; it must be a power", lambda: generate(None, six, a[:2], b)),
        (ValueError, "result overlaps scalars", lambda: generate(None, six, b[:3], b)),
        (ValueError, "num_cells is 2147483648", lambda: size(2**31)),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert (data.to_numpy() == CANARY).all()
