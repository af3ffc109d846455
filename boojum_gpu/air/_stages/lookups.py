"""The columns of an AIR's lookups. ``_v0_8/logup.py`` defines them."""

from functools import lru_cache
from typing import Any

from boojum_gpu._device.operands import Matrix
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives.reduce import reduce_columns
from boojum_gpu._primitives.scan import scan
from boojum_gpu.air._stages.columns import program_inputs
from boojum_gpu.air._v0_8.logup import Constraints
from boojum_gpu.air._v0_8.statement import Table
from boojum_gpu.expr import Fused, Row, fuse
from boojum_gpu.poly import Evaluations
from cudart_py import DeviceSlice, StreamLike, alloc_scratch


@lru_cache(maxsize=128)
def _fractions(constraints: Constraints) -> Fused:
    def fractions(columns: Any, scalars: Any) -> tuple[Row, Any]:
        inputs, field = program_inputs(columns, scalars, 1), constraints.field
        parts = constraints.program.evaluate(constraints.fractions, inputs, field)
        found = Row(parts[::2]) / parts[1::2] + field.Extension.ZERO
        return found, sum(found)

    return fuse(fractions)


def permutation_trace(
    table: Table, columns: dict[str, Evaluations], scalars: dict[str, Any], stream: StreamLike
) -> tuple[Evaluations, DeviceSlice]:
    """Return the running sum and the fractions as extension columns, and the sum of all rows."""
    field, rows = table.constraints.field, table.rows
    words = alloc_scratch(
        field.VectorizedExtension, table.constraints.permutation_width * rows, stream
    )
    trace, terminal = DeviceMatrix(words, rows), alloc_scratch(field.Extension, 1, stream)
    _fractions(table.constraints)(columns, scalars, out=(trace[1:], trace[0]), stream=stream)
    reduce_columns(Matrix.column(trace[0]), terminal, stream)
    scan(trace[0], trace[0], stream)
    return Evaluations(trace), terminal
