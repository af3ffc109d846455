"""Python functions that take their turn in a stream."""

from __future__ import annotations

import atexit
import ctypes
import itertools
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

from cudart_py._core.context import Context, on_context_stop
from cudart_py._core.release import Lease
from cudart_py._core.streams import StreamState, streams_with_host_functions
from cudart_py._errors import CudaError
from cudart_py._mixins import Closing
from cudart_py._thread import this_thread
from cudart_py.checks import type_name
from cudart_py.stream import StreamLike, _resolve

# How long the exit waits for the streams to pass their cancelled functions.
_EXIT_WAIT_SECONDS = 5


class HostFn(Closing):
    """Wraps a function so that streams refer to it weakly, as in Rust.

    If it is collected, or its ``with`` block has ended, before its turn comes, it is skipped.
    """

    __slots__ = ("__weakref__", "_func")

    def __init__(self, func: Callable[[], object]) -> None:
        if not callable(func):
            raise TypeError(f"func must be callable, not {type_name(func)}")
        self._func: Callable[[], object] | None = func

    @classmethod
    def new(cls, func: Callable[[], object]) -> Self:
        return cls(func)

    def _check_open(self) -> None:
        if self._func is None:
            raise ValueError("this HostFn cannot be used, because its `with` block has ended")

    def _close(self) -> None:
        self._func = None


class _Pending(NamedTuple):
    find: Callable[[], HostFn | None]
    stream: StreamState
    runs_once: bool  # a graph's functions stay for the next replay


_pending: dict[int, _Pending] = {}
_tickets = itertools.count(1)


def _run(ticket: int) -> None:
    """Runs on a thread of the back end. ctypes sends an exception to sys.unraisablehook."""
    this_thread.in_host_function = True  # for good: this thread runs no other code of users
    pending = _pending.get(ticket)
    if pending and pending.runs_once:
        _pending.pop(ticket, None)
    host_fn = pending.find() if pending else None
    if func := host_fn and host_fn._func:
        func()


# One for the whole process, so the driver never holds the address of a callback that is gone.
_trampoline = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_run)


def launch_host_fn(stream: StreamLike, host_fn: HostFn | Callable[[], object]) -> None:
    """Run a function on another thread, after the stream's earlier work and before its later work.

    A bare callable is kept until it has run. The function may make no CUDA calls. If it raises,
    the exception goes to ``sys.unraisablehook`` and the stream goes on.
    """
    find: Callable[[], HostFn | None]
    if isinstance(host_fn, HostFn):
        host_fn._check_open()
        find = weakref.ref(host_fn)
    else:
        find = itertools.repeat(HostFn(host_fn)).__next__
    state, ticket = _resolve(stream), next(_tickets)
    with state.context as backend:
        _pending[ticket] = _Pending(find, state, runs_once=not state.capture)
        streams_with_host_functions.add(state)
        try:
            backend.launch_host_function(state.handle, _trampoline, ticket)
        except CudaError:
            _pending.pop(ticket, None)
            raise
    if state.capture:
        lease = Lease()
        weakref.finalize(lease, _pending.pop, ticket, None).atexit = False
        state.hold(lease)


def _cancel_functions_of(context: Context) -> None:
    for ticket, pending in _pending.copy().items():
        if pending.stream.context is context:
            _pending.pop(ticket, None)


on_context_stop.append(_cancel_functions_of)


@atexit.register
def _cancel_at_exit() -> None:
    """The driver must not call into an interpreter that is being torn down."""
    streams = list(streams_with_host_functions) if next(_tickets) > 1 else []
    _pending.clear()
    deadline = time.monotonic() + _EXIT_WAIT_SECONDS
    for stream in streams:
        with suppress(CudaError, ValueError):  # such a stream runs nothing more
            while not stream.query() and time.monotonic() < deadline:
                time.sleep(0.001)
