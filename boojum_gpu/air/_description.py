"""All that an AIR says, whether it came from a function or from a file."""

from dataclasses import dataclass
from typing import NamedTuple

from boojum_gpu.air._program import Program
from boojum_gpu.fields import Field, Words

MAX_COLUMNS, MAX_DEGREE = 2**14, 2**10


class Constraint(NamedTuple):
    """A step of the program that must be 0, and its line of Python if it has one."""

    value: int
    source: str = ""


class Lookup(NamedTuple):
    """Tuples that go onto a ``bus``, or without one balance each other. Values are steps.

    With ``flags``, at most one tuple counts in a row. ``weight`` bounds a row's queries.
    """

    bus: str | None
    tuples: tuple[tuple[int, ...], ...]
    counts: tuple[int, ...]
    weight: int
    flags: tuple[int, ...] | None = None
    source: str = ""

    @property
    def steps(self) -> list[int]:
        return [*(x for fields in self.tuples for x in fields), *self.counts, *(self.flags or ())]


@dataclass(frozen=True, eq=False)
class Description:
    """The arrays hold integers of either sign, which stand for their residues."""

    program: Program
    constraints: tuple[Constraint, ...]
    lookups: tuple[Lookup, ...]
    width: int
    num_public_values: int
    preprocessed_trace: Words | None
    periodic_columns: tuple[Words, ...]
    main_next_row_columns: tuple[int, ...]
    preprocessed_next_row_columns: tuple[int, ...]
    max_constraint_degree: int | None

    def __post_init__(self) -> None:
        """Refuse what no proof could show."""
        results = [constraint.value for constraint in self.constraints]
        results += [step for lookup in self.lookups for step in lookup.steps]
        read = {step.kind for step in self.program.inputs(results)}
        for kind, name in ("next", "main"), ("preprocessed_next", "preprocessed"):
            if kind in read and not getattr(self, f"{name}_next_row_columns"):
                raise ValueError(
                    f"the AIR reads the next row, but {name}_next_row_columns is empty"
                )
        for lookup in self.lookups:
            if len({*map(len, lookup.tuples)}) != 1:
                raise ValueError(
                    f"a lookup has tuples of the lengths {[*map(len, lookup.tuples)]!s:.60}; it"
                    " must have at least one, and all of one length"
                )

    @property
    def preprocessed_width(self) -> int:
        return 0 if self.preprocessed_trace is None else int(self.preprocessed_trace.shape[1])


def in_field(integers: Words, field: Field) -> Words:
    """Return the residues of one of a description's arrays."""
    words: Words = (integers % field.ORDER).astype(field.numpy_dtype)
    return words
