"""The low-degree extension (LDE): from coefficients to the values on a larger domain."""

import copy
from typing import Self

from boojum_gpu._device import tuning
from boojum_gpu._device.operands import Matrix
from boojum_gpu._primitives import elementwise, ntt, ordering
from boojum_gpu._primitives.ntt_plan import min_short_rows
from boojum_gpu.poly._domain import Domain, Order
from boojum_gpu.poly._storage import column_range, new_like
from cudart_py import StreamLike, memory_set_async, u8


class Lde:
    """A codeword in the making, by one NTT for each coset or by one for all of them ``at_once``.

    Short polynomials always take one: a large LDE factor would otherwise mean thousands of
    launches that cannot fill the GPU.
    """

    def __init__(
        self, like: Matrix, domain: Domain, stream: StreamLike, at_once: bool = False
    ) -> None:
        self._domain, self._rows, self._stream = domain, like.rows, stream
        self.codeword = new_like(like, stream, domain.size)
        is_short = like.rows < min(tuning.current().min_transform, domain.size // 2)
        self._is_at_once = is_short or (at_once and like.rows < domain.size)
        # Coefficients can wait where the last coset will be, and become it in place.
        self.waiting = self.codeword._replace(offset=domain.size - like.rows, rows=like.rows)

    def columns(self, first: int, end: int) -> Self:
        """Return the same for a view of some columns."""
        part = copy.copy(self)
        part.codeword, part.waiting = (
            column_range(matrix, first, end) for matrix in (self.codeword, self.waiting)
        )
        return part

    def order_from(self, order: Order) -> Order:
        """Tell the codeword's order. An NTT reverses that of its coefficients, and undoing that
        would cost a trip through memory.
        """
        is_reversed = order is Order.BIT_REVERSED and not self._is_at_once
        return Order.BY_COSETS if is_reversed else Order.BIT_REVERSED

    def evaluate(self, coefficients: Matrix, order: Order) -> Order:
        """Fill the codeword, and return its order."""
        source, block, is_reversed = coefficients, self._rows, order is Order.BIT_REVERSED
        if self._is_at_once:
            source, block, is_reversed = self._natural_copy(source, order), self._domain.size, False
        for number in range(self._domain.size // block):
            target = self.codeword._replace(offset=number * block, rows=block)
            shift = int(self._domain.coset(number, block).shift)
            ntt.transform(
                source, target, self._stream, inverse=False, reversed_input=is_reversed, shift=shift
            )
        return self.order_from(order)

    def _natural_copy(self, coefficients: Matrix, order: Order) -> Matrix:
        """Return them as an NTT takes a short source: apart, in natural order, and padded."""
        least = min(min_short_rows(coefficients.field), self._domain.size)
        padded = new_like(coefficients, self._stream, max(self._rows, least))
        if padded.rows > self._rows:
            memory_set_async(padded.slice.transmute(u8), 0, self._stream)
        move = ordering.bit_reverse if order is Order.BIT_REVERSED else elementwise.copy
        move(coefficients, padded._replace(rows=self._rows), self._stream)
        return padded
