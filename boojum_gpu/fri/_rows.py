"""Reads committed rows on the points where FRI's first codeword is computed.

Those are the LDE's whole domain if every commitment holds its codeword. Otherwise they are its
first coset, which settles a polynomial of the right degree, and the result is extended from there.
"""

from collections.abc import Sequence

from boojum_gpu._device import tuning
from boojum_gpu._device.operands import MatrixChunk
from boojum_gpu.commitment import Commitment
from boojum_gpu.expr import fuse
from boojum_gpu.poly import Evaluations, LazyLde, Order
from cudart_py import StreamLike

_LIFT = fuse(lambda value, zero: value + zero)


def first_points(
    commitments: Sequence[Commitment], degree_bound: int, stream: StreamLike
) -> Evaluations:
    """Return x, in the widest codeword's order, so that as little as possible is reordered."""
    if any(isinstance(commitment.polynomials, LazyLde) for commitment in commitments):
        return Evaluations.of_points(commitments[0].domain.coset(0, degree_bound), stream=stream)
    return max(commitments, key=lambda commitment: commitment.width).evaluations.points(stream)


def rows_at(source: Evaluations | LazyLde, x: Evaluations, stream: StreamLike) -> MatrixChunk:
    """Return the values on the points of ``x``, in their order."""
    stored = source.on(x.domain, stream) if isinstance(source, LazyLde) else source
    if (stored.domain, stored.natural_run) == (x.domain, x.natural_run):
        return stored.values
    values = stored.reorder(Order.BIT_REVERSED, stream).values
    values = Evaluations(values, stored.domain, Order.BIT_REVERSED, x.domain.size).coset(0).values
    reversed_rows = Evaluations(values, x.domain, Order.BIT_REVERSED, x.trace_rows)
    return reversed_rows.reorder(x.order, stream).values


def as_codeword(column: Evaluations, size: int, stream: StreamLike) -> Evaluations:
    """Return extension values on all ``size`` points, in bit-reversed order."""
    column = (
        column if column.is_extension else _LIFT(column, column.field.Extension.ZERO, stream=stream)
    )
    column = column[0].reorder(Order.BIT_REVERSED, stream)
    # A first step to a block's size spares thousands of short transforms.
    for points in min(tuning.current().lde_block_rows, size), size:
        if column.domain.size < points:
            lde = column.lde(points // column.domain.size, stream)
            column = Evaluations(
                lde.reorder(Order.BIT_REVERSED, stream).values, lde.domain, Order.BIT_REVERSED
            )
    return column
