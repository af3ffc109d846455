"""The fields that provers work in, whatever their constants: a base field and its extension."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from boojum_gpu.fields._values import FieldValue, Integer, PrimeFieldValue, set_words
from cudart_py.checks import integer, type_name


class FieldElement(FieldValue):
    """The base of a field's three element types, each of which knows all three.

    ``Base`` stands for the whole field. ``Extension`` has a value's coefficients side by side in
    memory, and ``VectorizedExtension`` has a column for each. ``DEGREE`` counts this type's own.
    """

    __slots__ = ()
    Base: ClassVar[type[BaseElement]]
    Extension: ClassVar[type[ExtensionElement]]
    VectorizedExtension: ClassVar[type[ExtensionElement]]
    DEGREE: ClassVar[int]
    IS_VECTORIZED: ClassVar[bool] = False
    name: ClassVar[str]
    itemsize: ClassVar[int]

    @classmethod
    def host_shape(cls, n: int) -> tuple[int, ...]:
        if cls.DEGREE == 1:
            return (n,)
        return (cls.DEGREE, n) if cls.IS_VECTORIZED else (n, cls.DEGREE)

    @classmethod
    def pack(cls, value: Any) -> bytes:
        size = cls.alignment
        return b"".join(word.to_bytes(size, "little") for word in cls._checked(value)._words)

    @classmethod
    def _checked(cls, value: Any) -> FieldElement:
        raise NotImplementedError

    def _decline(self, other: object) -> Self:
        if isinstance(other, FieldElement) and other.Base is not self.Base:
            raise TypeError(f"values over {self.Base.NAME} and {other.Base.NAME} do not mix")
        return super()._decline(other)

    @property
    def words(self) -> tuple[int, ...]:
        """The coefficients as they were given, which may be p or more."""
        return self._words


class BaseElement(PrimeFieldValue, FieldElement):
    """A value of a prime field whose ``ORDER`` p fits a word of 32 or 64 bits.

    It keeps the word that it was given. A negative integer of no more bits is taken mod p.
    ``GENERATOR`` generates the multiplicative group, which has roots of unity up to the order
    ``2**TWO_ADICITY``. A domain has at most ``2**MAX_LOG_SIZE`` points.
    """

    __slots__ = ()
    DEGREE = 1
    NAME: ClassVar[str]
    GENERATOR: ClassVar[int]
    NON_RESIDUE: ClassVar[int]  # the extension is F_p[u] / (u^DEGREE - NON_RESIDUE)
    TWO_ADICITY: ClassVar[int]
    MAX_LOG_SIZE: ClassVar[int]

    def __init_subclass__(cls) -> None:
        if "ORDER" in vars(cls):
            cls.Base, cls.itemsize = cls, 8 if cls.ORDER >> 32 else 4
            cls.alignment, cls.numpy_dtype = cls.itemsize, np.dtype(f"u{cls.itemsize}")
            cls._MAX_WORD = 256**cls.itemsize - 1
            cls.TWO_ADICITY = ((cls.ORDER - 1) & (1 - cls.ORDER)).bit_length() - 1
            cls.MAX_LOG_SIZE = min(cls.TWO_ADICITY, 30)
            cls.ZERO, cls.ONE = cls(0), cls(1)  # type: ignore[assignment]

    @classmethod
    def _checked(cls, value: Any) -> Self:
        return cls(value)

    @classmethod
    def from_nonreduced_u64(cls, c: int) -> Self:
        return cls(int(cls(c)) if cls.itemsize == 8 else integer("c", c, 0, 2**64 - 1) % cls.ORDER)

    @classmethod
    def multiplicative_generator(cls) -> Self:
        return cls(cls.GENERATOR)

    @classmethod
    def root_of_unity(cls, log_order: int) -> int:
        """Return the root of unity of order ``2**log_order`` that boojum or Plonky3 uses."""
        return _root_of_unity(cls.Base, log_order)

    def as_u64(self) -> int:
        """Return the word as it was given, which may be p or more."""
        return self._words[0]

    def to_reduced_u64(self) -> int:
        return int(self)


Field: TypeAlias = type[BaseElement]


@cache
def _root_of_unity(field: Field, log_order: int) -> int:
    name = f"the log2 of a root's order in {field.NAME}"
    shift = integer(name, log_order, 0, field.TWO_ADICITY)
    return pow(field.GENERATOR, (field.ORDER - 1) >> shift, field.ORDER)


class ExtensionElement(FieldElement):
    """A value c0 + c1 u + ... of the extension. It takes 16 bytes, so the degree is 2 or 4."""

    __slots__ = ()
    itemsize = 16
    _COLUMNS_REMEDY: ClassVar[str]
    _ZEROS: ClassVar[tuple[int, ...]]  # the upper coefficients of a base value

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            return
        base = cls.Base
        cls.DEGREE = cls.itemsize // base.itemsize
        cls.alignment, cls.numpy_dtype = base.alignment, base.numpy_dtype
        cls._ZEROS = (0,) * (cls.DEGREE - 1)
        cls.ZERO, cls.ONE = cls(0, *cls._ZEROS), cls(1, *cls._ZEROS)  # type: ignore[assignment]
        if not cls.IS_VECTORIZED:
            base.Extension = cls.Extension = cls
            return
        cls.Extension = base.Extension
        base.VectorizedExtension = cls.Extension.VectorizedExtension = cls.VectorizedExtension = cls
        cls._COLUMNS_REMEDY = (
            "For some rows use DeviceVectorChunk, for several columns DeviceMatrix, and upload a"
            f" matrix as an array of shape (columns, {cls.DEGREE}, rows). "
        )

    def __init__(self, *coefficients: Integer | BaseElement) -> None:
        if len(coefficients) != self.DEGREE:
            raise TypeError(
                f"a {self.name} has {self.DEGREE} coefficients, not {len(coefficients)}"
            )
        set_words(self, tuple([self.Base(c)._words[0] for c in coefficients]))

    @property
    def coeffs(self) -> tuple[BaseElement, ...]:
        return tuple(map(self.Base, self._words))

    @classmethod
    def from_coeff_in_base(cls, coeffs: Sequence[int | BaseElement]) -> Self:
        is_array = isinstance(coeffs, np.ndarray) and coeffs.ndim > 0
        if not (isinstance(coeffs, tuple | list) or is_array):
            form = "a pair (c0, c1)" if cls.DEGREE == 2 else f"a {cls.name} or its coefficients"
            raise TypeError(f"an extension value must be {form}, not {type_name(coeffs)}")
        if len(coeffs) != cls.DEGREE:
            raise ValueError(f"an extension value has {cls.DEGREE} coefficients, not {len(coeffs)}")
        return cls(*coeffs)

    @classmethod
    def _checked(cls, value: Any) -> FieldElement:
        if isinstance(value, FieldElement) and value.Base is not cls.Base:
            cls.ZERO._decline(value)
        return value if isinstance(value, ExtensionElement) else cls.from_coeff_in_base(value)

    def _words_of(self, other: Any) -> tuple[int, ...] | None:
        # Exact types come first, since isinstance is slow for the classes of an ABC.
        kind = type(other)
        if kind is type(self):
            return other._words  # type: ignore[no-any-return]
        if kind is self.Base or isinstance(other, (int, np.integer, self.Base)):
            return int(other), *self._ZEROS
        is_own = isinstance(other, ExtensionElement) and other.Base is self.Base
        return other._words if is_own else None

    def _residue(self) -> object:
        words = tuple([word % self.Base.ORDER for word in self._words])
        return words if any(words[1:]) else words[0]  # a base value hashes as in its own field

    def __add__(self, other: _Operand) -> Self:
        if (words := self._words_of(other)) is None:
            return self._decline(other)
        p = self.Base.ORDER
        return self._with(tuple([total % p for total in map(int.__add__, self._words, words)]))

    def __sub__(self, other: _Operand) -> Self:
        if (words := self._words_of(other)) is None:
            return self._decline(other)
        p = self.Base.ORDER
        return self._with(tuple([rest % p for rest in map(int.__sub__, self._words, words)]))

    def __mul__(self, other: _Operand) -> Self:
        if (words := self._words_of(other)) is None:
            return self._decline(other)
        p, w = self.Base.ORDER, self.Base.NON_RESIDUE
        if self.DEGREE == 2:
            (a0, a1), (b0, b1) = self._words, words
            return self._with(((a0 * b0 + w * a1 * b1) % p, (a0 * b1 + a1 * b0) % p))
        (a0, a1, a2, a3), (b0, b1, b2, b3) = self._words, words
        c0 = a0 * b0 + w * (a1 * b3 + a2 * b2 + a3 * b1)
        c1 = a0 * b1 + a1 * b0 + w * (a2 * b3 + a3 * b2)
        c2 = a0 * b2 + a1 * b1 + a2 * b0 + w * a3 * b3
        return self._with((c0 % p, c1 % p, c2 % p, (a0 * b3 + a1 * b2 + a2 * b1 + a3 * b0) % p))

    def __truediv__(self, other: _Operand) -> Self:
        words = self._words_of(other)
        return self._decline(other) if words is None else self * self._with(words).inverse()

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: BaseElement | Integer) -> Self:
        return (-self).__add__(other)

    def __rtruediv__(self, other: BaseElement | Integer) -> Self:
        return self.inverse().__mul__(other)

    def __neg__(self) -> Self:
        return self._with(tuple([-word % self.Base.ORDER for word in self._words]))

    def inverse(self) -> Self:
        norm, cofactor = self, self.ONE
        for signs in conjugation_signs(self.DEGREE):
            conjugate = self._with(tuple(map(int.__mul__, norm._words, signs)))
            norm, cofactor = norm * conjugate, cofactor * conjugate
        return cofactor * self.Base(norm._words[0]).inverse()


_Operand: TypeAlias = ExtensionElement | BaseElement | Integer


@cache
def conjugation_signs(degree: int) -> list[list[int]]:
    """List the steps from an extension value to its norm, which is 0 only for 0.

    In each, the value is multiplied by itself with these signs on its coefficients. That leaves a
    value of the subfield of half the degree.
    """
    return [[-1 if i >> step & 1 else 1 for i in range(degree)] for step in range(degree // 2)]
