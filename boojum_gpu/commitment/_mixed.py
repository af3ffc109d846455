"""One tree over matrices of mixed heights, as Plonky3's ``MerkleTreeMmcs`` builds it.

The rows of the tallest matrices are the leaves. Those of shorter ones enter in the layer that has
as many nodes: each node there is hashed together with the digest of its row.
"""

from collections.abc import Sequence
from typing import Any

from boojum_gpu._bits import log2, power_of_two
from boojum_gpu._failures import frees_on_error
from boojum_gpu.commitment._capped import CappedTree
from boojum_gpu.commitment._merkle import Tree, in_words, word_columns
from boojum_gpu.commitment._queries import Queries
from boojum_gpu.commitment._shape import checked_shapes
from boojum_gpu.fields import common_field
from boojum_gpu.hashes import as_hasher
from boojum_gpu.poly import Evaluations, Order
from boojum_gpu.profiling import stages
from cudart_py import DeviceSlice, StreamLike
from cudart_py.checks import instance, type_name


class MixedCommitment(CappedTree):
    """Codewords of several heights and their tree, which stay on the device while this lives.

    Leaf t has a row of each, in their order: of one that is 2^k times shorter than the tallest,
    that of the bit-reversed number ``t >> k``.
    """

    _codewords: tuple[Evaluations, ...]
    _COMES_FROM = "commit_mixed()"

    @property
    def evaluations(self) -> tuple[Evaluations, ...]:
        """The codewords, each in any order."""
        return self._codewords

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """Each codeword's columns of words, and its rows."""
        return [*map(_shape, self._codewords)]

    @property
    def width(self) -> int:
        return sum(columns for columns, _ in self.shapes)

    @property
    def depth(self) -> int:
        return self._stored_layers

    def _write_openings(self, queries: Queries, results: DeviceSlice, pitch: int) -> None:
        for codeword, (columns, rows) in zip(self._codewords, self.shapes, strict=True):
            in_rows = queries._replace(shift=queries.shift + log2(self._tree.leaves // rows))
            in_rows.write_leaves(in_words(codeword), 0, codeword.natural_run, results, pitch)
            results = results[columns:]
        queries.write_paths(self._tree, self.depth, results, pitch)


def _shape(codeword: Evaluations) -> tuple[int, int]:
    return word_columns(codeword), codeword.domain.size


@frees_on_error
def commit_mixed(
    codewords: Sequence[Evaluations],
    cap_size: int,
    stream: StreamLike = None,
    *,
    hasher: Any = None,
) -> MixedCommitment:
    """Hash the rows of all ``codewords``, such as the ``lde`` of each trace, into one tree.

    None may have fewer rows than the cap has digests, since the cap would not depend on it. The
    commitment reads from them when it is opened, so leave them unchanged.
    """
    if not isinstance(codewords, list | tuple):
        raise TypeError(f"codewords must be a list of Evaluations, not {type_name(codewords)}")
    named = {f"codewords[{i}]": codeword for i, codeword in enumerate(codewords)}
    field = common_field({n: instance(n, c, Evaluations).field for n, c in named.items()})
    hasher, cap_size = as_hasher(hasher, field), power_of_two("cap_size", cap_size)
    shapes = checked_shapes("codewords", [*map(_shape, codewords)], cap_size)
    heights = sorted({rows for _, rows in shapes}, reverse=True)
    with stages("commit"):
        stored = [_hashable(codeword, codewords, stream) for codeword in codewords]
        tree, done = Tree(hasher, heights[0], stream), 0
        for height in heights:
            alike, layer = (
                [c for c in stored if c.domain.size == height],
                log2(tree.leaves // height),
            )
            tree.hash_nodes(layer - done, stream, first=done)
            tree.add_rows(alike, done := layer, stream)
        tree.hash_nodes(log2(heights[-1] // cap_size), stream, first=done)
    made = object.__new__(MixedCommitment)
    made._codewords, made._tree, made._cap_size, made._stream = (*stored,), tree, cap_size, stream
    return made


def _hashable(
    codeword: Evaluations, others: Sequence[Evaluations], stream: StreamLike
) -> Evaluations:
    """Return whole columns, whose rows lie as those of the others of that height will."""
    runs = {other.natural_run for other in others if other.domain.size == codeword.domain.size}
    ordered = codeword if len(runs) == 1 else codeword.reorder(Order.BIT_REVERSED, stream)
    return ordered[:].contiguous(stream)
