"""No single change of a proof verifies, here or in Rust, and none raises an unexpected error."""

import dataclasses

import pytest

from boojum_gpu.air import FormatError, VerificationError
from boojum_gpu.fields import KoalaBear
from tests.boojum_gpu.air import examples
from tests.boojum_gpu.air.examples import FIBONACCI, HIDING, PLAIN, SCALED, WITH_LOOKUPS
from tests.boojum_gpu.prover.mutations import changed, places
from tests.plonky3 import rust
from tests.plonky3.airs import Case

P = PLAIN.field.ORDER
TRACE, PUBLIC = examples.fibonacci_trace(8)
CASES = {
    "uni": Case(PLAIN, [FIBONACCI], [TRACE], [PUBLIC], False),
    "uni-hiding": Case(HIDING, [SCALED], [examples.SCALED_TRACE % P], [[]], False),
    "batch": Case(PLAIN, WITH_LOOKUPS, examples.lookup_traces(), [[], []], True),
    "batch-hiding": Case(HIDING, WITH_LOOKUPS, examples.lookup_traces(), [[], []], True),
}
CHANGES = {
    int: [lambda x: x + 1, lambda x: x + P, lambda x: 2**64 - 1],
    list: [lambda x: x[:-1] if x else [0], lambda x: [*x, *(x[-1:] or [[]])], lambda x: None],
    dict: [lambda x: None],
    type(None): [lambda x: [], lambda x: 0],
}


def alterations(proof):
    """Change each member in every way. Of parts that differ only in indexes, the first and last."""
    kinds = {}
    for path, part in places(proof):
        names = tuple(key if isinstance(key, str) else None for key in path)
        kinds.setdefault((names, type(part)), []).append(path)
    for (_, kind), paths in kinds.items():
        for path in {paths[0]: 0, paths[-1]: 0}:
            yield from ((path, changed(proof, path, change)) for change in CHANGES[kind])


def accepts(case, proof):
    try:
        loaded = case.proof_type.from_json(proof)
    except FormatError:
        return False
    try:
        case.verify(loaded)
    except VerificationError:
        return False
    return True


@pytest.mark.parametrize("name", CASES)
def test_each_member(name):
    case = CASES[name]
    proof = case.prove().to_json()
    assert accepts(case, proof)
    altered = [*alterations(proof)]
    assert len(altered) > 200
    assert [path for path, each in altered if accepts(case, each)] == []


@pytest.mark.slow
@rust.needs(rust.STARK)
@pytest.mark.parametrize("name", CASES)
def test_rust_agrees(name):
    case = CASES[name]
    proofs = [((), proof := case.prove().to_json()), *alterations(proof)]
    verdicts = rust.ask(case, [each for _, each in proofs], case.key())["verdicts"]
    assert [path for (path, _), verdict in zip(proofs, verdicts, strict=True) if verdict] == [()]


@pytest.mark.slow
def test_each_byte_of_postcard():
    case = CASES["uni"]
    data = case.prove().to_bytes("postcard")
    for place in range(len(data)):
        altered = bytearray(data)
        altered[place] ^= 1 << place % 8
        with pytest.raises((FormatError, VerificationError)):
            case.verify(case.proof_type.from_bytes(bytes(altered)))


@pytest.mark.parametrize(
    "change",
    [
        {"field": KoalaBear},
        {"hiding": True},
        {"log_blowup": 2},
        {"num_queries": 3},
        {"cap_height": 1},
        {"max_log_arity": 2},
        {"log_final_poly_len": 5},
        {"query_proof_of_work_bits": 3},
    ],
    ids=str,
)
def test_another_configuration(change):
    case = CASES["uni"]
    with pytest.raises(VerificationError):
        case._replace(config=dataclasses.replace(PLAIN, **change)).verify(case.prove())


@pytest.mark.parametrize("public_values", [[22], [21 + P], [], [21, 0]])
def test_other_public_values(public_values):
    case = CASES["uni"]
    with pytest.raises(VerificationError):
        case._replace(public_values=[public_values]).verify(case.prove())
