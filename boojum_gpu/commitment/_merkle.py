"""A Merkle tree on the device, and the hashing of polynomials' rows into its leaves."""

from collections.abc import Iterable, Sequence

import numpy as np

from boojum_gpu._device.operands import Matrix, matrix_chunk
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import elementwise, ordering
from boojum_gpu.fields import Goldilocks, Words
from boojum_gpu.hashes import Hasher
from boojum_gpu.poly import Coefficients, Evaluations, LazyLde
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
        _reverse_runs(digests, run, stream)

    def add_rows(self, matrices: Sequence[Evaluations], layer: int, stream: StreamLike) -> None:
        """Hash the joined rows of matrices in one order: as the leaves, or into a higher layer."""
        nodes = self.layer(layer)
        digests = alloc_scratch(nodes.dtype, len(nodes), stream) if layer else nodes
        self.hasher.leaves([in_words(m).slice() for m in matrices], digests, stream=stream)
        _reverse_runs(digests, matrices[0].natural_run, stream)
        if layer:
            self.hasher.join(nodes, digests, stream)

    def hash_nodes(self, layers: int, stream: StreamLike, first: int = 0) -> None:
        """Hash so many layers above the one with the number ``first``."""
        children, nodes = self.digests[-(len(self.digests) >> first) :].split_at(
            len(self.layer(first))
        )
        self.hasher.node_layers(children, nodes, layers, stream)

    def set_leaves(self, first: int, digests: DeviceSlice, stream: StreamLike) -> None:
        """Copy a list of digests to the leaves from ``first`` on."""
        source, target = (words.transmute(self.hasher.field) for words in (digests, self.layer(0)))
        columns = self.hasher.capacity
        rows, stride = len(source) // columns, len(target) // columns
        place = Matrix(target, stride, first * self.hasher.digest_words // columns, rows, columns)
        elementwise.copy(Matrix(source, rows, 0, rows, columns), place, stream)

    def upload_leaves(self, words: Words, stream: StreamLike) -> None:
        """Set all leaves from an array as ``download`` gives it."""
        stored = words.T if self.hasher.capacity > 1 else words
        memory_upload(
            self.layer(0).transmute(self.hasher.field), np.ascontiguousarray(stored).ravel(), stream
        )

    def download(self, layer: int, stream: StreamLike) -> Words:
        """Wait, and return a row for each digest of a layer, with its words as they are stored."""
        words = self.layer(layer).transmute(self.hasher.field).to_numpy(stream)
        if self.hasher.capacity > 1:
            return np.ascontiguousarray(words.reshape(self.hasher.digest_words, -1).T)
        return words.reshape(-1, self.hasher.digest_words)


def _reverse_runs(digests: DeviceSlice, run: int, stream: StreamLike) -> None:
    if run > 1:
        runs = Matrix(digests, run, 0, run, len(digests) // run)
        ordering.bit_reverse(runs, runs, stream)


def min_last_words(hasher: Hasher) -> int:
    """Return the fewest columns of words that the last group of ``hash_rows`` can have."""
    return 1 if hasher.field is Goldilocks else hasher.block_words


def word_columns(polynomials: Evaluations | Coefficients | LazyLde) -> int:
    """Count a column for each coefficient of a value."""
    return len(polynomials) * (
        polynomials.field.Extension.DEGREE if polynomials.is_extension else 1
    )


def in_words(polynomials: Evaluations | Coefficients) -> DeviceMatrix:
    """View whole columns that are base or vectorized, as columns of words."""
    matrix = matrix_chunk("the polynomials", polynomials.values).base_columns()
    return DeviceMatrix(matrix.slice, matrix.stride)
