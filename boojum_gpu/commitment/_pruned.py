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
        self._queries, self._layers = np.divmod(first[is_missing], max(depth, 1))
        self.count = len(self._layers)
        self._places = (np.cumsum(is_missing) * is_missing)[node_of].reshape(keys.shape)
        partners = np.where(is_missing, -1, first[siblings] // max(depth, 1))
        self.partners = partners[node_of].reshape(keys.shape)

    def prune(self, paths: Words, first_layer: int = 0) -> Words:
        """Take the needed siblings from whole paths of the shape (leaves, layers, words).

        They may be of only some layers, as are those of a tree of the leaves ``>> first_layer``.
        """
        count, depth = self._places.shape
        most = depth - integer("first_layer", first_layer, 0, depth)
        if paths.ndim != 3 or len(paths) != count or paths.shape[1] > most:
            wanted = f"({count}, up to {most}, words)"
            raise ValueError(f"paths has the shape {paths.shape}; it must be {wanted}")
        own = slice(*self._layers.searchsorted([first_layer, first_layer + paths.shape[1]]))
        siblings: Words = paths[self._queries[own], self._layers[own] - first_layer]
        return siblings

    def restore(self, siblings: Words) -> Words:
        """Undo ``prune``, with zeros in place of the siblings that ``partners`` give."""
        if len(siblings) != self.count:
            raise ValueError(f"siblings has {len(siblings)} rows; it must have {self.count}")
        restored: Words = np.insert(siblings, 0, 0, axis=0)[self._places]
        return restored
