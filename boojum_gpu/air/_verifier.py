"""The verifier: it replays the transcript, and checks the constraints at ζ and the openings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from boojum_gpu.air._air import Air, descriptions
from boojum_gpu.air._config import StarkConfig
from boojum_gpu.air._known_columns import periodic_values, powers_of, preprocessed_cap
from boojum_gpu.air._proof import BatchProof, PreprocessedKey, Proof
from boojum_gpu.air._public_values import checked_public_values
from boojum_gpu.air._selectors import DIVISOR, selectors
from boojum_gpu.air._v0_8 import NAME
from boojum_gpu.air._v0_8.layout import Messages, cap_template, proof_template, unpack
from boojum_gpu.air._v0_8.seeds import seeds_of
from boojum_gpu.air._v0_8.statement import DEGREE, Statement, require_provable, statement_of
from boojum_gpu.air._verify_openings import in_extension, require_work, verify_openings
from boojum_gpu.fields import FieldArray
from boojum_gpu.fri import VerificationError
from boojum_gpu.hashes import Transcript
from boojum_gpu.poly import Domain
from cudart_py.checks import instance


def verify(
    config: StarkConfig,
    air: Air,
    proof: Proof,
    public_values: Sequence[Any] = (),
    *,
    key: PreprocessedKey | None = None,
) -> None:
    """Return if the proof is valid, and else raise ``VerificationError``. It needs no device.

    Without ``key``, it commits to any preprocessed columns itself. That is slow for large ones,
    and does not give the key of a hiding proof from Rust, whose salts are random.
    """
    degree_bits = [instance("proof", proof, Proof).degree_bits]
    _verify(config, [air], proof, degree_bits, [public_values], key)


def verify_batch(
    config: StarkConfig,
    airs: Sequence[Air],
    proof: BatchProof,
    public_values: Sequence[Sequence[Any]] | None = None,
    *,
    key: PreprocessedKey | None = None,
) -> None:
    """Do as ``verify`` for a proof from ``prove_batch``, with each AIR's public values."""
    _verify(
        config, airs, proof, instance("proof", proof, BatchProof).degree_bits, public_values, key
    )


@contextmanager
def _checking(check: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise VerificationError(check, str(error)) from None


def _verify(
    config: StarkConfig,
    given: Sequence[Air],
    proof: Proof | BatchProof,
    degree_bits: list[int],
    public_values: Any,
    key: PreprocessedKey | None,
) -> None:
    field, is_batch = instance("config", config, StarkConfig).field, isinstance(proof, BatchProof)
    require_provable(airs := descriptions(field, given), is_batch)
    if key is not None and not any(air.preprocessed_width for air in airs):
        raise ValueError("there is a key, but no AIR has preprocessed columns")
    with _checking("public values"):
        publics = checked_public_values(airs, public_values, field, is_batch)
    with _checking("sizes"):
        if (proof._value["commitments"]["random"] is not None) != config.hiding:
            raise ValueError(f"the configuration has hiding={config.hiding}, but the proof has not")
        if len(degree_bits) != len(airs):
            raise ValueError(f"the proof is of {len(degree_bits)} AIRs, and not of {len(airs)}")
        if not all(config.hiding <= bits <= field.TWO_ADICITY for bits in degree_bits):
            raise ValueError("the proof's degree_bits are out of range")
        rows = tuple(1 << bits - config.hiding for bits in degree_bits)
        statement = statement_of(config, airs, rows, is_batch)
    messages = unpack(proof_template(statement), proof._value, field, "proof")
    if template := cap_template(statement, "preprocessed"):
        if key is None:
            messages["cap", "preprocessed"] = preprocessed_cap(statement)
        else:
            messages |= unpack(template, instance("key", key, PreprocessedKey)._value, field, "key")
    try:
        _check(statement, messages, publics)
    except VerificationError as error:
        if not (template and config.hiding and key is None):
            raise
        hint = "If Rust made the proof, its preprocessed columns have random salts: pass its key"
        raise VerificationError(error.check, f"{error.detail}. {hint}") from None


def _check(statement: Statement, messages: Messages, publics: list[list[int]]) -> None:
    config, trees, field = statement.config, statement.trees, statement.config.field
    transcript = Transcript(field=field)

    def caps(*names: str) -> list[Any]:
        return [messages["cap", name] for name in names if name in trees]

    transcript.absorb(seeds_of(statement).stark, caps("trace"))
    transcript.absorb(statement.after_the_trace(caps("preprocessed"), publics))
    scalars: list[dict[str, Any]] = [{"public_values": [*map(field, own)]} for own in publics]
    if "permutation" in trees:
        require_work(transcript, config, "lookup", messages["work", "lookup"])
        alpha, beta = transcript.challenge(), transcript.challenge()
        shared = {"alpha": [alpha], "beta": powers_of(beta, statement.longest_tuple + 1)}
        terminals = {
            m.table: in_extension(messages["terminal", m.table][None], field)[0]
            for m in trees["permutation"]
        }
        if sum(terminals.values()):
            raise VerificationError("lookups", "the sums of the AIRs do not add up to 0")
        transcript.absorb(caps("permutation"), [*terminals.values()])
        for number, terminal in terminals.items():
            scalars[number] |= {**shared, "terminal": [terminal]}
    challenge = transcript.challenge()
    transcript.absorb(caps("quotient", "random"))
    require_work(transcript, config, "ood", messages["work", "ood"])
    zeta = transcript.challenge()
    if not any(zeta.words[1:]):  # which covers every domain that a term divides by
        raise VerificationError("constraints", "the point of the openings lies in the base field")
    for number, own in enumerate(scalars):
        _check_constraints(statement, number, messages, own, challenge, zeta)
    verify_openings(statement, messages, transcript, zeta)


def _check_constraints(
    statement: Statement,
    number: int,
    messages: Messages,
    scalars: dict[str, Any],
    challenge: Any,
    zeta: Any,
) -> None:
    """The constraints over the vanishing polynomial must equal the quotient from its chunks."""
    table, field = statement.tables[number], statement.config.field
    basis = powers_of(field.Extension(0, 1, 0, 0), DEGREE)
    inputs, chunks = {**scalars, "periodic_values": periodic_values(table, zeta)}, []
    for tree, matrix, offset, _ in (x for x in statement.openings if x.matrix.table == number):
        values = in_extension(messages["values", tree, matrix, offset], field)
        if tree in ("quotient", "permutation"):  # each extension column was opened as four
            values = (values.reshape(-1, DEGREE) * basis).sum(1)
        row = ("local", "next")[offset]
        inputs[row if tree == "trace" else f"{tree}_{row}"] = [*values]
        chunks += [*values] * (tree == "quotient")
    power = zeta**table.rows
    inputs["selectors"] = found = selectors(field, table.rows, zeta, power)
    weights = [*powers_of(challenge, len(table.constraints.results))]
    # Chunk i is the quotient where x^rows is point i of this domain. So interpolate in x^rows.
    domain = Domain(table.chunks, field(field.GENERATOR) ** table.rows)
    points = powers_of(domain.generator, domain.size) * domain.shift
    scale = domain.vanishing(power) / (domain.shift**domain.size * domain.size)
    quotient = (FieldArray.stack(chunks) * points / (power - points)).sum() * scale
    if table.constraints.folded(inputs, weights) * found[DIVISOR] != quotient:
        raise VerificationError(
            "constraints",
            f"those of {f'AIR {number}' if statement.is_batch else 'the AIR'} do not give the"
            " quotient. The proof may be of another AIR, other public values or another"
            f" configuration, or not from {NAME} with its default Poseidon2",
        )
