"""The quotient of an AIR's constraints by the polynomial that vanishes on its rows, in chunks."""

from functools import lru_cache
from typing import Any

from boojum_gpu._bits import reverse_bits
from boojum_gpu._device.operands import matrix_chunk
from boojum_gpu._device.scratch import zeroed_scratch
from boojum_gpu._device.views import DeviceMatrix, DeviceVectorChunk
from boojum_gpu.air._selectors import DIVISOR
from boojum_gpu.air._stages.columns import program_inputs, selectors_like
from boojum_gpu.air._stages.committer import Committer
from boojum_gpu.air._v0_8.logup import Constraints
from boojum_gpu.air._v0_8.statement import DEGREE, MASKS, Table
from boojum_gpu.expr import Fused, fuse
from boojum_gpu.poly import Coefficients, Domain, Evaluations, Order
from cudart_py import StreamLike

_COMBINE = fuse(lambda a, a_factor, b, b_factor: a * a_factor + b * b_factor)


@lru_cache(maxsize=128)
def _folded(constraints: Constraints, step: int) -> Fused:
    def folded(columns: Any, scalars: Any) -> Any:
        inputs = program_inputs(columns, scalars, step)
        return constraints.folded(inputs, scalars["weights"]) * columns["selectors"][DIVISOR]

    return fuse(folded)


def fold_constraints(
    table: Table, columns: dict[str, Evaluations], scalars: dict[str, Any], stream: StreamLike
) -> Evaluations:
    """Return the quotient on the columns' points. On the trace's own it is 0 in each good row."""
    step = columns["trace"].trace_rows // table.rows
    in_order = dict(sorted(columns.items()))  # so that both domains share their kernels
    return _folded(table.constraints, step)(in_order, scalars, stream=stream)  # type: ignore[no-any-return]


def on_quotient_domain(
    table: Table,
    codewords: dict[str, Evaluations],
    periodic: Evaluations | None,
    stream: StreamLike,
) -> dict[str, Evaluations]:
    """Return all columns there, in one order. ``codewords`` are without their random columns."""
    size, columns = table.rows * table.chunks, {}
    for name, codeword in codewords.items():
        if name == "permutation":
            words = matrix_chunk(name, codeword.values).slice
            extension = words.transmute(codeword.field.VectorizedExtension)
            codeword = codeword.with_values(DeviceMatrix(extension, codeword.domain.size))
        if size <= codeword.domain.size:
            columns[name] = _first_rows(codeword, size)
        else:
            columns[name] = codeword.coset(0).lde(size // codeword.trace_rows, stream)
    if periodic is not None:
        columns["periodic_values"] = periodic.lde(table.chunks, stream)
    like = columns["trace"]
    columns = {
        name: _ordered(own, like.order, like.trace_rows, stream) for name, own in columns.items()
    }
    return columns | {"selectors": selectors_like(like, table.rows, stream)}


def _first_rows(codeword: Evaluations, size: int) -> Evaluations:
    """A codeword starts with the values on each smaller domain of the same shift."""
    values = Evaluations(codeword.values, codeword.domain, Order.BIT_REVERSED, size).coset(0).values
    return Evaluations(
        values, Domain(size, codeword.domain.shift), codeword.order, codeword.trace_rows
    )


def _ordered(
    columns: Evaluations, order: Order, trace_rows: int, stream: StreamLike
) -> Evaluations:
    if columns.trace_rows != trace_rows:  # only this order does not depend on that number
        values = columns.reorder(Order.BIT_REVERSED, stream).values
        columns = Evaluations(values, columns.domain, Order.BIT_REVERSED, trace_rows)
    return columns.reorder(order, stream)


def extend_chunks(
    table: Table, quotient: Evaluations, committer: Committer, hiding: bool, stream: StreamLike
) -> list[Evaluations]:
    """Return each chunk's codeword. Chunk i has the points i, i + chunks, and so on."""
    by_chunks = _ordered(
        quotient, Order.BIT_REVERSED if hiding else quotient.order, table.rows, stream
    )
    chunks = [by_chunks.coset(reverse_bits(i, table.chunks)) for i in range(table.chunks)]
    sources = _masked(chunks, committer, stream) if hiding else chunks
    return [source.as_base(stream).lde(committer.blowup, stream) for source in sources]


def _masked(chunks: list[Evaluations], committer: Committer, stream: StreamLike) -> list[Any]:
    """Add t (x^n / s^n - 1) to the chunk on the coset of s, and give it random columns.

    That is 0 on the chunk's own points. The polynomials t are random, except that they add up to 0.
    The verifier's interpolation between the chunks then cancels them.
    """
    field, rows = chunks[0].field, chunks[0].domain.size
    extension, masked = field.VectorizedExtension, []
    remainder = zeroed_scratch(extension, rows, stream)
    for chunk in chunks:
        is_last = chunk is chunks[-1]
        mask = remainder if is_last else committer.random_words(DEGREE * rows).transmute(extension)
        words = committer.random_words((DEGREE + MASKS) * 2 * rows)
        target = words[: DEGREE * 2 * rows].transmute(extension)
        low, high = (DeviceVectorChunk(target, start, rows) for start in (0, rows))
        own = chunk.interpolate(stream).reorder(Order.NATURAL, stream).values
        _COMBINE(own, 1, mask, -1, out=low, stream=stream)
        _COMBINE(own, 0, mask, chunk.domain.shift**-rows, out=high, stream=stream)
        if not is_last:
            _COMBINE(remainder, 1, mask, -1, out=remainder, stream=stream)
        masked.append(Coefficients(DeviceMatrix(words, 2 * rows)))
    return masked
