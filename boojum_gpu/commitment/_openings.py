"""Openings of Merkle trees, and their check on the host."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boojum_gpu._bits import log2, log2_exact
from boojum_gpu.commitment._shape import MAX_LOG_LEAVES, checked_shapes
from boojum_gpu.fields import Field, Words, checked_words
from boojum_gpu.hashes import POSEIDON2, Hasher, as_hasher
from cudart_py.checks import any_integer, instance, integer, require_unmasked, type_name

DIGEST_WORDS = 4  # over Goldilocks and BN254; each hasher has its ``digest_words``


@dataclass(frozen=True, eq=False)
class Opening:
    """One leaf: its words, and the siblings on its path from the leaf up, a row for each."""

    leaf_elements: Words
    proof: Words


class OpenedTree(NamedTuple):
    """The n openings of one tree, as ``leaves`` (n, width) and ``paths`` (n, depth, words).

    In a tree of mixed heights, ``joined`` has the rows that enter so many layers above the leaves.
    Where ``partners`` (n, depth) is not -1, the sibling is that opening's node, and not the path's.
    """

    cap: Words
    indexes: Sequence[int]
    leaves: Words
    paths: Words
    joined: Mapping[int, Words] = MappingProxyType({})
    partners: NDArray[np.int64] | None = None


def leaf_indexes(indexes: Iterable[int], leaves: int) -> list[int]:
    numbers = [any_integer("an index", index) for index in indexes]
    for number in numbers:
        if not 0 <= number < leaves:
            raise IndexError(f"index {number} is out of range for {leaves} leaves")
    return numbers


def _words(name: str, value: Any, field: Field, length: int | None, *rest: int) -> Words:
    """Check an array's shape, in which None is any extent. Lists, as from JSON, convert exactly."""
    shape = (length, *rest)
    require_unmasked(name, value)
    if isinstance(value, list | tuple):
        value = (
            checked_words(name, value, field) if value else np.zeros((0, *rest), field.numpy_dtype)
        )
    if not isinstance(value, np.ndarray) or value.dtype != field.numpy_dtype:
        found = getattr(value, "dtype", type_name(value))
        raise TypeError(
            f"{name} must be an array of {field.numpy_dtype} or a list, not {found}, as the hasher"
            f" is over {field.NAME}"
        )
    fits = (wanted in (None, extent) for wanted, extent in zip(shape, value.shape, strict=True))
    if value.ndim != len(shape) or not all(fits):
        wanted = ", ".join("n" if extent is None else str(extent) for extent in shape)
        raise ValueError(f"{name} has the shape {value.shape}; it must have ({wanted})")
    return value


def verify_openings(
    cap: Words,
    indexes: Iterable[int],
    openings: Iterable[Opening],
    *,
    width: int,
    depth: int,
    hasher: Any = POSEIDON2,
) -> bool:
    """Tell whether every opening is the leaf at its index in the tree of ``cap``. Needs no device.

    The hash marks neither a leaf's length nor its layer, so the verifier must know both, and not
    from the openings: a leaf has ``width`` words, and lies ``depth`` layers below the cap.
    """
    hasher = as_hasher(hasher)
    top = _checked_cap(cap, hasher)
    width, depth = integer("width", width, 1), integer("depth", depth, 0, MAX_LOG_LEAVES)
    return _verify(top, indexes, openings, [(width, len(top) << depth)], hasher)


def verify_mixed_openings(
    cap: Words,
    indexes: Iterable[int],
    openings: Iterable[Opening],
    *,
    shapes: Sequence[tuple[int, int]],
    hasher: Any,
) -> bool:
    """Do as ``verify_openings`` for ``commit_mixed``.

    ``shapes`` has the columns of words and the rows of each codeword, which the verifier must know.
    """
    top = _checked_cap(cap, hasher := as_hasher(hasher))
    return _verify(top, indexes, openings, checked_shapes("shapes", shapes, len(top)), hasher)


def _checked_cap(cap: Any, hasher: Hasher) -> Words:
    top = _words("cap", cap, hasher.field, None, hasher.digest_words)
    log2_exact("the cap's number of digests", len(top))
    return top % hasher.field.ORDER if hasher.element is hasher.field else top


def _verify(
    top: Words,
    indexes: Iterable[int],
    openings: Iterable[Opening],
    shapes: list[tuple[int, int]],
    hasher: Hasher,
) -> bool:
    widths, heights = zip(*shapes, strict=True)
    field, width, depth = hasher.field, sum(widths), log2(max(heights) // len(top))
    batch = [instance("each of openings", opening, Opening) for opening in openings]
    numbers = leaf_indexes(indexes, len(top) << depth)
    if len(numbers) != len(batch):
        raise ValueError(f"there are {len(numbers)} indexes for {len(batch)} openings")
    leaves = [_words("leaf_elements", opening.leaf_elements, field, None) for opening in batch]
    paths = [_words("proof", opening.proof, field, None, hasher.digest_words) for opening in batch]
    if {*map(len, leaves)} - {width} or {*map(len, paths)} - {depth}:
        return False
    if not batch:
        return True
    layers, words = np.repeat([log2(max(heights) // h) for h in heights], widths), np.stack(leaves)
    rows = {layer: words[:, layers == layer] for layer in set(layers.tolist())}
    tree = OpenedTree(top, numbers, rows.pop(0), np.stack(paths), rows)
    return bool(paths_reach_caps([tree], hasher)[0].all())


def paths_reach_caps(
    trees: Sequence[OpenedTree], hasher: Any = POSEIDON2
) -> list[NDArray[np.bool]]:
    """Tell for each opening of each tree whether its path leads to its place in the cap.

    Each layer of all the trees is hashed in one batch. The caller has checked widths and depths.
    """
    hasher = as_hasher(hasher)
    places = [
        np.array(leaf_indexes(tree.indexes, len(tree.cap) << tree.paths.shape[1]), np.int64)
        for tree in trees
    ]
    nodes = hasher.hash_leaves([tree.leaves for tree in trees])
    for layer in range(max((tree.paths.shape[1] for tree in trees), default=0)):
        rising = [i for i, tree in enumerate(trees) if tree.paths.shape[1] > layer]
        children = np.concatenate([nodes[i] for i in rising])
        siblings = np.concatenate([_siblings(trees[i], layer, nodes[i]) for i in rising])
        is_right = np.concatenate([places[i] & 1 for i in rising])[:, None]
        parents = hasher.hash_nodes(
            np.where(is_right, siblings, children), np.where(is_right, children, siblings)
        )
        for i in rising:
            nodes[i], parents = np.split(parents, [len(nodes[i])])
            places[i] >>= 1
            if (rows := trees[i].joined.get(layer + 1)) is not None:
                nodes[i] = hasher.hash_nodes(nodes[i], *hasher.hash_leaves([rows]))
    reached = zip(trees, places, nodes, strict=True)
    return [(tree.cap[place] == node).all(axis=1) for tree, place, node in reached]


def _siblings(tree: OpenedTree, layer: int, nodes: Words) -> Words:
    if tree.partners is None:
        return tree.paths[:, layer]
    partners = tree.partners[:, layer]
    return np.where(partners[:, None] < 0, tree.paths[:, layer], nodes[partners])
