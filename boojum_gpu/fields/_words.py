"""Field arithmetic on NumPy arrays of words.

Arguments broadcast, and results are canonical. An array needs at least one axis, since NumPy warns
when its scalars wrap around.
"""

from functools import cache
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from boojum_gpu.fields._catalogue import Goldilocks
from boojum_gpu.fields._elements import Field
from boojum_gpu.fields._mixing import require_field
from cudart_py.checks import require_unmasked

Words: TypeAlias = NDArray[Any]  # of a field's numpy_dtype: uint64 or uint32

# Up to here, inverting in Python integers is faster than halving the array once more.
_MAX_SCALAR_INVERSES = 256


def checked_words(name: str, value: Any, field: Field = Goldilocks) -> Words:
    """Check integers or base values, alone, in nested lists or in an array. None is reduced."""
    require_unmasked(name, value)
    dtype, bits = field.numpy_dtype, 8 * field.itemsize
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        if value.dtype.kind not in "uib":
            raise TypeError(f"{name} holds {value.dtype}; it must hold integers")
        if value.itemsize > field.itemsize and value.size:
            for extreme in int(value.min()), int(value.max()):
                if abs(extreme) >> bits:
                    raise ValueError(f"{name} holds {extreme}; a {field.NAME} has {bits} bits")
        words = np.asarray(value).astype(dtype, copy=False)
        if value.dtype.kind != "i" or not value.size or value.min() >= 0:
            return words
        magnitudes = np.negative(words) % dtype.type(field.ORDER)
        residues = np.subtract(dtype.type(field.ORDER), magnitudes) * (magnitudes != 0)
        return np.where(value < 0, residues, words)
    # Left to itself, NumPy would round large integers to floats, or truncate floats.
    objects = np.array(value, object)
    items = objects.ravel().tolist()
    if set(map(type, items)) != {int} or min(items) < 0 or max(items) >> bits:
        for kind in set(map(type, items)):
            require_field(name, kind, field)
        try:
            items = [int(x) if isinstance(x, np.bool) else field(x).as_u64() for x in items]
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name}: {error}") from None
    return np.array(items, dtype).reshape(objects.shape)


class Arithmetic:
    """The operations of a field with words of 32 bits, whose products NumPy can hold."""

    def __init__(self, field: Field) -> None:
        # NumPy takes an array without axes faster than an integer.
        self._order, self._p = field.ORDER, np.array(field.ORDER, field.numpy_dtype)

    def canonical(self, words: Words) -> Words:
        """Reduce any words."""
        return np.asarray(words % self._p)

    def subtract(self, a: Words, b: Words) -> Words:
        """Return a - b, for a below p and b up to p."""
        difference: Words = a - b
        difference += (a < b) * self._p
        return difference

    def add(self, a: Words, b: Words) -> Words:
        """Return a + b, for words below p."""
        return self.subtract(a, self._p - b)

    def multiply(self, a: Words, b: Words) -> Words:
        """Return a b, for any words."""
        return self._narrowed(np.multiply(a, b, dtype=np.uint64))

    def total(self, words: Words, axis: int | tuple[int, ...]) -> Words:
        """Sum fewer than 2^32 words along ``axis``. Another axis must remain."""
        return self._narrowed(words.sum(axis, np.uint64))

    def _narrowed(self, wide: Words) -> Words:
        # NumPy has a quick way to divide by a constant, but none for the remainder.
        wide -= wide // self._order * self._order
        return wide.astype(np.uint32)

    def invert(self, words: Words) -> Words:
        """Invert words below p, with one modular inverse (Montgomery's trick). 0 gives 0."""
        is_nonzero = words != 0
        inverses = self._invert_nonzero((words + ~is_nonzero).ravel()).reshape(words.shape)
        inverses *= is_nonzero
        return inverses

    def _invert_nonzero(self, words: Words) -> Words:
        if len(words) > _MAX_SCALAR_INVERSES:
            pairs = np.append(words, words[: len(words) % 2]).reshape(2, -1)
            inverses = self.multiply(pairs[::-1], self._invert_nonzero(self.multiply(*pairs)))
            return inverses.ravel()[: len(words)]
        values, p = words.tolist(), self._order
        results = list(accumulate(values, lambda product, value: product * value % p, initial=1))
        inverse = pow(results.pop(), -1, p)
        for i in reversed(range(len(values))):
            results[i] = results[i] * inverse % p
            inverse = inverse * values[i] % p
        return np.array(results, words.dtype)


_EPSILON, _HALF = np.array(2**32 - 1, np.uint64), np.array(32, np.uint64)


class _GoldilocksArithmetic(Arithmetic):
    """Works on halves of words, with 2^64 = _EPSILON and 2^96 = -1 (mod p)."""

    def canonical(self, words: Words) -> Words:
        difference: Words = words - self._p  # wraps to a larger word exactly for those below p
        np.minimum(words, difference, out=difference)
        return difference

    def multiply(self, a: Words, b: Words) -> Words:
        a_low, a_high, b_low, b_high = a & _EPSILON, a >> _HALF, b & _EPSILON, b >> _HALF
        # A product of two halves leaves room for two more halves, so nothing here wraps.
        first = a_low * b_high + (a_low * b_low >> _HALF)
        second = a_high * b_low + (first & _EPSILON)
        high = a_high * b_high + (first >> _HALF) + (second >> _HALF)
        minus_high = self.subtract(high >> _HALF, (high & _EPSILON) * _EPSILON)  # -2^64 high
        return self.subtract(self.canonical(a * b), minus_high)

    def total(self, words: Words, axis: int | tuple[int, ...]) -> Words:
        low, high = (words & _EPSILON).sum(axis), (words >> _HALF).sum(axis)
        return self.add(low, self.multiply(high, np.array([2**32], np.uint64)))


@cache
def arithmetic(field: Field) -> Arithmetic:
    return (_GoldilocksArithmetic if field is Goldilocks else Arithmetic)(field)
