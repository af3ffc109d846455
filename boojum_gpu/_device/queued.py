"""A result whose words the device has yet to compute, so that the host need not wait for each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar

from boojum_gpu._device.layouts import field_for
from boojum_gpu.fields import Words
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_copy_async

_Value = TypeVar("_Value")
_Other = TypeVar("_Other")


@dataclass(frozen=True, eq=False)
class Queued(Generic[_Value]):
    """``read`` makes the value from the words of all ``parts``, one after another.

    The parts hold one base field. ``read`` refers to no device memory, so it also serves a
    ``Recording``. ``faults`` has the places of words that must be 0, each with the message of its
    ``ValueError``.
    """

    parts: Sequence[DeviceSlice]
    read: Callable[[Words], _Value]
    faults: Sequence[tuple[int, str]] = ()

    @staticmethod
    def array(words: DeviceSlice, *shape: int) -> Queued[Words]:
        """Take a slice's words as an array of that shape. Any but a field's have 64 bits."""
        return Queued([words.transmute(field_for(words.dtype))], lambda found: found.reshape(shape))

    @staticmethod
    def all(items: Sequence[Queued[Any]]) -> Queued[list[Any]]:
        """Join several into one, whose value is the list of theirs."""
        ends = accumulate((item._length() for item in items), initial=0)
        placed = [*zip(items, (slice(*span) for span in pairwise(ends)), strict=True)]
        readers = [(item.read, span) for item, span in placed]
        return Queued(
            [part for item in items for part in item.parts],
            lambda words: [read(words[span]) for read, span in readers],
            [(span.start + at, message) for item, span in placed for at, message in item.faults],
        )

    def _length(self) -> int:
        return sum(map(len, self.parts))

    def then(self, function: Callable[[_Value], _Other]) -> Queued[_Other]:
        """Return one whose value is ``function`` of this one's."""
        read = self.read
        return Queued(self.parts, lambda words: function(read(words)), self.faults)

    def unless(self, flag: DeviceSlice, message: str) -> Queued[_Value]:
        """Return one that raises ``ValueError`` if the one word of ``flag`` is not 0."""
        read, length = self.read, self._length()
        faults = [*self.faults, (length, message)]
        return Queued([*self.parts, flag], lambda words: read(words[:length]), faults)

    def words(self, stream: StreamLike = None) -> DeviceSlice:
        """Return all parts in one slice, which may take a copy."""
        if len(self.parts) == 1:
            return self.parts[0]
        rest = whole = alloc_scratch(self.parts[0].dtype, self._length(), stream)
        for part in self.parts:
            target, rest = rest.split_at(len(part))  # type: ignore[assignment]
            memory_copy_async(target, part, stream)
        return whole

    def joined(self, stream: StreamLike = None) -> Queued[_Value]:
        """Return the same with one part."""
        return Queued([self.words(stream)], self.read, self.faults)

    def wait(self, stream: StreamLike = None) -> _Value:
        """Wait for the stream that it was queued on, and return the value."""
        self.check(words := self.words(stream).to_numpy(stream))
        return self.read(words)

    def check(self, words: Words) -> None:
        """Raise the first fault that these words show."""
        for place, message in self.faults:
            if words[place]:
                raise ValueError(message)
