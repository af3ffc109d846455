"""Opens all commitments at ζ, with one run of FRI for the codewords of every height."""

from collections.abc import Callable, Mapping
from typing import Any

from boojum_gpu._bits import log2
from boojum_gpu._device.operands import Matrix, matrix_chunk
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import elementwise
from boojum_gpu._primitives.powers import Exponents, first_powers, write_powers
from boojum_gpu.air._stages.channel import Channel
from boojum_gpu.air._stages.committer import Committed, Committer
from boojum_gpu.air._v0_8.seeds import seeds_of
from boojum_gpu.air._v0_8.statement import DEGREE, Statement
from boojum_gpu.commitment import Queued
from boojum_gpu.expr import fuse
from boojum_gpu.fri import Claim, DeepQuotient, fold
from boojum_gpu.poly import Domain, Evaluations, Order, queue_evaluate
from cudart_py import DeviceSlice, StreamLike, alloc_scratch

_SCALE = fuse(lambda folded, factor: folded * factor)
_JOIN = fuse(lambda folded, factor, shorter, weight: folded * factor + shorter * weight)


def queue_openings(
    statement: Statement,
    trees: Mapping[str, Committed],
    zeta: DeviceSlice,
    channel: Channel,
    committer: Committer,
    stream: StreamLike,
    on_stage: Callable[[str], object],
) -> None:
    on_stage("openings")
    quotients = _deep_quotients(statement, trees, zeta, channel, stream)
    on_stage("FRI")
    layers = _commit_and_fold(statement, quotients, channel, committer, stream)
    on_stage("queries")
    channel.grind("query")
    size = statement.heights[0]
    indexes = channel.transcript.queue_indexes(statement.config.num_queries, size, stream)
    channel.keep(("indexes",), indexes.transmute(statement.config.field))
    for name, (tree, _) in *trees.items(), *enumerate(layers):
        shift = log2(size // tree.cap_size) - tree.depth
        channel.keep(("leaves", name), tree.queue_open(indexes, stream, shift=shift).words(stream))


def _deep_quotients(
    statement: Statement,
    trees: Mapping[str, Committed],
    zeta: DeviceSlice,
    channel: Channel,
    stream: StreamLike,
) -> dict[int, Evaluations]:
    """Send the opened values, and return their quotient for each height, in bit-reversed order."""
    field, points = statement.config.field, {}
    for table, matrix in zip(statement.tables, statement.trees["trace"], strict=True):
        if matrix.height not in points:
            step, after = (
                Domain(table.rows, field=field).generator,
                alloc_scratch(field.Extension, 1, stream),
            )
            write_powers(zeta, Exponents(0, 0, False), after, stream, addend=1, factor=int(step))
            points[matrix.height] = zeta, after
    requests = [
        (trees[x.tree].codewords[x.number], points[x.matrix.height][x.offset])
        for x in statement.openings
    ]
    channel.transcript.absorb(seeds_of(statement).openings)
    channel.send(("values",), rest := queue_evaluate(requests, stream))
    channel.grind("batch")
    delta, values, quotients = channel.challenge(), {}, {}
    for opening in statement.openings:
        values[opening], rest = rest.split_at(opening.matrix.columns)
    for height in statement.heights:
        matrices, openings = statement.of_height(height)
        claims = [
            Claim(points[height][x.offset], matrices.index(x[:2]), range(x.matrix.columns))
            for x in openings
        ]
        codewords = [trees[tree].codewords[number] for tree, number in matrices]
        claimed = Queued.all([Queued.array(values[x], -1) for x in openings]).words(stream)
        x = max(codewords, key=len).points(stream)  # so that only narrow ones are reordered
        quotient = DeepQuotient(claims).queue(
            codewords, x, claimed.transmute(field.Extension), delta, stream
        )
        quotients[height] = quotient.reorder(Order.BIT_REVERSED, stream)
    return quotients


def _commit_and_fold(
    statement: Statement,
    quotients: dict[int, Evaluations],
    channel: Channel,
    committer: Committer,
    stream: StreamLike,
) -> list[Committed]:
    """Plonky3 folds as if the domains had no shift, and halves each fold."""
    field, size, layers = statement.config.field, statement.heights[0], []
    channel.transcript.absorb(seeds_of(statement).fri)
    codeword = _interleaved(quotients.pop(size), stream)
    for number, count in enumerate(statement.folds):
        # A leaf has its values one after another, so the codeword is a matrix by rows.
        by_rows = DeviceMatrix(codeword.transmute(field), DEGREE << count)
        columns = Evaluations.from_rows(by_rows, stream=stream).values
        layers.append(committer.commit([Evaluations(columns, order=Order.BIT_REVERSED)]))
        channel.send_cap(number, layers[-1])
        channel.grind("commit", number)
        challenge, size = channel.challenge(), size >> count
        folded = fold(
            Evaluations(codeword, order=Order.BIT_REVERSED), challenge, count, stream
        ).values
        codeword, factor = alloc_scratch(field.Extension, size, stream), field(2) ** -count
        if size in quotients:
            weight = first_powers(challenge, 2**count + 1, stream, field)[2**count :]
            _JOIN(folded, factor, quotients.pop(size).values, weight, out=codeword, stream=stream)
        else:
            _SCALE(folded, factor, out=codeword, stream=stream)
    first_coset = Evaluations(codeword[: size // committer.blowup], order=Order.BIT_REVERSED)
    final = first_coset.contiguous(stream).interpolate(stream)
    channel.send(("final",), _interleaved(final, stream))
    return layers


def _interleaved(column: Any, stream: StreamLike) -> DeviceSlice:
    source = matrix_chunk("the column", column.values)
    values = alloc_scratch(source.field.Extension, source.rows, stream)
    elementwise.copy(source, Matrix.column(values), stream)
    return values
