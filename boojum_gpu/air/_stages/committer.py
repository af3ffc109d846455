"""Extends columns and commits to them, with masks and salts if the proof hides its witness.

A hidden trace gets a random row after each of its own, so that its polynomials' values elsewhere
are random. Random columns beside it mask the sum that FRI folds, and salts the unopened leaves.
"""

from collections.abc import Sequence
from typing import NamedTuple

from boojum_gpu._device.operands import Matrix, matrix_chunk
from boojum_gpu._device.scratch import zeroed_scratch
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import ordering
from boojum_gpu.air._v0_8.statement import MASKS, Statement
from boojum_gpu.commitment import MixedCommitment, commit_mixed
from boojum_gpu.hashes import Randomness
from boojum_gpu.poly import Evaluations, Order
from cudart_py import DeviceSlice, StreamLike


class Committed(NamedTuple):
    """A tree and its codewords. With hiding, the tree has each codeword's salts after it."""

    tree: MixedCommitment
    codewords: list[Evaluations]


class Committer:
    """Without ``randomness`` the columns are public, so zeros take the place of random words."""

    def __init__(
        self, statement: Statement, randomness: Randomness | None, stream: StreamLike
    ) -> None:
        self._statement, self._randomness, self._stream = statement, randomness, stream
        self._field, self.blowup = statement.config.field, 1 << statement.config.log_blowup

    def random_words(self, count: int) -> DeviceSlice:
        if self._randomness is None:
            return zeroed_scratch(self._field, count, self._stream)
        return self._randomness.draw(self._field, count, self._stream)

    def commit_traces(self, traces: Sequence[Evaluations]) -> Committed:
        """Commit to matrices of base columns on their subgroups."""
        spread = map(self._spread, traces) if self._statement.config.hiding else traces
        return self.commit([trace.lde(self.blowup, self._stream) for trace in spread])

    def _spread(self, trace: Evaluations) -> Evaluations:
        """Put the trace into the even rows, which in bit-reversed order are the first half."""
        rows, width = trace.domain.size, len(trace)
        words = self.random_words(2 * rows * (width + MASKS * bool(self._randomness)))
        even_rows = Matrix(words[: 2 * rows * width], 2 * rows, 0, rows, width)
        ordering.bit_reverse(matrix_chunk("the trace", trace.values), even_rows, self._stream)
        return Evaluations(DeviceMatrix(words, 2 * rows), order=Order.BIT_REVERSED)

    def commit(self, codewords: list[Evaluations]) -> Committed:
        parts = []
        for codeword in codewords:
            parts.append(codeword)
            if words := self._statement.salts * codeword.domain.size:
                parts.append(
                    codeword.with_values(
                        DeviceMatrix(self.random_words(words), codeword.domain.size)
                    )
                )
        cap_size = self._statement.cap_size(max(part.domain.size for part in parts))
        return Committed(commit_mixed(parts, cap_size, self._stream), codewords)
