"""FRI's prover: it commits to a codeword and folds it, layer by layer, until little is left."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from boojum_gpu._device.operands import matrix_chunk
from boojum_gpu._failures import frees_on_error
from boojum_gpu.commitment import Commitment, Queued, commit_to_codeword
from boojum_gpu.expr import Fused
from boojum_gpu.fields import common_field
from boojum_gpu.fri._fold import fold
from boojum_gpu.fri._protocol import (
    FriConfig,
    FriProof,
    FriQuery,
    require_one_row,
    require_transcript,
)
from boojum_gpu.fri._rows import as_codeword, first_points, rows_at
from boojum_gpu.hashes import Transcript
from boojum_gpu.poly import Evaluations, LazyLde
from cudart_py import CudaStream, StreamLike
from cudart_py.checks import instance


@frees_on_error
def prove_low_degree(
    config: FriConfig,
    transcript: Transcript,
    commitments: Sequence[Commitment],
    function: Fused,
    *arguments: Any,
    stream: StreamLike = None,
    on_stage: Callable[[str], object] = lambda name: None,
) -> FriProof:
    """Prove that ``function(x, rows, *arguments)`` is close to a polynomial of low degree.

    It is a fused function of a point of the LDE's domain, and of a list with each commitment's
    row there. The degree bound is the size of that domain over the LDE factor. The transcript must
    have absorbed the caps, and all that the ``arguments`` depend on.

    ``on_stage`` gets "FRI" and "queries" before the work of each is queued.
    """
    options: dict[str, Any] = {"stream": stream, "on_stage": on_stage}
    queued = queue_low_degree(config, transcript, commitments, function, *arguments, **options)
    return queued.wait(stream)


@frees_on_error
def queue_low_degree(
    config: FriConfig,
    transcript: Transcript,
    commitments: Sequence[Commitment],
    function: Fused,
    *arguments: Any,
    stream: StreamLike = None,
    on_stage: Callable[[str], object] = lambda name: None,
) -> Queued[FriProof]:
    """Do as ``prove_low_degree``. With a transcript on the device it does not wait."""
    degree_bound = checked_degree_bound(config, transcript, commitments)
    instance("function", function, Fused)
    x = first_points(commitments, degree_bound, stream)
    all_arguments = x, [rows_at(c.polynomials, x, stream) for c in commitments], *arguments
    require_one_row(function, *all_arguments)
    column = function(*all_arguments, stream=stream)
    if not isinstance(column, Evaluations) or len(column) != 1:
        raise TypeError("function must return one value")
    del x, all_arguments
    column = as_codeword(column, commitments[0].domain.size, stream)
    return queue_codeword(config, transcript, commitments, column, stream, on_stage)


def queue_codeword(
    config: FriConfig,
    transcript: Transcript,
    commitments: Sequence[Commitment],
    codeword: Evaluations,
    stream: StreamLike,
    on_stage: Callable[[str], object],
) -> Queued[FriProof]:
    """Run FRI on a codeword from ``as_codeword``, and open the commitments at its queries."""
    stream, size = CudaStream.DEFAULT if stream is None else stream, codeword.domain.size
    on_stage("FRI")
    layers, caps, folds = [], [], config.folds(size // config.lde_factor)
    for count in folds:
        layers.append(
            commit_to_codeword(codeword, config.cap_size, count, stream, hasher=config.hasher)
        )
        caps.append(layers[-1].queue_cap())
        transcript.queue_absorb_cap(caps[-1], config.hasher, stream)
        codeword = fold(codeword, transcript.queue_challenges(1, stream), count, stream)
    # One coset is enough for the coefficients of a polynomial of the right degree.
    last = Evaluations(codeword.values, codeword.domain, codeword.order, config.final_length)
    final = matrix_chunk("the polynomial", last.coset(0).interpolate(stream).values).base_columns()
    transcript.queue_absorb(final.slice, stream)

    on_stage("queries")
    nonce = transcript.queue_grind(config.pow_bits, stream)
    indexes = transcript.queue_indexes(config.num_queries, size, stream)
    inputs = [commitment.queue_open(indexes, stream) for commitment in commitments]
    shifts = accumulate(folds)
    folded = [layer.queue_open(indexes, shift=next(shifts)) for layer in layers]
    members: list[Queued[Any]] = [
        Queued.all([Queued.array(cap, -1, config.hasher.digest_words) for cap in caps]),
        Queued.array(final.slice, final.cols, -1),
        Queued.array(nonce),
        Queued.all(inputs),
        Queued.all(folded),
    ]
    return Queued.all(members).then(_as_proof)


def _as_proof(members: list[Any]) -> FriProof:
    caps, final, nonce, *trees = members
    by_query = (map(list, zip(*openings, strict=True)) for openings in trees)
    return FriProof(caps, [*final], int(nonce), [*map(FriQuery, *by_query)])


def checked_degree_bound(
    config: FriConfig, transcript: Transcript, commitments: Sequence[Commitment]
) -> int:
    """Check that the commitments are as the verifier will take them to be."""
    require_transcript(config, transcript)
    if not commitments:
        raise ValueError("commitments is empty; it must have at least one")
    size = instance("each of commitments", commitments[0], Commitment).domain.size
    degree_bound = max(size // config.lde_factor, 1)
    wanted = config.domain(degree_bound), config.cap_size, config.hasher
    for number, commitment in enumerate(commitments):
        source = instance("each of commitments", commitment, Commitment).polynomials
        common_field({"config": config.field, f"commitment {number}": source.field})
        found = commitment.domain, commitment.cap_size, commitment.hasher
        if found != wanted:
            raise ValueError(
                f"commitment {number} has the domain, cap size and hasher {found}; for this"
                f" configuration and the first commitment they must be {wanted}"
            )
        if commitment.cap_size << commitment.depth != size:
            raise ValueError(f"commitment {number} has several rows in a leaf; it must have one")
        rows = source.size if isinstance(source, LazyLde) else source.trace_rows
        if degree_bound < rows < size:
            raise ValueError(
                f"commitment {number} has the LDE factor {size // rows}; it must"
                f" have at least the configuration's {config.lde_factor}"
            )
    return degree_bound
