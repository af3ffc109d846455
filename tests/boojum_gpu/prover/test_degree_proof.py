"""The degree proof alone, on columns that belong to no circuit."""

import numpy as np
import pytest

from boojum_gpu.commitment import commit_to_codeword
from boojum_gpu.fields import ExtensionField, FieldArray, horner
from boojum_gpu.fri import Committed, FriConfig, prove_low_degree, verify_low_degree
from boojum_gpu.hashes import Transcript
from boojum_gpu.prover import VerificationError, VerificationKey
from boojum_gpu.prover._protocol.layout import Layout
from boojum_gpu.prover._protocol.openings import degree_test
from tests import reference
from tests.reference import P

Z = ExtensionField(3, 2**40)


@pytest.fixture(params=[(2, 16), (4, 1), (8, 2)], ids=str)
def run(request, files, rng):
    """Proves and checks columns of degree n - 1, with ``addend(x, n)`` added to the given ones."""
    lde_factor, cap_size = request.param
    vk = VerificationKey.from_json(files[1])
    layout, config = Layout(vk, vk.gates), FriConfig(lde_factor, cap_size, 30)
    n, count = layout.rows, layout.oracles["stage_2"][0]
    omega = reference.root((n * lde_factor).bit_length() - 1)
    points = FieldArray(reference.bit_reversed(reference.times_powers([7] * n * lde_factor, omega)))
    polynomials = FieldArray.from_coefficients(*rng.integers(0, P, (2, count, n), np.uint64))

    def prove_and_check(addend=None, columns=(), error_at_z=0):
        def row(x):
            values = [horner(coefficients, x) for coefficients in polynomials]
            for number in columns:
                values[number] += addend(x, n)
            return FieldArray.stack(values)

        stage_2 = commit_to_codeword(row(points), cap_size)
        *_, a_0, a_1, b = row(Z)
        first = sum(layout.columns.values()) - layout.columns["quotient"] - layout.columns["tables"]
        at_z = [0] * (first - 3) + [a_0 + error_at_z, a_1, b]
        prover, verifier = Transcript(), Transcript()
        test = degree_test(layout, Z, at_z, prover.challenge())
        proof = prove_low_degree(config, prover, [stage_2], *test)
        test = degree_test(layout, Z, at_z, verifier.challenge())
        verify_low_degree(config, verifier, n, [Committed(stage_2.cap, count, True)], proof, *test)
        return len(proof.queries)

    return prove_and_check


def test_a_sum_of_degree_below_n_passes(run):
    assert run() == 30
    assert run(lambda x, n: x**n, columns=[-2, -1]) == 30  # only S itself matters


@pytest.mark.parametrize(
    "fault",
    [
        {"addend": lambda x, n: x**n, "columns": [-3]},
        {"addend": lambda x, n: x**n * ExtensionField(0, 1), "columns": [-1]},
        {"addend": lambda x, n: x.inverse(), "columns": [-2]},
        {"error_at_z": 1},
    ],
    ids=["A of degree n", "B of degree n", "a pole at 0", "another value at z"],
)
def test_any_other_sum_fails(fault, run):
    with pytest.raises(VerificationError, match="does not fold to its value"):
        run(**fault)
