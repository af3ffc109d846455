"""What every commitment has: a tree up to a cap, and leaves to open."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial

import numpy as np

from boojum_gpu._bits import log2
from boojum_gpu._device.operands import Vector, vector
from boojum_gpu._device.queued import Queued
from boojum_gpu.commitment._merkle import Tree
from boojum_gpu.commitment._openings import Opening, leaf_indexes
from boojum_gpu.commitment._queries import Queries, plain_digests
from boojum_gpu.fields import Words
from boojum_gpu.hashes import Hasher
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, u32, upload_scratch
from cudart_py.checks import integer
from cudart_py.library import NoConstructor


class CappedTree(NoConstructor, ABC):
    _tree: Tree
    _cap_size: int
    _stream: StreamLike

    @property
    def _stored_layers(self) -> int:
        return log2(self._tree.leaves // self._cap_size)

    @property
    def hasher(self) -> Hasher:
        return self._tree.hasher

    @property
    def cap(self) -> Words:
        """The top layer of the tree, with a row for each digest. It waits for the commitment."""
        stored = self._tree.layer(self._stored_layers).to_numpy()
        return self.hasher.digests_from_device(stored, self._cap_size)[0]  # type: ignore[no-any-return]

    @property
    def cap_size(self) -> int:
        return self._cap_size

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of words in a leaf."""

    @property
    @abstractmethod
    def depth(self) -> int:
        """The number of siblings on a path, which is log2(leaves / cap_size)."""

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
        stream, path = self._or_own(stream), (self.depth, self.hasher.digest_words)
        queries = Queries(vector("indexes", indexes, u32), integer("shift", shift, 0, 32), stream)
        if not (count := len(queries.indexes)):
            raise ValueError("indexes is empty; it must have at least one")
        pitch = self.width + path[0] * path[1]
        results = alloc_scratch(self.hasher.field, count * pitch, stream)
        openings = Queued([results], partial(_read_openings, count, self.width, path))
        if differs := self._write_openings(queries, results, pitch):
            return openings.unless(differs, "the stored tree is not that of these polynomials")
        return openings

    @abstractmethod
    def _write_openings(
        self, queries: Queries, results: DeviceSlice, pitch: int
    ) -> DeviceSlice | None:
        """Write each query's leaf and path. A word that is returned must come out 0."""

    def _or_own(self, stream: StreamLike) -> StreamLike:
        return self._stream if stream is None else stream


def _read_openings(count: int, width: int, path: tuple[int, int], words: Words) -> list[Opening]:
    leaves, paths = np.split(words.reshape(count, -1), [width], axis=1)
    return [*map(Opening, leaves, paths.reshape(count, *path))]
