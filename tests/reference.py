"""The mathematics in Python integers, short enough to check against the definitions."""

import itertools
import re

from kernels_cu import ROOT

P = 2**64 - 2**32 + 1
_E = 2**32 - 1
EDGE_WORDS = [
    0,
    1,
    2,
    *range(_E - 2, _E + 3),
    *range(P - 2, P + 3),
    2**63,
    *range(2**64 - 3, 2**64),
]


def rev(i, bits):
    return int(f"{i:0{bits}b}"[::-1], 2)


def bit_reversed(values):
    bits = len(values).bit_length() - 1
    return [values[rev(i, bits)] for i in range(len(values))]


def root(log_n):
    return pow(0x185629DCDA58878C, 1 << (32 - log_n), P)


def coset_shift(log_n, log_extension, coset_index):
    return 7 * pow(root(log_n + log_extension), coset_index, P) % P if log_extension else 1


def evaluate(coefficients, x):
    value = 0
    for coefficient in reversed(coefficients):
        value = (value * x + coefficient) % P
    return value


def dft(values, omega):
    """[evaluate(values, omega**k) for k], by halving. A test checks that it is."""
    if len(values) == 1:
        return [values[0] % P]
    even, odd = dft(values[::2], omega * omega % P), dft(values[1::2], omega * omega % P)
    turned = times_powers(odd, omega)
    return [(a + sign * b) % P for sign in (1, -1) for a, b in zip(even, turned, strict=True)]


def times_powers(values, base, factor=1):
    result = []
    for value in values:
        result.append(value * factor % P)
        factor = factor * base % P
    return result


def ntt(values, bitrev_inputs=False, inverse=False, log_extension=0, coset_index=0):
    log_n = len(values).bit_length() - 1
    shift = coset_shift(log_n, log_extension, coset_index)
    natural = bit_reversed(values) if bitrev_inputs else values
    if inverse:
        result = dft(natural, pow(root(log_n), -1, P))
        result = times_powers(result, pow(shift, -1, P), pow(len(values), -1, P))
    else:
        result = dft(times_powers(natural, shift), root(log_n))
    return result if bitrev_inputs else bit_reversed(result)


def ext_mul(x, y):
    return [(x[0] * y[0] + 7 * x[1] * y[1]) % P, (x[0] * y[1] + x[1] * y[0]) % P]


def ext_add(x, y):
    return [(x[0] + y[0]) % P, (x[1] + y[1]) % P]


def scan(values, combine, identity, inclusive=True, reverse=False):
    ordered = values[::-1] if reverse else values
    results = list(itertools.accumulate(ordered, combine, initial=identity))
    results = results[1:] if inclusive else results[:-1]
    return results[::-1] if reverse else results


# The published answers in test_poseidon2.py pin these, so the one copy in the project serves.
_CONSTANTS = [
    int(word, 16)
    for word in re.findall(r"0x\w{16}", (ROOT / "poseidon2/parameters.cuh").read_text())
]
_M4 = [(5, 7, 1, 3), (4, 6, 1, 1), (1, 3, 5, 7), (1, 1, 4, 6)]
_EXTERNAL = [[_M4[r % 4][c % 4] << (r // 4 == c // 4) for c in range(12)] for r in range(12)]
_SHIFTS = (4, 14, 11, 8, 0, 5, 2, 9, 13, 6, 3, 12)


def poseidon2(state):
    def external(lanes):
        return [sum(map(int.__mul__, row, lanes)) % P for row in _EXTERNAL]

    state = external(state)
    for r in range(8):
        for constant in _CONSTANTS[96:] if r == 4 else ():
            state[0] = pow(state[0] + constant, 7, P)
            total = sum(state)
            state = [(total + (x << shift)) % P for x, shift in zip(state, _SHIFTS, strict=True)]
        state = external([pow(x + _CONSTANTS[12 * r + i], 7, P) for i, x in enumerate(state)])
    return state


def absorb(message, capacity=(0, 0, 0, 0)):
    state = [0] * 8 + list(capacity)
    for start in range(0, len(message), 8):
        state = poseidon2([*message[start : start + 8], *[0] * 8][:8] + state[8:])
    return state


def digest(message):
    return absorb(message)[:4]


def layer_above(digests):
    return [digest(digests[i] + digests[i + 1]) for i in range(0, len(digests), 2)]


def layers(leaf_digests, count):
    result = [leaf_digests]
    while len(result) < count:
        result.append(layer_above(result[-1]))
    return result


def codeword(column, lde_factor):
    """Entry t is the column's polynomial at 7 * root(N) ** rev(t)."""
    coefficients = bit_reversed(ntt(column, inverse=True))
    return ntt(coefficients + [0] * (len(column) * (lde_factor - 1)), log_extension=1)
