"""``LazyLde`` and its commitments, against Python integers and against whole codewords."""

import numpy as np
import pytest

from boojum_gpu import BF, VEF, ExtensionField
from boojum_gpu._device import tuning
from boojum_gpu.commitment import commit_lazily, commit_to_coefficients, verify_openings
from boojum_gpu.expr import fuse
from boojum_gpu.fri import Claim, FriConfig, prove_low_degree, prove_openings
from boojum_gpu.hashes import POSEIDON2, POSEIDON2_BN254, Transcript
from boojum_gpu.poly import Coefficients, Domain, Evaluations, LazyLde, Order
from cudart_py import u32, upload_scratch
from tests.boojum_gpu.expr.columns import random_matrix
from tests.boojum_gpu.test_poly import as_ext, at

Z = ExtensionField(3, 2**40)


@pytest.fixture(autouse=True)
def small_blocks():
    with tuning.override(lde_block_rows=16, max_subtree_roots=4):
        yield


def columns_on(values, domain):
    assert values.domain == domain
    return [as_ext(column) for column in values.reorder(Order.NATURAL).to_host()]


@pytest.mark.parametrize("dtype", [BF, VEF, ExtensionField])
@pytest.mark.parametrize("place", ["device", "host", "kept"])
def test_values_anywhere(dtype, place, words, stream):
    matrix, columns = random_matrix(words, dtype, 3, 4)
    lazy, coset, larger = LazyLde(Coefficients(matrix), stream), Domain(4, 5), Domain(8, 7)
    if place == "host":
        lazy.offload(stream)
    if place == "kept":
        lazy.keep(coset, stream)
        assert lazy.on(coset) is lazy.on(coset)

    def expected(domain):
        return [[at(c, int(domain.point(i))) for i in range(domain.size)] for c in columns]

    with lazy.in_place_on(coset, stream) as values:
        stream.synchronize()
        assert columns_on(values, coset) == expected(coset)
    stream.synchronize()
    for domain in coset, larger:
        assert columns_on(lazy.on(domain), domain) == expected(domain)
    assert columns_on(lazy[1:].on(coset), coset) == expected(coset)[1:]
    assert as_ext(lazy.evaluate(Z)) == [at(column, (3, 2**40)) for column in columns]
    lazy.drop(coset)
    assert not lazy.kept
    with pytest.raises(ValueError, match="domain has 2 points; it needs at least 4"):
        lazy.on(Domain(2))


@pytest.mark.parametrize("overwrite", [False, True])
def test_evaluations_are_kept_or_overwritten(overwrite, words):
    trace = Evaluations(words(2, 8))
    expected = [*trace.evaluate(Z)]
    lazy = LazyLde(trace, overwrite=overwrite)
    assert [*lazy.evaluate(Z)] == expected
    assert (Domain(8) in lazy.kept) == ([*trace.evaluate(Z)] == expected) != overwrite


@pytest.mark.parametrize(
    ("dtype", "columns", "rows", "factor", "cap_size", "hasher"),
    [
        (BF, 49, 32, 2, 1, POSEIDON2),
        (BF, 24, 16, 4, 32, POSEIDON2),
        (VEF, 13, 4, 16, 2, POSEIDON2),
        (BF, 1, 1, 2, 2, POSEIDON2),
        (BF, 2, 1024, 2, 1, POSEIDON2),
        (BF, 25, 16, 2, 2, POSEIDON2_BN254),
        (VEF, 24, 2, 16, 1, POSEIDON2_BN254),
    ],
)
@pytest.mark.parametrize("per_transform", [0, 99], ids=["by cosets", "from coefficients"])
@pytest.mark.sanitize
def test_the_same_cap_and_openings(
    dtype, columns, rows, factor, cap_size, hasher, per_transform, words, rng, tuned
):
    tuned(queries_per_transform=per_transform)
    coefficients = Coefficients(random_matrix(words, dtype, columns, rows)[0])
    whole = commit_to_coefficients(coefficients, factor, cap_size, hasher=hasher)
    lazy = commit_lazily(LazyLde(coefficients), factor, cap_size, hasher=hasher)
    (source := LazyLde(coefficients)).offload()
    roots = lazy.subtree_roots
    again = commit_lazily(source, factor, cap_size, hasher=hasher, subtree_roots=roots)
    indexes = [0, rows * factor - 1, *rng.integers(0, rows * factor, 3).tolist(), 0]
    sizes = {"width": whole.width, "depth": whole.depth, "hasher": hasher}
    for commitment in lazy, again:
        assert np.array_equal(commitment.cap, whole.cap)
        assert verify_openings(whole.cap, indexes, commitment.open(indexes), **sizes)
    assert np.array_equal(lazy.codeword.to_numpy(), whole.codeword.to_numpy())


@pytest.mark.parametrize("hasher", [POSEIDON2, POSEIDON2_BN254])
@pytest.mark.parametrize(("dtype", "widths"), [(BF, [8, 8, 3]), (VEF, [4, 4, 4, 4, 3])])
def test_small_groups_give_the_same_commitment(dtype, widths, hasher, words):
    coefficients = Coefficients(random_matrix(words, dtype, 19, 16)[0])
    (source := LazyLde(coefficients)).offload(small_groups=True)
    assert [len(group) for _, group in source.groups()] == widths
    whole = commit_to_coefficients(coefficients, 2, 2, hasher=hasher)
    openings = (lazy := commit_lazily(source, 2, 2, hasher=hasher)).open([0, 31])
    assert np.array_equal(lazy.cap, whole.cap)
    sizes = {"width": whole.width, "depth": whole.depth, "hasher": hasher}
    assert verify_openings(whole.cap, [0, 31], openings, **sizes)


def test_indexes_on_the_device_are_shifted_and_wrap_around(words, stream):
    coefficients = Coefficients(words(3, 32))
    whole, indexes = commit_to_coefficients(coefficients, 2, 2), [5, 127, 2**32 - 3]
    expected = [[*o.leaf_elements, *o.proof.flat] for o in whole.open([2, 63, 62])]
    for commitment in whole, commit_lazily(LazyLde(coefficients), 2, 2):
        assert commitment.queue_cap().to_numpy().tolist() == whole.cap.ravel().tolist()
        on_device = upload_scratch(u32, indexes, stream)
        openings = commitment.queue_open(on_device, stream, shift=1).wait(stream)
        assert [[*o.leaf_elements, *o.proof.flat] for o in openings] == expected
        with pytest.raises(ValueError, match="indexes is empty"):
            commitment.queue_open(on_device[:0])


def test_roots_must_fit(words):
    first, second = (LazyLde(Coefficients(words(2, 16))) for _ in range(2))
    roots = commit_lazily(first, 4, 2).subtree_roots
    with pytest.raises(ValueError, match="not that of these polynomials"):
        commit_lazily(second[:1], 4, 2, subtree_roots=roots).open([5])
    for wrong, message in (roots[:2], "must be at least 4"), (roots.ravel(), r"\(count, 4\)"):
        with pytest.raises(ValueError, match=message):
            commit_lazily(first, 4, 2, subtree_roots=wrong)


def test_fri_gives_the_same_proof_however_its_commitments_are_stored(words):
    config = FriConfig(4, 2, 3)
    parts = [Coefficients(random_matrix(words, *shape, 16)[0]) for shape in ((BF, 30), (VEF, 2))]
    claims = [Claim(Z, 0, [29, 3, 4]), Claim(Z, 1), Claim(5, 0, [25]), Claim(Z, 1, [1])]
    function = fuse(lambda x, rows: rows[0][29] + rows[1][1])

    def digest(*lazy):
        commitments = [
            commit_lazily(LazyLde(p), 4, 2) if n in lazy else commit_to_coefficients(p, 4, 2)
            for n, p in enumerate(parts)
        ]
        transcript = Transcript()
        proofs = (
            prove_openings(config, transcript, commitments, claims).fri,
            prove_low_degree(config, transcript, commitments, function),
        )
        openings = [o for p in proofs for query in p.queries for o in query.commitments]
        return transcript.challenge(), [
            o.leaf_elements.tolist() + o.proof.tolist() for o in openings
        ]

    assert digest() == digest(0) == digest(0, 1)
