"""Progress bars, which only a terminal gets, and the times of a job's stages."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cudart_py import CudaEvent, device_synchronize, elapsed_time

READ, WRITE = "read", "write"  # the stages that need no device


def progress_bar(total: int | None, unit: str, **options: Any) -> Any:
    """Make a bar on stderr. Unless that is a terminal, it shows nothing."""
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, file=sys.stderr, disable=None, **options)


def print_beside_bars(text: str, file: Any) -> None:
    """Print a line at once, and draw any bar again below it."""
    from tqdm import tqdm

    with tqdm.external_write_mode(file):
        print(text, file=file, flush=True)


class Stages:
    """Adds up each stage's milliseconds, with the device's work and any compiling.

    With ``by_events``, the stages of a proof are timed without a wait for the device.
    """

    def __init__(self, by_events: bool = False) -> None:
        self.times_ms: dict[str, float] = {}
        self._current: tuple[str, float] | None = None
        self._queued = QueuedStages() if by_events else None

    def start(self, name: str) -> None:
        """End the stage that is under way, and start another."""
        if self._current and self._current[0] not in (READ, WRITE):
            device_synchronize()
        self.stop()
        self._current = name, time.perf_counter()

    def stop(self) -> None:
        """End the stage that is under way, without asking the device, which may have failed."""
        if self._current:
            (name, started), self._current = self._current, None
            self.add(name, 1000 * (time.perf_counter() - started))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the block's time out of the stage that is under way."""
        before = time.perf_counter()
        yield
        if self._current:
            self._current = self._current[0], self._current[1] + time.perf_counter() - before

    @contextmanager
    def queueing(self) -> Iterator[Callable[[str], None]]:
        """Give the block, which queues a proof, its ``on_stage``. ``collect`` must follow."""
        if self._queued is None:
            yield self.start
            return
        self.stop()
        yield self._queued.start
        self._queued.stop()

    def collect(self) -> None:
        """Wait for the stages that events time, and count them."""
        for name, milliseconds in self._queued.times_ms() if self._queued else ():
            self.add(name, milliseconds)

    def add(self, name: str, milliseconds: float) -> None:
        """Count time towards a stage."""
        self.times_ms[name] = self.times_ms.get(name, 0) + milliseconds


class QueuedStages:
    """Times stages by events on the default stream, so that the host need not wait for them."""

    def __init__(self) -> None:
        self._starts: list[tuple[str, CudaEvent]] = []

    def start(self, name: str) -> None:
        """Mark the end of what has been queued, and the start of another stage."""
        self._starts.append((name, event := CudaEvent.create()))
        event.record()

    def stop(self) -> None:
        """Mark the end of the last stage."""
        self.start("")

    def times_ms(self) -> list[tuple[str, float]]:
        """Wait for that end, and return each stage with its milliseconds."""
        self._starts[-1][1].synchronize()
        pairs = itertools.pairwise(self._starts)
        return [(name, elapsed_time(start, end)) for (name, start), (_, end) in pairs]


class _ShownStages(Stages):
    def __init__(self, bar: Any, say: Callable[[str], None]) -> None:
        super().__init__()
        self._bar, self._say = bar, say

    def start(self, name: str) -> None:
        super().start(name)
        self._bar.total = max(self._bar.total, self._bar.n + 1)
        self._bar.set_description_str(name)

    def add(self, name: str, milliseconds: float) -> None:
        super().add(name, milliseconds)
        self._bar.update()
        self._say(f"  {name:<30}{milliseconds:>10.1f} ms")


@contextmanager
def shown_stages(count: int, say: Callable[[str], None]) -> Iterator[Stages]:
    """Give the block stages that move a bar of about ``count`` steps, and ``say`` their times."""
    layout = "{percentage:3.0f}%|{bar:20}| {n_fmt}/{total_fmt} [{elapsed}] {desc}"
    with progress_bar(count, "stage", leave=False, bar_format=layout) as bar:
        yield _ShownStages(bar, say)
