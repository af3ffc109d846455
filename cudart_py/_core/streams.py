"""What the library knows about a stream: who has used it, what it holds, whether it captures."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterable
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from cudart_py._core.context import Context, context_with_handle, current_context, on_context_stop
from cudart_py._core.deferred import open_captures
from cudart_py._core.release import Resource
from cudart_py._errors import CudaErrorCode, cuda_error
from cudart_py._thread import this_thread
from cudart_py.checks import integer, type_name

_Code = CudaErrorCode
NON_BLOCKING = 1
_DISABLE_TIMING = 2
_LEGACY_HANDLES, PER_THREAD_HANDLE = (0, 1), 2


class StreamState(Resource):
    """The library's record of a stream, which outlives its ``CudaStream`` while memory needs it.

    Work is numbered in epochs. A synchronization starts a new epoch before it waits, and a use is
    noted after it is queued. So a note of an epoch that is ``done`` is surely of finished work,
    whatever other threads do meanwhile.
    """

    __slots__ = (
        "blocking",
        "capture",
        "done",
        "epoch",
        "foreign",
        "handle",
        "held",
        "is_orphan",
        "native",
    )
    context: Context

    def __init__(self, context: Context, handle: int, blocking: bool) -> None:
        super().__init__("stream", context)
        self.handle, self.blocking = handle, blocking
        self.native = context.backend.native_stream(handle)
        self.epoch, self.done = 1, 0
        self.capture: Capture | None = None
        self.held: deque[tuple[EventState, object]] = deque()
        self.foreign: object = None  # the other library's object, which owns the handle
        self.is_orphan = False  # no CudaStream stands for it, so no user will synchronize it

    @classmethod
    def create(cls, context: Context, flags: int) -> StreamState:
        with context as backend:
            handle = backend.stream_create(flags)
        state = _by_handle[handle] = cls(context, handle, blocking=not flags & NON_BLOCKING)
        state.release_with(lambda: backend.stream_destroy(handle))
        return state

    def refuse_if_capturing(self, what: str) -> None:
        if self.capture:
            raise capture_error(what)

    def synchronize(self) -> None:
        self._wait_or_ask(wait=True)

    def query(self) -> bool:
        return self._wait_or_ask(wait=False)

    def _wait_or_ask(self, wait: bool) -> bool:
        self.refuse_if_capturing("waiting for a capturing stream, or querying it,")
        if this_thread.recorder:
            this_thread.recorder.waiting_for(self)
        if open_captures and not self.handle:
            default_stream(self.context)
        epoch = self.epoch
        self.epoch = epoch + 1
        with self.context as backend:
            if wait:
                backend.stream_synchronize(self.handle)
            elif not backend.stream_query(self.handle):
                return False
        self.done = max(self.done, epoch)
        drop_finished_holds()
        return True

    def wait_for(self, others: Iterable[StreamState]) -> None:
        """Order this stream after the work that ``others`` have now. The host does not wait."""
        for other in others:
            if other is not self:
                other.refuse_if_capturing("waiting for earlier work of a capturing stream")
                event = EventState.recorded_on(other)
                with self.context as backend:
                    backend.stream_wait_event(self.handle, event.handle, 0)

    def note(self, resources: Iterable[Tracked]) -> None:
        """Record that the work just queued uses these resources. Every launch calls this."""
        if self.capture:
            self.capture.keep(resources)
            return
        for resource in resources:
            uses = resource.uses
            uses[self] = self.epoch
            if len(uses) > resource.prune_at:
                resource.prune()

    def hold(self, thing: object) -> None:
        """Keep ``thing`` alive until the stream has passed the work that it has now."""
        if self.capture:
            self.capture.held.append(thing)
        elif not self.context.is_dry:
            self.held.append((EventState.recorded_on(self), thing))
            _holding.add(self)


class EventState(Resource):
    """The library's record of an event."""

    __slots__ = ("capture", "handle")
    context: Context

    def __init__(self, context: Context, flags: int) -> None:
        super().__init__("event", context)
        with context as backend:
            self.handle = handle = backend.event_create(flags)
        self.release_with(lambda: backend.event_destroy(handle))
        self.capture: Capture | None = None  # that of its latest record

    @classmethod
    def recorded_on(cls, stream: StreamState) -> EventState:
        event = cls(stream.context, _DISABLE_TIMING)
        with stream.context as backend:
            backend.event_record(event.handle, stream.handle, 0)
        return event


class CudaEventBase:
    """The part of ``CudaEvent`` that streams and launch attributes need, which it builds on."""

    __slots__ = ("__weakref__", "_state")
    _state: EventState


def event_state(event: object) -> EventState:
    """Return the state behind an ``event`` argument, which must be an open ``CudaEvent``."""
    if not isinstance(event, CudaEventBase):
        raise TypeError(f"event must be a CudaEvent, not {type_name(event)}")
    event._state.check_open()
    return event._state


# For each stream that was handed a resource, the epoch of the latest such work.
Uses = dict[StreamState, int]


def pending_streams(uses: Uses) -> list[StreamState]:
    """Return the streams whose noted work may not have finished."""
    notes = uses.copy().items()
    return [stream for stream, epoch in notes if epoch > stream.done and not stream.context.loss]


def hold_while_in_use(uses: Uses, thing: object) -> None:
    """Keep ``thing`` alive until all of the noted work has finished."""
    for stream in pending_streams(uses):
        stream.hold(thing)


class Tracked(Resource):
    """A resource that remembers the streams it was handed to, so that its release can follow."""

    __slots__ = ("prune_at", "uses")
    _FEW_STREAMS = 4

    def __init__(self, what: str, context: Context | None) -> None:
        super().__init__(what, context)
        self.uses: Uses = {}
        self.prune_at = self._FEW_STREAMS

    def prune(self) -> None:
        """Forget finished work, or a long-lived buffer would keep every stream it met alive."""
        uses = self.uses
        for stream in pending_streams(uses):
            if stream.is_orphan and not open_captures and not stream.context.fault:
                with stream.context as backend:
                    is_capturing = backend.is_capturing(stream.handle)  # for another library
                if not is_capturing:
                    stream.query()
        for stream in uses.copy():
            # No call between the test and the deletion, so no other thread can note in between.
            if stream in uses and (uses[stream] <= stream.done or stream.context.loss):
                del uses[stream]
        self.prune_at = max(self._FEW_STREAMS, 2 * len(uses))


class Capture:
    """A graph being recorded: its streams, and all that it must keep alive."""

    def __init__(self, origin: StreamState) -> None:
        self.context = origin.context
        self.thread = threading.get_ident()
        self.streams: list[StreamState] = []
        self.resources: dict[Tracked, object] = {}  # each with its lease
        self.held: list[object] = []
        self.join(origin)

    def join(self, stream: StreamState) -> None:
        stream.capture = self
        self.streams.append(stream)

    def keep(self, resources: Iterable[Tracked]) -> None:
        self.resources.update((resource, resource.lease) for resource in resources)

    def end(self) -> tuple[dict[Tracked, object], list[object]]:
        """Hand over what was kept. Events still refer to the capture, and must not keep that."""
        for stream in self.streams:
            stream.capture = None
        kept = self.resources, self.held
        self.streams, self.resources, self.held = [], {}, []
        return kept


def capture_error(what: str) -> Exception:
    message = f"{what} cannot be part of a graph: do it before or after the capture"
    return cuda_error(_Code.ErrorStreamCaptureUnsupported, message)


def refuse_during_capture(what: str) -> None:
    """Refuse a waiting call in a capturing thread, since it would not see the captured work."""
    is_capturing = any(capture.thread == threading.get_ident() for capture in tuple(open_captures))
    if is_capturing and not this_thread.dry_context:
        raise capture_error(f"{what}, which waits,")


_by_handle: WeakValueDictionary[int, StreamState] = WeakValueDictionary()


def default_stream(context: Context) -> StreamState:
    """Return the context's legacy stream, unless that would have to wait for a capture."""
    for capture in tuple(open_captures) if open_captures else ():
        if capture.context is context and any(stream.blocking for stream in capture.streams):
            raise cuda_error(
                _Code.ErrorStreamCaptureImplicit,
                "the default stream would wait for a stream that is capturing: pass that stream",
            )
    if context.default_stream is None:
        state = StreamState(context, 0, blocking=True)
        context.default_stream = context.state.setdefault(default_stream, state)
    return context.default_stream  # type: ignore[no-any-return]


def foreign_stream(handle: int, owner: object = None) -> StreamState:
    """Return the state for a handle that another library gave us."""
    if handle in _LEGACY_HANDLES:
        return default_stream(current_context())
    if handle == PER_THREAD_HANDLE:
        raise ValueError("the per-thread default stream is not supported: create a stream")
    state = _by_handle.get(handle)
    if state is None or state.context.loss:
        backend = current_context().backend
        context = context_with_handle(backend.stream_context(handle))
        state = StreamState(context, handle, not backend.stream_flags(handle) & NON_BLOCKING)
        state.foreign, state.is_orphan = owner, True
        if owner is not None:  # otherwise nothing keeps the handle from being reused
            _by_handle[handle] = state
    state.context.require_same_run("stream")
    return state


def offered_stream(stream: Any) -> StreamState:
    """Return the state for an object with ``__cuda_stream__``."""
    offer = getattr(stream, "__cuda_stream__", None)
    if offer is None:
        raise TypeError(
            "stream must be a CudaStream, None or an object with __cuda_stream__,"
            f" not {type_name(stream)}"
        )
    version, handle = offer()
    if version != 0:
        raise ValueError(f"stream offers version {version} of __cuda_stream__; only 0 is known")
    return foreign_stream(integer("the stream's handle", handle), stream)


# The streams that may still call into Python, which the process has to wait for when it exits.
streams_with_host_functions: WeakSet[StreamState] = WeakSet()

_holding: set[StreamState] = set()
_sweep_lock = threading.Lock()


def drop_finished_holds() -> None:
    """Let go of the objects that streams were holding for work that has finished."""
    if not _holding or this_thread.dry_context or not _sweep_lock.acquire(blocking=False):
        return
    finished = []  # dropped only after the lock, since that may run finalizers
    try:
        for stream in _holding.copy():
            # As hold() appends first and adds second, no entry is left out of the set.
            _holding.discard(stream)
            try:
                while stream.held and _has_passed(stream.held[0][0]):
                    finished.append(stream.held.popleft())
            finally:
                if stream.held:
                    _holding.add(stream)
    finally:
        _sweep_lock.release()


def _has_passed(event: EventState) -> bool:
    if event.context.loss or event.context.fault:
        return True
    with event.context as backend:
        return backend.event_has_passed(event.handle)


def _drop_holds_of(context: Context) -> None:
    for stream in _holding.copy():
        if stream.context is context:
            _holding.discard(stream)
            stream.held = deque()


on_context_stop.append(_drop_holds_of)
