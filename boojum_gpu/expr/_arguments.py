"""Sorts a call's arguments into operands, and the signature that its trace depends on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from boojum_gpu._compiler.expression import Expression, host_value
from boojum_gpu._compiler.graph import Level
from boojum_gpu._compiler.kernel import Rows, Source
from boojum_gpu._device.layouts import FIELD_TYPES, is_interleaved
from boojum_gpu._device.operands import Matrix, MatrixChunk, matrix_chunk
from boojum_gpu._device.traits import DeviceMatrixChunkImpl, DeviceVectorChunkImpl
from boojum_gpu.expr._row import CURRENT_FIELD, Row
from boojum_gpu.fields import (
    Field,
    FieldArray,
    FieldElement,
    checked_words,
    common_field,
    field_in,
    field_of,
)
from cudart_py import DeviceSlice
from cudart_py.checks import any_integer, instance, type_name


class RowOrder(NamedTuple):
    """Where a polynomial's next row is stored.

    Rows rotate within aligned runs of ``period``, by ``step`` places for each row of the trace.
    Those places are counted in bit-reversed order if ``is_reversed``.
    """

    period: int
    step: int
    is_reversed: bool


class OnDomain(ABC):
    """Columns that know the points of their rows, as ``poly.Evaluations`` do."""

    values: MatrixChunk

    @property
    @abstractmethod
    def row_order(self) -> RowOrder: ...

    @abstractmethod
    def require_same_points(self, name: str, other: Any, other_name: str) -> None:
        """Raise ``ValueError`` unless both have the same point in each row."""

    @abstractmethod
    def with_values(self, values: MatrixChunk) -> Self:
        """Return other columns on the same points."""


class Rotations:
    """A verifier's view of a column or a matrix: its value, or a list of them, in a few rows.

    ``Rotations({0: at_z, 1: at_next_row})`` lets a fused function call ``rotate(1)`` on the host.
    A list for another row than 0 may end after the last column that is read there.
    """

    def __init__(self, rows: Mapping[int, Any]) -> None:
        given = instance("rows", rows, Mapping).items()  # type: ignore[type-abstract]
        self._rows = {any_integer("a rotation", rotation): row for rotation, row in given}
        if 0 not in self._rows:
            raise ValueError("rows lacks the rotation 0, which is the row itself")

    def __getitem__(self, rotation: int) -> Any:
        return self._rows[rotation]

    rotate = __getitem__  # for a fused function that another one calls

    def __contains__(self, rotation: int) -> bool:
        return rotation in self._rows

    def __repr__(self) -> str:
        return f"Rotations({self._rows})"


class Form(NamedTuple):
    """All that a trace needs to know of an operand. ``columns`` is None for a single one."""

    level: Level
    is_extension: bool = False
    columns: int | None = None
    source: Source | None = None  # if it is on the device


class Group(NamedTuple):
    """The signature of a list, or with ``keys`` of a dictionary."""

    items: tuple[Form | Group, ...]
    keys: tuple[Any, ...] | None = None


class Operand(NamedTuple):
    name: str
    form: Form
    value: Any  # a host value, a FieldArray, Rotations or a Matrix


class Nested(Exception):
    """A fused function was called by one that is being traced."""


_SCALARS = {False: Form(Level.HOST), True: Form(Level.HOST, True)}


class Operands:
    """Collects the operands of one call, and checks that their rows and their fields agree."""

    field: Field

    def __init__(self) -> None:
        self.all: list[Operand] = []
        self.polynomials: OnDomain | None = None  # the first, which gives a result its domain
        self.is_on_device = False
        self.rows: int | None = None
        self._first_with_rows = self._first_polynomials = ""
        self._first_on_host = self._first_on_device = ""
        self._fields: dict[Field, str] = {}  # with the first operand of each

    def _note_field(self, name: str, field: Field | None) -> None:
        if field and field not in self._fields:
            self._fields[field] = name
            common_field({name: field for field, name in self._fields.items()})

    def settle_field(self, out: Any) -> None:
        """Let integers take the field of the other operands, or else of the results."""
        for result in out if isinstance(out, list | tuple) else [out]:
            values = result.values if isinstance(result, OnDomain) else result
            if isinstance(values, DeviceMatrixChunkImpl):
                self._note_field("out", field_of(values.dtype))
        self.field = field = next(iter(self._fields), None) or CURRENT_FIELD.get()
        for number, (name, form, value) in enumerate(self.all):
            if form.level == Level.HOST:
                self.all[number] = Operand(name, form, host_value(value, field))
            elif isinstance(value, np.ndarray):
                array = FieldArray(checked_words(name, value, field), field)
                self.all[number] = Operand(name, form, array)

    def add(self, name: str, value: Any) -> Form | Group:
        if isinstance(value, int | np.integer):
            operand = Operand(name, _SCALARS[False], value)
        elif isinstance(value, FieldElement):
            self._note_field(name, value.Base)
            operand = Operand(name, _SCALARS[value.DEGREE > 1], value)
        elif isinstance(value, DeviceSlice | OnDomain | DeviceMatrixChunkImpl):
            operand = self.on_device(name, value)
        elif isinstance(value, list | tuple | Row):
            return Group(tuple(self.add(f"{name}[{i}]", item) for i, item in enumerate(value)))
        elif isinstance(value, Mapping):
            items = (self.add(f"{name}[{key!r}]", item) for key, item in value.items())
            return Group(tuple(items), tuple(value))
        elif isinstance(value, Expression):
            raise Nested
        else:
            operand = self._on_host(name, value)
        self.all.append(operand)
        return operand.form

    def on_device(self, name: str, value: Any, is_result: bool = False) -> Operand:
        """Check a slice, a view or polynomials. An argument of one row is a scalar."""
        rows = Rows.PLAIN
        if isinstance(value, OnDomain):
            if self.polynomials is None:
                self.polynomials, self._first_polynomials = value, name
            value.require_same_points(name, self.polynomials, self._first_polynomials)
            rows, value = Rows.POLYNOMIAL, value.values
        matrix = matrix_chunk(name, value)
        if (dtype := matrix.slice.dtype) not in FIELD_TYPES:
            raise TypeError(
                f"{name} holds {dtype.name}; it must hold BF, VEF or ExtensionField, or the like"
                " of another field"
            )
        self._note_field(name, matrix.field)
        if matrix.rows == 1 and rows is Rows.PLAIN and not is_result:
            rows = Rows.SCALAR
        elif matrix.cols:
            self._note_rows(name, matrix.rows)
        self.is_on_device, self._first_on_device = True, self._first_on_device or name
        self._require_one_side()
        is_single = isinstance(value, DeviceSlice | DeviceVectorChunkImpl)
        source = Source(rows, True) if is_interleaved(dtype) else Source(rows, False, matrix.degree)
        level = Level.DEVICE if rows is Rows.SCALAR else Level.ROW
        return Operand(
            name, Form(level, matrix.degree > 1, None if is_single else matrix.cols, source), matrix
        )

    def _on_host(self, name: str, value: Any) -> Operand:
        if isinstance(value, Rotations):
            first = value[0]
            self._note_field(name, field_in([*value._rows.values()]))
            columns = len(first) if isinstance(first, list | tuple | FieldArray) else None
        elif isinstance(value, FieldArray | np.ndarray):
            self._note_field(name, field_in(value))
            if len(value.shape) not in (1, 2):
                raise ValueError(
                    f"{name} has the shape {value.shape}; it must be (rows,) or (columns, rows)"
                )
            self._note_rows(name, value.shape[-1])
            columns = value.shape[0] if len(value.shape) == 2 else None
        else:
            raise TypeError(
                f"{name} must be a field value, a column, a matrix or a list of those, not"
                f" {type_name(value)}"
            )
        self._first_on_host = self._first_on_host or name
        self._require_one_side()
        return Operand(name, Form(Level.ROW, columns=columns), value)

    def _note_rows(self, name: str, rows: int) -> None:
        if self.rows is None:
            self.rows, self._first_with_rows = rows, name
        elif rows != self.rows:
            raise ValueError(
                f"{name} has {rows} rows; it must have {self.rows}, as {self._first_with_rows} does"
            )

    def _require_one_side(self) -> None:
        if self._first_on_host and self._first_on_device:
            raise TypeError(
                f"{self._first_on_host} is on the host and {self._first_on_device} on the device:"
                " upload the first, or pass scalars as a list"
            )


def is_same_matrix(a: Matrix, b: Matrix) -> bool:
    return a[1:] == b[1:] and (a.slice.as_ptr(), a.slice.dtype) == (b.slice.as_ptr(), b.slice.dtype)
