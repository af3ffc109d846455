"""Turns the words that the device has sent into the messages that a proof has."""

import numpy as np

from boojum_gpu._bits import log2
from boojum_gpu.air._v0_8.layout import Messages, rescaled
from boojum_gpu.air._v0_8.schemas import DIGEST_WORDS
from boojum_gpu.air._v0_8.statement import DEGREE, Statement
from boojum_gpu.commitment import Pruning
from boojum_gpu.fields import Words


def finish_messages(statement: Statement, words: Messages) -> Messages:
    """Cut and prune the channel's words into a proof's messages. Both are in Montgomery form."""
    field, size = statement.config.field, statement.heights[0]
    messages, indexes = {**words}, rescaled(words["indexes",], field, -1).astype(np.int64)
    zero = np.zeros(1, field.numpy_dtype)
    for stage in "lookup", "ood", "batch", "query":
        messages.setdefault(("work", stage), zero)
    witnesses = (
        words.get(("work", "commit", layer), zero) for layer in range(len(statement.folds))
    )
    messages["work", "commit"] = np.concatenate([zero[:0], *witnesses])
    rest = words["values",]
    for *key, matrix in statement.openings:
        own, rest = rest[: DEGREE * matrix.columns], rest[DEGREE * matrix.columns :]
        messages["values", *key] = own[: DEGREE * matrix.width]
        messages["masks", *key] = own[DEGREE * matrix.width :]

    # The leaves of every tree are the indexes without some low bits, so one pruning serves all.
    count, pruning = len(indexes), Pruning(indexes, log2(size))

    def cut(tree: str | int, widths: list[int], shift: int) -> None:
        rest, rows, salts = words["leaves", tree].reshape(count, -1), [], []
        for width in widths:
            rows.append(rest[:, :width])
            salts.append(rest[:, width : width + statement.salts])
            rest = rest[:, width + statement.salts :]
        messages["rows", tree], messages["salts", tree] = map(_side_by_side, (rows, salts))
        paths = rest.reshape(count, rest.shape[1] // DIGEST_WORDS, DIGEST_WORDS)
        messages["paths", tree] = pruning.prune(paths, shift)

    for tree, matrices in statement.trees.items():
        height = max(matrix.height for matrix in matrices)
        cut(tree, [matrix.columns for matrix in matrices], log2(size // height))
    shift = 0
    for layer, folds in enumerate(statement.folds):
        is_sibling = np.arange(2**folds) != (indexes[:, None] >> shift) % 2**folds
        cut(layer, [DEGREE << folds], shift := shift + folds)
        messages["rows", layer] = messages["rows", layer].reshape(count, -1, DEGREE)[is_sibling]
    return messages


def _side_by_side(parts: list[Words]) -> Words:
    return np.concatenate(parts, axis=1) if parts[1:] else parts[0]
