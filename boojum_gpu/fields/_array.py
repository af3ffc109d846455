"""Arrays of field values on the host, for verifiers and circuit builders."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import NDArray

from boojum_gpu.fields._catalogue import Goldilocks
from boojum_gpu.fields._elements import Field, FieldElement, conjugation_signs
from boojum_gpu.fields._mixing import checked_field, common_field, field_of, require_field
from boojum_gpu.fields._values import Integer
from boojum_gpu.fields._words import Words, arithmetic, checked_words
from cudart_py.checks import type_name


class FieldArray:
    """An immutable array of base or extension values, which broadcasts as a NumPy array does.

    ``words`` are base values: an integer array, or nested lists of integers or values. Unless they
    or ``field`` say otherwise, they are of Goldilocks. Operators also take values of the same
    field, integers and integer arrays, on either side. The result is in the extension if an operand
    is, and x / 0 is 0.

    >>> x = FieldArray([1, 2, 3])
    >>> (x * ExtensionField(0, 1) - 1)[2] == ExtensionField(-1, 3)
    True
    """

    __slots__ = ("Base", "_words")
    Base: Field
    _words: Words  # canonical and read-only; axis 0 has the coefficients
    __array_ufunc__ = None  # or a NumPy array on the left would take the operation over

    def __init__(self, words: Any, field: Field | None = None) -> None:
        base = field_in(words) or Goldilocks if field is None else checked_field(field)
        if isinstance(words, FieldArray):
            require_field("words", words, base)
            self._hold(base, words._words)
        else:
            self._hold(base, arithmetic(base).canonical(checked_words("words", words, base)[None]))

    def _hold(self, field: Field, words: Words) -> None:
        words.setflags(write=False)
        object.__setattr__(self, "Base", field)
        object.__setattr__(self, "_words", words)

    def _with(self, words: Words) -> FieldArray:
        return _wrap(self.Base, words)

    @staticmethod
    def from_coefficients(c0: Any, c1: Any, *more: Any, field: Field | None = None) -> FieldArray:
        """Return c0 + c1 u + ..., for arrays of base values that broadcast."""
        given = c0, c1, *more
        base = field or field_in(given) or Goldilocks
        parts = [FieldArray(part, base) for part in given]
        if any(part.is_extension for part in parts):
            raise TypeError("c0 and c1 must hold base values, not extension values")
        if len(parts) != (degree := base.Extension.DEGREE):
            raise ValueError(f"a {base.Extension.name} has {degree} coefficients, not {len(parts)}")
        shapes = [part.shape for part in parts]
        shape = functools.reduce(_broadcast_shape, shapes)
        return _wrap(base, np.array([np.broadcast_to(part._words[0], shape) for part in parts]))

    @staticmethod
    def stack(items: Iterable[_Operand], axis: int = 0) -> FieldArray:
        """Join arrays or single values along a new axis, after broadcasting them to one shape."""
        given, parts = [*items], []
        field = next(filter(None, map(field_of, given)), Goldilocks)
        for item in given:
            if (words := _words_of(item, field)) is None:
                raise TypeError(f"an item must be a field value or an array, not {type_name(item)}")
            parts.append(words)
        shape = np.broadcast_shapes(*{part.shape[1:] for part in parts})
        stacked = np.zeros((max(map(len, parts), default=1), len(parts), *shape), field.numpy_dtype)
        for i, part in enumerate(parts):
            stacked[: len(part), i] = _with_axes(part, 1 + len(shape))
        return _wrap(field, np.moveaxis(stacked, 1, 1 + normalize_axis_index(axis, 1 + len(shape))))

    @property
    def is_extension(self) -> bool:
        return len(self._words) > 1

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._words.shape[1:])

    @property
    def coefficients(self) -> tuple[Words, ...]:
        """These are read-only arrays of words below p: one for each coefficient."""
        return tuple(self._words[i, ...] for i in range(len(self._words)))

    @property
    def T(self) -> FieldArray:
        """This is the array with its axes in reverse order."""
        return self._with(self._words.transpose(0, *range(self._words.ndim - 1, 0, -1)))

    def reshape(self, *shape: int | Sequence[int]) -> FieldArray:
        return self._rearranged(lambda words: words.reshape(*shape))

    def _rearranged(self, rearrange: Callable[[Any], Words]) -> FieldArray:
        parts = [rearrange(words) for words in self.coefficients]
        return self._with(np.array(parts) if self.is_extension else parts[0][None])

    def _or_single_value(self) -> Any:
        if self._words.ndim > 1:
            return self
        return self._value_type(*self._words.tolist())

    @property
    def _value_type(self) -> Any:
        return self.Base.Extension if self.is_extension else self.Base

    def __getitem__(self, key: Any) -> Any:
        """Index as NumPy does. A single element comes out as a value."""
        return self._rearranged(lambda words: words[key])._or_single_value()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a FieldArray without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        if len(self.shape) == 1:
            return map(self._value_type, *self._words.tolist())
        return (self._with(self._words[:, i]) for i in range(len(self)))

    def sum(self, axis: int | tuple[int, ...] | None = None) -> Any:
        """Sum along ``axis``, or over all. A single sum is a value."""
        ndim = len(self.shape)
        axes = range(ndim) if axis is None else normalize_axis_tuple(axis, ndim)
        sums = arithmetic(self.Base).total(self._words, tuple(1 + i for i in axes))
        return self._with(sums)._or_single_value()

    def inverse(self) -> FieldArray:
        """Return ``1 / x`` for each element x. The inverse of 0 is 0."""
        return self._with(_invert(self.Base, self._words))

    def _combine(self, operation: _Operation, other: object) -> FieldArray:
        if (words := _words_of(other, self.Base)) is None:
            return NotImplemented  # type: ignore[no-any-return]
        return self._with(operation(self.Base, *_aligned(self._words, words)))

    def __add__(self, other: _Operand) -> FieldArray:
        return self._combine(lambda f, a, b: arithmetic(f).add(*_in_one_field(a, b)), other)

    def __sub__(self, other: _Operand) -> FieldArray:
        return self._combine(lambda f, a, b: arithmetic(f).subtract(*_in_one_field(a, b)), other)

    def __rsub__(self, other: _Operand) -> FieldArray:
        return self._combine(lambda f, a, b: arithmetic(f).subtract(*_in_one_field(b, a)), other)

    def __mul__(self, other: _Operand) -> FieldArray:
        return self._combine(_multiply, other)

    def __truediv__(self, other: _Operand) -> FieldArray:
        return self._combine(lambda f, a, b: _multiply(f, a, _invert(f, b)), other)

    def __rtruediv__(self, other: _Operand) -> FieldArray:
        return self._combine(lambda f, a, b: _multiply(f, _invert(f, a), b), other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> FieldArray:
        return 0 - self

    def __pow__(self, power: Integer) -> FieldArray:
        """A negative power is one of the inverse, and 0 to the 0 is 1."""
        if not isinstance(power, int | np.integer):
            return NotImplemented
        if not power:
            return self - self + 1
        result = base = _invert(self.Base, self._words) if power < 0 else self._words
        for bit in f"{abs(int(power)):b}"[1:]:
            result = _multiply(self.Base, result, result)
            if bit == "1":
                result = _multiply(self.Base, result, base)
        return self._with(result)

    def __eq__(self, other: object) -> NDArray[np.bool]:  # type: ignore[override]
        """Compare element by element, as field values."""
        if (words := _words_of(other, self.Base)) is None:
            return NotImplemented
        return np.asarray(np.equal(*_in_one_field(*_aligned(self._words, words))).all(axis=0))

    def __ne__(self, other: object) -> NDArray[np.bool]:  # type: ignore[override]
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else ~equal

    def __bool__(self) -> NoReturn:
        raise TypeError("a FieldArray has no truth value: compare it, and use any() or all()")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a FieldArray is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a FieldArray is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        make = FieldArray.from_coefficients if self.is_extension else FieldArray
        return functools.partial(make, field=self.Base), self.coefficients

    def __repr__(self) -> str:
        parts = [np.array2string(words, separator=", ") for words in self.coefficients]
        parts += [f"field={self.Base.NAME}"] * (self.Base is not Goldilocks)
        return f"FieldArray{'.from_coefficients' * self.is_extension}({', '.join(parts)})"


_Operand: TypeAlias = FieldArray | FieldElement | Integer | NDArray[np.integer[Any]]
_Operation: TypeAlias = Callable[[Field, Words, Words], Words]


def field_in(values: Any) -> Field | None:
    """Return the field of the first value or array in nested lists, or None if there is none."""
    if isinstance(values, np.ndarray):
        values = values.ravel().tolist() if values.dtype.kind == "O" else ()
    if not isinstance(values, list | tuple):
        return field_of(values)
    if set(map(type, values)) == {int}:
        return None
    return next(filter(None, map(field_in, values)), None)


def horner(coefficients: Iterable[Any], x: Any) -> Any:
    """Evaluate the polynomial with these coefficients, lowest first, at ``x``.

    The coefficients and ``x`` are any mix of integers, field values and ``FieldArray``.
    """
    given = list(coefficients)
    value: Any = (common_field({"x": x, "a coefficient": field_in(given)}) or Goldilocks).ZERO
    for coefficient in reversed(given):
        value = value * x + coefficient
    return value


def _wrap(field: Field, words: Words) -> FieldArray:
    array = object.__new__(FieldArray)
    array._hold(field, words)
    return array


def _words_of(value: object, field: Field) -> Words | None:
    """Return an operand's words as a ``FieldArray`` holds them, or None for another type."""
    require_field("an operand", value, field)
    if isinstance(value, FieldArray):
        return value._words
    if isinstance(value, np.ndarray):
        return arithmetic(field).canonical(checked_words("the array", value, field)[None])
    if not isinstance(value, (int, np.integer, FieldElement)):
        return None
    words = value.words if isinstance(value, FieldElement) else [int(value)]
    return np.array([word % field.ORDER for word in words], field.numpy_dtype)


def _with_axes(words: Words, ndim: int) -> Words:
    """Insert the axes that broadcasting would, but after that of the coefficients."""
    return words[(slice(None), *[None] * (ndim - words.ndim))]


def _broadcast_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return a if a == b else np.broadcast_shapes(a, b)
    except ValueError:
        raise ValueError(f"the shapes {a} and {b} do not broadcast") from None


def _aligned(a: Words, b: Words) -> tuple[Words, Words]:
    if a.ndim > 1 and b.ndim > 1:
        _broadcast_shape(a.shape[1:], b.shape[1:])
    return _with_axes(a, b.ndim), _with_axes(b, a.ndim)


def _in_one_field(a: Words, b: Words) -> tuple[Words, Words]:
    """Give base values further coefficients of 0 if the other operand is in the extension."""
    if len(a) < len(b):
        a = np.concatenate([a, *[np.zeros_like(a)] * (len(b) - 1)])
    elif len(b) < len(a):
        b = np.concatenate([b, *[np.zeros_like(b)] * (len(a) - 1)])
    return a, b


def _multiply(field: Field, a: Words, b: Words) -> Words:
    on_words, degree = arithmetic(field), len(a)
    if degree == 1 or len(b) == 1:
        return on_words.multiply(a, b)
    if a.size < b.size:
        a, b = b, a
    # a b = a0 b + a1 (u b) + ..., so all products take one pass. A factor u moves the coefficients
    # up by one place, and the top one comes in below, times the non-residue.
    wrapped = on_words.multiply(b[1:], np.array([field.NON_RESIDUE], b.dtype))
    moved = [np.concatenate([wrapped[degree - 1 - i :], b[: degree - i]]) for i in range(degree)]
    return functools.reduce(on_words.add, on_words.multiply(a[:, None], np.array(moved)))


def _invert(field: Field, a: Words) -> Words:
    on_words, norm, cofactor = arithmetic(field), a, np.ones_like(a[:1])
    for signs in conjugation_signs(len(a)):
        factors = np.array([sign % field.ORDER for sign in signs], a.dtype)
        conjugate = on_words.multiply(norm, _with_axes(factors, a.ndim))
        norm, cofactor = _multiply(field, norm, conjugate), _multiply(field, cofactor, conjugate)
    inverse = on_words.invert(norm[:1])
    return inverse if len(a) == 1 else on_words.multiply(cofactor, inverse)
