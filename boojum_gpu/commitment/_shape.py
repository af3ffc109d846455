"""The sizes of a commitment, which are checked before anything is allocated."""

from collections.abc import Sequence

from boojum_gpu._bits import log2, log2_exact, power_of_two
from boojum_gpu.fields import Field, Goldilocks, checked_field
from cudart_py import CudaError, CudaErrorCode, get_device, get_device_properties
from cudart_py.checks import integer

MAX_LOG_LEAVES, _DIGEST_BYTES = Goldilocks.MAX_LOG_SIZE, 32


def check_trace_shape(
    shape: tuple[int, ...], lde_factor: int, cap_size: int, field: Field = Goldilocks
) -> None:
    """Raise what ``commit`` would raise for a trace of this shape, before that trace is loaded."""
    (cols, rows), most = columns_and_rows(shape), checked_field(field).MAX_LOG_SIZE
    leaves = rows * power_of_two("lde_factor", lde_factor, 2)
    if log2(leaves) > most:
        raise ValueError(
            f"{rows} rows with lde_factor {lde_factor} make 2^{log2(leaves)} leaves; there can be"
            f" at most 2^{most} over {field.NAME}"
        )
    require_cap_size(cap_size, leaves)
    needed = field.itemsize * cols * (rows + leaves) + 2 * _DIGEST_BYTES * leaves
    device = get_device_properties(get_device())
    if needed > device.totalGlobalMem:  # so it could not fit even if the device were empty
        raise CudaError(
            CudaErrorCode.ErrorMemoryAllocation,
            f"the trace is too large: with its codeword and tree it needs {needed:,} bytes of"
            f" memory, and {device.name} has {device.totalGlobalMem:,}",
        )


def columns_and_rows(shape: tuple[int, ...]) -> tuple[int, int]:
    if len(shape) != 2 or not shape[0]:
        raise ValueError(
            f"the trace has the shape {shape}; it must be (columns, rows), with at least one column"
        )
    log2_exact("the trace's number of rows (its second axis)", shape[1], MAX_LOG_LEAVES)
    return shape[0], shape[1]


def checked_shapes(
    name: str, shapes: Sequence[tuple[int, int]], cap_size: int
) -> list[tuple[int, int]]:
    """Check the columns and rows of the matrices in a tree of mixed heights."""
    if not shapes:
        raise ValueError(f"{name} is empty; it must have at least one")
    checked = []
    for number, (columns, rows) in enumerate(shapes):
        of = f"of {name}[{number}]"
        height = power_of_two(f"the number of rows {of}", rows, 1, 1 << MAX_LOG_LEAVES)
        checked.append((integer(f"the number of columns {of}", columns, 1), height))
        if height < cap_size:
            raise ValueError(
                f"{name}[{number}] has {height} rows, so a cap of {cap_size} would not bind it:"
                f" the cap can have at most {height} digests"
            )
    return checked


def require_cap_size(cap_size: int, leaves: int) -> None:
    if power_of_two("cap_size", cap_size) > leaves:
        raise ValueError(f"cap_size is {cap_size}, but the tree has only {leaves} leaves")
