"""What all fields' values have in common, and the arithmetic of a prime field."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NoReturn, Self, TypeAlias

import numpy as np

from cudart_py.checks import U64_MAX, integer_value

Integer: TypeAlias = int | np.integer[Any]


class FieldValue(ABC):
    """An immutable field element. In arithmetic, an integer stands for its residue."""

    __slots__ = ("_words",)
    _words: tuple[int, ...]  # the coefficients, which a constructor leaves unreduced

    ZERO: ClassVar[Self]
    ONE: ClassVar[Self]
    alignment: ClassVar[int] = 8
    numpy_dtype: ClassVar[np.dtype[Any]] = np.dtype(np.uint64)
    __array_ufunc__ = None  # or a NumPy integer on the left would take the operation over

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._words

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, self._words))})"

    def _with(self, words: tuple[int, ...]) -> Self:
        """Make a value of this type without checks, which take longer than the arithmetic."""
        value = _allocate(type(self))
        set_words(value, words)
        return value

    def _decline(self, other: object) -> Self:
        """Answer an operator whose operand does not mix in."""
        return NotImplemented  # type: ignore[no-any-return]

    @abstractmethod
    def _words_of(self, other: object) -> tuple[int, ...] | None:
        """Return the coefficients of ``other`` in this field, or None if it does not mix in."""

    @abstractmethod
    def _residue(self) -> object:
        """Return what equal values share, whatever their type and their words."""

    @abstractmethod
    def __mul__(self, other: Self) -> Self: ...

    @abstractmethod
    def inverse(self) -> Self:
        """Return ``1 / self``. The inverse of 0 is 0."""

    def pow_u64(self, power: int) -> Self:
        """Return ``self ** power`` for a power from 0 to 2^64 - 1."""
        return self ** integer_value("power", power, 0, U64_MAX)

    def __pow__(self, power: Integer) -> Self:
        """A negative power is one of the inverse, and 0 to the 0 is 1."""
        if not isinstance(power, int | np.integer):
            return NotImplemented
        base = self.inverse() if power < 0 else self
        return base._power(abs(int(power)))

    def _power(self, exponent: int) -> Self:
        result = self * self.ONE if exponent else self.ONE
        for bit in f"{exponent:b}"[1:]:
            result = result * result
            if bit == "1":
                result = result * self
        return result

    def __eq__(self, other: object) -> bool:
        """Compare field values. An integer equals only the reduced value, so that hashes agree."""
        if isinstance(other, int | np.integer):
            return self._residue() == int(other)
        words = self._words_of(other)
        return NotImplemented if words is None else self._residue() == self._with(words)._residue()

    def __hash__(self) -> int:
        return hash(self._residue())

    def __bool__(self) -> bool:
        return self._residue() != 0


_allocate = object.__new__
set_words = vars(FieldValue)["_words"].__set__  # the slot's own setter, past __setattr__


class PrimeFieldValue(FieldValue):
    __slots__ = ()
    ORDER: ClassVar[int]
    _MAX_WORD: ClassVar[int]

    def __init__(self, value: Integer | Self) -> None:
        limit = self._MAX_WORD
        if type(value) is int and 0 <= value <= limit:
            set_words(self, (value,))
        elif isinstance(value, type(self)):
            set_words(self, value._words)
        else:
            number = integer_value(f"a {type(self).__name__} value", value, -limit, limit)
            set_words(self, (number % self.ORDER if number < 0 else number,))

    def _words_of(self, other: object) -> tuple[int, ...] | None:
        if type(other) is type(self):
            return other._words
        if isinstance(other, (int, np.integer)):
            return (int(other),)
        return other._words if isinstance(other, type(self)) else None

    def __int__(self) -> int:
        return self._words[0] % self.ORDER

    def _residue(self) -> int:
        return int(self)

    def __add__(self, other: Self | Integer) -> Self:
        if (words := self._words_of(other)) is None:
            return self._decline(other)
        return self._with(((self._words[0] + words[0]) % self.ORDER,))

    def __sub__(self, other: Self | Integer) -> Self:
        if (words := self._words_of(other)) is None:
            return self._decline(other)
        return self._with(((self._words[0] - words[0]) % self.ORDER,))

    def __mul__(self, other: Self | Integer) -> Self:
        if (words := self._words_of(other)) is None:
            return self._decline(other)
        return self._with((self._words[0] * words[0] % self.ORDER,))

    def __truediv__(self, other: Self | Integer) -> Self:
        words = self._words_of(other)
        return self._decline(other) if words is None else self * self._with(words).inverse()

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Integer) -> Self:
        return (-self).__add__(other)

    def __rtruediv__(self, other: Integer) -> Self:
        return self.inverse().__mul__(other)

    def __neg__(self) -> Self:
        return self._with((-self._words[0] % self.ORDER,))

    def inverse(self) -> Self:
        residue = int(self)
        return self._with((pow(residue, -1, self.ORDER) if residue else 0,))

    def _power(self, exponent: int) -> Self:
        return self._with((pow(self._words[0], exponent, self.ORDER),))
