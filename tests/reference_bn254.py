"""Poseidon2 over BN254 in Python integers, with its constants derived from their definition."""

import hashlib
import itertools

from tests.reference import P

Q = 21888242871839275222246405745257275088548364400416034343698204186575808495617


def _constants():
    seed = b"096b36a5804bfacef1691e173c366a47ff5ba84a44f26ddd7e8d9f79d5b42df0"
    for counter in itertools.count():
        digest = hashlib.blake2s(seed + counter.to_bytes(4, "big"), person=b"Rescue_f").digest()
        if 0 < (value := int.from_bytes(digest, "little")) < Q:
            yield value


_CONSTANTS = list(itertools.islice(_constants(), 192))


def permute(state):
    state = [x + sum(state) for x in state]
    for r in range(64):
        constants = _CONSTANTS[3 * r : 3 * r + 3]
        if 4 <= r < 60:
            a, b, c = pow(state[0] + constants[0], 5, Q), *state[1:]
            state = [(a + b + c + x) % Q for x in (a, b, 2 * c)]
        else:
            state = [pow(x + k, 5, Q) for x, k in zip(state, constants, strict=True)]
            state = [(x + sum(state)) % Q for x in state]
    return state


def absorb(words, capacity=0):
    """With zeros up to a multiple of 6 words."""
    padded, state = [word % P for word in words] + [0] * (-len(words) % 6), [0, 0, capacity]
    elements = [a + (b << 64) + (c << 128) for a, b, c in zip(*[iter(padded)] * 3, strict=True)]
    for pair in zip(elements[::2], elements[1::2], strict=True):
        state = permute([*pair, state[2]])
    return state


def digest(words, capacity=0):
    return absorb([*words, 1], capacity)[0]


def layer_above(digests):
    return [permute([a, b, 0])[0] for a, b in zip(digests[::2], digests[1::2], strict=True)]


def from_words(array):
    """The values of an array of Fr, which must be below Q."""
    stored = [int.from_bytes(row.tobytes(), "little") for row in array]
    assert max(stored, default=0) < Q
    return [x * pow(2, -256, Q) % Q for x in stored]
