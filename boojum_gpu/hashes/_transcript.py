"""The Fiat-Shamir transcript: messages, challenges, query indexes and the proof of work."""

import copy
from typing import Any, Self

import numpy as np

from boojum_gpu._bits import log2_exact
from boojum_gpu._device.kernels import Kernel, blocks_for, launch_threads
from boojum_gpu._device.operands import Vector, plain_slice
from boojum_gpu._device.scratch import zeroed_scratch
from boojum_gpu.fields import BF, TWO_ADICITY, VEF, ExtensionField, FieldArray, P
from boojum_gpu.hashes._device_duplex import DeviceDuplex
from boojum_gpu.hashes._duplex import BN254Duplex, Duplex, GoldilocksDuplex
from boojum_gpu.hashes._hashers import DIGEST_WORDS, as_hasher, checked_digests
from boojum_gpu.hashes._work import BLAKE2S_WORK, MAX_BITS, SEED_WORDS, ProofOfWork
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, u32, u64
from cudart_py.checks import U64_MAX, any_integer, instance, integer, type_name

_CUT_INDEXES, _THREADS = Kernel("transcript/indexes.cu", "cut_indexes"), 128


class Transcript:
    """Turns all that a prover has sent into the verifier's challenges. It computes on the host.

    Both sides must make the same calls in the same order. Only the sequence of words between two
    challenges counts, not how calls divide it, so absorb the length of anything that can vary.

    >>> transcript = Transcript()
    >>> transcript.absorb([1, 2, 3], ExtensionField(4, 5))
    >>> alpha = transcript.challenge()

    The methods that start with ``queue`` do the same with values on the device. With a transcript
    from ``on_device`` they do not wait.
    """

    _FIELD, _ON_HOST = "goldilocks", GoldilocksDuplex

    def __init__(self, work: ProofOfWork = BLAKE2S_WORK) -> None:
        self._work = instance("work", work, ProofOfWork)
        self._stream: StreamLike = None
        self._sponge: Duplex = self._ON_HOST()

    @classmethod
    def on_device(cls, stream: StreamLike = None, work: ProofOfWork = BLAKE2S_WORK) -> Self:
        """Make a transcript with the same values that stays on the device.

        Host values come and go on ``stream``. That round trip costs less than one permutation in
        Python.
        """
        transcript = cls(work)
        transcript._sponge, transcript._stream = DeviceDuplex(cls._FIELD, stream), stream
        return transcript

    def copy(self) -> Self:
        """Return a transcript that goes on from here by itself."""
        return copy.copy(self)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _sponge=self._sponge.copy())
        return other

    def absorb(self, *values: Any) -> None:
        """Add integers, field values, arrays, or nested lists of these, in row-major order.

        An extension value counts as c0 and then c1, and a word as its residue modulo p.
        """
        self._sponge.absorb(np.array(_elements(values), np.uint64), None)

    def absorb_cap(self, cap: Any, hasher: Any) -> None:
        """Add digests of the ``hasher``, each a row of 4 words."""
        self._sponge.absorb(checked_digests("cap", cap), as_hasher(hasher))

    def queue_absorb(self, values: Vector, stream: StreamLike = None) -> None:
        """Add a slice of ``BF`` or ``ExtensionField``."""
        words = plain_slice("values", values, (BF, ExtensionField)).transmute(BF)
        self._sponge.queue_absorb(words, None, stream)

    def queue_absorb_cap(self, cap: Vector, hasher: Any, stream: StreamLike = None) -> None:
        """Add digests as ``Commitment.queue_cap`` gives them: 4 words of ``BF`` for each."""
        if len(words := plain_slice("cap", cap, BF)) % DIGEST_WORDS:
            raise ValueError(f"cap has {len(words)} words; each digest has {DIGEST_WORDS}")
        self._sponge.queue_absorb(words, as_hasher(hasher), stream)

    def squeeze(self) -> BF:
        """Return the next base element."""
        return BF(*self._sponge.squeeze(1))

    def challenge(self) -> ExtensionField:
        """Return the next two elements as an extension value."""
        return ExtensionField(*self._sponge.squeeze(2))

    def queue_challenges(self, count: int, stream: StreamLike = None) -> DeviceSlice:
        """Return the next ``count`` challenges, as a slice of ``ExtensionField``."""
        words = self._sponge.queue_squeeze(2 * integer("count", count), stream)
        return words.transmute(ExtensionField)

    def query_indexes(self, count: int, size: int) -> list[int]:
        """Return ``count`` indexes below ``size``, a power of two up to 2^32. They may repeat."""
        bits, words = _index_bits_and_words(count, size)
        usable, buffer = 64 - bits, 0
        for word in reversed(self._sponge.squeeze(words)):
            buffer = buffer << usable | word % 2**usable
        return [(buffer >> bits * number) % 2**bits for number in range(count)]

    def queue_indexes(self, count: int, size: int, stream: StreamLike = None) -> DeviceSlice:
        """Return those indexes as a slice of ``u32``."""
        bits, words = _index_bits_and_words(count, size)
        drawn = self._sponge.queue_squeeze(words, stream)
        indexes = alloc_scratch(u32, count, stream)
        args = drawn, bits, indexes, len(indexes)
        launch_threads(_CUT_INDEXES(), len(indexes), _THREADS, stream, *args)
        return indexes

    def grind(self, bits: int, stream: StreamLike = None) -> int:
        """Find a proof of work on the device, absorb it, and return its nonce.

        It makes each try at better challenges cost 2^bits hashes. For 0 bits the nonce is 0, and
        nothing is absorbed. ``stream`` defaults to the transcript's own.
        """
        if not integer("bits", bits, 0, MAX_BITS):
            return 0
        stream = self._stream if stream is None else stream
        return int(self.queue_grind(bits, stream).to_numpy(stream)[0])

    def queue_grind(self, bits: int, stream: StreamLike = None) -> DeviceSlice:
        """Return that nonce as a slice of one ``u64``."""
        if not integer("bits", bits, 0, MAX_BITS):
            return zeroed_scratch(u64, 1, stream)
        nonce = alloc_scratch(u64, 1, stream)
        seed = self._sponge.queue_squeeze(SEED_WORDS, stream).transmute(self._work.seed_type)
        self._work.search(seed, bits, U64_MAX, nonce, stream)
        self._sponge.queue_absorb_halves(nonce, stream)
        return nonce

    def check_work(self, bits: int, nonce: int) -> bool:
        """Follow ``grind`` as the verifier, on the host, and tell whether ``nonce`` is good."""
        nonce = any_integer("nonce", nonce)
        if not integer("bits", bits):
            return nonce == 0
        is_good = self._work.check(self._sponge.squeeze(SEED_WORDS), bits, nonce)
        self.absorb(nonce % 2**32, (nonce >> 32) % 2**32)
        return is_good


class BN254Transcript(Transcript):
    """The same over the sponge of BN254's scalar field."""

    _FIELD, _ON_HOST = "bn254", BN254Duplex


def _index_bits_and_words(count: int, size: int) -> tuple[int, int]:
    """boojum drops as many high bits of a word as an index has, since they are not uniform."""
    bits = log2_exact("size", size, TWO_ADICITY)
    return bits, blocks_for(integer("count", count) * bits, 64 - bits)


def _elements(value: Any) -> list[int]:
    """Flatten a value into canonical words."""
    if isinstance(value, (list, tuple, range)):
        if set(map(type, value)) == {int} and min(value) >= 0 and max(value) < P:
            return list(value)
        return [word for item in value for word in _elements(item)]
    if isinstance(value, (ExtensionField, VEF)):
        return [int(coefficient) for coefficient in value.coeffs]
    if isinstance(value, (int, np.integer, BF)):
        return [int(BF(value))]
    if isinstance(value, (np.ndarray, FieldArray)):
        return list(np.stack(FieldArray(value).coefficients, axis=-1).ravel().tolist())
    raise TypeError(
        "a transcript absorbs integers, Goldilocks values, and arrays or lists of them, not"
        f" {type_name(value)}"
    )
