"""The device's side of the hashers: the checks and launches that build and open Merkle trees."""

from collections.abc import Callable, Sequence
from functools import partial
from math import gcd
from typing import TypeAlias

from boojum_gpu._bits import log2_exact
from boojum_gpu._device import tuning
from boojum_gpu._device.kernels import WARP, Kernel, blocks_for
from boojum_gpu._device.layouts import field_for
from boojum_gpu._device.operands import (
    MatrixChunk,
    Vector,
    matrix_chunk,
    require_disjoint,
    require_length,
    vector,
    vector_like,
)
from boojum_gpu._device.sources import constant
from boojum_gpu.fields import FIELDS, Fr, Goldilocks
from boojum_gpu.hashes._small import small_kernel
from cudart_py import DeviceSlice, KernelFunction, StreamLike, u32
from cudart_py.checks import U32_MAX, boolean, integer
from cudart_py.library import Element

# The columns of one matrix, or of several that have one height.
Columns: TypeAlias = Vector | Sequence[Vector]

_THREADS = constant("merkle/hash.cuh", "HASH_THREADS")
_MAX_PARTS = constant("merkle/hash.cuh", "MAX_PARTS")
_COOPERATIVE_NODES_PER_BLOCK = constant("merkle/hash.cuh", "COOPERATIVE_NODES")
# A block halves its nodes down to one.
_COOPERATIVE_LAYERS_PER_LAUNCH = _COOPERATIVE_NODES_PER_BLOCK.bit_length()
_BN254_NODES_BY_WARPS = Kernel("bn254/nodes.cu", "hash_nodes_by_warps")
_GATHER_ROWS = Kernel("merkle/gather.cu", "gather_rows", fields=FIELDS)


class MerkleKernels:
    """The Merkle kernels of the sponge that ``kernels_cu`` has in ``namespace``.

    A digest is ``capacity`` values of the type ``element``, or ``digest_words`` words of ``field``.
    A message is words of ``field``. The sponge takes ``block_words`` of them at a time, and may
    mark the message's end. No output may overlap an input.
    """

    def __init__(
        self, namespace: str, element: Element, capacity: int, block_words: int, marks_the_end: bool
    ) -> None:
        self.element, self.capacity, self.field = element, capacity, field_for(element)
        self.digest_words = capacity * element.itemsize // self.field.itemsize
        self.block_words, self._marks_the_end = block_words, marks_the_end
        # In Plonky3's sponge, a short last block leaves the rest of the rate as it is.
        self._keeps_the_rate = self.field is not Goldilocks
        kernel: Callable[[str], Callable[[], KernelFunction]]
        if self.field is Goldilocks:
            # The sponge over BN254 has no limbs, and does not hash layers together.
            choice = None if element is Fr else tuning.FP64_LIMBS
            kernel = partial(Kernel, f"{namespace}/tree.cu", choice=choice)
        else:
            kernel = partial(small_kernel, self.field, "poseidon2/small/tree.cu")
        self._leaves = kernel(f"hash_leaves<{namespace}::Sponge>")
        self._leaves_of_parts = kernel(f"hash_leaves_of_parts<{namespace}::Sponge>")
        self._nodes = kernel(f"hash_nodes<{namespace}::Sponge, false>")
        self._join = kernel(f"hash_nodes<{namespace}::Sponge, true>")
        self._node_layers = None
        if element is not Fr:
            permutation = f"{namespace}::CooperativePermutation"
            self._node_layers = kernel(f"hash_node_layers<{permutation}, {capacity}>")
        word = "Fr" if element is Fr else "Word"
        self._gather_paths = Kernel(
            "merkle/gather.cu", f"gather_paths<{word}>", fields=[self.field]
        )

    def _message_and_output(
        self, values: Columns, results: Vector
    ) -> tuple[dict[str, DeviceSlice], DeviceSlice]:
        given = {"values": values}
        if isinstance(values, list | tuple):
            given = {f"values[{i}]": part for i, part in enumerate(values)}
        parts = {name: vector(name, part, self.field) for name, part in given.items()}
        dst = vector("results", results, self.element)
        require_disjoint("results", dst, **parts)
        return parts, dst

    def _input_and_output(self, values: Vector, results: Vector) -> tuple[DeviceSlice, DeviceSlice]:
        src = vector("values", values, self.element)
        dst = vector("results", results, self.element)
        require_disjoint("results", dst, values=src)
        return src, dst

    def _count(self, name: str, digests: DeviceSlice, lists: int = 1) -> int:
        count, spare = divmod(len(digests), lists * self.capacity)
        if spare:
            raise ValueError(
                f"{name} has {len(digests)} elements; it must have a multiple of"
                f" {lists * self.capacity}, as a digest has {self.capacity}"
            )
        return count

    def leaves(
        self,
        values: Columns,
        results: Vector,
        log_rows_per_hash: int = 0,
        load_intermediate: bool = False,
        store_intermediate: bool = False,
        stream: StreamLike = None,
    ) -> None:
        """Queue the hashing of the columns ``values`` into the list of digests ``results``.

        ``values`` is a slice of ``field``, or a list of any number of such slices. Those are
        matrices of one height and of any widths, whose columns follow each other in the message.

        Leaf i is the ``2**log_rows_per_hash`` rows from ``i << log_rows_per_hash`` on, column by
        column. The columns can be hashed in several calls: all but the last with
        ``store_intermediate``, which needs whole blocks, and all but the first with
        ``load_intermediate``. Over a 31-bit field, that last call needs at least one whole block.
        """
        parts, digests = self._message_and_output(values, results)
        log_rows = integer("log_rows_per_hash", log_rows_per_hash, 0, 31)
        load = boolean("load_intermediate", load_intermediate)
        store = boolean("store_intermediate", store_intermediate)
        count = self._count("results", digests)
        rows = count << log_rows
        for name, words in parts.items():
            if len(words) % rows if count else len(words):
                raise ValueError(
                    f"{name} has {len(words)} elements; it must be whole columns of {rows} rows,"
                    f" for {count} leaves of {1 << log_rows}"
                )
        if not count:
            return
        matrices = [words for words in parts.values() if words]
        length = sum(map(len, matrices)) // count
        if store and length % self.block_words:
            raise ValueError(
                f"a leaf has {length} words here; with store_intermediate that must be a multiple"
                f" of {self.block_words}"
            )
        if load and not (store or length or self._marks_the_end):
            raise ValueError("values is empty, and a stored state alone cannot give a digest")
        if load and not store and self._keeps_the_rate and length < self.block_words:
            raise ValueError(
                f"a leaf has {length} words here; with load_intermediate the last call must have at"
                f" least {self.block_words}, as a shorter block keeps words that are not stored"
            )
        while len(matrices) > _MAX_PARTS:
            # The first launch takes whole blocks, and leaves at least one.
            unit = rows * self.block_words // gcd(self.block_words, 1 << log_rows)
            room = min(sum(map(len, matrices[:_MAX_PARTS])), sum(map(len, matrices)) - unit)
            first, matrices = _split(matrices, room - room % unit)
            self._launch_leaves(first, digests, log_rows, load, True, stream)
            load = True
        self._launch_leaves(matrices, digests, log_rows, load, store, stream)

    def _launch_leaves(
        self,
        matrices: list[DeviceSlice],
        digests: DeviceSlice,
        log_rows: int,
        load: bool,
        store: bool,
        stream: StreamLike,
    ) -> None:
        count = len(digests) // self.capacity
        args = digests, count, sum(map(len, matrices)) // count, log_rows, load, store
        if len(matrices) > 1:
            parts = [arg for words in matrices for arg in (words, len(words) // count)]
            kernel, values = self._leaves_of_parts, parts + [None, 0] * (_MAX_PARTS - len(matrices))
        else:
            kernel, values = self._leaves, [*matrices] or [None]
        kernel().launch_1d(blocks_for(count, _THREADS), _THREADS, stream, *values, *args)

    def join(self, digests: Vector, others: Vector, stream: StreamLike = None) -> None:
        """Queue the replacing of digest i of ``digests`` by its parent with digest i of ``others``.

        The first is the left child. So the rows of a shorter matrix enter a layer of a tree.
        """
        lefts = vector("digests", digests, self.element)
        rights = vector_like("others", others, "digests", lefts, self.element)
        require_disjoint("digests", lefts, others=rights)
        if count := self._count("digests", lefts):
            blocks = blocks_for(count, _THREADS)
            self._join().launch_1d(blocks, _THREADS, stream, rights, lefts, count)

    def nodes(self, values: Vector, results: Vector, stream: StreamLike = None) -> None:
        """Queue one layer: digest i of ``results`` hashes digests 2i and 2i + 1 of ``values``."""
        children, parents = self._input_and_output(values, results)
        count = self._count("results", parents)
        require_length("values", children, 2 * len(parents), "twice that of results")
        if count:
            self._launch_layers(children, parents, 1, stream)

    def node_layers(
        self, values: Vector, results: Vector, layers_count: int, stream: StreamLike = None
    ) -> None:
        """Queue ``layers_count`` layers above the 2^k digests of ``values``.

        ``results`` is as long as ``values``, and gets the layers as consecutive lists.
        """
        layers = integer("layers_count", layers_count, 0, U32_MAX)
        if layers:
            leaves, nodes = self._input_and_output(values, results)
            require_length("results", nodes, len(leaves), "that of values")
            _require_layers(self._count("values", leaves), layers, counts_leaves=False)
            self._launch_layers(leaves, nodes, layers, stream)

    def tree(
        self,
        values: Columns,
        results: Vector,
        log_rows_per_hash: int,
        stream: StreamLike,
        layers_count: int,
    ) -> None:
        """Queue the leaves into the first half of ``results``, and the nodes into the second.

        ``layers_count`` counts the leaves too.
        """
        _, tree = self._message_and_output(values, results)
        layers = integer("layers_count", layers_count, 1, U32_MAX)
        count = self._count("results", tree, lists=2)
        if layers > 1:
            _require_layers(count, layers, counts_leaves=True)
        leaves, nodes = tree.split_at(len(tree) // 2)
        self.leaves(values, leaves, log_rows_per_hash, False, False, stream)
        self._launch_layers(leaves, nodes, layers - 1, stream)

    def _launch_layers(
        self, children: DeviceSlice, results: DeviceSlice, layers: int, stream: StreamLike
    ) -> None:
        max_cooperative = tuning.current().max_cooperative_nodes
        while layers:
            size = len(children)
            count = size // (2 * self.capacity)
            cooperative = count <= max_cooperative and self._node_layers
            done = min(layers, _COOPERATIVE_LAYERS_PER_LAUNCH) if cooperative else 1
            written, results = results.split_at(size - (size >> done))
            if cooperative:
                blocks = blocks_for(count, _COOPERATIVE_NODES_PER_BLOCK)
                cooperative().launch_1d(blocks, _THREADS, stream, children, written, count, done)
            elif count <= max_cooperative // 2 and self.element is Fr:  # each takes twice the lanes
                _BN254_NODES_BY_WARPS().launch_1d(count, WARP, stream, children, written)
            else:
                blocks = blocks_for(count, _THREADS)
                self._nodes().launch_1d(blocks, _THREADS, stream, children, written, count)
            children, layers = written[-(size >> done) :], layers - done

    def gather_paths(
        self,
        indexes: Vector,
        values: Vector,
        results: Vector,
        layers_count: int,
        stream: StreamLike = None,
    ) -> None:
        """Queue the gathering of the paths of the ``u32`` ``indexes`` from the tree ``values``.

        ``results`` gets ``layers_count`` lists of siblings, from the leaves up. An index out of
        range gives zeros.
        """
        wanted = vector("indexes", indexes, u32)
        tree, paths = self._input_and_output(values, results)
        require_disjoint("results", paths, indexes=wanted)
        layers, leaves = integer("layers_count", layers_count), self._count("values", tree, lists=2)
        _require_layers(leaves, layers, counts_leaves=False)
        reason = f"for {layers} layers of {len(wanted)} digests"
        require_length("results", paths, layers * self.capacity * len(wanted), reason)
        if blocks := blocks_for(len(paths), _THREADS):
            args = wanted, len(wanted), tree, leaves, self.capacity, paths, layers
            self._gather_paths(field=self.field).launch_1d(blocks, _THREADS, stream, *args)


def gather_rows(
    indexes: Vector,
    log_rows_per_index: int,
    values: MatrixChunk,
    result: MatrixChunk,
    stream: StreamLike = None,
) -> None:
    """Queue ``result[i * R + j, c] = values[indexes[i] * R + j, c]`` for all j < R.

    R is ``2**log_rows_per_index``, and ``indexes`` is ``u32``. Rows out of range read as 0. The
    matrices hold any one base field.
    """
    wanted = vector("indexes", indexes, u32)
    log_rows = integer("log_rows_per_index", log_rows_per_index, 0, 31)
    src = matrix_chunk("values", values, FIELDS)
    dst = matrix_chunk("result", result, src.field)
    if (dst.rows, dst.cols) != (len(wanted) << log_rows, src.cols):
        raise ValueError(
            f"result has {dst.rows} rows and {dst.cols} columns; it must have"
            f" {len(wanted) << log_rows} for these indexes, and {src.cols} as values does"
        )
    require_disjoint("result", dst.slice, values=src.slice, indexes=wanted)
    if blocks := blocks_for(dst.rows * dst.cols, _THREADS):
        sides = src.pointer(), src.stride, src.rows, dst.pointer(), dst.stride, dst.rows
        kernel = _GATHER_ROWS(field=src.field)
        kernel.launch_1d(blocks, _THREADS, stream, wanted, log_rows, *sides, dst.cols)


def _split(slices: list[DeviceSlice], at: int) -> tuple[list[DeviceSlice], list[DeviceSlice]]:
    """Cut a list of slices after ``at`` elements in all, and drop the empty pieces."""
    heads, tails = [], []
    for words in slices:
        head, tail = words.split_at(min(at, len(words)))
        heads.append(head)
        tails.append(tail)
        at -= len(head)
    return [*filter(len, heads)], [*filter(len, tails)]


def _require_layers(leaves: int, layers: int, counts_leaves: bool) -> None:
    max_layers = log2_exact("the number of leaves", leaves) + counts_leaves
    if layers > max_layers:
        raise ValueError(
            f"layers_count is {layers}; with {leaves} leaves it can be at most {max_layers}"
        )
