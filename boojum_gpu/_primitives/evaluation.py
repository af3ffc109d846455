"""Evaluates polynomials at a point from their values on a coset, by the barycentric formula."""

from boojum_gpu._bits import log2
from boojum_gpu._device import tuning
from boojum_gpu._device.cpp_types import OWN_TYPES
from boojum_gpu._device.kernels import WARP, Kernel, blocks_for
from boojum_gpu._device.layouts import (
    field_for,
    interleaved,
    is_interleaved,
    is_vectorized,
    vectorized,
)
from boojum_gpu._device.operands import Matrix
from boojum_gpu._device.scalars import Scalar, scalar_arguments
from boojum_gpu._device.sources import constant
from boojum_gpu._primitives.elementwise import copy
from boojum_gpu._primitives.powers import FIELD_INSTANTIATIONS, Exponents
from boojum_gpu._primitives.reduce import reduce_columns
from boojum_gpu.fields import FIELDS
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, u8

_PATH = "elementwise/barycentric.cu"
_WEIGHTS_PER_THREAD = constant(_PATH, "WEIGHTS_PER_THREAD")
_DOT_THREADS = constant(_PATH, "DOT_THREADS")
_LAGRANGE_WEIGHTS = Kernel(
    _PATH, "lagrange_weights", instantiations=FIELD_INSTANTIATIONS, fields=FIELDS
)
_WEIGHTED_SUMS = Kernel(
    _PATH,
    "weighted_sums",
    instantiations=[("BF", "BF"), ("BF", "VEF"), ("VEF", "VEF"), ("EF", "VEF")],
    fields=FIELDS,
)


def lagrange_weights(
    point: Scalar,
    shift: int,
    weights: DeviceSlice,
    is_reversed: bool,
    stream: StreamLike,
    *,
    common_factor: DeviceSlice | None = None,
) -> None:
    """Queue the N = 2^k weights that take values on ``shift * ω**j`` to the value at ``point``::

        weight j = K * ω**j / (point - shift * ω**j)
        K = shift * (point**N - shift**N) / (N * shift**N)

    At a point of the coset, its weight is 1 and the others are 0. ``point`` is a host value that
    lies in the field of ``weights``, or a variable of that field. ``common_factor`` receives K.
    """
    count, bits, field = len(weights), log2(len(weights)), field_for(weights.dtype)
    p = field.ORDER
    shift_power = pow(shift, count, p)
    scale = shift * pow(count * shift_power, -1, p) % p
    coset = field.root_of_unity(bits), shift % p, shift_power, scale
    args = *coset, *scalar_arguments(point, field), common_factor, weights
    kernel = _LAGRANGE_WEIGHTS(OWN_TYPES[weights.dtype].name, field=field)
    exponents = Exponents(0, bits, is_reversed)
    exponents.launch(kernel, count, stream, *args, per_thread=_WEIGHTS_PER_THREAD)


def parts_per_column(rows: int) -> int:
    """Return how many warps of ``dot_columns`` share a column."""
    choices = tuning.current()
    return max(1, min(rows // choices.dot_min_rows_per_part, choices.dot_max_parts))


def dot_columns(
    values: Matrix,
    weights: DeviceSlice,
    results: DeviceSlice,
    stream: StreamLike,
    *,
    scratch: DeviceSlice | None = None,
) -> None:
    """Queue ``results[c] = Σ weights[r] * values[r, c]``.

    ``results`` holds extension values exactly if an input does. Each may have either layout, except
    that base weights take vectorized values to interleaved results. ``scratch`` has
    room for ``parts_per_column`` results for each column, and comes from a pool if it is None.
    """
    if not values.cols:
        return
    field = values.field
    if weights.dtype is field and is_vectorized(values.slice.dtype):
        # The sums over a column's coefficients are the words of its result.
        values, results = values.base_columns(), results.transmute(field)
    if is_interleaved(weights.dtype):
        converted = alloc_scratch(vectorized(weights.dtype), len(weights), stream)
        copy(Matrix.column(weights), Matrix.column(converted), stream)
        weights = converted

    parts = parts_per_column(values.rows)
    count, dtype = values.cols * parts, interleaved(weights.dtype)
    sums = (scratch or alloc_scratch(dtype, count, stream)).transmute(u8).transmute(dtype)[:count]
    names = OWN_TYPES[values.slice.dtype].name, OWN_TYPES[weights.dtype].name
    kernel = _WEIGHTED_SUMS(*names, field=field)
    shape = values.rows, values.cols, blocks_for(values.rows, parts), parts
    args = values.pointer(), values.stride, weights, *shape, sums
    kernel.launch_1d(blocks_for(WARP * count, _DOT_THREADS), _DOT_THREADS, stream, *args)
    reduce_columns(Matrix(sums, parts, 0, parts, values.cols), results, stream)
