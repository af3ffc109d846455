"""The gates' terms in Python integers, as plainly as they can be written. By id."""

from tests.reference import _EXTERNAL, _SHIFTS, ROUND_CONSTANTS, P, ext_mul


def number(digits):
    return sum(digit << 8 * i for i, digit in enumerate(digits))


def choose(s, a, b):
    return s * a + (1 - s) * b


def external(x):
    return [sum(map(int.__mul__, row, x)) for row in _EXTERNAL]


def inner(x):
    return [sum(x) + (own << shift) for own, shift in zip(x, _SHIFTS, strict=True)]


def swap(v, w, c):
    groups = [v[i : i + 4] for i in range(1, len(v), 4)]
    return [t for a, b, x, y in groups for t in (choose(v[0], b, a) - x, choose(v[0], a, b) - y)]


def fma_ext(v, w, c):
    first, second = ext_mul(ext_mul(c[:2], v[:2]), v[2:4]), ext_mul(c[2:], v[4:6])
    return [first[0] + second[0] - v[6], first[1] + second[1] - v[7]]


def poseidon2(v, w, c, record=None):
    """With ``record``, each spare cell is taken to be right, and its value is appended there."""
    cells, terms, state = [*w, *v[24:]], [], external(v[:12])

    def cut(value):
        cell = cells[len(terms)] if record is None else record.append(value % P) or value % P
        terms.append(value - cell)
        return cell

    for r, constants in enumerate(ROUND_CONSTANTS):
        if 4 <= r < 26:
            state = inner([pow(cut(state[0] + constants[0]), 7, P), *state[1:]])
        else:
            state = list(map(cut, state)) if r else state
            state = external([pow(x + k, 7, P) for x, k in zip(state, constants, strict=True)])
    return terms + [v[12 + i] - state[i] for i in range(12)]


def u8x4_fma(v, w, c):
    p = [sum(v[i] * v[4 + j] for i in range(4) for j in range(4) if i + j == k) for k in range(7)]
    carry = v[24] + 256 * v[25]
    low = number(p[:4]) + number(v[8:12]) + number(v[12:16]) - number(v[16:20]) - 2**32 * carry
    return [low, number(p[4:]) + carry - number(v[20:24])]


# The numbers of variables, witnesses and constants, the degree, and the terms.
GATES = [
    *[(1, 0, 0, 2, lambda v, w, c: [v[0] * (1 - v[0])])] * 2,
    (5, 0, 0, 2, swap),
    (17, 0, 0, 2, swap),
    (1, 0, 1, 1, lambda v, w, c: [v[0] - c[0]]),
    (9, 0, 0, 2, lambda v, w, c: [sum(v[2 * i] * v[2 * i + 1] for i in range(4)) - v[8]]),
    (4, 0, 2, 3, lambda v, w, c: [c[0] * v[0] * v[1] + c[1] * v[2] - v[3]]),
    (8, 0, 4, 3, fma_ext),
    (24, 0, 0, 1, lambda v, w, c: [x - v[12 + i] for i, x in enumerate(external(v[:12]))]),
    (24, 0, 0, 1, lambda v, w, c: [x - v[12 + i] for i, x in enumerate(inner(v[:12]))]),
    (13, 0, 0, 2, lambda v, w, c: [choose(v[0], *v[i : i + 2]) - v[i + 2] for i in (1, 4, 7, 10)]),
    *[(v, 130 - v, 0, 7, poseidon2) for v in (52, 56, 68, 100, 130)],
    (8, 0, 0, 2, lambda v, w, c: [sum(v[2 * i] * v[2 * i + 1] for i in range(4))]),
    (5, 0, 1, 4, lambda v, w, c: [sum(c[0] ** i * v[i] for i in range(4)) - v[4]]),
    (5, 0, 4, 2, lambda v, w, c: [sum(c[i] * v[i] for i in range(4)) - v[4]]),
    (4, 0, 0, 2, lambda v, w, c: [choose(v[2], v[0], v[1]) - v[3]]),
    (2, 0, 1, 7, lambda v, w, c: [(v[0] + c[0]) ** 7 - v[1]]),
    (5, 0, 0, 2, lambda v, w, c: [sum(v[:3]) - v[3] - 2**32 * v[4], v[4] ** 2 - v[4]]),
    (26, 0, 0, 2, u8x4_fma),
    (5, 0, 0, 2, lambda v, w, c: [v[0] - sum(v[1:4]) + 2**32 * v[4], v[4] ** 2 - v[4]]),
    (
        17,
        0,
        0,
        1,
        lambda v, w, c: [sum(number(v[i : i + 4]) for i in (0, 4, 8)) - number(v[12:17])],
    ),
    (5, 0, 1, 2, lambda v, w, c: [sum(v[:3]) - v[3] - c[0] * v[4], v[4] ** 2 - v[4]]),
    (3, 0, 0, 2, lambda v, w, c: [v[1] + v[0] * v[2] - 1, v[0] * v[1]]),
    (2, 1, 0, 2, lambda v, w, c: [v[1] + v[0] * w[0] - 1, v[0] * v[1]]),
]


def contribution(params, shape, function, row, alpha, offset):
    """What a gate adds in one row, which is its lists of variables, witnesses and constants."""
    variables, witnesses, constants = row
    selector, total, power = 1, 0, alpha**offset
    for k in range(params.selector_count):
        selector *= constants[k] if params.selector_mask >> k & 1 else 1 - constants[k]
    for j in range(params.repetitions_count):
        v = variables[params.initial_variables_offset + j * params.repetition_variables_offset :]
        w = witnesses[params.initial_witnesses_offset + j * params.repetition_witnesses_offset :]
        start = params.initial_constants_offset + j * params.repetition_constants_offset
        c = constants[params.selector_count + start :]
        for term in function(v[: shape[0]], w[: shape[1]], c[: shape[2]]):
            total, power = power * term + total, power * alpha
    return total * selector
