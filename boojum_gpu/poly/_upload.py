"""Extends the columns of a host array while the rest of it is still being uploaded."""

from collections.abc import Callable, Generator, Iterator
from typing import Any

from boojum_gpu._device import tuning
from boojum_gpu.poly._domain import Domain
from boojum_gpu.poly._lde import Lde
from boojum_gpu.poly._polynomials import Coefficients, Evaluations, _of_lde
from boojum_gpu.poly._storage import stored_words
from cudart_py import (
    CudaEvent,
    CudaEventCreateFlags,
    CudaStream,
    CudaStreamCreateFlags,
    StreamLike,
    memory_upload_in_steps,
)
from cudart_py.checks import integer
from cudart_py.library import wait_event


def lde_from_host(
    kind: type[Evaluations] | type[Coefficients],
    values: Any,
    factor: int,
    stream: StreamLike = None,
    *,
    multiple: int = 1,
    on_stage: Callable[[str], object] = lambda name: None,
) -> Generator[tuple[slice, Evaluations], None, None]:
    """Do as ``kind(values).lde(factor)``, in groups of columns, beside the upload of later ones.

    It yields each group's columns once they are queued on ``stream``, with the whole LDE. All
    groups but the last have a ``multiple`` of so many columns. ``values`` is read until the
    generator ends or is closed. ``on_stage`` gets each stage's name before its first work.
    """
    if kind not in (Evaluations, Coefficients):
        raise TypeError(f"kind must be the class Evaluations or Coefficients, not {kind!r}")
    multiple = integer("multiple", multiple, 1)
    on_stage("upload")
    words, memory, view = stored_words(values, stream)
    given = kind(view)
    rows, count = given._matrix.rows, len(given)
    domain, column_words = Domain(rows).extended(factor), rows << given.is_extension
    whole = Lde(given._matrix, domain, stream)
    least = -(-tuning.current().upload_group_bytes // (8 * column_words))

    uploader = CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING)
    _follow(uploader, stream)  # where the memory was allocated
    with memory_upload_in_steps(memory, words, uploader) as steps:
        arrived = 0
        for first, end in _groups(count, least + -least % multiple):
            if arrived < end * column_words:
                arrived = next(step for step in steps if step >= end * column_words)
                _follow(stream, uploader)
            group, lde = given[first:end], whole.columns(first, end)
            coefficients, order = group._matrix, group.order
            if isinstance(group, Evaluations):
                if not first:
                    on_stage("interpolate")
                coefficients, order = lde.waiting, group._interpolate_into(lde.waiting, stream)
            if not first:
                on_stage("extend")
            order = lde.evaluate(coefficients, order)
            yield slice(first, end), _of_lde(given._view(whole.codeword), domain, order, rows)


def _groups(count: int, unit: int) -> Iterator[tuple[int, int]]:
    """Cut the columns into groups of a quarter of what is left, from one to three units.

    Queueing a group holds the GIL, which the upload needs, so they must be few. But the device
    idles until the first has arrived, and the bus while the device works on the last.
    """
    first = 0
    while first < count:
        end = min(first + unit * min(-(-(count - first) // (4 * unit)), 3), count)
        yield first, end
        first = end


def _follow(stream: StreamLike, leader: StreamLike) -> None:
    event = CudaEvent.create_with_flags(CudaEventCreateFlags.DISABLE_TIMING)
    event.record(leader)
    wait_event(stream, event)
