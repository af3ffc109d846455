"""Checks where a call's results go, and launches its kernels."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from boojum_gpu._bits import log2
from boojum_gpu._compiler.graph import Leaf, Level
from boojum_gpu._compiler.kernel import Access, FusedKernel, Rows, Source
from boojum_gpu._compiler.plan import Output, Plan
from boojum_gpu._device import tuning
from boojum_gpu._device.kernels import blocks_for, field_defines
from boojum_gpu._device.layouts import layouts_of
from boojum_gpu._device.operands import Matrix, matrix_chunk, require_outputs_apart
from boojum_gpu._device.scalars import host_bytes
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives.elementwise import copy
from boojum_gpu.expr._arguments import Operand, Operands, is_same_matrix
from boojum_gpu.expr._trace import Result, Trace
from boojum_gpu.fields import Field
from cudart_py import (
    ElementType,
    KernelFunction,
    Module,
    StreamLike,
    StridedSlice,
    alloc_scratch,
    ptr,
    u64,
)
from cudart_py.library import overlap
from kernels_cu import ROOT


class _Words(ElementType):
    """The struct ``Scalars``, from a list of words."""

    def pack(self, value: Any) -> bytes:
        return struct.pack(f"<{self.itemsize // 8}Q", *value)


@lru_cache(maxsize=1024)
def _declare(
    field: Field, text: str, words: int, pointers: tuple[tuple[bool, bool], ...]
) -> KernelFunction:
    """Stages with the same text share one kernel, also across functions."""
    params: list[Any] = [u64, _Words("Scalars", np.uint64, 8 * words)]
    for is_written, is_interleaved in pointers:
        params += ptr(field.Extension if is_interleaved else field, const=not is_written), u64
    defines = field_defines(field)
    module = Module.from_source(text, name="fused.cu", include_dirs=[ROOT], defines=defines)
    return module.kernel("fused", *params)


class Launcher:
    """The kernels of one trace, for results of given forms."""

    def __init__(
        self, trace: Trace, operands: Sequence[Operand], targets: Sequence[Operand]
    ) -> None:
        outputs = [
            Output(node, Leaf(source, column), target.form.is_extension)
            for source, (result, target) in enumerate(
                zip(trace.results, targets, strict=True), len(operands)
            )
            for column, node in enumerate(result.columns)
        ]
        sources = [operand.form.source or Source() for operand in (*operands, *targets)]
        self._plan = Plan(trace.graph, outputs, sources)
        self._functions = [
            _declare(
                trace.graph.field,
                k.text,
                k.words,
                tuple((a.is_written, a.is_interleaved) for a in k.accesses),
            )
            for k in self._plan.kernels
        ]

    @property
    def source(self) -> str:
        return "\n".join(kernel.text for kernel in self._plan.kernels)

    def can_overwrite(self, source: int, target: int) -> bool:
        """Tell whether a source's row is never read after the target's row has been written."""
        is_written = False
        for kernel in self._plan.kernels:
            reads = [a for a in kernel.accesses if a.source == source]
            if any(is_written or access.is_rotated for access in reads):
                return False
            is_written |= any(access.source == target for access in kernel.accesses)
        return True

    def launch(
        self, operands: Operands, targets: Sequence[Matrix], rows: int, stream: StreamLike
    ) -> None:
        plan, values = self._plan, [operand.value for operand in operands.all]
        # Kernels and memory come first, so that a failure leaves the results untouched.
        for function in self._functions:
            function.as_ptr()
        table = _scratch(operands.field, plan.table_words, 1, stream)
        passes = [
            (part.kernels, count, _scratch(operands.field, part.spill_columns, count, stream))
            for part, count in ((plan.prologue, 1), (plan.main, rows))
        ]
        scalars = iter(plan.scalars(lambda leaf: values[leaf.source]))
        functions = iter(self._functions)
        for kernels, count, spill in passes:
            matrices: list[Any] = [*values, *targets, table, spill]
            for kernel in kernels:
                args: list[Any] = [count, _words(kernel, scalars, operands, count)]
                for access in kernel.accesses:
                    args += _pointer_and_stride(matrices[access.source], access)
                blocks = blocks_for(count, kernel.rows_per_block)
                next(functions).launch_1d(blocks, kernel.threads, stream, *args)


def _scratch(field: Field, columns: int, rows: int, stream: StreamLike) -> Matrix | None:
    if not columns:
        return None
    return Matrix(alloc_scratch(field, columns * rows, stream), rows, 0, rows, columns)


def _pointer_and_stride(matrix: Matrix, access: Access) -> tuple[StridedSlice, int]:
    whole, stride, offset, rows, _ = matrix if access.is_interleaved else matrix.base_columns()
    return StridedSlice(whole, offset + access.first * stride, rows, stride, access.count), stride


def _words(kernel: FusedKernel, scalars: Iterator[Any], operands: Operands, rows: int) -> list[int]:
    words: list[int] = []
    for node, value in zip(kernel.scalars, scalars, strict=False):
        words += (
            host_bytes("a scalar", value, value.Extension) if node.is_extension else value.words
        )
    for kind, rotation in kernel.rotations:
        if kind is Rows.PLAIN or operands.polynomials is None:
            words.append(rotation % rows)
        else:
            period, step, is_reversed = operands.polynomials.row_order
            words.append(rotation * step % period | log2(period) << 32 | is_reversed << 63)
    return words or [0]


def run_on_device(
    trace: Trace, operands: Operands, out: Sequence[Any] | None, stream: StreamLike
) -> tuple[list[Any], Launcher]:
    """Return the results, which are those of ``out`` or new ones, and what launched them."""
    names = ["out"] if trace.is_single else [f"out[{i}]" for i in range(len(trace.results))]
    if out is None:
        rows = 1 if operands.rows is None else operands.rows
        out = [_new_result(result, operands.field, rows, stream) for result in trace.results]
        if polynomials := operands.polynomials:
            out = [*map(polynomials.with_values, out)]
    targets = [*map(operands.on_device, names, out, [True] * len(out))]
    for result, target in zip(trace.results, targets, strict=True):
        _require_fit(target, result, operands.rows)
    require_outputs_apart({target.name: target.value.slice for target in targets})

    key = tuning.current(), *(target.form for target in targets)
    if (launcher := trace.plans.get(key)) is None:
        launcher = trace.plans[key] = Launcher(trace, operands.all, targets)
    if operands.rows:
        finals = [target.value for target in targets]
        written = [
            matrix if _is_safe(launcher, operands, number, matrix) else _new_like(matrix, stream)
            for number, matrix in enumerate(finals, len(operands.all))
        ]
        launcher.launch(operands, written, operands.rows, stream)
        for matrix, final in zip(written, finals, strict=True):
            if matrix is not final:
                copy(matrix, final, stream)
    return [*out], launcher


def _new_result(result: Result, field: Field, rows: int, stream: StreamLike) -> Any:
    dtype = field.VectorizedExtension if result.is_extension else field
    values = alloc_scratch(dtype, len(result.columns) * rows, stream)
    return DeviceMatrix(values, max(rows, 1)) if result.is_matrix else values


def _new_like(matrix: Matrix, stream: StreamLike) -> Matrix:
    values = alloc_scratch(matrix.slice.dtype, matrix.cols * matrix.rows, stream)
    return matrix_chunk("out", DeviceMatrix(values, matrix.rows))


def _require_fit(target: Operand, result: Result, rows: int | None) -> None:
    matrix = target.value
    if matrix.cols != len(result.columns) and rows != 0:
        raise ValueError(
            f"{target.name} has {matrix.cols} columns; the result has {len(result.columns)}"
        )
    if result.columns and target.form.is_extension != result.is_extension:
        dtype = matrix.field.Extension if result.is_extension else matrix.field
        wanted = " or ".join(layout.name for layout in layouts_of(dtype))
        raise TypeError(
            f"{target.name} holds {matrix.slice.dtype.name}; for this result it must hold {wanted}"
        )


def _is_safe(launcher: Launcher, operands: Operands, number: int, target: Matrix) -> bool:
    """Tell whether writing a result in place gives what reading all operands first would."""
    return all(
        is_same_matrix(operand.value, target) and launcher.can_overwrite(source, number)
        for source, operand in enumerate(operands.all)
        if operand.form.level > Level.HOST and overlap(operand.value.slice, target.slice)
    )
