"""Committed polynomials with their tree, and opening both."""

from collections.abc import Iterable
from functools import partial
from typing import Self

import numpy as np

from boojum_gpu._bits import log2
from boojum_gpu._device.operands import Vector, vector
from boojum_gpu._device.queued import Queued
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu.commitment._merkle import Tree, in_words
from boojum_gpu.commitment._openings import DIGEST_WORDS, Opening, leaf_indexes
from boojum_gpu.commitment._queries import Queries, plain_digests
from boojum_gpu.commitment._subtrees import subtree_rows, tree_over
from boojum_gpu.fields import BF, Words
from boojum_gpu.hashes import Hasher
from boojum_gpu.poly import Domain, Evaluations, LazyLde, Order
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, u32, upload_scratch
from cudart_py.checks import integer
from cudart_py.library import NoConstructor


class Commitment(NoConstructor):
    """Polynomials and their tree, which stay on the device for as long as this object lives.

    Of a ``LazyLde`` only the top of the tree is stored. An opening then computes again the rows and
    the digests of its own subtree.
    """

    _polynomials: Evaluations | LazyLde
    _domain: Domain
    _tree: Tree
    _cap_size: int
    _log_rows: int  # of a leaf
    _is_given: bool  # whether its lowest layer came from elsewhere
    _stream: StreamLike
    _COMES_FROM = "commit()"

    @classmethod
    def _above(
        cls,
        polynomials: Evaluations | LazyLde,
        domain: Domain,
        tree: Tree,
        cap_size: int,
        stream: StreamLike,
        log_rows: int = 0,
        is_given: bool = False,
    ) -> Self:
        """Queue the nodes above a tree's lowest layer. The sizes have been checked."""
        made = object.__new__(cls)
        made._polynomials, made._domain, made._tree, made._stream = (
            polynomials,
            domain,
            tree,
            stream,
        )
        made._cap_size, made._log_rows, made._is_given = int(cap_size), log_rows, is_given
        tree.hash_nodes(made._stored_layers, stream)
        return made

    @property
    def _stored_layers(self) -> int:
        return log2(self._tree.leaves // self._cap_size)

    @property
    def polynomials(self) -> Evaluations | LazyLde:
        """The committed polynomials as they are stored."""
        return self._polynomials

    @property
    def domain(self) -> Domain:
        """The points of the codeword."""
        return self._domain

    @property
    def evaluations(self) -> Evaluations:
        """The codeword, in any order. For a ``LazyLde`` each access queues its computation."""
        if isinstance(self._polynomials, LazyLde):
            return self._polynomials.on(self._domain, self._stream)
        return self._polynomials

    @property
    def codeword(self) -> DeviceMatrix:
        """The committed words as ``BF`` columns, with their rows in the order of the leaves.

        If they are stored in another order, each access queues a new copy.
        """
        return in_words(self.evaluations.reorder(Order.BIT_REVERSED, self._stream))

    @property
    def hasher(self) -> Hasher:
        return self._tree.hasher

    @property
    def cap(self) -> Words:
        """The top layer of the tree, of shape (cap_size, 4). It waits for the commitment."""
        stored = self._tree.layer(self._stored_layers).to_numpy()
        return self.hasher.digests_from_device(stored, self._cap_size).reshape(-1, DIGEST_WORDS)

    @property
    def subtree_roots(self) -> Words:
        """The lowest layer that is stored, of shape (count, 4), for ``commit_lazily``. It waits.

        Its words are those on the device, which over BN254 are in Montgomery form.
        """
        return self._tree.download(0, None)

    @property
    def cap_size(self) -> int:
        return self._cap_size

    @property
    def width(self) -> int:
        """The number of words in a leaf."""
        return len(self._polynomials) << self._polynomials.is_extension << self._log_rows

    @property
    def depth(self) -> int:
        """The number of siblings on a path, which is log2(leaves / cap_size)."""
        return log2(self._domain.size // self._cap_size) - self._log_rows

    def queue_cap(self, stream: StreamLike = None) -> DeviceSlice:
        """Return the words of ``cap`` on the device, row by row, with no wait."""
        return plain_digests(self._tree, self._stored_layers, self._or_own(stream))

    def open(self, indexes: Iterable[int], stream: StreamLike = None) -> list[Opening]:
        """Return the leaf and the path of each index.

        It waits for ``stream``, which by default is the commitment's own.
        """
        stream, wanted = self._or_own(stream), leaf_indexes(indexes, self._cap_size << self.depth)
        if not wanted:
            return []
        on_device = upload_scratch(u32, np.array(wanted, np.uint32), stream)
        return self.queue_open(on_device, stream).wait(stream)

    def queue_open(
        self, indexes: Vector, stream: StreamLike = None, *, shift: int = 0
    ) -> Queued[list[Opening]]:
        """Do as ``open`` for ``index >> shift`` of each ``u32`` on the device, with no wait.

        A leaf's number counts modulo the number of leaves.
        """
        stream, width, depth = self._or_own(stream), self.width, self.depth
        queries = Queries(vector("indexes", indexes, u32), integer("shift", shift, 0, 32), stream)
        if not (count := len(queries.indexes)):
            raise ValueError("indexes is empty; it must have at least one")
        height, pitch = depth - self._stored_layers, width + DIGEST_WORDS * depth
        in_top, source = queries._replace(shift=queries.shift + height), self._polynomials
        if isinstance(source, LazyLde):
            words, run = subtree_rows(source, self._domain, height, in_top), 1
            queries = queries._replace(own_bits=height)
        else:
            words, run = in_words(source), source.natural_run
        results = alloc_scratch(BF, count * pitch, stream)
        queries.write_leaves(words, self._log_rows, run, results, pitch)
        upper = results[width + DIGEST_WORDS * height :]
        in_top.write_paths(self._tree, self._stored_layers, upper, pitch)
        openings = Queued([results], partial(_read_openings, count, width, depth))
        if height or self._is_given:
            subtrees = tree_over(words, height, self.hasher, stream)
            queries.write_paths(subtrees, height, results[width:], pitch)
        if self._is_given:  # roots that came from elsewhere may not be of these polynomials
            differs = in_top.compare_roots(subtrees, height, self._tree)
            return openings.unless(differs, "the stored tree is not that of these polynomials")
        return openings

    def _or_own(self, stream: StreamLike) -> StreamLike:
        return self._stream if stream is None else stream


def _read_openings(count: int, width: int, depth: int, words: Words) -> list[Opening]:
    leaves, paths = np.split(words.reshape(count, -1), [width], axis=1)
    return [*map(Opening, leaves, paths.reshape(count, depth, DIGEST_WORDS))]
