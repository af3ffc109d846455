"""Poseidon2 over Goldilocks as boojum defines it: the permutation, and its linear layers.

The layers take any values that add, and that multiply by integers. The hash is from Grassi,
Khovratovich and Schofnegger, "Poseidon2: A Faster Version of the Poseidon Hash Function" (2023).
"""

from collections.abc import Sequence
from typing import Any

from boojum_gpu._device.kernels import WARP, Kernel
from boojum_gpu._device.operands import Vector, require_disjoint, require_length, vector
from boojum_gpu.fields import BF, checked_words
from boojum_gpu.hashes._permutation import HALF_FULL_ROUNDS, WIDTH, Permutation, round_constants
from cudart_py import StreamLike

__all__ = [
    "HALF_FULL_ROUNDS",
    "WIDTH",
    "absorb",
    "external_layer",
    "internal_layer",
    "permute",
    "round_constants",
]

_DIAGONAL = tuple(2**shift for shift in (4, 14, 11, 8, 0, 5, 2, 9, 13, 6, 3, 12))
_ABSORB = Kernel("poseidon2/absorb.cu", "absorb")


def _times_m4(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    """Multiply by M4, whose rows are (5 7 1 3), (4 6 1 1), (1 3 5 7) and (1 1 4 6)."""
    left, right = a + b, c + d
    upper, lower = b * 2 + right, d * 2 + left
    second, fourth = left * 4 + upper, right * 4 + lower
    return [lower + second, second, upper + fourth, fourth]


def external_layer(state: Sequence[Any]) -> list[Any]:
    """Multiply by the full rounds' matrix, with blocks 2 M4 on its diagonal and M4 elsewhere."""
    blocks = [_times_m4(*state[start : start + 4]) for start in range(0, WIDTH, 4)]
    sums = [a + b + c for a, b, c in zip(*blocks, strict=True)]
    return [x + total for block in blocks for x, total in zip(block, sums, strict=True)]


def internal_layer(state: Sequence[Any]) -> list[Any]:
    """Multiply by the partial rounds' matrix, which is all ones plus a diagonal of powers of 2."""
    total = sum(state[-2::-1], state[-1])  # element 0 leaves its S-box last
    return [total + x * factor for x, factor in zip(state, _DIAGONAL, strict=True)]


PERMUTATION = Permutation(external_layer, external_layer, internal_layer, partial_constants=1)


def permute(state: Sequence[int]) -> list[int]:
    """Permute 12 words on the host. It needs no device."""
    words = checked_words("state", state)
    if words.shape != (WIDTH,):
        raise ValueError(f"state has {words.size} words; it must be a list of {WIDTH}")
    return PERMUTATION.one(words.tolist())


def absorb(state: Vector, message: Vector, stream: StreamLike = None) -> None:
    """Queue the absorption of ``message`` into the 12 elements of ``state``. Both hold ``BF``.

    Each 8 words overwrite the first 8 of the state, which is then permuted. A last short block is
    filled with zeros.
    """
    elements = require_length("state", vector("state", state, BF), WIDTH, "the permutation's width")
    words = vector("message", message, BF)
    require_disjoint("state", elements, message=words)
    if words:
        _ABSORB().launch_1d(1, WARP, stream, elements, words, len(words))
