"""The low-degree extension (LDE): from coefficients to the values on a larger domain."""

import copy
from typing import Self

from boojum_gpu._device import tuning
from boojum_gpu._device.operands import Matrix
from boojum_gpu._primitives import elementwise, ntt, ordering
from boojum_gpu.poly._domain import Domain, Order
from boojum_gpu.poly._storage import column_range, new_like
from cudart_py import StreamLike, memory_set_async, u8


class Lde:
    """A codeword in the making. Each NTT fills one block of rows: one coset, or several.

    Short polynomials are padded with zero coefficients, so that one NTT yields several cosets.
    Otherwise a large LDE factor would mean thousands of launches that cannot fill the GPU.
    """

    def __init__(
        self, like: Matrix, domain: Domain, stream: StreamLike, block: int | None = None
    ) -> None:
        self._domain, self._rows, self._stream = domain, like.rows, stream
        self.codeword = new_like(like, stream, domain.size)
        self._block = block or max(like.rows, min(tuning.current().min_transform, domain.size // 2))
        # Coefficients can wait where the last block will be, and become it in place.
        self.waiting = self.codeword._replace(offset=domain.size - self._block, rows=like.rows)
        if self._block > like.rows:
            memory_set_async(self.codeword.slice.transmute(u8), 0, stream)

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
        is_reversed = order is Order.BIT_REVERSED and self._block == self._rows
        return Order.BY_COSETS if is_reversed else Order.BIT_REVERSED

    def evaluate(self, coefficients: Matrix, order: Order) -> Order:
        """Fill the codeword, and return its order."""
        block, stream = self._block, self._stream
        if block > self._rows:
            if order is Order.BIT_REVERSED:
                ordering.bit_reverse(coefficients, self.waiting, stream)
            elif coefficients is not self.waiting:
                elementwise.copy(coefficients, self.waiting, stream)
            coefficients, order = self.waiting._replace(rows=block), Order.NATURAL
        is_reversed = order is Order.BIT_REVERSED
        for number in range(self._domain.size // block):
            target = self.codeword._replace(offset=number * block, rows=block)
            shift = int(self._domain.coset(number, block).shift)
            ntt.transform(
                coefficients, target, stream, inverse=False, reversed_input=is_reversed, shift=shift
            )
        return self.order_from(order)
