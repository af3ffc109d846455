"""Checks the values at ζ against the commitments: all queries together, on arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boojum_gpu._bits import log2
from boojum_gpu.air._config import StarkConfig
from boojum_gpu.air._v0_8.layout import Messages
from boojum_gpu.air._v0_8.seeds import seeds_of
from boojum_gpu.air._v0_8.statement import Opening, Statement
from boojum_gpu.commitment import OpenedTree, Pruning, paths_reach_caps
from boojum_gpu.fields import Field, FieldArray, Words, horner
from boojum_gpu.fri import Claim, DeepQuotient, VerificationError, fold_leaves
from boojum_gpu.hashes import Transcript, as_hasher
from boojum_gpu.poly import Domain

_Indexes = NDArray[np.int64]


def in_extension(words: Words, field: Field) -> FieldArray:
    """Take the last axis as the coefficients of extension values."""
    return FieldArray.from_coefficients(*np.moveaxis(words, -1, 0), field=field)


def require_work(transcript: Transcript, config: StarkConfig, stage: str, witness: Any) -> None:
    bits = getattr(config, name := f"{stage}_proof_of_work_bits")
    if not transcript.check_work(bits, int(witness)):
        raise VerificationError("proof of work", f"a witness is not good for {name}={bits}")


def verify_openings(
    statement: Statement, messages: Messages, transcript: Transcript, zeta: Any
) -> None:
    config, field, seeds = statement.config, statement.config.field, seeds_of(statement)
    values = {}
    for opening in statement.openings:
        keys = [(part, *opening[:3]) for part in ("values", "masks")]
        values[opening] = np.concatenate([messages[key] for key in keys if key in messages])
    transcript.absorb(seeds.openings, [*values.values()])
    require_work(transcript, config, "batch", messages["work", "batch"])
    delta = transcript.challenge()

    transcript.absorb(seeds.fri)
    challenges = []
    for layer, witness in enumerate(messages["work", "commit"]):
        transcript.absorb(messages["cap", layer])
        require_work(transcript, config, "commit", witness)
        challenges.append(transcript.challenge())
    transcript.absorb(messages["final",])
    require_work(transcript, config, "query", messages["work", "query"])
    size = statement.heights[0]
    indexes = np.array(transcript.query_indexes(config.num_queries, size))

    trees, rows = {}, dict[tuple[str, int], Words]()
    for tree, matrices in statement.trees.items():
        ends = np.cumsum([matrix.columns for matrix in matrices])
        parts = np.split(messages["rows", tree], ends[:-1], axis=1)
        rows |= {(tree, number): part for number, part in enumerate(parts)}
        heights = [matrix.height for matrix in matrices]
        leaves = indexes // (size // max(heights))
        trees[f"the {tree} tree"] = _opened(messages, tree, parts, heights, leaves)
    deep = {
        height: _deep_quotient(
            statement, height, rows, values, zeta, delta, indexes // (size // height)
        )
        for height in statement.heights
    }
    # A trace of one row is constant, so its quotient is 0. Folding ends before it could test that.
    if 1 << config.log_blowup in deep and (deep[1 << config.log_blowup] != 0).any():
        raise VerificationError(
            "DEEP quotient", "a trace of one row does not have its opened values"
        )

    folded = deep[size]
    for layer, (count, challenge) in enumerate(zip(statement.folds, challenges, strict=True)):
        entries = _with_own(messages["rows", layer], folded, indexes % 2**count)
        domain, indexes, size = Domain(size, field=field), indexes >> count, size >> count
        leaves = [entries.reshape(len(indexes), -1)]
        trees[f"FRI layer {layer}"] = _opened(messages, layer, leaves, [size], indexes)
        folded = fold_leaves(in_extension(entries, field), challenge, domain, indexes) / 2**count
        if size in deep:
            folded += deep[size] * challenge ** (2**count)
    reached = paths_reach_caps([*trees.values()], as_hasher(None, field))
    for name, holds in zip(trees, reached, strict=True):
        if not holds.all():
            detail = f"in query {holds.argmin()}, the path of {name} does not reach its cap"
            raise VerificationError("Merkle paths", detail)
    final = horner(
        in_extension(messages["final",], field), Domain(size, field=field).leaf_points(indexes)
    )
    if (final != folded).any():
        raise VerificationError("final polynomial", "the last FRI layer does not fold to its value")


def _with_own(siblings: Words, own: FieldArray, places: _Indexes) -> Words:
    """Put each query's value among the others of its leaf, where the leaf's path then binds it."""
    count, others, degree = siblings.shape
    entries = np.empty((count, others + 1, degree), siblings.dtype)
    is_own = np.arange(others + 1) == places[:, None]
    entries[is_own], entries[~is_own] = np.stack(own.coefficients, -1), siblings.reshape(-1, degree)
    return entries


def _opened(
    messages: Messages,
    tree: str | int,
    rows: Sequence[Words],
    heights: Sequence[int],
    leaves: _Indexes,
) -> OpenedTree:
    """Join each matrix's rows with their salts, and those of one height with each other."""
    cap, siblings, salts = (
        messages["cap", tree],
        messages["paths", tree],
        messages.get(("salts", tree)),
    )
    layers: dict[int, list[Words]] = {}
    for number, (part, height) in enumerate(zip(rows, heights, strict=True)):
        salted = [part] if salts is None else [part, salts[:, number]]
        layers.setdefault(log2(max(heights) // height), []).extend(salted)
    joined = {layer: np.hstack(parts) for layer, parts in layers.items()}
    pruning = Pruning(leaves, log2(max(heights) // len(cap)))
    if len(siblings) != pruning.count:
        name = f"FRI layer {tree}" if isinstance(tree, int) else f"the {tree} tree"
        detail = f"{name} has {len(siblings)} siblings, and its queries need {pruning.count}"
        raise VerificationError("Merkle paths", detail)
    paths = pruning.restore(siblings)
    return OpenedTree(cap, leaves.tolist(), joined.pop(0), paths, joined, pruning.partners)


def _deep_quotient(
    statement: Statement,
    height: int,
    rows: dict[tuple[str, int], Words],
    values: dict[Opening, Words],
    zeta: Any,
    delta: Any,
    leaves: _Indexes,
) -> FieldArray:
    """Return the quotient of all openings of codewords of that height, in each query."""
    field, (matrices, openings) = statement.config.field, statement.of_height(height)
    step = Domain(statement.tables[openings[0].matrix.table].rows, field=field).generator
    claims = [
        Claim(zeta * step**x.offset, matrices.index(x[:2]), range(x.matrix.columns))
        for x in openings
    ]
    opened = [FieldArray(rows[matrix].T, field) for matrix in matrices]
    claimed = [*in_extension(np.concatenate([values[x] for x in openings]), field)]
    function, *arguments = DeepQuotient(claims).for_verifier([*map(len, opened)], claimed, delta)
    x = Domain(height, field.GENERATOR, field).leaf_points(leaves)
    return function(x, opened, *arguments)  # type: ignore[no-any-return]
