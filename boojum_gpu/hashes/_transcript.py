"""The Fiat-Shamir transcript: messages, challenges, query indexes and the proof of work."""

import copy
from typing import Any, Self

import numpy as np

from boojum_gpu._bits import log2_exact
from boojum_gpu._device.kernels import Kernel, blocks_for, launch_threads
from boojum_gpu._device.operands import Vector, plain_slice
from boojum_gpu._device.scratch import zeroed_scratch
from boojum_gpu.fields import (
    FIELDS,
    BaseElement,
    ExtensionElement,
    Field,
    FieldArray,
    Goldilocks,
    checked_field,
    require_field,
)
from boojum_gpu.hashes._device_duplex import DeviceDuplex
from boojum_gpu.hashes._duplex import BN254Duplex, Duplex, GoldilocksDuplex, SmallDuplex
from boojum_gpu.hashes._hashers import as_hasher, checked_digests
from boojum_gpu.hashes._work import BLAKE2S_WORK, MAX_BITS, SEED_WORDS, ProofOfWork, queue_witness
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, u32, u64
from cudart_py.checks import U64_MAX, any_integer, instance, integer, type_name

_CUT_INDEXES, _THREADS = Kernel("transcript/indexes.cu", "cut_indexes", fields=FIELDS), 128


class Transcript:
    """Turns all that a prover has sent into the verifier's challenges. It computes on the host.

    Both sides must make the same calls in the same order. Only the sequence of words between two
    challenges counts, not how calls divide it, so absorb the length of anything that can vary.

    >>> transcript = Transcript()
    >>> transcript.absorb([1, 2, 3], ExtensionField(4, 5))
    >>> alpha = transcript.challenge()

    The methods that start with ``queue`` do the same with values on the device. With a transcript
    from ``on_device`` they do not wait.

    All values are of ``field``. Over Goldilocks this is boojum's transcript, whose ``work`` is
    ``BLAKE2S_WORK`` by default. Over a 31-bit field it is Plonky3's ``DuplexChallenger``, which
    grinds with its own sponge and so takes no ``work``.
    """

    _SPONGE, _ON_HOST = "goldilocks", GoldilocksDuplex

    def __init__(self, work: ProofOfWork | None = None, *, field: Field = Goldilocks) -> None:
        self.field = checked_field(field)
        self._stream: StreamLike = None
        self._work: ProofOfWork | None = None
        if field is Goldilocks:
            self._work = BLAKE2S_WORK if work is None else instance("work", work, ProofOfWork)
            self._sponge: Duplex = self._ON_HOST()
        elif work is None:
            self._sponge = SmallDuplex(field)
        else:
            raise TypeError(
                f"work is {work!r}, for Goldilocks; a transcript over {field.NAME} takes none"
            )

    @classmethod
    def on_device(
        cls,
        stream: StreamLike = None,
        work: ProofOfWork | None = None,
        *,
        field: Field = Goldilocks,
    ) -> Self:
        """Make a transcript with the same values that stays on the device.

        Host values come and go on ``stream``. That round trip costs less than one permutation in
        Python.
        """
        transcript = cls(work, field=field)
        sponge = cls._SPONGE if field is Goldilocks else field.NAME
        transcript._sponge, transcript._stream = DeviceDuplex(sponge, field, stream), stream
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

        An extension value counts as its coefficients from c0 on, and a word as its residue.
        """
        self._sponge.absorb(np.array(_elements(values, self.field), self.field.numpy_dtype), None)

    def absorb_cap(self, cap: Any, hasher: Any) -> None:
        """Add digests of the ``hasher``, each a row of its ``digest_words`` words."""
        hasher = as_hasher(hasher, self.field)
        self._sponge.absorb(checked_digests("cap", cap, hasher), hasher)

    def queue_absorb(self, values: Vector, stream: StreamLike = None) -> None:
        """Add a slice of the field, or of its ``Extension``."""
        words = plain_slice("values", values, (self.field, self.field.Extension))
        self._sponge.queue_absorb(words.transmute(self.field), None, stream)

    def queue_absorb_cap(self, cap: Vector, hasher: Any, stream: StreamLike = None) -> None:
        """Add digests as ``Commitment.queue_cap`` gives them: one after another, in the field."""
        hasher = as_hasher(hasher, self.field)
        if len(words := plain_slice("cap", cap, self.field)) % hasher.digest_words:
            raise ValueError(f"cap has {len(words)} words; each digest has {hasher.digest_words}")
        self._sponge.queue_absorb(words, hasher, stream)

    def squeeze(self) -> Any:
        """Return the next element, as a value of the field."""
        return self.field(*self._sponge.squeeze(1))

    def challenge(self) -> Any:
        """Return the next elements as the coefficients of a value of the field's ``Extension``."""
        extension = self.field.Extension
        return extension(*self._sponge.squeeze(extension.DEGREE))

    def queue_challenges(self, count: int, stream: StreamLike = None) -> DeviceSlice:
        """Return the next ``count`` challenges, as a slice of the field's ``Extension``."""
        extension = self.field.Extension
        words = self._sponge.queue_squeeze(extension.DEGREE * integer("count", count), stream)
        return words.transmute(extension)

    @property
    def _max_small_bits(self) -> int:
        """Plonky3 takes so many bits of an element that 2^bits is below p."""
        return self.field.ORDER.bit_length() - 1

    def _index_layout(self, count: int, size: int) -> tuple[int, int, int]:
        """Return the bits of an index, the low bits of a word that are used, and the words."""
        count = integer("count", count)
        if self.field is not Goldilocks:
            bits = log2_exact("size", size, self._max_small_bits)
            return bits, bits, count
        # boojum drops as many high bits of a word as an index has, since they are not uniform.
        bits = log2_exact("size", size, Goldilocks.TWO_ADICITY)
        return bits, 64 - bits, blocks_for(count * bits, 64 - bits)

    def query_indexes(self, count: int, size: int) -> list[int]:
        """Return ``count`` indexes below ``size``. They may repeat.

        ``size`` is a power of two, up to 2^32 over Goldilocks and 2^30 over a 31-bit field.
        """
        (bits, usable, words), buffer = self._index_layout(count, size), 0
        for word in reversed(self._sponge.squeeze(words)):
            buffer = buffer << usable | word % 2**usable
        return [(buffer >> bits * number) % 2**bits for number in range(count)]

    def queue_indexes(self, count: int, size: int, stream: StreamLike = None) -> DeviceSlice:
        """Return those indexes as a slice of ``u32``."""
        bits, usable, words = self._index_layout(count, size)
        drawn = self._sponge.queue_squeeze(words, stream)
        indexes = alloc_scratch(u32, count, stream)
        args = drawn, usable, bits, indexes, len(indexes)
        launch_threads(_CUT_INDEXES(field=self.field), len(indexes), _THREADS, stream, *args)
        return indexes

    def _work_bits(self, bits: int) -> int:
        return integer("bits", bits, 0, MAX_BITS if self._work else self._max_small_bits)

    def grind(self, bits: int, stream: StreamLike = None) -> int:
        """Find the smallest proof of work on the device, absorb it, and return its nonce.

        It makes each try at better challenges cost 2^bits hashes. For 0 bits the nonce is 0, and
        nothing is absorbed. ``stream`` defaults to the transcript's own.

        Over a 31-bit field the nonce is an element, and ``bits`` is at most 30. No element is good
        with a chance of exp(-p / 2^bits). That raises ``ValueError``, and spoils the transcript.
        """
        if not self._work_bits(bits):
            return 0
        stream = self._stream if stream is None else stream
        nonce = int(self.queue_grind(bits, stream).to_numpy(stream)[0])
        if not self._work and nonce >= self.field.ORDER:
            raise ValueError(
                f"no element of {self.field.NAME} proves {bits} bits of work for this transcript:"
                " ask for fewer bits"
            )
        return nonce

    def queue_grind(self, bits: int, stream: StreamLike = None) -> DeviceSlice:
        """Return that nonce as a slice of one ``u64``, or over a 31-bit field of one element.

        If no element is good, that has the word 2^32 - 1, which ``check_work`` refuses.
        """
        if not (bits := self._work_bits(bits)):
            return zeroed_scratch(u64 if self._work else self.field, 1, stream)
        if not self._work:
            assert isinstance(self._sponge, SmallDuplex | DeviceDuplex)
            witness = queue_witness(self._sponge.queue_state(stream), bits, stream)
            self._sponge.queue_absorb(witness, None, stream)
            self._sponge.queue_squeeze(1, stream)
            return witness
        nonce = alloc_scratch(u64, 1, stream)
        seed = self._sponge.queue_squeeze(SEED_WORDS, stream).transmute(self._work.seed_type)
        self._work.search(seed, bits, U64_MAX, nonce, stream)
        self._sponge.queue_absorb_halves(nonce, stream)
        return nonce

    def check_work(self, bits: int, nonce: int) -> bool:
        """Follow ``grind`` as the verifier, on the host, and tell whether ``nonce`` is good.

        For 0 bits only 0 is good. Over a 31-bit field a good one is below p.
        """
        nonce = any_integer("nonce", nonce)
        if not (bits := integer("bits", bits) if self._work else self._work_bits(bits)):
            return nonce == 0
        if not self._work:
            self.absorb(nonce % self.field.ORDER)
            return self.query_indexes(1, 1 << bits) == [0] and 0 <= nonce < self.field.ORDER
        is_good = self._work.check(self._sponge.squeeze(SEED_WORDS), bits, nonce)
        self.absorb(nonce % 2**32, (nonce >> 32) % 2**32)
        return is_good


class BN254Transcript(Transcript):
    """The same over the sponge of BN254's scalar field."""

    _SPONGE, _ON_HOST = "bn254", BN254Duplex


def _elements(value: Any, field: Field) -> list[int]:
    """Flatten a value into canonical words."""
    if isinstance(value, (list, tuple, range)):
        if set(map(type, value)) == {int} and min(value) >= 0 and max(value) < field.ORDER:
            return list(value)
        return [word for item in value for word in _elements(item, field)]
    require_field("a value for the transcript", value, field)
    if isinstance(value, ExtensionElement):
        return [int(coefficient) for coefficient in value.coeffs]
    if isinstance(value, (int, np.integer, BaseElement)):
        return [int(field(value))]
    if isinstance(value, (np.ndarray, FieldArray)):
        return list(np.stack(FieldArray(value, field).coefficients, axis=-1).ravel().tolist())
    raise TypeError(
        f"a transcript absorbs integers, {field.NAME} values, and arrays or lists of them, not"
        f" {type_name(value)}"
    )
