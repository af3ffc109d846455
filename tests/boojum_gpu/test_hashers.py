"""Each hasher's host side, against Python integers and against its kernels."""

import copy
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from boojum_gpu import BF, Fr
from boojum_gpu._device import tuning
from boojum_gpu.device_structures import DeviceMatrix
from boojum_gpu.fields import BabyBear, KoalaBear
from boojum_gpu.hashes import (
    POSEIDON,
    POSEIDON2,
    POSEIDON2_BABYBEAR,
    POSEIDON2_BN254,
    POSEIDON2_KOALABEAR,
    as_hasher,
    gather_rows,
)
from boojum_gpu.poseidon import Poseidon, Poseidon2
from boojum_gpu.poseidon2 import BNHasher, GLHasher, GpuTreeHasher
from cudart_py import DeviceAllocation, u32
from tests import reference, reference_bn254, reference_plonky3
from tests.reference import P
from tests.support import CHECKOUT, Fenced, to_device


def four_words(number):
    return [number >> 64 * i & 2**64 - 1 for i in range(4)]


DIGEST = {
    POSEIDON2: reference.digest,
    POSEIDON: partial(reference.digest, permute=reference.poseidon),
    POSEIDON2_BN254: lambda words: four_words(reference_bn254.digest(words)),
    POSEIDON2_BABYBEAR: partial(reference_plonky3.digest, p=BabyBear.ORDER),
    POSEIDON2_KOALABEAR: partial(reference_plonky3.digest, p=KoalaBear.ORDER),
}
SMALL = [POSEIDON2_BABYBEAR, POSEIDON2_KOALABEAR]
each_hasher = pytest.mark.parametrize("hasher", DIGEST, ids=repr)
each_small_hasher = pytest.mark.parametrize("hasher", SMALL, ids=repr)


@pytest.fixture
def field(request):
    """Makes ``words`` give the messages of the test's hasher."""
    return request.getfixturevalue("hasher").field


def leaves_on_device(hasher, values, count, *args, stream=None):
    results = Fenced.blank(count * hasher.capacity, hasher.element, margin=4)
    hasher.leaves(values, results.slice, *args, stream=stream)
    return hasher.digests_from_device(results.read(), count)[0]


@each_hasher
def test_leaves_of_several_trees(hasher, field, words):
    shapes = [(5, 9), (2, 30), (0, 40), (3, 0), (7, 8), (1, 5), (4, 6), (1, 17)]
    trees, edges = [words(*shape) for shape in shapes], reference.of(field).edge_words
    trees.append(np.repeat(np.array(edges, field.numpy_dtype)[:, None], 12, axis=1))
    for leaves, digests in zip(trees, hasher.hash_leaves(trees), strict=True):
        assert digests.dtype == field.numpy_dtype
        assert digests.shape == (len(leaves), hasher.digest_words)
        assert digests.tolist() == [DIGEST[hasher](leaf) for leaf in leaves.tolist()]
    assert hasher.hash_leaves([]) == []
    assert hasher.hash_leaves([[[1, -1]]])[0].tolist() == [DIGEST[hasher]([1, field.ORDER - 1])]


@each_small_hasher
@pytest.mark.sanitize
@pytest.mark.parametrize("fp64", [False, True], ids=["integer quotients", "FP64 quotients"])
def test_both_forms_of_the_small_permutation(hasher, field, fp64, words, tuned, monkeypatch):
    monkeypatch.setattr(tuning, "_has_fast_fp64", lambda device: fp64)
    edges = np.array(reference.of(field).edge_words, np.uint32)
    for width in 3, 21:
        rows = np.vstack([np.repeat(edges[:, None], width, axis=1), words(2000, width)])
        found = leaves_on_device(hasher, Fenced(rows.T, field).slice, len(rows))
        assert found[:20].tolist() == [*map(DIGEST[hasher], rows[:20].tolist())]
        assert np.array_equal(found, *hasher.hash_leaves([rows]))

    pairs = np.vstack([np.repeat(edges[:, None], 16, axis=1), words(30, 16)]).reshape(-1, 2, 8)
    wanted = [reference_plonky3.compress(*pair, field.ORDER) for pair in pairs.tolist()]
    assert hasher.hash_nodes(pairs[:, 0], pairs[:, 1]).tolist() == wanted
    for limit in 0, len(pairs):
        tuned(max_cooperative_nodes=limit)
        parents = Fenced.blank(8 * len(pairs), field)
        hasher.nodes(Fenced(pairs.reshape(-1, 8).T, field).slice, parents.slice)
        assert parents.read().reshape(8, -1).T.tolist() == wanted


@each_hasher
@pytest.mark.sanitize
@pytest.mark.parametrize("log_rows", [0, 1, 4])
def test_several_matrices_are_one_message(hasher, field, log_rows, words, stream):
    count = 130 if log_rows == 0 and hasher is not POSEIDON2_BN254 else 3
    for widths in [], [0, 5], [3, 9, 0, 1, 20], [8, 8], [1] * 16, [1] * 17, [1, 2, 1] * 14:
        matrices = [words(width, count << log_rows) for width in widths]
        whole = np.vstack([words(0, count << log_rows), *matrices])
        leaves = whole.reshape(len(whole), count, 2**log_rows).swapaxes(0, 1).reshape(count, -1)
        values = [Fenced(matrix, field).slice for matrix in matrices]
        found = leaves_on_device(hasher, values, count, log_rows, stream=stream)
        assert np.array_equal(found, *hasher.hash_leaves([leaves]))


@each_small_hasher
def test_a_small_leaf_in_several_calls(hasher, field, words):
    columns, results = words(33, 5), Fenced.blank(40, field)
    values = DeviceMatrix(to_device(columns.ravel(), field), 5)
    hasher.leaves(values[:8].slice(), results.slice, 0, False, True)
    stored = [reference_plonky3.absorb(row, field.ORDER)[8:] for row in columns[:8].T.tolist()]
    for short in values[8:15], values[8:8]:
        with pytest.raises(ValueError, match=r"must have at least 8|values is empty"):
            hasher.leaves(short.slice(), results.slice, 0, True, False)
    assert results.read().reshape(8, 5).T.tolist() == stored
    hasher.leaves([values[8:11].slice(), values[11:24].slice()], results.slice, 0, True, True)
    hasher.leaves(values[24:].slice(), results.slice, 0, True, False)
    assert results.read().reshape(8, 5).T.tolist() == [*map(DIGEST[hasher], columns.T.tolist())]


@each_hasher
@pytest.mark.sanitize
def test_joining_two_lists(hasher, field, words, stream):
    count = 5 if hasher is POSEIDON2_BN254 else 131
    messages = words(2, count)
    left, right = (Fenced.blank(count * hasher.capacity, hasher.element, 4) for _ in range(2))
    for message, digests in zip(messages, (left, right), strict=True):
        hasher.leaves(to_device(message, field), digests.slice, stream=stream)
    hasher.join(left.slice, right.slice, stream)
    for error, message, others in [
        (ValueError, "digests overlaps others", left.slice),
        (ValueError, "as digests does", right.slice[hasher.capacity :]),
        (TypeError, "others holds u32", right.slice.transmute(u32)),
    ]:
        with pytest.raises(error, match=message):
            hasher.join(left.slice, others, stream)
    wanted = hasher.hash_nodes(*hasher.hash_leaves(messages[..., None]))
    assert np.array_equal(hasher.digests_from_device(left.read(), count), [wanted])


@each_small_hasher
def test_gathering_rows(hasher, field, words):
    values, result = words(3, 8), Fenced.blank(18, field)
    indexes = to_device(np.array([3, 9, 0], np.uint32), u32)
    matrix = DeviceMatrix(to_device(values.ravel(), field), 8)
    gather_rows(indexes, 1, matrix, DeviceMatrix(result.slice, 6))
    wanted = np.hstack([values[:, 6:], np.zeros((3, 2), np.uint32), values[:, :2]])
    assert np.array_equal(result.read().reshape(3, 6), wanted)
    with pytest.raises(TypeError, match=f"Goldilocks and {field.NAME} do not mix"):
        gather_rows(indexes, 1, matrix, DeviceMatrix(DeviceAllocation.alloc(BF, 18), 6))


def test_fields_do_not_mix():
    hasher, own = POSEIDON2_BABYBEAR, DeviceAllocation.alloc(BabyBear, 16)
    other = DeviceAllocation.alloc(KoalaBear, 16)
    for call in (
        lambda: hasher.leaves(other, own),
        lambda: hasher.leaves([own[:1], other], own[8:]),
        lambda: hasher.nodes(own, other[:8]),
        lambda: hasher.join(own, other),
        lambda: hasher.hash_leaves([[[KoalaBear(1)]]]),
        lambda: as_hasher(POSEIDON2_KOALABEAR, BabyBear),
    ):
        with pytest.raises(TypeError, match=r"KoalaBear.*BabyBear"):
            call()
    with pytest.raises(ValueError, match=r"values\[1\] has 3 elements; it must be whole columns"):
        hasher.leaves([other[:2].transmute(BabyBear), other[:3].transmute(BabyBear)], own)
    with pytest.raises(ValueError, match=r"results overlaps values\[1\]"):
        hasher.leaves([own[:1], own[8:9]], own[8:])


@each_hasher
def test_the_host_follows_the_device_up_a_tree(hasher, field, words, stream):
    depth = {POSEIDON2_BN254: 4, POSEIDON2_BABYBEAR: 9, POSEIDON2_KOALABEAR: 9}.get(hasher, 11)
    count, columns = 2**depth, words(11, 2**depth)
    tree = DeviceAllocation.alloc(hasher.element, 2 * count * hasher.capacity)
    hasher.tree(DeviceAllocation.from_host(field, columns.ravel()), tree, 0, stream, depth + 1)
    (layer,), start, layers = hasher.hash_leaves([columns.T]), 0, []
    for _ in range(depth + 1):
        stored = tree[start : (start := start + len(layer) * hasher.capacity)].to_numpy(stream)
        assert np.array_equal(hasher.digests_from_device(stored, len(layer)), [layer])
        assert hasher.is_canonical(layer)
        layers.append(layer)
        layer = hasher.hash_nodes(layer[:-1:2], layer[1::2])

    indexes = np.array([3, 0, count - 1], np.uint32)
    paths = DeviceAllocation.alloc(hasher.element, depth * 3 * hasher.capacity)
    hasher.gather_paths(DeviceAllocation.from_host(u32, indexes), tree, paths, depth, stream)
    siblings = [layers[level][indexes >> level ^ 1] for level in range(depth)]
    assert np.array_equal(hasher.digests_from_device(paths.to_numpy(stream), 3), siblings)


def test_digests_as_elements():
    top = four_words(Fr.ORDER - 1)
    assert [POSEIDON2.is_canonical([[0, 0, x, 0]]) for x in (P - 1, P)] == [True, False]
    assert POSEIDON2_BN254.is_canonical([[[P, P, P, 0], top]])
    assert not POSEIDON2_BN254.is_canonical([top, four_words(Fr.ORDER)])
    assert POSEIDON2_BABYBEAR.is_canonical([BabyBear.ORDER - 1] * 8)
    assert not POSEIDON2_BABYBEAR.is_canonical([*range(7), BabyBear.ORDER])
    assert POSEIDON2_KOALABEAR.to_elements([range(8), range(8, 16)]) == [*range(16)]
    assert POSEIDON.to_elements([[1, 2, 3, 4], [5, 6, 7, 8]]) == [1, 2, 3, 4, 5, 6, 7, 8]
    assert POSEIDON2_BN254.to_elements([[P, 2, 3, 2**32]]) == [1, 2**32 - 1, 2, 0, 3, 0, 0, 1]


def test_a_hasher_is_one_object_under_all_its_names():
    classes = [GLHasher, Poseidon2, Poseidon, BNHasher, POSEIDON]
    assert [*map(as_hasher, classes)] == [POSEIDON2, POSEIDON2, POSEIDON, POSEIDON2_BN254, POSEIDON]
    for hasher in DIGEST:
        assert pickle.loads(pickle.dumps(hasher)) is copy.deepcopy(hasher) is hasher
    assert [as_hasher(None, f) for f in (None, BF, BabyBear, KoalaBear)] == [POSEIDON2] * 2 + SMALL
    assert as_hasher(BNHasher, BF) is POSEIDON2_BN254
    for other in ("poseidon2", GpuTreeHasher):
        with pytest.raises(TypeError, match="hasher must be POSEIDON2"):
            as_hasher(other)
    with pytest.raises(TypeError, match="field must be one of"):
        as_hasher(None, Fr)


@each_hasher
def test_bad_arrays(hasher, field, words):
    size = hasher.digest_words
    with pytest.raises(ValueError, match=r"shape \(3,\); it must be \(n, width\)"):
        hasher.hash_leaves(words(2, 3))
    with pytest.raises(TypeError, match="holds float64"):
        hasher.hash_leaves([np.ones((1, 8))])
    with pytest.raises(ValueError, match=rf"\(2, {size}\) and \(1, {size}\)"):
        hasher.hash_nodes(words(2, size), words(1, size))
    with pytest.raises(ValueError, match=f"a digest is a row of {size} words"):
        hasher.is_canonical(words(size, 2))
    with pytest.raises(ValueError, match="12 words; it must be lists of 2 digests"):
        hasher.digests_from_device(words(12), 2)


def test_the_host_side_needs_no_back_end():
    program = """
from boojum_gpu.hashes import *
for hasher in (POSEIDON, POSEIDON2, POSEIDON2_BN254, POSEIDON2_BABYBEAR):
    Transcript(field=hasher.field).check_work(30, 0)
    hasher.hash_nodes(*hasher.hash_leaves([[[1, 2]] * 9] * 2))
print(Transcript().check_work(64, 0))
"""
    environment = {"CUDART_PY_BACKEND": "none of them"}
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, cwd=CHECKOUT, env=environment).strip() == b"False"
