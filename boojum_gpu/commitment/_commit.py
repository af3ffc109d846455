"""Commits to polynomials that are given by their values, their coefficients or their codeword."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from boojum_gpu._bits import log2, power_of_two
from boojum_gpu._device.layouts import FIELD_TYPES
from boojum_gpu._device.operands import MatrixChunk, matrix_chunk
from boojum_gpu._device.traits import DeviceMatrixChunkImpl
from boojum_gpu._failures import frees_on_error
from boojum_gpu.commitment._commitment import Commitment
from boojum_gpu.commitment._from_host import commit_from_host, is_large_array
from boojum_gpu.commitment._merkle import Tree
from boojum_gpu.commitment._shape import check_trace_shape, columns_and_rows, require_cap_size
from boojum_gpu.commitment._subtrees import hash_subtrees, max_height
from boojum_gpu.fields import (
    Field,
    FieldArray,
    Goldilocks,
    Words,
    checked_field,
    checked_words,
    require_field,
)
from boojum_gpu.hashes import Hasher, as_hasher
from boojum_gpu.poly import Coefficients, Domain, Evaluations, LazyLde, Order
from boojum_gpu.profiling import stages
from cudart_py import StreamLike
from cudart_py.checks import instance, integer, require_unmasked, type_name

_Columns: TypeAlias = Words | FieldArray | MatrixChunk


@frees_on_error
def commit(
    columns: _Columns | Evaluations,
    lde_factor: int,
    cap_size: int,
    stream: StreamLike = None,
    *,
    hasher: Any = None,
    field: Field | None = None,
    on_stage: Callable[[str], object] | None = None,
) -> Commitment:
    """Interpolate each column, extend it, and hash the rows into a Merkle tree.

    ``columns`` is ``Evaluations``, or values on the subgroup: a matrix on the device, or an array
    of words of shape (cols, rows). That may be the ``.T`` of a trace that lies row by row. It is of
    ``field`` or the hasher's, and by default of Goldilocks. The default hasher is the field's
    Poseidon2.

    With N = rows * lde_factor and the field's generator g, leaf t holds every polynomial at
    ``g * ω_N ** rev(t)``. Rows, factor and cap size are powers of two.

    The work is queued on ``stream``; an array may be changed as soon as the call returns.
    ``on_stage`` gets each stage's name once, before its work is queued. The stages of a large array
    overlap: its columns are extended and hashed in groups, while later ones are uploaded.
    """
    hasher, shape = _hasher_and_shape(columns, Evaluations, hasher, field)
    check_trace_shape(shape, lde_factor, cap_size, hasher.field)
    with stages("commit", on_stage) as start:
        if is_large_array(columns):
            sizes = lde_factor, cap_size, hasher
            return commit_from_host(Evaluations, columns, *sizes, stream, start)
        if isinstance(columns, np.ndarray | FieldArray):
            start("upload")
        if not isinstance(columns, Evaluations):
            columns = Evaluations(columns, stream=stream, field=hasher.field)
        lde = columns.lde(lde_factor, stream, on_stage=start)
        return _to_codeword(lde, cap_size, 0, hasher, stream, start)


@frees_on_error
def commit_to_coefficients(
    columns: _Columns | Coefficients,
    lde_factor: int,
    cap_size: int,
    stream: StreamLike = None,
    *,
    hasher: Any = None,
    field: Field | None = None,
) -> Commitment:
    """Do as ``commit``, for ``Coefficients`` or for columns that hold them, lowest first."""
    hasher, shape = _hasher_and_shape(columns, Coefficients, hasher, field)
    check_trace_shape(shape, lde_factor, cap_size, hasher.field)
    with stages("commit") as start:
        if is_large_array(columns):
            sizes = lde_factor, cap_size, hasher
            return commit_from_host(Coefficients, columns, *sizes, stream, start)
        start("extend")
        if not isinstance(columns, Coefficients):
            columns = Coefficients(columns, stream=stream, field=hasher.field)
        return _to_codeword(columns.lde(lde_factor, stream), cap_size, 0, hasher, stream, start)


@frees_on_error
def commit_to_codeword(
    columns: _Columns | Evaluations,
    cap_size: int,
    log_rows_per_leaf: int = 0,
    stream: StreamLike = None,
    *,
    hasher: Any = None,
    field: Field | None = None,
) -> Commitment:
    """Hash a matrix as it is, or ``Evaluations`` in bit-reversed order.

    A leaf holds ``2**log_rows_per_leaf`` rows, column by column, as in FRI. The commitment reads
    from the matrix when it is opened, so leave that unchanged.
    """
    hasher, shape = _hasher_and_shape(columns, Evaluations, hasher, field)
    _, rows = columns_and_rows(shape)
    log_rows = integer("log_rows_per_leaf", log_rows_per_leaf, 0, log2(rows))
    require_cap_size(cap_size, rows >> log_rows)
    with stages("commit") as start:
        if not isinstance(columns, Evaluations):
            columns = Evaluations(
                columns,
                Domain(rows, hasher.field.multiplicative_generator()),
                Order.BIT_REVERSED,
                None,
                stream,
            )
        return _to_codeword(columns.contiguous(stream), cap_size, log_rows, hasher, stream, start)


@frees_on_error
def commit_lazily(
    lde: LazyLde,
    lde_factor: int,
    cap_size: int,
    stream: StreamLike = None,
    *,
    hasher: Any = None,
    subtree_roots: Words | None = None,
) -> Commitment:
    """Do as ``commit``, in memory that does not grow with the columns times the LDE factor.

    ``subtree_roots`` of an earlier commitment to the same polynomials spare all hashing of rows.
    """
    hasher = as_hasher(hasher, instance("lde", lde, LazyLde).field)
    columns_and_rows((len(lde), lde.size))
    domain = Domain(lde.size, field=lde.field).extended(power_of_two("lde_factor", lde_factor, 2))
    require_cap_size(cap_size, domain.size)
    if subtree_roots is None:
        with stages("commit"):
            top = hash_subtrees(lde, domain, cap_size, hasher, stream)
            return Commitment._above(lde, domain, top, cap_size, stream)
    roots = checked_words("subtree_roots", subtree_roots, lde.field)
    if roots.shape[1:] != (words := hasher.digest_words,):
        raise ValueError(f"subtree_roots has the shape {roots.shape}; it must be (count, {words})")
    min_count = domain.size >> max_height(lde, domain, cap_size)
    count = power_of_two("the number of subtree roots", len(roots), min_count, domain.size)
    top = Tree(hasher, count, stream)
    top.upload_leaves(roots, stream)
    return Commitment._above(lde, domain, top, cap_size, stream, is_given=True)


def _to_codeword(
    evaluations: Evaluations,
    cap_size: int,
    log_rows: int,
    hasher: Hasher,
    stream: StreamLike,
    start: Callable[[str], None],
) -> Commitment:
    """Queue the whole tree over whole columns. The sizes have been checked."""
    start("leaves")
    if log_rows:  # a leaf's rows must be neighbours
        evaluations = evaluations.reorder(Order.BIT_REVERSED, stream)
    domain = evaluations.domain
    tree = Tree(hasher, domain.size >> log_rows, stream)
    tree.hash_rows([evaluations], len(evaluations), log_rows, stream)
    start("nodes")
    return Commitment._above(evaluations[:], domain, tree, cap_size, stream, log_rows)


def _hasher_and_shape(
    columns: Any, kind: type, hasher: Any, field: Field | None
) -> tuple[Hasher, tuple[int, ...]]:
    """Check the argument's type and field, and count its columns of words and its rows."""
    field = None if field is None else checked_field(field)
    if isinstance(columns, np.ndarray):
        hasher = as_hasher(hasher, field)
        _require_words(columns, hasher.field)
        return hasher, tuple(columns.shape)
    if isinstance(columns, FieldArray):
        (cols, rows), own = columns_and_rows(columns.shape), columns.Base
        degree = len(columns.coefficients)
    elif isinstance(columns, kind | DeviceMatrixChunkImpl):
        values = columns.values if isinstance(columns, Evaluations | Coefficients) else columns
        matrix = matrix_chunk("columns", values, FIELD_TYPES)
        cols, rows, own, degree = matrix.cols, matrix.rows, matrix.field, matrix.degree
    else:
        raise TypeError(
            f"columns must be a uint64 array, a matrix on the device or {kind.__name__}, not"
            f" {type_name(columns)}"
        )
    require_field("columns", own, field or own)
    return as_hasher(hasher, own), (cols * degree, rows)


def _require_words(columns: Words, field: Field) -> None:
    require_unmasked("columns", columns)
    if columns.dtype != field.numpy_dtype:
        hint = f" for {field.NAME}" if field is not Goldilocks else ""
        hint += ", or field= must name a 31-bit field" * (columns.dtype == np.uint32)
        raise TypeError(
            f"columns is an array of {columns.dtype}; it must be {field.numpy_dtype}{hint}"
        )
    if not columns.flags.forc:
        raise ValueError("columns is not contiguous: pass numpy.ascontiguousarray of it")
