"""An AIR: constraints on each two neighbouring rows of a trace."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from boojum_gpu._bits import power_of_two
from boojum_gpu._formats.json_files import as_format_error
from boojum_gpu.air._builder import AirBuilder, run_function
from boojum_gpu.air._config import checked_small_field
from boojum_gpu.air._description import MAX_COLUMNS, MAX_DEGREE, Description
from boojum_gpu.air._program import Program
from boojum_gpu.air._v0_8 import air_file
from boojum_gpu.fields import BabyBear, Field, FieldArray, Words, checked_words, field_in
from boojum_gpu.files import PathLike, replacing
from cudart_py.checks import instance, integer, require_unmasked, type_name


class Air:
    """The constraints that ``function`` states with its ``AirBuilder``. It is called once, now.

    ``preprocessed_trace`` is an array (rows, columns) that both sides know. ``periodic_columns``
    are lists that repeat down the trace, each as long as a power of two.

    The rest are as in Plonky3's ``BaseAir``. A proof opens the next row of a trace unless its list
    of ``..._next_row_columns`` is empty. ``max_constraint_degree`` can only raise the degree.
    """

    def __init__(
        self,
        function: Callable[[AirBuilder], object],
        width: int,
        num_public_values: int = 0,
        *,
        preprocessed_trace: Any = None,
        periodic_columns: Iterable[Any] = (),
        main_next_row_columns: Iterable[int] | None = None,
        preprocessed_next_row_columns: Iterable[int] | None = None,
        max_constraint_degree: int | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"function must be callable, not {type_name(function)}")
        program, fixed = Program(), None
        width = integer("width", width, 1, MAX_COLUMNS)
        publics = integer("num_public_values", num_public_values, 0, MAX_COLUMNS)
        if preprocessed_trace is not None:
            fixed = _table("preprocessed_trace", preprocessed_trace, 2, program)
        fixed_width = 0 if fixed is None else fixed.shape[1]
        periodic = tuple(_table("a periodic column", c, 1, program) for c in periodic_columns)
        integer("the number of preprocessed columns", fixed_width, 0, MAX_COLUMNS)
        integer("the number of periodic columns", len(periodic), 0, MAX_COLUMNS)
        if (degree := max_constraint_degree) is not None:
            degree = integer("max_constraint_degree", degree, 0, MAX_DEGREE)
        opened = (
            _columns("main_next_row_columns", main_next_row_columns, width),
            _columns("preprocessed_next_row_columns", preprocessed_next_row_columns, fixed_width),
        )
        counts = {
            **dict.fromkeys(("local", "next"), width),
            **dict.fromkeys(("preprocessed_local", "preprocessed_next"), fixed_width),
            "periodic_values": len(periodic),
            "public_values": publics,
        }
        stated = run_function(function, program, counts)
        self._description = Description(
            program, *stated, width, publics, fixed, periodic, *opened, degree
        )

    @property
    def width(self) -> int:
        return self._description.width

    @property
    def num_public_values(self) -> int:
        return self._description.num_public_values

    @property
    def preprocessed_width(self) -> int:
        return self._description.preprocessed_width

    @property
    def num_constraints(self) -> int:
        """The number of its own constraints, without those that its lookups add."""
        return len(self._description.constraints)

    @property
    def has_lookups(self) -> bool:
        return bool(self._description.lookups)

    @property
    def field(self) -> Field | None:
        """The field of its file or its constants. With integers alone, it suits either."""
        return self._description.program.field

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read the content of an AIR's file, or raise ``FormatError``."""
        air = object.__new__(cls)
        air._description = air_file.read(instance("data", data, bytes))
        return air

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file from ``save`` or from Rust, or raise ``FormatError``."""
        with Path(path).open("rb") as file, as_format_error(path):
            return cls.from_bytes(file.read(air_file.MAX_BYTES + 1))

    def to_bytes(self, field: Field | None = None) -> bytes:
        """Return the content of its file, which is of one field: this one, or else its own."""
        if (field := field or self.field) is None:
            raise TypeError("an AIR's file is of one field: pass BabyBear or KoalaBear")
        (description,) = descriptions(checked_small_field(field), [self])
        return air_file.write(description, field)

    def save(self, path: PathLike, field: Field | None = None) -> None:
        """Write that file atomically."""
        data = self.to_bytes(field)
        with replacing(path) as file:
            file.write(data)

    def __repr__(self) -> str:
        return f"<Air of {self.width} columns and {self.num_constraints} constraints>"


def descriptions(field: Field, airs: Sequence[Air]) -> tuple[Description, ...]:
    """Check a list of AIRs that are to be used over that field."""
    if not isinstance(airs, list | tuple):
        raise TypeError(f"airs must be a list of Air, not {type_name(airs)}")
    if not airs:
        raise ValueError("airs is empty; it must have at least one")
    for air in airs:
        if (own := instance("air", air, Air).field) and own is not field:
            raise TypeError(f"the AIR is over {own.NAME}, so it cannot be used over {field.NAME}")
    return tuple(air._description for air in airs)


def _table(name: str, given: Any, axes: int, program: Program) -> Words:
    """Copy an array of known values. Field values in it settle the AIR's field."""
    require_unmasked(name, given)
    if field := field_in(given):
        program.number_of(field.ZERO)
        given = FieldArray(given, field)
        if given.is_extension:
            raise TypeError(f"{name} must hold base values, not extension values")
        (given,) = given.coefficients
    checked_words(name, given, field or BabyBear)  # both fields have the same range of words
    table = np.array(given, np.int64)
    if table.ndim != axes or not table.size:
        wanted = "(rows, columns)" if axes == 2 else "(rows,)"
        raise ValueError(f"{name} has the shape {table.shape}; it must be {wanted}, and not empty")
    power_of_two(f"the number of rows of {name}", len(table))
    return table


def _columns(name: str, given: Iterable[int] | None, width: int) -> tuple[int, ...]:
    columns = range(width) if given is None else given
    return tuple(integer(f"each of {name}", column, 0, width - 1) for column in columns)
