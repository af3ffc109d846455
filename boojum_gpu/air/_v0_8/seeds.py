"""What a transcript absorbs as each of three layers starts: the STARK, the openings and FRI.

A seed has the layer's name, the hash of a text that lists its steps, and some sizes. So two proofs
of different shapes share no challenge.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from boojum_gpu._bits import log2
from boojum_gpu.air._v0_8.keccak import keccak_256
from boojum_gpu.air._v0_8.statement import Statement
from boojum_gpu.fields import Field

_BYTES_PER_ELEMENT = 3


class Seeds(NamedTuple):
    stark: list[int]
    openings: list[int]
    fri: list[int]


@lru_cache(maxsize=64)
def seeds_of(statement: Statement) -> Seeds:
    stark = _batch_stark if statement.is_batch else _uni_stark
    return Seeds(stark(statement), _openings(statement), _fri(statement))


class _Steps:
    """Collects the lines of that text."""

    def __init__(self, field: Field) -> None:
        self._lines: list[str] = []
        degree = field.Extension.DEGREE
        bases = {1: "scalar-basis-v1", degree: f"power-basis-v1:X^{degree}-{field.NON_RESIDUE}"}
        self.base, self.extension = (
            f"Algebra({field.ORDER}^{size};{keccak_256(f'p3-{basis}'.encode()).hex()})"
            for size, basis in bases.items()
        )

    def add(self, kind: str, label: str, count: int | None, content: str) -> None:
        length = "Scalar" if count is None else f"Fixed({count})"
        self._lines.append(f"Atomic {kind} {len(label)} {label} {length} {content}")

    def commitment(self, label: str, is_there: object = True) -> None:
        if is_there:
            self.add("Message", label, None, "Opaque")

    def challenge(self, label: str) -> None:
        self.add("Challenge", label, None, self.extension)

    def work(self, label: str, bits: int, even_without_bits: bool = False) -> None:
        if bits or even_without_bits:
            self.add("Pow", label, bits, self.base)

    def inner_layer(self, label: str) -> None:
        self._lines += [
            f"{end} Protocol {len(label)} {label} None Marker" for end in ("Begin", "End")
        ]

    def seed(self, name: str, sizes: Iterable[int]) -> list[int]:
        count, digits = len(self._lines), len(str(len(self._lines) - 1))
        text = f"Plonky3 Fiat-Shamir Transcript ({count} interactions)\n"
        text += "".join(f"{i:0{digits}} {line}\n" for i, line in enumerate(self._lines))
        label = _with_length(b"".join(_with_length(size.to_bytes(8)) for size in sizes))
        head = (b"\1" + name.encode()).ljust(63, b"\0") + bytes([len(name)])
        data = head + keccak_256(text.encode()) + label + b"\x80"
        starts = range(0, len(data), _BYTES_PER_ELEMENT)
        return [
            len(data),
            *(int.from_bytes(data[i : i + _BYTES_PER_ELEMENT], "little") for i in starts),
        ]


def _with_length(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def _uni_stark(statement: Statement) -> list[int]:
    config, (table,) = statement.config, statement.tables
    steps, air = _Steps(config.field), table.air
    steps.commitment("trace_commitment")
    steps.commitment("preprocessed_commitment", air.preprocessed_width)
    steps.add("Public", "public_values", air.num_public_values, steps.base)
    steps.challenge("alpha")
    steps.commitment("quotient_commitment")
    steps.commitment("random_commitment", config.hiding)
    steps.work("ood_pow", config.ood_proof_of_work_bits)
    steps.challenge("zeta")
    steps.inner_layer("opening_argument")
    heights = *statement.degree_bits, log2(table.rows)
    widths = air.width, air.preprocessed_width, len(air.periodic_columns), table.chunks
    opens_next = map(bool, (air.main_next_row_columns, air.preprocessed_next_row_columns))
    return steps.seed("p3-uni-stark", [*heights, *widths, *opens_next])


def _batch_stark(statement: Statement) -> list[int]:
    """The heights are the first messages, and follow the seed as extension values."""
    config, airs = statement.config, [table.air for table in statement.tables]
    steps = _Steps(config.field)
    for _ in airs:
        steps.add("Message", "degree_bits", None, steps.extension)
    steps.commitment("main_commitment")
    for air in airs:
        steps.add("Public", "public_values", air.num_public_values, steps.base)
    steps.commitment("preprocessed_commitment", "preprocessed" in statement.trees)
    if "permutation" in statement.trees:
        steps.work("lookup_pow", config.lookup_proof_of_work_bits, even_without_bits=True)
        steps.challenge("lookup_alpha")
        steps.challenge("lookup_beta")
        steps.commitment("permutation_commitment")
        for _ in statement.trees["permutation"]:
            steps.add("Message", "lookup_terminal", None, steps.extension)
    steps.challenge("constraint_challenge")
    steps.commitment("quotient_commitment")
    steps.commitment("randomization_commitment", config.hiding)
    steps.work("ood_pow", config.ood_proof_of_work_bits, even_without_bits=True)
    steps.challenge("zeta")
    steps.inner_layer("opening_argument")
    sizes = len(airs), *(air.width for air in airs), *(air.preprocessed_width for air in airs)
    heights = [
        word
        for bits in statement.degree_bits
        for word in config.field.Extension(bits, 0, 0, 0).words
    ]
    return steps.seed("p3-batch-stark", sizes) + heights


def _openings(statement: Statement) -> list[int]:
    steps, sizes = _Steps(statement.config.field), [len(statement.trees)]
    for matrices in statement.trees.values():
        sizes += [len(matrices), *(matrix.points for matrix in matrices)]
    for opening in statement.openings:
        steps.add("Message", "claimed_evaluations", opening.matrix.columns, steps.extension)
    steps.work("batch_pow", statement.config.batch_proof_of_work_bits)
    steps.challenge("alpha")
    steps.inner_layer("low_degree_test")
    return steps.seed("p3-fri-pcs", sizes)


def _fri(statement: Statement) -> list[int]:
    config, steps = statement.config, _Steps(statement.config.field)
    for _ in statement.folds:
        steps.commitment("commit_phase_commitment")
        steps.work("commit_pow", config.commit_proof_of_work_bits)
        steps.challenge("fold_challenge")
    steps.add("Message", "final_poly", 1 << config.log_final_poly_len, steps.extension)
    steps.work("query_pow", config.query_proof_of_work_bits)
    steps.add(
        "Challenge", "query_indices", config.num_queries, f"Bits({log2(statement.heights[0])})"
    )
    return steps.seed("p3-fri", [config.log_blowup, config.max_log_arity, *statement.folds])
