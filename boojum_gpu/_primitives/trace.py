"""Builds a trace, and the σ columns of PLONK's copy permutation, from the cells' variable indexes.

A ``u32`` index with bit 31 set is a placeholder: its cell holds no variable.
"""

from collections.abc import Iterable
from typing import Any

from boojum_gpu._bits import log2
from boojum_gpu._device.kernels import WARP, Kernel, blocks_for, launch_threads
from boojum_gpu._device.scratch import aligned
from boojum_gpu._device.sources import constant
from boojum_gpu._primitives import sort
from boojum_gpu._primitives.powers import Exponents, root_power, write_powers
from boojum_gpu.fields import BF, OMEGA_LOG_ORDER
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_set_async, u8, u32

_PATH, _THREADS = "boojum/trace.cu", 256
_SELECT_COLUMNS = constant(_PATH, "SELECT_COLUMNS")
_PACK_INDEXES = Kernel(_PATH, "pack_variable_indexes")
_SELECT = Kernel(_PATH, "select_values")
_UNPACK_BITS = Kernel(_PATH, "unpack_bits")
_MARK_ENDS = Kernel(_PATH, "mark_ends_of_runs")
_NUMBER_CELLS = Kernel(_PATH, "number_cells")
_LINK_CELLS = Kernel(_PATH, "link_cells")
_CLOSE_CYCLES = Kernel(_PATH, "close_cycles")


def _launch(kernel: Kernel, count: int, stream: StreamLike, *args: Any) -> None:
    launch_threads(kernel(), count, _THREADS, stream, count, *args)


def pack_indexes(src: DeviceSlice, dst: DeviceSlice, stream: StreamLike) -> None:
    """Narrow ``u64`` indexes to ``u32``: bits 0 to 30 stay, and bit 63 becomes bit 31."""
    _launch(_PACK_INDEXES, len(src), stream, src, dst)


def select(
    indexes: DeviceSlice,
    src: DeviceSlice,
    dst: DeviceSlice,
    stream: StreamLike,
    rows: int | None = None,
) -> None:
    """Queue ``dst[i] = src[indexes[i]]``. A placeholder or an index out of range gives 0.

    ``rows`` tells that the indexes are whole columns of a trace, which is then read row by row.
    """
    if count := len(indexes):
        rows = rows or count
        warps = blocks_for(rows, WARP) * blocks_for(count // rows, _SELECT_COLUMNS)
        args = rows, count // rows, indexes, src, len(src), dst[:count]
        launch_threads(_SELECT(), WARP * warps, _THREADS, stream, *args)


def unpack_bits(packed: DeviceSlice, result: DeviceSlice, stream: StreamLike) -> None:
    """Queue ``result[i] = packed[i // 32] >> i % 32 & 1``."""
    _launch(_UNPACK_BITS, len(result), stream, packed, result)


def mark_ends_of_runs(
    runs: DeviceSlice, offsets: DeviceSlice, result: DeviceSlice, stream: StreamLike
) -> None:
    """Write a 1 at the last place of each run, given their number and where they start."""
    _launch(_MARK_ENDS, len(result), stream, runs, offsets, result)


def _scratch_parts(cells: int) -> list[int]:
    """Count the bytes for the sorted variables, their cells, two tables of powers, and the sort."""
    table = 8 << (min(cells.bit_length(), OMEGA_LOG_ORDER) + 1) // 2
    for_sort = sort.scratch_bytes(u32, u32, cells)
    return [aligned(part) for part in (4 * cells, 4 * cells, table, table, for_sort)]


def permutation_scratch_bytes(cells: int) -> int:
    """Return the size of ``permutation_matrix``'s scratch: a little over 16 bytes a cell."""
    return sum(_scratch_parts(cells))


def permutation_matrix(
    indexes: DeviceSlice,
    scalars: DeviceSlice,
    result: DeviceSlice,
    stream: StreamLike,
    *,
    scratch: DeviceSlice | None = None,
) -> None:
    """Queue the σ columns: one of 2^k rows for each of ``scalars``, with under 2^31 cells in all.

    Row r of column c has the label ``scalars[c] * ω ** r``. Each cell gets the label of the
    previous cell with the same variable, and the first such cell that of the last. ``scratch`` is
    aligned, and comes from a pool if it is None.
    """
    if count := len(indexes):
        sizes, parts = _scratch_parts(count), []
        rest = scratch or alloc_scratch(u8, sum(sizes), stream)
        for size in sizes:
            part, rest = rest.split_at(size)
            parts.append(part)
        labels = _labels(scalars, count // len(scalars), parts[2], parts[3], stream)
        _link(indexes, 0, None, labels, result, [*parts[:2], parts[4]], stream)


def permutation_matrix_by_groups(
    groups: Iterable[DeviceSlice],
    variables: int,
    scalars: DeviceSlice,
    result: DeviceSlice,
    stream: StreamLike,
) -> None:
    """Do the same for indexes below ``variables`` that come in consecutive groups.

    The scratch is that of one group, and 4 bytes for each variable.
    """
    rows, first = len(result) // len(scalars), 0
    tables = (alloc_scratch(u8, _scratch_parts(rows)[2], stream) for _ in range(2))
    labels = _labels(scalars, rows, next(tables), next(tables), stream)
    last_cells = alloc_scratch(u32, max(variables, 1), stream)
    memory_set_async(last_cells.transmute(u8), 0xFF, stream)
    for indexes in groups:
        sizes = _scratch_parts(len(indexes))
        parts: list[DeviceSlice] = [alloc_scratch(u8, sizes[i], stream) for i in (0, 1, 4)]
        _link(indexes, first, last_cells, labels, result[first:], parts, stream)
        first += len(indexes)
        del indexes, parts  # so that the next group can take their memory
    _launch(_CLOSE_CYCLES, len(result), stream, last_cells, *labels, result)


def _labels(
    scalars: DeviceSlice, rows: int, fine: DeviceSlice, coarse: DeviceSlice, stream: StreamLike
) -> tuple[Any, ...]:
    """Fill two tables of powers, and return the kernels' arguments that give a cell's label."""
    log_rows = log2(rows)
    log_fine = (log_rows + 1) // 2
    fine, coarse = (table.transmute(BF)[: 1 << log_fine] for table in (fine, coarse))
    for table, step in (fine, 1), (coarse, len(fine)):
        write_powers(root_power(BF, log_rows, step), Exponents(0, log_fine, False), table, stream)
    return scalars, log_rows, fine, coarse, log_fine


def _link(
    indexes: DeviceSlice,
    first_cell: int,
    last_cells: DeviceSlice | None,
    labels: tuple[Any, ...],
    result: DeviceSlice,
    scratch: list[DeviceSlice],
    stream: StreamLike,
) -> None:
    count = len(indexes)
    variables, cells = (part.transmute(u32)[:count] for part in scratch[:2])
    unsorted = result.transmute(u32)[:count]  # the result's memory is free until the last launch
    _launch(_NUMBER_CELLS, count, stream, unsorted)
    sort.sort_pairs(indexes, variables, unsorted, cells, stream, scratch=scratch[2])
    _launch(_LINK_CELLS, count, stream, variables, cells, first_cell, last_cells, *labels, result)
