"""The DEEP quotient, which has a low degree only if every claimed value is right::

    h(x) = Σ δ^i (f_i(x) - value_i) / (x - point_i)

The claims are the evaluations, and then the public inputs.
"""

from collections.abc import Sequence

from boojum_gpu import BF, VEF, ExtensionField
from boojum_gpu.ops_complex import (
    batch_inv_in_place,
    deep_quotient_except_public_inputs,
    deep_quotient_public_input,
)
from boojum_gpu.ops_simple import mul_add_into_z, set_to_zero, sub
from boojum_gpu.prover._protocol.field import P, Words, root
from boojum_gpu.prover._protocol.layout import Layout
from boojum_gpu.prover._stages.device import base_list, power_list, scalar
from boojum_gpu.prover._stages.evaluations import Evaluations
from boojum_gpu.prover._stages.oracle import Oracle
from boojum_gpu.prover._stages.setup import Fixed
from cudart_py import DeviceSlice, alloc_scratch


def deep_quotient(
    layout: Layout,
    fixed: Fixed,
    oracles: Sequence[Oracle],
    evaluations: Evaluations,
    public_inputs: Words,
    z: ExtensionField,
    delta: ExtensionField,
) -> DeviceSlice:
    """The codeword of h."""
    x, omega = fixed.points[: layout.points], root(layout.rows)

    def over_x_minus(point: DeviceSlice) -> DeviceSlice:
        inverses = alloc_scratch(point.dtype, len(x))
        sub(x, point, inverses)
        batch_inv_in_place(inverses)
        return inverses

    f = {group: part for oracle in oracles for group, part in oracle.codeword.items()}
    claims = sum(map(len, evaluations.on_device))
    deltas, h = power_list(delta, claims + len(public_inputs)), alloc_scratch(VEF, len(x))
    deep_quotient_except_public_inputs(
        f["variables"],
        f["witnesses"],
        f["constants"],
        f["sigmas"],
        f["products"][0],
        f["products"][1:],
        f["multiplicities"],
        f["lookup_a"],
        f["lookup_b"],
        f["tables"],
        f["quotient"],
        *evaluations.on_device,
        challenges=deltas[:claims],
        denom_at_z=over_x_minus(scalar(z)),
        denom_at_z_omega=over_x_minus(scalar(z * omega)),
        denom_at_zero=over_x_minus(base_list([0])) if layout.lookups else DeviceSlice.empty(BF),
        quotient=h,
    )

    numerator, weights = alloc_scratch(VEF, len(x)), deltas[claims:].chunks(1)
    for row, cells in layout.public_inputs_by_row().items():
        set_to_zero(numerator)
        for (number, column), weight in zip(cells, weights, strict=False):
            deep_quotient_public_input(
                f["variables"][column], int(public_inputs[number]), weight, numerator
            )
        mul_add_into_z(numerator, over_x_minus(base_list([pow(omega, row, P)])), h)
    return h
