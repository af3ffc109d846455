"""The inputs of an AIR's constraints on the device: on the trace's rows, or on a larger domain."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from boojum_gpu._device.operands import matrix_chunk
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import elementwise
from boojum_gpu.air._description import in_field
from boojum_gpu.air._selectors import selectors
from boojum_gpu.air._stages.committer import Committed, Committer
from boojum_gpu.air._v0_8.statement import Statement, Table
from boojum_gpu.fields import Field
from boojum_gpu.poly import Evaluations
from cudart_py import StreamLike, alloc_scratch


class Fixed(NamedTuple):
    """The preprocessed traces by the number of their table, and the commitment to all."""

    traces: dict[int, Evaluations]
    committed: Committed


def commit_preprocessed(statement: Statement, stream: StreamLike) -> Fixed:
    field, traces = statement.config.field, {}
    for number, table in enumerate(statement.tables):
        if (rows := table.air.preprocessed_trace) is not None:
            traces[number] = Evaluations.from_rows(in_field(rows, field), field, stream)
    return Fixed(traces, Committer(statement, None, stream).commit_traces([*traces.values()]))


def periodic_columns(table: Table, field: Field, stream: StreamLike) -> Evaluations:
    """Repeat each down all rows of the trace."""
    columns, rows = table.air.periodic_columns, table.rows
    period = max(map(len, columns))
    short = np.stack([np.resize(in_field(column, field), period) for column in columns])
    uploaded = Evaluations(short, stream=stream, field=field).values
    whole = DeviceMatrix(alloc_scratch(field, len(columns) * rows, stream), rows)
    elementwise.copy(matrix_chunk("a period", uploaded), matrix_chunk("all rows", whole), stream)
    return Evaluations(whole)


def selectors_like(columns: Evaluations, rows: int, stream: StreamLike) -> Evaluations:
    """Return the selectors of a trace of so many rows, on the points of these columns."""
    placement = columns.domain, columns.order, columns.trace_rows, stream
    x, power = (Evaluations.of_points(*placement, power=power) for power in (1, rows))
    return selectors(columns.field, rows, x, power, stream=stream)  # type: ignore[no-any-return]


def program_inputs(
    columns: Mapping[str, Any], scalars: Mapping[str, Any], step: int
) -> dict[str, Any]:
    """Name a fused function's arguments as a ``Program`` does. The next row is ``step`` further."""
    inputs = {**columns, **scalars}
    for name, prefix in (
        ("trace", ""),
        ("preprocessed", "preprocessed_"),
        ("permutation", "permutation_"),
    ):
        if name in columns:
            inputs |= {f"{prefix}local": columns[name], f"{prefix}next": columns[name].rotate(step)}
    return inputs
