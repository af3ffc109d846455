"""Element-wise operations, powers, orderings and evaluation."""

import itertools
import operator

import numpy as np
import pytest

from boojum_gpu import DeviceMatrix, DeviceMatrixChunk, barycentric, ops_complex
from boojum_gpu import ops_simple as ops
from boojum_gpu.extension_field import convert
from boojum_gpu.kernels import from_source
from cudart_py import DeviceAllocation
from tests import reference
from tests.boojum_gpu.every_field.columns import (
    as_reference,
    extension_value,
    read,
    types,
    upload,
    values_of,
)
from tests.reference import Ext, rev
from tests.support import Fenced, to_device

pytestmark = pytest.mark.sanitize

COUNT = 2**11 + 3  # more than one tile


def test_every_pair_of_edge_words(field):
    f = reference.of(field)
    pairs = [*itertools.product(f.edge_words, repeat=2)]
    x, y = (to_device(side, field) for side in np.array(pairs, field.numpy_dtype).T)
    result = DeviceAllocation.alloc(field, len(pairs))
    for launch, operation in (
        (ops.add, operator.add),
        (ops.sub, operator.sub),
        (ops.mul, operator.mul),
    ):
        launch(x, y, result)
        assert result.to_numpy().tolist() == [operation(a, b) % f.p for a, b in pairs]


def test_products_of_the_largest_words(field):
    """These reach the bound of each unreduced sum."""
    f, dtype = reference.of(field), field.VectorizedExtension
    pairs = np.array([*itertools.product(f.edge_words, repeat=2)], field.numpy_dtype)
    x, y = (np.tile(side, (f.degree, 1)) for side in pairs.T)
    result = Fenced.blank(len(pairs), dtype)
    ops.mul(to_device(x, dtype), to_device(y, dtype), result.slice)
    assert read(result) == [*map(operator.mul, values_of(x, dtype), values_of(y, dtype))]


@pytest.mark.parametrize(
    ("launch", "formula", "kinds"),
    [
        (ops.mul, operator.mul, ["vectorized"] * 3),
        (ops.sub, operator.sub, ["base", "vectorized", "interleaved"]),
        (ops.mul_add, lambda x, y, z: x * y + z, ["interleaved", "base", *["vectorized"] * 2]),
        (ops.inv, Ext.inverse, ["base"] * 2),
        (ops.inv, Ext.inverse, ["vectorized"] * 2),
        (ops.neg, operator.neg, ["interleaved"] * 2),
        (lambda x, out: ops.pow(x, 27, out), lambda x: x**27, ["base"] * 2),
    ],
    ids=["mul", "sub", "mul_add", "inv-base", "inv-extension", "neg", "pow"],
)
def test_arithmetic(launch, formula, kinds, field, words):
    *inputs, output = map(types(field).get, kinds)
    columns, values = zip(*(upload(dtype, words, COUNT) for dtype in inputs), strict=True)
    result = Fenced.blank(COUNT, output)
    launch(*(column.slice for column in columns), result.slice)
    assert read(result) == [*map(formula, *values)]


def test_host_scalars(field, words):
    x, top = extension_value(field, words), 256**field.itemsize - 1
    column, values = upload(field, words, 70)
    result = Fenced.blank(70, field.Extension)
    ops.mul_add(x, column.slice, x - top, result.slice)
    ops.sub(top, result.slice, result.slice)
    assert read(result) == [top - (as_reference(x) * (v + 1) - top) for v in values]
    ops.set_by_val(x, result.slice)
    assert result.read().tolist() == [[*x.words]] * 70
    with pytest.raises(ValueError, match=f"y is {top + 1}"):
        ops.add_into_x(column.slice, top + 1)


def test_shifts_stay_within_the_word(field, words):
    array, bits = words(9), 8 * field.itemsize
    column = to_device(array, field)
    ops.shl_in_place(column, 5)
    assert column.to_numpy().tolist() == [(w << 5) % 2**bits for w in array.tolist()]
    ops.shl_in_place(column, bits)
    assert not column.to_numpy().any()


def test_powers(field, words):
    f, x = reference.of(field), extension_value(field, words)
    result = Fenced.blank(1100, field.VectorizedExtension)
    ops_complex.get_powers_by_val(x, 3, False, result.slice)
    start = as_reference(x) ** 3
    assert read(result) == [*itertools.accumulate([start] + [as_reference(x)] * 1099, operator.mul)]

    roots, bits = Fenced.blank(40, field), field.MAX_LOG_SIZE
    ops_complex.get_powers_of_w(bits, 5, True, True, roots.slice)
    assert read(roots) == [pow(reference.root(bits, f), -rev(5 + i, bits), f.p) for i in range(40)]
    ops_complex.get_powers_of_g(bits, 0, False, False, roots.slice)
    assert read(roots) == [f.generator**i for i in range(40)]

    column, values = upload(field, words, 40)
    ops_complex.omega_shift_in_place(column.slice, 7, 1, False, 3)
    assert read(column) == [v * reference.root(7, f) ** (3 + 3 * i) for i, v in enumerate(values)]
    with pytest.raises(ValueError, match=f"log_degree is {bits + 1}"):
        ops_complex.get_powers_of_w(bits + 1, 0, False, False, roots.slice)


def test_fold(field, words):
    f, challenge, dtype = (
        reference.of(field),
        extension_value(field, words),
        field.VectorizedExtension,
    )
    (source, values), result = upload(dtype, words, 64), Fenced.blank(32, dtype)
    ops_complex.fold(9, challenge, 32, source.slice, result.slice)
    inverses = [9 * pow(reference.root(7, f), -rev(32 + i, 6), f.p) for i in range(32)]
    pairs = zip(values[::2], values[1::2], inverses, strict=True)
    assert read(result) == [a + b + (a - b) * as_reference(challenge) * w for a, b, w in pairs]


@pytest.mark.parametrize(
    ("kind", "log_rows"), [("base", 11), ("vectorized", 3), ("interleaved", 10)]
)
def test_bit_reverse(kind, log_rows, field, words):
    dtype = types(field)[kind]
    column, values = upload(dtype, words, 1 << log_rows)
    ops_complex.bit_reverse_in_place(column.slice)
    assert values_of(column.read(), dtype) == reference.bit_reversed(values)


def test_convert(field, words):
    column, _ = upload(field.Extension, words, 33)
    result = Fenced.blank(33, field.VectorizedExtension)
    convert(column.slice, result.slice)
    assert result.read().T.tolist() == column.read().tolist()


@pytest.mark.parametrize(("rows", "cols"), [(1, 1), (2, 2100), (2100, 3), (33, 65), (100, 70)])
def test_transpose(rows, cols, field, words):
    array, result = words(cols, rows + 2), Fenced.blank(rows * cols, field)
    source = DeviceMatrixChunk(to_device(array.ravel(), field), rows + 2, 1, rows)
    ops_complex.transpose(source, DeviceMatrix(result.slice, cols))
    assert result.read().tolist() == array[:, 1:-1].T.ravel().tolist()


def test_transpose_extension_values(field, words):
    array = words(5, 7, field.Extension.DEGREE)
    source = DeviceMatrix(to_device(array, field.Extension), 7)
    result = DeviceMatrix(DeviceAllocation.alloc(field.VectorizedExtension, 35), 5)
    ops_complex.transpose(source, result)
    assert result.to_numpy().tolist() == array.transpose(1, 2, 0).tolist()
    with pytest.raises(ValueError, match="it must have 7 and 5"):
        ops_complex.transpose(result, result)
    with pytest.raises(ValueError, match="dst overlaps src"):
        ops_complex.transpose(source, DeviceMatrix(source.slice(), 5))


def test_barycentric(field, words):
    f, x, coefficients = reference.of(field), extension_value(field, words), words(256).tolist()
    values = reference.ntt(coefficients, log_extension=1, f=f)
    weights = DeviceAllocation.alloc(field.VectorizedExtension, 256)
    result = Fenced.blank(1, field.Extension)
    barycentric.precompute_lagrange_coeffs(
        barycentric.PrecomputeAtExt, x, None, f.generator, weights, True
    )
    ys = DeviceAllocation.from_host(field, values)
    barycentric.batch_eval(barycentric.EvalBaseAtExt, ys, weights, None, None, result.slice)
    assert read(result) == [sum(c * as_reference(x) ** i for i, c in enumerate(coefficients))]


def test_a_kernel_of_your_own(field, words):
    source = """
    __global__ void mine(Matrix<const BF> x, Matrix<const VEF> y, EF z, Matrix<VEF> result) {
      const u64 row = thread_number();
      result[row] = y[row] / x[row] - z * -5000000000ll + 0xfffffffffffffffeull;
      result[row] *= EF(result[row].c1, 2);
    }"""
    (x, xs), (y, ys) = upload(field, words, 32), upload(field.VectorizedExtension, words, 32)
    z, result = extension_value(field, words), Fenced.blank(32, field.VectorizedExtension)
    from_source(source, "mine", field=field).launch_1d(
        1, 32, None, x.slice, y.slice, z, result.slice
    )
    firsts = [b / a + as_reference(z) * 5 * 10**9 + 2**64 - 2 for a, b in zip(xs, ys, strict=True)]
    assert read(result) == [v * [v.coeffs[1], 2, 0, 0][: z.DEGREE] for v in firsts]
