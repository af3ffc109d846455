"""The same sponges on the device, where a challenge does not make the host wait."""

import copy
from typing import Self

from boojum_gpu._device.kernels import WARP, Kernel
from boojum_gpu._device.scratch import zeroed_scratch
from boojum_gpu._device.sources import constant
from boojum_gpu.fields import BF, Words
from boojum_gpu.hashes._duplex import Duplex
from boojum_gpu.hashes._hashers import POSEIDON2_BN254, Hasher
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_copy_async, u64, upload_scratch
from cudart_py.library import wait_for_users

_PATH = "transcript/kernels.cuh"
_STATE_WORDS = constant(_PATH, "STATE_WORDS")
_AS_WORDS, _AS_HALVES = constant(_PATH, "AS_WORDS"), constant(_PATH, "AS_HALVES")
_BN254_DIGESTS = {"goldilocks": _AS_HALVES, "bn254": constant(_PATH, "AS_DIGESTS")}
_ABSORB, _SQUEEZE = (
    {field: Kernel(f"transcript/{field}.cu", f"{name}<Duplex>") for field in _BN254_DIGESTS}
    for name in ("absorb", "squeeze")
)


class DeviceDuplex(Duplex):
    """The sponge over that ``field``. Host values come and go on ``stream``."""

    def __init__(self, field: str, stream: StreamLike) -> None:
        self._field, self._stream = field, stream
        self._state = zeroed_scratch(u64, _STATE_WORDS, stream)

    def _launch(self, kernels: dict[str, Kernel], stream: StreamLike, *args: object) -> None:
        wait_for_users(self._state, stream)
        kernels[self._field]().launch_1d(1, WARP, stream, self._state, *args)

    def absorb(self, words: Words, hasher: Hasher | None) -> None:
        self.queue_absorb(upload_scratch(BF, words.flatten(), self._stream), hasher, self._stream)

    def squeeze(self, count: int) -> list[int]:
        return list(self.queue_squeeze(count, self._stream).to_numpy(self._stream).tolist())

    def queue_absorb(self, words: DeviceSlice, hasher: Hasher | None, stream: StreamLike) -> None:
        form = _BN254_DIGESTS[self._field] if hasher is POSEIDON2_BN254 else _AS_WORDS
        self._launch(_ABSORB, stream, words, len(words), form)

    def queue_absorb_halves(self, words: DeviceSlice, stream: StreamLike) -> None:
        self._launch(_ABSORB, stream, words, len(words), _AS_HALVES)

    def queue_squeeze(self, count: int, stream: StreamLike) -> DeviceSlice:
        words = alloc_scratch(BF, count, stream)
        self._launch(_SQUEEZE, stream, words, count)
        return words

    def copy(self) -> Self:
        other = copy.copy(self)
        other._state = alloc_scratch(u64, _STATE_WORDS, self._stream)
        wait_for_users(self._state, self._stream)
        memory_copy_async(other._state, self._state, self._stream)
        return other
