"""The witness on the device: its trace, its multiplicities, its public inputs and its copies."""

from boojum_gpu._device.kernels import Kernel, launch_threads
from boojum_gpu._device.scratch import zeroed_scratch
from boojum_gpu._device.sources import constant
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import trace
from boojum_gpu.fields import BF
from boojum_gpu.poly import Domain
from boojum_gpu.prover._stages.fixed import DeviceSetup, new_matrix
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_set_async, u8, u32

_PATH = "boojum/witness.cu"
_THREADS = constant(_PATH, "WITNESS_THREADS")
_INSERT_ENTRIES, _COUNT_LOOKUPS = Kernel(_PATH, "insert_entries"), Kernel(_PATH, "count_lookups")
_WIDEN_COUNTS, _COMPARE_PAIRS = Kernel(_PATH, "widen_counts"), Kernel(_PATH, "compare_pairs")


def trace_columns(setup: DeviceSetup, values: DeviceSlice, stream: StreamLike) -> DeviceMatrix:
    """Give each cell its variable's value. The multiplicities, if there are any, are left 0."""
    matrix = new_matrix(setup.layout, "witness", stream)
    rest = matrix.slice()
    for kind in "variables", "witnesses":
        for cells in setup.cells(kind, stream, whole=True):
            selected, rest = rest.split_at(len(cells))
            trace.select(cells, values, selected, stream, rows=matrix.rows())
    memory_set_async(rest.transmute(u8), 0, stream)
    return matrix


def public_inputs(
    setup: DeviceSetup, values: DeviceSlice, stream: StreamLike
) -> tuple[DeviceSlice, DeviceSlice]:
    """Return them unreduced: in the key's order, and in ``public_order``."""
    both = alloc_scratch(BF, len(setup.public_cells), stream)
    trace.select(setup.public_cells, values, both, stream)
    return both.split_at(len(both) // 2)


def compare_copies(setup: DeviceSetup, values: DeviceSlice, stream: StreamLike) -> DeviceSlice:
    """Return one word if a builder has joined variables. It is 0 if they have equal values."""
    pairs = len(setup.copies) // 2
    differs = zeroed_scratch(BF, min(pairs, 1), stream)
    launch_threads(_COMPARE_PAIRS(), pairs, _THREADS, stream, pairs, setup.copies, values, differs)
    return differs


def write_multiplicities(
    setup: DeviceSetup, matrix: DeviceMatrix, given: DeviceSlice | None, stream: StreamLike
) -> None:
    """Fill that column of the trace with the given ``u32``, or else count the lookups."""
    layout, entries = setup.layout, setup.layout.vk.total_tables_len
    if not layout.lookups:
        return
    column = matrix[matrix.cols() - 1]
    if given is not None:
        launch_threads(_WIDEN_COUNTS(), entries, _THREADS, stream, entries, given, column)
        return
    groups, rows = layout.groups(setup=setup.polynomials), Domain(layout.rows)
    table_ids, tables = (
        part.on(rows, stream).values.slice()
        for part in (groups["constants"][-1:], groups["tables"])
    )
    log_slots = entries.bit_length() + 1
    slots = alloc_scratch(u32, 1 << log_slots, stream)
    memory_set_async(slots.transmute(u8), 0xFF, stream)
    table = tables, rows.size, layout.vk.geometry.lookup_width, log_slots
    launch_threads(_INSERT_ENTRIES(), entries, _THREADS, stream, *table, entries, slots)
    variables = matrix[layout.first_lookup : layout.first_boolean].slice()
    args = *table, slots, variables, table_ids, layout.lookups, column
    launch_threads(_COUNT_LOOKUPS(), layout.lookups * rows.size, _THREADS, stream, *args)
