"""The arithmetic of an AIR's constraints, as a list of operations in which equal ones are merged.

An AIR is written before its field is chosen, so its constants are rational numbers. ``evaluate``
runs the operations on any values: a kernel's symbols, a verifier's openings or a trace's rows.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, NoReturn

import numpy as np

from boojum_gpu._compiler.graph import MAX_NODES, OPERATORS
from boojum_gpu.fields import BaseElement, Field, require_field
from cudart_py.checks import U64_MAX, integer, type_name

CONSTANT = "constant"
FIRST_ROW, LAST_ROW, TRANSITION = range(3)  # the inputs of the kind "selectors"


class Step(NamedTuple):
    """An operator on the steps of the numbers ``x`` and ``y``, or a constant ``x``, or else the
    input ``x`` of that ``kind``, such as "local" or "public_values".
    """

    kind: str
    x: Any
    y: int = 0


class Program:
    """``field`` is None unless a constant belongs to one."""

    def __init__(self, field: Field | None = None) -> None:
        self.field = field
        self.steps: list[Step] = []
        self._numbers: dict[Step, int] = {}

    def copy(self, field: Field) -> Program:
        other = Program(field)
        other.steps, other._numbers = [*self.steps], {**self._numbers}
        return other

    def add(self, step: Step) -> int:
        """Return the number of the step, which is an earlier one's if that has the same value."""
        is_swapped = step.kind in ("+", "*") and step.x > step.y
        key = Step(step.kind, step.y, step.x) if is_swapped else step
        if (number := self._numbers.setdefault(key, len(self.steps))) == len(self.steps):
            if number == MAX_NODES:
                raise ValueError(f"an AIR can have at most {MAX_NODES:,} operations")
            self.steps.append(step)
        return number

    def input(self, kind: str, index: int = 0) -> Value:
        return Value(self, self.add(Step(kind, index)))

    def constant(self, number: int | Fraction) -> int:
        return self.add(Step(CONSTANT, residue(number, self.field) if self.field else number))

    def constant_of(self, number: int) -> Any:
        """Return the step's constant, or None if it is none."""
        kind, value, _ = self.steps[number]
        return value if kind == CONSTANT else None

    def apply(self, op: str, x: int, y: int) -> int:
        """Simplify just as Plonky3 does, since the degree shapes the proof."""
        a, b = self.constant_of(x), self.constant_of(y)
        if a is not None and b is not None:
            return self.constant(OPERATORS[op](a, b))
        if op == "*" and 0 in (a, b):
            return self.constant(0)
        neutral = int(op == "*")
        if b == neutral or (a == neutral and op != "-"):
            return x if b == neutral else y
        return self.add(Step(op, x, y))

    def number_of(self, value: object) -> int:
        """Take a ``Value`` of this program, an integer or a value of the base field."""
        if isinstance(value, Value):
            if value._program is not self:
                raise ValueError("a value was kept from the function of another AIR")
            return value._number
        if isinstance(value, BaseElement):
            require_field("a constant", value, self.field or value.Base)
            self.field = value.Base
        elif isinstance(value, bool) or not isinstance(value, int | np.integer):
            raise TypeError(
                "a constraint is made of the builder's values, integers and values of the base"
                f" field, not {type_name(value)}"
            )
        return self.constant(int(value))

    def needed(self, results: Iterable[int]) -> list[int]:
        """List the steps that the results depend on, each after its operands."""
        found, pending = set[int](), [*results]
        while pending:
            if (number := pending.pop()) not in found:
                found.add(number)
                kind, *operands = self.steps[number]
                pending += operands if kind in OPERATORS else ()
        return sorted(found)

    def inputs(self, results: Iterable[int]) -> list[Step]:
        steps = map(self.steps.__getitem__, self.needed(results))
        return [step for step in steps if step.kind not in OPERATORS and step.kind != CONSTANT]

    def evaluate(
        self, results: Sequence[int], inputs: Mapping[str, Any], field: Field
    ) -> list[Any]:
        """Compute the results from a sequence of values for each kind of input."""
        values: dict[int, Any] = {}
        for number in self.needed(results):
            kind, x, y = self.steps[number]
            if kind in OPERATORS:
                values[number] = OPERATORS[kind](values[x], values[y])
            else:
                values[number] = field(residue(x, field)) if kind == CONSTANT else inputs[kind][x]
        return [values[number] for number in results]

    def degrees(self, of_input: Callable[[Step], int]) -> list[int]:
        """Bound each step's degree. Bounds stop at 2^64, so that they stay cheap to compute."""
        degrees: list[int] = []
        for step in self.steps:
            if step.kind in OPERATORS:
                combine = operator.add if step.kind == "*" else max
                degrees.append(min(combine(degrees[step.x], degrees[step.y]), U64_MAX))
            else:
                degrees.append(0 if step.kind == CONSTANT else of_input(step))
        return degrees


def residue(number: int | Fraction, field: Field) -> int:
    if not number.denominator % field.ORDER:
        raise ValueError(
            f"a constraint divides by {number.denominator}, which is 0 in {field.NAME}"
        )
    return number.numerator * pow(number.denominator, -1, field.ORDER) % field.ORDER


class Value:
    """A polynomial in the cells of two rows, as an AIR's function computes with.

    It has ``+ - * **``, and ``/`` by a constant. The methods have Plonky3's names.
    """

    __slots__ = ("_number", "_program")
    __array_ufunc__ = None  # or a NumPy integer on the left would take the operation over

    def __init__(self, program: Program, number: int) -> None:
        self._program, self._number = program, number

    def _with(self, op: str, x: object, y: object) -> Value:
        program = self._program
        return Value(program, program.apply(op, program.number_of(x), program.number_of(y)))

    def __add__(self, other: object) -> Value:
        return self._with("+", self, other)

    def __sub__(self, other: object) -> Value:
        return self._with("-", self, other)

    def __rsub__(self, other: object) -> Value:
        return self._with("-", other, self)

    def __mul__(self, other: object) -> Value:
        return self._with("*", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Value:
        return 0 - self

    def __truediv__(self, other: object) -> Value:
        program = self._program
        if (divisor := program.constant_of(program.number_of(other))) is None:
            raise TypeError(
                "a constraint is a polynomial, so it divides only by constants. Multiply both sides"
                " by the divisor, or put its inverse into a column"
            )
        if not divisor:
            raise ValueError("a constraint divides by 0")
        return self * Value(program, program.constant(1 / Fraction(divisor)))

    def __rtruediv__(self, other: object) -> Value:
        return Value(self._program, self._program.number_of(other)) / self

    def __pow__(self, exponent: int) -> Value:
        result = Value(self._program, self._program.constant(1))
        for bit in f"{integer('an exponent', exponent, 0, U64_MAX):b}":
            result = result * result * self if bit == "1" else result * result
        return result

    def double(self) -> Value:
        return self + self

    def square(self) -> Value:
        return self * self

    def cube(self) -> Value:
        return self * self * self

    def xor(self, other: Any) -> Value:
        """Return the exclusive or, if both are bits."""
        return self._with("+", self, other) - self * self._with("*", 2, other)

    def xor3(self, second: Any, third: Any) -> Value:
        return self.xor(second).xor(third)

    def andn(self, other: Any) -> Value:
        """Return ``not self and other``, if both are bits."""
        return self._with("*", 1 - self, other)

    def bool_check(self) -> Value:
        """Return a value that is 0 exactly for 0 and 1."""
        return self * (self - 1)

    def _refuse(self, *others: object) -> NoReturn:
        raise TypeError(
            "an AIR cannot compare its values or branch on them, since one function serves all"
            " rows. Write b.assert_eq(x, y), or b.when(condition)"
        )

    __bool__ = __index__ = __hash__ = __eq__ = __ne__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = _refuse
