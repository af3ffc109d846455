import json

import pytest

from boojum_gpu.air import (
    Air,
    BatchProof,
    FormatError,
    PreprocessedKey,
    Proof,
    WitnessError,
    prove,
    prove_batch,
    setup_preprocessed,
)
from boojum_gpu.fields import BabyBear, KoalaBear
from tests.boojum_gpu.air.examples import (
    FIBONACCI,
    HIDING,
    PLAIN,
    SCALED,
    SCALED_TRACE,
    WITH_LOOKUPS,
    fibonacci_trace,
    lookup_traces,
)


@pytest.fixture(scope="module")
def proof():
    return prove(PLAIN, FIBONACCI, *fibonacci_trace(8))


@pytest.mark.parametrize("format", ["json", "postcard"])
def test_proofs_and_keys_come_back(proof, format, tmp_path):
    batch = prove_batch(HIDING, WITH_LOOKUPS, lookup_traces())
    key = setup_preprocessed(PLAIN, SCALED).key
    for kind, value in (Proof, proof), (BatchProof, batch), (PreprocessedKey, key):
        value.save(tmp_path / "file", format)
        assert kind.load(tmp_path / "file") == value == kind.from_json(value.to_json())
    with pytest.raises(FormatError, match=r"no Proof of Plonky3 0\.8\.0"):
        Proof.from_bytes(batch.to_bytes(format))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_editors_save_it(proof, encoding):
    def resaved(data):
        text = " " + json.dumps(json.loads(data), indent=1, sort_keys=True)
        return text.replace("\n", "\r\n").encode(encoding)

    assert Proof.from_bytes(resaved(proof.to_bytes())) == proof
    data = SCALED.to_bytes(BabyBear)
    assert Air.from_bytes(resaved(data)).to_bytes() == Air.from_bytes(data).to_bytes()


def test_every_truncation_and_any_further_byte_is_refused(proof):
    data = proof.to_bytes("postcard")
    for cut in *(data[:length] for length in range(len(data))), data + b"\0":
        with pytest.raises(FormatError):
            Proof.from_bytes(cut)


def test_a_count_that_the_file_cannot_hold_is_refused_at_once():
    with pytest.raises(FormatError, match="truncated"):
        Proof.from_bytes(b"\x80" * 8 + b"\x40")


def test_an_air_from_its_file_gives_the_same_proof_and_the_same_lines(tmp_path):
    SCALED.save(tmp_path / "air.json", BabyBear)
    loaded = Air.load(tmp_path / "air.json")
    assert (loaded.field, loaded.width, loaded.preprocessed_width) == (BabyBear, 2, 2)
    assert prove(PLAIN, loaded, SCALED_TRACE) == prove(PLAIN, SCALED, SCALED_TRACE)
    with pytest.raises(WitnessError, match=r"examples\.py, line"):
        prove(PLAIN, loaded, SCALED_TRACE + 1)
    with pytest.raises(TypeError, match="over BabyBear, so it cannot be used over KoalaBear"):
        loaded.to_bytes(KoalaBear)


def test_equal_subexpressions_of_a_file_are_merged():
    def powers(b):
        b.assert_zeros(b.local[0] ** 64 + k for k in range(1, 11))

    data = Air(powers, 1).to_bytes(BabyBear)
    assert data.count(b'"Mul"') == 60
    steps = Air.from_bytes(data)._description.program.steps
    assert sum(step.kind == "*" for step in steps) == 6


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        (b'"0.8.0"', b'"0.4.3"', r"'0\.4\.3', and this release proves for 0\.8\.0"),
        (b'"version":1', b'"version":2', "this release reads 1"),
        (b"boojum-gpu air", b"other", "not the file of an AIR"),
        (b":2013265921", b":2147483647", "BabyBear or KoalaBear"),
        (b'"index":1', b'"index":2', r"constraints\[0\].*index must be from 0 to 1"),
        (b'"x":0', b'"x":9', r"constraints\[0\].*x must be from 0"),
        (b'"offset":1', b'"offset":2', "at offset 0 or 1"),
        (b'"Sub"', b'"Div"', "must be a Leaf"),
        (b'"main_width":2', b'"main_width":99999999999', "main_width"),
        (b'"main_next_row_columns":[0,1]', b'"main_next_row_columns":[]', "reads the next row"),
    ],
)
def test_a_bad_air_file_is_refused_with_the_place(old, new, text):
    data = FIBONACCI.to_bytes(BabyBear)
    assert old in data
    with pytest.raises(FormatError, match=text):
        Air.from_bytes(data.replace(old, new, 1))
