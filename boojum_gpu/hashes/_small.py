"""Poseidon2 of width 16 over the 31-bit fields as Plonky3 defines it, for the host and the kernels.

A further field needs only its row in ``_PARAMETERS``.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from boojum_gpu._device import tuning
from boojum_gpu._device.kernels import Kernel
from boojum_gpu.fields import BabyBear, Field, KoalaBear
from boojum_gpu.hashes._permutation import HALF_FULL_ROUNDS, Permutation
from cudart_py import KernelFunction

WIDTH, RATE = 16, 8
_BITS = 31


class _Parameters(NamedTuple):
    """The internal matrix is all ones plus a diagonal, which ends with 1 / d for ``divisors``."""

    sbox_degree: int
    partial_rounds: int
    divisors: tuple[int, ...]


_PARAMETERS: dict[Field, _Parameters] = {
    BabyBear: _Parameters(7, 13, (2**8, 2**2, 2**3, 2**27, -(2**8), -(2**4), -(2**27))),
    KoalaBear: _Parameters(3, 20, (2**8, 2**3, 2**24, -(2**8), -(2**3), -(2**4), -(2**24))),
}
SMALL_FIELDS = tuple(_PARAMETERS)


@cache
def _diagonal(field: Field) -> list[int]:
    p = field.ORDER
    half, *ending = (pow(divisor, -1, p) for divisor in (2, *_PARAMETERS[field].divisors))
    return [d % p for d in (-2, 1, 2, half, 3, 4, -half, -3, -4, *ending)]


def _grain_bits(partial_rounds: int) -> Iterator[int]:
    """Run the Grain LFSR of the Poseidon paper, seeded for a prime field and an S-box x^d."""
    shape = f"{_BITS:012b}{WIDTH:012b}{2 * HALF_FULL_ROUNDS:010b}{partial_rounds:010b}"
    state = int(f"010000{shape}{'1' * 30}"[::-1], 2)  # its oldest bit is the lowest

    def steps() -> Iterator[int]:
        nonlocal state
        while True:  # no tap reaches the newest 17 bits, so 16 steps can be made at once
            fed = state ^ state >> 13 ^ state >> 23 ^ state >> 38 ^ state >> 51 ^ state >> 62
            state = state >> 16 | (fed & 0xFFFF) << 64
            yield from (fed >> i & 1 for i in range(16))

    bits = islice(steps(), 160, None)
    return (second for first, second in zip(bits, bits, strict=True) if first)


@cache
def _round_constants(field: Field) -> list[list[int]]:
    """Return the constants of each round. A partial round has one."""
    partial_rounds = _PARAMETERS[field].partial_rounds
    bits = _grain_bits(partial_rounds)
    words = iter(lambda: int("".join(map(str, islice(bits, _BITS))), 2), None)
    accepted = (word for word in words if word < field.ORDER)
    full = [WIDTH] * HALF_FULL_ROUNDS
    return [[*islice(accepted, count)] for count in (*full, *[1] * partial_rounds, *full)]


def _external_layer(state: Sequence[Any]) -> list[Any]:
    """Multiply by blocks 2 M4 on the diagonal and M4 elsewhere. M4 has the first row (2 3 1 1)."""
    mixed = [x + sum(state[i % 4 :: 4]) for i, x in enumerate(state)]
    blocks = [mixed[start : start + 4] for start in range(0, WIDTH, 4)]
    return [sum(block) + block[i] + 2 * block[(i + 1) % 4] for block in blocks for i in range(4)]


@cache
def permutation(field: Field) -> Permutation:
    def internal_layer(state: Sequence[Any]) -> list[Any]:
        total = sum(state)
        return [(total + d * x) % field.ORDER for d, x in zip(_diagonal(field), state, strict=True)]

    layers = _external_layer, _external_layer, internal_layer
    degree = _PARAMETERS[field].sbox_degree
    return Permutation(*layers, 1, field, degree, lambda: _round_constants(field))


@cache
def _source(field: Field, path: str) -> str:
    macros = {
        "SBOX_DEGREE": [_PARAMETERS[field].sbox_degree],
        "PARTIAL_ROUNDS": [_PARAMETERS[field].partial_rounds],
        "DIAGONAL": _diagonal(field),
        "ROUND_CONSTANTS": [word for added in _round_constants(field) for word in added],
    }
    lines = [f"#define POSEIDON2_{name} {str(words)[1:-1]}\n" for name, words in macros.items()]
    return f'{"".join(lines)}#include "{path}"\n'


def small_kernel(field: Field, path: str, name: str) -> Callable[[], KernelFunction]:
    """Declare a kernel of the file at ``path``, which is compiled after the field's parameters."""
    kernel = Kernel(
        "field/field.cuh",
        name,
        fields=[field],
        sources=lambda: [_source(field, path)],
        choice=tuning.FP64_LIMBS,
    )
    return lambda: kernel(field=field, source=_source(field, path))
