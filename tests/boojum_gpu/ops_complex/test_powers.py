import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu import BF, VEF, DeviceMatrix, DeviceVectorChunk
from boojum_gpu import ops_complex as ops
from cudart_py import DeviceAllocation, DeviceSlice, u64
from tests import reference
from tests.boojum_gpu.arithmetic import EF
from tests.reference import Ext, P, rev, root
from tests.support import CANARY, Fenced, canaries, to_device

flags = pytest.mark.parametrize(("inverse", "reverse"), [(0, 0), (0, 1), (1, 0), (1, 1)])


def check_domain_powers(log_degree, offset, inverse, reverse, count, step=1):
    places = [(offset + i) % 2**log_degree for i in range(0, count, step)]
    exponents = [rev(j, log_degree) for j in places] if reverse else places
    for get, base in [
        (ops.get_powers_of_w, root(log_degree)),
        (ops.get_powers_of_g, pow(7, 2 ** (30 - log_degree), P)),
    ]:
        result, base = Fenced.blank(count), pow(base, -1 if inverse else 1, P)
        get(log_degree, offset, inverse, reverse, result.slice)
        assert result.read()[::step].tolist() == [pow(base, e, P) for e in exponents]


@flags
@pytest.mark.sanitize
def test_powers_of_w_and_g(inverse, reverse):
    for log_degree, offset, count in (0, 5, 3), (3, 6, 20), (11, 0, 2048), (30, 2**32 - 9, 1025):
        check_domain_powers(log_degree, offset, inverse, reverse, count)
    check_domain_powers(16, 1000, inverse, reverse, 2**16, step=7)


@flags
@pytest.mark.parametrize(
    "log_count", [21, pytest.param(24, marks=pytest.mark.gpu("slow on a CPU"))]
)
def test_long_threads(inverse, reverse, log_count):
    check_domain_powers(25, 77, inverse, reverse, 2**log_count + 3, step=4099)


@given(
    st.integers(0, 30), st.integers(0, 2**32 - 1), st.booleans(), st.booleans(), st.integers(0, 300)
)
def test_any_domain(log_degree, offset, inverse, reverse, count):
    check_domain_powers(log_degree, offset, inverse, reverse, count)


@pytest.mark.parametrize("base", [0, P + 1, 2**64 - 1, [0, P], [P + 3, 2**63]], ids=str)
@pytest.mark.parametrize(
    ("offset", "reverse"), [(0, False), (42, False), (2**32 - 1, True), (0, True)]
)
@pytest.mark.sanitize
def test_powers_of_a_base(base, offset, reverse, stream):
    dtype, count = BF if isinstance(base, int) else VEF, 1030
    places = [0, 1, 2, *range(255, 258), 1023, 1029]
    wanted = [(Ext(base) ** (offset + (rev(i, 32) if reverse else i))).coeffs for i in places]
    variables = [
        DeviceAllocation.from_host(t, [base])[0] for t in ([BF] if dtype is BF else [VEF, EF])
    ]
    for given_base in (base, *variables):
        result = Fenced.blank(count, dtype)
        get = ops.get_powers_by_val if given_base is base else ops.get_powers_by_ref
        get(given_base, offset, reverse, result.slice, stream)
        found = result.read()[..., places].T.tolist()
        assert found == (wanted if dtype is VEF else [c0 for c0, _ in wanted])


@pytest.mark.gpu("needs 32 GiB")
@pytest.mark.huge
def test_the_most_powers():
    result = DeviceAllocation.alloc(BF, 2**32)
    ops.get_powers_by_val(3, 2**32 - 1, False, result)
    assert result[-2:].to_numpy().tolist() == [pow(3, 2**33 - k, P) for k in (3, 2)]


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize(
    ("log_degree", "offset", "shift", "count"),
    [(0, 1, 1, 2), (12, 0, 42, 4096), (5, 1023, 3, 70), (30, 2**32 - 1, 2**32 - 1, 1500)],
)
@pytest.mark.sanitize
def test_omega_shift(log_degree, offset, inverse, shift, count, words, stream):
    values = words(count)
    src, dst = Fenced(values), Fenced.blank(count)
    ops.omega_shift(src.slice, log_degree, offset, inverse, shift, dst.slice, stream)
    ops.omega_shift_in_place(src.slice, log_degree, offset, inverse, shift, stream)
    base = pow(root(log_degree), -shift if inverse else shift, P)
    wanted = reference.times_powers(values.tolist(), base, pow(base, offset, P))
    assert dst.read().tolist() == src.read().tolist() == wanted


def folded(values, coset_inverse, challenge, root_offset):
    results = []
    for i, (a, b) in enumerate(zip(values[::2], values[1::2], strict=True)):
        twiddle = coset_inverse * pow(root(30), -rev((root_offset + i) % 2**29, 29), P)
        results.append((Ext(a) + b + (Ext(a) - b) * challenge * twiddle).coeffs)
    return results


@pytest.mark.parametrize(
    ("rows", "root_offset"), [(1, 0), (8, 5), (2048, 2**20), (256, 2**32 - 100)]
)
@pytest.mark.sanitize
def test_fold(rows, root_offset, words, stream):
    values, (challenge,) = words(2, 2 * rows + 3), words(1, 2).tolist()
    src = DeviceVectorChunk(Fenced(values, VEF).slice, 1, 2 * rows)
    dst, variable = Fenced.blank(rows + 2, VEF), DeviceAllocation.from_host(EF, [challenge])[0]
    ops.fold(BF(P + 9), variable, root_offset, src, DeviceVectorChunk(dst.slice, 2, rows), stream)
    wanted = folded(values.T.tolist()[1:-2], 9, challenge, root_offset)
    assert dst.read().T.tolist() == [[CANARY] * 2] * 2 + wanted


def test_folding_halves_a_polynomial_in_each_signature(words, stream):
    coefficients, challenge = words(16).tolist(), [3, 5]
    codeword = reference.ntt(coefficients, log_extension=1)
    src = to_device(np.array([codeword, [0] * 16], np.uint64), VEF)
    variable = to_device(np.array(challenge, np.uint64), EF)
    points = [49 * pow(root(3), rev(i, 3), P) for i in range(8)]
    parts = [[reference.evaluate(coefficients[k::2], y) for k in (0, 1)] for y in points]
    wanted = [((Ext(challenge) * odd + even) * 2).coeffs for even, odd in parts]
    start = (pow(7, -1, P), variable)
    for call in [
        lambda dst: ops.fold(*start, 0, src, dst),
        lambda dst: ops.fold(*start, src, dst),
        lambda dst: ops.fold(*start, src, dst, stream),
        lambda dst: ops.fold(*start, src, dst, stream=stream),
        lambda dst: ops.fold(*start, src, dst=dst, stream=stream),
        lambda dst: ops.fold(*start, src=src, dst=dst),
    ]:
        result = Fenced.blank(8, VEF)
        call(result.slice)
        assert result.read().T.tolist() == wanted


@pytest.mark.parametrize("name", ["compression_2", "compression_4", "scheduler_recursive"])
def test_fold_carries_real_proofs_from_layer_to_layer(name, real_data):
    proof = json.loads((real_data / f"proofs/{name}_proof.json").read_text())
    proof = proof.get("SchedulerCircuit", proof)
    known = json.loads((real_data / f"proofs/{name}.expected.json").read_text())
    for query, index in zip(
        proof["queries_per_fri_repetition"], known["query_indexes"], strict=True
    ):
        coset_inverse, value = BF(7).inverse(), None
        layers = zip(
            query["fri_queries"], known["fri_schedule"], known["fri_challenges"], strict=True
        )
        for layer, steps, challenge in layers:
            leaf = np.array(layer["leaf_elements"], np.uint64).reshape(2, -1)
            assert value in (None, leaf[:, index % 2**steps].tolist())
            values, power, index = to_device(leaf, VEF), EF(*challenge), index >> steps
            for left in reversed(range(steps)):
                src, values = values, DeviceAllocation.alloc(VEF, 1 << left)
                ops.fold(
                    coset_inverse,
                    DeviceAllocation.from_host(EF, [power]),
                    index << left,
                    src,
                    values,
                )
                coset_inverse, power = coset_inverse**2, power**2
            value = values.to_numpy().ravel().tolist()
        bits = (proof["proof_config"]["fri_lde_factor"] * known["final_length"]).bit_length() - 1
        y = int(coset_inverse.inverse()) * pow(root(bits), rev(index, bits), P)
        assert value == [reference.evaluate(part, y) for part in proof["final_fri_monomials"]]


def test_empty_and_bad_input():
    data, empty = canaries(32), DeviceSlice.empty(BF)
    a, b = data[:8], data[8:16].transmute(VEF)
    half, challenge = data[16:20].transmute(VEF), data[30:].transmute(EF)
    ops.get_powers_by_val(3, 0, False, empty)
    ops.omega_shift_in_place(empty, 4, 0, False, 1)
    ops.fold(1, challenge, 0, DeviceSlice.empty(VEF), DeviceSlice.empty(VEF))
    too_long, three = DeviceSlice.from_raw_parts(BF, 256, 2**32 + 1), data[16:22].transmute(VEF)
    for error, message, call in [
        (ValueError, "log_degree is 31", lambda: ops.get_powers_of_w(31, 0, False, False, a)),
        (ValueError, "offset is -1", lambda: ops.get_powers_of_g(3, -1, False, False, a)),
        (TypeError, "result holds u64", lambda: ops.get_powers_of_w(3, 0, 0, 0, a.transmute(u64))),
        (
            TypeError,
            "for u64, only BF",
            lambda: ops.get_powers_by_val(3, 0, False, a.transmute(u64)),
        ),
        (
            TypeError,
            "base must be an integer",
            lambda: ops.get_powers_by_val(EF(3, 1), 0, False, a),
        ),
        (ValueError, "length of result", lambda: ops.get_powers_by_val(3, 0, False, too_long)),
        (TypeError, "base holds BF", lambda: ops.get_powers_by_ref(a[0], 0, False, b)),
        (ValueError, "result overlaps base", lambda: ops.get_powers_by_ref(a[0], 0, False, a)),
        (ValueError, "dst has 7", lambda: ops.omega_shift(a, 3, 0, False, 1, data[9:16])),
        (ValueError, "dst overlaps src", lambda: ops.omega_shift(a, 3, 0, False, 1, data[1:9])),
        (ValueError, "src has 4 rows", lambda: ops.fold(1, challenge, 0, b, three)),
        (
            ValueError,
            "dst is 3",
            lambda: ops.fold(1, challenge, 0, data[:12].transmute(VEF), three),
        ),
        (ValueError, "overlaps src", lambda: ops.fold(1, challenge, b, DeviceVectorChunk(b, 0, 2))),
        (ValueError, "overlaps challenge", lambda: ops.fold(1, data[16:18].transmute(EF), b, half)),
        (TypeError, "challenge holds BF", lambda: ops.fold(1, a[0], 0, b, half)),
        (TypeError, "not DeviceMatrix", lambda: ops.fold(1, challenge, DeviceMatrix(b, 4), half)),
        (TypeError, "dst must be", lambda: ops.fold(1, challenge, b)),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert (data.to_numpy() == CANARY).all()
