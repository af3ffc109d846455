"""Writes caps and openings on the device as a proof has them. ``merkle/open.cu`` has the terms."""

from typing import NamedTuple

from boojum_gpu._bits import log2
from boojum_gpu._device.kernels import Kernel, launch_threads
from boojum_gpu._device.layouts import field_for
from boojum_gpu._device.scratch import zeroed_scratch
from boojum_gpu._device.sources import constant
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu.commitment._merkle import Tree
from boojum_gpu.fields import FIELDS, Field, Fr, Goldilocks
from cudart_py import DeviceSlice, KernelFunction, StreamLike, alloc_scratch


def _elements(field: Field) -> list[tuple[str]]:
    return [("BF",)] + [("Fr",)] * (field is Goldilocks)


_PATH = "merkle/open.cu"
_THREADS, _NO_SUBTREES = constant(_PATH, "OPEN_THREADS"), constant(_PATH, "NO_SUBTREES")
_WRITE_DIGESTS = Kernel(_PATH, "write_digests", instantiations=_elements, fields=FIELDS)
_WRITE_PATHS = Kernel(_PATH, "write_paths", instantiations=_elements, fields=FIELDS)
_WRITE_LEAVES = Kernel(_PATH, "write_leaves", fields=FIELDS)
_COMPARE_ROOTS = Kernel(_PATH, "compare_roots", fields=FIELDS)


def plain_digests(tree: Tree, layer: int, stream: StreamLike) -> DeviceSlice:
    """Return the words of each digest of a layer."""
    count = tree.leaves >> layer
    words = alloc_scratch(tree.hasher.field, tree.hasher.digest_words * count, stream)
    kernel = _for_digests(_WRITE_DIGESTS, tree)
    launch_threads(kernel, count, _THREADS, stream, tree.layer(layer), count, words)
    return words


def _for_digests(kernel: Kernel, tree: Tree) -> KernelFunction:
    return kernel("Fr" if tree.hasher.element is Fr else "BF", field=tree.hasher.field)


class Queries(NamedTuple):
    """The leaves ``indexes >> shift``. With ``own_bits``, each lies in a subtree of its own."""

    indexes: DeviceSlice
    shift: int
    stream: StreamLike
    own_bits: int = _NO_SUBTREES

    def _launch(self, kernel: KernelFunction, threads_each: int, *args: object) -> None:
        count = len(self.indexes)
        first = self.indexes, count, self.shift, self.own_bits
        launch_threads(kernel, count * threads_each, _THREADS, self.stream, *first, *args)

    def write_leaves(
        self, words: DeviceMatrix, log_rows: int, run: int, results: DeviceSlice, pitch: int
    ) -> None:
        """``words`` has its leaves in bit-reversed order within each aligned ``run``."""
        width = words.cols() << log_rows
        source = words.slice(), words.stride(), log_rows, log2(run), width
        self._launch(_WRITE_LEAVES(field=field_for(results.dtype)), width, *source, results, pitch)

    def write_paths(self, tree: Tree, layers: int, results: DeviceSlice, pitch: int) -> None:
        args = tree.digests, tree.leaves, layers, results, pitch
        self._launch(_for_digests(_WRITE_PATHS, tree), layers, *args)

    def compare_roots(self, subtrees: Tree, height: int, top: Tree) -> DeviceSlice:
        """Return one word, which is 0 if each query's subtree has that leaf of ``top`` as root."""
        hasher = top.hasher
        differs = zeroed_scratch(hasher.field, 1, self.stream)
        lists = subtrees.layer(height), subtrees.leaves >> height, top.layer(0), top.leaves
        self._launch(
            _COMPARE_ROOTS(field=hasher.field),
            hasher.digest_words,
            *lists,
            hasher.capacity,
            differs,
        )
        return differs
