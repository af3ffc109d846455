import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu import BF, DeviceMatrix
from boojum_gpu._device import tuning
from boojum_gpu.fields import FIELDS, BabyBear, KoalaBear
from boojum_gpu.ntt import batch_ntt_in_place, batch_ntt_internal, batch_ntt_out_of_place
from boojum_gpu.poly import Coefficients, Domain, LazyLde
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
from tests.support import CANARY, Fenced, canaries, to_device

# bitrev_inputs, inverse, log_extension_degree, coset_index
MODES = [(r, i, *coset) for r in (False, True) for i in (False, True) for coset in [(0, 0), (2, 3)]]
slow, gpu, sanitize = pytest.mark.slow, pytest.mark.gpu("too large for a CPU"), pytest.mark.sanitize


def cases(log_cells, modes=MODES, marks=(), small_marks=None, extra=()):
    """List a field, log_n and a mode, for every field with columns of 2^log_cells times 8 bytes.

    Those take the same kernels in all fields. The two small fields have the same code, and each
    instantiation costs a CPU a compile, so there they share out the modes.
    """
    for field, mode in itertools.product(FIELDS, modes):
        log_n, own = log_cells + (field is not BF), [*marks]
        if field is not BF:
            own = [*(marks if small_marks is None else small_marks)]
            if field is not (BabyBear, KoalaBear)[(mode[0] + mode[1] + bool(mode[2])) % 2]:
                own.append(gpu)
        if log_n + mode[2] <= field.MAX_LOG_SIZE:
            name = "-".join(map(str, (field.NAME, log_n, mode, *extra)))
            yield pytest.param(field, log_n, mode, *extra, marks=own, id=name)


def over(*lists, extra=()):
    return pytest.mark.parametrize(("field", "log_n", "mode", *extra), [*itertools.chain(*lists)])


def expected(columns, mode, field=BF):
    return [reference.ntt(column, *mode, reference.of(field)) for column in columns.tolist()]


def transformed(columns, mode, field=BF):
    data, n = to_device(columns, field), columns.shape[1]
    batch_ntt_in_place(data, n.bit_length() - 1, len(columns), 0, n, *mode)
    return data.to_numpy().reshape(columns.shape).tolist()


@pytest.fixture
def joined():
    """Makes small batches take the single launch that large ones take."""
    with tuning.override(ntt_max_tiles_for_two_launches=0):
        yield


def test_the_reference_evaluates_the_polynomial(field, words):
    f = reference.of(field)
    coefficients, shift = words(16).tolist(), reference.coset_shift(4, 2, 3, f)
    points = [shift * pow(reference.root(4, f), k, f.p) % f.p for k in range(16)]
    values = reference.bit_reversed([reference.evaluate(coefficients, x, f) for x in points])
    assert reference.ntt(coefficients, False, False, 2, 3, f) == values
    assert reference.ntt(values, True, True, 2, 3, f) == [c % f.p for c in coefficients]


@over(
    *(cases(n, marks=[sanitize] if n in (5, 12, 13) else []) for n in range(14)),
    *(cases(n, marks=[slow], small_marks=[gpu]) for n in (14, 15, 16, 17)),
)
def test_out_of_place_at_odd_offsets_and_strides(field, log_n, mode, words, stream):
    """Columns of 4-byte words start at an odd and an even word in turn."""
    n = 1 << log_n
    count = max(32768 // field.itemsize // n + 1, 8 // field.itemsize)  # a ragged tile at the end
    inputs = words(count, n + 5)
    src, dst = Fenced(inputs, field), Fenced.blank(count * (n + 3), field)
    blank = dst.read().reshape(count, n + 3)
    batch_ntt_out_of_place(src.slice, dst.slice, log_n, count, 4, 1, n + 5, n + 3, *mode, stream)
    outputs = dst.read().reshape(count, n + 3)
    assert outputs[:, 1:-2].tolist() == expected(inputs[:, 4:-1], mode, field)
    assert np.array_equal(outputs[:, [0, -2, -1]], blank[:, [0, -2, -1]])
    assert np.array_equal(src.read(), inputs.ravel())


@pytest.mark.parametrize("log_n", [0, 3])
@pytest.mark.parametrize("layout", ["Base", "Extension", "VectorizedExtension"])
def test_each_coefficient_is_transformed(layout, log_n, field, words):
    dtype, n = getattr(field, layout), 1 << log_n
    columns = words(3, dtype.DEGREE, n)
    axes = (0, 2, 1) if layout == "Extension" else (0, 1, 2)
    data = to_device(columns.transpose(axes).ravel(), field)
    mode = MODES[0] if field is BabyBear else MODES[1]
    batch_ntt_in_place(data.transmute(dtype), log_n, 3, 0, n, *mode)
    outputs = data.to_numpy().reshape(columns.transpose(axes).shape).transpose(axes)
    assert outputs.reshape(-1, n).tolist() == expected(columns.reshape(-1, n), mode, field)


def check_every_output(field, log_n, count, mode, rng, stride=None):
    n = 1 << log_n
    stride = stride or n + 1
    data = DeviceAllocation.alloc(field, count * stride)
    columns = [column[stride - n :] for column in data.chunks(stride)]
    bases = rng.integers(2, field.ORDER, count, np.uint64).tolist()
    for column, c in zip(columns, bases, strict=True):
        geometric.fill(column, c, mode[0])
    batch_ntt_in_place(data, log_n, count, stride - n, stride, *mode)
    wrong = [geometric.count_wrong(*pair, *mode) for pair in zip(columns, bases, strict=True)]
    assert wrong == [0] * count


def test_the_device_check_finds_one_wrong_output(field):
    mode, f = (False, True, 2, 3), reference.of(field)
    outputs = reference.ntt([pow(5, i, f.p) for i in range(256)], *mode, f)
    assert geometric.count_wrong(DeviceAllocation.from_host(field, outputs), 5, *mode) == 0
    outputs[77] += 1
    assert geometric.count_wrong(DeviceAllocation.from_host(field, outputs), 5, *mode) == 1


@over(
    cases(16, small_marks=[gpu]),
    cases(17),
    *(cases(n, marks=[slow], small_marks=[gpu]) for n in (14, 15, 18, 19, 20, 21)),
    *(cases(n, marks=[gpu]) for n in range(22, 29)),
)
def test_large_sizes(field, log_n, mode, rng, joined):
    count = 3 if log_n < 19 or 21 < log_n < 25 else 8 // field.itemsize
    check_every_output(field, log_n, count, mode, rng)


@over(cases(21, [(False, False, 0, 0), (True, False, 1, 1)]))
def test_a_top_pass_and_its_segments(field, log_n, mode, rng):
    check_every_output(field, log_n, 1, mode, rng)


@over(
    cases(21, [MODES[1]], [sanitize], extra=(1, 64)),
    cases(21, [MODES[5]], [sanitize], extra=(2, 5)),
    cases(21, [MODES[3]], [slow], [gpu], extra=(3, 1)),
    cases(21, [MODES[7]], [slow], [gpu], extra=(4, 64)),
    extra=("seed", "resident"),
)
def test_a_joined_top_pass_out_of_place_in_any_order_of_blocks(
    field, log_n, mode, seed, resident, joined, monkeypatch
):
    """With two columns, a block's passes work on different ones."""
    monkeypatch.setenv("CUDART_PY_HOST_SEED", str(seed))
    monkeypatch.setenv("CUDART_PY_HOST_RESIDENT_BLOCKS", str(resident))
    n, bases = 1 << log_n, (3, field.ORDER - 5)
    src, dst = (canaries(2 * (n + k) * field.itemsize // 8).transmute(field) for k in (5, 3))
    for column, c in zip(src.chunks(n + 5), bases, strict=True):
        geometric.fill(column[4:-1], c, mode[0])
    before, blank = src.to_numpy(), dst.to_numpy().reshape(2, -1)[:, [0, -2, -1]]
    batch_ntt_out_of_place(src, dst, log_n, 2, 4, 1, n + 5, n + 3, *mode)
    for column, c in zip(dst.chunks(n + 3), bases, strict=True):
        assert geometric.count_wrong(column[1:-2], c, *mode) == 0
    assert np.array_equal(dst.to_numpy().reshape(2, -1)[:, [0, -2, -1]], blank)
    assert np.array_equal(src.to_numpy(), before)


@over(
    *(cases(n, [(False, False, 3)], extra=[False]) for n in (0, 7, 11)),
    cases(12, [(False, False, 2)], [sanitize], extra=[False]),
    *(cases(13, [(False, False, 2)], [sanitize], extra=[joins]) for joins in (False, True)),
    cases(17, [(False, False, 1)], [slow], [gpu], extra=[True]),
    *(cases(n, [(False, False, k)], [gpu], extra=[True]) for n, k in [(13, 9), (20, 3), (22, 2)]),
    extra=["joins"],
)
def test_a_short_source_gives_all_cosets_at_once(field, log_n, mode, joins, rng, tuned):
    """It is padded below a tile, and from there on every segment reads it where it is."""
    tuned(ntt_max_tiles_for_two_launches=0 if joins else 2**20)
    n, factor = 1 << log_n, 1 << mode[2]
    data, bases = DeviceAllocation.alloc(field, 3 * n), rng.integers(2, field.ORDER, 3, np.uint64)
    for column, c in zip(data.chunks(n), bases.tolist(), strict=True):
        geometric.fill(column, c, False)
    lazy = LazyLde(Coefficients(DeviceMatrix(data, n)))
    values = lazy.on(Domain(n, field=field).extended(factor)).values.slice()
    for number, coset in enumerate(values.chunks(n)):
        column, index = divmod(number, factor)
        index = reference.rev(index, mode[2])
        assert geometric.count_wrong(coset, int(bases[column]), *mode, index) == 0


@gpu
@pytest.mark.huge
@pytest.mark.parametrize(
    ("log_n", "mode"),
    [(29, (*mode[:2], 1, 1)) for mode in MODES[1::2]]
    + [(log_n, mode) for log_n in (29, 30) for mode in MODES[::2]],
    ids=str,
)
def test_the_largest_sizes(log_n, mode, rng):
    check_every_output(BF, log_n, 1, mode, rng)


@gpu
@pytest.mark.huge
@pytest.mark.parametrize("log_n", [3, 12, 16, 21])
def test_offsets_past_2_to_the_32(log_n, field, rng):
    check_every_output(field, log_n, 2, MODES[1], rng, stride=2**31 + 2**22)


@gpu
@over(
    *(cases(n, extra=[count]) for n, count in [(13, 1500), (16, 200), (20, 24), (21, 11)]),
    extra=["count"],
)
def test_batches_that_fill_the_gpu(field, log_n, mode, count, rng):
    check_every_output(field, log_n, count, mode, rng)


@sanitize
@over(cases(13, [MODES[1], MODES[7]]))
@pytest.mark.parametrize(("seed", "resident"), [(0, 1), (1, 2), (2, 64), (7, 5)])
def test_joined_passes_in_any_order_of_blocks(
    seed, resident, field, log_n, mode, rng, joined, monkeypatch
):
    monkeypatch.setenv("CUDART_PY_HOST_SEED", str(seed))
    monkeypatch.setenv("CUDART_PY_HOST_RESIDENT_BLOCKS", str(resident))
    check_every_output(field, log_n, 9, mode, rng)
    check_every_output(field, log_n + 4, 2, mode, rng)


@over(*map(cases, [3, 4, 12, 13]))
def test_extreme_words_stay_within_the_lazy_bounds(field, log_n, mode, rng):
    count, top = max(2, 4096 >> log_n), 256**field.itemsize - 1
    extremes = [0, top] if field is BF else [0, field.ORDER - 1, 2 * field.ORDER - 1, top]
    columns = rng.choice(np.array(extremes, field.numpy_dtype), (count, 1 << log_n))
    columns[0] = top
    assert transformed(columns, mode, field) == expected(columns, mode, field)


@pytest.mark.parametrize("field", FIELDS, ids=lambda field: field.NAME)
@given(data=st.data(), log_n=st.integers(0, 6), flags=st.tuples(st.booleans(), st.booleans()))
def test_any_coset_matches_and_is_undone(field, data, log_n, flags):
    f, dtype = reference.of(field), field.numpy_dtype
    word = st.sampled_from(f.edge_words) | st.integers(0, 256**field.itemsize - 1)
    column = data.draw(st.lists(word, min_size=1 << log_n, max_size=1 << log_n))
    log_extension = data.draw(st.integers(0, field.MAX_LOG_SIZE - log_n))
    coset = log_extension, data.draw(st.integers(0, (1 << log_extension) - 1))
    there = transformed(np.array([column], dtype), (*flags, *coset), field)
    assert there == [reference.ntt(column, *flags, *coset, f)]
    back = transformed(np.array(there, dtype), (not flags[0], not flags[1], *coset), field)
    assert back == [[x % f.p for x in column]]


def test_more_columns_than_a_grid_has_rows(field, words):
    columns = words(70_001, 2)
    assert transformed(columns, MODES[0], field) == expected(columns, MODES[0], field)


def test_internal_takes_different_rows_of_one_matrix(field, words):
    matrix = words(3, 2, 8)
    data = to_device(matrix, field)
    batch_ntt_internal(data.as_ptr(), data[8].as_ptr(), 3, 3, 16, 16, *MODES[1], field=field)
    result = data.to_numpy().reshape(3, 2, 8)
    assert result[:, 1].tolist() == expected(matrix[:, 0], MODES[1], field)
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


@over(cases(13, [MODES[1]]))
def test_streams_share_a_matrix_but_no_counters(field, log_n, mode, words, joined):
    matrix = words(2, 2, 1 << log_n)
    data, streams = to_device(matrix, field), [CudaStream.create(), CudaStream.create()]
    for half, stream in enumerate(streams):
        batch_ntt_in_place(data, log_n, 2, half << log_n, 2 << log_n, *mode, stream)
    assert data.to_numpy().reshape(4, -1).tolist() == expected(matrix.reshape(4, -1), mode, field)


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


@pytest.mark.parametrize("field", [BabyBear, KoalaBear], ids=lambda field: field.NAME)
def test_a_domain_past_the_two_adicity_is_refused(field):
    data, bits = canaries(16), field.TWO_ADICITY
    src, dst = data.transmute(field).chunks(16)
    reason = f"is {bits + 1}; it can be at most {bits}, the two-adicity of {field.NAME}"
    with pytest.raises(ValueError, match=f"log_n {reason}"):
        batch_ntt_out_of_place(src, dst, **(GOOD | {"log_n": bits + 1}))
    with pytest.raises(ValueError, match=f"log_extension_degree {reason}"):
        batch_ntt_out_of_place(src, dst, **(GOOD | {"log_extension_degree": bits - 2}))
    assert (data.to_numpy() == CANARY).all()


def test_fields_do_not_mix():
    src, dst = canaries(8).transmute(BabyBear), canaries(8).transmute(KoalaBear)
    with pytest.raises(TypeError, match="KoalaBear and BabyBear do not mix"):
        batch_ntt_out_of_place(src, dst, **GOOD)
    with pytest.raises(TypeError, match="field must be one of the classes"):
        batch_ntt_internal(src.as_ptr(), dst.as_ptr(), 3, 1, 8, 8, *MODES[0], field=u64)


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
