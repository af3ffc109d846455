import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu import BF, Fr
from boojum_gpu.poseidon2 import BNDigestElements, BNHasher
from cudart_py import DeviceAllocation, DeviceSlice, u32
from tests import reference_bn254 as reference
from tests.reference import EDGE_WORDS
from tests.reference_bn254 import Q, from_words
from tests.support import CANARY, Fenced, canaries, to_device


def test_the_known_answer():
    answer = 0x2703255B1A9644E1F485DFC0D5B1DFC2A18226BE2633FC9F7F8141B009028038
    result = Fenced.blank(1, Fr)
    BNHasher.compute_node_hashes(DeviceAllocation.from_host(Fr, [0, 1]), result.slice)
    assert from_words(result.read()) == reference.layer_above([0, 1]) == [answer]


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("count", "cols", "log_rows"),
    [(2, 0, 0), (1, 1, 0), (5, 5, 0), (129, 6, 0), (3, 7, 0), (3, 3, 2), (2, 64, 0)],
)
def test_leaves(count, cols, log_rows, words, stream):
    matrix, results = words(cols, count, 1 << log_rows), Fenced.blank(count, Fr)
    BNHasher.compute_leaf_hashes(
        Fenced(matrix).slice, results.slice, log_rows, False, False, stream
    )
    messages = matrix.transpose(1, 0, 2).reshape(count, cols << log_rows).tolist()
    assert from_words(results.read()) == list(map(reference.digest, messages))


@given(st.lists(st.sampled_from(EDGE_WORDS), max_size=20), st.lists(st.integers(0, 3), max_size=2))
def test_hashing_in_several_calls_equals_one_call(message, cuts):
    values, result = DeviceAllocation.from_host(BF, message), Fenced.blank(1, Fr)
    bounds = [0, *sorted(6 * cut for cut in cuts if 6 * cut <= len(message)), len(message)]
    for i in range(len(bounds) - 1):
        is_last = i == len(bounds) - 2
        BNHasher.compute_leaf_hashes(
            values[bounds[i] : bounds[i + 1]], result.slice, 0, i > 0, not is_last
        )
        if not is_last:
            assert from_words(result.read()) == reference.absorb(message[: bounds[i + 1]])[2:]
    assert from_words(result.read()) == [reference.digest(message)]


@pytest.mark.sanitize
@pytest.mark.parametrize("max_cooperative", [0, 2048], ids=["a thread each", "a warp each"])
def test_nodes_of_edge_values(max_cooperative, tuned, rng):
    tuned(max_cooperative_nodes=max_cooperative)
    stored = [2**232 - 1, 2**253 - 1, Q - 1, 1]  # the words in memory are these
    children = [0, 0, Q - 1, Q - 1, 1, Q - 1, 2**253, 2**64, Q - 2, 5]
    children += [x * pow(2, -256, Q) % Q for x in stored]
    children += [int.from_bytes(rng.bytes(32), "little") % Q for _ in range(20)]
    results = Fenced.blank(len(children) // 2, Fr)
    BNHasher.compute_node_hashes(DeviceAllocation.from_host(Fr, children), results.slice)
    assert from_words(results.read()) == reference.layer_above(children)


@pytest.mark.sanitize
def test_a_tree_and_its_paths(words):
    matrix, tree, wanted = words(3, 16), Fenced.blank(32, Fr), [15, 4, 16]
    BNHasher.build_merkle_tree(to_device(matrix), tree.slice, 0, None, 5)
    layers = [list(map(reference.digest, matrix.T.tolist()))]
    while len(layers[-1]) > 1:
        layers.append(reference.layer_above(layers[-1]))
    assert from_words(tree.read()[:-1]) == [digest for layer in layers for digest in layer]
    assert (tree.read()[-1] == CANARY).all()
    nodes, paths = Fenced.blank(16, Fr), Fenced.blank(4 * 3, Fr)
    BNHasher.build_merkle_tree_nodes(tree.slice[:16], nodes.slice, 4)
    assert np.array_equal(nodes.read(), tree.read()[16:])
    BNHasher.gather_merkle_paths(
        DeviceAllocation.from_host(u32, wanted), tree.slice, paths.slice, 4
    )
    siblings = [layers[t][i >> t ^ 1] if i < 16 else 0 for t in range(4) for i in wanted]
    assert from_words(paths.read()) == siblings


def test_members_and_bad_input():
    assert (BNHasher.RATE, BNHasher.CAPACITY, BNHasher.CHUNKING) == (2, 1, 3)
    assert (BNHasher.DigestElementType, BNHasher.DigestElements) == (Fr, BNDigestElements)
    assert BNDigestElements(Fr(5)) == BNDigestElements([5]) != BNDigestElements.default()
    values, results = canaries(8), canaries(4)
    BNHasher.compute_node_hashes(DeviceSlice.empty(Fr), DeviceSlice.empty(Fr))
    with pytest.raises(ValueError, match="must be a multiple of 6"):
        BNHasher.compute_leaf_hashes(values, results.transmute(Fr), 0, False, True)
    with pytest.raises(TypeError, match="results holds BF; it must hold Fr"):
        BNHasher.compute_leaf_hashes(values, results, 0, False, False)
    with pytest.raises(TypeError, match="values holds BF; it must hold Fr"):
        BNHasher.compute_node_hashes(values, results.transmute(Fr))
    assert (results.to_numpy() == CANARY).all()
