"""Computes the columns of a proof's oracles. ``_protocol/constraints.py`` has the formulas."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from boojum_gpu._device.operands import Matrix, matrix_chunk
from boojum_gpu._device.views import DeviceMatrix, DeviceVectorChunk
from boojum_gpu._primitives import elementwise, ordering, scan, trace
from boojum_gpu.expr import Row, fuse
from boojum_gpu.fields import BF, VEF, ExtensionField, Words
from boojum_gpu.gates import GateEvaluationParams, evaluate_gates
from boojum_gpu.poly import Coefficients, Domain, Evaluations, LazyLde, Order
from boojum_gpu.prover._circuit.arrays import Indexes
from boojum_gpu.prover._protocol.constraints import (
    Challenges,
    column_shifts,
    copy_factors,
    lookup_denominators,
    quotient_at,
)
from boojum_gpu.prover._protocol.layout import PlacedGate, split
from boojum_gpu.prover._stages.fixed import DeviceSetup, new_matrix
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, memory_upload, upload_scratch

_CHUNKS_PER_GROUP = 4  # of σ columns; a fused kernel makes a loop of so many, but fewer save memory


def witness_columns(
    setup: DeviceSetup, values: Words, multiplicities: Indexes, stream: StreamLike
) -> DeviceMatrix:
    """Give each cell its variable's value, and each row of the tables its multiplicity."""
    matrix = new_matrix(setup.layout, "witness", stream)
    on_device, rest = upload_scratch(BF, values[: setup.value_count], stream), matrix.slice()
    for kind in "variables", "witnesses":
        for cells in setup.cells(kind, stream):
            selected, rest = rest.split_at(len(cells))
            trace.select(cells, on_device, selected, stream)
    counts, padding = rest.split_at(len(multiplicities))
    memory_upload(counts, multiplicities.astype(np.uint64), stream)
    elementwise.fill(0, Matrix.column(padding), stream)
    return matrix


def stage_2_columns(
    setup: DeviceSetup, witness: LazyLde, challenges: Challenges, stream: StreamLike
) -> DeviceMatrix:
    """Compute the copy constraints' products, and the lookups' fractions."""
    layout, matrix = setup.layout, new_matrix(setup.layout, "stage_2", stream)
    inputs, rows = layout.groups(witness=witness, setup=setup.polynomials), Domain(layout.rows)
    count = layout.columns["products"]
    _copy_products(inputs, layout.vk.quotient_degree, challenges, matrix[:count], stream)
    if layout.lookups:
        variables = inputs["variables"][layout.first_lookup : layout.first_boolean]
        others = inputs["multiplicities"], inputs["constants"][-1:], inputs["tables"]
        with variables.in_place_on(rows, stream) as looked_up:  # unless the rows are kept
            columns = looked_up.values, *(part.on(rows, stream).values for part in others)
            _lookup_fractions(*columns, *challenges[2:], out=matrix[count:], stream=stream)
    return matrix


def _copy_products(
    inputs: Mapping[str, LazyLde],
    chunk: int,
    challenges: Challenges,
    products: DeviceMatrix,
    stream: StreamLike,
) -> None:
    rows, count = Domain(products.rows()), products.cols()
    x = Evaluations.of_points(rows, stream=stream).values
    shifts = column_shifts(rows.size, len(inputs["variables"]))
    # First P_(s+1) / P_0, which needs no other row. The whole row's ratio takes the place of P_0.
    elementwise.fill(1, Matrix.column(products[0]), stream)
    for s in range(count):
        part = slice(s * chunk, min((s + 1) * chunk, len(shifts)))
        columns = (inputs[group][part].on(rows, stream).values for group in ("variables", "sigmas"))
        factors = *columns, shifts[part], x, *challenges[:2]
        _next_product(products[s], *factors, out=products[(s + 1) % count], stream=stream)
        del factors  # so that the next chunk can take their memory
    scan.scan(products[0], products[0], stream, product=True)
    ratios = matrix_chunk("the products", products[1:count])
    elementwise.MULTIPLY.launch([ratios, Matrix.column(products[0])], ratios, stream)


@fuse
def _next_product(previous: Any, *chunk_and_challenges: Any) -> Any:
    numerator, denominator = copy_factors(*chunk_and_challenges)
    return previous * numerator / denominator


@fuse
def _lookup_fractions(variables: Any, multiplicities: Any, table_ids: Any, *rest: Any) -> Any:
    denominators = lookup_denominators(variables, table_ids[0], *rest)
    return Row([1] * (len(denominators) - 1) + [*multiplicities]) / denominators


def quotient_parts(
    setup: DeviceSetup,
    oracles: Mapping[str, LazyLde],
    challenges: Challenges,
    alpha: ExtensionField,
    stream: StreamLike,
) -> Coefficients:
    """Return q_0, q_1, ..., where q(x) = Σ x^(s n) q_s(x), from the witness and stage 2.

    q has a degree below Q n, so it is computed on Q cosets, one at a time.
    """
    n, domain = setup.layout.rows, setup.layout.quotient_domain
    values = alloc_scratch(VEF, domain.size, stream)
    elementwise.fill(0, Matrix.column(values), stream)
    alphas = alpha, upload_scratch(VEF, [alpha], stream)
    for number in range(domain.size // n):
        total = DeviceVectorChunk(values, number * n, n)
        _on_coset(setup, oracles, setup.layout.coset(number), challenges, *alphas, total, stream)
        block = matrix_chunk("the quotient", total)
        ordering.bit_reverse(block, block, stream)
    del total, block
    coefficients = Evaluations(values, domain, Order.BIT_REVERSED).interpolate(stream)
    del values
    return coefficients.split(n, stream)


def _on_coset(
    setup: DeviceSetup,
    oracles: Mapping[str, LazyLde],
    coset: Domain,
    challenges: Challenges,
    alpha: ExtensionField,
    alpha_on_device: DeviceSlice,
    total: DeviceVectorChunk,
    stream: StreamLike,
) -> None:
    layout, variables = setup.layout, setup.layout.columns["variables"]
    with ExitStack() as borrowed:
        row = layout.groups(
            **{
                name: borrowed.enter_context(oracle.in_place_on(coset, stream))
                if name in setup.storage.in_place
                else oracle.on(coset, stream)
                for name, oracle in oracles.items()
            }
        )
        counts = {group: layout.columns[group] for group in ("constants", "tables")}
        row |= split(setup.polynomials[variables:].on(coset, stream), counts)
        row["first product"] = row["products"][0]
        columns = row["variables"].values, row["witnesses"].values, row["constants"].values
        gates = map(_gate_params, layout.gates)
        evaluate_gates(gates, *columns, alpha_on_device, total, layout.lookup_terms, stream)

        chunks = 1 if "setup" in setup.storage.on_host else _CHUNKS_PER_GROUP
        multiple = chunks * layout.vk.quotient_degree
        groups = setup.polynomials[:variables].groups(coset, multiple)
        sigmas = (group.on(coset, stream) for _, group in groups)
        x = Evaluations.of_points(coset, stream=stream)
        vanishing = coset.shift**coset.size - 1  # which is the same on all of a coset
        quotient_at(
            layout, row, sigmas, x, vanishing, total, challenges, alpha, out=total, stream=stream
        )


def _gate_params(placed: PlacedGate) -> GateEvaluationParams:
    return GateEvaluationParams(
        placed.gate.id,
        selector_mask=sum(bit << i for i, bit in enumerate(placed.path)),
        selector_count=len(placed.path),
        repetitions_count=placed.repetitions,
        initial_variables_offset=placed.first_variable,
        initial_witnesses_offset=0,
        initial_constants_offset=0,
        repetition_variables_offset=placed.gate.variables,
        repetition_witnesses_offset=placed.gate.witnesses,
        repetition_constants_offset=placed.constant_step,
    )
