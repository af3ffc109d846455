"""A result whose words the device has yet to compute, so that the host need not wait for each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar

from boojum_gpu.fields import BF, Words
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_copy_async

_Value = TypeVar("_Value")
_Other = TypeVar("_Other")


@dataclass(frozen=True, eq=False)
class Queued(Generic[_Value]):
    """``read`` makes the value from the words of all ``parts``, one after another.

    The parts hold ``BF``. ``read`` refers to no device memory, so it also serves a ``Recording``.
    """

    parts: Sequence[DeviceSlice]
    read: Callable[[Words], _Value]

    @staticmethod
    def array(words: DeviceSlice, *shape: int) -> Queued[Words]:
        """Take a slice's words as an array of that shape."""
        return Queued([words.transmute(BF)], lambda found: found.reshape(shape))

    @staticmethod
    def all(items: Sequence[Queued[Any]]) -> Queued[list[Any]]:
        """Join several into one, whose value is the list of theirs."""
        ends = accumulate((sum(map(len, item.parts)) for item in items), initial=0)
        readers = [
            (item.read, slice(*span)) for item, span in zip(items, pairwise(ends), strict=True)
        ]
        parts = [part for item in items for part in item.parts]
        return Queued(parts, lambda words: [read(words[span]) for read, span in readers])

    def then(self, function: Callable[[_Value], _Other]) -> Queued[_Other]:
        """Return one whose value is ``function`` of this one's."""
        read = self.read
        return Queued(self.parts, lambda words: function(read(words)))

    def words(self, stream: StreamLike = None) -> DeviceSlice:
        """Return all parts in one slice, which may take a copy."""
        if len(self.parts) == 1:
            return self.parts[0]
        rest = whole = alloc_scratch(BF, sum(map(len, self.parts)), stream)
        for part in self.parts:
            target, rest = rest.split_at(len(part))  # type: ignore[assignment]
            memory_copy_async(target, part, stream)
        return whole

    def joined(self, stream: StreamLike = None) -> Queued[_Value]:
        """Return the same with one part."""
        return Queued([self.words(stream)], self.read)

    def wait(self, stream: StreamLike = None) -> _Value:
        """Wait for the stream that it was queued on, and return the value."""
        return self.read(self.words(stream).to_numpy(stream))
