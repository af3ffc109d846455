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
from boojum_gpu.commitment._merkle import Tree, in_words
from boojum_gpu.fields import BF, Words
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
    """Tell whether it is an array with more than one group."""
    return isinstance(columns, np.ndarray) and columns.nbytes > tuning.current().upload_group_bytes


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
    memory, uploader = (
        alloc_scratch(BF, columns.size, stream),
        CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING),
    )
    uploader.wait_event(new_event(stream))
    lde = LdeInGroups(kind(DeviceMatrix(memory, rows)), lde_factor, stream)
    tree = Tree(hasher, rows * lde_factor, stream)
    # A group must be whole blocks of the sponge. The smaller it is, the less is left at the end.
    multiple = hasher.block_words if hasher.element is BF else tuned.lde_group_words
    unit = -(-tuned.upload_group_bytes // (8 * rows * multiple)) * multiple

    def queue(mark: Callable[[Any], None]) -> list[DeviceSlice]:
        def groups() -> Iterator[Evaluations]:
            for group in _groups(count, unit):
                mark(group.stop * rows)
                announce: Callable[[str], None] = (lambda stage: None) if group.start else mark
                lde.extend(group, announce)
                announce("leaves")
                yield lde.result[group]

        tree.hash_rows(groups(), count, 0, stream)
        return []

    with memory_upload_in_steps(memory, columns, uploader) as steps:
        arrived = 0

        def on_mark(label: str | int) -> None:
            """The label is a stage, or the number of words that the next work reads."""
            nonlocal arrived
            if isinstance(label, str):
                start(label)
            elif arrived < label:
                arrived = next(step for step in steps if step >= label)
                wait_event(stream, new_event(uploader))

        key = commit_from_host, kind, count, rows, lde_factor, hasher, tuned
        inputs = memory, in_words(lde.result).slice(), tree.digests
        cached_on_device(key, Recording).run(queue, inputs, stream, on_mark)
    start("nodes")
    return Commitment._above(lde.result, lde.result.domain, tree, cap_size, stream)


def _groups(count: int, unit: int) -> Iterator[slice]:
    """Cut the columns into groups of a quarter of what is left, from one to three units.

    Queueing a group holds the GIL, so they must be few. But the device idles until the first has
    arrived, and the bus while the device works on the last.
    """
    first = 0
    while first < count:
        end = min(first + unit * min(-(-(count - first) // (4 * unit)), 3), count)
        yield slice(first, end)
        first = end
