"""What the two runs of FRI show.

The first opens all columns at z, P_0 at ωz, the lookups' columns at 0, and the public inputs.

The second is the degree proof. The lookup sums are read from S = Σ A_r - B at 0, which is right
only if S has a degree below n. An opening allows a column the degree n, so this run tests::

    g(x) = S(x) + λ (S(x) - S(z)) / (x - z)

docs/security.md has the argument.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from boojum_gpu.expr import Fused, fuse
from boojum_gpu.fri import Claim
from boojum_gpu.poly import Domain
from boojum_gpu.prover._protocol.constraints import lookup_sum
from boojum_gpu.prover._protocol.layout import Layout, split

# The transcript absorbs this before it gives λ, which discards the words left from the queries.
DEGREE_PROOF_TAG = int.from_bytes(b"degree", "little")


def opened_columns(layout: Layout) -> list[list[tuple[int, range]]]:
    """List for the points z, ωz and 0 the columns that the proof has values of there."""
    oracle, products = layout.places["products"]
    return [
        [layout.places[group] for group in layout.columns],
        [(oracle, products[:1])],
        [layout.places[group] for group in ("lookup_a", "lookup_b") if layout.lookups],
    ]


def public_order(layout: Layout) -> list[int]:
    """List the public inputs' numbers as they are claimed: row by row, as each first appears."""
    by_row: dict[int, list[int]] = {}
    for number, (_, row) in enumerate(layout.vk.public_inputs_locations):
        by_row.setdefault(row, []).append(number)
    return [number for numbers in by_row.values() for number in numbers]


def all_claims(layout: Layout, points: Sequence[Any], values: Any, public: Any) -> list[Claim]:
    """``values`` has those at all three ``points``, and ``public`` is in ``public_order``.

    Both are lists, or slices on the device.
    """
    claims: list[Claim] = []
    for point, places in zip(points, opened_columns(layout), strict=True):
        for oracle, part in places:
            claims.append(Claim(point, oracle, part, values[: len(part)]))
            values = values[len(part) :]
    cells = (layout.vk.public_inputs_locations[number] for number in public_order(layout))
    for row, in_row in groupby(cells, lambda cell: cell[1]):
        point, columns = Domain(layout.rows).point(row), [column for column, _ in in_row]
        claims.append(Claim(point, 0, columns, public[: len(columns)], is_absorbed=True))
        public = public[len(columns) :]
    return claims


def degree_test(layout: Layout, z: Any, values: Any, weight: Any) -> tuple[Any, ...]:
    """Return g for the ``weight`` λ as a fused function of stage 2, with its arguments."""
    places = split(range(sum(layout.columns.values())), layout.columns)
    at_z = values[places["lookup_a"].start : places["lookup_b"].stop]
    return _degree_function(layout.columns["products"]), z, at_z, weight


@lru_cache(maxsize=64)
def _degree_function(first_column: int) -> Fused:
    def g(x: Any, rows: Any, z: Any, at_z: Any, weight: Any) -> Any:
        total = lookup_sum(rows[0][first_column:])
        return total + weight * (total - lookup_sum(at_z)) / (x - z)

    return fuse(g)
