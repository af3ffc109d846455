"""Computes the columns of stage 2. ``_protocol/constraints.py`` has the formulas."""

from collections.abc import Mapping
from typing import Any

from boojum_gpu._device.operands import Matrix, matrix_chunk
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import elementwise, scan
from boojum_gpu.expr import Row, fuse
from boojum_gpu.poly import Domain, Evaluations, LazyLde
from boojum_gpu.prover._protocol.constraints import (
    Challenges,
    column_shifts,
    copy_factors,
    lookup_denominators,
)
from boojum_gpu.prover._stages.fixed import DeviceSetup, new_matrix
from cudart_py import StreamLike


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
            _lookup_fractions(*columns, *challenges.of_lookups, out=matrix[count:], stream=stream)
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
        factors = *columns, shifts[part], x, *challenges.of_copies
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
