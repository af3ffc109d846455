"""Says what is wrong with a trace, once the device has found that something is."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boojum_gpu._formats.errors import WitnessError
from boojum_gpu.air._description import Lookup, in_field
from boojum_gpu.air._known_columns import powers_of
from boojum_gpu.air._selectors import selectors
from boojum_gpu.air._v0_8.logup import number_buses
from boojum_gpu.air._v0_8.statement import Statement
from boojum_gpu.fields import FieldArray, Words
from boojum_gpu.poly import Domain

_MAX_CELLS = 8  # in a message


class _Cells:
    """Some rows of an array (columns, rows). A column is picked out only when it is read."""

    def __init__(
        self, columns: Sequence[Words] | Words, rows: NDArray[np.int64], field: Any
    ) -> None:
        self._columns, self._rows, self._field = columns, rows, field

    def __getitem__(self, index: int) -> FieldArray:
        picked = np.take(self._columns[index], self._rows, mode="wrap")
        return FieldArray(in_field(picked, self._field), self._field)


class _Uses(NamedTuple):
    """One tuple of a lookup in each row of its table, with its counts."""

    table: int
    lookup: Lookup
    tuples: Words
    counts: Words


class Diagnosis:
    """``traces`` are on the host, each of the shape (columns, rows)."""

    def __init__(
        self, statement: Statement, traces: Sequence[Words], publics: list[list[int]]
    ) -> None:
        self._statement, self._traces, self._publics = statement, traces, publics

    def _evaluate(self, number: int, steps: Sequence[int], rows: NDArray[np.int64]) -> list[Words]:
        table, field = self._statement.tables[number], self._statement.config.field
        x = powers_of(Domain(table.rows, field=field).generator, table.rows)[rows]
        inputs = {
            "public_values": [*map(field, self._publics[number])],
            "periodic_values": _Cells(table.air.periodic_columns, rows, field),
            "selectors": selectors(field, table.rows, x, 1),
        }
        fixed = table.air.preprocessed_trace
        for prefix, columns in (
            ("", self._traces[number]),
            ("preprocessed_", () if fixed is None else fixed.T),
        ):
            inputs[f"{prefix}local"] = _Cells(columns, rows, field)
            inputs[f"{prefix}next"] = _Cells(columns, rows + 1, field)
        values = table.air.program.evaluate(steps, inputs, field)
        return [(x * 0 + value).coefficients[0] for value in values]

    def _of(self, number: int) -> str:
        return f" of AIR {number}" if self._statement.is_batch else ""

    def broken_constraint(self, number: int, row: int) -> WitnessError | None:
        """Name the first of a table's own constraints that this row breaks."""
        air = self._statement.tables[number].air
        values = self._evaluate(number, [each.value for each in air.constraints], np.array([row]))
        for index, (step, source) in enumerate(air.constraints):
            if values[index][0]:
                read = [
                    f"{x.kind}[{x.x}]" for x in air.program.inputs([step]) if x.kind != "selectors"
                ]
                cells = ", ".join(read[:_MAX_CELLS] + ["..."] * (len(read) > _MAX_CELLS))
                detail = source or f"it reads {cells or 'no cell'}"
                return WitnessError(row, f"constraint {index}{self._of(number)}", detail)
        return None

    def unbalanced_lookup(self) -> WitnessError | None:
        """Name a tuple whose counts do not add up to 0, and the first row that has it."""
        by_bus: dict[int, list[_Uses]] = {}
        buses, _ = number_buses([table.air for table in self._statement.tables])
        for number, table in enumerate(self._statement.tables):
            for bus, lookup in zip(buses[number], table.air.lookups, strict=True):
                rows = np.arange(table.rows)
                flags = np.array(self._evaluate(number, lookup.flags or (), rows), np.int64)
                if lookup.flags and (is_bad := flags.sum(0) > 1).any():
                    problem = "its flags must be bits, of which at most one is set"
                    return self._lookup_error(number, lookup, int(is_bad.argmax()), problem)
                by_bus.setdefault(bus, []).extend(self._uses(number, lookup, flags, rows))
        return next(filter(None, map(self._unbalanced, by_bus.values())), None)

    def _uses(self, number: int, lookup: Lookup, flags: Words, rows: Words) -> Iterator[_Uses]:
        for i, (fields, count) in enumerate(zip(lookup.tuples, lookup.counts, strict=True)):
            counts, *values = self._evaluate(number, [count, *fields], rows)
            tuples = np.array(values, np.uint32).reshape(len(fields), len(rows)).T
            yield _Uses(number, lookup, tuples, counts * flags[i] if lookup.flags else counts)

    def _unbalanced(self, uses: list[_Uses]) -> WitnessError | None:
        p = self._statement.config.field.ORDER
        tuples = np.concatenate([use.tuples for use in uses])
        counts = np.concatenate([use.counts for use in uses]).astype(np.int64)
        kinds = np.unique(tuples, axis=0, return_inverse=True)[1].ravel()
        totals = np.zeros(kinds.max() + 1, np.int64)
        np.add.at(totals, kinds, counts)
        if not (is_bad := (totals[kinds] % p != 0) & (counts != 0)).any():
            return None
        row = first = int(is_bad.argmax())
        for use in uses:
            if row < len(use.counts):
                break
            row -= len(use.counts)
        values, total = tuple(tuples[first].tolist()), (totals[kinds[first]] + p // 2) % p - p // 2
        # Messages end up in logs, where a hidden witness has no place.
        problem = f"the counts of the tuple {values} add up to {total}, and not to 0"
        if self._statement.config.hiding:
            problem = (
                "the counts of its tuple do not add up to 0. That may be secret, so only the"
                " error's `values` has it"
            )
        error = self._lookup_error(use.table, use.lookup, row, problem)
        error.values = values
        return error

    def _lookup_error(self, number: int, lookup: Lookup, row: int, problem: str) -> WitnessError:
        place = "in a local lookup" if lookup.bus is None else f"on the bus {lookup.bus!r:.60}"
        detail = f"{place}{self._of(number)}, {problem}" + f" ({lookup.source})" * bool(
            lookup.source
        )
        return WitnessError(row, "lookup", detail)
