"""Plonky3's hashes over the 31-bit fields in Python integers, as their definitions have them."""

from functools import cache

# The S-box's degree, the partial rounds, and the exponents k of the diagonal's last entries 2^-k.
_SHAPES = {
    0x78000001: (7, 13, [(1, 8), (1, 2), (1, 3), (1, 27), (-1, 8), (-1, 4), (-1, 27)]),
    0x7F000001: (3, 20, [(1, 8), (1, 3), (1, 24), (-1, 8), (-1, 3), (-1, 4), (-1, 24)]),
}
_M4 = [[2, 3, 1, 1], [1, 2, 3, 1], [1, 1, 2, 3], [3, 1, 1, 2]]
_EXTERNAL = [[_M4[i % 4][j % 4] << (i // 4 == j // 4) for j in range(16)] for i in range(16)]


@cache
def _constants(p):
    """Run the Grain LFSR of the Poseidon paper, bit by bit."""
    partial_rounds = _SHAPES[p][1]
    widths = [(1, 2), (0, 4), (31, 12), (16, 12), (8, 10), (partial_rounds, 10), (2**30 - 1, 30)]
    bits = [int(bit) for value, width in widths for bit in f"{value:0{width}b}"]

    def step():
        bits.append(sum(bits[tap - 80] for tap in (0, 13, 23, 38, 51, 62)) % 2)
        return bits[-1]

    for _ in range(160):
        step()
    found = []
    while len(found) < 128 + partial_rounds:
        digits = ""
        while len(digits) < 31:
            is_kept, bit = step(), step()
            digits += str(bit) * is_kept
        found += [int(digits, 2)] * (int(digits, 2) < p)
    return found


@cache
def _diagonal(p):
    start = [(-2, 0), (1, 0), (2, 0), (1, 1), (3, 0), (4, 0), (-1, 1), (-3, 0), (-4, 0)]
    return [factor * pow(2, -k, p) for factor, k in start + _SHAPES[p][2]]


def permute(state, p):
    (degree, partial_rounds, _), constants = _SHAPES[p], iter(_constants(p))

    def external(state):
        return [sum(map(int.__mul__, row, state)) % p for row in _EXTERNAL]

    def sbox(x):
        return pow(x + next(constants), degree, p)

    state = external(state)
    for r in range(8):
        for _ in range(partial_rounds * (r == 4)):
            state[0] = sbox(state[0])
            total = sum(state)
            state = [(total + d * x) % p for d, x in zip(_diagonal(p), state, strict=True)]
        state = external([*map(sbox, state)])
    return state


def absorb(message, p):
    state = [0] * 16
    for start in range(0, len(message), 8):
        block = message[start : start + 8]
        state = permute(block + state[len(block) :], p)
    return state


def digest(message, p):
    return absorb(message, p)[:8]


def compress(left, right, p):
    return permute(left + right, p)[:8]


class Challenger:
    def __init__(self, p):
        self.p, self.state, self.inputs, self.outputs = p, [0] * 16, [], []

    def _duplex(self):
        if count := len(self.inputs):
            self.state[:9] = [*self.inputs, *[0] * (8 - count), self.state[8] + count]
        self.state = permute(self.state, self.p)
        self.inputs, self.outputs = [], self.state[:8]

    def observe(self, values):
        for value in values:
            self.inputs, self.outputs = [*self.inputs, value], []
            if len(self.inputs) == 8:
                self._duplex()

    def sample(self):
        if not self.outputs:
            self._duplex()
        return self.outputs.pop()
