"""A whole STARK, with no CUDA: python examples/stark.py [LOG_ROWS]

It shows that the public ``result`` ends column 0 of a trace that starts with 1..8, and whose row
is always followed by ``step(row)``. The proof has 100 conjectured bits, and hides nothing.
"""

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

from boojum_gpu import fields, fri
from boojum_gpu.commitment import commit, commit_to_coefficients
from boojum_gpu.expr import Fused, Rotations, fuse, weighted_sum
from boojum_gpu.fields import BaseElement, ExtensionElement, Words
from boojum_gpu.hashes import Transcript
from boojum_gpu.poly import Domain, Evaluations

FIELD = fields.Goldilocks  # or BabyBear, or KoalaBear
WIDTH, CONFIG = 8, fri.FriConfig(lde_factor=2, cap_size=4, num_queries=100, field=FIELD)
Proof = tuple[Words, Words, fri.OpeningProof]  # with the caps of the trace and the quotient


def step(row: Sequence[Any]) -> list[Any]:
    return [row[i] ** 2 * row[(i + 1) % WIDTH] + row[(i + 2) % WIDTH] + i + 1 for i in range(WIDTH)]


def make_trace(rows: int) -> list[Sequence[BaseElement]]:
    trace = [[FIELD(i + 1) for i in range(WIDTH)]]
    while len(trace) < rows:
        trace.append(step(trace[-1]))
    return list(zip(*trace, strict=True))  # as columns


@cache
def quotient(rows: int) -> Fused:
    """Each constraint is divided by a polynomial that is 0 in the rows where it must hold."""
    domain = Domain(rows, field=FIELD)

    def function(row: Any, x: Any, alpha: Any, result: Any) -> Any:
        steps = weighted_sum(alpha, row.rotate(1) - step(row))
        start = weighted_sum(alpha, row - range(1, WIDTH + 1), first=WIDTH)
        end, last = alpha ** (2 * WIDTH) * (row[0] - result), x - domain.point(-1)
        return steps * (last / domain.vanishing(x)) + start / (x - 1) + end / last

    return fuse(function)


def claims(rows: int, z: ExtensionElement) -> list[fri.Claim]:
    """Open the trace in two neighbouring rows, and the quotient."""
    return [fri.Claim(z * Domain(rows, field=FIELD).generator, 0), fri.Claim(z, 0), fri.Claim(z, 1)]


def prove(trace: Evaluations, result: BaseElement) -> Proof:
    rows, transcript = trace.domain.size, Transcript.on_device(field=FIELD)
    committed = commit(trace, CONFIG.lde_factor, CONFIG.cap_size)
    transcript.absorb(rows, result, committed.cap)
    lde = committed.evaluations
    q = quotient(rows)(lde, lde.points(), transcript.challenge(), result)
    # The quotient's degree is below 2 * rows, so it is committed to as two halves.
    halves = commit_to_coefficients(q.interpolate().split(rows), CONFIG.lde_factor, CONFIG.cap_size)
    transcript.absorb(halves.cap)
    wanted = claims(rows, transcript.challenge())
    return (
        committed.cap,
        halves.cap,
        fri.prove_openings(CONFIG, transcript, [committed, halves], wanted),
    )


def verify(rows: int, result: BaseElement, proof: Proof) -> None:
    (trace_cap, quotient_cap, openings), transcript = proof, Transcript(field=FIELD)
    transcript.absorb(rows, result, trace_cap)
    alpha = transcript.challenge()
    transcript.absorb(quotient_cap)
    z = transcript.challenge()
    trees = [fri.Committed(trace_cap, WIDTH), fri.Committed(quotient_cap, 2, is_extension=True)]
    after, row, (low, high) = fri.verify_claims(
        CONFIG, transcript, rows, trees, claims(rows, z), openings
    )
    if quotient(rows)(Rotations({0: row, 1: after}), z, alpha, result) != low + z**rows * high:
        raise fri.VerificationError("constraints", "at z they do not give the quotient")


if __name__ == "__main__":
    size = 1 << (int(sys.argv[1]) if len(sys.argv) > 1 else 6)
    columns = make_trace(size)
    verify(size, columns[0][-1], prove(Evaluations(columns), columns[0][-1]))
    print(f"proved and verified: after {size} rows, column 0 holds {int(columns[0][-1])}")
