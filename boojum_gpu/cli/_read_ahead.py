"""Reads and hashes the files of a batch's next jobs, in threads that seldom need the GIL."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from boojum_gpu.cli._inputs import input_size, read_into, sha256
from boojum_gpu.cli._job import Content
from cudart_py.library import usable_cores

# One core reads and hashes one of Era's witnesses in the time of up to eight proofs.
_MAX_FILES, _MAX_BYTES = 10, 8 * 2**30
_BEING_PROVED = 2  # These are read whatever their size.
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def files_at_once() -> int:
    """Return how many files are worth reading and hashing at the same time."""
    return min(_MAX_FILES, _BEING_PROVED + usable_cores())


def _budget() -> int:
    """Return the bytes for all buffers: a quarter of the machine's or the container's, at most."""
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            sizes.append(int(Path(limit).read_bytes()))
    return min(_MAX_BYTES, min(sizes) // 4)


class _Slot:
    """A buffer for one file after another, and the one thread that fills and hashes it.

    A file is read and not mapped. So the bytes that are proved are those that are hashed, whatever
    happens to the file.
    """

    data: Future[memoryview]
    sha256: Future[str]

    def __init__(self) -> None:
        self.capacity, self.thread = 0, ThreadPoolExecutor(1, "read")
        self._buffer = np.empty(0, np.uint8)

    def capacity_for(self, size: int) -> int:
        """A new buffer has some room to spare, as one circuit's witnesses differ a little."""
        return self.capacity if size <= self.capacity else size + size // 32

    def start(self, path: Path, size: int) -> None:
        self.capacity = self.capacity_for(size)
        data = self.data = self.thread.submit(self._read, path, size, self.capacity)
        self.sha256 = self.thread.submit(lambda: sha256(data.result()))

    def _read(self, path: Path, size: int, capacity: int) -> memoryview:
        if len(self._buffer) < capacity:
            self._buffer = np.empty(capacity, np.uint8)
        view = self._buffer[:size].data
        read_into(path, view)
        return view.toreadonly()


class ReadAhead:
    """Provides the content of these files, in their order. Close it after use."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._waiting = deque(paths)
        self._started: deque[_Slot | ValueError] = deque()
        self._slots: list[_Slot] = []
        self._idle: list[_Slot] = []
        self._max_slots, self._budget = files_at_once(), _budget()

    @contextmanager
    def take(self) -> Iterator[Content]:
        """Lend the next file's content to the block, or raise a ``ValueError`` that names it.

        At most two such blocks may be open.
        """
        self._start_more()
        if isinstance(slot := self._started.popleft(), ValueError):
            raise slot
        try:
            yield Content(slot.data.result(), slot.sha256)
        finally:
            slot.sha256.cancel()
            self._idle.append(slot)
            self._start_more()

    def _start_more(self) -> None:
        while self._waiting and (self._idle or len(self._slots) < self._max_slots):
            try:
                size = input_size(self._waiting[0])
            except ValueError as error:
                self._started.append(error)
            else:
                if not (slot := self._slot_for(size)):
                    return
                slot.start(self._waiting[0], size)
                self._started.append(slot)
            self._waiting.popleft()

    def _slot_for(self, size: int) -> _Slot | None:
        if not self._idle:
            self._slots.append(_Slot())
            self._idle.append(self._slots[-1])
        slot, in_use = self._idle[-1], len(self._slots) - len(self._idle)
        total = sum(other.capacity for other in self._slots if other is not slot)
        if in_use >= _BEING_PROVED and total + slot.capacity_for(size) > self._budget:
            return None
        return self._idle.pop()

    def close(self) -> None:
        """Start nothing more, and wait for the threads."""
        self._waiting.clear()
        for wait in False, True:
            for slot in self._slots:
                slot.thread.shutdown(wait, cancel_futures=True)
