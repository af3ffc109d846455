"""Secret random field elements on the device, for masks and salts."""

import itertools
import secrets

import numpy as np

from boojum_gpu._device.kernels import Kernel, blocks_for, launch_threads
from boojum_gpu._device.operands import Vector, plain_slice
from boojum_gpu._device.sources import constant
from boojum_gpu.fields import FIELDS, Field, checked_field
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, u32, upload_scratch
from cudart_py.checks import integer

_PATH = "random/chacha.cu"
_DRAW = Kernel(_PATH, "draw_elements", fields=FIELDS)
_THREADS, _BLOCK_BYTES = constant(_PATH, "RANDOM_THREADS"), constant(_PATH, "BLOCK_BYTES")
_KEY_WORDS = 8


class Randomness:
    """Expands a key from ``new_key`` with ChaCha20. Each draw is independent of the others.

    Two objects with one key give the same elements, so use a key once. It lies on the device so
    that it can be an input of a ``Recording``, which would otherwise repeat it in every run.
    """

    def __init__(self, key: Vector) -> None:
        self._key, self._draws = plain_slice("key", key, u32), itertools.count()
        if len(self._key) != _KEY_WORDS:
            raise ValueError(f"key has {len(self._key)} words; it must have {_KEY_WORDS}")

    @staticmethod
    def new_key(stream: StreamLike = None) -> DeviceSlice:
        """Upload 256 bits from the operating system."""
        words = np.frombuffer(secrets.token_bytes(u32.itemsize * _KEY_WORDS), np.uint32)
        return upload_scratch(u32, words, stream)

    def draw(self, field: Field, count: int, stream: StreamLike = None) -> DeviceSlice:
        """Queue so many uniform elements, and return their slice."""
        elements = alloc_scratch(checked_field(field), integer("count", count), stream)
        threads = blocks_for(elements.nbytes, _BLOCK_BYTES)
        args = self._key, next(self._draws), threads, elements, len(elements)
        launch_threads(_DRAW(field=field), threads, _THREADS, stream, *args)
        return elements
