"""The prover's entry points. They check all that they can before anything is launched."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from boojum_gpu._device import tuning
from boojum_gpu._device.traits import DeviceMatrixChunkImpl
from boojum_gpu._failures import frees_on_error
from boojum_gpu._formats.sizes import parse_size
from boojum_gpu.air._air import Air, descriptions
from boojum_gpu.air._config import StarkConfig
from boojum_gpu.air._description import Description
from boojum_gpu.air._proof import BatchProof, PreprocessedKey, Proof
from boojum_gpu.air._public_values import checked_public_values
from boojum_gpu.air._stages.columns import Fixed, commit_preprocessed
from boojum_gpu.air._stages.runner import Runner, compile_all, plan_of, require_memory
from boojum_gpu.air._v0_8.layout import cap_template, pack, rescaled
from boojum_gpu.air._v0_8.statement import Statement, require_provable, statement_of
from boojum_gpu.fields import Field, FieldArray, checked_words, require_field
from boojum_gpu.poly import Evaluations
from boojum_gpu.profiling import stages
from cudart_py import StreamLike
from cudart_py.checks import instance, type_name
from cudart_py.library import NoConstructor, cached_on_device

_MAX_RUNNERS = 16


class Preprocessed(NoConstructor):
    """Preprocessed columns with their tree, which stay on the device while this lives."""

    key: PreprocessedKey
    _fixed: Fixed
    _config: StarkConfig
    _airs: tuple[Description, ...]
    _runners: Callable[[Statement, tuning.Tuning], Runner]
    _COMES_FROM = "setup_preprocessed()"


def _runners(fixed: Fixed | None) -> Callable[[Statement, tuning.Tuning], Runner]:
    @lru_cache(maxsize=_MAX_RUNNERS)
    def runner(statement: Statement, choices: tuning.Tuning) -> Runner:
        compile_all(plan_of(statement))
        return Runner(statement, fixed)

    return runner


@frees_on_error
def setup_preprocessed(
    config: StarkConfig, airs: Air | Sequence[Air], stream: StreamLike = None
) -> Preprocessed:
    """Commit to the preprocessed columns of an AIR or of a batch, once for any number of proofs."""
    field = instance("config", config, StarkConfig).field
    described = descriptions(field, [airs] if isinstance(airs, Air) else airs)
    heights = {
        n: len(x.preprocessed_trace)
        for n, x in enumerate(described)
        if x.preprocessed_trace is not None
    }
    if not heights:
        raise ValueError("no AIR has preprocessed columns, so there is nothing to set up")
    # The commitment does not depend on the other AIRs, whose heights are not known yet.
    own = tuple(described[number] for number in heights)
    statement = statement_of(config, own, (*heights.values(),), len(described) > 1)
    traces, committed = commit_preprocessed(statement, stream)
    made = object.__new__(Preprocessed)
    made._fixed = Fixed(dict(zip(heights, traces.values(), strict=True)), committed)
    made._config, made._airs, made._runners = config, described, _runners(made._fixed)
    cap = rescaled(committed.tree.queue_cap(stream).to_numpy(stream), field, 1)
    template = cap_template(statement, "preprocessed")
    made.key = PreprocessedKey._of(pack(template, {("cap", "preprocessed"): cap}))
    return made


@frees_on_error
def prove(
    config: StarkConfig,
    air: Air,
    trace: Any,
    public_values: Sequence[Any] = (),
    *,
    preprocessed: Preprocessed | None = None,
    memory_limit: int | str | None = None,
    stream: StreamLike = None,
    on_stage: Callable[[str], object] | None = None,
) -> Proof:
    """Prove that the trace satisfies the AIR, as ``p3-uni-stark`` does, or raise ``WitnessError``.

    ``trace`` has the shape (rows, width), with a power of two of rows. It is an array of integers
    on the host, one of ``uint32`` of CuPy or PyTorch, or a ``DeviceMatrix`` whose stride is the
    width. Without ``preprocessed``, each proof commits to any such columns again.

    A proof that needs more device memory than is free, or than ``memory_limit``, is refused before
    it starts. ``on_stage`` gets each stage's name before its work is queued.
    """
    options = preprocessed, memory_limit, stream, on_stage
    return Proof._of(_prove(config, [air], [trace], [public_values], False, *options))


@frees_on_error
def prove_batch(
    config: StarkConfig,
    airs: Sequence[Air],
    traces: Sequence[Any],
    public_values: Sequence[Sequence[Any]] | None = None,
    *,
    preprocessed: Preprocessed | None = None,
    memory_limit: int | str | None = None,
    stream: StreamLike = None,
    on_stage: Callable[[str], object] | None = None,
) -> BatchProof:
    """Prove several AIRs of any heights, and their lookups, as ``p3-batch-stark`` does.

    Each has a trace and a list of public values, as for ``prove``.
    """
    options = preprocessed, memory_limit, stream, on_stage
    return BatchProof._of(_prove(config, airs, traces, public_values, True, *options))


def required_bytes(
    config: StarkConfig, airs: Air | Sequence[Air], rows: int | Sequence[int]
) -> int:
    """Return the smallest ``memory_limit`` for a proof of that height. It needs no device.

    With a list of AIRs and one of heights, it is for ``prove_batch``.
    """
    field, is_batch = instance("config", config, StarkConfig).field, not isinstance(airs, Air)
    described = descriptions(field, [airs] if isinstance(airs, Air) else airs)
    require_provable(described, is_batch)
    heights = _one_each("rows", rows if is_batch else [rows], described)
    return plan_of(statement_of(config, described, (*heights,), is_batch)).required_bytes


def _one_each(name: str, items: Any, airs: Sequence[Description]) -> Sequence[Any]:
    if not isinstance(items, list | tuple):
        raise TypeError(f"{name} must be a list with an item for each AIR, not {type_name(items)}")
    if len(items) != len(airs):
        raise ValueError(
            f"{name} has {len(items)} items; it must have one for each of {len(airs)} AIRs"
        )
    return items


def _prove(
    config: StarkConfig,
    given: Sequence[Air],
    traces: Sequence[Any],
    public_values: Any,
    is_batch: bool,
    preprocessed: Preprocessed | None,
    memory_limit: int | str | None,
    stream: StreamLike,
    on_stage: Callable[[str], object] | None,
) -> Any:
    field = instance("config", config, StarkConfig).field
    require_provable(airs := descriptions(field, given), is_batch)
    publics = checked_public_values(airs, public_values, field, is_batch)
    limit = None if memory_limit is None else parse_size(memory_limit)
    checked = [
        _checked_trace(f"trace {number}" if is_batch else "the trace", trace, airs[number], field)
        for number, trace in enumerate(_one_each("traces", traces, airs))
    ]
    statement = statement_of(config, airs, tuple(rows for _, rows in checked), is_batch)
    if preprocessed is None:
        runners = cached_on_device(Runner, lambda: _runners(None))
    elif (instance("preprocessed", preprocessed, Preprocessed)._config, preprocessed._airs) == (
        config,
        airs,
    ):
        runners = preprocessed._runners
    else:
        raise ValueError("preprocessed was set up for another configuration or other AIRs")
    with stages("prove an AIR", on_stage) as start:
        start("prepare")
        require_memory(plan_of(statement), limit, preprocessed is not None)
        runner = runners(statement, tuning.current())
        start("upload")
        columns = [Evaluations.from_rows(trace, field, stream) for trace, _ in checked]
        return runner.prove(columns, publics, stream, start)


def _checked_trace(name: str, trace: Any, air: Description, field: Field) -> tuple[Any, int]:
    """Return the trace as ``from_rows`` takes it, and its number of rows."""
    require_field(name, trace, field)
    if isinstance(trace, DeviceMatrixChunkImpl):
        if trace.dtype is not field:
            raise TypeError(f"{name} holds {trace.dtype.name}; it must hold {field.NAME}")
        shape: tuple[int, ...] = trace.cols(), trace.rows()
    elif hasattr(trace, "__cuda_array_interface__"):
        shape = tuple(trace.__cuda_array_interface__["shape"])
    else:
        if isinstance(trace, FieldArray):
            if trace.is_extension:
                raise TypeError(f"{name} must hold base values, not extension values")
            (trace,) = trace.coefficients
        try:
            shape = (trace := checked_words(name, trace, field)).shape
        except (TypeError, ValueError) as error:
            if isinstance(trace, np.ndarray) and isinstance(error, TypeError):
                raise
            # Its message would quote a cell, which may be secret.
            problem = f"{name} must be an array (rows, width) of integers of at most 32 bits"
            raise type(error)(f"{problem}, or equally long lists of them") from None
    if len(shape) != 2 or shape[1] != air.width:
        hint = ": transpose it" if len(shape) == 2 and shape[0] == air.width else ""
        raise ValueError(f"{name} has the shape {shape}; it must be (rows, {air.width}){hint}")
    return trace, shape[0]
