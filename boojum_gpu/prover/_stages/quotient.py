"""Computes the quotient, one coset at a time. ``_protocol/constraints.py`` has the formulas.

q has a degree below Q n, so it takes Q cosets. But before its selector, the weighted sum of a gate
of degree d has a degree below d n. So d cosets settle that one column, and the others follow from
those by an NTT. The same goes for the lookups, whose degree is 2.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache
from itertools import groupby
from typing import Any

from boojum_gpu._device.operands import matrix_chunk
from boojum_gpu._device.views import DeviceMatrix, DeviceVectorChunk
from boojum_gpu._primitives import ntt, ordering
from boojum_gpu._primitives.powers import first_powers
from boojum_gpu.expr import Fused, fuse
from boojum_gpu.fields import BF, VEF, BaseElement
from boojum_gpu.gates import GateEvaluationParams, GateSum, sum_gates
from boojum_gpu.poly import Coefficients, Domain, Evaluations, LazyLde, Order
from boojum_gpu.prover._protocol.constraints import (
    Challenges,
    add_copy_terms,
    add_lookups_and_start,
    selector,
)
from boojum_gpu.prover._protocol.layout import ORACLES, PlacedGate, split
from boojum_gpu.prover._stages.fixed import DeviceSetup
from boojum_gpu.prover._stages.hash_gate import HashGate, is_hash_gate
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_set_async, u8

_CHUNKS_PER_GROUP = 4  # of σ columns; a fused kernel makes a loop of so many, but fewer save memory
_LOOKUP_DEGREE = 2
_ONLY_FOR_LOOKUPS = "multiplicities", "lookup_a", "lookup_b", "tables"


def quotient_parts(
    setup: DeviceSetup,
    oracles: Mapping[str, LazyLde],
    challenges: Challenges,
    alpha: DeviceSlice,
    stream: StreamLike,
) -> Coefficients:
    """Return q_0, q_1, ..., where q(x) = Σ x^(s n) q_s(x), from the witness and stage 2."""
    n, domain = setup.layout.rows, setup.layout.quotient_domain
    values = alloc_scratch(VEF, domain.size, stream)
    cosets = _Cosets(setup, oracles, challenges, alpha, stream)
    for number in range(domain.size // n):
        total = DeviceVectorChunk(values, number * n, n)
        cosets.compute(number, total)
        block = matrix_chunk("the quotient", total)
        ordering.bit_reverse(block, block, stream)
    del total, block, cosets
    coefficients = Evaluations(values, domain, Order.BIT_REVERSED).interpolate(stream)
    del values
    return coefficients.split(n, stream)


class _Cosets:
    """The sums of low degree are columns, from the highest degree down. The last has no selector:
    it takes the lookups, and the gates that need none.
    """

    def __init__(
        self,
        setup: DeviceSetup,
        oracles: Mapping[str, LazyLde],
        challenges: Challenges,
        alpha: DeviceSlice,
        stream: StreamLike,
    ) -> None:
        self._setup, self._oracles, self._stream = setup, oracles, stream
        self._layout, self._challenges = layout, _ = setup.layout, challenges
        self._weights = first_powers(alpha, layout.terms, stream)

        limit = layout.vk.quotient_degree // 2 if setup.storage.gate_sums else 0
        low = [gate for gate in layout.gates if _degree(gate) <= limit]
        high = [gate for gate in layout.gates if _degree(gate) > limit]
        self._high = [gate for gate in high if not is_hash_gate(gate)]
        self._hash_gates = [
            HashGate(layout, gate, oracles["witness"], self._weights, stream)
            for gate in filter(is_hash_gate, high)
        ]
        kinds = sorted({(_degree(g), g.path) for g in low} | {(_LOOKUP_DEGREE, ())}, reverse=True)
        self._degrees, self._paths = zip(*kinds, strict=True)
        self._low = sorted(
            ((kinds.index((_degree(g), g.path)), g) for g in low), key=lambda x: x[0]
        )
        # For each coset so far, the sums that were computed on it, modulo its vanishing polynomial.
        self._remainders: list[Coefficients] = []

    def compute(self, number: int, total: DeviceVectorChunk) -> None:
        layout, stream, coset = self._layout, self._stream, self._layout.coset(number)
        x = Evaluations.of_points(coset, stream=stream)
        vanishing = coset.shift**coset.size - 1  # which is the same on all of a coset
        with ExitStack() as borrowed:
            row = self._columns(coset, number < _LOOKUP_DEGREE, borrowed)
            sums = self._low_sums(number, row, x, vanishing)
            _selected(self._paths)(sums, row["constants"].values, out=total, stream=stream)
            del sums
            self._sum_gates([(0, gate) for gate in self._high], row, total, with_selectors=True)
            for hash_gate in self._hash_gates:
                hash_gate.add_to(total, row, coset)

            chunks = 1 if "setup" in self._setup.storage.on_host else _CHUNKS_PER_GROUP
            all_sigmas = self._setup.polynomials[: layout.columns["variables"]]
            groups = all_sigmas.groups(coset, chunks * layout.vk.quotient_degree)
            sigmas = (group.on(coset, stream) for _, group in groups)
            known = x, vanishing, self._challenges, DeviceMatrix(self._weights, 1)
            add_copy_terms(layout, total, row, sigmas, *known, out=total, stream=stream)

    def _columns(self, coset: Domain, has_lookups: bool, borrowed: ExitStack) -> dict[str, Any]:
        """Return all groups on the coset but σ. In each oracle the lookups' own come last."""
        layout, row = self._layout, dict[str, Any]()
        fixed = self._setup.polynomials[layout.columns["variables"] :]
        for name, oracle in (*self._oracles.items(), ("setup", fixed)):
            groups = (g for g in ORACLES[name] if has_lookups or g not in _ONLY_FOR_LOOKUPS)
            counts = {group: layout.columns[group] for group in groups if group != "sigmas"}
            part = oracle[: sum(counts.values())]
            if name in self._setup.storage.in_place:
                row |= split(borrowed.enter_context(part.in_place_on(coset, self._stream)), counts)
            else:
                row |= split(part.on(coset, self._stream), counts)
        return row | {"first product": row["products"][0]}

    def _low_sums(
        self, number: int, row: dict[str, Any], x: Evaluations, vanishing: BaseElement
    ) -> DeviceMatrix:
        """Compute those that earlier cosets have not settled, and extend the rest."""
        layout, stream, count = self._layout, self._stream, len(self._degrees)
        sums = DeviceMatrix(alloc_scratch(VEF, count * layout.rows, stream), layout.rows)
        if unsettled := sum(degree > number for degree in self._degrees):
            computed = sums[:unsettled]
            memory_set_async(computed.slice().transmute(u8), 0, stream)
            gates = [(column, gate) for column, gate in self._low if column < unsettled]
            self._sum_gates(gates, row, computed, with_selectors=False)
            if unsettled == count:
                known = x, vanishing, self._challenges, DeviceMatrix(self._weights, 1)
                add_lookups_and_start(layout, sums[-1], row, *known, out=sums[-1], stream=stream)
            if layout.vk.quotient_degree > _LOOKUP_DEGREE:
                self._remainders.append(Evaluations(computed, x.domain).interpolate(stream))
        for degree, members in groupby(range(unsettled, count), self._degrees.__getitem__):
            columns = [*members]
            part = slice(columns[0], columns[-1] + 1)
            earlier = [remainders[part].values for remainders in self._remainders[:degree]]
            _combined(earlier, self._lagrange(degree, number), out=sums[part], stream=stream)
        extended, shift = matrix_chunk("the sums", sums[unsettled:]), int(x.domain.shift)
        ntt.transform(extended, extended, stream, inverse=False, reversed_input=True, shift=shift)
        return sums

    def _lagrange(self, degree: int, number: int) -> list[BaseElement]:
        """On a coset x^n is a constant t. The remainder modulo x^n - t is a polynomial in t, of a
        degree below ``degree``. So these weights take the first cosets' remainders to another's.
        """
        *known, t = (
            self._layout.coset(k).shift ** self._layout.rows for k in (*range(degree), number)
        )
        return [
            math.prod(((t - b) / (a - b) for b in known if b != a), start=BF.ONE) for a in known
        ]

    def _sum_gates(
        self,
        gates: Sequence[tuple[int, PlacedGate]],
        row: dict[str, Any],
        target: DeviceMatrix | DeviceVectorChunk,
        with_selectors: bool,
    ) -> None:
        sums = [GateSum(_params(g, with_selectors), g.first_term, column) for column, g in gates]
        inputs = row["variables"].values, row["witnesses"].values, row["constants"].values
        sum_gates(sums, *inputs, self._weights, target, self._stream)


def _degree(placed: PlacedGate) -> int:
    return max(placed.gate.degree or 0, _LOOKUP_DEGREE)


def _params(placed: PlacedGate, with_selector: bool) -> GateEvaluationParams:
    path = placed.path if with_selector else ()
    return GateEvaluationParams(
        placed.gate.id,
        selector_mask=sum(bit << i for i, bit in enumerate(path)),
        selector_count=len(path),
        repetitions_count=placed.repetitions,
        initial_variables_offset=placed.first_variable,
        initial_witnesses_offset=0,
        initial_constants_offset=len(placed.path) - len(path),
        repetition_variables_offset=placed.gate.variables,
        repetition_witnesses_offset=placed.gate.witnesses,
        repetition_constants_offset=placed.constant_step,
    )


@fuse
def _combined(matrices: Any, weights: Any) -> Any:
    return sum(matrix * weight for matrix, weight in zip(matrices, weights, strict=True))


@lru_cache(maxsize=64)
def _selected(paths: tuple[Any, ...]) -> Fused:
    def total(sums: Any, constants: Any) -> Any:
        return sum(s * selector(path, constants) for s, path in zip(sums, paths, strict=True))

    return fuse(total)
