"""The prover's end of the transcript, which also keeps each message for the proof."""

from typing import Any

from boojum_gpu.air._config import StarkConfig
from boojum_gpu.air._stages.committer import Committed
from boojum_gpu.commitment import Queued
from boojum_gpu.hashes import Transcript
from cudart_py import DeviceSlice, StreamLike


class Channel:
    """No method waits for the device. ``kept`` has keys as ``layout.Messages`` does."""

    def __init__(self, config: StarkConfig, stream: StreamLike) -> None:
        self._config, self._stream = config, stream
        self.transcript = Transcript.on_device(stream, field=config.field)
        self.kept: dict[tuple[Any, ...], Queued[Any]] = {}

    def keep(self, key: tuple[Any, ...], words: DeviceSlice) -> None:
        self.kept[key] = Queued.array(words, -1)

    def send(self, key: tuple[Any, ...], words: DeviceSlice) -> None:
        self.keep(key, words)
        self.transcript.queue_absorb(words, self._stream)

    def send_cap(self, tree: str | int, committed: Committed) -> None:
        self.send(("cap", tree), committed.tree.queue_cap(self._stream))

    def grind(self, stage: str, *number: int) -> None:
        bits = getattr(self._config, f"{stage}_proof_of_work_bits")
        if bits:  # otherwise the witness is 0, which needs no launch
            self.keep(("work", stage, *number), self.transcript.queue_grind(bits, self._stream))

    def challenge(self) -> DeviceSlice:
        return self.transcript.queue_challenges(1, self._stream)
