import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu import BF, DeviceMatrix
from boojum_gpu._device import tuning
from boojum_gpu.ntt import batch_ntt_in_place, batch_ntt_internal, batch_ntt_out_of_place
from cudart_py import (
    CudaGraph,
    CudaStream,
    DeviceAllocation,
    DeviceSlice,
    memory_copy,
    memory_copy_async,
    u64,
)
from cudart_py._core.context import current_context
from tests import reference
from tests.boojum_gpu import geometric
from tests.reference import EDGE_WORDS, P
from tests.support import CANARY, Fenced, canaries, to_device

# bitrev_inputs, inverse, log_extension_degree, coset_index
MODES = [(r, i, *coset) for r in (False, True) for i in (False, True) for coset in [(0, 0), (2, 3)]]
all_modes = pytest.mark.parametrize("mode", MODES, ids=str)
slow, gpu = pytest.mark.slow, pytest.mark.gpu("too large for a CPU")


def expected(columns, mode):
    return [reference.ntt(column, *mode) for column in columns.tolist()]


def transformed(columns, mode):
    data, n = to_device(columns), columns.shape[1]
    batch_ntt_in_place(data, n.bit_length() - 1, len(columns), 0, n, *mode)
    return data.to_numpy().reshape(columns.shape).tolist()


@pytest.fixture
def joined():
    """Makes small batches take the single launch that large ones take."""
    with tuning.override(ntt_max_tiles_for_two_launches=0):
        yield


def test_the_reference_evaluates_the_polynomial(words):
    coefficients, shift = words(16).tolist(), reference.coset_shift(4, 2, 3)
    points = [shift * pow(reference.root(4), k, P) % P for k in range(16)]
    values = reference.bit_reversed([reference.evaluate(coefficients, x) for x in points])
    assert reference.ntt(coefficients, False, False, 2, 3) == values
    assert reference.ntt(values, True, True, 2, 3) == [c % P for c in coefficients]


@all_modes
@pytest.mark.parametrize(
    "log_n",
    [*range(5), pytest.param(5, marks=pytest.mark.sanitize), *range(6, 12)]
    + [pytest.param(n, marks=pytest.mark.sanitize) for n in (12, 13)]
    + [pytest.param(n, marks=slow) for n in (14, 15, 16, 17)],
)
def test_out_of_place_at_odd_offsets_and_strides(log_n, mode, words, stream):
    n = 1 << log_n
    count = (4096 >> log_n) + 1 if log_n < 13 else 1  # a full tile and a ragged one
    inputs = words(count, n + 5)
    src, dst = Fenced(inputs), Fenced.blank(count * (n + 3))
    batch_ntt_out_of_place(src.slice, dst.slice, log_n, count, 4, 1, n + 5, n + 3, *mode, stream)
    outputs = dst.read().reshape(count, n + 3)
    assert outputs[:, 1:-2].tolist() == expected(inputs[:, 4:-1], mode)
    assert (outputs[:, [0, -2, -1]] == CANARY).all()
    assert np.array_equal(src.read(), inputs.ravel())


def check_every_output(log_n, count, mode, rng, stride=None):
    n = 1 << log_n
    stride = stride or n + 1
    data = DeviceAllocation.alloc(BF, count * stride)
    columns = [column[stride - n :] for column in data.chunks(stride)]
    bases = rng.integers(2, P, count, np.uint64).tolist()
    for column, c in zip(columns, bases, strict=True):
        geometric.fill(column, c, mode[0])
    batch_ntt_in_place(data, log_n, count, stride - n, stride, *mode)
    wrong = [geometric.count_wrong(*pair, *mode) for pair in zip(columns, bases, strict=True)]
    assert wrong == [0] * count


def test_the_device_check_finds_one_wrong_output():
    mode = (False, True, 2, 3)
    outputs = reference.ntt([pow(5, i, P) for i in range(256)], *mode)
    assert geometric.count_wrong(DeviceAllocation.from_host(BF, outputs), 5, *mode) == 0
    outputs[77] += 1
    assert geometric.count_wrong(DeviceAllocation.from_host(BF, outputs), 5, *mode) == 1


@pytest.mark.parametrize(
    ("log_n", "mode"),
    [
        pytest.param(log_n, mode, marks=marks, id=f"{log_n}-{mode}")
        for log_n, marks in [
            *((n, []) for n in (16, 17)),
            *((n, [slow]) for n in (14, 15, 18, 19, 20, 21)),
            *((n, [gpu]) for n in range(22, 29)),
        ]
        for mode in MODES
    ],
)
def test_large_sizes(log_n, mode, rng, joined):
    check_every_output(log_n, 3 if log_n < 19 or 21 < log_n < 25 else 1, mode, rng)


@pytest.mark.parametrize("mode", [(False, False, 0, 0), (True, False, 1, 1)], ids=str)
def test_a_top_pass_and_its_segments(mode, rng):
    check_every_output(21, 1, mode, rng)


@pytest.mark.parametrize(
    ("mode", "seed", "resident"),
    [
        pytest.param(MODES[1], 1, 64, marks=pytest.mark.sanitize),
        pytest.param(MODES[5], 2, 5, marks=pytest.mark.sanitize),
        pytest.param(MODES[3], 3, 1, marks=slow),
        pytest.param(MODES[7], 4, 64, marks=slow),
    ],
    ids=str,
)
def test_a_joined_top_pass_out_of_place_in_any_order_of_blocks(
    mode, seed, resident, joined, monkeypatch
):
    """With two columns, a block's passes work on different ones."""
    monkeypatch.setenv("CUDART_PY_HOST_SEED", str(seed))
    monkeypatch.setenv("CUDART_PY_HOST_RESIDENT_BLOCKS", str(resident))
    n, bases = 2**21, (3, P - 5)
    src, dst = canaries(2 * (n + 5)), canaries(2 * (n + 3))
    for column, c in zip(src.chunks(n + 5), bases, strict=True):
        geometric.fill(column[4:-1], c, mode[0])
    before = src.to_numpy()
    batch_ntt_out_of_place(src, dst, 21, 2, 4, 1, n + 5, n + 3, *mode)
    for column, c in zip(dst.chunks(n + 3), bases, strict=True):
        assert geometric.count_wrong(column[1:-2], c, *mode) == 0
    assert (dst.to_numpy().reshape(2, -1)[:, [0, -2, -1]] == CANARY).all()
    assert np.array_equal(src.to_numpy(), before)


@gpu
@pytest.mark.huge
@pytest.mark.parametrize(
    ("log_n", "mode"),
    [(29, (*mode[:2], 1, 1)) for mode in MODES[1::2]]
    + [(log_n, mode) for log_n in (29, 30) for mode in MODES[::2]],
    ids=str,
)
def test_the_largest_sizes(log_n, mode, rng):
    check_every_output(log_n, 1, mode, rng)


@gpu
@pytest.mark.huge
@pytest.mark.parametrize("log_n", [3, 12, 16, 21])
def test_offsets_past_2_to_the_32(log_n, rng):
    check_every_output(log_n, 2, MODES[1], rng, stride=2**31 + 2**22)


@gpu
@all_modes
@pytest.mark.parametrize(("log_n", "count"), [(13, 1500), (16, 200), (20, 24), (21, 11)])
def test_batches_that_fill_the_gpu(log_n, count, mode, rng):
    check_every_output(log_n, count, mode, rng)


@pytest.mark.sanitize
@pytest.mark.parametrize("mode", [MODES[1], MODES[7]], ids=str)
@pytest.mark.parametrize(("seed", "resident"), [(0, 1), (1, 2), (2, 64), (7, 5)])
def test_joined_passes_in_any_order_of_blocks(seed, resident, mode, rng, joined, monkeypatch):
    monkeypatch.setenv("CUDART_PY_HOST_SEED", str(seed))
    monkeypatch.setenv("CUDART_PY_HOST_RESIDENT_BLOCKS", str(resident))
    check_every_output(13, 9, mode, rng)
    check_every_output(17, 2, mode, rng)


@all_modes
@pytest.mark.parametrize("log_n", [3, 4, 12, 13])
def test_extreme_words_stay_within_the_lazy_bounds(log_n, mode, rng):
    count = max(2, 4096 >> log_n)
    columns = rng.choice(np.array([0, 2**64 - 1], np.uint64), (count, 1 << log_n))
    columns[0] = 2**64 - 1
    assert transformed(columns, mode) == expected(columns, mode)


@given(
    data=st.data(),
    log_n=st.integers(0, 6),
    flags=st.tuples(st.booleans(), st.booleans()),
    log_extension=st.integers(0, 24),
)
def test_any_coset_matches_and_is_undone(data, log_n, flags, log_extension):
    word = st.sampled_from(EDGE_WORDS) | st.integers(0, 2**64 - 1)
    column = data.draw(st.lists(word, min_size=1 << log_n, max_size=1 << log_n))
    coset = log_extension, data.draw(st.integers(0, (1 << log_extension) - 1))
    there = transformed(np.array([column], np.uint64), (*flags, *coset))
    assert there == [reference.ntt(column, *flags, *coset)]
    back = transformed(np.array(there, np.uint64), (not flags[0], not flags[1], *coset))
    assert back == [[x % P for x in column]]


def test_more_columns_than_a_grid_has_rows(words):
    columns = words(70_001, 2)
    assert transformed(columns, MODES[0]) == expected(columns, MODES[0])


def test_internal_takes_different_rows_of_one_matrix(words):
    matrix = words(3, 2, 8)
    data = to_device(matrix)
    batch_ntt_internal(data.as_ptr(), data[8].as_ptr(), 3, 3, 16, 16, *MODES[1])
    result = data.to_numpy().reshape(3, 2, 8)
    assert result[:, 1].tolist() == expected(matrix[:, 0], MODES[1])
    assert np.array_equal(result[:, 0], matrix[:, 0])


def test_out_of_place_may_be_exactly_in_place(words):
    columns = words(2, 8)
    data = to_device(columns)
    batch_ntt_out_of_place(data, data, 3, 2, 0, 0, 8, 8, *MODES[0])
    assert data.to_numpy().reshape(2, 8).tolist() == expected(columns, MODES[0])


def test_no_transforms():
    data = canaries(4)
    batch_ntt_in_place(data, 2, 0, 0, 4, *MODES[0])
    batch_ntt_in_place(DeviceSlice.empty(BF), 20, 0, 0, 2**20, *MODES[1])
    assert (data.to_numpy() == CANARY).all()


def test_cosets_add_nothing_to_the_cache():
    data = canaries(16)
    batch_ntt_in_place(data, 4, 1, 0, 16, *MODES[0])
    tables = len(current_context().caches)
    for index in range(50):
        batch_ntt_in_place(data, 4, 1, 0, 16, False, False, 12, index)
    assert len(current_context().caches) == tables


def test_streams_share_a_matrix_but_no_counters(words, joined):
    matrix = words(2, 2, 2**13)
    data, streams = to_device(matrix), [CudaStream.create(), CudaStream.create()]
    for half, stream in enumerate(streams):
        batch_ntt_in_place(data, 13, 2, half << 13, 2**14, *MODES[1], stream)
    assert data.to_numpy().reshape(4, -1).tolist() == expected(matrix.reshape(4, -1), MODES[1])


def test_a_first_table_build_during_a_capture(words, stream, joined):
    src, dst = canaries(2**13), canaries(2**13)
    current_context().caches.clear()
    with CudaGraph.capture(stream) as graph:
        memory_copy_async(dst, src, stream)
        batch_ntt_in_place(dst, 13, 1, 0, 2**13, *MODES[3], stream)
    current_context().caches.clear()  # the graph has to keep the table
    for column in words(2, 2**13):
        memory_copy(src, column)
        graph.launch(stream)
        assert dst.to_numpy().tolist() == reference.ntt(column.tolist(), *MODES[3])


GOOD = {
    "log_n": 3,
    "num_ntts": 2,
    "inputs_offset": 0,
    "outputs_offset": 0,
    "stride_between_input_arrays": 8,
    "stride_between_output_arrays": 8,
    "bitrev_inputs": False,
    "inverse": False,
    "log_extension_degree": 1,
    "coset_index": 0,
}


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        ({"log_n": 31}, ValueError, "log_n is 31"),
        ({"log_n": -1}, ValueError, "log_n is -1"),
        ({"log_n": 3.0}, TypeError, "log_n must be an integer"),
        ({"coset_index": True}, TypeError, "coset_index must be an integer, not bool"),
        ({"log_extension_degree": 28}, ValueError, "log_extension_degree is 28"),
        ({"coset_index": 2}, ValueError, "coset_index is 2"),
        ({"num_ntts": 3}, ValueError, "inputs_matrix has 16 elements"),
        ({"num_ntts": 2**32}, ValueError, "num_ntts"),
        ({"outputs_offset": 1}, ValueError, "stride_between_output_arrays is 8"),
        ({"stride_between_input_arrays": 7}, ValueError, "stride_between_input_arrays is 7"),
        ({"stride_between_output_arrays": 9}, ValueError, "outputs_matrix has 16"),
        ({"inverse": "no"}, TypeError, "inverse must be True or False"),
        ({"stream": 5}, TypeError, "stream must be"),
    ],
    ids=str,
)
def test_bad_numbers(change, error, text):
    src, dst = canaries(16), canaries(16)
    with pytest.raises(error, match=text):
        batch_ntt_out_of_place(src, dst, **(GOOD | change))
    assert (dst.to_numpy() == CANARY).all()


def test_bad_matrices():
    data = canaries(32)
    for src, dst in itertools.permutations([data[:16], data[15:31]]):
        with pytest.raises(ValueError, match="outputs_matrix overlaps inputs_matrix"):
            batch_ntt_out_of_place(src, dst, **GOOD)
    with pytest.raises(TypeError, match="inputs_matrix holds u64"):
        batch_ntt_out_of_place(data[:16].transmute(u64), data[16:], **GOOD)
    with pytest.raises(TypeError, match="outputs_matrix must be a DeviceSlice"):
        batch_ntt_out_of_place(data[:16], DeviceMatrix(data[16:], 8), **GOOD)
    with pytest.raises(ValueError, match="overlap"):
        batch_ntt_internal(data.as_ptr(), data[1].as_ptr(), 3, 1, 8, 8, *MODES[0])
    with pytest.raises(ValueError, match="no multiple of 8"):
        batch_ntt_internal(data.as_ptr() + 4, data[16].as_ptr(), 3, 1, 8, 8, *MODES[0])
    assert (data.to_numpy() == CANARY).all()


@pytest.mark.parametrize(("distance", "out_stride"), [(16, 16), (9, 16), (8, 12), (0, 24)])
def test_an_output_that_meets_another_transforms_input_is_refused(distance, out_stride):
    data = canaries(64)
    sides = data.as_ptr(), data[distance].as_ptr()
    with pytest.raises(ValueError, match="the output overlaps the input"):
        batch_ntt_internal(*sides, 3, 2, 16, out_stride, *MODES[0])
    assert (data.to_numpy() == CANARY).all()
