"""The paths of several openings without the siblings that follow from the others."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from boojum_gpu.commitment._shape import MAX_LOG_LEAVES
from boojum_gpu.fields import Words
from cudart_py.checks import integer


class Pruning:
    """Which siblings the paths of these leaves need, in a tree of ``depth`` layers below its cap.

    They are those that lie on no path, each once: from the leaves up, and by rising index. There
    are ``count``. ``partners`` is for an ``OpenedTree`` whose paths come from ``restore``.
    """

    count: int
    partners: NDArray[np.int64]

    def __init__(self, indexes: Iterable[int], depth: int) -> None:
        layers = np.arange(integer("depth", depth, 0, MAX_LOG_LEAVES))
        leaves = np.fromiter(indexes, np.int64)[:, None]
        # A node's key sorts by its layer, and then by its index.
        keys = layers << 32 | leaves >> layers
        nodes, first, node_of = np.unique(keys.ravel(), return_index=True, return_inverse=True)
        siblings = np.minimum(np.searchsorted(nodes, nodes ^ 1), len(nodes) - 1)
        is_missing = nodes[siblings] != nodes ^ 1
        self._kept, self.count = first[is_missing], int(is_missing.sum())
        self._places = (np.cumsum(is_missing) * is_missing)[node_of].reshape(keys.shape)
        partners = np.where(is_missing, -1, first[siblings] // max(depth, 1))
        self.partners = partners[node_of].reshape(keys.shape)

    def prune(self, paths: Words) -> Words:
        """Take the needed siblings from whole paths of the shape (leaves, depth, words)."""
        if paths.shape[:-1] != self._places.shape:
            wanted = ", ".join(map(str, self._places.shape))
            raise ValueError(f"paths has the shape {paths.shape}; it must be ({wanted}, words)")
        siblings: Words = paths.reshape(-1, paths.shape[-1])[self._kept]
        return siblings

    def restore(self, siblings: Words) -> Words:
        """Undo ``prune``, with zeros in place of the siblings that ``partners`` give."""
        if len(siblings) != self.count:
            raise ValueError(f"siblings has {len(siblings)} rows; it must have {self.count}")
        restored: Words = np.insert(siblings, 0, 0, axis=0)[self._places]
        return restored
