"""Evaluates a trace on host values."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from boojum_gpu._compiler.expression import host_value
from boojum_gpu._compiler.graph import Leaf
from boojum_gpu.expr._arguments import Operand, Operands, Rotations
from boojum_gpu.expr._trace import Trace
from boojum_gpu.fields import Field, FieldArray
from cudart_py.checks import type_name


def run_on_host(trace: Trace, operands: Operands) -> list[Any]:
    """Give a ``FieldArray`` for each result if an argument has rows, and else a value or a list."""
    values = iter(
        trace.interpreter(lambda leaf: _read(operands.all[leaf.source], leaf, operands.field))
    )
    if operands.rows is not None:
        zeros = FieldArray(np.zeros(operands.rows, np.uint8), operands.field)
        values = (x if isinstance(x, FieldArray) else zeros + x for x in values)
    join = list if operands.rows is None else FieldArray.stack
    return [
        join(islice(values, len(result.columns))) if result.is_matrix else next(values)
        for result in trace.results
    ]


def _read(operand: Operand, leaf: Leaf, field: Field) -> Any:
    value = operand.value
    if isinstance(value, Rotations):
        return _read_opened(operand, leaf, field)
    if operand.form.columns is not None:
        value = value[leaf.column]
    if leaf.rotation and len(value):
        return value[np.roll(np.arange(len(value)), -leaf.rotation % len(value))]
    return value


def _read_opened(operand: Operand, leaf: Leaf, field: Field) -> Any:
    name, rows, is_matrix = operand.name, operand.value, operand.form.columns is not None
    row: Sequence[Any] = []
    if leaf.rotation in rows:
        row = rows[leaf.rotation] if is_matrix else [rows[leaf.rotation]]
    if leaf.column >= len(row):
        column = f"column {leaf.column} of {name}" if is_matrix else name
        raise ValueError(
            f"the function reads {column} at the rotation {leaf.rotation}, which it lacks"
        )
    if (value := host_value(row[leaf.column], field, name)) is None:
        raise TypeError(f"{name} must hold field values, not {type_name(row[leaf.column])}")
    return value
