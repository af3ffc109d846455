"""Every operation takes both layouts of the extension, and host values where it takes scalars."""

import itertools

import numpy as np
import pytest

from boojum_gpu import BF, VEF, DeviceMatrixChunk, DeviceVectorChunk, ops_complex, ops_simple
from boojum_gpu import barycentric as bc
from boojum_gpu._device.operands import matrix_chunk
from boojum_gpu._primitives.evaluation import dot_columns
from boojum_gpu._primitives.ntt import transform
from boojum_gpu._primitives.powers import Exponents, write_powers
from boojum_gpu.device_structures import PtrAndStride
from boojum_gpu.ntt import batch_ntt_in_place, batch_ntt_out_of_place
from cudart_py import CudaGraph, DeviceAllocation
from tests import reference
from tests.boojum_gpu.arithmetic import EF
from tests.boojum_gpu.test_ops_simple import FORMULAS
from tests.reference import Ext, P, bit_reversed, rev, root
from tests.support import CANARY, Fenced, canaries, to_device


def layouts(names):
    mixes = [*itertools.product((VEF, EF), repeat=len(names.split(",")))]
    ids = ["-".join("EF" if dtype is EF else "VEF" for dtype in mix) for mix in mixes]
    return pytest.mark.parametrize(names.split(","), mixes, ids=ids)


class Columns:
    """Any words as a matrix chunk with ``spare`` rows on each side, which reading it checks."""

    def __init__(self, dtype, rows, cols, words, spare=1):
        self.dtype, self.stride, self._rows = dtype, rows + 2 * spare, slice(spare, spare + rows)
        self._fenced = Fenced(words(cols, *dtype.host_shape(self.stride)), dtype)
        self.slice, self._before = self._fenced.slice, self._pairs()
        self.view = DeviceMatrixChunk(self.slice, self.stride, spare, rows)
        self.column = DeviceVectorChunk(self.slice, spare, rows) if cols == 1 else None

    def _pairs(self):
        array = self._fenced.read().reshape(-1, *self.dtype.host_shape(self.stride))
        if self.dtype is BF:
            return np.stack([array, np.zeros_like(array)], axis=2)
        return array if self.dtype is EF else array.transpose(0, 2, 1)

    def read(self):
        """Return the raw pairs of each column."""
        now = self._pairs()
        assert np.array_equal(*(np.delete(a, self._rows, axis=1) for a in (now, self._before)))
        return now[:, self._rows].tolist()


def vector(dtype, rows, words):
    return Columns(dtype, rows, 1, words, spare=0)


def pairs(values):
    return [Ext(value).coeffs for value in values]


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(("rows", "cols", "spare"), [(1030, 1, 0), (5, 3, 0), (7, 2, 1)])
def test_arithmetic_in_any_mix_of_layouts(name, rows, cols, spare, words, stream):
    formula = FORMULAS[name]
    mixes = [(EF, EF, EF, EF), (VEF, EF, BF, VEF), (EF, VEF, VEF, EF)]
    for result_type, *types in [*mixes, (VEF, VEF, EF, EF)]:
        types = types[: formula.__code__.co_argcount]
        *inputs, result = (Columns(t, rows, cols, words, spare) for t in (*types, result_type))
        getattr(ops_simple, name)(*(x.view for x in inputs), result.view, stream)
        for got, *columns in zip(result.read(), *(x.read() for x in inputs), strict=True):
            assert got == pairs(formula(*map(Ext, row)) for row in zip(*columns, strict=True))


def test_interleaved_values_in_place(words):
    values = vector(EF, 50, words)
    (before,) = values.read()
    ops_simple.pow_in_place(values.slice, 5)
    ops_simple.mul_into_x(values.slice, values.slice)
    ops_complex.batch_inv_in_place(values.slice)
    assert values.read() == [pairs((Ext(x) ** 10).inverse() for x in before)]
    (before,) = values.read()
    ops_simple.shr_in_place(values.slice, 4)
    assert values.read() == [[[c0 >> 4, c1 >> 4] for c0, c1 in before]]


SCALARS = [
    *((number, number) for number in (0, P, 2**64 - 1, -1, 1 - 2**64)),
    (np.int64(-5), -5),
    (BF(P + 1), 1),
    (EF(2**64 - 1, P - 1), (2**64 - 1, -1)),
    (VEF(3, 4), (3, 4)),
]


@pytest.mark.parametrize(("given", "value"), SCALARS, ids=str)
@pytest.mark.parametrize("dtype", [BF, VEF, EF], ids=lambda dtype: dtype.name)
def test_a_host_scalar_in_each_place(given, value, dtype, words):
    x, s = Columns(dtype, 9, 2, words), Ext(value)
    result = Columns(VEF if dtype is BF and isinstance(value, tuple) else dtype, 9, 2, words)
    for name, inputs, formula in [
        ("sub", (given, x.view), lambda v: s - v),
        ("sub", (x.view, given), lambda v: v - s),
        ("mul_add", (x.view, given, given), lambda v: v * s + s),
    ]:
        getattr(ops_simple, name)(*inputs, result.view)
        assert result.read() == [pairs(formula(Ext(v)) for v in column) for column in x.read()]
    ops_simple.set_by_val(given, result.view)
    assert [pairs(column) for column in result.read()] == [[s.coeffs] * 9] * 2


def test_scalars_alone_and_in_a_graph(stream):
    x = DeviceAllocation.alloc(BF, 3)
    with CudaGraph.capture(stream) as graph:
        ops_simple.inv(-2, x, stream)
        ops_simple.mul_into_y(6, x, stream)
    graph.launch(stream)
    assert x.to_numpy(stream).tolist() == [P - 3] * 3


@layouts("src,dst")
def test_copies_and_inverses(src, dst, words):
    source, target = Columns(src, 3, 1, words), Columns(dst, 6, 2, words)
    ops_simple.set_by_ref(source.view, target.view)
    assert target.read() == [source.read()[0] * 2] * 2
    source, target = vector(src, 1100, words), vector(dst, 1100, words)
    ops_complex.batch_inv(source.slice, target.slice)
    assert target.read() == [pairs(Ext(x).inverse() for x in source.read()[0])]


def test_interleaved_inverses_behind_pointers(words):
    values = vector(EF, 9, words)
    (before,) = values.read()
    at = [PtrAndStride(element.as_ptr(), 0) for element in values.slice.chunks(1)]
    with pytest.raises(ValueError, match="dst overlaps src"):
        ops_complex.launch_batch_inv(EF, at[0], at[3], 4)
    ops_complex.launch_batch_inv(EF, at[0], at[4], 4)
    assert values.read() == [[*before[:4], *pairs(Ext(x).inverse() for x in before[:4]), before[8]]]


@layouts("src,dst")
@pytest.mark.parametrize("rows", [1, 8, 1024, 4096])
@pytest.mark.sanitize
def test_bit_reverse(src, dst, rows, words, stream):
    source, target = Columns(src, rows, 2, words), Columns(dst, rows, 2, words, spare=2)
    ops_complex.bit_reverse(source.view, target.view, stream)
    assert target.read() == [*map(bit_reversed, source.read())]
    ops_complex.bit_reverse_in_place(target.view, stream)
    assert target.read() == source.read()


def transformed(column, *mode):
    parts = (reference.ntt(list(part), *mode) for part in zip(*column, strict=True))
    return [*map(list, zip(*parts, strict=True))]


@layouts("src,dst")
@pytest.mark.parametrize("log_n", [0, 5])
def test_ntt(src, dst, log_n, words, stream):
    source, target = Columns(src, 1 << log_n, 3, words), Columns(dst, 1 << log_n, 3, words, spare=2)
    sides = source.slice, target.slice, log_n, 3, 1, 2, source.stride, target.stride
    batch_ntt_out_of_place(*sides, False, False, 2, 3, stream)
    forward = [transformed(column, False, False, 2, 3) for column in source.read()]
    assert target.read() == forward
    batch_ntt_in_place(target.slice, log_n, 2, 2, target.stride, True, True, 2, 3, stream)
    assert target.read() == [*map(pairs, source.read()[:2]), forward[2]]


@pytest.mark.parametrize("shift", [1, -1, P + 1, 0xDEADBEEF])
def test_a_transform_on_any_coset_into_other_rows(shift, words):
    array = words(2, 2, 16)
    data = to_device(array, VEF)
    src, dst = (matrix_chunk("side", DeviceMatrixChunk(data, 16, row, 8)) for row in (0, 8))
    transform(src, dst, None, inverse=False, reversed_input=False, shift=shift)
    points = bit_reversed([shift * root(3) ** k % P for k in range(8)])
    for got, given in zip(
        *(a.reshape(4, 16).tolist() for a in (data.to_numpy(), array)), strict=True
    ):
        assert got == given[:8] + [reference.evaluate(given[:8], x) for x in points]


@layouts("src,dst")
def test_powers(src, dst, words):
    source, target, base = vector(src, 300, words), vector(dst, 300, words), vector(src, 1, words)
    ops_complex.get_powers_by_ref(base.slice, 2, False, target.slice)
    assert target.read() == [pairs(Ext(base.read()[0][0]) ** (2 + i) for i in range(300))]
    for given, value in (-3, -3), (EF(5, P - 1), (5, -1)):
        ops_complex.get_powers_by_val(given, 0, False, target.slice)
        assert target.read() == [pairs(Ext(value) ** i for i in range(300))]
    ops_complex.get_powers_of_w(9, 0, False, False, target.slice)
    powers = [pow(root(9), i, P) for i in range(300)]
    assert target.read() == [pairs(powers)]
    ops_complex.omega_shift(source.slice, 9, 0, False, 1, target.slice)
    assert target.read() == [pairs(Ext(x) * w for x, w in zip(*source.read(), powers, strict=True))]


@pytest.mark.parametrize("factor", [0, -7, 2**64 - 1])
def test_powers_with_a_factor(factor, words):
    result = vector(BF, 512, words)
    write_powers(BF(3), Exponents(0, 9, True), result.slice, None, addend=2, factor=factor)
    assert result.read() == [pairs(factor * 3 ** (2 + rev(i, 9)) for i in range(512))]


@layouts("src,dst")
def test_fold(src, dst, words, stream):
    source, target = Columns(src, 64, 1, words), Columns(dst, 32, 1, words)
    (values,), variable = source.read(), vector(src, 1, words)
    for challenge, value in (variable.slice, variable.read()[0][0]), (EF(P, 9), (0, 9)), (-2, -2):
        ops_complex.fold(-5, challenge, source.column, target.column, stream)
        steps = (Ext(value) * -5 * pow(root(6), -rev(i, 5), P) for i in range(32))
        both = zip(map(Ext, values[::2]), map(Ext, values[1::2]), steps, strict=True)
        assert target.read() == [pairs(a + b + (a - b) * step for a, b, step in both)]


def weighted_sums(weights, values):
    return pairs(
        sum(Ext(w) * v for w, v in zip(weights.read()[0], column, strict=True))
        for column in values.read()
    )


@layouts("of_weights,of_results")
@pytest.mark.parametrize("of_values", [BF, VEF, EF], ids=lambda dtype: dtype.name)
def test_batch_eval_of_a_chunk(of_values, of_weights, of_results, words, stream):
    values, weights = Columns(of_values, 2100, 2, words), vector(of_weights, 2100, words)
    impl = bc.EvalBaseAtExt if of_values is BF else bc.EvalExtAtExt
    count, _ = bc.get_batch_eval_temp_storage_sizes(impl, values.view)
    results, scratch = vector(of_results, 2, words), vector(of_weights, count, words)
    bc.batch_eval(impl, values.view, weights.slice, scratch.slice, None, results.slice, stream)
    assert results.read() == [weighted_sums(weights, values)]


def test_extension_columns_with_base_weights(words):
    values, weights, results = (
        Columns(VEF, 70, 3, words),
        vector(BF, 70, words),
        vector(EF, 3, words),
    )
    dot_columns(matrix_chunk("values", values.view), weights.slice, results.slice, None)
    assert results.read() == [weighted_sums(weights, values)]


@pytest.mark.parametrize(
    ("dtype", "given", "value"),
    [
        (BF, -9, -9),
        (BF, BF(7), 7),
        (VEF, 12, 12),
        (VEF, EF(3, P - 1), (3, -1)),
        (EF, (3, 4), (3, 4)),
    ],
    ids=str,
)
def test_lagrange_coefficients_at_a_host_point(dtype, given, value, words):
    """They take the values of x^15 on the coset to its value at the point."""
    weights, impl = (
        vector(dtype, 16, words),
        bc.PrecomputeAtBase if dtype is BF else bc.PrecomputeAtExt,
    )
    bc.precompute_lagrange_coeffs(impl, given, None, 7, weights.slice, False)
    terms = (Ext(w) * (7 * root(4) ** j) ** 15 for j, w in enumerate(weights.read()[0]))
    assert sum(terms) == Ext(value) ** 15


def test_bad_input():
    data = canaries(48)
    base, vectorized, interleaved = data[:8], data[8:24].transmute(VEF), data[24:40].transmute(EF)
    aliased, mode = data[8:24].transmute(EF), (False, False, 0, 0)
    ops_simple.set_by_ref(data[8:24].transmute(VEF), vectorized)
    ops_complex.bit_reverse_in_place(vectorized)  # settles it as one column
    for error, message, call in [
        (TypeError, "y of VEF, the result x of BF", lambda: ops_simple.add_into_x(base, EF(1, 0))),
        (TypeError, "the result x must be a DeviceSlice", lambda: ops_simple.add_into_x(1, base)),
        (TypeError, "y must be .* not float", lambda: ops_simple.add_into_x(base, 1.0)),
        (ValueError, "y is 18446744073709551616", lambda: ops_simple.add_into_x(base, 2**64)),
        (TypeError, "value must be an integer", lambda: ops_simple.set_by_val(EF(1, 2), base)),
        (ValueError, "value has 3 coeff", lambda: ops_simple.set_by_val((1, 2, 3), interleaved)),
        (ValueError, "result overlaps values", lambda: ops_simple.neg(vectorized, aliased)),
        (ValueError, "dst overlaps src", lambda: ops_complex.bit_reverse(vectorized, aliased)),
        (TypeError, "dst holds BF", lambda: ops_complex.bit_reverse(interleaved, base)),
        (TypeError, "challenge must be a field", lambda: ops_complex.fold(1, 0.5, aliased, base)),
        (
            ValueError,
            "taken as 2 columns",
            lambda: batch_ntt_in_place(vectorized, 2, 2, 0, 4, *mode),
        ),
        (
            TypeError,
            "outputs_matrix holds BF; it must hold VEF or ExtensionField",
            lambda: batch_ntt_out_of_place(interleaved, base, 3, 1, 0, 0, 8, 8, *mode),
        ),
        (
            TypeError,
            "x must be an integer, not ExtensionField",
            lambda: bc.precompute_lagrange_coeffs(bc.PrecomputeAtBase, EF(1, 2), None, 7, base, 0),
        ),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert (data.to_numpy() == CANARY).all()
