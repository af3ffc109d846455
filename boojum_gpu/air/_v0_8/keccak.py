"""Keccak-256, which names a transcript's steps. Python has only SHA-3, whose padding differs."""

import struct
from functools import cache

_RATE, _ROUNDS, _MASK = 136, 24, 2**64 - 1


@cache
def _constants() -> tuple[list[tuple[int, int, int]], list[int]]:
    """Return each lane's place, new place and rotation, and each round's constant (FIPS 202)."""
    moves, x, y = [(0, 0, 0)], 1, 0
    for step in range(1, 25):
        source, (x, y) = x + 5 * y, (y, (2 * x + 3 * y) % 5)
        moves.append((source, x + 5 * y, step * (step + 1) // 2 % 64))
    constants, register = [0] * _ROUNDS, 1
    for step in range(7 * _ROUNDS):
        constants[step // 7] |= (register & 1) << 2 ** (step % 7) - 1
        register = register << 1 ^ 0x171 * (register >> 7)
    return moves, constants


def _rotated(lane: int, bits: int) -> int:
    return (lane << bits | lane >> 64 - bits) & _MASK


def _permuted(lanes: list[int]) -> list[int]:
    moves, constants = _constants()
    for constant in constants:
        sums = [a ^ b ^ c ^ d ^ e for a, b, c, d, e in (lanes[x::5] for x in range(5))]
        mixes = [sums[x - 1] ^ _rotated(sums[x - 4], 1) for x in range(5)]
        moved = [0] * 25
        for source, target, bits in moves:
            moved[target] = _rotated(lanes[source] ^ mixes[source % 5], bits)
        rows = [moved[start : start + 5] for start in range(0, 25, 5)]
        lanes = [row[x] ^ ~row[x - 4] & row[x - 3] for row in rows for x in range(5)]
        lanes[0] ^= constant
    return lanes


def keccak_256(message: bytes, suffix: int = 1) -> bytes:
    """Hash the message. With the ``suffix`` 6 this is SHA3-256."""
    padded = bytearray([*message, suffix]) + bytes(-(len(message) + 1) % _RATE)
    padded[-1] |= 0x80
    lanes = [0] * 25
    for block in struct.iter_unpack(f"<{_RATE // 8}Q", padded):
        lanes = _permuted([*map(int.__xor__, lanes, block), *lanes[len(block) :]])
    return struct.pack("<4Q", *lanes[:4])
