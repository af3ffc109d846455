"""A Merkle tree on the device, and the hashing of polynomials' rows into its leaves."""

from collections.abc import Iterable

import numpy as np

from boojum_gpu._device.operands import Matrix, matrix_chunk
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import elementwise, ordering
from boojum_gpu.commitment._openings import DIGEST_WORDS
from boojum_gpu.fields import BF, Words
from boojum_gpu.hashes import Hasher
from boojum_gpu.poly import Coefficients, Evaluations
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_upload


class Tree:
    """``leaves`` digests, and room for the layers above them, in the layout of ``Hasher.tree``."""

    def __init__(self, hasher: Hasher, leaves: int, stream: StreamLike) -> None:
        self.hasher, self.leaves = hasher, leaves
        self.digests = alloc_scratch(hasher.element, 2 * hasher.capacity * leaves, stream)

    def layer(self, number: int) -> DeviceSlice:
        """Return the list of digests that lies so many layers above the leaves."""
        size = self.hasher.capacity * self.leaves
        start = 2 * (size - (size >> number))
        return self.digests[start : start + (size >> number)]

    def hash_rows(
        self, groups: Iterable[Evaluations], columns: int, log_rows: int, stream: StreamLike
    ) -> None:
        """Hash the leaves, from groups of whole columns in one order, which add up to ``columns``.

        The leaves are in bit-reversed order. Rows that are a leaf each may be in another, since
        reordering their digests costs far less.
        """
        digests, done, run = self.layer(0), 0, 1
        for group in groups:
            has_more, run = done + len(group) < columns, group.natural_run
            self.hasher.leaves(
                in_words(group).slice(), digests, log_rows, done > 0, has_more, stream
            )
            done += len(group)
            del group  # so that the next can take its memory
        if run > 1:
            runs = Matrix(digests, run, 0, run, len(digests) // run)
            ordering.bit_reverse(runs, runs, stream)

    def hash_nodes(self, layers: int, stream: StreamLike) -> None:
        leaves, nodes = self.digests.split_at(len(self.digests) // 2)
        self.hasher.node_layers(leaves, nodes, layers, stream)

    def set_leaves(self, first: int, digests: DeviceSlice, stream: StreamLike) -> None:
        """Copy a list of digests to the leaves from ``first`` on."""
        source, target = digests.transmute(BF), self.layer(0).transmute(BF)
        columns = self.hasher.capacity
        rows, stride = len(source) // columns, len(target) // columns
        place = Matrix(target, stride, first * DIGEST_WORDS // columns, rows, columns)
        elementwise.copy(Matrix(source, rows, 0, rows, columns), place, stream)

    def upload_leaves(self, words: Words, stream: StreamLike) -> None:
        """Set all leaves from an array as ``download`` gives it."""
        stored = words.T if self.hasher.capacity > 1 else words
        memory_upload(self.layer(0).transmute(BF), np.ascontiguousarray(stored).ravel(), stream)

    def download(self, layer: int, stream: StreamLike) -> Words:
        """Wait, and return a row for each digest of a layer, with its words as they are stored."""
        words = self.layer(layer).transmute(BF).to_numpy(stream)
        if self.hasher.capacity > 1:
            return np.ascontiguousarray(words.reshape(DIGEST_WORDS, -1).T)
        return words.reshape(-1, DIGEST_WORDS)


def in_words(polynomials: Evaluations | Coefficients) -> DeviceMatrix:
    """View whole columns of ``BF`` or ``VEF`` as columns of words."""
    matrix = matrix_chunk("the polynomials", polynomials.values).base_columns()
    return DeviceMatrix(matrix.slice, matrix.stride)
