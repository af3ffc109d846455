"""Commits to a host array, whose upload overlaps the extending and hashing of its first columns.

The threads that stage the upload need the GIL. So the launches for each shape are recorded, and
from the second call on take a fraction of the time in Python.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeGuard

import numpy as np

from boojum_gpu._device import tuning
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu.commitment._commitment import Commitment
from boojum_gpu.commitment._merkle import Tree, in_words, min_last_words
from boojum_gpu.fields import Fr, Words
from boojum_gpu.hashes import Hasher
from boojum_gpu.poly import Coefficients, Evaluations, LdeInGroups
from cudart_py import (
    CudaStream,
    CudaStreamCreateFlags,
    DeviceSlice,
    Recording,
    StreamLike,
    alloc_scratch,
    memory_upload_in_steps,
)
from cudart_py.library import cached_on_device, new_event, wait_event


def is_large_array(columns: Any) -> TypeGuard[Words]:
    """Tell whether it is an array of more than one group, that lies column by column."""
    is_by_columns = isinstance(columns, np.ndarray) and columns.flags.c_contiguous
    return is_by_columns and columns.nbytes > tuning.current().upload_group_bytes


def commit_from_host(
    kind: type[Evaluations] | type[Coefficients],
    columns: Words,
    lde_factor: int,
    cap_size: int,
    hasher: Hasher,
    stream: StreamLike,
    start: Callable[[str], None],
) -> Commitment:
    """Queue the whole commitment. The sizes have been checked."""
    start("upload")
    (count, rows), tuned = columns.shape, tuning.current()
    # A group must be whole blocks of the sponge. The smaller it is, the less is left at the end.
    multiple = tuned.lde_group_words if hasher.element is Fr else hasher.block_words
    unit = -(-tuned.upload_group_bytes // (columns.itemsize * rows * multiple)) * multiple
    parts = [*_groups(count, unit, min_last_words(hasher))]
    memory = alloc_scratch(hasher.field, columns.size, stream)
    uploader = CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING)
    uploader.wait_event(new_event(stream))

    def queue(mark: Callable[[Any], None]) -> list[DeviceSlice]:
        def groups() -> Iterator[Evaluations]:
            for group in parts:
                mark(None)
                announce: Callable[[str], None] = (lambda stage: None) if group.start else mark
                lde.extend(group, announce)
                announce("leaves")
                yield lde.result[group]

        tree.hash_rows(groups(), count, 0, stream)
        return []

    def on_mark(stage: str | None) -> None:
        """Without a stage, the work on the next group follows."""
        if stage:
            start(stage)
        else:
            wait_event(stream, next(arrivals))

    counts = [group.stop * rows for group in parts]
    with memory_upload_in_steps(memory, columns, counts, uploader) as arrivals:
        lde = LdeInGroups(kind(DeviceMatrix(memory, rows)), lde_factor, stream)
        tree = Tree(hasher, rows * lde_factor, stream)
        key = commit_from_host, kind, count, rows, lde_factor, hasher, tuned
        inputs = memory, in_words(lde.result).slice(), tree.digests
        cached_on_device(key, Recording).run(queue, inputs, stream, on_mark)
    start("nodes")
    return Commitment._above(lde.result, lde.result.domain, tree, cap_size, stream)


def _groups(count: int, unit: int, min_last: int) -> Iterator[slice]:
    """Cut the columns into groups of a quarter of what is left, from one to three units.

    Queueing a group holds the GIL, so they must be few. But the device idles until the first has
    arrived, and the bus while the device works on the last.
    """
    first = 0
    while first < count:
        end = first + unit * min(-(-(count - first) // (4 * unit)), 3)
        end = end if end + min_last <= count else count
        yield slice(first, end)
        first = end
