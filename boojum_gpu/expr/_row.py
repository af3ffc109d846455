"""Several values of one row, and sums over them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import islice
from typing import Any

from boojum_gpu._compiler.expression import Expression
from boojum_gpu.fields import Field, Goldilocks, field_in

# The field of the function that is being traced, for integers that meet none of its values.
CURRENT_FIELD: ContextVar[Field] = ContextVar("field", default=Goldilocks)


class Row(Sequence[Any]):
    """What a fused function sees of a matrix or a list: a sequence with one value for each column.

    Arithmetic works column by column, with another row or with one value. A result that is a
    ``Row`` becomes a matrix.
    """

    __array_ufunc__ = None  # or a NumPy integer on the left would take the operation over

    def __init__(self, values: Iterable[Any], name: str = "the row") -> None:
        self._values, self._name = tuple(values), name

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return Row(self._values[key], f"a part of {self._name}")
        if not -len(self) <= operator.index(key) < len(self):
            raise IndexError(f"{self._name} has {len(self)} columns, so it has no column {key}")
        return self._values[key]

    def _each(self, operation: Callable[[Any], Any]) -> Row:
        return Row(map(operation, self._values), self._name)

    def _with(self, operation: Callable[[Any, Any], Any], other: Any) -> Row:
        if not isinstance(other, Sequence):
            return self._each(lambda value: operation(value, other))
        if len(other) != len(self):
            name = other._name if isinstance(other, Row) else "the list"
            raise ValueError(f"{self._name} has {len(self)} columns, and {name} has {len(other)}")
        return Row(map(operation, self._values, other), self._name)

    def __add__(self, other: Any) -> Row:
        return self._with(operator.add, other)

    def __sub__(self, other: Any) -> Row:
        return self._with(operator.sub, other)

    def __rsub__(self, other: Any) -> Row:
        return self._with(lambda a, b: b - a, other)

    def __mul__(self, other: Any) -> Row:
        return self._with(operator.mul, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Row:
        return self._with(_divide, other)

    def __rtruediv__(self, other: Any) -> Row:
        return self._with(lambda a, b: _divide(b, a), other)

    def __neg__(self) -> Row:
        return self._each(operator.neg)

    def __pow__(self, exponent: int) -> Row:
        return self._each(lambda value: _in_field(value) ** exponent)

    def rotate(self, rows: int) -> Row:
        """Return the values ``rows`` rows further on."""
        return self._each(lambda x: x.rotate(rows) if isinstance(x, Expression | Row) else x)

    def __eq__(self, other: object) -> bool:
        raise TypeError(f"the function cannot branch on the values of {self._name}")

    def __repr__(self) -> str:
        return f"Row({list(self._values)})"


def _zero_beside(*values: Any) -> Any:
    return (field_in(values) or CURRENT_FIELD.get()).ZERO


def _in_field(value: Any, *others: Any) -> Any:
    """Python would divide two integers as floats."""
    return _zero_beside(*others) + value if isinstance(value, int) else value


def _divide(a: Any, b: Any) -> Any:
    return _in_field(a, b) / b


def powers(base: Any, first: int = 0) -> Iterator[Any]:
    """Yield ``base**first``, ``base**(first + 1)`` and so on, without end."""
    base = _in_field(base)
    power = base**first
    while True:
        yield power
        power = power * base


def weighted_sum(challenge: Any, terms: Iterable[Any], first: int = 0) -> Any:
    """Return ``Σ challenge**(first + i) * terms[i]``, of expressions or of host values.

    In a fused function the powers are computed once for each launch, and the sum is reduced once.
    """
    items = list(terms)
    weights = islice(powers(_in_field(challenge, *items), first), len(items))
    return sum(map(operator.mul, weights, items), _zero_beside(challenge, *items))
