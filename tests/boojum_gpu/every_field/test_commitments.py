import dataclasses
import json

import numpy as np
import pytest

from boojum_gpu.cli import main
from boojum_gpu.commitment import (
    commit,
    commit_lazily,
    commit_mixed,
    commit_to_coefficients,
    verify_mixed_openings,
    verify_openings,
)
from boojum_gpu.fields import FieldArray, Goldilocks
from boojum_gpu.hashes import as_hasher
from boojum_gpu.poly import Coefficients, Evaluations, LazyLde, Order
from tests import reference

pytestmark = pytest.mark.sanitize


def layers_over(matrices, hasher):
    """Build a tree from lists of columns. The hashers' tests hold their host side to integers."""
    layers, height = [], max(len(matrix[0]) for matrix in matrices)
    while height:
        columns = [column for matrix in matrices for column in matrix if len(column) == height]
        words = np.array(columns, hasher.field.numpy_dtype).reshape(-1, height).T
        (nodes,) = hasher.hash_leaves([words])
        if layers:
            parents = hasher.hash_nodes(layers[-1][::2], layers[-1][1::2])
            nodes = hasher.hash_nodes(parents, nodes) if columns else parents
        layers.append(nodes)
        height //= 2
    return layers


def codewords(array, factor, field):
    return [reference.codeword(column, factor, reference.of(field)) for column in array.tolist()]


def check(commitment, matrices, indexes):
    layers, tallest = (
        layers_over(matrices, commitment.hasher),
        commitment.cap_size << commitment.depth,
    )
    assert commitment.cap.tolist() == layers[commitment.depth].tolist()
    assert commitment.queue_cap().to_numpy().tolist() == commitment.cap.ravel().tolist()
    openings = commitment.open(indexes)
    for index, opening in zip(indexes, openings, strict=True):
        row = [column[index * len(column) // tallest] for m in matrices for column in m]
        path = [layers[k][index >> k ^ 1].tolist() for k in range(commitment.depth)]
        assert (opening.leaf_elements.tolist(), opening.proof.tolist()) == (row, path)
    return openings


def altered(opening, member, place):
    array = getattr(opening, member).copy()
    array.flat[place] ^= 1
    return dataclasses.replace(opening, **{member: array})


@pytest.mark.parametrize("by_rows", [False, True])
def test_commit(by_rows, field, words):
    array, indexes = words(16, 11).T if by_rows else words(11, 16), [0, 31, 13]
    commitment = commit(array, 2, 4, field=field)
    openings = check(commitment, [codewords(array, 2, field)], indexes)
    shape = {"width": 11, "depth": 3, "hasher": commitment.hasher}
    assert verify_openings(commitment.cap, indexes, openings, **shape)
    assert not verify_openings(commitment.cap, [0], [altered(openings[0], "proof", -1)], **shape)


@pytest.mark.parametrize("columns", [16, 19, 33])
def test_a_host_array_in_groups(columns, field, words, tuned):
    """The last group would be short of a block, which Plonky3's sponge cannot resume with."""
    array = words(columns, 16)
    whole = commit(array, 2, 1, field=field).cap.tolist()
    tuned(upload_group_bytes=1)
    for _ in "recorded", "replayed":
        assert commit(array, 2, 1, hasher=as_hasher(None, field)).cap.tolist() == whole


@pytest.mark.parametrize("queries_per_transform", [0, 20])
@pytest.mark.parametrize(("columns", "is_extension"), [(27, False), (13, True)])
def test_a_lazy_commitment(columns, is_extension, queries_per_transform, field, words, tuned):
    parts = words(field.Extension.DEGREE, columns, 16)
    array = FieldArray.from_coefficients(*parts, field=field)
    polynomials = Coefficients(array if is_extension else parts[0], field=field)
    wanted = commit_to_coefficients(polynomials, 4, 2).codeword.to_numpy().tolist()
    tuned(lde_block_rows=16, max_subtree_roots=8, queries_per_transform=queries_per_transform)
    lazy = commit_lazily(LazyLde(polynomials), 4, 2)
    check(lazy, [wanted], [63, 0, 22])
    roots = lazy.subtree_roots
    check(commit_lazily(LazyLde(polynomials), 4, 2, subtree_roots=roots), [wanted], [5])
    roots[0, -1] ^= 1
    with pytest.raises(ValueError, match="not that of these polynomials"):
        commit_lazily(LazyLde(polynomials), 4, 2, subtree_roots=roots).open([5])


@pytest.mark.parametrize("cap_size", [1, 4])
@pytest.mark.parametrize("min_transform", [1, 2**16])
def test_mixed_heights(cap_size, min_transform, field, words, tuned):
    tuned(min_transform=min_transform)
    arrays = [words(*shape) for shape in [(3, 8), (9, 32), (1, 2), (2, 32), (7, 8), (5, 16)]]
    ldes = [Evaluations(array, field=field).lde(2) for array in arrays]
    ldes[3] = ldes[3].reorder(Order.NATURAL)
    commitment, indexes = commit_mixed(ldes, cap_size), [0, 63, 37, 37]
    openings = check(commitment, [codewords(array, 2, field) for array in arrays], indexes)
    shapes = [(len(array), 2 * array.shape[1]) for array in arrays]
    assert commitment.shapes == shapes

    def verify(indexes, openings, shapes=shapes):
        options = {"shapes": shapes, "hasher": commitment.hasher}
        return verify_mixed_openings(commitment.cap, indexes, openings, **options)

    assert verify(indexes, openings)
    assert not verify([36], openings[2:3])
    assert not verify(indexes, openings, shapes[::-1])
    for place in 0, 3, 12, 13, 15, 22:  # the first word of each matrix
        assert not verify([0], [altered(openings[0], "leaf_elements", place)])


def test_mixed_extension_values(field, words):
    parts = words(field.Extension.DEGREE, 8)
    column = Evaluations(
        FieldArray.from_coefficients(*parts, field=field), order=Order.BIT_REVERSED
    )
    check(commit_mixed([column], 1), [(parts % field.ORDER).tolist()], [6])


def test_bad_input(field, words):
    short, tall = (Evaluations(words(2, rows), field=field) for rows in (2, 8))
    hasher, cap = as_hasher(None, field), commit_mixed([tall], 4).cap
    for call, error, message in (
        (
            lambda: commit_mixed([tall, short], 4),
            ValueError,
            r"codewords\[1\] has 2 rows.*not bind",
        ),
        (lambda: commit_mixed([], 1), ValueError, "codewords is empty"),
        (lambda: commit_mixed([tall[:0]], 1), ValueError, "number of columns"),
        (lambda: commit_mixed([words(2, 8)], 1), TypeError, r"codewords\[0\] must be"),
        (lambda: commit_mixed(tall, 1), TypeError, "must be a list"),
        (lambda: commit_mixed([tall], 3), ValueError, "cap_size is 3"),
        (lambda: commit(tall, 2**field.MAX_LOG_SIZE, 1), ValueError, f"over {field.NAME}"),
        (
            lambda: verify_mixed_openings(cap, [], [], shapes=[(2, 8), (2, 2)], hasher=hasher),
            ValueError,
            "not bind",
        ),
    ):
        with pytest.raises(error, match=message):
            call()
    if field is not Goldilocks:
        with pytest.raises(TypeError, match="field= must name"):
            commit(words(2, 8), 2, 1)


def test_the_command(field, words, tmp_path, capsys):
    array, path = words(3, 16), tmp_path / "trace.npy"
    command = ["commit", str(path), "--field", field.NAME.lower(), "--cap-size", "1", "--json"]
    np.save(path, array.astype(np.uint64))
    assert main(command) == 0
    (root,) = layers_over([codewords(array, 2, field)], as_hasher(None, field))[-1].tolist()
    assert json.loads(capsys.readouterr().out)["cap"] == [root]
    if field is not Goldilocks:
        np.save(path, np.full((3, 16), 2**32))
        assert main(command) == 2
        assert f"holds {2**32}; a {field.NAME} has 32 bits" in capsys.readouterr().err
