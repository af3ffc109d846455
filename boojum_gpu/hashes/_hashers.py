"""The hashers: each adds a host side, for verifiers, to the Merkle kernels of its hash."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np

from boojum_gpu.fields import (
    BF,
    BabyBear,
    Field,
    Fr,
    Goldilocks,
    KoalaBear,
    Words,
    checked_field,
    checked_words,
)
from boojum_gpu.hashes import _bn254, _small, poseidon2
from boojum_gpu.hashes._merkle import MerkleKernels
from boojum_gpu.hashes._permutation import CAPACITY, RATE, WIDTH, Permutation
from cudart_py.checks import integer

_MDS_SHIFTS = (0, 0, 1, 0, 3, 5, 1, 8, 12, 3, 16, 10)


class Hasher(MerkleKernels, ABC):
    """A hash for Merkle trees, such as ``POSEIDON2``. Its messages are words of ``field``.

    The methods that take slices queue kernels. On the device a digest is ``capacity`` values of
    the type ``element``, and element e of digest i in a list of n lies at ``e * n + i``.

    The methods that take arrays compute on the host, and need no device. There a digest is
    ``digest_words`` words: field elements, or for BN254 one plain integer, low word first.
    """

    name: str

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        if self.field is not Goldilocks:
            return as_hasher, (None, self.field)
        return resolve_name, (f"boojum_gpu.hashes:{self.name}",)

    def hash_leaves(self, trees: Iterable[Any]) -> list[Words]:
        """Hash each row of each array of shape (n, width), giving (n, digest_words) for each.

        The arrays may differ in shape. Hashing several in one call is faster than one by one.
        """
        arrays = [checked_words("the leaves of a tree", leaves, self.field) for leaves in trees]
        for leaves in arrays:
            if leaves.ndim != 2:
                raise ValueError(
                    f"the leaves of a tree have the shape {leaves.shape}; it must be (n, width),"
                    " and trees must be a list of such arrays"
                )
        return self._hash_leaves(arrays)

    def hash_nodes(self, left: Any, right: Any) -> Words:
        """Return the parent of each pair of digests. All have the shape (n, digest_words)."""
        lefts, rights = checked_digests("left", left, self), checked_digests("right", right, self)
        if lefts.ndim != 2 or lefts.shape != rights.shape:
            raise ValueError(
                f"left and right have the shapes {lefts.shape} and {rights.shape}; both must be"
                f" the same (n, {self.digest_words})"
            )
        return self._hash_nodes(lefts, rights)

    def digests_from_device(self, array: Any, count: int) -> Words:
        """Turn the ``to_numpy()`` of k lists of ``count`` digests into (k, count, digest_words)."""
        words = checked_words("array", array, self.field)
        list_words = self.digest_words * integer("count", count)
        lists = words.size // list_words if list_words else 0
        if lists * list_words != words.size:
            raise ValueError(f"array has {words.size} words; it must be lists of {count} digests")
        return self._from_device(words, lists, count)

    @abstractmethod
    def is_canonical(self, digests: Any) -> bool:
        """Tell whether all digests are reduced. A verifier must refuse others, as aliases."""

    @abstractmethod
    def to_elements(self, digests: Any) -> list[int]:
        """Return elements of ``field`` for a transcript, which differ for all canonical digests."""

    @abstractmethod
    def _hash_leaves(self, trees: list[Words]) -> list[Words]: ...

    @abstractmethod
    def _hash_nodes(self, left: Words, right: Words) -> Words: ...

    @abstractmethod
    def _from_device(self, words: Words, lists: int, count: int) -> Words: ...


def checked_digests(name: str, value: Any, hasher: Hasher) -> Words:
    words = checked_words(name, value, hasher.field)
    if words.shape[-1:] != (hasher.digest_words,):
        raise ValueError(
            f"{name} has the shape {words.shape}; a digest is a row of {hasher.digest_words} words"
        )
    return words


class _FieldHasher(Hasher):
    """An overwrite-mode sponge over the field of its messages, which marks no end.

    The rest of a short last block is zeros for boojum, and keeps its words for Plonky3. A node is
    the first words of the permutation of its children, which are filled up with zeros.
    """

    def __init__(
        self, name: str, namespace: str, field: Field, capacity: int, permutation: Permutation
    ) -> None:
        super().__init__(namespace, field, capacity, RATE, marks_the_end=False)
        self.name, self._permutation = name, permutation

    def is_canonical(self, digests: Any) -> bool:
        return bool((checked_digests("digests", digests, self) < self.field.ORDER).all())

    def to_elements(self, digests: Any) -> list[int]:
        return list(checked_digests("digests", digests, self).ravel().tolist())

    def _blank_states(self, count: int) -> Words:
        return np.zeros((RATE + self.capacity, count), self.field.numpy_dtype)

    def _hash_leaves(self, trees: list[Words]) -> list[Words]:
        # With the widest first, the leaves that have words left are always the first columns.
        order = sorted(range(len(trees)), key=lambda i: -trees[i].shape[1])
        columns, count = {}, 0
        for i in order:
            columns[i] = slice(count, count + len(trees[i]))
            count += len(trees[i])
        states = self._blank_states(count)
        for start in range(0, trees[order[0]].shape[1] if trees else 0, RATE):
            unfinished = [i for i in order if trees[i].shape[1] > start]
            active = states[:, : columns[unfinished[-1]].stop]
            if not self._keeps_the_rate:
                active[:RATE] = 0
            for i in unfinished:
                block = trees[i][:, start : start + RATE].T
                active[: len(block), columns[i]] = block
            active[:] = self._permutation.many(active)
        return [states[: self.capacity, columns[i]].T.copy() for i in range(len(trees))]

    def _hash_nodes(self, left: Words, right: Words) -> Words:
        states = self._blank_states(len(left))
        states[: 2 * self.capacity] = np.hstack([left, right]).T
        return self._permutation.many(states)[: self.capacity].T.copy()

    def _from_device(self, words: Words, lists: int, count: int) -> Words:
        return words.reshape(lists, self.capacity, count).transpose(0, 2, 1).copy()


class _BN254Hasher(Hasher):
    name = "POSEIDON2_BN254"

    def __init__(self) -> None:
        super().__init__("bn254", Fr, 1, _bn254.BLOCK_WORDS, marks_the_end=True)

    def is_canonical(self, digests: Any) -> bool:
        words = checked_digests("digests", digests, self)
        return max(_bn254.from_digests(words), default=0) < Fr.ORDER

    def to_elements(self, digests: Any) -> list[int]:
        words = checked_digests("digests", digests, self)
        return list(words.astype("<u8").ravel().view("<u4").tolist())

    def _hash_leaves(self, trees: list[Words]) -> list[Words]:
        return [_bn254.to_digests(map(_bn254.hash_words, leaves.tolist())) for leaves in trees]

    def _hash_nodes(self, left: Words, right: Words) -> Words:
        pairs = [*zip(_bn254.from_digests(left), _bn254.from_digests(right), strict=True)]
        # Paths meet on their way up, and a permutation costs far more than a look-up.
        parents = {pair: _bn254.permute([*pair, 0])[0] for pair in set(pairs)}
        return _bn254.to_digests(parents[pair] for pair in pairs)

    def _from_device(self, words: Words, lists: int, count: int) -> Words:
        plain = (
            stored * _bn254.FROM_MONTGOMERY % Fr.ORDER for stored in _bn254.from_digests(words)
        )
        return _bn254.to_digests(plain).reshape(lists, count, self.digest_words)


def _mds_layer(state: Sequence[Any]) -> list[Any]:
    """Multiply by the first Poseidon's circulant matrix."""
    return [
        sum(state[(i + distance) % WIDTH] << shift for distance, shift in enumerate(_MDS_SHIFTS))
        for i in range(WIDTH)
    ]


def _plonky3_hasher(field: Field) -> Hasher:
    name, capacity = f"POSEIDON2_{field.NAME.upper()}", _small.WIDTH - RATE
    return _FieldHasher(name, "poseidon2_small", field, capacity, _small.permutation(field))


_POSEIDON = Permutation(list, _mds_layer, _mds_layer, partial_constants=WIDTH)
POSEIDON2: Hasher = _FieldHasher("POSEIDON2", "poseidon2", BF, CAPACITY, poseidon2.PERMUTATION)
POSEIDON: Hasher = _FieldHasher("POSEIDON", "poseidon", BF, CAPACITY, _POSEIDON)
POSEIDON2_BN254: Hasher = _BN254Hasher()
_DEFAULTS = {BF: POSEIDON2} | {field: _plonky3_hasher(field) for field in _small.SMALL_FIELDS}
POSEIDON2_BABYBEAR: Hasher = _DEFAULTS[BabyBear]
POSEIDON2_KOALABEAR: Hasher = _DEFAULTS[KoalaBear]


def as_hasher(hasher: object, field: Field | None = None) -> Hasher:
    """Return a ``Hasher`` itself, or the one behind a class such as ``GLHasher``.

    It must be one for messages of ``field``, if that is given. None stands for the field's
    Poseidon2, and with no field for ``POSEIDON2``.
    """
    wanted = Goldilocks if field is None else checked_field(field)
    if hasher is None:
        return _DEFAULTS[wanted]
    found = getattr(hasher, "hasher", None) if isinstance(hasher, type) else hasher
    if not isinstance(found, Hasher):
        names = ", ".join(map(repr, [*_DEFAULTS.values(), POSEIDON, POSEIDON2_BN254]))
        raise TypeError(
            f"hasher must be {names}, or one of the classes GLHasher, BNHasher, Poseidon and"
            f" Poseidon2, not {hasher!r}"
        )
    if field is not None and found.field is not field:
        raise TypeError(
            f"the hasher {found} is over {found.field.NAME}; it must be over {field.NAME}, as"
            f" {_DEFAULTS[field]} is"
        )
    return found
