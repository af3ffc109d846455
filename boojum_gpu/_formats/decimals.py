"""Writes many arrays of words as JSON in one pass, several times faster than Python's integers."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boojum_gpu.fields import Words

# A word becomes five cells of four digits, and one for what follows it. NUL fills unused places.
_BASE, _GROUPS = 10_000, 5
_BLOCK_WORDS = 2**13  # so that a block's arrays stay in the cache
_ZERO, _NEXT_WORD, _NEXT_ROW, _END = np.array([b"0", b",", b"],[", b"%s"], "S4").view(np.uint32)


@cache
def _digits() -> NDArray[np.uint32]:
    """Each group's cell with leading zeros, and then without, where 0 has no digit at all."""
    padded = [b"%04d" % group for group in range(_BASE)]
    return np.array(padded + [text.lstrip(b"0") for text in padded], "S4").view(np.uint32)


def join_with_lists(texts: Sequence[bytes], arrays: Sequence[Words]) -> bytes:
    """Join the texts, with the JSON of one array's ``tolist()`` in each gap.

    An array has one or two axes, and is not empty.
    """
    if not arrays:
        return b"".join(texts)
    words = np.concatenate(arrays, axis=None)
    after, start = np.full(len(words), _NEXT_WORD), 0
    for array in arrays:
        end = start + array.size
        if array.ndim == 2:
            after[start + array.shape[1] - 1 : end : array.shape[1]] = _NEXT_ROW
        after[end - 1], start = _END, end
    blocks = (slice(first, first + _BLOCK_WORDS) for first in range(0, len(words), _BLOCK_WORDS))
    layout = b"".join([b"%s", *(_written(words[block], after[block]) for block in blocks)])
    depths = [0, *(array.ndim for array in arrays), 0]
    return layout % tuple(
        b"]" * depths[i] + text + b"[" * depths[i + 1] for i, text in enumerate(texts)
    )


def _written(words: Words, after: NDArray[np.uint32]) -> bytes:
    cells = np.empty((len(words), _GROUPS + 1), np.uint32)
    rest: NDArray[Any] = words
    for place in reversed(range(_GROUPS)):
        higher = rest // np.uint64(_BASE)
        group = (rest - higher * np.uint64(_BASE)).view(np.int64)
        cells[:, place], rest = _digits().take(group + (higher == 0) * _BASE), higher
    cells[words == 0, _GROUPS - 1], cells[:, _GROUPS] = _ZERO, after
    return cells.tobytes().translate(None, b"\0")
