"""Arrays of words in JSON have the very bytes that Python's lists give."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from boojum_gpu._formats.json_files import dump_json
from boojum_gpu.prover import Proof, Variant
from tools.fuzz_files import STORED

EDGES = [2**64 - 1, *(10**digits + step for digits in range(20) for step in (-1, 0, 1))]
WORDS = arrays(
    np.uint64,
    array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4),
    elements=st.sampled_from(EDGES) | st.integers(0, 2**64 - 1),
)
TEXTS = st.sampled_from(["", "\0", '"\0', "%s", "%", "é"])
VALUES = st.recursive(
    WORDS | TEXTS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner)
)


def plainly(value):
    return json.dumps(value, separators=(",", ":"), default=np.ndarray.tolist).encode()


@given(VALUES)
def test_any_value(value):
    assert dump_json(value) == plainly(value)


def test_long_and_strided_arrays(rng):
    words = rng.integers(0, 2**64, (7001, 3), np.uint64) >> rng.integers(0, 64, 3, np.uint64)
    value = [words, np.array(EDGES, np.uint64), words.T, words[::-2, 1]]
    assert dump_json(value) == plainly(value)


@pytest.mark.parametrize("name", ["plain", "lookups"])
def test_a_proofs_file_is_its_json(name):
    proof = Proof.load(STORED / name / "proof.json")
    assert proof.to_bytes(variant=Variant("100%", 0)) == plainly({"100%": proof.to_json()})
