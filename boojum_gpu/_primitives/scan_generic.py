"""Launches the scan of one vector with a generated operation, in ``kernels_cu/scan/generic.cu``."""

from typing import NamedTuple

import numpy as np

from boojum_gpu._device import tuning
from boojum_gpu._device.kernels import Kernel
from boojum_gpu._device.layouts import field_for
from boojum_gpu._primitives.scan_tiles import tiling_for
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_set_async, u8, u32


class GenericScan(NamedTuple):
    """``source`` defines ``Operation``, whose values have ``itemsize`` bytes.

    ``types`` are the C++ names of the input's, the output's and the initial value's types.
    """

    source: str
    types: tuple[str, str, str]
    itemsize: int


class Init(NamedTuple):
    """The initial value is read from ``variable``, or else is ``value``, which has its size."""

    value: bytes
    variable: DeviceSlice | None = None
    exists: bool = True


# Each operator and mix of types has its own source. The sum of u32 stands for them ahead of time.
_SCAN_VECTOR = Kernel(
    "scan/generic.cu",
    "scan_vector",
    instantiations=[
        ("Sum<u32>", "u32", "u32", "u32", tiling.threads, tiling.items)
        for tiling in (tiling_for(choices, u32.itemsize) for choices in tuning.TABLE.values())
    ],
    types={"Init": u32},
)


def scan_vector(
    scan: GenericScan,
    src: DeviceSlice,
    dst: DeviceSlice,
    init: Init,
    stream: StreamLike,
    *,
    inclusive: bool,
) -> None:
    """Enqueue the scan of ``src`` into ``dst``, which may be ``src``, with pooled scratch."""
    length = len(src)
    if not length:
        return
    tiling, value = tiling_for(tuning.current(), scan.itemsize), np.void(init.value)
    arguments = "Operation", *scan.types, tiling.threads, tiling.items
    kernel = _SCAN_VECTOR(
        *arguments, field=field_for(dst.dtype), source=scan.source, types={"Init": value.dtype}
    )
    state = None
    if nbytes := tiling.state_bytes(length):
        state = alloc_scratch(u8, nbytes, stream)
        memory_set_async(state, 0, stream)
    args = src, dst, length, inclusive, init.exists, value, init.variable, state
    kernel.launch_1d(tiling.tiles(1, length), tiling.threads, stream, *args)
