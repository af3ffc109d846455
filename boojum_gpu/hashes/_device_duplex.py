"""The same sponges on the device, where a challenge does not make the host wait."""

import copy
from collections.abc import Callable
from typing import Self

from boojum_gpu._device.kernels import WARP, Kernel
from boojum_gpu._device.scratch import zeroed_scratch
from boojum_gpu._device.sources import constant
from boojum_gpu.fields import Field, Words
from boojum_gpu.hashes._duplex import Duplex
from boojum_gpu.hashes._hashers import POSEIDON2_BN254, Hasher
from boojum_gpu.hashes._small import SMALL_FIELDS, small_kernel
from cudart_py import (
    DeviceSlice,
    KernelFunction,
    StreamLike,
    alloc_scratch,
    memory_copy_async,
    upload_scratch,
)
from cudart_py.library import wait_for_users

_PATH = "transcript/kernels.cuh"
_STATE_WORDS = constant(_PATH, "STATE_WORDS")
_AS_WORDS, _AS_HALVES = constant(_PATH, "AS_WORDS"), constant(_PATH, "AS_HALVES")
_BN254_DIGESTS = {"goldilocks": _AS_HALVES, "bn254": constant(_PATH, "AS_DIGESTS")}
_Kernels = dict[str, Callable[[], KernelFunction]]


def _kernels(name: str) -> _Kernels:
    """Declare a kernel for each sponge. One over a 31-bit field has that field's name."""
    boojum: _Kernels = {own: Kernel(f"transcript/{own}.cu", name) for own in _BN254_DIGESTS}
    return boojum | {f.NAME: small_kernel(f, "transcript/small.cu", name) for f in SMALL_FIELDS}


_ABSORB, _SQUEEZE = _kernels("absorb<Duplex>"), _kernels("squeeze<Duplex>")


class DeviceDuplex(Duplex):
    """The sponge of that name, for messages of ``field``. Host values come and go on ``stream``."""

    def __init__(self, sponge: str, field: Field, stream: StreamLike) -> None:
        self._sponge, self.field, self._stream = sponge, field, stream
        self._state = zeroed_scratch(field, _STATE_WORDS, stream)

    def _launch(self, kernels: _Kernels, stream: StreamLike, *args: object) -> None:
        kernels[self._sponge]().launch_1d(1, WARP, stream, self.queue_state(stream), *args)

    def queue_state(self, stream: StreamLike) -> DeviceSlice:
        wait_for_users(self._state, stream)
        return self._state

    def absorb(self, words: Words, hasher: Hasher | None) -> None:
        on_device = upload_scratch(self.field, words.flatten(), self._stream)
        self.queue_absorb(on_device, hasher, self._stream)

    def squeeze(self, count: int) -> list[int]:
        return list(self.queue_squeeze(count, self._stream).to_numpy(self._stream).tolist())

    def queue_absorb(self, words: DeviceSlice, hasher: Hasher | None, stream: StreamLike) -> None:
        form = _BN254_DIGESTS[self._sponge] if hasher is POSEIDON2_BN254 else _AS_WORDS
        self._launch(_ABSORB, stream, words, len(words), form)

    def queue_absorb_halves(self, words: DeviceSlice, stream: StreamLike) -> None:
        self._launch(_ABSORB, stream, words, len(words), _AS_HALVES)

    def queue_squeeze(self, count: int, stream: StreamLike) -> DeviceSlice:
        words = alloc_scratch(self.field, count, stream)
        self._launch(_SQUEEZE, stream, words, count)
        return words

    def copy(self) -> Self:
        other = copy.copy(self)
        other._state = alloc_scratch(self.field, _STATE_WORDS, self._stream)
        memory_copy_async(other._state, self.queue_state(self._stream), self._stream)
        return other
