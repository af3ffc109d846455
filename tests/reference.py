"""The mathematics in Python integers, short enough to check against the definitions."""

import itertools
import re
from typing import NamedTuple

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


class Constants(NamedTuple):
    """A field as boojum or Plonky3 publishes it. Its extension has u^degree = non_residue."""

    p: int
    generator: int
    two_adicity: int
    largest_root: int
    degree: int
    non_residue: int

    @property
    def edge_words(self):
        near = [k * self.p + d for k in (1, 2) for d in (-2, -1, 0, 1)]
        return EDGE_WORDS if self.p == P else [0, 1, 2, *near, 2**31 - 1, 2**31, _E - 1, _E]


GOLDILOCKS = Constants(P, 7, 32, 0x185629DCDA58878C, 2, 7)
CONSTANTS = {
    "Goldilocks": GOLDILOCKS,
    "BabyBear": Constants(0x78000001, 31, 27, 440564289, 4, 11),
    "KoalaBear": Constants(0x7F000001, 3, 24, 1791270792, 4, 3),
}


def of(field):
    """Give the ``f`` that the functions below take, for any element type of a field."""
    return CONSTANTS[field.Base.NAME]


def rev(i, bits):
    return int(f"{i:0{bits}b}"[::-1], 2)


def bit_reversed(values):
    bits = len(values).bit_length() - 1
    return [values[rev(i, bits)] for i in range(len(values))]


def root(log_n, f=GOLDILOCKS):
    return pow(f.largest_root, 1 << (f.two_adicity - log_n), f.p)


def coset_shift(log_n, log_extension, coset_index, f=GOLDILOCKS):
    if not log_extension:
        return 1
    return f.generator * pow(root(log_n + log_extension, f), coset_index, f.p) % f.p


def evaluate(coefficients, x, f=GOLDILOCKS):
    value = 0
    for coefficient in reversed(coefficients):
        value = (value * x + coefficient) % f.p
    return value


def dft(values, omega, f=GOLDILOCKS):
    """[evaluate(values, omega**k) for k], by halving. A test checks that it is."""
    if len(values) == 1:
        return [values[0] % f.p]
    even, odd = (dft(values[i::2], omega * omega % f.p, f) for i in (0, 1))
    turned = times_powers(odd, omega, f=f)
    return [(a + sign * b) % f.p for sign in (1, -1) for a, b in zip(even, turned, strict=True)]


def times_powers(values, base, factor=1, f=GOLDILOCKS):
    result = []
    for value in values:
        result.append(value * factor % f.p)
        factor = factor * base % f.p
    return result


def ntt(values, bitrev_inputs=False, inverse=False, log_extension=0, coset_index=0, f=GOLDILOCKS):
    log_n = len(values).bit_length() - 1
    shift = coset_shift(log_n, log_extension, coset_index, f)
    natural = bit_reversed(values) if bitrev_inputs else values
    if inverse:
        result = dft(natural, pow(root(log_n, f), -1, f.p), f)
        result = times_powers(result, pow(shift, -1, f.p), pow(len(values), -1, f.p), f)
    else:
        result = dft(times_powers(natural, shift, f=f), root(log_n, f), f)
    return result if bitrev_inputs else bit_reversed(result)


def ext_mul(x, y, f=GOLDILOCKS):
    product = [0] * (2 * f.degree)
    for i, a in enumerate(x):
        for j, b in enumerate(y):
            product[i + j] += a * b
    return [(product[i] + f.non_residue * product[f.degree + i]) % f.p for i in range(f.degree)]


def ext_add(x, y, f=GOLDILOCKS):
    return [(a + b) % f.p for a, b in zip(x, y, strict=True)]


class Ext:
    """An extension value with operators. An integer mixes in as a base value."""

    def __init__(self, value, f=GOLDILOCKS):
        if isinstance(value, Ext):
            value, f = value.coeffs, value.f
        coeffs = [value] + [0] * (f.degree - 1) if isinstance(value, int) else value
        assert len(coeffs) == f.degree
        self.coeffs, self.f = [c % f.p for c in coeffs], f

    def __add__(self, other):
        return Ext(ext_add(self.coeffs, Ext(other, self.f).coeffs, self.f), self.f)

    def __mul__(self, other):
        return Ext(ext_mul(self.coeffs, Ext(other, self.f).coeffs, self.f), self.f)

    def __sub__(self, other):
        return self + Ext(other, self.f) * -1

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other):
        return Ext(other, self.f) - self

    def __neg__(self):
        return 0 - self

    def __truediv__(self, other):
        return self * Ext(other, self.f).inverse()

    def __rtruediv__(self, other):
        return self.inverse() * other

    def __pow__(self, exponent):
        if exponent < 0:
            return self.inverse() ** -exponent
        result = Ext(1, self.f)
        for bit in f"{exponent:b}":
            result = result * result * (self if bit == "1" else 1)
        return result

    def __eq__(self, other):
        return self.coeffs == Ext(other, self.f).coeffs

    def __repr__(self):
        return f"Ext({self.coeffs})"

    def inverse(self):
        """The product of x^p, x^(p^2), ... and x lies in the base field, and u^p = step * u."""
        p, degree = self.f.p, self.f.degree
        step, others = pow(self.f.non_residue, (p - 1) // degree, p), 1
        for k in range(1, degree):
            others *= Ext([c * step ** (i * k) for i, c in enumerate(self.coeffs)], self.f)
        return others * pow((self * others).coeffs[0], p - 2, p)


def scan(values, combine, identity, inclusive=True, reverse=False):
    ordered = values[::-1] if reverse else values
    results = list(itertools.accumulate(ordered, combine, initial=identity))
    results = results[1:] if inclusive else results[:-1]
    return results[::-1] if reverse else results


# The published answers in the hashes' tests pin these, so the one copy in the project serves.
_WORDS = re.findall(r"0x\w{16}", (ROOT / "poseidon/round_constants.cuh").read_text())
ROUND_CONSTANTS = [[int(word, 16) for word in _WORDS[12 * r : 12 * r + 12]] for r in range(30)]
_MDS_SHIFTS = (0, 0, 1, 0, 3, 5, 1, 8, 12, 3, 16, 10)
_M4 = [(5, 7, 1, 3), (4, 6, 1, 1), (1, 3, 5, 7), (1, 1, 4, 6)]
_EXTERNAL = [[_M4[r % 4][c % 4] << (r // 4 == c // 4) for c in range(12)] for r in range(12)]
_SHIFTS = (4, 14, 11, 8, 0, 5, 2, 9, 13, 6, 3, 12)


def poseidon2(state):
    def external(lanes):
        return [sum(map(int.__mul__, row, lanes)) % P for row in _EXTERNAL]

    state = external(state)
    for r, constants in enumerate(ROUND_CONSTANTS):
        if 4 <= r < 26:
            state[0] = pow(state[0] + constants[0], 7, P)
            total = sum(state)
            state = [(total + (x << shift)) % P for x, shift in zip(state, _SHIFTS, strict=True)]
        else:
            state = external([pow(x + c, 7, P) for x, c in zip(state, constants, strict=True)])
    return state


def poseidon(state):
    for r, constants in enumerate(ROUND_CONSTANTS):
        state = [x + c for x, c in zip(state, constants, strict=True)]
        state = [x if i and 4 <= r < 26 else pow(x, 7, P) for i, x in enumerate(state)]
        state = [sum(x << _MDS_SHIFTS[c - i] for c, x in enumerate(state)) % P for i in range(12)]
    return state


def absorb(message, capacity=(0, 0, 0, 0), permute=poseidon2):
    state = [0] * 8 + list(capacity)
    for start in range(0, len(message), 8):
        state = permute([*message[start : start + 8], *[0] * 8][:8] + state[8:])
    return state


def digest(message, permute=poseidon2):
    return absorb(message, permute=permute)[:4]


def layer_above(digests, permute=poseidon2):
    return [digest(digests[i] + digests[i + 1], permute) for i in range(0, len(digests), 2)]


def layers(leaf_digests, count, permute=poseidon2):
    result = [leaf_digests]
    while len(result) < count:
        result.append(layer_above(result[-1], permute))
    return result


def codeword(column, lde_factor, f=GOLDILOCKS):
    """Entry t is the column's polynomial at generator * root(N) ** rev(t)."""
    coefficients = bit_reversed(ntt(column, inverse=True, f=f))
    return ntt(coefficients + [0] * (len(column) * (lde_factor - 1)), log_extension=1, f=f)
