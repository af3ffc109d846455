"""Builds a circuit from whole arrays of variables."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boojum_gpu import BF
from boojum_gpu.gates import Gate
from boojum_gpu.ops_simple import mul_add_into_x, mul_into_x
from boojum_gpu.prover._circuit.arrays import field_elements
from boojum_gpu.prover._circuit.assembly import Draft, Table, assemble
from boojum_gpu.prover._circuit.circuit import Circuit
from boojum_gpu.prover._circuit.placement import Cells, empty_cells
from boojum_gpu.prover._circuit.variables import Store, Variables
from boojum_gpu.prover._protocol.gate_set import NOP, is_reserved, repeat
from boojum_gpu.prover._protocol.geometry import Geometry
from boojum_gpu.prover._protocol.limits import MOST_COLUMNS, MOST_PUBLIC_INPUTS
from cudart_py import DeviceAllocation
from cudart_py._checks import instance, integer


class CircuitBuilder:
    """Each method adds one constraint for every element of its arrays, which broadcast together.

    Numbers are integers from 0 to 2^64 - 1, taken modulo p. Values are not checked here: ``prove``
    does that.
    """

    def __init__(self, geometry: Geometry | None = None, boolean_columns: int = 0) -> None:
        """With ``boolean_columns``, bits get that many columns of their own, and need no gate."""
        self._geometry = Geometry() if geometry is None else geometry
        instance("geometry", self._geometry, Geometry)
        self._store = Store()
        bit_columns = integer("boolean_columns", boolean_columns, 0, MOST_COLUMNS)
        self._draft = Draft(self._geometry, bit_columns, self._store)

    def variables(self, values: Any) -> Variables:
        """New variables, which nothing constrains yet."""
        return self._store.add(field_elements("values", values))

    def constants(self, values: Any) -> Variables:
        """New variables that must have these values."""
        made = self.variables(values)
        self.gate("constants_allocator", [made], constants=[made.values])
        return made

    def booleans(self, values: Any) -> Variables:
        """New variables that must be 0 or 1."""
        made = self.variables(values)
        if self._draft.boolean_columns:
            self._draft.bits += self._instances([made], [], [])
        else:
            self.gate("boolean", [made])
        return made

    def fma(
        self, a: Variables, b: Variables, c: Variables, quadratic: Any = 1, linear: Any = 1
    ) -> Variables:
        """New variables that must be ``quadratic * a * b + linear * c``, for those two constants.

        Their values are computed on the device.
        """
        cells = [self._store.indexes_of(name, x) for name, x in zip("abc", (a, b, c), strict=True)]
        factors = field_elements("quadratic", quadratic), field_elements("linear", linear)
        columns = _broadcast([*(self._store.values.take(x) for x in cells), *factors])
        x, y, z, k, m = (DeviceAllocation.from_host(BF, column.flatten()) for column in columns)
        mul_into_x(x, k)
        mul_into_x(z, m)
        mul_add_into_x(x, y, z)
        result = self._store.add(x.to_numpy().reshape(columns[0].shape))
        self.gate("fma", [a, b, c, result], constants=factors)
        return result

    def require_equal(self, a: Variables, b: Variables) -> None:
        self.gate("fma", [a, a, a, b], constants=[0, 1])

    def gate(
        self,
        gate: str | Gate,
        variables: Iterable[Variables],
        witnesses: Iterable[Any] = (),
        constants: Iterable[Any] = (),
    ) -> None:
        """Any gate, by its name or from ``Gate.register``, with an array for each of its columns.

        Witnesses and constants are numbers. Instances share a row only if their constants agree.
        """
        if isinstance(gate, Gate) and is_reserved(gate.name):
            raise ValueError(
                f"{gate.name} names a built-in gate: register yours under another name"
            )
        own = repeat(gate.name if isinstance(gate, Gate) else gate, self._geometry)
        if own.gate is None:
            raise ValueError(f"{NOP} has no columns, and the builder adds it itself")
        given = {"variables": [*variables], "witnesses": [*witnesses], "constants": [*constants]}
        for kind, columns in given.items():
            if len(columns) != (wanted := getattr(own.gate, kind)):
                raise ValueError(f"{own.name} takes {wanted} {kind}, not {len(columns)}")
        for batch in self._instances(*given.values()):
            self._draft.gates.setdefault(own.name, []).append(batch)

    def table(self, entries: Any) -> Table:
        """A table of shape (entries, columns), with at most the geometry's ``lookup_width``."""
        words, width = field_elements("entries", entries), self._geometry.lookup_width
        if not width:
            raise ValueError("the geometry has no lookups: give it num_lookups and lookup_width")
        if words.ndim != 2 or not words.size or words.shape[1] > width:
            raise ValueError(
                f"entries has the shape {words.shape}; it must be (entries, columns), with at least"
                f" one entry of 1 to {width} columns"
            )
        words.flags.writeable = False
        self._draft.tables.append(Table(len(self._draft.tables) + 1, words))
        return self._draft.tables[-1]

    def lookup(self, table: Table, *columns: Variables) -> None:
        """The variables, one from each of ``columns``, must be an entry of the table."""
        instance("table", table, Table)
        if table not in self._draft.tables:
            raise ValueError("table belongs to another builder")
        if len(columns) != table.entries.shape[1]:
            raise ValueError(f"the table has {table.entries.shape[1]} columns, not {len(columns)}")
        for batch in self._instances(columns, [], [table.id]):
            spare, count = self._geometry.lookup_width - len(columns), batch.variables.shape[1]
            widened = np.vstack([batch.variables, empty_cells(spare, count)])
            self._draft.lookups.append(batch._replace(variables=widened))

    def public_inputs(self, variables: Variables) -> None:
        """Their values go into the proof, in this order."""
        cells = self._store.indexes_of("variables", variables)
        count = len(self._draft.public) + cells.size
        integer("the number of public inputs", count, 0, MOST_PUBLIC_INPUTS)
        self._draft.public += cells.ravel().tolist()

    def build(self, rows: int | None = None) -> Circuit:
        """The circuit so far, in the fewest rows that hold it unless ``rows`` asks for more."""
        return assemble(self._draft, rows)

    def _instances(
        self, variables: Iterable[Variables], witnesses: Iterable[Any], constants: Iterable[Any]
    ) -> list[Cells]:
        """One batch, or none if the arrays are empty."""
        cells = [self._store.indexes_of("each of variables", column) for column in variables]
        hidden = [field_elements("each of witnesses", column) for column in witnesses]
        fixed = [field_elements("each of constants", column) for column in constants]
        shape = _broadcast([*cells, *hidden, *fixed])[0].shape
        if not math.prod(shape):
            return []
        is_uniform = all(column.size == 1 for column in fixed)
        return [
            Cells(
                _matrix(cells, shape, np.uint32),
                self._store.add(_matrix(hidden, shape, np.uint64)).indexes,
                _matrix(fixed, (1,) * len(shape) if is_uniform else shape, np.uint64),
            )
        ]


def _broadcast(columns: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
    try:
        return np.broadcast_arrays(*columns)
    except ValueError:
        shapes = ", ".join(dict.fromkeys(str(column.shape) for column in columns))
        raise ValueError(f"arrays of the shapes {shapes} do not broadcast together") from None


def _matrix(columns: Sequence[NDArray[Any]], shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    matrix: NDArray[Any] = np.empty((len(columns), *shape), dtype)
    for number, column in enumerate(columns):
        matrix[number] = column
    return matrix.reshape(len(columns), math.prod(shape))
