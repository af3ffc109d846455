"""An AIR's constraints together with those of its lookups, which are LogUp's.

A tuple t with the count m adds m / (α + b β^w - Σ β^k t[-1 - k]) to a sum, where b numbers its bus
from 1, and w is the length of the longest tuple of any AIR. A row has an extension column for the
sum of all earlier rows, and then one with a fraction for each lookup. The sum of all rows is the
AIR's terminal, and all terminals must add up to 0.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from boojum_gpu.air._description import Description, Lookup
from boojum_gpu.air._program import FIRST_ROW, LAST_ROW, TRANSITION, Program, Step, Value
from boojum_gpu.fields import Field

_SCALARS = "public_values", "alpha", "beta", "terminal"


def degree_in_columns(step: Step) -> int:
    """Count an input's degree in multiples of a column's, which rounds the transition's down."""
    return int(step.kind not in _SCALARS and step != ("selectors", TRANSITION, 0))


def number_buses(airs: Sequence[Description]) -> tuple[list[tuple[int, ...]], int]:
    """Return the bus of each lookup of each AIR, and w. A local lookup has a bus of its own."""
    buses: dict[object, tuple[int, int]] = {}

    def number(lookup: Lookup) -> int:
        name, length = object() if lookup.bus is None else lookup.bus, len(lookup.tuples[0])
        bus, wanted = buses.setdefault(name, (len(buses) + 1, length))
        if length != wanted:
            raise ValueError(
                f"the bus {name!r:.60} has tuples of {wanted} and of {length} values; all must have"
                " one length"
            )
        return bus

    numbers = [_number_each(air.lookups, number) for air in airs]
    return numbers, max([1, *(length for _, length in buses.values())])


def _number_each(lookups: Sequence[Lookup], number: Callable[[Lookup], int]) -> tuple[int, ...]:
    """Number them in the order of their columns, and return the numbers in their own order."""
    found = {i: number(lookups[i]) for group in _by_bus(lookups) for i in group}
    return tuple(found[i] for i in range(len(lookups)))


def _by_bus(lookups: Sequence[Lookup]) -> list[list[int]]:
    """Group those that may share a column. The ones that never do come first."""
    alone: list[list[int]] = []
    shared: dict[str, list[int]] = {}
    for i, lookup in enumerate(lookups):
        if lookup.bus is None or lookup.flags is not None:
            alone.append([i])
        else:
            shared.setdefault(lookup.bus, []).append(i)
    return [*alone, *shared.values()]


def share_columns(air: Description, max_degree: int) -> tuple[tuple[int, ...], ...]:
    """Return the lookups of each column. Those of one bus share it up to that degree."""
    degrees = air.program.degrees(degree_in_columns)

    def degree(members: list[int]) -> int:
        lookups = [air.lookups[i] for i in members]
        own = [max((degrees[x] for x in each.tuples[0]), default=0) for each in lookups]
        excess = (degrees[each.counts[0]] - d for each, d in zip(lookups, own, strict=True))
        return sum(own) + max(1, *excess)

    columns: list[list[int]] = []
    for first, *others in _by_bus(air.lookups):
        columns.append([first])
        for i in others:
            if degree([*columns[-1], i]) > max_degree:
                columns.append([])
            columns[-1].append(i)
    return tuple(map(tuple, columns))


class Constraints:
    """``results`` are the steps of ``program`` that must be 0: first the AIR's own.

    ``fractions`` has a numerator and a denominator for each column of lookups, in turn. Further
    inputs are "alpha", "beta" with the powers of β, "terminal" and "permutation_local" or "_next".
    """

    def __init__(
        self,
        air: Description,
        field: Field,
        columns: Iterable[tuple[int, ...]],
        buses: tuple[int, ...],
        longest: int,
    ) -> None:
        self.field, self.program = field, air.program.copy(field)
        program, own = self.program, [constraint.value for constraint in air.constraints]
        fractions = [
            _fraction(program, [air.lookups[i] for i in members], buses[members[0]], longest)
            for members in columns
        ]
        self.fractions = [program.number_of(part) for pair in fractions for part in pair]
        self.results = [*own, *map(program.number_of, _lookup_constraints(program, fractions))]

    @property
    def permutation_width(self) -> int:
        """The number of extension columns that the lookups take."""
        return len(self.fractions) // 2 + bool(self.fractions)

    def folded(self, inputs: Any, powers: Sequence[Any]) -> Any:
        """Add up all constraints with the ``powers`` of a challenge: the first has the highest."""
        values = self.program.evaluate(self.results, inputs, self.field)
        terms = (powers[len(values) - 1 - i] * value for i, value in enumerate(values))
        return sum(terms, self.field.Extension.ZERO)


constraints_of = lru_cache(maxsize=128)(Constraints)  # so that all heights share their kernels


def _fraction(program: Program, lookups: list[Lookup], bus: int, longest: int) -> tuple[Any, Any]:
    def values(steps: Iterable[int]) -> list[Value]:
        return [Value(program, step) for step in steps]

    def denominator(fields: tuple[int, ...]) -> Value:
        terms = enumerate(reversed(values(fields)))
        offset = program.input("alpha") + bus * program.input("beta", longest)
        return offset - sum(program.input("beta", k) * x if k else x for k, x in terms)

    counts = values(count for lookup in lookups for count in lookup.counts)
    divisors = [denominator(fields) for lookup in lookups for fields in lookup.tuples]
    if lookups[0].flags is not None:  # with no flag set, this is 0 / 1
        flags = values(lookups[0].flags)
        top, bottom = (sum(map(Value.__mul__, flags, parts)) for parts in (counts, divisors))
        return top, bottom + (1 - sum(flags))
    top, bottom = counts[0], divisors[0]
    for count, divisor in zip(counts[1:], divisors[1:], strict=True):
        top, bottom = top * divisor + count * bottom, bottom * divisor
    return top, bottom


def _lookup_constraints(program: Program, fractions: list[tuple[Any, Any]]) -> list[Value]:
    if not fractions:
        return []
    before, *cells = (program.input("permutation_local", i) for i in range(len(fractions) + 1))
    after = before + sum(cells)
    return [
        *(bottom * cell - top for cell, (top, bottom) in zip(cells, fractions, strict=True)),
        program.input("selectors", FIRST_ROW) * before,
        program.input("selectors", TRANSITION) * (program.input("permutation_next") - after),
        program.input("selectors", LAST_ROW) * (program.input("terminal") - after),
    ]
