"""What an AIR's function is given: the cells of two rows, and Plonky3's methods to bind them."""

from __future__ import annotations

import copy
import inspect
import linecache
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from boojum_gpu.air._description import Constraint, Lookup
from boojum_gpu.air._program import FIRST_ROW, LAST_ROW, TRANSITION, Program, Value
from cudart_py.checks import U32_MAX, any_integer, instance, integer, type_name
from cudart_py.library import NoConstructor

_MAX_CONSTRAINTS, _MAX_SOURCE = 2**16, 200


class _Cells(tuple[Value, ...]):
    """A tuple that names itself when an index is out of range."""

    name: str

    def __getitem__(self, key: Any) -> Any:
        try:
            return super().__getitem__(key)
        except IndexError:
            raise IndexError(f"{self.name} has {len(self)} values, so no index {key}") from None


@dataclass(frozen=True, eq=False)
class Count:
    """How often a row uses a tuple, and the ``weight`` that bounds this. An integer is its own.

    Counts wrap around at p, so all rows' weights together must stay below it. The AIR itself has
    to constrain ``value`` to its bound.
    """

    value: Any
    weight: int

    @classmethod
    def bounded(cls, value: Any, weight: int) -> Count:
        """Make the count of a query, whose magnitude is at most ``weight``."""
        return cls(value, weight)

    @classmethod
    def provided(cls, value: Any) -> Count:
        """Make the count of a table's entry, which needs no bound."""
        return cls(value, 0)

    def __neg__(self) -> Count:
        return Count(-self.value, self.weight)


def _as_count(count: Any) -> Count:
    if isinstance(count, Count):
        return Count(count.value, integer("a count's weight", count.weight, 0, U32_MAX))
    if isinstance(count, Value):
        raise TypeError(
            "a count that varies needs its bound: pass Count.bounded(value, weight) for a query,"
            " or Count.provided(value) for a table's entry"
        )
    return _as_count(Count(count, abs(any_integer("count", count))))


class AirBuilder(NoConstructor):
    """The argument of an AIR's function. Its methods are those of Plonky3's builders.

    A constraint holds in every row, and after the last row comes the first. The selectors
    ``is_...`` are 0 or some other value, which is in general not 1.
    """

    local: tuple[Value, ...]
    next: tuple[Value, ...]
    preprocessed_local: tuple[Value, ...]
    preprocessed_next: tuple[Value, ...]
    periodic_values: tuple[Value, ...]
    public_values: tuple[Value, ...]

    _program: Program
    _constraints: list[Constraint]
    _lookups: list[Lookup]
    _condition: Value | None
    _COMES_FROM = "Air(), which passes it to your function"

    def _value(self, value: object) -> Value:
        return Value(self._program, self._program.number_of(value))

    def is_first_row(self) -> Value:
        return self._program.input("selectors", FIRST_ROW)

    def is_last_row(self) -> Value:
        return self._program.input("selectors", LAST_ROW)

    def is_transition(self) -> Value:
        """Return a value that is 0 only in the last row. It adds nothing to a degree."""
        return self._program.input("selectors", TRANSITION)

    def is_transition_window(self, size: int) -> Value:
        integer("size", size, 0, 2)
        return self.is_transition()

    def when(self, condition: Any) -> AirBuilder:
        """Return a builder whose constraints hold only where ``condition`` is not 0."""
        filtered = copy.copy(self)
        filtered._condition = self._filtered(condition)
        return filtered

    def _filtered(self, value: Any) -> Value:
        return self._value(value) if self._condition is None else self._condition * value

    def when_ne(self, x: Any, y: Any) -> AirBuilder:
        return self.when(self._value(x) - y)

    def when_first_row(self) -> AirBuilder:
        return self.when(self.is_first_row())

    def when_last_row(self) -> AirBuilder:
        return self.when(self.is_last_row())

    def when_transition(self) -> AirBuilder:
        return self.when(self.is_transition())

    def when_transition_window(self, size: int) -> AirBuilder:
        return self.when(self.is_transition_window(size))

    def assert_zero(self, x: Any) -> None:
        if len(self._constraints) == _MAX_CONSTRAINTS:
            raise ValueError(f"an AIR can have at most {_MAX_CONSTRAINTS:,} constraints")
        self._constraints.append(Constraint(self._filtered(x)._number, _calling_line()))

    def assert_zeros(self, values: Iterable[Any]) -> None:
        for value in values:
            self.assert_zero(value)

    def assert_one(self, x: Any) -> None:
        self.assert_eq(x, 1)

    def assert_eq(self, x: Any, y: Any) -> None:
        self.assert_zero(self._value(x) - y)

    def assert_eq_arrays(self, lhs: Iterable[Any], rhs: Iterable[Any]) -> None:
        if len(left := [*lhs]) != len(right := [*rhs]):
            raise ValueError(f"lhs has {len(left)} values, and rhs has {len(right)}")
        for x, y in zip(left, right, strict=True):
            self.assert_eq(x, y)

    def assert_bool(self, x: Any) -> None:
        self.assert_zero(self._value(x).bool_check())

    def assert_bools(self, values: Iterable[Any]) -> None:
        for value in values:
            self.assert_bool(value)

    def push_interaction(self, bus_name: str, fields: Iterable[Any], count: int | Count) -> None:
        """Put a tuple on a bus. Over all rows of all AIRs, each tuple's counts must sum to 0."""
        self._push(instance("bus_name", bus_name, str), [(fields, count)])

    def push_local_interaction(self, tuples: Iterable[tuple[Iterable[Any], int | Count]]) -> None:
        """Add pairs of a tuple and its count, which must balance within this AIR."""
        self._push(None, [*tuples])

    def push_exclusive_interaction(
        self, bus_name: str, branches: Iterable[tuple[Any, int | Count, Iterable[Any]]]
    ) -> None:
        """Put one of several tuples on a bus. A branch is a flag, a count and a tuple.

        The AIR itself must constrain the flags to be bits, of which at most one is set.
        """
        given = [*branches]
        flags = tuple(self._program.number_of(flag) for flag, _, _ in given)
        pairs = [(fields, count) for _, count, fields in given]
        self._push(instance("bus_name", bus_name, str), pairs, flags)

    def _push(
        self, bus: str | None, pairs: list[tuple[Any, Any]], flags: tuple[int, ...] | None = None
    ) -> None:
        if self._condition is not None:
            raise TypeError("when() does not filter lookups: put the condition into the count")
        number_of, counts = self._program.number_of, [_as_count(count) for _, count in pairs]
        tuples = tuple(tuple(map(number_of, fields)) for fields, _ in pairs)
        weights = [count.weight for count in counts]
        weight = min(sum(weights), U32_MAX) if flags is None else max(weights, default=0)
        steps = tuple(number_of(count.value) for count in counts)
        self._lookups.append(Lookup(bus, tuples, steps, weight, flags, _calling_line()))


@dataclass(frozen=True)
class LookupBus:
    """A named bus, on which rows look up keys in a table."""

    name: str

    def lookup_key(self, builder: AirBuilder, key: Iterable[Any], count: int | Count) -> None:
        builder.push_interaction(self.name, key, count)

    def table_entry(self, builder: AirBuilder, key: Iterable[Any], num_lookups: Any) -> None:
        builder.push_interaction(self.name, key, Count.provided(-num_lookups))

    def lookup_key_exclusive(
        self, builder: AirBuilder, branches: Iterable[tuple[Any, Iterable[Any]]]
    ) -> None:
        """Look up the key of the one pair (flag, key) whose flag is 1, if there is one."""
        builder.push_exclusive_interaction(self.name, ((flag, 1, key) for flag, key in branches))


@dataclass(frozen=True)
class PermutationCheckBus:
    """A named bus, on which all that is sent must be received."""

    name: str

    def send(self, builder: AirBuilder, fields: Iterable[Any], count: int | Count) -> None:
        builder.push_interaction(self.name, fields, count)

    def receive(self, builder: AirBuilder, fields: Iterable[Any], count: int | Count) -> None:
        builder.push_interaction(self.name, fields, -_as_count(count))


def _calling_line() -> str:
    """Return the place and the text of the innermost call from outside this file."""
    frame: Any = inspect.currentframe()
    while frame.f_globals is globals():
        frame = frame.f_back
    path, number = frame.f_code.co_filename, frame.f_lineno
    text = linecache.getline(path, number).strip()[:_MAX_SOURCE]
    return f"{os.path.basename(path)}, line {number}" + f": {text}" * bool(text)


def run_function(
    function: Callable[[AirBuilder], object], program: Program, counts: Mapping[str, int]
) -> tuple[tuple[Constraint, ...], tuple[Lookup, ...]]:
    """Call it with so many cells of each kind, and return what it has asked for."""
    builder = object.__new__(AirBuilder)
    builder._program, builder._condition = program, None
    builder._constraints, builder._lookups = [], []
    for kind, count in counts.items():
        cells = _Cells(program.input(kind, index) for index in range(count))
        cells.name = kind
        setattr(builder, kind, cells)
    returned = function(builder)
    # Constraints that are returned or yielded would bind nothing, and every trace would pass.
    if any(x is not None for x in (returned if isinstance(returned, list | tuple) else [returned])):
        raise TypeError(
            f"the AIR's function returned {type_name(returned)}; it must state its constraints with"
            " the builder, as in b.assert_zero(x)"
        )
    # Plonky3 gives the local lookups their columns first, and the exclusive ones last.
    lookups = sorted(builder._lookups, key=lambda x: (x.bus is not None, x.flags is not None))
    return tuple(builder._constraints), tuple(lookups)
