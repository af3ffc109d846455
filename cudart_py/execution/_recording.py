"""Runs a function's Python once, and from then on repeats only what it queued::

    recording = Recording()

    def fourth_powers(values, stream):
        def queue(mark):
            result = alloc_scratch(BF, len(values), stream)
            sqr(values, result, stream)
            sqr_in_place(result, stream)
            return [result]

        return recording.run(queue, [values], stream)[0]

Unlike a graph, it takes other buffers each time, and allocates and frees just as the function did.
So it holds no memory between runs, and needs no more during one.
"""

from __future__ import annotations

import struct
import threading
import weakref
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

from cudart_py._core.context import current_context
from cudart_py._core.elements import Element, u8
from cudart_py._core.owners import Memory, MemoryRange
from cudart_py._core.recorder import Recorder, listening
from cudart_py._core.streams import StreamState
from cudart_py._thread import this_thread
from cudart_py.checks import instance
from cudart_py.execution._kernel import KernelFunction
from cudart_py.execution._params import ArgumentBlock, PointerType, Touched, param_size
from cudart_py.memory_pools import DevicePoolAllocation
from cudart_py.slice import DeviceSlice, _make
from cudart_py.stream import StreamLike, _require_context, _resolve

_Mark: TypeAlias = Callable[[Any], object]
_write_pointer = struct.Struct("<Q").pack_into


class _Run(NamedTuple):
    """One replay. A slot holds an input or an allocation, until that is freed."""

    slots: dict[int, DeviceSlice]
    stream: StreamLike
    state: StreamState
    on_mark: _Mark


_Step: TypeAlias = Callable[[_Run], object]


class _Part(NamedTuple):
    """A slice by its place in a slot."""

    slot: int
    offset: int
    dtype: Element
    length: int

    def of(self, run: _Run) -> DeviceSlice:
        whole = run.slots[self.slot]
        return _make(DeviceSlice, whole._memory, whole._address + self.offset, *self[2:])


def _in_run(value: Any, run: _Run) -> Any:
    return value.of(run) if isinstance(value, _Part) else value


class Recording:
    """What one function queues on a stream: its pool allocations, launches, copies and fills.

    Nothing else is repeated. So all that differs between runs must lie in the inputs: a number that
    it passes is the same in every run, and an array that it uploads is read again. It cannot wait
    for its stream, hand its memory to another, or pass that to a kernel inside a struct or as a
    bare address.
    """

    def __init__(self) -> None:
        self._tape: _Tape | None = None

    def run(
        self,
        function: Callable[[Any], Sequence[DeviceSlice]],
        inputs: Sequence[DeviceSlice],
        stream: StreamLike = None,
        on_mark: _Mark = lambda label: None,
    ) -> list[DeviceSlice]:
        """Do as ``function(on_mark)``, which works on ``inputs`` and returns a list of slices.

        Only the first run calls it. Later ones take inputs of the same types and lengths, and any
        stream. They call ``on_mark``, which may do anything, at the same places with the same
        labels. Inside a graph's capture or another recording, it is simply called.
        """
        state = _require_context(_resolve(stream), current_context(), "the current one")
        for given in inputs:
            instance("each of inputs", given, DeviceSlice)._check_open()
        if this_thread.recorder or state.capture:
            return [*function(on_mark)]
        if self._tape:
            return self._tape.replay(inputs, stream, state, on_mark)
        tape = _Tape(inputs, state)

        def mark(label: Any) -> None:
            tape.add(lambda run: run.on_mark(label))
            with listening(None):
                on_mark(label)

        with listening(tape):
            results = [*function(mark)]
        tape.finish(results)
        self._tape = tape
        return results


def _describe(inputs: Sequence[DeviceSlice]) -> list[str]:
    return [f"{len(given)} {given.dtype.name}" for given in inputs]


class _Tape(Recorder):
    def __init__(self, inputs: Sequence[DeviceSlice], stream: StreamState) -> None:
        self._stream, self._shapes = stream, _describe(inputs)
        self._steps: list[_Step] = []
        self._results: list[Any] = []
        self._others: set[Memory] = set()  # all that is used and in no slot
        self._written: set[int] = set()
        self._slots = len(inputs)
        self._watchers: list[weakref.finalize[..., Any]] = []
        # Each slot's number, and the addresses that it lies between.
        self._places = weakref.WeakKeyDictionary[Memory, tuple[int, int, int]]()
        for slot, given in enumerate(inputs):
            if given._memory in self._places:
                raise ValueError("two inputs lie in one allocation; each needs its own")
            self._place(given, slot)

    def _place(self, whole: DeviceSlice, slot: int) -> None:
        self._places[whole._memory] = slot, whole._address, whole._address + whole.nbytes

    def _find(self, used: MemoryRange, stream: StreamState, writes: bool) -> tuple[int, int] | None:
        """Return the slot and the offset there, or keep the memory alive if it is in none."""
        slot, start, end = self._places.get(used._memory, (0, 1, 0))
        if not start <= used._address <= end:
            self._others.update([used._memory] * (stream is self._stream))
            return None
        if stream is not self._stream:
            raise ValueError("a recording's memory can be used only on its own stream")
        self._written.update([slot] * writes)
        return slot, used._address - start

    def _movable(self, value: Any, stream: StreamState, writes: bool = False) -> Any:
        place = self._find(value, stream, writes) if isinstance(value, DeviceSlice) else None
        return _Part(*place, value.dtype, len(value)) if place else value

    def add(self, step: _Step) -> None:
        self._steps.append(step)

    def allocated(self, allocation: Any, pool: Any, stream: Any) -> None:
        if stream is not self._stream or not (nbytes := allocation.nbytes):
            return
        slot, self._slots = self._slots, self._slots + 1

        def allocate(run: _Run) -> None:
            run.slots[slot] = (
                DevicePoolAllocation.alloc_from_pool_async(u8, nbytes, pool, run.stream)
                if pool
                else DevicePoolAllocation.alloc_async(u8, nbytes, run.stream)
            )

        self._place(allocation, slot)
        self.add(allocate)
        lease = allocation._memory.lease
        self._watchers.append(weakref.finalize(lease, self.add, lambda run: run.slots.pop(slot)))

    def launching(self, kernel: Any, stream: Any, config: Any, args: Any) -> None:
        assert isinstance(kernel, KernelFunction)
        context, (geometry, shared, attributes) = stream.context, config
        starts = accumulate(map(param_size, kernel.param_types), initial=0)
        pointers, accesses = [], []
        for index, (param, arg, start) in enumerate(
            zip(kernel.param_types, args, starts, strict=False)
        ):
            touched: Touched = []
            kernel._convert(index, arg, context, touched)
            if isinstance(param, PointerType) and arg is not None and not touched:
                raise ValueError(f"a recording cannot follow an address, as {kernel.name} gets")
            for used, writes in touched:
                place = self._find(used, stream, writes)
                if place and not isinstance(param, PointerType):
                    raise ValueError(f"a recording cannot follow a struct, as {kernel.name} gets")
                pointers += [(start, *place)] if place else []
                if context.backend.wants_accesses and (a := used._access(writes)).width and a.runs:
                    accesses.append((a, place))
        if stream is not self._stream:
            return
        block, lock = ArgumentBlock(kernel.param_types), threading.Lock()
        kernel._pack_any(args, context, block)
        function, buffer, backend = kernel._load(context).function, block.buffer, context.backend

        def launch(run: _Run) -> None:
            slots, native = run.slots, run.state.native
            moved = [
                a._replace(address=slots[at[0]]._address + at[1]) if at else a for a, at in accesses
            ]
            with lock:  # the driver reads the block without the GIL
                for start, slot, offset in pointers:
                    _write_pointer(buffer, start, slots[slot]._address + offset)
                backend.launch(function, geometry, shared, native, block.address, attributes, moved)

        launch.__dict__["kernel"] = kernel  # which keeps its module loaded
        self.add(launch)

    def calling(self, function: Callable[..., None], arguments: dict[str, Any]) -> None:
        stream = _resolve(arguments.pop("stream", None))
        kept = {name: self._movable(x, stream, name == "dst") for name, x in arguments.items()}
        if stream is self._stream:
            if not isinstance(arguments["dst"], DeviceSlice):
                raise ValueError("a recording cannot write to the host: return the slice")
            self.add(
                lambda run: function(
                    **{name: _in_run(x, run) for name, x in kept.items()}, stream=run.stream
                )
            )

    def waiting_for(self, stream: Any) -> None:
        if stream is self._stream:
            raise ValueError("a recording cannot wait for its stream: return the slice")

    def finish(self, results: Sequence[DeviceSlice]) -> None:
        """What the function still holds is freed at the end of a replay, unless it is a result."""
        for watcher in self._watchers:
            watcher.detach()
        self._watchers = []
        checked = (instance("each result", result, DeviceSlice) for result in results)
        self._results = [self._movable(result, self._stream) for result in checked]

    def replay(
        self, inputs: Sequence[DeviceSlice], stream: StreamLike, state: StreamState, on_mark: _Mark
    ) -> list[DeviceSlice]:
        context = self._stream.context
        _require_context(state, context, "the recording's")
        if (shapes := _describe(inputs)) != self._shapes:
            raise ValueError(f"the inputs are {shapes}; they must be {self._shapes}, as at first")
        for slot, given in enumerate(inputs):
            if slot in self._written:
                given._memory.check_writable(f"input {slot}")
            if given._memory.context not in (None, context):
                raise ValueError(f"input {slot} is on another device than the recording")
        used = [*self._others, *(given._memory for given in inputs)]
        for memory in used:
            memory.check_open()
        run = _Run(dict(enumerate(inputs)), stream, state, on_mark)
        state.note(used)  # since on_mark may free some
        try:
            for step in self._steps:
                step(run)
            return [_in_run(result, run) for result in self._results]
        finally:
            state.note([*used, *(whole._memory for whole in run.slots.values())])
            run.slots.clear()
