"""Commits to a host array, whose upload overlaps the extending and hashing of its first columns."""

from collections.abc import Callable
from contextlib import closing
from itertools import chain

from boojum_gpu._device import tuning
from boojum_gpu.commitment._commitment import Commitment
from boojum_gpu.commitment._merkle import Tree
from boojum_gpu.fields import BF, FieldArray, Words
from boojum_gpu.hashes import Hasher
from boojum_gpu.poly import Coefficients, Evaluations, lde_from_host
from cudart_py import StreamLike

_GOLDILOCKS_RATE = 8


def commit_from_host(
    kind: type[Evaluations] | type[Coefficients],
    columns: Words | FieldArray,
    lde_factor: int,
    cap_size: int,
    hasher: Hasher,
    stream: StreamLike,
    start: Callable[[str], None],
) -> Commitment:
    """Queue the whole commitment. The sizes have been checked."""
    # A group must be whole blocks of the sponge. The smaller it is, the less is left at the end.
    multiple = _GOLDILOCKS_RATE if hasher.element is BF else tuning.current().lde_group_words
    parts = lde_from_host(kind, columns, lde_factor, stream, multiple=multiple, on_stage=start)
    with closing(parts):
        first, lde = next(parts)
        start("leaves")
        tree = Tree(hasher, lde.domain.size, stream)
        groups = chain([lde[first]], (lde[group] for group, _ in parts))
        tree.hash_rows(groups, len(lde), 0, stream)
    start("nodes")
    return Commitment._above(lde, lde.domain, tree, cap_size, stream)
