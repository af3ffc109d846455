"""Fused functions against the same functions on Python integers."""

import collections
import dataclasses
import functools
import operator
import random
import sys
import types

import numpy as np
import pytest

from boojum_gpu import BF, VEF, DeviceMatrix, DeviceMatrixChunk, DeviceVectorChunk, ExtensionField
from boojum_gpu.expr import Rotations, Row, fuse, powers, weighted_sum
from boojum_gpu.fields import FieldArray
from boojum_gpu.gates import Gate
from cudart_py import CudaGraph, DeviceAllocation, DeviceSlice, Module, memory_copy, u32
from kernels_cu import ROOT
from tests.boojum_gpu.expr.columns import (
    by_rows,
    column_of,
    columns_of,
    random_column,
    random_matrix,
    rotated,
)
from tests.reference import Ext, P
from tests.support import Fenced, to_device


def launches(fused):
    return fused.source.count("__global__")


def as_ext(value):
    return Ext([*map(int, (value + ExtensionField.ZERO).coeffs)])


@fuse
def term(v, sigma, beta, gamma):
    return (v + beta * sigma + gamma) / (v.rotate(1) - 1)


@pytest.mark.sanitize
@pytest.mark.parametrize("rows", [1, 2, 255, 1025])
def test_one_kernel_with_a_division_and_a_rotation(rows, words, stream):
    (v, vs), (sigma, sigmas) = (random_column(words, BF, rows) for _ in range(2))
    out = Fenced.blank(rows, VEF)
    assert term(v, sigma, ExtensionField(1, 2), 7, out=out.slice, stream=stream) is out.slice
    stream.synchronize()
    out.read()
    expected = by_rows(lambda v, s, n: (v + s * (1, 2) + 7) / (n - 1), vs, sigmas, rotated(vs, 1))
    assert column_of(out.slice) == expected
    assert rows == 1 or launches(term) == 1


def test_a_new_scalar_changes_no_source_and_the_result_has_the_wider_field(words):
    v, vs = random_column(words, BF, 9)
    sources = set()
    for beta, gamma in (3, -1), (BF(2**64 - 1), np.uint64(P)):
        result = term(v, v, beta, gamma)
        sources.add(term.source)
        assert result.dtype is BF
        assert column_of(result) == by_rows(
            lambda v, n, b=int(beta), g=int(gamma): (v + b * v + g) / (n - 1), vs, rotated(vs, 1)
        )
    assert len(sources) == 1
    assert len(term(v[:0], v[:0], 1, 2)) == 0


def test_every_operator_on_every_layout(words):
    def function(a, b, c, s):
        return a - b * c, -c / a + 5 / b, s * a**-3 - 2**64, (1 - b) ** 5 * -3, a**0, a / 3, s

    (a, xs), (b, ys), (c, zs) = (random_column(words, t, 70) for t in (BF, VEF, ExtensionField))
    results = fuse(function)(a, b, c, VEF(P - 1, 2**64 - 1))
    expected = zip(*by_rows(function, xs, ys, zs, [Ext((P - 1, 2**64 - 1))] * 70), strict=True)
    assert [*map(column_of, results)] == [*map(list, expected)]
    assert [result.dtype for result in results] == [VEF, VEF, VEF, VEF, BF, BF, VEF]


def test_matrices_are_rows_of_values_and_results_go_into_chunks(words):
    (m, ms), (e, es) = random_matrix(words, BF, 3, 20), random_matrix(words, ExtensionField, 2, 20)
    target = random_matrix(words, ExtensionField, 3, 30)[0]
    before, chunk = target.to_numpy(), DeviceMatrixChunk(target.slice(), 30, 7, 20)

    @fuse
    def function(m, e, listed):
        return m.rotate(-23) * e[1] - listed, Row([m[-1], *(1 / e[:1])])

    pair = DeviceMatrix(DeviceAllocation.alloc(VEF, 40), 20)
    function(m, e, [4, m[0], ExtensionField(0, 1)], out=(chunk, pair))
    listed = [[4] * 20, ms[0], [(0, 1)] * 20]
    assert columns_of(chunk) == [
        by_rows(lambda a, b, c: a * b - c, rotated(column, -23), es[1], addend)
        for column, addend in zip(ms, listed, strict=True)
    ]
    assert columns_of(pair) == [ms[2], [1 / x for x in es[0]]]
    outside = [*range(7), *range(27, 30)]
    assert np.array_equal(target.to_numpy()[:, outside], before[:, outside])


def test_what_no_row_affects_is_computed_once(words):
    @fuse
    def function(m, alpha, weights):
        return weighted_sum(alpha, m, first=2) / (alpha - weights[0]) + weights[1] ** 2

    m, ms = random_matrix(words, BF, 3, 33)
    (alpha, (a,)), (weights, ((u,), (w,))) = (
        random_column(words, VEF, 1),
        random_matrix(words, BF, 2, 1),
    )
    expected = by_rows(lambda x, y, z: (x + a * y + a * a * z) * a * a / (a - u) + w * w, *ms)
    assert column_of(function(m, alpha, weights)) == expected
    _, prologue, main = function.source.split("__global__")
    assert ("invert" in prologue, "invert" in main) == (True, False)
    on_host = ExtensionField(*a.coeffs), [u.coeffs[0], w.coeffs[0]]
    assert column_of(function(m, *on_host)) == expected
    assert (launches(function), "invert" in function.source) == (1, False)


def test_equal_subexpressions_and_divisions_are_shared(words):
    fused = fuse(lambda a, b: ((a * b + 1) / (a + b), (b * a + 1) / a + 2 / (b + a)))
    (a, xs), (b, ys) = (random_column(words, BF, 300) for _ in range(2))
    _, second = fused(a, b)
    assert column_of(second) == by_rows(lambda a, b: (b * a + 1) / a + 2 / (b + a), xs, ys)
    assert fused.source.count("invert_in_block") == 1
    assert fused.source.count("inverses[2 * i + ") == 4  # each of two is written, and read


def test_a_long_sum_is_a_loop_that_is_reduced_once(words):
    def function(m, e, alpha, x):
        weights = powers(alpha, 1)
        pairs = (next(weights) * (m[2 * i] * m[2 * i + 1] - x) for i in range(40))
        return sum(pairs) - sum(next(weights) * value for value in e[::-1])

    (m, ms), (e, es) = random_matrix(words, BF, 80, 5), random_matrix(words, VEF, 300, 5)
    x, xs = random_column(words, BF, 5)
    fused = fuse(lambda m, e, alpha, x: function(m, e, alpha, x * x))
    result = column_of(fused(m, e, ExtensionField(3, 4), x))
    for r in range(5):
        row, other = ([column[r] for column in matrix] for matrix in (ms, es))
        assert result[r] == function(row, other, Ext((3, 4)), xs[r] * xs[r])
    assert launches(fused) in (2, 3)  # 340 weights do not fit one kernel's parameters
    assert len(fused.source.splitlines()) < 200
    assert fused.source.count(".value") <= launches(fused)


def random_function(seed, steps):
    """A program that keeps many values live, divides in layers, and has long sums."""

    def function(*values):
        choose, values = random.Random(seed), [*values]
        operations = [operator.add, operator.sub, operator.mul] * 4 + [operator.truediv]
        constants = [0, 1, -1, 2, 7, 2**28, 2**32, P - 1]
        for _ in range(steps):
            a, b = choose.choice(values), choose.choice(values[-8:])
            kind = choose.random()
            if kind < 0.1:
                products = (choose.choice(values) * choose.choice(values) for _ in range(5))
                values.append(functools.reduce(choose.choice(operations[:2]), products))
            else:
                values.append(
                    choose.choice(operations)(a, choose.choice(constants) if kind < 0.3 else b)
                )
        return sum(values[::3]), values[-1], values[len(values) // 2]

    return function


@pytest.mark.parametrize(("seed", "steps"), [(1, 12), (2, 25), (3, 25), (4, 150)])
def test_random_functions_on_the_device_and_on_the_host(seed, steps, words):
    function, rows = random_function(seed, steps), 37
    arguments = [random_column(words, t, rows) for t in (BF, BF, BF, VEF)]
    on_device, (value,) = random_column(words, BF, 1)
    columns = [*(column for _, column in arguments), [value] * rows, [Ext((5, 6))] * rows]
    expected = [*map(list, zip(*by_rows(function, *columns), strict=True))]
    fused = fuse(function)
    results = fused(*(view for view, _ in arguments), on_device, ExtensionField(5, 6))
    assert [*map(column_of, results)] == expected
    assert steps < 100 or launches(fused) > 2
    arrays = [
        FieldArray.from_coefficients(*zip(*(x.coeffs for x in c), strict=True)) for c in columns
    ]
    assert [[*map(as_ext, result)] for result in fused(*arrays)] == expected


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no NVRTC")
def test_an_expression_that_would_not_fit_the_registers_does_not_spill(words):
    def function(row):
        squares = row * row.rotate(1)  # all 150 are needed again after their product
        return squares * functools.reduce(operator.mul, squares)

    (fused := fuse(function))(random_matrix(words, BF, 150, 3)[0])
    header = '#include "expr/fused.cuh"'
    for kernel in fused.source.split(header)[1:]:
        options = ["-Xptxas=--warn-on-spills", "-Xptxas=--warning-as-error"]
        module = Module.from_source(header + kernel, include_dirs=[ROOT], options=options)
        module.compile("sm_90")  # which raises if ptxas spills
    assert launches(fused) > 1


def test_unreduced_sums_do_not_overflow():
    def function(x, y):
        for _ in range(6):
            x, y = (x - y) * 2**28 - y * 3, -(y + y + x * (2**28 - 1))
        return x, y

    pairs = [(a, b) for a in (0, P - 1, 2**64 - 1) for b in (0, P, 2**64 - 1)]
    x, y = (to_device(np.array(column, np.uint64)) for column in zip(*pairs, strict=True))
    expected = zip(*(function(Ext(a), Ext(b)) for a, b in pairs), strict=True)
    assert [*map(column_of, fuse(function)(x, y))] == [*map(list, expected)]


def test_results_may_overlap_the_arguments(words):
    (a, xs), (b, ys) = (random_column(words, BF, 2000) for _ in range(2))
    swap = fuse(lambda a, b: (b, a))
    swap(a, b, out=(a, b))
    assert (column_of(a), column_of(b)) == (ys, xs)
    swap(a[1:], b[1:], out=(b[:-1], a[:-1]))
    assert (column_of(a)[:-1], column_of(b)[:-1]) == (ys[1:], xs[1:])
    xs = column_of(a)
    fuse(lambda a: a.rotate(-1))(a, out=a)
    assert column_of(a) == rotated(xs, -1)
    m, ms = random_matrix(words, BF, 70, 3)
    mirror = fuse(lambda m: m[::-1])
    assert (columns_of(mirror(m, out=m)), launches(mirror)) == (ms[::-1], 2)


def test_a_call_can_be_replayed_as_a_graph(words, stream):
    (v, _), out = random_column(words, BF, 9), DeviceAllocation.alloc(BF, 9)
    term(v, v, 3, 4)
    with CudaGraph.capture(stream) as graph:
        term(v, v, 3, 4, out=out, stream=stream)
    other, vs = random_column(words, BF, 9)
    memory_copy(v, other)
    graph.launch(stream)
    stream.synchronize()
    assert column_of(out) == by_rows(lambda v, n: (4 * v + 4) / (n - 1), vs, rotated(vs, 1))


def test_on_the_host():
    assert term(Rotations({0: 3, 1: 5}), 2, ExtensionField(1, 2), 7) == ExtensionField(3, 1)
    result = term(np.array([3, 5, 1], np.uint64), FieldArray([2, 0, 9]), 1, gamma=7)
    assert [*result] == [3, 0, BF(17) / 2]
    rows = fuse(lambda m, k: (m.rotate(1)[0] * m, k))
    assert rows(Rotations({0: [1, 2], 1: [10]}), -1) == ([10, 20], BF(P - 1))
    matrix, column = rows(FieldArray([[1, 2], [3, 4]]), 6)
    assert (matrix.coefficients[0].tolist(), [*column]) == ([[2, 2], [6, 4]], [6, 6])
    assert weighted_sum(2, [1, 1, 1], first=-1) == BF(7) / 2


def test_fused_functions_and_gates_are_inlined():
    inner, fma = fuse(lambda row: row * row), Gate.supported_types()[6]
    outer = fuse(lambda a, b: sum(inner([a, b])) + fma.evaluate([a, b, a, b], [], [2, 3])[0])
    assert outer(3, 4) == 25 + 24 + 9 - 4


SCALE = 2


def scaled(x):
    return x * SCALE


def test_a_captured_value_that_changes_is_seen(monkeypatch):
    class Air:
        offset = 0

        def __init__(self):
            self.weights = np.array([1], np.uint64)

        def terms(self, x):
            return scaled(x) * self.weights[0] + self.offset + alpha + listed[-1]

    air, alpha, listed, calls = Air(), 0, [0], iter(range(100))
    fused = fuse(lambda x: (air.terms(x), next(calls)))
    assert fused(5) == fused(5) == (10, 0)
    alpha = 100
    assert fused(5)[0] == 110
    listed.append(1000)
    assert fused(5)[0] == 1110
    air.weights[0] = 3
    assert fused(5)[0] == 1130
    air.offset = 1
    assert fused(5)[0] == 1131
    monkeypatch.setitem(globals(), "SCALE", 4)
    assert fused(5)[0] == 1161


def test_changes_behind_slots_properties_and_other_modules_are_seen():
    @dataclasses.dataclass(slots=True)
    class Base:
        hidden: int = 1
        shared = 10

        @property
        def weight(self):
            return self.hidden

    class Air(Base):
        pass

    other = types.ModuleType("of_a_user")
    exec("SHIFT = 100\ndef shifted(x): return x + SHIFT", vars(other))
    air, queue, shifted, calls = Air(), collections.deque([1000]), other.shifted, iter(range(9))
    fused = fuse(lambda x: (shifted(x) + air.weight + Air.shared + queue[-1], next(calls)))
    assert fused(0) == fused(0) == (1111, 0)
    air.hidden = 2
    assert fused(0)[0] == 1112
    Base.shared = 20
    assert fused(0)[0] == 1122
    other.SHIFT = 200
    assert fused(0)[0] == 1222
    queue.append(2000)
    assert fused(0)[0] == 2222


@pytest.mark.parametrize("make", [lambda: np.zeros(2**18, int), lambda: [BF(0)] * 2**18])
def test_a_change_in_a_large_captured_table_is_seen(make):
    table = make()
    fused = fuse(lambda x: x + table[-1])
    assert fused(1) == 1
    table[-1] = 5
    assert fused(1) == 6


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda v, m, k: v if v + k else 0, TypeError, "cannot branch on a value of v, k"),
        (lambda v, m, k: m[1] == 0, TypeError, "cannot branch on a value of m "),
        (lambda v, m, k: m[k], TypeError, "value of k or turn it into a number"),
        (lambda v, m, k: v**k, TypeError, "an exponent comes from k"),
        (lambda v, m, k: v.rotate(k), TypeError, "a rotation comes from k"),
        (lambda v, m, k: v + k.rotate(1), TypeError, "k is a scalar"),
        (lambda v, m, k: m[2], IndexError, "m has 2 columns, so it has no column 2"),
        (lambda v, m, k: v[0], TypeError, "v is one value in each row"),
        (lambda v, m, k: m + (1, 2, 3), ValueError, "m has 2 columns, and the list has 3"),  # noqa: RUF005
        (lambda v, m, k: v * 0.5, TypeError, "field values, not float"),
        (lambda v, m, k: None, TypeError, "returned None"),
        (lambda v, m, k: v ** (2**64), ValueError, "an exponent is"),
    ],
)
def test_what_a_function_cannot_do(function, error, message, words):
    with pytest.raises(error, match=message):
        fuse(function)(random_column(words, BF, 4)[0], random_matrix(words, BF, 2, 4)[0], 3)


def test_bad_arguments_are_named_and_nothing_is_written(words):
    v, out = random_column(words, BF, 4)[0], Fenced.blank(4, VEF)
    before, beta, both = out.read(), ExtensionField(1, 2), fuse(lambda v: (v, v))
    for call, error, message in [
        (
            lambda: term(v, v[:3], beta, 1, out=out.slice),
            ValueError,
            "sigma has 3 rows; it must have 4, as v",
        ),
        (lambda: term(v, v.transmute(u32)[:4], beta, 1), TypeError, "sigma holds u32"),
        (lambda: term(v, v, beta, 0.5), TypeError, "gamma must be a field value.*not float"),
        (lambda: term(v, v, beta, gamma=[1, None]), TypeError, r"gamma\[1\] must be"),
        (
            lambda: term(v, np.arange(4), beta, 1),
            TypeError,
            "sigma is on the host and v on the device",
        ),
        (lambda: term(v, v, 1, 1, out=out.slice), TypeError, "out holds VEF; .* must hold BF"),
        (lambda: term(v, v, beta, 1, out=v), TypeError, "out holds BF"),
        (
            lambda: term(v, v, beta, 1, out=DeviceVectorChunk(out.slice, 0, 3)),
            ValueError,
            "out has 3 rows",
        ),
        (lambda: term(v[:2], 1, 1, 1, out=DeviceMatrix(v, 2)), ValueError, "out has 2 columns"),
        (lambda: term(v, v, 1, 1, out=np.zeros(4)), TypeError, "out must be a DeviceSlice"),
        (lambda: term(v, DeviceSlice.empty(BF), 1, 1), ValueError, "sigma has 0 rows"),
        (lambda: both(v, out=v), ValueError, "out must be a tuple of 2"),
        (lambda: both(v, out=(v, v)), ValueError, r"out\[1\] overlaps out\[0\]"),
        (lambda: term(Rotations({0: 1}), 1, 1, 1), ValueError, "reads v at the rotation 1"),
        (lambda: term(3, 1, 1, 1), TypeError, "v is a scalar.*Rotations"),
        (lambda: fuse(lambda out: out), ValueError, "takes out= itself"),
        (lambda: fuse(abs).source, ValueError, "call it on the device first"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert np.array_equal(out.read(), before)


def test_a_value_cannot_leave_its_call_and_size_has_a_limit():
    kept = []
    leaky = fuse(lambda x: kept.append(x) or kept[0] + x)
    leaky(1)
    with pytest.raises(ValueError, match="kept from another call"):
        leaky(ExtensionField(1, 2))
    with pytest.raises(ValueError, match="at most 200,000 operations"):
        fuse(lambda x: sum(powers(x)))(1)
