"""Gates, and the registry of them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from boojum_gpu._field import BF, VEF, ExtensionField
from boojum_gpu.gates._catalogue import CATALOGUE
from boojum_gpu.gates._program import Program
from boojum_gpu.gates._symbols import Symbol, as_symbol
from cudart_py._checks import instance, integer, type_name
from cudart_py._mixins import NoConstructor

GateFunction: TypeAlias = Callable[[Sequence[Any], Sequence[Any], Sequence[Any]], Iterable[Any]]
_MOST_COLUMNS = 2**16
_KINDS = {"v": "variables", "w": "witnesses", "c": "constants"}


class Gate(NoConstructor):
    """Terms that must be 0, as a function ``(v, w, c)`` of one repetition's columns.

    ``variables``, ``witnesses`` and ``constants`` are the lengths of those three. The class is
    also the registry of all gates.
    """

    id: int
    name: str
    variables: int
    witnesses: int
    constants: int
    _function: GateFunction
    _COMES_FROM = "Gate.register()"

    @classmethod
    def _of(cls, id: int, name: str, function: GateFunction, *columns: int) -> Gate:
        gate = object.__new__(cls)
        gate.id, gate.name, gate._function = id, name, function
        for kind, count in zip(_KINDS.values(), columns, strict=True):
            setattr(gate, kind, integer(kind, count, 0, _MOST_COLUMNS))
        return gate

    @classmethod
    def supported_types(cls) -> tuple[Gate, ...]:
        """All gates, in the order of their ids."""
        return tuple(GATES)

    @classmethod
    def register(
        cls,
        name: str,
        function: GateFunction,
        variables: int,
        witnesses: int = 0,
        constants: int = 0,
    ) -> Gate:
        """Add a gate under the next id, or replace your earlier one of that name.

        ``function(v, w, c)`` returns or yields the terms. It may use ``+``, ``-``, ``*``, ``**``
        and ``inverse()``, and constants from 0 to 2^64 - 1. It runs once on symbols to become a
        kernel, so it cannot branch on a value.
        """
        if not callable(function):
            raise TypeError(f"function must be callable, not {type_name(function)}")
        gate = cls._of(-1, instance("name", name, str), function, variables, witnesses, constants)
        _ = gate._program  # so that a fault in the function shows now
        with _registering:
            gate.id = next((known.id for known in GATES if known.name == name), len(GATES))
            if gate.id < len(BUILT_IN):
                raise ValueError(f"{name} is the name of a built-in gate")
            GATES[gate.id : gate.id + 1] = [gate]
        return gate

    @property
    def terms(self) -> int:
        """How many one repetition has."""
        return len(self._symbols)

    @property
    def degree(self) -> int | None:
        """The highest of its terms, in all columns and without a selector. None if it inverts."""
        degrees = [term.degree for term in self._symbols]
        return None if None in degrees else max(filter(None, degrees), default=0)

    def evaluate(
        self, variables: Sequence[Any], witnesses: Sequence[Any] = (), constants: Sequence[Any] = ()
    ) -> list[Any]:
        """The terms of one repetition on the host, for integers, ``BF`` or extension values."""
        columns = [[*map(_as_field_value, values)] for values in (variables, witnesses, constants)]
        for kind, values in zip(_KINDS.values(), columns, strict=True):
            if len(values) != (wanted := getattr(self, kind)):
                raise ValueError(f"{self.name} takes {wanted} {kind}, not {len(values)}")
        return [*map(_as_field_value, self._function(*columns))]

    @cached_property
    def _symbols(self) -> list[Symbol]:
        columns = [
            tuple(Symbol(kind, 1, number=i) for i in range(getattr(self, count)))
            for kind, count in _KINDS.items()
        ]
        try:
            terms = self._function(*columns)
            if not isinstance(terms, Iterable):
                raise TypeError(f"{self.name} must return a list of terms, or yield them")
            return [*map(as_symbol, terms)]
        except IndexError as error:
            counts = ", ".join(f"{getattr(self, kind)} {kind}" for kind in _KINDS.values())
            raise ValueError(f"{self.name} indexes past the end; it has {counts}") from error

    @cached_property
    def _program(self) -> Program:
        return Program(self._symbols)

    def __repr__(self) -> str:
        return f"<Gate {self.id}: {self.name}>"


def _as_field_value(value: Any) -> Any:
    return value if isinstance(value, (ExtensionField, BF, VEF)) else BF(value)


BUILT_IN = tuple(
    Gate._of(id, entry.name, entry.function, *entry.columns) for id, entry in enumerate(CATALOGUE)
)
GATES = list(BUILT_IN)
_registering = threading.Lock()
