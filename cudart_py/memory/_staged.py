"""Sends pageable memory through pinned buffers, which several threads fill.

Each thread queues its own copies. Handing the GIL from thread to thread is what limits the rate, so
it calls the back end directly, and as seldom as it can.
"""

from __future__ import annotations

import ctypes
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from time import perf_counter
from typing import NamedTuple

from cudart_py._core.elements import u8
from cudart_py._core.streams import EventState, StreamState
from cudart_py._errors import CudaError, cuda_error
from cudart_py._pinned import HostAllocation
from cudart_py._thread import usable_cores
from cudart_py.event import CudaEventCreateFlags
from cudart_py.sys import CudaMemoryCopyKind

# One core copies about a seventh of what PCIe 5 carries.
_MAX_LANES = 10
# Each piece takes turns at the GIL, and each thread one to wake up. Pieces of 4 MiB leave little
# of the GIL for launches, and larger ones than 8 MiB fall out of the CPU's cache.
MIN_PIECE, _PIECE, _MIN_PIECES = 2**20, 6 * 2**20, 8
# A piece takes this long if another thread has the GIL. Then it pays to ask for that less often,
# and the next piece fills its lane.
_SLOW_SECONDS, _LANE_BYTES = 6e-3, 2 * _PIECE


class Route(NamedTuple):
    dst: int
    src: int
    nbytes: int
    stream: StreamState
    # Gets the leading bytes that are queued, in any thread, and tells if the caller should go on.
    on_queued: Callable[[int], bool] | None


def stage(route: Route, first: int) -> Iterator[None]:
    """Queue the bytes from ``first`` on, and yield as ``on_queued`` asks and at both ends.

    With ``on_queued`` this thread stages nothing, so that it is free the moment a step is reached.
    The stream's context is current. However this ends, no thread goes on with the route.
    """
    most, nbytes = min(_MAX_LANES, usable_cores()), route.nbytes - first
    piece = min(max(-(-nbytes // (_MIN_PIECES << 12)) << 12, MIN_PIECE), _PIECE)
    idle = route.stream.context.caches.setdefault(stage, deque())
    lanes = _take_lanes(idle, min(most, -(-nbytes // piece)), route.stream)
    upload, helpers = _Upload(route, first, piece), lanes if route.on_queued else lanes[1:]
    try:
        if sum(lane.help_with(upload) for lane in helpers) and route.on_queued:
            yield
            while upload.goes_on.get():
                yield
        else:
            upload.feed(lanes[0])
    finally:
        upload.finish(helpers)
    if isinstance(upload.error, CudaError):
        raise cuda_error(*upload.error.args)  # which makes it this thread's last error
    if upload.error:
        raise upload.error
    idle.extend(lanes)  # not after an error, which may have left a copy without its event
    yield


def _take_lanes(idle: deque[_Lane], count: int, stream: StreamState) -> list[_Lane]:
    """Take lanes that no other stream holds up, or make them, unless many are held up already."""
    taken: list[_Lane] = []
    held_up: list[_Lane] = []
    while len(taken) < count:
        try:
            lane = idle.pop()
        except IndexError:
            taken.append(held_up.pop() if len(held_up) > _MAX_LANES else _Lane(stream))
        else:
            (taken if lane.is_ready_for(stream) else held_up).append(lane)
    idle.extendleft(held_up)
    for lane in taken:
        lane.stream_handle = stream.handle
    return taken


class _Lane:
    """Pinned memory for two pieces, an event after the copy of each, and a thread to fill them."""

    def __init__(self, stream: StreamState) -> None:
        self._backend, self._context_handle = stream.context.backend, stream.context.handle
        self._memory = HostAllocation.alloc(u8, _LANE_BYTES)
        self.address, self.stream_handle = self._memory.as_ptr(), stream.handle
        untimed = int(CudaEventCreateFlags.DISABLE_TIMING)
        self.sent = EventState(stream.context, untimed), EventState(stream.context, untimed)
        self.at_work = threading.Lock()
        self._jobs: SimpleQueue[Callable[[], None] | None] | None = None

    def is_ready_for(self, stream: StreamState) -> bool:
        passed = (self._backend.event_has_passed(event.handle) for event in self.sent)
        return self.stream_handle == stream.handle or all(passed)

    def help_with(self, upload: _Upload) -> bool:
        """Let the lane's thread join in, if it can start. It then lives as long as the lane."""
        if self._jobs is None:
            jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
            weakref.finalize(self, jobs.put, None)
            try:
                threading.Thread(target=_serve, args=[jobs], name="upload", daemon=True).start()
            except RuntimeError:  # as when Python has begun to exit: the other lanes do its share
                return False
            jobs.put(self._bind)
            self._jobs = jobs
        self._jobs.put(lambda: upload.feed_as_helper(self))
        return True

    def _bind(self) -> None:
        with suppress(CudaError):  # the first piece meets that error too, and reports it
            self._backend.set_context(self._context_handle)


def _serve(jobs: SimpleQueue[Callable[[], None] | None]) -> None:
    while job := jobs.get():
        job()
        del job  # or it would keep the lane alive


class _Upload:
    """Hands out the pieces of one route in their order."""

    def __init__(self, route: Route, first: int, piece: int) -> None:
        self._route, self._next, self._piece = route, first, piece
        self._is_stopped = False
        self._unsent: set[int] = set()  # where the pieces start that are taken and not queued
        self._lock = threading.Lock()
        self.error: BaseException | None = None
        self.goes_on: SimpleQueue[bool] = SimpleQueue()  # True at each step, and False at the end

    def _take(self, is_slow: bool) -> tuple[int, int]:
        """Return the next piece's start and size, which is 0 at the end."""
        with self._lock:
            start = self._next
            size = _LANE_BYTES if is_slow else self._piece
            if size := 0 if self._is_stopped else min(size, self._route.nbytes - start):
                self._unsent.add(start)
                self._next += size
        return start, size

    def feed(self, lane: _Lane) -> None:
        """Send pieces through the lane while there are any."""
        dst, src, nbytes, stream, on_queued = self._route
        backend, half, is_slow, was_long = stream.context.backend, 0, False, False
        while True:
            start, size = self._take(is_slow)
            if not size:
                return
            # A long piece starts in the first half and covers the second. So after one, and in a
            # new upload, the first half comes next: its event then guards both.
            if (is_long := size > _PIECE) and not was_long:
                backend.event_synchronize(lane.sent[1].handle)
                half = 0
            sent, buffer = lane.sent[half].handle, lane.address + half * _PIECE
            backend.event_synchronize(sent)
            before = perf_counter()
            ctypes.memmove(buffer, src + start, size)
            is_slow = perf_counter() - before > _SLOW_SECONDS
            backend.copy(dst + start, buffer, size, CudaMemoryCopyKind.HostToDevice, stream.handle)
            backend.event_record(sent, stream.handle, 0)
            half, was_long = 0 if is_long else 1 - half, is_long
            with self._lock:
                self._unsent.remove(start)
                queued = min(self._unsent, default=self._next)
                if on_queued and (on_queued(queued) or queued == nbytes):
                    self.goes_on.put(queued < nbytes)

    def feed_as_helper(self, lane: _Lane) -> None:
        with lane.at_work:
            try:
                self.feed(lane)
            except BaseException as error:
                self.error, self._is_stopped = self.error or error, True
                self.goes_on.put(False)

    def finish(self, helpers: list[_Lane]) -> None:
        """Wait for the pieces that are taken, even through interrupts. A late helper gets none."""
        interrupt = None
        while True:
            try:
                self._is_stopped = True
                for lane in helpers:
                    with lane.at_work:
                        pass
                break
            except BaseException as error:
                interrupt = error
        if interrupt:
            raise interrupt
