"""Evaluates polynomials of degree below N at a point, from their values on a coset of N points.

Wherever the extension field is meant, either layout will do. The classes' ``X`` and ``Y`` are
Goldilocks' types. Over another field they stand for its base and its extension.
"""

from typing import Any, ClassVar

from boojum_gpu._bits import log2_exact
from boojum_gpu._device.layouts import field_for, layouts_of
from boojum_gpu._device.operands import (
    Matrix,
    MatrixChunk,
    Vector,
    matrix_chunk,
    plain_slice,
    require_length,
    require_outputs_apart,
    variable,
    vector,
    whole_matrix,
)
from boojum_gpu._device.scalars import BaseValue, HostValue, base_word, scalar
from boojum_gpu._device.scratch import Scratch, take_scratch, temp_storage_bytes
from boojum_gpu._primitives.evaluation import dot_columns, lagrange_weights, parts_per_column
from boojum_gpu.fields import BF, ExtensionField, Field
from cudart_py import DeviceSlice, StreamLike
from cudart_py.checks import boolean

__all__ = [
    "EvalBaseAtBase",
    "EvalBaseAtExt",
    "EvalExtAtExt",
    "EvalImpl",
    "PrecomputeAtBase",
    "PrecomputeAtExt",
    "PrecomputeImpl",
    "batch_eval",
    "get_batch_eval_temp_storage_sizes",
    "precompute_lagrange_coeffs",
]


class PrecomputeImpl:
    """Says that the point is in the field ``X``."""

    X: ClassVar[Any]


class PrecomputeAtBase(PrecomputeImpl):
    X = BF


class PrecomputeAtExt(PrecomputeImpl):
    X = ExtensionField


class EvalImpl:
    """Says that the values are in the field ``Y``, and the point in the field ``X``."""

    X: ClassVar[Any]
    Y: ClassVar[Any]


class EvalBaseAtBase(EvalImpl):
    Y, X = BF, BF


class EvalBaseAtExt(EvalImpl):
    Y, X = BF, ExtensionField


class EvalExtAtExt(EvalImpl):
    Y, X = ExtensionField, ExtensionField


def _require_impl(impl: object, base: type) -> None:
    impls: list[type] = base.__subclasses__()
    if impl not in impls:
        names = ", ".join(known.__name__ for known in impls)
        raise TypeError(f"impl must be one of the classes {names}, not {impl!r}")


def _over(field: Field, dtype: Any) -> Any:
    return field if dtype is BF else field.Extension


def precompute_lagrange_coeffs(
    impl: type[PrecomputeImpl],
    x: HostValue | Vector,
    common_factor_storage: Vector | None,
    coset: BaseValue,
    lagrange_coeffs: Vector,
    bit_reverse: bool,
    stream: StreamLike = None,
) -> None:
    """Queue the N = 2^k weights that take values on ``coset * ω**j`` to the value at ``x``::

        common_factor_storage = K = coset * (x**N - coset**N) / (N * coset**N)
        weight j = K * ω**j / (x - coset * ω**j)

    If ``x`` is a point of the coset, its weight is 1 and the others are 0. All are in the field
    ``impl.X``. ``x`` is a host value or a variable, and ``common_factor_storage`` may be None.
    """
    _require_impl(impl, PrecomputeImpl)
    base = field_for(vector("lagrange_coeffs", lagrange_coeffs).dtype)
    point, field = scalar("x", x, _over(base, impl.X)), layouts_of(_over(base, impl.X))
    outputs, factor = {}, None
    if common_factor_storage is not None:
        name = "common_factor_storage"
        factor = outputs[name] = variable(name, common_factor_storage, field)
    weights = outputs["lagrange_coeffs"] = vector("lagrange_coeffs", lagrange_coeffs, field)
    log2_exact("the length of lagrange_coeffs", len(weights), base.MAX_LOG_SIZE)
    if not (shift := base_word("coset", coset, base) % base.ORDER):
        raise ValueError("coset is 0; it must be the coset's first point")
    require_outputs_apart(outputs, x=point)
    is_reversed = boolean("bit_reverse", bit_reverse)
    lagrange_weights(point, shift, weights, is_reversed, stream, common_factor=factor)


def _checked_values(impl: type[EvalImpl], batch_ys: MatrixChunk) -> Matrix:
    _require_impl(impl, EvalImpl)
    field = matrix_chunk("batch_ys", batch_ys).field
    return matrix_chunk("batch_ys", batch_ys, layouts_of(_over(field, impl.Y)))


def _partial_sums_count(values: Matrix) -> int:
    return values.cols * parts_per_column(values.rows)


def _checked_partial_sums(name: str, given: MatrixChunk, field: Any, count: int) -> DeviceSlice:
    if isinstance(given, DeviceSlice):  # a scratch may hold columns of any length
        scratch = plain_slice(name, given, field)
    else:
        scratch = whole_matrix(name, given, field).slice
    if len(scratch) < count:
        raise ValueError(f"{name} has {len(scratch)} elements; it needs {count}")
    return scratch


def get_batch_eval_temp_storage_sizes(
    impl: type[EvalImpl], batch_ys: MatrixChunk
) -> tuple[int, int]:
    """Return the elements of ``batch_eval``'s first scratch, and the bytes of its second."""
    return _partial_sums_count(_checked_values(impl, batch_ys)), temp_storage_bytes(0)


def batch_eval(
    impl: type[EvalImpl],
    batch_ys: MatrixChunk,
    lagrange_coeffs: Vector,
    temp_storage_partial_reduce: MatrixChunk | None,
    temp_storage_final_cub_reduce: Scratch,
    evals: Vector,
    stream: StreamLike = None,
) -> None:
    """Queue ``evals[c] = Σ lagrange_coeffs[r] * batch_ys[r, c]``.

    ``batch_ys`` is any matrix chunk in the field ``impl.Y``. The coefficients, the first scratch
    and ``evals`` are in the field ``impl.X``. Either scratch may be None.
    """
    values = _checked_values(impl, batch_ys)
    field = layouts_of(_over(values.field, impl.X))
    weights = vector("lagrange_coeffs", lagrange_coeffs, field)
    if values.cols:
        require_length("lagrange_coeffs", weights, values.rows, "one for each row of batch_ys")
    results = vector("evals", evals, field)
    require_length("evals", results, values.cols, "one for each column")
    inputs, outputs = {"batch_ys": values.slice, "lagrange_coeffs": weights}, {"evals": results}
    scratch = None
    if temp_storage_partial_reduce is not None:
        name, count = "temp_storage_partial_reduce", _partial_sums_count(values)
        scratch = _checked_partial_sums(name, temp_storage_partial_reduce, field, count)
        outputs[name] = scratch
    require_outputs_apart(outputs, **inputs)
    if not values.cols:
        return
    # boojum-cuda's second scratch is checked, though adding up the parts needs none.
    second = temp_storage_final_cub_reduce
    take_scratch("temp_storage_final_cub_reduce", second, 0, stream, **inputs, **outputs)
    dot_columns(values, weights, results, stream, scratch=scratch)
