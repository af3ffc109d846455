"""FRI's verifier. It checks all queries together, on arrays with an element for each."""

from collections.abc import Sequence, Sized
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boojum_gpu._bits import log2
from boojum_gpu.commitment import OpenedTree, Opening, paths_reach_caps
from boojum_gpu.expr import Fused
from boojum_gpu.fields import Field, FieldArray, Goldilocks, Words, horner
from boojum_gpu.fri._fold import fold_leaves
from boojum_gpu.fri._protocol import (
    Committed,
    FriConfig,
    FriProof,
    VerificationError,
    require_one_row,
    require_transcript,
)
from boojum_gpu.hashes import Hasher, Transcript
from boojum_gpu.poly import Domain
from cudart_py.checks import instance, integer, require_unmasked


def verify_low_degree(
    config: FriConfig,
    transcript: Transcript,
    degree_bound: int,
    commitments: Sequence[Committed],
    proof: FriProof,
    function: Fused,
    *arguments: Any,
) -> None:
    """Follow ``prove_low_degree``, and raise ``VerificationError`` if the proof is invalid."""
    require_transcript(config, transcript)
    instance("function", function, Fused)
    domain, field = config.domain(degree_bound), config.field
    degree, in_extension = (
        field.Extension.DEGREE,
        partial(FieldArray.from_coefficients, field=field),
    )
    folds, hasher = config.folds(degree_bound), config.hasher
    _require_sizes(config, commitments, instance("proof", proof, FriProof), len(folds))

    challenges = []
    for cap in proof.caps:
        transcript.absorb_cap(cap, hasher)
        challenges.append(transcript.challenge())
    transcript.absorb(proof.final_polynomial)
    if not transcript.check_work(config.pow_bits, proof.nonce):
        detail = f"the digest does not have {config.pow_bits} zero bits"
        raise VerificationError(
            "proof of work", detail if config.pow_bits else "the nonce must be 0, as pow_bits is"
        )
    indexes = np.array(transcript.query_indexes(config.num_queries, domain.size))

    inputs, layers, depth = {}, {}, log2(domain.size // config.cap_size)
    for number, (cap, columns, is_extension) in enumerate(commitments):
        name, openings = (
            f"commitment {number}",
            [query.commitments[number] for query in proof.queries],
        )
        width = columns * degree if is_extension else columns
        inputs[name] = _tree(name, hasher, cap, indexes, openings, width, depth)
    for number, (cap, count) in enumerate(zip(proof.caps, folds, strict=True)):
        name, openings = f"FRI layer {number}", [query.layers[number] for query in proof.queries]
        done = sum(folds[: number + 1])
        layers[name] = _tree(
            name, hasher, cap, indexes >> done, openings, degree << count, depth - done
        )
    trees = inputs | layers
    for name, reached in zip(trees, paths_reach_caps([*trees.values()], hasher), strict=True):
        _require_all(reached, "Merkle paths", f"the path of {name} does not reach its cap")

    rows = [
        in_extension(*(tree.leaves.T[i::degree] for i in range(degree)))
        if committed.is_extension
        else FieldArray(tree.leaves.T, field)
        for committed, tree in zip(commitments, inputs.values(), strict=True)
    ]
    all_arguments = domain.leaf_points(indexes), rows, *arguments
    require_one_row(function, *all_arguments)
    values = function(*all_arguments)
    for number, (tree, count, challenge) in enumerate(
        zip(layers.values(), folds, challenges, strict=True)
    ):
        entries = in_extension(*np.split(tree.leaves, degree, axis=1))
        agree = entries[np.arange(len(indexes)), indexes % 2**count] == values
        if number:
            _require_all(
                agree, "FRI folding", f"layer {number - 1} does not fold to layer {number}"
            )
        _require_all(agree, "DEEP quotient", "the leaves do not give the first FRI layer's value")
        indexes = indexes >> count
        values = fold_leaves(entries, challenge, domain, indexes)
        domain = Domain(domain.size >> count, domain.shift ** (1 << count))
    final = horner(in_extension(*proof.final_polynomial), domain.leaf_points(indexes))
    _require_all(
        final == values, "final polynomial", "the last FRI layer does not fold to its value"
    )


def _require_all(holds: NDArray[np.bool], check: str, detail: str) -> None:
    if not holds.all():
        raise VerificationError(check, f"in query {holds.argmin()}, {detail}")


def require_count(name: str, items: Sized, count: int, check: str = "sizes") -> None:
    if len(items) != count:
        raise VerificationError(check, f"{name} has {len(items)} items; it must have {count}")


def require_words(
    name: str,
    array: Any,
    shape: tuple[int, ...],
    hasher: Hasher | None = None,
    *,
    field: Field = Goldilocks,
) -> None:
    """Check an array from a proof: of elements of ``field``, or of digests of the ``hasher``."""
    _require_shape(name, array, shape, hasher.field if hasher else field)
    if not (hasher.is_canonical(array) if hasher else (array < field.ORDER).all()):
        raise VerificationError("sizes", f"{name} has a value that is not below the field's order")


def _require_shape(name: str, array: Any, shape: tuple[int, ...], field: Field) -> None:
    if not isinstance(array, np.ndarray) or array.dtype != field.numpy_dtype:
        raise TypeError(f"{name} must be an array of {field.numpy_dtype}")
    require_unmasked(name, array)
    if array.shape != shape:
        raise VerificationError(
            "sizes", f"{name} has the shape {array.shape}; it must have {shape}"
        )


def _require_sizes(
    config: FriConfig, commitments: Sequence[Committed], proof: FriProof, layers: int
) -> None:
    require_count("the list of FRI's caps", proof.caps, layers)
    caps = {f"FRI layer {number}": cap for number, cap in enumerate(proof.caps)}
    for number, committed in enumerate(commitments):
        integer("columns", instance("each of commitments", committed, Committed).columns, 1)
        caps[f"commitment {number}"] = committed.cap
    for name, cap in caps.items():
        require_words(
            f"the cap of {name}", cap, (config.cap_size, config.hasher.digest_words), config.hasher
        )
    require_count("the final polynomial", proof.final_polynomial, config.field.Extension.DEGREE)
    for part in proof.final_polynomial:
        shape = (config.final_length,)
        require_words("a part of the final polynomial", part, shape, field=config.field)
    require_count("the list of queries", proof.queries, config.num_queries, "number of queries")
    for number, query in enumerate(proof.queries):
        require_count(
            f"the list of commitments in query {number}", query.commitments, len(commitments)
        )
        require_count(f"the list of FRI layers in query {number}", query.layers, layers)


def _tree(
    name: str,
    hasher: Hasher,
    cap: Words,
    indexes: NDArray[np.int64],
    openings: Sequence[Opening],
    width: int,
    depth: int,
) -> OpenedTree:
    field, path = hasher.field, (depth, hasher.digest_words)
    for number, opening in enumerate(openings):
        place = f"in query {number}, the"
        _require_shape(f"{place} leaf of {name}", opening.leaf_elements, (width,), field)
        _require_shape(f"{place} path of {name}", opening.proof, path, field)
    leaves = np.stack([opening.leaf_elements for opening in openings])
    paths = np.stack([opening.proof for opening in openings])
    require_words(f"a leaf of {name}", leaves, leaves.shape, field=field)
    require_words(f"a path of {name}", paths, paths.shape, hasher)
    return OpenedTree(cap, indexes.tolist(), leaves, paths)
