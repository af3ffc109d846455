"""The transcripts' duplex sponges of Poseidon2 on the host: boojum's two, and Plonky3's."""

import copy
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from boojum_gpu.fields import Field, Goldilocks, P, Words
from boojum_gpu.hashes import _bn254, _small, poseidon2
from boojum_gpu.hashes._hashers import POSEIDON2_BN254, Hasher
from boojum_gpu.hashes._permutation import RATE, WIDTH
from cudart_py import DeviceSlice, StreamLike, upload_scratch


class Duplex(ABC):
    """A message is any words of ``field``: its elements, or with a ``hasher`` its digests."""

    field: Field = Goldilocks

    @abstractmethod
    def absorb(self, words: Words, hasher: Hasher | None) -> None: ...

    @abstractmethod
    def squeeze(self, count: int) -> list[int]: ...

    @abstractmethod
    def queue_absorb(
        self, words: DeviceSlice, hasher: Hasher | None, stream: StreamLike
    ) -> None: ...

    @abstractmethod
    def queue_absorb_halves(self, words: DeviceSlice, stream: StreamLike) -> None:
        """Absorb the low and the high 32 bits of each word."""

    @abstractmethod
    def queue_squeeze(self, count: int, stream: StreamLike) -> DeviceSlice: ...

    @abstractmethod
    def copy(self) -> Self: ...


class _HostDuplex(Duplex):
    """Its lists are replaced and never changed, as copies share them."""

    def queue_absorb(self, words: DeviceSlice, hasher: Hasher | None, stream: StreamLike) -> None:
        self.absorb(words.to_numpy(stream), hasher)

    def queue_absorb_halves(self, words: DeviceSlice, stream: StreamLike) -> None:
        self.absorb(words.to_numpy(stream).astype("<u8").view("<u4"), None)

    def queue_squeeze(self, count: int, stream: StreamLike) -> DeviceSlice:
        return self._upload(self.squeeze(count), stream)

    def copy(self) -> Self:
        return copy.copy(self)

    def _upload(self, words: list[int], stream: StreamLike) -> DeviceSlice:
        return upload_scratch(self.field, np.array(words, self.field.numpy_dtype), stream)


class GoldilocksDuplex(_HostDuplex):
    """boojum's sponge, which ends a message with a 1."""

    _WIDTH, _RATE = WIDTH, RATE

    def __init__(self) -> None:
        self._state = [0] * self._WIDTH
        self._pending: list[int] = []  # the sponge's elements, absorbed since the last permutation
        self._unread: list[int] = []  # the words of the last permutation that are left to hand out

    def absorb(self, words: Words, hasher: Hasher | None) -> None:
        if hasher:
            given = hasher.to_elements(words.reshape(-1, hasher.digest_words))
        else:
            given = words.tolist()
        self._absorb_elements([word % P for word in given])

    def _absorb_elements(self, words: list[int]) -> None:
        self._pending = self._pending + words

    def squeeze(self, count: int) -> list[int]:
        words = []
        for _ in range(count):
            if self._pending or not self._unread:
                # With nothing absorbed, overwriting the rate with itself only permutes.
                self._permute([*self._pending, 1] if self._pending else self._state[: self._RATE])
                self._pending = []
            word, *self._unread = self._unread
            words.append(word)
        return words

    def _permute(self, message: list[int]) -> None:
        """Overwrite the rate with each block of ``message``, permute, and refill the words."""
        state, padded = self._state, message + [0] * (-len(message) % RATE)
        for start in range(0, len(padded), RATE):
            state = poseidon2.PERMUTATION.one(padded[start : start + RATE] + state[RATE:])
        self._state, self._unread = state, state[:RATE]


class BN254Duplex(GoldilocksDuplex):
    """rescue_poseidon's ``Poseidon2Transcript``, whose sponge has elements of BN254's scalar field.

    Three words share an element, whereas a digest over BN254 has one to itself, and so has the 1
    that ends a message. Each of the rate's two elements gives its three low words as challenges.
    """

    _WIDTH, _RATE = _bn254.WIDTH, _bn254.RATE
    _free_words = 0  # in the last pending element

    def absorb(self, words: Words, hasher: Hasher | None) -> None:
        if hasher is not POSEIDON2_BN254:
            super().absorb(words, hasher)
        elif digests := _bn254.from_digests(words):
            self._pending, self._free_words = self._pending + digests, 0

    def _absorb_elements(self, words: list[int]) -> None:
        pending = self._pending.copy()
        free = self._free_words if pending else 0
        for place, word in enumerate(words[:free], _bn254.ELEMENT_WORDS - free):
            pending[-1] |= word << 64 * place
        self._pending = pending + _bn254.pack(words[free:])
        self._free_words = (free - len(words)) % _bn254.ELEMENT_WORDS

    def _permute(self, message: list[int]) -> None:
        self._state = _bn254.absorb(self._state, message)
        words = _bn254.to_digests(self._state[: self._RATE])[:, : _bn254.ELEMENT_WORDS]
        self._unread = [word % P for word in words.ravel().tolist()]


class SmallDuplex(_HostDuplex):
    """Plonky3's ``DuplexChallenger`` over a 31-bit field.

    A block's length is added to the capacity, and the rate is handed out from its end.
    """

    def __init__(self, field: Field) -> None:
        self.field, self._state = field, [0] * _small.WIDTH
        # These count the elements of the rate that a message has overwritten, and that are left.
        self._filled = self._unread = 0

    def absorb(self, words: Words, hasher: Hasher | None) -> None:
        message, start = (words.ravel() % self.field.ORDER).tolist(), 0
        while block := message[start : start + _small.RATE - self._filled]:
            end, start = self._filled + len(block), start + len(block)
            self._state = self._state[: self._filled] + block + self._state[end:]
            self._filled, self._unread = end, 0
            if end == _small.RATE:
                self._end_block()

    def _end_block(self) -> None:
        state, filled, rate = self._state, self._filled, _small.RATE
        if filled:
            state = state[:filled] + [0] * (rate - filled) + state[rate:]
            state[rate] += filled
        self._state = _small.permutation(self.field).one(state)
        self._filled, self._unread = 0, rate

    def squeeze(self, count: int) -> list[int]:
        words = []
        for _ in range(count):
            if not self._unread:
                self._end_block()
            self._unread -= 1
            words.append(self._state[self._unread])
        return words

    def queue_state(self, stream: StreamLike) -> DeviceSlice:
        """Return the state as the kernels store it, for the search for a witness."""
        return self._upload([*self._state, self._filled, self._unread], stream)
