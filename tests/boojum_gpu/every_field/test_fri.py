import dataclasses

import numpy as np
import pytest

from boojum_gpu import fri
from boojum_gpu.commitment import commit, commit_lazily, commit_to_codeword
from boojum_gpu.fields import FieldArray, Goldilocks
from boojum_gpu.hashes import Transcript
from boojum_gpu.poly import Domain, Evaluations, LazyLde
from tests import reference
from tests.reference import Ext
from tests.support import CHECKOUT, to_device

ROWS = 32


def claims(transcript, caps, config):
    for cap in caps:
        transcript.absorb_cap(cap, config.hasher)
    z = transcript.challenge()
    return [fri.Claim(z, 0), fri.Claim(z, 1), fri.Claim(5, 0, [1])]


def prove_and_verifier(field, commitments, on_device=True):
    config = fri.FriConfig(lde_factor=2, cap_size=4, num_queries=12, pow_bits=3, field=field)
    caps = [commitment.cap for commitment in commitments]
    prover = (Transcript.on_device if on_device else Transcript)(field=field)
    proof = fri.prove_openings(config, prover, commitments, claims(prover, caps, config))
    trees = [fri.Committed(caps[0], 3), fri.Committed(caps[1], 2, is_extension=True)]

    def verify(proof):
        verifier = Transcript(field=field)
        wanted = claims(verifier, caps, config)
        return wanted[0].point, fri.verify_claims(config, verifier, ROWS, trees, wanted, proof)

    return proof, verify


@pytest.fixture
def traces(field, words):
    extension = FieldArray.from_coefficients(*words(field.Extension.DEGREE, 2, ROWS), field=field)
    return Evaluations(words(3, ROWS), field=field), Evaluations(extension)


def arrays_of(proof):
    openings = proof.fri.queries[-1].commitments + proof.fri.queries[-1].layers
    in_openings = (array for o in openings for array in (o.leaf_elements, o.proof) if array.size)
    return [*proof.values, *proof.fri.caps, *proof.fri.final_polynomial, *in_openings]


def test_openings(field, traces):
    proof, verify = prove_and_verifier(field, [commit(trace, 2, 4) for trace in traces])
    z, values = verify(proof)
    assert values == [
        [*traces[0].evaluate(z)],
        [*traces[1].evaluate(z)],
        [traces[0][1].evaluate(5)],
    ]

    lazy = [commit_lazily(LazyLde(trace), 2, 4) for trace in traces]
    again, _ = prove_and_verifier(field, lazy, on_device=False)
    assert [a.tolist() for a in arrays_of(again)] == [a.tolist() for a in arrays_of(proof)]


def test_every_changed_array_is_refused(field, traces):
    proof, verify = prove_and_verifier(field, [commit(trace, 2, 4) for trace in traces])
    for array in arrays_of(proof):
        word = int(array.flat[-1])
        alias = word + field.ORDER if field is not Goldilocks else field.ORDER
        for changed in word ^ 1, alias:
            array.flat[-1] = changed
            with pytest.raises(fri.VerificationError):
                verify(proof)
        array.flat[-1] = word
    for nonce in proof.fri.nonce + 1, proof.fri.nonce + field.ORDER, -1:
        with pytest.raises(fri.VerificationError):
            verify(dataclasses.replace(proof, fri=dataclasses.replace(proof.fri, nonce=nonce)))
    verify(proof)


def test_a_codeword_of_high_degree_is_refused(field, traces, words):
    noise = commit_to_codeword(words(3, 2 * ROWS), 4, field=field)
    proof, verify = prove_and_verifier(field, [noise, commit(traces[1], 2, 4)])
    with pytest.raises(fri.VerificationError, match="final polynomial"):
        verify(proof)


def test_the_security_level_ends_at_a_challenges_bits(field):
    config = fri.FriConfig(num_queries=200, field=field)
    assert config.security_level == (128 if field is Goldilocks else 123)
    assert config == fri.FriConfig(num_queries=200, hasher=config.hasher)


def test_the_example_runs_with_one_line_changed(field, capsys, monkeypatch):
    text, line = (CHECKOUT / "examples/stark.py").read_text(), "FIELD = fields.Goldilocks"
    assert text.count(line) == 1
    monkeypatch.setattr("sys.argv", ["stark.py", "4"])
    exec(text.replace(line, f"FIELD = fields.{field.NAME}"), {"__name__": "__main__"})
    row = [*range(1, 9)]
    for _ in range(15):
        row = [(row[i] ** 2 * row[i - 7] + row[i - 6] + i + 1) % field.ORDER for i in range(8)]
    assert (
        capsys.readouterr().out == f"proved and verified: after 16 rows, column 0 holds {row[0]}\n"
    )


def test_a_wide_matrix_at_several_points_has_the_deep_quotient_of_its_definition(field, words):
    """Its columns are summed only once."""
    f, degree, width = reference.of(field), field.Extension.DEGREE, 17
    x, columns = Domain(4, field.GENERATOR, field), words(width + 2, 4)
    wide, narrow = range(width), [width + 1, width]
    delta, *points = words(4, degree).tolist()
    opened = [(0, narrow), (0, wide), (1, wide), (2, narrow), (2, wide)]
    terms = [(point, column) for point, own in opened for column in own]
    values = words(len(terms), degree)

    claims = [fri.Claim(field.Extension(*points[point]), 0, own) for point, own in opened]
    on_device = (
        to_device(np.array(a, columns.dtype), field).transmute(field.Extension)
        for a in (values, delta)
    )
    matrix = Evaluations(columns, x, field=field)
    found = fri.DeepQuotient(claims).queue([matrix], matrix.points(), *on_device)
    for row, result in enumerate(found.values.to_numpy().T.tolist()):
        total, weight = Ext(0, f), Ext(1, f)
        for (point, column), value in zip(terms, values.tolist(), strict=True):
            divisor = Ext(int(x.point(row)), f) - Ext(points[point], f)
            total += (
                weight * (Ext(int(columns[column, row]), f) - Ext(value, f)) * divisor.inverse()
            )
            weight *= Ext(delta, f)
        assert Ext(result, f) == total
