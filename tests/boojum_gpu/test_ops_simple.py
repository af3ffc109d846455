import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu import BF, VEF, DeviceMatrix, DeviceMatrixChunk, DeviceVectorChunk
from boojum_gpu import ops_simple as ops
from boojum_gpu.device_structures import MutPtrAndStrideWrappingMatrix, PtrAndStrideWrappingMatrix
from boojum_gpu.extension_field import Convert, convert
from cudart_py import CudaGraph, DeviceAllocation, DeviceSlice, memory_copy, u32, u64
from tests.boojum_gpu.arithmetic import EF, M31, M31_IMPL, Q
from tests.reference import EDGE_WORDS, Ext, P
from tests.support import CANARY, Fenced, canaries, to_device

FORMULAS = {
    "dbl": lambda x: x + x,
    "inv": lambda x: x.inverse(),
    "neg": lambda x: x * -1,
    "sqr": lambda x: x * x,
    "add": lambda x, y: x + y,
    "mul": lambda x, y: x * y,
    "sub": lambda x, y: x - y,
    "mul_add": lambda x, y, z: x * y + z,
    "mul_sub": lambda x, y, z: x * y - z,
}
MIXES = [
    pytest.param(name, mix, id="-".join([name, *(dtype.name for dtype in mix)]))
    for name, formula in FORMULAS.items()
    for mix in itertools.product([BF, VEF], repeat=formula.__code__.co_argcount)
]
fields = pytest.mark.parametrize("dtype", [BF, VEF], ids=["BF", "VEF"])


def elements(array, dtype):
    """One column's values."""
    return (array.T if dtype is VEF else array).tolist()


def computed(formula, dtype, *columns):
    results = [formula(*map(Ext, values)).coeffs for values in zip(*columns, strict=True)]
    return results if dtype is VEF else [c0 for c0, _ in results]


def result_type(mix):
    return VEF if VEF in mix else BF


@pytest.mark.parametrize(("name", "mix"), MIXES)
def test_vectors_of_all_edge_words_in_every_form(name, mix, words, stream):
    edges = np.array([*itertools.product(EDGE_WORDS, repeat=len(mix))], np.uint64).T
    edges = np.concatenate([edges, words(len(mix), 100)], axis=1)
    arrays = [
        np.stack([c0, words(len(c0))]) if t is VEF else c0 for t, c0 in zip(mix, edges, strict=True)
    ]
    dtype, columns = result_type(mix), map(elements, arrays, mix)
    wanted = computed(FORMULAS[name], dtype, *columns)
    inputs, result = list(map(Fenced, arrays, mix)), Fenced.blank(len(wanted), dtype)
    getattr(ops, name)(*(x.slice for x in inputs), result.slice, stream)
    assert elements(result.read(), dtype) == wanted
    assert all(np.array_equal(x.read(), array) for x, array in zip(inputs, arrays, strict=True))
    for place in (place for place, held in enumerate(mix) if held is dtype):
        inputs = list(map(Fenced, arrays, mix))
        form = f"{name}_into_{'xyz'[place]}" if len(mix) > 1 else f"{name}_in_place"
        getattr(ops, form)(*(x.slice for x in inputs), stream)
        assert elements(inputs[place].read(), dtype) == wanted


class Chunk:
    """A matrix chunk with spare rows above and below."""

    def __init__(self, dtype, rows, cols, words):
        self.dtype, self.array = dtype, words(cols, *dtype.host_shape(rows + 3))
        self.fenced = Fenced(self.array, dtype)
        self.view = DeviceMatrixChunk(self.fenced.slice, rows + 3, 1, rows)

    def values(self):
        array = self.fenced.read().reshape(self.array.shape)
        axis = 2 if self.dtype is VEF else 1
        assert np.array_equal(array.take([0, -2, -1], axis), self.array.take([0, -2, -1], axis))
        return [elements(column, self.dtype)[1:-2] for column in array]

    def repeated(self, rows, cols):
        held = self.values()
        return [held[c % len(held)][r % len(held[0])] for c in range(cols) for r in range(rows)]


def check_matrices(name, mix, shape, input_shapes, words):
    inputs = [Chunk(t, *size, words) for t, size in zip(mix, input_shapes, strict=False)]
    result = Chunk(result_type(mix), *shape, words)
    wanted = computed(FORMULAS[name], result.dtype, *(x.repeated(*shape) for x in inputs))
    getattr(ops, name)(*(x.view for x in inputs), result.view)
    assert result.repeated(*shape) == wanted


@pytest.mark.parametrize(("name", "mix"), MIXES)
@pytest.mark.sanitize
def test_chunks_with_repeating_inputs(name, mix, words):
    check_matrices(name, mix, (12, 6), [(3, 6), (12, 1), (1, 3)], words)
    check_matrices(name, mix, (1100, 2), [(1100, 2), (4, 1), (275, 2)], words)


@given(st.lists(st.integers(1, 9), min_size=4, max_size=4), st.sampled_from(["inv", "mul"]))
def test_any_shapes(factors, name):
    rng, (a, b, c, d) = np.random.default_rng(factors), factors
    mix = (VEF, BF) if name == "mul" else (BF,)
    check_matrices(
        name, mix, (a * b, c * d), [(a, c * d), (b, d)], lambda *s: rng.integers(0, 2**64, s, "u8")
    )


@fields
def test_whole_matrices_scalars_and_one_slice_as_everything(dtype, words):
    arrays = words(2, 3, *dtype.host_shape(5))
    x, y = (DeviceMatrix(to_device(array, dtype), 5) for array in arrays)
    ops.add_into_x(x, y)
    ops.mul_into_x(x, x)
    ops.sub_into_x(x, DeviceAllocation.from_host(BF, [P + 1])[0])
    for result, *columns in zip(x.to_numpy(), *arrays, strict=True):
        wanted = computed(
            lambda a, b: (a + b) ** 2 - 1, dtype, *(elements(c, dtype) for c in columns)
        )
        assert elements(result, dtype) == wanted


def test_more_columns_than_a_grid_has_rows(words):
    check_matrices("sub", (BF, BF), (2, 70_000), [(2, 70_000), (1, 7)], words)


@fields
@pytest.mark.parametrize("param", [0, 1, 2, 3, 4, 7, 31, 32, 33, 63, 64, 65, 0xDEADBEEF, 2**32 - 1])
def test_operations_with_a_param(dtype, param, words):
    array = np.resize(np.array([*EDGE_WORDS, *words(20)], np.uint64), dtype.host_shape(37))
    raw, bits = array.astype(object), min(param, 64)
    for name, wanted in [
        ("pow", computed(lambda x: x**param, dtype, elements(array, dtype))),
        ("shl", elements((raw << bits) % 2**64, dtype)),
        ("shr", elements(raw >> bits, dtype)),
    ]:
        values, result = Fenced(array, dtype), Fenced.blank(37, dtype)
        getattr(ops, name)(values.slice, param, result.slice)
        getattr(ops, f"{name}_in_place")(values.slice, param)
        assert elements(result.read(), dtype) == elements(values.read(), dtype) == wanted


@pytest.mark.parametrize(
    ("dtype", "value"),
    [(u32, 2**32 - 1), (u64, 2**63 + 5), (BF, P + 1), (VEF, [2**64 - 1, 3])],
    ids=str,
)
@pytest.mark.sanitize
def test_fills(dtype, value, words):
    def typed_words(*shape):
        return words(*shape).astype(dtype.numpy_dtype)

    whole, chunk = Fenced.blank(1025, dtype), Chunk(dtype, 6, 4, typed_words)
    ops.set_by_val(value, whole.slice)
    assert elements(whole.read(), dtype) == [value] * 1025
    ops.set_by_val(value, chunk.view)
    assert chunk.repeated(6, 4) == [value] * 24
    source = Chunk(dtype, 3, 2, typed_words)
    ops.set_by_ref(source.view, chunk.view)
    assert chunk.repeated(6, 4) == source.repeated(6, 4)
    ops.set_by_ref(DeviceAllocation.from_host(dtype, [value])[0], chunk.view)
    assert chunk.repeated(6, 4) == [value] * 24
    ops.set_to_zero(whole.slice)
    assert not whole.read().any()


@pytest.mark.sanitize
@pytest.mark.parametrize(("rows", "cols"), [(1, 1), (5, 3), (1025, 2)])
def test_convert_there_and_back(rows, cols, words):
    first, middle, last = (Chunk(dtype, rows, cols, words) for dtype in (EF, VEF, EF))
    convert(first.view, middle.view)
    convert(middle.view, last.view)
    assert first.values() == middle.values() == last.values()
    vectorized = Fenced.blank(len(first.fenced.slice), VEF)
    convert(first.fenced.slice, vectorized.slice)
    assert np.array_equal(vectorized.read().T, first.fenced.read())


def test_the_classes():
    x, y = DeviceAllocation.from_host(BF, [3, 4]), DeviceAllocation.from_host(BF, [10])
    read = PtrAndStrideWrappingMatrix(x)
    write = MutPtrAndStrideWrappingMatrix(x)
    scalar = PtrAndStrideWrappingMatrix(y)
    ops.Dbl.launch_op(read, write)
    ops.Pow.launch_op(read, 2, write)
    ops.Sub.launch_op(read, scalar, write)
    ops.MulAdd.launch_op(read, scalar, read, write)
    assert x.to_numpy().tolist() == [26 * 11, 54 * 11]
    assert ops.UnaryOp.supported_types()[:2] == ops.Shl.supported_types()[:2] == (BF, VEF)
    assert (BF, VEF, VEF) in ops.BinaryOp.supported_types()
    for trait in ops.SetByVal, ops.SetByRef:
        assert trait.supported_types()[:5] == (u32, u64, BF, VEF, EF)
    assert Convert.supported_types()[:2] == (EF, VEF)


def test_a_type_from_outside():
    for base in (ops.UnaryOp, ops.ParametrizedOp, ops.BinaryOp, ops.TernaryOp):
        base.register(M31, M31_IMPL)
    x = DeviceAllocation.from_host(M31, [2, Q - 1, 2**30, 5])
    ops.sqr_in_place(x)
    ops.pow_in_place(x, 3)
    ops.mul_add_into_z(x, x, x)
    three = DeviceAllocation.from_host(M31, [3])
    ops.add_into_x(x, three)
    assert x.to_numpy().tolist() == [(v**12 + v**6 + 3) % Q for v in (2, -1, 2**30, 5)]

    scaled = "__device__ Mersenne operator*(Mersenne a, u32 b) { return a * Mersenne{b}; }"
    ops.BinaryOp.register((M31, u32, M31), type(M31_IMPL)("Mersenne", M31_IMPL.source + scaled))
    ops.mul_into_x(three, DeviceAllocation.from_host(u32, [Q + 2]))
    assert three.to_numpy().tolist() == [6]
    for dtype in (BF, (M31, M31), (BF, BF, BF)):
        with pytest.raises(ValueError, match="must be one type that is not built in"):
            ops.BinaryOp.register(dtype, M31_IMPL)


def test_in_a_graph(stream):
    x = DeviceAllocation.from_host(BF, [2, 0, 5])
    with CudaGraph.capture(stream) as graph:
        ops.inv_in_place(x, stream)
        ops.dbl_in_place(x, stream)
    graph.launch(stream)
    assert x.to_numpy(stream).tolist() == [1, 0, 2 * pow(5, -1, P) % P]


@pytest.mark.gpu("needs 33 GiB")
@pytest.mark.huge
def test_a_matrix_of_more_than_2_to_the_32():
    rows, cols = 2**25 + 1, 130
    data = DeviceAllocation.alloc(BF, rows * cols)
    ops.set_by_val(3, data)
    by_column = DeviceMatrix(to_device(np.arange(cols, dtype=np.uint64)), 1)
    ops.mul_into_x(DeviceMatrix(data, rows), by_column)
    memory_copy(data[-1], [2])
    ops.inv_in_place(data)
    ends = [column[i].to_numpy()[0] for column in data.chunks(rows) for i in (0, -1)]
    wanted = [pow(3 * c, P - 2, P) for c in range(cols) for _ in range(2)]
    assert ends == [*wanted[:-1], (P + 1) // 2]


def test_empty_and_bad_input():
    data, empty, gone = canaries(48), DeviceSlice.empty(BF), canaries(12)
    a, b, c, _ = data.chunks(12)
    ops.add(a, b, empty)
    ops.add(empty, empty, empty)
    ops.add(a, b, DeviceVectorChunk(c, 3, 0))
    ops.set_to_zero(empty)
    convert(DeviceSlice.empty(EF), DeviceSlice.empty(VEF))
    ops.add(gone, gone, gone)  # so that the errors below pass the short way first
    gone.free()
    wide = data[24:].transmute(VEF)
    for error, message, call in [
        (ValueError, "y has 5 rows and 1 columns", lambda: ops.add(a, b[:5], c)),
        (ValueError, "x has 0 rows", lambda: ops.add(empty, b, c)),
        (ValueError, "y has 6 rows and 2 columns", lambda: ops.add_into_x(a, DeviceMatrix(b, 6))),
        (ValueError, "values has 5 rows", lambda: ops.set_by_ref(b[:5], c)),
        (ValueError, "result overlaps y", lambda: ops.add(a, b, data[13:25])),
        (ValueError, "result overlaps x", lambda: ops.add(data[13:25], a, b)),
        (ValueError, "the result x overlaps y", lambda: ops.mul_into_x(a, a[0])),
        (ValueError, "result overlaps x", lambda: ops.add(c, wide, wide)),
        (ValueError, "x: .* freed", lambda: ops.add(gone, a, b)),
        (ValueError, "result: .* freed", lambda: ops.add(a, b, gone)),
        (TypeError, "x of BF, y of VEF, the result x of BF", lambda: ops.add_into_x(a, wide)),
        (TypeError, "x of BF, y of BF, result of VEF; only", lambda: ops.mul(a, b, wide)),
        (TypeError, "values of u64", lambda: ops.neg_in_place(a.transmute(u64))),
        (TypeError, "values of BF, result of VEF", lambda: ops.inv(a, wide)),
        (TypeError, "y must be a DeviceSlice .* not list", lambda: ops.add(a, [1], c)),
        (TypeError, "BinaryOp is no operation", lambda: ops.BinaryOp.launch(a, b, c)),
        (TypeError, "values must be a PtrAnd", lambda: ops.Neg.launch_op(a, b)),
        (ValueError, "param is -1", lambda: ops.pow_in_place(a, -1)),
        (ValueError, "param is 4294967296", lambda: ops.shl(a, 2**32, b)),
        (ValueError, "value is .* must be from", lambda: ops.set_by_val(2**64, a)),
        (TypeError, "value must .* not float", lambda: ops.set_by_val(1.0, a)),
        (TypeError, "result holds M31", lambda: ops.set_by_val(1, a.transmute(M31))),
        (TypeError, "not DeviceMatrix", lambda: ops.set_to_zero(DeviceMatrix(a, 2))),
        (TypeError, "dst holds VEF", lambda: convert(a.transmute(VEF), b.transmute(VEF))),
        (ValueError, "dst has 12 rows", lambda: convert(a.transmute(EF), wide)),
        (ValueError, "dst overlaps src", lambda: convert(data[24:].transmute(EF), wide)),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert (data.to_numpy() == CANARY).all()
