"""What the library remembers about each thread."""

import threading


class _ThreadState(threading.local):
    last_error = 0
    # The driver forbids CUDA calls from a host function.
    in_host_function = False
    # While either is set, a finalizer queues its release for a later call.
    collects_garbage = False
    runs_queued_releases = False

    def __init__(self) -> None:
        # For each open `with context:`, whether it had to switch the thread's context.
        self.pushed: list[bool] = []


this_thread = _ThreadState()
