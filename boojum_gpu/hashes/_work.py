"""Proofs of work: the search for a nonce on the device, and its check on the host."""

import struct
from collections.abc import Callable, Sequence
from hashlib import blake2s
from pkgutil import resolve_name
from typing import Any

from boojum_gpu._device.kernels import Kernel, blocks_for
from boojum_gpu._device.layouts import field_for
from boojum_gpu._device.operands import Vector, require_disjoint, require_length, variable, vector
from boojum_gpu._device.sources import constant
from boojum_gpu.fields import BF, Words, checked_words
from boojum_gpu.hashes import _bn254
from boojum_gpu.hashes._small import SMALL_FIELDS, small_kernel
from cudart_py import (
    DeviceSlice,
    KernelFunction,
    StreamLike,
    alloc_scratch,
    get_device,
    get_device_properties,
    max_active_blocks_per_multiprocessor,
    memory_set_async,
    u8,
    u64,
    upload_scratch,
)
from cudart_py.checks import U64_MAX, any_integer, integer
from cudart_py.library import Element

SEED_WORDS, MAX_BITS = 4, 64
_THREADS = constant("proof_of_work/search.cuh", "SEARCH_THREADS")
_SEARCH_WITNESS = {
    field: small_kernel(field, "proof_of_work/small.cu", "search_small") for field in SMALL_FIELDS
}


class ProofOfWork:
    """A kind of proof of work: ``BLAKE2S_WORK`` or ``POSEIDON2_BN254_WORK``.

    A nonce is good for some number of bits if the digest of a seed of 4 words and that nonce has
    so many low bits zero.
    """

    def __init__(
        self,
        name: str,
        hash_name: str,
        seed_type: Element,
        digest: Callable[[Sequence[int], int], int],
    ) -> None:
        self._kernel = Kernel(f"proof_of_work/{hash_name}.cu", f"search_{hash_name}")
        self.name, self.seed_type, self._digest = name, seed_type, digest

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve_name, (f"boojum_gpu.hashes:{self.name}",)

    def check(self, seed: Any, bits: int, nonce: int) -> bool:
        """Tell whether ``nonce`` is good, on the host. None is good for more than 64 bits."""
        words, bits, nonce = _seed(seed), integer("bits", bits), any_integer("nonce", nonce)
        if bits > MAX_BITS or not 0 <= nonce <= U64_MAX:
            return False
        return not self._digest(words.tolist(), nonce) % (1 << bits)

    def find(self, seed: Any, bits: int, stream: StreamLike = None) -> int:
        """Search on the device for the smallest good nonce, and wait for it."""
        on_device = upload_scratch(BF, _seed(seed), stream).transmute(self.seed_type)
        result = alloc_scratch(u64, 1, stream)
        self.search(on_device, bits, U64_MAX, result, stream)
        return int(result.to_numpy(stream)[0])

    def search(
        self,
        seed: Vector,
        bits_count: int,
        max_nonce: int,
        result: Vector,
        stream: StreamLike = None,
    ) -> None:
        """Queue the search for the smallest good nonce below ``max_nonce``.

        ``seed`` is 32 ``u8`` for Blake2s, and 4 ``BF`` for Poseidon2. The ``u64`` variable
        ``result`` gets the nonce, or 2^64 - 1 if there is none.
        """
        given = vector("seed", seed, self.seed_type)
        require_length("seed", given, 8 * SEED_WORDS // given.dtype.itemsize, "for 32 bytes")
        bits = integer("bits_count", bits_count, 0, MAX_BITS)
        limit = integer("max_nonce", max_nonce, 0, U64_MAX)
        smallest = variable("result", result, u64)
        require_disjoint("result", smallest, seed=given)
        _launch_search(self._kernel(), given, bits, limit, smallest, stream)


def queue_witness(state: DeviceSlice, bits: int, stream: StreamLike) -> DeviceSlice:
    """Return the smallest witness for the state of Plonky3's challenger, in a slice of its field.

    If no element of the field is one, the slice has the word 2^32 - 1.
    """
    field, smallest = field_for(state.dtype), alloc_scratch(u64, 1, stream)
    _launch_search(_SEARCH_WITNESS[field](), state, bits, field.ORDER, smallest, stream)
    return smallest.transmute(field)[:1]


def _launch_search(
    kernel: KernelFunction,
    seed: DeviceSlice,
    bits: int,
    limit: int,
    smallest: DeviceSlice,
    stream: StreamLike,
) -> None:
    device = get_device_properties(get_device())
    on_each = max_active_blocks_per_multiprocessor(kernel, _THREADS, 0)
    resident = device.multiProcessorCount * on_each
    memory_set_async(smallest.transmute(u8), 0xFF, stream)
    # Threads far beyond the expected number of tries would only delay the end.
    if blocks := min(resident, blocks_for(min(limit, 4 << bits), _THREADS)):
        kernel.launch_1d(blocks, _THREADS, stream, seed, (1 << bits) - 1, limit, smallest)


def _seed(value: Any) -> Words:
    words = checked_words("seed", value)
    if words.shape != (SEED_WORDS,):
        raise ValueError(f"seed has the shape {words.shape}; it must be {SEED_WORDS} words")
    return words.copy()


def _blake2s_digest(seed: Sequence[int], nonce: int) -> int:
    return int.from_bytes(blake2s(struct.pack("<5Q", *seed, nonce)).digest(), "little")


def _bn254_digest(seed: Sequence[int], nonce: int) -> int:
    return _bn254.hash_words([*seed, nonce % 2**32, nonce >> 32])


BLAKE2S_WORK = ProofOfWork("BLAKE2S_WORK", "blake2s", u8, _blake2s_digest)
POSEIDON2_BN254_WORK = ProofOfWork("POSEIDON2_BN254_WORK", "bn254", BF, _bn254_digest)
