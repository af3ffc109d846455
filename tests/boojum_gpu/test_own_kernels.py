"""boojum.cuh and boojum_gpu.kernels, as a user's kernel sees them."""

import itertools
import string
import sys

import numpy as np
import pytest

from boojum_gpu import BF, VEF, DeviceMatrix, DeviceMatrixChunk, DeviceVectorChunk, ExtensionField
from boojum_gpu.kernels import blocks_for, from_source
from cudart_py import (
    CompileError,
    DeviceAllocation,
    Module,
    device_synchronize,
    u32,
    u64,
    upload_scratch,
)
from kernels_cu import ROOT
from tests.reference import EDGE_WORDS, Ext, P
from tests.support import CANARY, canaries, run_script, to_device

EF = ExtensionField

# a and b are base values, and x and y extension values. Each line is both C++ and Python.
FORMULAS = [
    *(f"{m} {op} {n}" for op in "+-*/" for m, n in ("ab", "xy", "ax", "xa")),
    *(f"{m} {op} {n}" for op in "+-*/" for m, n in (("a", -3), (-3, "a"), ("x", 5), (-5, "x"))),
    *("-a", "-x", "inverse(a)", "inverse(x)", "canonical(a * b)", "canonical(x * y)"),
    *("pow(a, 5)", "pow(a, -2)", "pow(x, 0)", "pow(x, -3)", "pow(x, 0xfffffffffffffffe)"),
    *("a + -0x7fffffffffffffff", "a * 0xffffffffffffffff", "x * (a == b)", "a - (a != 0)"),
    *("x == y", "x != y", "x == a", "a == -1", "-1 != x"),
]
STORES = "\n".join(f"out[{i} * in.rows] = {formula};" for i, formula in enumerate(FORMULAS))
ARITHMETIC = """
__global__ void evaluate(Matrix<const BF> in, EF* out) {
  const u64 row = thread_number();
  if (row >= in.rows) return;
  const BF a = in(row, 0), b = in(row, 1);
  const EF x = {a, in(row, 2)}, y = {b, in(row, 3)};
  out += row;
  STORES
}""".replace("STORES", STORES)


class Value(Ext):
    """Gives the reference the operators that it lacks."""

    def __truediv__(self, other):
        return self * Ext(other).inverse()

    def __rtruediv__(self, other):
        return self.inverse() * other

    def __rsub__(self, other):
        return self * -1 + other

    def __neg__(self):
        return self * -1


def test_the_operators_agree_with_integers_and_store_canonical_words(words):
    rows = [(a, b, c, c) for a, b in itertools.product(EDGE_WORDS, repeat=2) for c in (0, P + 1)]
    rows += words(20, 4).tolist()
    out = DeviceAllocation.alloc(EF, len(FORMULAS) * len(rows))
    matrix = DeviceMatrix(to_device(np.array(rows, np.uint64).T.ravel()), len(rows))
    from_source(ARITHMETIC, "evaluate").launch_1d(blocks_for(len(rows), 32), 32, None, matrix, out)
    results = out.to_numpy().reshape(len(FORMULAS), len(rows), 2).transpose(1, 0, 2).tolist()
    for (a, b, c, d), got in zip(rows, results, strict=True):
        names = {"a": Value(a), "b": Value(b), "x": Value([a, c]), "y": Value([b, d])}
        names |= {"inverse": Ext.inverse, "canonical": Ext}
        names["pow"] = lambda x, n: (x.inverse() if n < 0 else x) ** abs(n)
        wanted = [Ext(eval(formula, names)).coeffs for formula in FORMULAS]
        assert dict(zip(FORMULAS, got, strict=True)) == dict(zip(FORMULAS, wanted, strict=True))


UPDATE = """
#include "boojum.cuh"
template <class T>
__global__ void update(Matrix<const T> x, BF a, EF b, Matrix<T> y) {
  const u64 row = thread_number();
  for (u64 column = 0; row < y.rows && column < y.cols; column++) {
    const auto old = y(row, column);
    y(row, column) = x[row];
    y(row, column) *= a;
    y(row, column) += b.c1;
    y(row, column) -= old;
    y(row, column) /= -2;
  }
}"""


@pytest.mark.sanitize
@pytest.mark.parametrize(("dtype", "name"), [(BF, "BF"), (EF, "EF"), (VEF, "VEF")])
def test_chunks_of_every_layout(dtype, name, words, stream):
    def values(view):
        array = view.to_numpy(stream).reshape(-1, *dtype.host_shape(view.rows()))
        return (array.transpose(0, 2, 1) if dtype is VEF else array).tolist()

    update = from_source(UPDATE, f"update<{name}>")
    x = DeviceVectorChunk(to_device(words(*dtype.host_shape(9)), dtype), 4, 5)
    whole = DeviceMatrix(to_device(words(3, *dtype.host_shape(8)), dtype), 8)
    (source,), wanted = values(x), values(whole)
    for column in wanted:
        for row, value in enumerate(source, 2):
            pair = ((Ext(value) * -7 + 6 - column[row]) * pow(-2, -1, P)).coeffs
            column[row] = pair[0] if dtype is BF else pair
    update.launch_1d(1, 32, stream, x, -7, EF(5, 6), DeviceMatrixChunk(whole.slice(), 8, 2, 5))
    assert values(whole) == wanted
    update.launch_1d(1, 32, stream, x, 1, (0, 0), whole.slice()[:0])


def test_structs_shared_memory_and_macros_of_any_name():
    source = """
    struct Weights { EF w[2]; };
    __global__ void mix(u32 const* __restrict__ order, const Weights weights, Matrix<VEF> out,
                        unsigned long long* words) {
      __shared__ EF tile[2];
      EF sum = 0;
      sum += weights.w[order[threadIdx.x]] * P;
      tile[threadIdx.x] = sum;
      __syncthreads();
      out[threadIdx.x] = tile[1 - threadIdx.x];
      __syncthreads();
      out(threadIdx.x, 1) = out[1 - threadIdx.x];
      words[threadIdx.x] = (sum.c0 - 10).to_u64() + reverse_bits(1, 2);
    }"""
    weights = np.dtype([("w", np.uint64, (2, 2))])
    defines = dict.fromkeys(string.ascii_uppercase, 3)
    mix = from_source(source, "mix", types={"Weights": weights}, defines=defines)
    out, words = DeviceMatrix(DeviceAllocation.alloc(VEF, 4), 2), DeviceAllocation.alloc(u64, 2)
    mix.launch_1d(
        1, 2, None, DeviceAllocation.from_host(u32, [1, 0]), ([(1, 2), (4, 5)],), out, words
    )
    assert out.to_numpy().tolist() == [[[3, 12], [6, 15]], [[12, 3], [15, 6]]]
    assert words.to_numpy().tolist() == [2 + 2, P - 7 + 2]


def test_arguments_are_checked_before_the_launch():
    update, memory = from_source(UPDATE, "update<VEF>"), canaries(8)
    column = memory.transmute(VEF)
    for error, message, x, y in [
        (TypeError, "argument 0 .* holds BF; it must hold VEF", memory, column),
        (TypeError, "argument 3 .* holds ExtensionField", column, memory.transmute(EF)),
        (TypeError, "argument 3 .* must be a DeviceSlice or a view", column, None),
        (ValueError, "would pair the wrong words", column, "half"),
    ]:
        with pytest.raises(error, match=message):
            update.launch_1d(1, 32, None, x, 1, EF.ONE, column[:2] if y == "half" else y)
    assert (memory.to_numpy() == CANARY).all()


@pytest.mark.parametrize(
    ("error", "message", "source"),
    [
        (TypeError, "take a Matrix<VEF>", "__global__ void k(const VEF* x) {}"),
        (TypeError, "name 'Pair' in types", "__global__ void k(Matrix<const Pair> x) {}"),
        (LookupError, "no kernel k", "__global__ void other() {}"),
        (LookupError, "more than once", "__global__ void k(BF x) {} __global__ void k(EF x) {}"),
    ],
)
def test_signatures_that_cannot_be_checked(error, message, source):
    with pytest.raises(error, match=message):
        from_source(source, "k")


@pytest.mark.parametrize("defines", [{"A B": 1}, {"A": "1\n#error"}, {"A": "1 \\"}])
def test_a_define_is_one_line(defines):
    with pytest.raises(ValueError, match=r"identifier|one line"):
        from_source("__global__ void k() {}", "k", defines=defines)


@pytest.mark.parametrize(
    "statement",
    ["x[0] = 1", "y[0].c0 = 1", "z[0] = x[0]", "z[0] = z[0] * 0.5", "auto e = y[0]; e = x[0]"],
)
def test_a_store_that_would_be_lost_or_wrong_does_not_compile(statement):
    source = f"\n__global__ void k(Matrix<const VEF> x, Matrix<VEF> y, BF* z) {{ {statement}; }}"
    with pytest.raises(CompileError, match=r"source\.cu[(:]2"):
        from_source(source, "k").as_ptr()


@pytest.mark.host("only the host back end checks races and bounds")
def test_a_matrix_is_tracked_by_its_rows():
    run_script(
        """
        from boojum_gpu import VEF, DeviceMatrixChunk
        from boojum_gpu.kernels import from_source
        from tests.boojum_gpu.test_own_kernels import UPDATE

        update = from_source(UPDATE, "update<VEF>")
        x, y = (DeviceAllocation.from_host(VEF, np.ones((2, 2, 8), np.uint64)) for _ in "xy")
        first, second = CudaStream.create(), CudaStream.create()

        def launch(stream, read, written):
            chunks = DeviceMatrixChunk(x, 8, *read), DeviceMatrixChunk(y, 8, *written)
            update.launch_1d(1, 32, stream, chunks[0], 1, (1, 1), chunks[1])

        launch(first, (0, 8), (0, 4))
        launch(second, (0, 8), (4, 4))
        with raises(StreamRaceError):
            launch(second, (0, 8), (3, 2))
        launch(first, (0, 3), (0, 4))
        with raises_code(CudaErrorCode.ErrorAssert):
            first.synchronize()
        """,
        CUDART_PY_HOST_CHECK_RACES=1,
    )


def test_a_matrix_outlives_its_last_reference_until_the_kernel_has_run(stream):
    update, y = from_source(UPDATE, "update<BF>"), DeviceAllocation.from_host(BF, [0] * 64)
    for _ in range(3):
        x = upload_scratch(BF, [-2] * 64)
        device_synchronize()
        update.launch_1d(1, 64, stream, DeviceMatrix(x, 64), 1, EF.ZERO, y)
        del x
        upload_scratch(BF, [7] * 64)  # it would get the same memory
    assert y.to_numpy(stream).tolist() == [int(BF(7) / 4)] * 64
    y.free()
    with pytest.raises(ValueError, match="freed"):
        update.launch_1d(1, 64, stream, y, 1, EF.ZERO, y)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no NVRTC")
def test_the_header_compiles_for_a_gpu_without_warnings():
    module = Module.from_source(UPDATE + ARITHMETIC, include_dirs=[ROOT])
    for name in ("evaluate", "update<BF>", "update<EF>", "update<VEF>"):
        module.kernel(name)
    assert module.check("sm_90").log == ""
