import pytest

from benchmarks.support import ON_GPU, case, random_elements, row
from benchmarks.test_commitment import row_of
from benchmarks.test_startup import seconds
from boojum_gpu import BF, VEF, DeviceMatrix
from boojum_gpu.gates import GateEvaluationParams, evaluate_gate
from cudart_py import DeviceSlice
from tests.boojum_gpu.gates import reference
from tests.reference import Ext

ROWS = 2**20 if ON_GPU else 2**7
FIRST_USE = """
import time
from boojum_gpu import BF, VEF, DeviceMatrix
from boojum_gpu.gates import GateEvaluationParams, evaluate_gate
from cudart_py import DeviceAllocation
columns = DeviceMatrix(DeviceAllocation.from_host(BF, [1] * 130), 1)
challenge, quotient = (DeviceAllocation.from_host(VEF, [(1, 1)]) for _ in range(2))
start = time.perf_counter()
params = GateEvaluationParams(15, 0, 0, 1, 0, 0, 0, 0, 0, 0)
assert evaluate_gate(params, columns, columns, columns, challenge, quotient, 0) == 118
print(time.perf_counter() - start)
"""


@pytest.mark.parametrize(
    "params",
    [
        case("gate-fma", GateEvaluationParams(6, 0b010, 3, 32, 0, 0, 0, 4, 0, 0)),
        case("gate-poseidon2", GateEvaluationParams(15, 0b1, 1, 1, 0, 0, 0, 130, 0, 0)),
    ],
)
def test_gate(params, prepare, time_on_device, benchmark):
    variables, constants = random_elements(130 * ROWS), random_elements(8 * ROWS, seed=1)
    alpha, quotient = random_elements(1, VEF), random_elements(ROWS, VEF, seed=2)
    inputs = (
        DeviceMatrix(variables, ROWS),
        DeviceMatrix(DeviceSlice.empty(BF), ROWS),
        DeviceMatrix(constants, ROWS),
    )
    before = Ext(row_of(quotient.transmute(BF), ROWS, -1))
    call = prepare(evaluate_gate, params, *inputs, alpha, quotient, 5)
    *shape, _, function = reference.GATES[params.id]
    last_row = row_of(variables, ROWS, -1), [], row_of(constants, ROWS, -1)
    term = reference.contribution(
        params, shape, function, last_row, Ext(alpha.to_numpy().ravel().tolist()), 5
    )
    assert row_of(quotient.transmute(BF), ROWS, -1) == (before + term).coeffs
    columns = shape[0] * params.repetitions_count + params.selector_count + shape[2] + 4
    benchmark.extra_info["least_bytes"] = 8 * columns * ROWS
    time_on_device(call)


@row("first-gate")
def test_the_largest_gate_with_an_empty_cache(report_times, tmp_path):
    report_times([seconds(FIRST_USE, CUDART_PY_CACHE_DIR=tmp_path)])
