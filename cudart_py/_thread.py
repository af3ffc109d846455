"""What the library remembers about each thread, and how many can run at once."""

import os
import threading
from typing import Any


class _ThreadState(threading.local):
    last_error = 0
    # The driver forbids CUDA calls from a host function.
    in_host_function = False
    # While either is set, a finalizer queues its release for a later call.
    collects_garbage = False
    runs_queued_releases = False
    # The Context of the innermost open dry run.
    dry_context: Any = None
    # The Recorder that hears of this thread's work.
    recorder: Any = None

    def __init__(self) -> None:
        # For each open `with context:`, whether it had to switch the thread's context.
        self.pushed: list[bool] = []


this_thread = _ThreadState()
# The dry contexts of all threads. Hot paths test this first, which is quicker than a thread-local.
dry_contexts: list[Any] = []


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
