import struct

import numpy as np
import pytest

from boojum_gpu.hashes import Randomness
from cudart_py import u32
from tests.support import to_device


def chacha20(key, counter_and_nonce):
    start = [*struct.unpack("<4I", b"expand 32-byte k"), *key, *counter_and_nonce]
    x = [*start]
    columns = [(i, 4 + i, 8 + i, 12 + i) for i in range(4)]
    diagonals = [(0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14)]
    for a, b, c, d in (columns + diagonals) * 10:
        for total, addend, turned, bits in (a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7):
            x[total] = (x[total] + x[addend]) % 2**32
            word = x[turned] ^ x[total]
            x[turned] = (word << bits | word >> 32 - bits) % 2**32
    return [(a + b) % 2**32 for a, b in zip(x, start, strict=True)]


def test_the_reference_gives_the_known_block_of_zeros():
    assert struct.pack("<4I", *chacha20([0] * 8, [0] * 4)[:4]).hex() == (
        "76b8e0ada0f13d90405d6ae55386bd28"
    )


@pytest.mark.sanitize
def test_elements_are_the_first_words_below_p(field, rng):
    key = rng.integers(0, 2**32, 8, np.uint32)
    randomness = Randomness(to_device(key, u32))
    for draw, count in enumerate([1, 17, 2100]):
        threads = -(-count * field.itemsize // 64)

        def element(place, attempt=0, draw=draw, threads=threads):
            word, thread = divmod(place, threads)
            block = np.array(chacha20(key.tolist(), [thread, 0, attempt, draw]), "<u4")
            value = int(block.view(field.numpy_dtype)[word]) % 2 ** field.ORDER.bit_length()
            return value if value < field.ORDER else element(place, attempt + 1)

        found = randomness.draw(field, count).to_numpy().tolist()
        places = [*range(0, count, 1 + count // 100), count - 1]
        assert [found[place] for place in places] == [*map(element, places)]
        assert max(found) < field.ORDER


def test_keys_are_new_and_of_full_length():
    keys = [Randomness.new_key() for _ in range(2)]
    assert len({*np.concatenate([key.to_numpy() for key in keys]).tolist()}) >= 15
    with pytest.raises(ValueError, match="must have 8"):
        Randomness(keys[0][:4])
