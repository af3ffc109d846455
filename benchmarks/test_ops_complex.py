import numpy as np
import pytest

from benchmarks.support import ON_GPU, case, random_elements, row
from benchmarks.test_ops_simple import last_values
from boojum_gpu import BF, VEF, DeviceMatrix, ExtensionField
from boojum_gpu import barycentric as bc
from boojum_gpu import ops_complex as ops
from cudart_py import DeviceAllocation, u8, u32
from tests.boojum_gpu.ops_complex import prover_rows
from tests.boojum_gpu.ops_complex.test_powers import folded
from tests.reference import Ext, P, root

LOG_COUNT, LOG_ROWS = (24, 20) if ON_GPU else (12, 7)
COUNT, ROWS = 1 << LOG_COUNT, 1 << LOG_ROWS


@row("powers")
def test_powers_of_a_base(prepare, time_on_device):
    result, base = DeviceAllocation.alloc(VEF, COUNT), (0xDEADBEEF, 2**63)
    call = prepare(ops.get_powers_by_val, base, 0, False, result)
    assert last_values(result) == [Ext(base) ** i for i in range(COUNT - 100, COUNT)]
    time_on_device(call)


@row("powers-w")
def test_powers_of_w(prepare, time_on_device):
    result = DeviceAllocation.alloc(BF, COUNT)
    call = prepare(ops.get_powers_of_w, LOG_COUNT, 0, False, False, result)
    assert last_values(result) == [pow(root(LOG_COUNT), i, P) for i in range(-100, 0)]
    time_on_device(call)


@row("fold")
def test_fold(prepare, time_on_device):
    src, dst = random_elements(2 * COUNT, VEF), DeviceAllocation.alloc(VEF, COUNT)
    args = 12345, DeviceAllocation.from_host(ExtensionField, [(5, 2**63)]), 0, src, dst
    call = prepare(ops.fold, *args)
    assert last_values(dst)[50:] == folded(last_values(src), 12345, (5, 2**63), COUNT - 50)
    time_on_device(call)


@row("permutation")
def test_permutation(prepare, time_on_device):
    cells = 128 * ROWS
    variables = np.random.default_rng(0).integers(0, cells // 3, cells, np.uint32)
    scalars, result = random_elements(128), DeviceAllocation.alloc(BF, cells)
    scratch = DeviceAllocation.alloc(
        u8, ops.get_generate_permutation_matrix_temp_storage_bytes(cells)
    )
    args = scratch, DeviceAllocation.from_host(u32, variables), scalars, result
    call = prepare(ops.generate_permutation_matrix, *args)
    for variable in variables[:5]:
        cells = np.flatnonzero(variables == variable).tolist()
        labels = [int(scalars.to_numpy()[t // ROWS]) * pow(root(LOG_ROWS), t, P) % P for t in cells]
        assert [result[t].to_numpy()[0] for t in cells] == [labels[-1], *labels[:-1]]
    time_on_device(call)


@pytest.mark.parametrize(
    ("make_case", "counts"),
    [
        case("f-g-chunk", prover_rows.f_g_chunk, [8]),
        case("quotient-terms", prover_rows.quotient_terms, [128, 8]),
        case("lookup-subargs", prover_rows.lookup_subargs, [8, 3]),
        case("lookup-quotient", prover_rows.lookup_quotient, [8, 3]),
        case("deep", prover_rows.deep, [128, 0, 8, 128, 1, 15, 1, 8, 1, 4, 8]),
    ],
)
def test_rows(make_case, counts, prepare, time_on_device):
    rng = np.random.default_rng(0)
    make = prover_rows.Maker(ROWS, lambda *shape: rng.integers(0, P, shape, np.uint64), margin=32)
    function, args, formula = make_case(make, *counts)
    call = prepare(function, *prover_rows.arguments(args))
    prover_rows.check_rows(args, formula, [0, ROWS // 3, ROWS - 1], only_outputs=True)
    time_on_device(call)


@row("barycentric")
def test_barycentric(prepare, time_on_device):
    """The last column is x^3 on the subgroup."""
    values, weights = random_elements(128 * ROWS), DeviceAllocation.alloc(VEF, ROWS)
    ops.get_powers_by_val(pow(root(LOG_ROWS), 3, P), 0, False, values[-ROWS:])
    x, factor = DeviceAllocation.from_host(ExtensionField, [(5, 2**63), (0, 0)]).chunks(1)
    bc.precompute_lagrange_coeffs(bc.PrecomputeAtExt, x, factor, 1, weights, False)
    impl = bc.EvalBaseAtExt
    matrix = DeviceMatrix(values, ROWS)
    evals = DeviceAllocation.alloc(ExtensionField, 128)
    scratch = map(
        DeviceAllocation.alloc, (VEF, u8), bc.get_batch_eval_temp_storage_sizes(impl, matrix)
    )
    args = impl, matrix, weights, *scratch, evals
    call = prepare(bc.batch_eval, *args)
    assert evals.to_numpy()[-1].tolist() == (Ext((5, 2**63)) ** 3).coeffs
    time_on_device(call)
