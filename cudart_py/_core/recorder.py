"""How allocations, launches and copies tell an open recording about themselves."""

from __future__ import annotations

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec

from cudart_py._thread import this_thread

_Params = ParamSpec("_Params")


class Recorder(ABC):
    """It hears of all that its own thread queues, on any stream."""

    @abstractmethod
    def allocated(self, allocation: Any, pool: Any, stream: Any) -> None: ...
    @abstractmethod
    def launching(self, kernel: Any, stream: Any, config: Any, args: Any) -> None: ...
    @abstractmethod
    def calling(self, function: Callable[..., None], arguments: dict[str, Any]) -> None: ...
    @abstractmethod
    def waiting_for(self, stream: Any) -> None: ...


# Those of all threads. Hot paths test this first, which is quicker than a thread-local.
open_recorders: list[Recorder] = []


@contextmanager
def listening(recorder: Recorder | None) -> Iterator[None]:
    """Make it this thread's recorder for a block. With None, nothing is recorded meanwhile."""
    outer, this_thread.recorder = this_thread.recorder, recorder
    if recorder:
        open_recorders.append(recorder)
    try:
        yield
    finally:
        this_thread.recorder = outer
        if recorder:
            open_recorders.remove(recorder)


def recorded_whole(function: Callable[_Params, None]) -> Callable[_Params, None]:
    """Let a replay call this function again, which has the parameters ``dst`` and ``stream``."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: _Params.args, **kwargs: _Params.kwargs) -> None:
        if not (open_recorders and (recorder := this_thread.recorder)):
            return function(*args, **kwargs)
        recorder.calling(function, signature.bind(*args, **kwargs).arguments)
        with listening(None):
            return function(*args, **kwargs)

    return call
