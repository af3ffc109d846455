"""FRI and batched openings: honest proofs pass, and each kind of false one names its check."""

import copy
import dataclasses
import importlib.util

import numpy as np
import pytest

from boojum_gpu import BF, VEF, ExtensionField
from boojum_gpu.commitment import commit, commit_to_codeword, commit_to_coefficients
from boojum_gpu.expr import fuse
from boojum_gpu.fri import (
    Claim,
    Committed,
    FriConfig,
    VerificationError,
    prove_low_degree,
    prove_openings,
    queue_openings,
    verify_claims,
    verify_low_degree,
)
from boojum_gpu.hashes import POSEIDON, POSEIDON2, POSEIDON2_BN254, Transcript
from boojum_gpu.poly import Coefficients, Evaluations, Order, queue_evaluate
from cudart_py import upload_scratch
from tests.boojum_gpu.expr.columns import random_matrix
from tests.boojum_gpu.test_poly import as_ext, at
from tests.reference import P
from tests.support import CHECKOUT, run_python

CONFIG = FriConfig(lde_factor=4, cap_size=2, num_queries=12)
Z = ExtensionField(3, 2**40)
FIRST = fuse(lambda x, rows, factor: rows[0][0] * factor)


def failed_check(call, *args):
    with pytest.raises(VerificationError) as caught:
        call(*args)
    return caught.value.check


@pytest.mark.parametrize(
    ("config", "rows"),
    [
        (CONFIG, 32),
        (FriConfig(2, 1, 3, pow_bits=4), 2),
        (FriConfig(2, 8, 5, hasher=POSEIDON), 16),
        (FriConfig(2, 2, 2, hasher=POSEIDON2_BN254), 4),
    ],
)
def test_any_columns_at_any_points(config, rows, words, stream):
    (base, bases), (ext, exts) = (
        random_matrix(words, BF, 3, rows),
        random_matrix(words, VEF, 2, rows),
    )
    sizes, hasher = (config.lde_factor, config.cap_size), config.hasher
    lde = Coefficients(ext).lde(config.lde_factor, stream).reorder(Order.NATURAL, stream)
    commitments = [
        commit_to_coefficients(base, *sizes, stream, hasher=hasher),
        commit_to_codeword(lde, config.cap_size, stream=stream, hasher=hasher),
    ]
    known = bases[1][0].coeffs[0]
    claims = [Claim(Z, 1), Claim(Z, 0, [2, 0]), Claim(-1, 0), Claim(0, 0, [1], [known])]
    proof = prove_openings(config, Transcript.on_device(stream), commitments, claims, stream)
    committed = [Committed(commitments[0].cap, 3), Committed(commitments[1].cap, 2, True)]
    values = verify_claims(config, Transcript(), rows, committed, claims, proof)
    assert [*map(as_ext, values)] == [
        [at(column, (3, 2**40)) for column in exts],
        [at(bases[i], (3, 2**40)) for i in (2, 0)],
        [at(column, -1) for column in bases],
        [known],
    ]


@pytest.fixture
def opened(words):
    """A commitment to one column, a proof for it, and the check of such a proof."""
    commitment = commit(words(1, 32), 4, 2)

    def check(proof, claims=(Claim(Z, 0),)):  # noqa: B008
        verify_claims(CONFIG, Transcript(), 32, [Committed(commitment.cap, 1)], claims, proof)

    return commitment, prove_openings(CONFIG, Transcript(), [commitment], [Claim(Z, 0)]), check


def test_a_false_value_fails_though_all_else_is_honest(opened):
    commitment, proof, check = opened
    claims = [Claim(Z, 0, values=[ExtensionField(*proof.values[0][0].tolist()) + 1])]
    false = prove_openings(CONFIG, Transcript(), [commitment], claims)
    assert failed_check(check, false, claims) == "final polynomial"


def test_honest_trees_over_wrong_codewords(opened):
    class FoldsWrongly(Transcript):
        def queue_challenges(self, count, stream=None):
            return upload_scratch(ExtensionField, [self.challenge() + 1], stream)

    commitment = opened[0]

    def check(proof, function=FIRST):
        verify_low_degree(
            CONFIG, Transcript(), 32, [Committed(commitment.cap, 1)], proof, function, 5
        )

    check(prove_low_degree(CONFIG, Transcript(), [commitment], FIRST, 5))
    assert (
        failed_check(check, prove_low_degree(CONFIG, Transcript(), [commitment], FIRST, 6))
        == "DEEP quotient"
    )
    assert (
        failed_check(check, prove_low_degree(CONFIG, FoldsWrongly(), [commitment], FIRST, 5))
        == "FRI folding"
    )
    too_high = fuse(lambda x, rows, factor: rows[0][0] * x)
    proof = prove_low_degree(CONFIG, Transcript(), [commitment], too_high, 5)
    assert failed_check(check, proof, too_high) == "final polynomial"
    rotating = fuse(lambda x, rows, factor: rows[0][0].rotate(1))
    with pytest.raises(ValueError, match="a query opens only one row"):
        prove_low_degree(CONFIG, Transcript(), [commitment], rotating, 5)
    with pytest.raises(ValueError, match="a query opens only one row"):
        check(proof, rotating)


def arrays_and_lists(value):
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from arrays_and_lists(getattr(value, field.name))
    elif isinstance(value, np.ndarray | list):
        yield value
        for item in value[:1] + value[1:][-1:] if isinstance(value, list) else []:
            yield from arrays_and_lists(item)


def test_every_part_of_a_proof_counts(opened):
    _, proof, check = opened
    check(proof)
    for number, part in enumerate(arrays_and_lists(proof)):
        for word in [None] if isinstance(part, list) else [1, P]:
            altered = copy.deepcopy(proof)
            target = [*arrays_and_lists(altered)][number]
            if word is None:
                target.pop()
            elif target.size:
                target.flat[-1] = word
            else:
                continue
            found = failed_check(check, altered)
            assert (found in ("sizes", "number of queries")) == (word != 1)
    with_nonce = dataclasses.replace(proof, fri=dataclasses.replace(proof.fri, nonce=1))
    assert failed_check(check, with_nonce) == "proof of work"


def test_bad_arguments(opened, words):
    commitment, trace = opened[0], words(1, 32)

    def prove(claims=(Claim(Z, 0),), commitments=(commitment,), config=CONFIG):  # noqa: B008
        prove_openings(config, Transcript(), commitments, claims)

    for call, message in [
        (lambda: prove([]), "claims is empty"),
        (lambda: prove([Claim(7, 0)]), "claim 0 lies in the LDE's domain"),
        (lambda: prove([Claim(Z, 1)]), "the commitment of claim 0 is 1"),
        (lambda: prove([Claim(Z, 0, [1])]), "a column of claim 0 is 1"),
        (lambda: prove([Claim(Z, 0, values=[1, 2])]), "2 values for 1 columns"),
        (lambda: prove([Claim(Z, 0, is_absorbed=True)]), "cannot have been absorbed"),
        (
            lambda: prove(commitments=[commitment, commit(trace, 2, 2)]),
            "commitment 1 has the domain",
        ),
        (lambda: prove(commitments=[commit(trace, 4, 4)]), "commitment 0 has the domain, cap size"),
        (lambda: prove(commitments=[commit(trace, 2, 2)]), "has the LDE factor 2"),
        (lambda: prove(commitments=[commit_to_codeword(trace, 2, 1)]), "several rows in a leaf"),
        (lambda: prove(config=FriConfig(4, 128)), "nothing to fold"),
        (lambda: FriConfig(num_queries=0), "num_queries is 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert (FriConfig(8, 1, 20, 10).security_level, FriConfig(8).security_level) == (70, 128)
    assert CONFIG.hasher is POSEIDON2


def test_the_example_proves_its_statement_and_no_other():
    path = CHECKOUT / "examples/stark.py"
    assert len(path.read_text("utf-8").splitlines()) <= 100
    assert run_python(path, 4).stdout.startswith("proved and verified: after 16 rows")
    specification = importlib.util.spec_from_file_location("stark", path)
    specification.loader.exec_module(stark := importlib.util.module_from_spec(specification))
    columns = [*map(list, stark.make_trace(16))]
    result = columns[0][-1]
    assert columns[0][1] == 1 * 1 * 2 + 3 + 1

    def check(columns, claimed):
        stark.verify(16, claimed, stark.prove(Evaluations(columns), claimed))

    check(columns, result)
    assert failed_check(check, columns, result + 1) == "constraints"
    assert failed_check(stark.verify, 16, result + 1, stark.prove(Evaluations(columns), result))
    for column, row in (3, 7), (7, 15):
        wrong = copy.deepcopy(columns)
        wrong[column][row] += 1
        assert failed_check(check, wrong, result) == "constraints"
    later = [column[1:] for column in stark.make_trace(17)]  # every step holds, but not the start
    assert failed_check(check, later, later[0][-1]) == "constraints"


def test_claims_on_the_device_are_proved_with_no_wait(words, stream, held):
    matrix, columns = random_matrix(words, BF, 3, 32)
    commitment = commit_to_coefficients(matrix, CONFIG.lde_factor, CONFIG.cap_size)

    def queue():
        transcript = Transcript.on_device(stream)
        z = transcript.queue_challenges(1, stream)
        values = queue_evaluate([(commitment.polynomials[1:], z)], stream)
        claims = [Claim(z, 0, [1, 2], values), Claim(z, 0, [0]), Claim(5, 0, [])]
        return queue_openings(CONFIG, transcript, [commitment], claims, stream)

    cap = commitment.cap
    queue()  # which loads the kernels
    with held(stream):
        queued = queue()
        assert not stream.query()
    verifier = Transcript()
    z = verifier.challenge()
    first, *rest = (ExtensionField(*at(column, [*map(int, z.coeffs)]).coeffs) for column in columns)
    claims = [Claim(z, 0, [1, 2], rest), Claim(z, 0, [0]), Claim(5, 0, [])]
    found = verify_claims(CONFIG, verifier, 32, [Committed(cap, 3)], claims, queued.wait(stream))
    assert found == [rest, [first], []]
