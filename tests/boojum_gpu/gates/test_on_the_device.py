import dataclasses
import functools
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boojum_gpu import BF, VEF, DeviceMatrix, DeviceMatrixChunk, ExtensionField
from boojum_gpu.gates import (
    Gate,
    GateSum,
    evaluate_gate,
    evaluate_gates,
    find_gate_id_by_name,
    sum_gates,
)
from boojum_gpu.gates import GateEvaluationParams as Params
from cudart_py import CudaGraph, DeviceSlice
from tests.boojum_gpu.gates import reference
from tests.boojum_gpu.test_ops_simple import Chunk
from tests.reference import EDGE_WORDS, Ext, P
from tests.support import CANARY, canaries, to_device


def check(placed, columns, rows, challenges, words, offset=3, run=evaluate_gates):
    """``placed`` has each gate's params, shape and reference function."""
    inputs = [Chunk(BF, rows, count, words) for count in columns]
    alphas, quotient = words(2, challenges), Chunk(VEF, rows, challenges, words)
    wanted, values, start = quotient.values(), [chunk.values() for chunk in inputs], offset
    for params, shape, function in placed:
        for m, alpha in enumerate(alphas.T.tolist()):
            for r in range(rows):
                row = [[column[r] for column in kind] for kind in values]
                term = reference.contribution(params, shape, function, row, Ext(alpha), offset)
                wanted[m][r] = (Ext(wanted[m][r]) + term).coeffs
        offset += params.repetitions_count * Gate.supported_types()[params.id].terms
    args = *(chunk.view for chunk in inputs), to_device(alphas, VEF), quotient.view, start
    assert run([params for params, _, _ in placed], *args) == offset
    assert quotient.values() == wanted
    assert [chunk.values() for chunk in inputs] == values


def built_in(params):
    return params, reference.GATES[params.id][:3], reference.GATES[params.id][-1]


@pytest.mark.parametrize(
    "id",
    [
        pytest.param(id, marks=[pytest.mark.sanitize] * (id not in range(11, 15)))
        for id in range(28)
    ],
)
def test_each_gate_with_exactly_the_columns_that_it_reads(id, words, stream):
    v, w, c = reference.GATES[id][:3]
    repetitions = 2 if v > 20 else 11
    params = Params(id, 0b101, 3, repetitions, 2, 1, 1, v + 1, w, 2)
    last = repetitions - 1
    columns = 2 + last * (v + 1) + v, w and 1 + repetitions * w, 3 + (c and 1 + 2 * last + c)

    def run(all_params, *args):
        return evaluate_gate(*all_params, *args, stream)

    check([built_in(params)], columns, 5, 2, words, run=run)


@pytest.mark.parametrize("id", [7, 8, 9, 15, 22, 24])
def test_the_bounds_hold_for_the_extreme_words(id, rng):
    def extremes(*shape):
        return rng.choice(np.array([0, 2**64 - 1], np.uint64), shape, p=rng.permutation([0.1, 0.9]))

    for _ in range(4):
        check([built_in(Params(id, 0, 0, 1, *[0] * 6))], reference.GATES[id][:3], 9, 1, extremes)


@pytest.mark.parametrize(("rows", "challenges"), [(1, 1), (129, 1), (3, 40)])
@pytest.mark.parametrize("joined_from", [0, 2**16])
def test_a_circuit_with_any_rows_and_challenges(rows, challenges, joined_from, words, tuned):
    tuned(min_rows_to_join_gates=joined_from)
    circuit = [
        Params(4, 0b11, 2, 4, 0, 0, 0, 1, 0, 1),
        Params(19, 0, 0, 0, 99, 0, 0, 4, 0, 0),
        Params(6, 0b10, 2, 3, 0, 0, 0, 4, 0, 0),
        Params(27, 2**32 - 2, 32, 2, 1, 0, 0, 2, 1, 0),
        Params(0, 0, 0, 2, 11, 0, 0, 0, 0, 0),
    ]
    check(list(map(built_in, circuit)), (12, 2, 32), rows, challenges, words, offset=2**32 - 14)


@pytest.mark.sanitize
def test_more_small_gates_than_one_kernel_takes_and_a_large_one(words, tuned):
    tuned(min_rows_to_join_gates=0)
    ids = [0, 4, 6, 7, 15, 19, 19, 20, 21, 25, 26, 27, 2, 18, 5]
    circuit = [
        Params(id, i, 4, 1 if id == 15 else 1 + i % 9, 0, 0, 0, 1, 1, 0) for i, id in enumerate(ids)
    ]
    check(list(map(built_in, circuit)), (130, 9, 8), 37, 2, words)


def test_rows_whose_selector_is_zero_harm_no_others(rng, stream):
    def bits(*shape):
        return rng.integers(0, 2, shape, np.uint64) + np.uint64(P)

    def in_a_graph(*args):
        with CudaGraph.capture(stream) as graph:
            offset = evaluate_gates(*args, stream)
        graph.launch(stream)
        return offset

    check([built_in(Params(21, 1, 2, 1, *[0] * 6))], (5, 0, 2), 200, 3, bits, run=in_a_graph)


def check_own_gate(gate, function, words):
    shape = gate.variables, gate.witnesses, gate.constants
    params = Params(gate.id, 0, 0, 2, *[0] * 3, *shape)
    check([(params, shape, function)], [2 * count for count in shape], 20, 1, words)


def test_a_gate_from_outside(words):
    def terms(v, w, c):
        yield v[0] ** 5 - 3 * w[0] * c[0] + BF(P - 1)
        yield 2**63 - -v[1] * np.uint64(10)
        yield 7

    gate = Gate.register("mine */ #error", terms, variables=2, witnesses=1, constants=1)
    assert (gate.terms, gate.degree, find_gate_id_by_name("mine */ #error")) == (3, 5, gate.id)
    assert gate.id >= 28
    assert gate.evaluate([ExtensionField(0, 1), 1], [2], [1]) == [
        ExtensionField(P - 7, 49),
        2**63 + 10,
        7,
    ]
    check_own_gate(
        gate, lambda v, w, c: [v[0] ** 5 - 3 * w[0] * c[0] - 1, 2**63 + 10 * v[1], 7], words
    )

    again = Gate.register("mine */ #error", lambda v, w, c: [v[0].inverse() + v[0] ** 0], 1)
    assert (find_gate_id_by_name(gate.name), again.degree) == (again.id, None)
    assert Gate.supported_types()[gate.id] is gate
    check_own_gate(again, lambda v, w, c: [pow(v[0], P - 2, P) + 1], words)


FACTORS = st.sampled_from([0, 1, 3, 2**14, 2**28 - 1, 2**28, 2**28 + 1, P - 1])
STEPS = st.lists(
    st.tuples(st.sampled_from("+-*k"), st.integers(1, 4), FACTORS), min_size=20, max_size=60
)


@settings(max_examples=6)
@given(STEPS)
def test_any_program(steps):
    def program(v, w, c):
        values = list(v)
        for kind, back, k in steps:
            a, b = values[-1], values[-back]
            values.append({"+": a + b, "-": b - a, "*": a * b, "k": a * k - b}[kind])
            values[-1] = values[-1] % P if isinstance(values[-1], int) else values[-1]
        return values[-3:]

    rng = np.random.default_rng(0)
    check_own_gate(
        Gate.register("any", program, 4),
        program,
        lambda *s: rng.choice(np.array(EDGE_WORDS, "u8"), s),
    )


def test_a_chain_that_would_overflow_96_bits(words):
    def grow(v, w, c):
        return [functools.reduce(lambda x, _: v[1] - (x + x + x), range(70), v[0])]

    check_own_gate(Gate.register("grow", grow, 2), grow, words)


@pytest.mark.parametrize(
    ("error", "message", "function"),
    [
        (TypeError, "cannot branch", lambda v, w, c: [v[0] if v[1] else 0]),
        (TypeError, "cannot branch", lambda v, w, c: [v[0] if v[1] == 1 else 0]),
        (TypeError, "cannot branch", lambda v, w, c: [max(v)]),
        (TypeError, "cannot branch", lambda v, w, c: [v[v[0]]]),
        (TypeError, "an exponent comes from v", lambda v, w, c: [v[0] ** v[1]]),
        (TypeError, "not float", lambda v, w, c: [v[0] * 0.5]),
        (TypeError, "not str", lambda v, w, c: ["1); oops("]),
        (TypeError, "must return a list", lambda v, w, c: v[0]),
        (ValueError, "it has 2 variables, 0 witnesses", lambda v, w, c: [w[0]]),
        (ValueError, "sees only its own row", lambda v, w, c: [v[0].rotate(1)]),
        (ValueError, "at most 5000", lambda v, w, c: [sum(v * 3000)]),
        (TypeError, "must be callable", "v[0]"),
    ],
)
def test_a_bad_function_is_not_registered(error, message, function):
    with pytest.raises(error, match=message):
        Gate.register("bad", function, 2)
    assert find_gate_id_by_name("bad") is None


def test_empty_and_bad_input():
    with pytest.raises(ValueError, match="built-in gate"):
        Gate.register("boolean_constrait_evaluator", lambda v, w, c: [], 0)
    with pytest.raises(ValueError, match="selector_mask is -1"):
        Params(0, -1, *[0] * 8)
    data, empty, fma = canaries(64), DeviceSlice.empty(BF), Params(6, 0, 1, 2, 0, 0, 0, 4, 0, 0)
    good = {
        "variable_polys": DeviceMatrix(data[:32], 4),
        "witness_polys": empty,
        "constant_polys": DeviceMatrix(data[32:44], 4),
        "challenges": data[44:46].transmute(VEF),
        "quotient_polys": data[48:56].transmute(VEF),
        "challenges_power_offset": 0,
    }
    no_rows = DeviceSlice.empty(VEF)
    assert evaluate_gate(fma, empty, empty, empty, good["challenges"], no_rows, 5) == 7
    assert evaluate_gates([], **good) == 0
    for error, message, fields, changes in [
        (ValueError, "id is 9999, but the gates are", {"id": 9999}, {}),
        (ValueError, "selector_count is 33", {"selector_count": 33}, {}),
        (
            ValueError,
            "variable_polys has 8 columns, .* read 9",
            {"initial_variables_offset": 1},
            {},
        ),
        (ValueError, "constant_polys has 3 .* read 4", {"repetition_constants_offset": 1}, {}),
        (ValueError, "constant_polys has 3 .* read 4", {"id": 19, "selector_count": 4}, {}),
        (ValueError, "witness_polys has 0 columns", {"id": 27}, {}),
        (ValueError, "plus the number of terms", {}, {"challenges_power_offset": 2**32 - 4}),
        (ValueError, "witness_polys has 3 rows", {}, {"witness_polys": data[:3]}),
        (ValueError, "the stride 5", {}, {"witness_polys": DeviceMatrixChunk(data[:5], 5, 0, 4)}),
        (
            ValueError,
            "it must have 2, one for each",
            {},
            {"challenges": data[44:48].transmute(VEF)},
        ),
        (ValueError, "overlaps challenges", {}, {"challenges": data[48:50].transmute(VEF)}),
        (ValueError, "overlaps witness_polys", {}, {"witness_polys": data[52:56]}),
        (TypeError, "quotient_polys holds BF", {}, {"quotient_polys": data[48:52]}),
    ]:
        with pytest.raises(error, match=message):
            evaluate_gates([fma, dataclasses.replace(fma, **fields)], **good | changes)
    with pytest.raises(TypeError, match="params must be of type"):
        evaluate_gate((6, *[0] * 9), **good)
    assert (data.to_numpy() == CANARY).all()


@pytest.mark.sanitize
@pytest.mark.parametrize("joined_from", [0, 2**16])
def test_gates_are_summed_into_the_columns_that_they_name(joined_from, words, tuned):
    tuned(min_rows_to_join_gates=joined_from)
    rows, alpha = 37, Ext(words(2).tolist())
    inputs, sums = [Chunk(BF, rows, n, words) for n in (12, 2, 6)], Chunk(VEF, rows, 3, words)
    gates = [
        GateSum(Params(4, 0b11, 2, 4, 0, 0, 0, 1, 0, 1), 7, 2),
        GateSum(Params(6, 0, 0, 3, 0, 0, 2, 4, 0, 0), 0, 0),
        GateSum(Params(27, 1, 1, 2, 1, 0, 0, 2, 1, 0), 3, 0),
        GateSum(Params(0, 0, 0, 2, 11, 0, 0, 0, 0, 0), 9, 2),
    ]
    wanted, values = sums.values(), [chunk.values() for chunk in inputs]
    for (params, first, column), r in itertools.product(gates, range(rows)):
        row = [[cells[r] for cells in kind] for kind in values]
        term = reference.contribution(*built_in(params), row, alpha, first)
        wanted[column][r] = (Ext(wanted[column][r]) + term).coeffs
    weights = to_device(np.array([(alpha**i).coeffs for i in range(11)], "u8"), ExtensionField)
    arguments = *(chunk.view for chunk in inputs), weights, sums.view
    for wrong, message in ({"first_weight": 8}, "too few"), ({"column": 3}, "column"):
        with pytest.raises(ValueError, match=message):
            sum_gates([gates[1], gates[0]._replace(**wrong)], *arguments)
    sum_gates(gates, *arguments)
    assert sums.values() == wanted
