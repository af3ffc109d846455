import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from boojum_gpu import VEF, DeviceMatrix, DeviceMatrixChunk, ExtensionField
from boojum_gpu.commitment import (
    Opening,
    commit,
    commit_to_codeword,
    commit_to_coefficients,
    verify_openings,
)
from boojum_gpu.fields import FieldArray
from boojum_gpu.poly import Evaluations
from boojum_gpu.poseidon import Poseidon
from boojum_gpu.poseidon2 import BNHasher, GLHasher
from cudart_py import (
    CudaGraph,
    CudaMemPoolAttribute,
    CudaStream,
    CudaStreamCreateFlags,
    get_device_properties,
    get_scratch_mem_pool,
    memory_copy,
    u64,
)
from tests import reference
from tests.reference import P
from tests.support import raises_code, to_device


def reference_tree(trace, lde_factor, cap_size):
    rows = [
        *map(list, zip(*(reference.codeword(c, lde_factor) for c in trace.tolist()), strict=True))
    ]
    depth = (len(rows) // cap_size).bit_length() - 1
    return rows, reference.layers([reference.digest(row) for row in rows], depth + 1)


def test_the_reference_codeword_extends_the_column(words):
    coefficients = words(4).tolist()
    column = [reference.evaluate(coefficients, pow(reference.root(2), i, P)) for i in range(4)]
    points = [7 * pow(reference.root(4), reference.rev(t, 4), P) for t in range(16)]
    assert reference.codeword(column, 4) == [reference.evaluate(coefficients, x) for x in points]


@pytest.mark.sanitize
@pytest.mark.parametrize("min_transform", [1, 8, 2**16])
@pytest.mark.parametrize(
    ("cols", "rows", "lde_factor", "cap_size"),
    [(1, 1, 2, 1), (3, 1, 8, 8), (9, 16, 2, 4), (2, 4, 16, 2), (17, 8, 4, 32), (1, 64, 2, 1)],
)
def test_cap_and_openings(cols, rows, lde_factor, cap_size, min_transform, words, tuned):
    tuned(min_transform=min_transform)
    trace = words(cols, rows)
    leaves, tree = reference_tree(trace, lde_factor, cap_size)
    commitment = commit(trace, lde_factor, cap_size)
    assert commitment.codeword.to_numpy().T.tolist() == leaves
    assert commitment.cap.dtype == np.uint64
    assert commitment.cap.tolist() == tree[-1]
    indexes = [len(leaves) - 1, 0, 1, 0, len(leaves) // 2]
    openings = commitment.open(indexes)
    for index, opening in zip(indexes, openings, strict=True):
        assert opening.leaf_elements.tolist() == leaves[index]
        assert opening.proof.shape == (len(tree) - 1, 4)
        assert opening.proof.tolist() == [
            layer[index >> t ^ 1] for t, layer in enumerate(tree[:-1])
        ]
    shape = {"width": len(leaves[0]), "depth": len(tree) - 1}
    assert verify_openings(commitment.cap, np.array(indexes), openings, **shape) is True
    assert {"width": commitment.width, "depth": commitment.depth} == shape


def test_a_device_matrix_on_a_stream_is_left_unchanged(words, stream):
    trace = words(5, 16)
    matrix = DeviceMatrix(to_device(trace), 16)
    commitment = commit(matrix, 4, 2, stream)
    assert commitment.cap.tolist() == reference_tree(trace, 4, 2)[1][-1]
    assert verify_openings(commitment.cap, [63], commitment.open([63]), width=5, depth=5)
    assert np.array_equal(matrix.to_numpy(), trace)


@pytest.mark.parametrize("dtype", [VEF, ExtensionField])
def test_an_extension_column_is_committed_to_as_its_two_coefficients(dtype, words):
    halves = words(2, 2, 11)
    stored = halves if dtype is VEF else halves.swapaxes(1, 2)
    chunk = DeviceMatrixChunk(to_device(stored.ravel()).transmute(dtype), 11, 3, 8)
    trace = halves.reshape(4, 11)[:, 3:].copy()
    for make in (
        partial(commit, lde_factor=2, cap_size=2),
        partial(commit_to_coefficients, lde_factor=4, cap_size=1),
        partial(commit_to_codeword, cap_size=2, log_rows_per_leaf=1),
    ):
        made, expected = make(chunk), make(trace)
        assert made.evaluations.is_extension
        assert made.cap.tolist() == expected.cap.tolist()
        assert (
            made.open([1])[0].leaf_elements.tolist() == expected.open([1])[0].leaf_elements.tolist()
        )
    assert commit(trace, 2, 2).cap.tolist() == reference_tree(trace, 2, 2)[1][-1]


@pytest.mark.parametrize("hasher", [Poseidon, BNHasher])
def test_other_hashers(hasher, words):
    trace = words(7, 4)
    leaves = reference_tree(trace, 2, 1)[0]
    commitment = commit(trace, 2, 2, hasher=hasher)
    openings = commitment.open(range(8))
    assert [opening.leaf_elements.tolist() for opening in openings] == leaves
    check = partial(verify_openings, commitment.cap, range(8), width=7, depth=2)
    assert check(openings, hasher=commitment.hasher)
    assert not check(openings[::-1], hasher=hasher)
    assert not check(openings)


@pytest.mark.parametrize("make", [commit, commit_to_coefficients])
@pytest.mark.parametrize(
    ("cols", "is_extension", "hasher", "min_transform"),
    [
        (16, False, Poseidon, 1),
        (21, False, GLHasher, 64),
        (9, True, GLHasher, 1),
        (51, False, BNHasher, 1),
    ],
)
def test_an_array_in_groups(make, cols, is_extension, hasher, min_transform, words, tuned, stream):
    tuned(upload_group_bytes=1, min_transform=min_transform)
    trace = FieldArray.from_coefficients(*words(2, cols, 8)) if is_extension else words(cols, 8)
    make(trace * 3, 4, 2, hasher=hasher)  # the next call replays this one
    made = make(trace, 4, 2, stream, hasher=hasher)
    expected = make(Evaluations(trace).values, 4, 2, hasher=hasher)
    assert made.cap.tolist() == expected.cap.tolist()
    assert np.array_equal(made.codeword.to_numpy(), expected.codeword.to_numpy())
    assert made.evaluations.interpolate(stream).size == 8


def test_groups_follow_a_staged_upload(words, tuned):
    tuned(upload_group_bytes=2**19)
    trace, names = words(40, 2**13), []
    expected = commit(Evaluations(trace), 2, 1).cap
    stream = CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING)
    commitment = commit(trace, 2, 1, stream, on_stage=names.append)
    trace[:] = 0
    assert commitment.cap.tolist() == expected.tolist()
    assert names == ["upload", "interpolate", "extend", "leaves", "nodes"]


def test_a_commit_to_an_array_can_be_captured(words, tuned, stream):
    tuned(upload_group_bytes=1)
    trace = words(9, 8)
    with CudaGraph.capture(stream) as graph:
        commitment = commit(trace, 4, 2, stream)
    graph.launch(stream)
    assert commitment.cap.tolist() == reference_tree(trace, 4, 2)[1][-1]


def test_a_commit_can_be_replayed_as_a_graph(words, stream):
    data = to_device(words(3, 8))
    with CudaGraph.capture(stream) as graph:
        commitment = commit(DeviceMatrix(data, 8), 4, 2, stream)
    for trace in words(2, 3, 8):
        memory_copy(data, trace)
        graph.launch(stream)
        assert commitment.cap.tolist() == reference_tree(trace, 4, 2)[1][-1]


def test_memory_is_the_codeword_the_tree_and_one_trace(words):
    trace, pool = words(8, 2**12), get_scratch_mem_pool()
    before = pool.get_attribute(CudaMemPoolAttribute.AttrUsedMemCurrent)
    pool.set_attribute(CudaMemPoolAttribute.AttrUsedMemHigh, 0)
    commitment = commit(trace, 2, 16)
    peak = pool.get_attribute(CudaMemPoolAttribute.AttrUsedMemHigh) - before
    assert peak <= 3 * trace.nbytes + 64 * 2**13 + 4096  # and one call's table of shifts
    del commitment
    assert pool.get_attribute(CudaMemPoolAttribute.AttrUsedMemCurrent) <= before


def flipped(array, place):
    changed = array.copy()
    changed[place] ^= np.uint64(1)
    return changed


def test_any_change_fails_verification(words):
    commitment, indexes = commit(words(3, 8), 2, 2), [3, 12]
    cap, (first, second) = commitment.cap, commitment.open(indexes)
    check = partial(verify_openings, width=3, depth=3)
    assert check(cap, indexes, [first, second])
    for place in range(3):
        leaf = flipped(second.leaf_elements, place)
        assert check(cap, indexes, [first, replace(second, leaf_elements=leaf)]) is False
    for place in np.ndindex(first.proof.shape):
        proof = flipped(first.proof, place)
        assert not check(cap, indexes, [replace(first, proof=proof), second])
    for bit in range(4):
        assert not check(cap, [3 ^ 1 << bit, 12], [first, second])
    assert not check(flipped(cap, (1, 3)), indexes, [first, second])


def test_an_opening_of_another_shape_is_no_leaf(words):
    """Each would reach the cap: the hash marks neither a leaf's layer nor zeros at its end."""
    wide, narrow = commit(words(8, 16), 2, 1), commit(words(3, 16), 2, 1)
    (left, right), (short,) = wide.open([0, 1]), narrow.open([0])
    node = Opening(np.concatenate([right.proof[0], left.proof[0]]), left.proof[1:])
    assert verify_openings(wide.cap, [0, 0], [left, node], width=8, depth=5) is False
    padded = replace(short, leaf_elements=np.pad(short.leaf_elements, (0, 2)))
    assert verify_openings(narrow.cap, [0], [padded], width=3, depth=5) is False
    with pytest.raises(TypeError, match="'width' and 'depth'"):
        verify_openings(narrow.cap, [0], [short])


def test_no_openings(words):
    commitment = commit(words(1, 4), 2, 2)
    assert commitment.open([]) == []
    assert verify_openings(commitment.cap, [], [], width=1, depth=2)


ZEROS = np.zeros((2, 8), np.uint64)


@pytest.mark.parametrize(
    ("columns", "lde_factor", "cap_size", "error", "text"),
    [
        (np.zeros((2, 6), np.uint64), 2, 1, ValueError, "rows .* is 6; it must be a power of two"),
        (np.zeros((2, 0), np.uint64), 2, 1, ValueError, "rows .* is 0"),
        (np.zeros((0, 8), np.uint64), 2, 1, ValueError, "at least one column"),
        (np.zeros(8, np.uint64), 2, 1, ValueError, r"shape \(8,\)"),
        (ZEROS, 3, 1, ValueError, "lde_factor is 3; it must be a power of two"),
        (ZEROS, 1, 1, ValueError, "at least 2"),
        (ZEROS, -2, 1, ValueError, "lde_factor is -2"),
        (ZEROS, 2.0, 1, TypeError, "lde_factor must be an integer"),
        (ZEROS, 2**28, 1, ValueError, r"at most 2\^30"),
        (ZEROS, 2, 0, ValueError, "cap_size is 0"),
        (ZEROS, 2, 12, ValueError, "cap_size is 12; it must be a power of two"),
        (ZEROS, 2, 32, ValueError, "the tree has only 16 leaves"),
        (ZEROS.astype(float), 2, 1, TypeError, "float64; it must be uint64"),
        (ZEROS.astype(np.int64), 2, 1, TypeError, "int64; it must be uint64"),
        (ZEROS.astype(">u8"), 2, 1, TypeError, "must be uint64"),
        (np.repeat(ZEROS, 2, axis=1)[:, ::2], 2, 1, ValueError, "not contiguous"),
        (ZEROS.tolist(), 2, 1, TypeError, "not list"),
    ],
)
def test_bad_arguments(columns, lde_factor, cap_size, error, text):
    with pytest.raises(error, match=text):
        commit(columns, lde_factor, cap_size)


def test_bad_views():
    data = to_device(ZEROS)
    with pytest.raises(TypeError, match="holds u64"):
        commit(DeviceMatrix(data.transmute(u64), 8), 2, 1)


def test_a_trace_too_large_for_the_device():
    cols = get_device_properties(0).totalGlobalMem // 2**33 + 1
    with raises_code(2, "too large"):
        commit(np.zeros((cols, 8), np.uint64), 2**27, 1)


def test_bad_indexes_and_openings():
    commitment = commit(ZEROS, 2, 2)
    cap, (opening,) = commitment.cap, commitment.open([0])
    check = partial(verify_openings, width=2, depth=3)
    for index in (16, -1, 2**32):
        with pytest.raises(IndexError, match="out of range for 16 leaves"):
            commitment.open([0, index])
        with pytest.raises(IndexError, match="out of range for 16 leaves"):
            check(cap, [index], [opening])
    with pytest.raises(TypeError, match="must be an integer"):
        commitment.open([1.0])
    with pytest.raises(ValueError, match="2 indexes for 1 openings"):
        check(cap, [0, 1], [opening])
    with pytest.raises(ValueError, match=r"proof has the shape \(3, 2\)"):
        check(cap, [0], [replace(opening, proof=opening.proof[:, :2])])
    for call in lambda a: check(a, [0], [opening]), lambda a: commit(a, 2, 2):
        with pytest.raises(TypeError, match="has masked entries"):
            call(np.ma.masked_equal(cap, cap[0, 0]))
    with pytest.raises(ValueError, match="cap has the shape"):
        check(cap.ravel(), [0], [opening])
    with pytest.raises(TypeError, match="cap must be an array of uint64"):
        check(cap.astype(float), [0], [opening])
    with pytest.raises(TypeError, match="openings must be of type Opening"):
        check(cap, [0], [(opening.leaf_elements, opening.proof)])


@pytest.mark.parametrize(
    ("lde_factor", "key"),
    [
        (16, "first_coset_roots"),
        pytest.param(1024, "cap", marks=pytest.mark.gpu("four million leaves")),
    ],
)
def test_zksyncs_production_key(lde_factor, key, real_data):
    known = json.loads((real_data / "traces/compression_3_setup.expected.json").read_text())
    trace = np.load(real_data / "traces/compression_3_setup.npy")
    assert commit(trace, lde_factor, 16).cap.tolist() == known[key]


@pytest.mark.parametrize("name", ["compression_2", "compression_4", "scheduler_recursive"])
def test_openings_of_real_proofs_reach_their_caps(name, real_data):
    def load(suffix):
        content = json.loads((real_data / f"proofs/{name}{suffix}.json").read_text())
        return content.get("SchedulerCircuit", content)

    proof, key, known = load("_proof"), load("_vk"), load(".expected")
    queries, indexes = proof["queries_per_fri_repetition"], known["query_indexes"]
    fixed = key["fixed_parameters"]
    depth = (fixed["domain_size"] * fixed["fri_lde_factor"] // fixed["cap_size"]).bit_length() - 1
    caps = {oracle: proof[f"{oracle}_oracle_cap"] for oracle in ("witness", "stage_2", "quotient")}
    for oracle, cap in (caps | {"setup": key["setup_merkle_tree_cap"]}).items():
        openings = [Opening(**query[f"{oracle}_query"]) for query in queries]
        shape = {"width": known["leaf_sizes"][oracle], "depth": depth}
        assert verify_openings(cap, indexes, openings, **shape)
        assert not verify_openings(cap, [indexes[0] ^ 1, *indexes[1:]], openings, **shape)
    fri_caps = [proof["fri_base_oracle_cap"], *proof["fri_intermediate_oracles_caps"]]
    for number, (cap, step) in enumerate(zip(fri_caps, known["fri_schedule"], strict=True)):
        indexes = [index >> step for index in indexes]
        openings, depth = [Opening(**q["fri_queries"][number]) for q in queries], depth - step
        assert verify_openings(cap, indexes, openings, width=2 << step, depth=depth)


@pytest.mark.parametrize("min_transform", [1, 2**16])
@pytest.mark.parametrize(("cols", "rows", "lde_factor"), [(1, 1, 2), (3, 8, 2), (2, 4, 16)])
def test_committing_to_coefficients(cols, rows, lde_factor, min_transform, words, tuned, stream):
    tuned(min_transform=min_transform)
    coefficients = words(cols, rows)
    trace = np.array(
        [reference.bit_reversed(reference.ntt(c)) for c in coefficients.tolist()], "u8"
    )
    leaves, tree = reference_tree(trace, lde_factor, 2)
    for columns in coefficients, DeviceMatrix(to_device(coefficients), rows):
        commitment = commit_to_coefficients(columns, lde_factor, 2, stream)
        assert commitment.cap.tolist() == tree[-1]
        assert commitment.codeword.to_numpy().T.tolist() == leaves


@pytest.mark.parametrize(("log_rows_per_leaf", "cap_size"), [(0, 1), (2, 2), (3, 4)])
def test_committing_to_a_codeword(log_rows_per_leaf, cap_size, words):
    codeword, count = words(3, 32), 32 >> log_rows_per_leaf
    leaves = [part.ravel().tolist() for part in np.hsplit(codeword % reference.P, count)]
    commitment = commit_to_codeword(
        DeviceMatrix(to_device(codeword), 32), cap_size, log_rows_per_leaf
    )
    tree = reference.layers([*map(reference.digest, leaves)], (count // cap_size).bit_length())
    assert commitment.cap.tolist() == tree[-1]
    openings = commitment.open([count - 1, 1])
    assert [opening.leaf_elements.tolist() for opening in openings] == [leaves[-1], leaves[1]]
    shape = {"width": len(leaves[0]), "depth": len(tree) - 1}
    assert verify_openings(commitment.cap, [count - 1, 1], openings, **shape)
    with pytest.raises(ValueError, match="cap_size is"):
        commit_to_codeword(codeword, 2 * count, log_rows_per_leaf)
    with pytest.raises(ValueError, match="log_rows_per_leaf is 6"):
        commit_to_codeword(codeword, 1, 6)
