"""The permutations Poseidon and Poseidon2 on the host, for one state or for many.

Both have partial rounds between two sets of 4 full ones, and differ in their linear layers. In the
partial rounds only element 0 meets an S-box. So its input in each of them, and the state after the
last, are affine in the outputs of earlier S-boxes: those of the fourth full round, and one of each
partial round. Those affine forms are computed once, and replace the linear layers in between.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from boojum_gpu.fields import Field, Goldilocks, Words
from boojum_gpu.hashes import _limbs
from boojum_gpu.hashes._limbs import Floats, Registers
from kernels_cu import ROOT

# The shape over Goldilocks.
WIDTH, RATE, CAPACITY = 12, 8, 4
HALF_FULL_ROUNDS, PARTIAL_ROUNDS = 4, 22
Layer = Callable[[Sequence[Any]], list[Any]]

# Both were measured on one core of a Zen 5. Up to the first, Python integers are faster. The second
# keeps the work in a 1 MiB cache, and each product so small that OpenBLAS starts no threads for it.
_MAX_SCALAR_STATES, _MAX_BATCH = 3, 400


@cache
def round_constants() -> list[list[int]]:
    """Return the 12 constants of each round. A partial round of Poseidon2 uses only its first.

    They are read from the kernels' table, so that there is one copy.
    """
    text = (ROOT / "poseidon/round_constants.cuh").read_text("utf-8")
    words = [int(word, 16) for word in re.findall(r"0x\w{16}", text)]
    return [words[start : start + WIDTH] for start in range(0, len(words), WIDTH)]


class Permutation:
    """A permutation, given by its linear layers.

    ``first_layer`` comes before all rounds, and its rows sum to at most 2^11. A partial round adds
    its constants to the first ``partial_constants`` elements of the state. ``constants`` gives a
    list for each round, and so the width and the number of rounds.
    """

    def __init__(
        self,
        first_layer: Layer,
        full_layer: Layer,
        partial_layer: Layer,
        partial_constants: int,
        field: Field = Goldilocks,
        sbox_degree: int = 7,
        constants: Callable[[], list[list[int]]] = round_constants,
    ) -> None:
        self._first_layer, self._full_layer = first_layer, full_layer
        self._partial_layer, self._partial_constants = partial_layer, partial_constants
        self._field, self._degree, self._constants = field, sbox_degree, constants

    def one(self, state: Sequence[int]) -> list[int]:
        """Permute a state, whose words may be unreduced."""
        return self._in_integers.permute(state)

    def many(self, states: Words) -> Words:
        """Permute each column of an array of shape (width, n), whose words may be unreduced."""
        (width, count), dtype = states.shape, self._field.numpy_dtype
        if count <= _MAX_SCALAR_STATES:
            results = [self.one(state) for state in states.T.tolist()]
            return np.array(results, dtype).reshape(count, width).T
        batches = np.array_split(states, -(-count // _MAX_BATCH), axis=1)
        return np.hstack([self._in_arrays.permute(batch) for batch in batches]).astype(dtype)

    @cached_property
    def _in_integers(self) -> "_InIntegers":
        return _InIntegers(self._maps, self._field.ORDER, self._degree)

    @cached_property
    def _in_arrays(self) -> "_InLimbs | _InWords":
        if self._field is Goldilocks:
            return _InLimbs(self._maps)
        return _InWords(self._maps, self._field.ORDER, self._degree)

    @cached_property
    def _maps(self) -> "_Maps":
        constants, half = self._constants(), HALF_FULL_ROUNDS
        width = len(constants[0])
        # The layers run on vectors of coefficients: of 1, and of the output of each S-box.
        one, *outputs = np.eye(1 + width + len(constants) - 2 * half, dtype=object)
        state, forms = self._full_layer(outputs[:width]), []
        for added, output in zip(constants[half:-half], outputs[width:], strict=True):
            for i in range(self._partial_constants):
                state[i] = state[i] + added[i] * one
            forms.append(state[0])
            state = self._partial_layer([output, *state[1:]])
        forms += [x + added * one for x, added in zip(state, constants[-half], strict=True)]

        def with_constants(layer: Layer, added: list[int]) -> Words:
            return np.column_stack([np.array(added, np.uint64), layer(identity)])

        identity = list(np.eye(width, dtype=np.uint64))
        following = [*constants[1:half], *constants[1 - half :], [0] * width]
        full = [with_constants(self._full_layer, added) for added in following]
        return _Maps(
            [with_constants(self._first_layer, constants[0]), *full[: half - 1]],
            (np.array(forms) % self._field.ORDER).astype(np.uint64),
            full[half - 1 :],
        )


class _Maps(NamedTuple):
    """The affine maps between the S-boxes, as matrices whose column 0 has the constants.

    One of ``before`` precedes each of the first four rounds, and one of ``after`` follows each of
    the last four. ``forms`` has a row for each partial round and then those of the state.
    """

    before: list[Words]
    forms: Words
    after: list[Words]


class _InIntegers:
    """Permutes one state. A matrix's column is one integer, with a slot of bits for each row."""

    def __init__(self, maps: _Maps, p: int, degree: int) -> None:
        def pack(matrix: Words, slot: int) -> list[int]:
            columns = matrix.T.tolist()
            return [sum(word << slot * i for i, word in enumerate(words)) for words in columns]

        width, self._p, self._degree = len(maps.before[0]), p, degree
        # A full round's row sums to less than 2^17, and an affine form has fewer than 64 terms.
        full_slot, self._slot = p.bit_length() + 18, 2 * p.bit_length() + 6
        self._full_mask, self._full_shifts = 2**full_slot - 1, [full_slot * i for i in range(width)]
        self._before = [pack(matrix, full_slot) for matrix in maps.before]
        self._after = [pack(matrix, full_slot) for matrix in maps.after]
        forms = pack(maps.forms, self._slot)
        self._into_forms, partial = forms[: 1 + width], forms[1 + width :]
        # When a partial round's output is added, the slots up to that round's have been dropped.
        self._partial = [column >> self._slot * (r + 1) for r, column in enumerate(partial)]

    def permute(self, state: Sequence[int]) -> list[int]:
        p, slot, full_mask, shifts = self._p, self._slot, self._full_mask, self._full_shifts
        mask, degree = 2**slot - 1, self._degree

        def sboxes(state: list[int]) -> list[int]:
            if degree == 7:
                return [(cube := x * x * x % p) * cube * x % p for x in state]
            return [x**degree % p for x in state]

        def apply(columns: list[int], state: Sequence[int]) -> list[int]:
            sums = sum(map(mul, columns, (1, *state)))
            return [sums >> shift & full_mask for shift in shifts]

        for columns in self._before:
            state = sboxes(apply(columns, state))
        sums = sum(map(mul, self._into_forms, (1, *state)))
        for column in self._partial:
            sums = (sums >> slot) + ((sums & mask) % p) ** degree % p * column
        state = [(sums >> slot * i & mask) % p for i in range(len(state))]
        for columns in self._after:
            state = apply(columns, sboxes(state))
        return [x % p for x in state]


class _InWords:
    """Permutes a batch of states over a 31-bit field, whose products fit 64 bits.

    The maps run in floats, on a *history* with a column for each state. Its rows are a 1, a full
    round's outputs, and those of the partial rounds so far. The forms are cut into halves of 16
    bits, so that a sum of up to 64 terms is exact.
    """

    def __init__(self, maps: _Maps, p: int, degree: int) -> None:
        self._p, self._degree = np.array(p, np.uint64), degree
        self._before = [matrix.astype(float) for matrix in maps.before]
        self._after = [matrix.astype(float) for matrix in maps.after]
        self._forms = np.array([maps.forms & 0xFFFF, maps.forms >> 16], float)

    def _reduced(self, words: Words) -> Words:
        words -= words // self._p * self._p  # NumPy has no quick remainder by a constant
        return words

    def _sboxes(self, words: Words) -> Words:
        power = self._reduced(words)
        square = self._reduced(power * power)
        for _ in range(self._degree // 2):
            power = self._reduced(power * square)
        return power

    def permute(self, states: Words) -> Words:
        width, count = states.shape
        history = np.ones((self._forms.shape[2], count))
        full, outputs = history[: 1 + width], history[1 : 1 + width]

        def evaluate(forms: Floats) -> Words:
            low, high = (forms @ history[: forms.shape[-1]]).astype(np.uint64)
            return np.asarray(low + (self._reduced(high) << 16))

        outputs[:] = states
        for matrix in self._before:
            outputs[:] = self._sboxes((matrix @ full).astype(np.uint64))
        for r, known in enumerate(range(1 + width, len(history))):
            history[known] = self._sboxes(evaluate(self._forms[:, r, :known]))
        words = evaluate(self._forms[:, -width:])
        for matrix in self._after:
            outputs[:] = self._sboxes(words)
            words = (matrix @ full).astype(np.uint64)
        return self._reduced(words)


class _InLimbs:
    """Permutes a batch of states over Goldilocks, in the arithmetic of ``_limbs``.

    The forms apply to a *history* with a column for each state. Its rows are a 1, the 36 limbs of
    a full round's outputs (limb by limb), and 3 limbs for each partial round so far. A sum over
    them has at most 102 products of reduced limbs, and stays below the 2^50 that can be reduced.
    """

    def __init__(self, maps: _Maps) -> None:
        def split(matrix: Words) -> tuple[Floats, Floats]:
            return matrix[:, 1:].astype(float), _limbs.reduced(matrix[:, :1])

        self._before, self._after = [*map(split, maps.before)], [*map(split, maps.after)]
        blocks = _limbs.multiplier(maps.forms).swapaxes(0, 1)  # form, limb, output, output's limb
        parts = blocks[:, :, 0, :1], blocks[:, :, 1 : 1 + WIDTH].mT, blocks[:, :, 1 + WIDTH :]
        forms = np.dstack([part.reshape(len(blocks), 3, -1) for part in parts])
        self._partial = [forms[r, :, : 1 + 3 * (WIDTH + r)].copy() for r in range(PARTIAL_ROUNDS)]
        self._into_state = forms[PARTIAL_ROUNDS:].copy()

    def permute(self, states: Words) -> Words:
        count = states.shape[1]
        n = count + -count % 8  # so that every row starts on a cache line
        history_size = self._into_state.shape[2] * n
        memory = _limbs.aligned_memory(history_size + Registers.ROWS * WIDTH * n)
        history, scratch = memory[:history_size].reshape(-1, n), memory[history_size:]
        full, partial = Registers(scratch, WIDTH * n), Registers(scratch, n)
        outputs = history[1 : 1 + 3 * WIDTH].reshape(3, WIDTH * n)
        inputs = full.unreduced.reshape(3, WIDTH, n)

        def apply(matrix: Floats, constants: Floats) -> None:
            np.matmul(matrix, outputs.reshape(3, WIDTH, n), inputs)
            np.add(inputs, constants, inputs)

        padded = np.zeros((WIDTH, n), np.uint64)
        padded[:, :count] = states
        history[0], outputs[:] = 1, _limbs.from_words(padded)
        for matrix, constants in self._before:
            apply(matrix, constants)
            full.seventh_power(outputs)
        for form in self._partial:
            known = form.shape[1]
            form.dot(history[:known], partial.unreduced)
            partial.seventh_power(history[known : known + 3])
        np.matmul(self._into_state, history, inputs.swapaxes(0, 1))
        for matrix, constants in self._after:
            full.seventh_power(outputs)
            apply(matrix, constants)
        full.reduce()
        return _limbs.to_words(full.operand[:3]).reshape(WIDTH, n)[:, :count]
