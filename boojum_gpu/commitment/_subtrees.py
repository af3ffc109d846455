"""The lowest layers of a ``LazyLde``'s tree, which are computed in pieces and not kept."""

from math import gcd

from boojum_gpu._bits import log2
from boojum_gpu._device import tuning
from boojum_gpu._device.kernels import WARP, Kernel, blocks_for, launch_threads
from boojum_gpu._device.operands import Matrix
from boojum_gpu._device.scratch import zeroed_scratch
from boojum_gpu._device.sources import constant
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import ntt
from boojum_gpu.commitment._merkle import Tree, in_words, min_last_words, word_columns
from boojum_gpu.commitment._queries import Queries
from boojum_gpu.fields import FIELDS
from boojum_gpu.hashes import Hasher
from boojum_gpu.poly import Domain, LazyLde
from cudart_py import DeviceSlice, StreamLike, alloc_scratch
from cudart_py.dry_run import is_dry_run

_PATH = "merkle/subtree_rows.cu"
_THREADS = constant(_PATH, "ROWS_THREADS")
_COPY_FROM_COSET = Kernel(_PATH, "copy_from_coset", fields=FIELDS)
_WRITE_POWERS = Kernel(_PATH, "write_subtree_powers", fields=FIELDS)
_REDUCE = Kernel(_PATH, "reduce_to_subtrees", fields=FIELDS)


def max_height(lde: LazyLde, domain: Domain, cap_size: int) -> int:
    """A subtree lies within one coset, and below the cap."""
    return log2(min(lde.size, domain.size // cap_size))


def hash_subtrees(
    lde: LazyLde, domain: Domain, cap_size: int, hasher: Hasher, stream: StreamLike
) -> Tree:
    """Return a tree whose leaves are the subtrees' roots. It takes one block of rows at a time."""
    height = max(log2(domain.size) - log2(tuning.current().max_subtree_roots), 0)
    height = min(height, max_height(lde, domain, cap_size))
    rows = max(lde.size, min(tuning.current().lde_block_rows, domain.size))
    if domain.coset(0, lde.size) in lde.kept:
        rows = lde.size
    top, tree = Tree(hasher, domain.size >> height, stream), Tree(hasher, rows, stream)
    min_last = blocks_for(min_last_words(hasher) * len(lde), word_columns(lde))
    multiple = hasher.block_words // gcd(hasher.block_words, word_columns(lde[:1]))
    # All blocks take the same memory and kernels, so one tells a dry run all that it asks.
    for number in range(1 if is_dry_run() else domain.size // rows):
        block = domain.coset(number, rows)
        groups = (group.on(block, stream) for _, group in lde.groups(block, multiple, min_last))
        tree.hash_rows(groups, len(lde), 0, stream)
        tree.hash_nodes(height, stream)
        top.set_leaves(number * rows >> height, tree.layer(height), stream)
    return top


def subtree_rows(lde: LazyLde, domain: Domain, height: int, subtrees: Queries) -> DeviceMatrix:
    """Return the rows of each query's subtree, one after another."""
    count, stream = len(subtrees.indexes), subtrees.stream
    leaves = 1 << (count - 1).bit_length() << height  # a power of two, as a tree needs
    rows = DeviceMatrix(zeroed_scratch(lde.field, leaves * word_columns(lde), stream), leaves)
    cosets = domain.size // lde.size
    kept = sum(k.size == lde.size and not domain.vanishing(k.shift) for k in lde.kept)
    if count < tuning.current().queries_per_transform * (cosets - kept):
        _from_coefficients(lde, domain, height, subtrees, rows)
    else:
        _from_cosets(lde, domain, height, subtrees, rows)
    return rows


def tree_over(rows: DeviceMatrix, height: int, hasher: Hasher, stream: StreamLike) -> Tree:
    """Hash those rows, up to the subtrees' roots."""
    tree = Tree(hasher, rows.rows(), stream)
    hasher.leaves(rows.slice(), tree.layer(0), stream=stream)
    tree.hash_nodes(height, stream)
    return tree


def _from_cosets(
    lde: LazyLde, domain: Domain, height: int, subtrees: Queries, rows: DeviceMatrix
) -> None:
    """Compute every coset, since the host does not know which ones the queries fall in."""
    indexes, shift, stream, _ = subtrees
    cosets = domain.size // lde.size
    for number in range(cosets):
        coset = domain.coset(number, lde.size)
        for columns, group in lde.groups(coset):
            words = in_words(group.on(coset, stream))
            launch_threads(
                _COPY_FROM_COSET(field=lde.field),
                len(indexes) * words.cols() << height,
                _THREADS,
                stream,
                *(indexes, len(indexes), shift, height, log2(lde.size), number, cosets),
                *(words.slice(), words.cols(), _columns_from(rows, lde, columns), rows.stride()),
            )
            del words  # so that the next group can take their memory


def _from_coefficients(
    lde: LazyLde, domain: Domain, height: int, subtrees: Queries, rows: DeviceMatrix
) -> None:
    """Compute each subtree alone, at one product for each query and coefficient."""
    indexes, shift, stream, _ = subtrees
    sizes = height, log2(lde.size)
    powers = alloc_scratch(lde.field, len(indexes) * ((lde.size >> height) + (1 << height)), stream)
    points = log2(domain.size), int(domain.shift), int(domain.generator)
    args = indexes, len(indexes), shift, *sizes, *points, powers
    launch_threads(_WRITE_POWERS(field=lde.field), len(powers), _THREADS, stream, *args)
    for columns, group in lde.groups():
        words = in_words(group.coefficients(stream))
        launch_threads(
            _REDUCE(field=lde.field),
            WARP * len(indexes) * words.cols() << height,
            _THREADS,
            stream,
            *(len(indexes), *sizes, powers),
            *(words.slice(), words.cols(), _columns_from(rows, lde, columns), rows.stride()),
        )
        del words
    runs = Matrix(rows.slice(), 1 << height, 0, 1 << height, len(rows.slice()) >> height)
    ntt.transform(runs, runs, stream, inverse=False, reversed_input=False)


def _columns_from(rows: DeviceMatrix, lde: LazyLde, columns: slice) -> DeviceSlice:
    return rows[word_columns(lde[: columns.start]) : word_columns(lde[: columns.stop])].slice()
