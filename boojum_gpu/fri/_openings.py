"""Batched openings. Claims of values hold only if their DEEP quotient h has a low degree.

A bound of n coefficients on h allows each column the degree n, which is one more than an honest one
has. That does no harm to identities between polynomials. An argument that needs the exact degree
must test that too, with ``prove_low_degree``.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from boojum_gpu._compiler.expression import host_value
from boojum_gpu._device.layouts import layouts_of
from boojum_gpu._device.operands import variable, vector
from boojum_gpu._failures import frees_on_error
from boojum_gpu.commitment import Commitment, Queued
from boojum_gpu.fields import Field, FieldArray, Words
from boojum_gpu.fri._deep import DeepQuotient
from boojum_gpu.fri._protocol import Committed, FriConfig, FriProof, require_transcript
from boojum_gpu.fri._prover import checked_degree_bound, queue_codeword
from boojum_gpu.fri._rows import as_codeword, first_points
from boojum_gpu.fri._verifier import require_count, require_words, verify_low_degree
from boojum_gpu.hashes import Transcript
from boojum_gpu.poly import Domain, queue_evaluate
from cudart_py import DeviceSlice, StreamLike, upload_scratch
from cudart_py.checks import instance, integer, type_name


class Claim(NamedTuple):
    """Some ``columns`` of the commitment of that number, by default all, at a ``point``.

    Without ``values`` the prover finds them, and the proof carries them. Values that both sides
    know can be given. Either way they go into the transcript, unless they are ``is_absorbed``.

    A prover may give both on the device: the point as an extension variable, which must not lie in
    the LDE's domain, and the values as a slice of the field's ``Extension``.
    """

    point: Any
    commitment: int
    columns: Sequence[int] | None = None
    values: Any = None
    is_absorbed: bool = False


class _CheckedClaim(NamedTuple):
    point: Any
    commitment: int
    columns: list[int]
    values: Any
    is_absorbed: bool


@dataclass(frozen=True, eq=False)
class OpeningProof:
    """``values`` has an array (columns, degree) for each claim that has no values itself."""

    values: list[Words]
    fri: FriProof


@frees_on_error
def prove_openings(
    config: FriConfig,
    transcript: Transcript,
    commitments: Sequence[Commitment],
    claims: Sequence[Claim],
    stream: StreamLike = None,
    *,
    on_stage: Callable[[str], object] = lambda name: None,
) -> OpeningProof:
    """Prove the claims. The transcript must have absorbed the caps before it gave the points.

    ``on_stage`` is that of ``prove_low_degree``.
    """
    queued = queue_openings(config, transcript, commitments, claims, stream, on_stage=on_stage)
    return queued.wait(stream)


@frees_on_error
def queue_openings(
    config: FriConfig,
    transcript: Transcript,
    commitments: Sequence[Commitment],
    claims: Sequence[Claim],
    stream: StreamLike = None,
    *,
    on_stage: Callable[[str], object] = lambda name: None,
) -> Queued[OpeningProof]:
    """Do as ``prove_openings``. With a transcript on the device it does not wait."""
    degree_bound = checked_degree_bound(config, transcript, commitments)
    domain, sources = config.domain(degree_bound), [c.polynomials for c in commitments]
    checked = _checked(claims, [*map(len, sources)], domain, takes_slices=True)
    extension, open_claims = domain.field.Extension, [c for c in checked if c.values is None]
    requests = [(sources[c.commitment][run], c.point) for c in open_claims for run in _runs(c)]
    found, values, carried = queue_evaluate(requests, stream), [], []
    for claim in checked:
        if claim.values is None:
            own, found = found.split_at(len(claim.columns))
            carried.append(Queued.array(own, len(own), extension.DEGREE))
        elif isinstance(claim.values, DeviceSlice):
            own = claim.values
        else:
            own = upload_scratch(extension, _in_extension(claim.values), stream)
        if not claim.is_absorbed:
            transcript.queue_absorb(own, stream)
        values.append(Queued.array(own, -1))
    delta = transcript.queue_challenges(1, stream)
    together = Queued.all(values).words(stream).transmute(extension)
    x = first_points(commitments, degree_bound, stream)
    quotient = DeepQuotient(checked).queue(sources, x, together, delta, stream)
    del x
    quotient = as_codeword(quotient, domain.size, stream)
    fri = queue_codeword(config, transcript, commitments, quotient, stream, on_stage)
    return Queued.all([Queued.all(carried), fri]).then(lambda members: OpeningProof(*members))


def _runs(claim: _CheckedClaim) -> list[slice]:
    """Cut the columns wherever the next is not the neighbour."""
    runs: list[slice] = []
    for column in claim.columns:
        start = runs.pop().start if runs and runs[-1].stop == column else column
        runs.append(slice(start, column + 1))
    return runs


def _in_extension(values: Sequence[Any]) -> list[Any]:
    return [value.Extension.ZERO + value for value in values]


def verify_claims(
    config: FriConfig,
    transcript: Transcript,
    degree_bound: int,
    commitments: Sequence[Committed],
    claims: Sequence[Claim],
    proof: OpeningProof,
) -> list[list[Any]]:
    """Follow ``prove_openings``, and return each claim's values or raise ``VerificationError``."""
    require_transcript(config, transcript)
    domain, field = config.domain(degree_bound), config.field
    widths = [instance("each of commitments", c, Committed).columns for c in commitments]
    checked = _checked(claims, widths, domain)
    open_claims = [claim for claim in checked if claim.values is None]
    require_count(
        "the list of values", instance("proof", proof, OpeningProof).values, len(open_claims)
    )
    for claim, words in zip(open_claims, proof.values, strict=True):
        shape = len(claim.columns), field.Extension.DEGREE
        require_words("the array of a claim's values", words, shape, field=field)
    carried = ([*FieldArray.from_coefficients(*words.T, field=field)] for words in proof.values)
    checked = [c._replace(values=next(carried)) if c.values is None else c for c in checked]
    transcript.absorb([_in_extension(claim.values) for claim in checked if not claim.is_absorbed])
    values = [value for claim in checked for value in claim.values]
    quotient = DeepQuotient(checked).for_verifier(widths, values, transcript.challenge())
    verify_low_degree(config, transcript, degree_bound, commitments, proof.fri, *quotient)
    return [claim.values for claim in checked]


def _checked(
    claims: Sequence[Claim], widths: Sequence[int], domain: Domain, takes_slices: bool = False
) -> list[_CheckedClaim]:
    if not claims:
        raise ValueError("claims is empty; it must have at least one")
    checked, field = [], domain.field
    for number, claim in enumerate(claims):
        name = f"claim {number}"
        point, of_point = instance(name, claim, Claim).point, f"the point of {name}"
        if takes_slices and isinstance(point, DeviceSlice):
            variable(of_point, point, layouts_of(field.Extension))
        elif not domain.vanishing(point := _field_value(of_point, point, field)):
            raise ValueError(f"{of_point} lies in the LDE's domain")
        commitment = integer(f"the commitment of {name}", claim.commitment, 0, len(widths) - 1)
        width, values = widths[commitment], claim.values
        wanted = range(width) if claim.columns is None else claim.columns
        columns = [integer(f"a column of {name}", column, 0, width - 1) for column in wanted]
        if values is not None:
            if takes_slices and isinstance(values, DeviceSlice):
                vector(f"the values of {name}", values, field.Extension)
            else:
                values = [_field_value(f"a value of {name}", value, field) for value in values]
            if len(values) != len(columns):
                raise ValueError(f"{name} has {len(values)} values for {len(columns)} columns")
        elif claim.is_absorbed:
            raise ValueError(f"{name} has no values, so they cannot have been absorbed")
        checked.append(_CheckedClaim(point, commitment, columns, values, claim.is_absorbed))
    if not any(claim.columns for claim in checked):
        raise ValueError("claims has no column; it must have at least one")
    return checked


def _field_value(name: str, value: Any, field: Field) -> Any:
    if (checked := host_value(value, field, name)) is None:
        raise TypeError(f"{name} must be an integer or a field value, not {type_name(value)}")
    return checked
