"""Committed polynomials with their tree, and opening both."""

from typing import Self

from boojum_gpu._bits import log2
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu.commitment._capped import CappedTree
from boojum_gpu.commitment._merkle import Tree, in_words, word_columns
from boojum_gpu.commitment._queries import Queries
from boojum_gpu.commitment._subtrees import subtree_rows, tree_over
from boojum_gpu.fields import Words
from boojum_gpu.poly import Domain, Evaluations, LazyLde, Order
from cudart_py import DeviceSlice, StreamLike


class Commitment(CappedTree):
    """Polynomials and their tree, which stay on the device for as long as this object lives.

    Of a ``LazyLde`` only the top of the tree is stored. An opening then computes again the rows and
    the digests of its own subtree.
    """

    _polynomials: Evaluations | LazyLde
    _domain: Domain
    _log_rows: int  # of a leaf
    _is_given: bool  # whether its lowest layer came from elsewhere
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
        """The committed words as base columns, with their rows in the order of the leaves.

        If they are stored in another order, each access queues a new copy.
        """
        return in_words(self.evaluations.reorder(Order.BIT_REVERSED, self._stream))

    @property
    def subtree_roots(self) -> Words:
        """The lowest stored layer, with a row for each digest, for ``commit_lazily``. It waits.

        Its words are those on the device, which over BN254 are in Montgomery form.
        """
        return self._tree.download(0, None)

    @property
    def width(self) -> int:
        return word_columns(self._polynomials) << self._log_rows

    @property
    def depth(self) -> int:
        return log2(self._domain.size // self._cap_size) - self._log_rows

    def _write_openings(
        self, queries: Queries, results: DeviceSlice, pitch: int
    ) -> DeviceSlice | None:
        height, paths = self.depth - self._stored_layers, results[self.width :]
        in_top, source = queries._replace(shift=queries.shift + height), self._polynomials
        if isinstance(source, LazyLde):
            words, run = subtree_rows(source, self._domain, height, in_top), 1
            queries = queries._replace(own_bits=height)
        else:
            words, run = in_words(source), source.natural_run
        queries.write_leaves(words, self._log_rows, run, results, pitch)
        upper = paths[self.hasher.digest_words * height :]
        in_top.write_paths(self._tree, self._stored_layers, upper, pitch)
        if height or self._is_given:
            subtrees = tree_over(words, height, self.hasher, queries.stream)
            queries.write_paths(subtrees, height, paths, pitch)
        # Roots that came from elsewhere may not be of these polynomials.
        return in_top.compare_roots(subtrees, height, self._tree) if self._is_given else None
