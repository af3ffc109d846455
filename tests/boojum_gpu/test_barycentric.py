import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu import BF, VEF, DeviceMatrix, DeviceMatrixMut
from boojum_gpu import barycentric as bc
from cudart_py import DeviceAllocation, DeviceSlice, u8
from tests import reference
from tests.boojum_gpu.arithmetic import EF
from tests.boojum_gpu.test_ops_simple import elements
from tests.reference import Ext, P, bit_reversed, root
from tests.support import CANARY, Fenced, canaries, dirty_scratch, to_device

STORED = {BF: BF, EF: VEF}
PRECOMPUTE = {BF: bc.PrecomputeAtBase, EF: bc.PrecomputeAtExt}
precomputes = pytest.mark.parametrize("kind", [BF, EF], ids=["BF", "EF"])
evals = pytest.mark.parametrize("impl", [bc.EvalBaseAtBase, bc.EvalBaseAtExt, bc.EvalExtAtExt])


def plain(value, kind):
    return Ext(value).coeffs if kind is EF else Ext(value).coeffs[0]


def precomputed(kind, x, coset, log_n, reverse, stream=None):
    factor, weights = Fenced.blank(1, kind), Fenced.blank(1 << log_n, STORED[kind])
    point = DeviceAllocation.from_host(kind, [x])[0]
    bc.precompute_lagrange_coeffs(
        PRECOMPUTE[kind], point, factor.slice[0], coset, weights.slice, reverse, stream
    )
    return factor.read().tolist()[0], weights


@precomputes
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("log_n", [0, 1, 5, 10, 11])
@pytest.mark.sanitize
def test_the_coefficients(kind, reverse, log_n, rng, stream):
    n, (x,), coset = 1 << log_n, rng.integers(0, 2**64, kind.host_shape(1), "u8").tolist(), P + 7
    factor, weights = precomputed(kind, x, coset, log_n, reverse, stream)
    common = (Ext(x) ** n - pow(coset, n, P)) * coset * pow(n * pow(coset, n, P), -1, P)
    powers = reference.times_powers([1] * n, root(log_n))
    wanted = [plain(common * w * (Ext(x) - coset * w).inverse(), kind) for w in powers]
    assert factor == plain(common, kind)
    assert elements(weights.read(), STORED[kind]) == (bit_reversed(wanted) if reverse else wanted)


@precomputes
@pytest.mark.parametrize(("log_n", "j"), [(0, 0), (4, 3), (11, 2047)])
def test_at_a_point_of_the_coset(kind, log_n, j):
    x = plain(7 * pow(root(log_n), j, P), kind)
    factor, weights = precomputed(kind, x, BF(7), log_n, True)
    wanted = [plain(int(i == reference.rev(j, log_n)), kind) for i in range(1 << log_n)]
    assert (factor, elements(weights.read(), STORED[kind])) == (plain(0, kind), wanted)


def evaluated(impl, array, weights, stream=None):
    cols, rows = len(array), array.shape[-1]
    matrix = DeviceMatrix(Fenced(array, STORED[impl.Y]).slice, rows)
    results = Fenced.blank(cols, impl.X)
    count, nbytes = bc.get_batch_eval_temp_storage_sizes(impl, matrix)
    partial = Fenced.blank(count, STORED[impl.X])
    scratch = DeviceMatrixMut(partial.slice, count // cols), dirty_scratch(nbytes)
    bc.batch_eval(impl, matrix, weights, *scratch, results.slice, stream)
    partial.read()
    return results.read().tolist()


def check_sums(impl, rows, cols, words, stream=None):
    y, x = STORED[impl.Y], STORED[impl.X]
    array, weights = words(cols, *y.host_shape(rows)), words(*x.host_shape(rows))
    factors = list(map(Ext, elements(weights, x)))
    wanted = [
        plain(sum(map(Ext.__mul__, factors, elements(column, y))), impl.X) for column in array
    ]
    assert evaluated(impl, array, Fenced(weights, x).slice, stream) == wanted


@evals
@pytest.mark.parametrize(("rows", "cols"), [(1, 1), (33, 9), (128, 2), (2047, 1), (4099, 3)])
@pytest.mark.sanitize
def test_weighted_sums(impl, rows, cols, words, stream):
    check_sums(impl, rows, cols, words, stream)


def test_more_columns_than_a_grid_has_rows(words):
    check_sums(bc.EvalBaseAtBase, 2, 70_000, words)


@evals
@given(log_n=st.integers(0, 7), reverse=st.booleans(), seed=st.integers(0, 99))
def test_values_on_a_coset_give_the_polynomial_anywhere(impl, log_n, reverse, seed):
    rng, parts = np.random.default_rng(seed), 2 if impl.Y is EF else 1
    polynomials = rng.integers(0, P, (parts, 1 << log_n), np.uint64).tolist()
    (x,) = rng.integers(0, P, impl.X.host_shape(1), np.uint64).tolist()
    values = [reference.ntt(part, log_extension=1) for part in polynomials]
    array = np.array([own if reverse else bit_reversed(own) for own in values], np.uint64)
    _, weights = precomputed(impl.X, x, 7, log_n, reverse)
    coefficients = zip(*polynomials, strict=True) if parts == 2 else polynomials[0]
    wanted = sum(Ext(x) ** i * c for i, c in enumerate(coefficients))
    assert evaluated(impl, array[None] if parts == 2 else array, weights.slice) == [
        plain(wanted, impl.X)
    ]


def test_any_scratch_will_do():
    values = to_device(np.array([2, 3], "u8"))
    weights = to_device(np.array([5, 7], "u8"))
    result = canaries(1)
    for scratch in (None, canaries(9), DeviceMatrix(canaries(9), 3)):
        bc.batch_eval(bc.EvalBaseAtBase, values, weights, scratch, None, result)
        assert result.to_numpy() == 31
    empty = DeviceSlice.empty(BF)
    bc.batch_eval(
        bc.EvalBaseAtBase, DeviceMatrix(empty, 2), weights, empty, DeviceSlice.empty(u8), empty
    )
    bc.batch_eval(bc.EvalBaseAtBase, empty, empty, None, None, result)
    assert result.to_numpy() == 0


def test_bad_input():
    data = canaries(32)
    ys, weights, partial, out = DeviceMatrix(data[:8], 4), data[8:12], data[12:14], data[14:16]
    base, at_base, x, factor = bc.EvalBaseAtBase, bc.PrecomputeAtBase, data[20], data[21]
    precompute = bc.precompute_lagrange_coeffs
    evaluate = bc.batch_eval
    for error, message, call in [
        (
            TypeError,
            "classes PrecomputeAtBase, Pre",
            lambda: precompute(base, x, factor, 7, weights, 0),
        ),
        (TypeError, "x holds BF", lambda: precompute(bc.PrecomputeAtExt, x, factor, 7, weights, 0)),
        (ValueError, "coset is 0", lambda: precompute(at_base, x, factor, P, weights, False)),
        (ValueError, "power of two", lambda: precompute(at_base, x, factor, 7, weights[1:], False)),
        (ValueError, "storage overlaps x", lambda: precompute(at_base, x, x, 7, weights, False)),
        (
            TypeError,
            "lagrange_coeffs holds BF",
            lambda: evaluate(bc.EvalBaseAtExt, ys, weights, None, None, out),
        ),
        (
            ValueError,
            "lagrange_coeffs has 3",
            lambda: evaluate(base, ys, weights[1:], None, None, out),
        ),
        (ValueError, "evals has 1", lambda: evaluate(base, ys, weights, None, None, out[0])),
        (
            ValueError,
            "partial_reduce has 1",
            lambda: evaluate(base, ys, weights, partial[0], None, out),
        ),
        (
            ValueError,
            "cub_reduce has 1",
            lambda: evaluate(base, ys, weights, None, dirty_scratch(1), out),
        ),
        (
            ValueError,
            "partial_reduce overlaps evals",
            lambda: evaluate(base, ys, weights, out, None, out),
        ),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert (data.to_numpy() == CANARY).all()
