"""Launches the sums and products of columns. ``kernels_cu/scan/reduce.cu`` explains the terms."""

from boojum_gpu._device import tuning
from boojum_gpu._device.cpp_types import CppType
from boojum_gpu._device.kernels import Kernel, TemplateArguments, blocks_for
from boojum_gpu._device.layouts import interleaved
from boojum_gpu._device.operands import Matrix
from boojum_gpu._primitives.scan_operations import operation_arguments, type_pairs
from boojum_gpu.fields import FIELDS, ExtensionField
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, u8
from cudart_py.library import Element


def _threads(dtype: Element) -> int:
    return 256 if dtype.itemsize <= 128 else 32


def _template_arguments(
    src: Element, dst: Element, product: bool, user_type: CppType | None = None
) -> TemplateArguments:
    return *operation_arguments(src, dst, product, user_type), _threads(src)


_REDUCE_COLUMNS = Kernel(
    "scan/reduce.cu",
    "reduce_columns",
    fields=FIELDS,
    instantiations=lambda field: [
        _template_arguments(*pair, product)
        for pair in type_pairs(field)
        for product in (False, True)
    ],
)


def scratch_bytes(dtype: Element, cols: int, rows: int) -> int:
    """Return enough bytes for the parts' results. The bound never falls as a count grows."""
    choices = tuning.current()
    parts = min(cols * (rows // choices.reduce_rows_per_part), choices.reduce_max_parts)
    return parts * max(dtype.itemsize, ExtensionField.itemsize)


def reduce_columns(
    values: Matrix,
    results: DeviceSlice,
    stream: StreamLike,
    *,
    product: bool = False,
    scratch: DeviceSlice | None = None,
    user_type: CppType | None = None,
) -> None:
    """Enqueue ``results[c]`` = the sum or the product of column c of ``values``.

    Both hold base values, or each either extension layout, or both the ``user_type``. ``scratch``
    has ``scratch_bytes``, or is None to take what is needed from the pool.
    """
    if not values.cols:
        return
    dtype = interleaved(results.dtype)
    threads, choices = _threads(dtype), tuning.current()

    def launch(src: Matrix, dst: DeviceSlice, parts: int) -> None:
        team_limit = max(min(src.rows // choices.reduce_min_rows_per_thread, threads), 1)
        log_team = team_limit.bit_length() - 1
        blocks = blocks_for(len(dst) << log_team, threads)
        arguments = _template_arguments(src.slice.dtype, dst.dtype, product, user_type)
        source = user_type.source if user_type else ""
        kernel = _REDUCE_COLUMNS(*arguments, field=src.field, source=source)
        args = src.pointer(), src.stride, src.rows, src.cols, dst, parts, log_team
        kernel.launch_1d(blocks, threads, stream, *args)

    parts = min(
        values.rows // choices.reduce_rows_per_part, choices.reduce_max_parts // values.cols
    )
    if parts > 1:
        nbytes = values.cols * parts * dtype.itemsize
        partials = (scratch or alloc_scratch(u8, nbytes, stream))[:nbytes].transmute(dtype)
        launch(values, partials, parts)
        values = Matrix(partials, parts, 0, parts, values.cols)
    launch(values, results, 1)
