"""What the library remembers about each thread."""

import threading


class _ThreadState(threading.local):
    last_error = 0
    # The driver forbids CUDA calls from a host function.
    in_host_function = False
    # While either is set, a finalizer queues its release for a later call.
    collects_garbage = False
    runs_queued_releases = False


this_thread = _ThreadState()
