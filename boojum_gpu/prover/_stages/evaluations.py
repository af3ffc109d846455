"""The values that the proof claims: all columns at z, P_0 at ωz, and the lookups' columns at 0."""

from collections.abc import Sequence
from typing import NamedTuple

from boojum_gpu import BF, DeviceMatrix, DeviceMatrixChunk, ExtensionField
from boojum_gpu.barycentric import EvalBaseAtExt, EvalExtAtExt, batch_eval
from boojum_gpu.ops_simple import set_by_ref
from boojum_gpu.prover._protocol.field import Words, root
from boojum_gpu.prover._protocol.layout import OVER_THE_EXTENSION, Layout, split
from boojum_gpu.prover._stages.device import power_column
from boojum_gpu.prover._stages.oracle import Oracle
from cudart_py import DeviceSlice, alloc_scratch


class Evaluations(NamedTuple):
    """Three lists of extension values: at z, at ωz and at 0."""

    on_device: tuple[DeviceSlice, DeviceSlice, DeviceSlice]
    on_host: tuple[Words, Words, Words]


def evaluate(layout: Layout, oracles: Sequence[Oracle], z: ExtensionField) -> Evaluations:
    """A polynomial's value is the sum of its coefficients, weighted by the point's powers."""
    coefficients = {group: part for o in oracles for group, part in o.coefficients.items()}
    lookups = {group: layout.columns[group] for group in ("lookup_a", "lookup_b")}
    count = sum(layout.columns.values())
    values = alloc_scratch(ExtensionField, count + 1 + sum(lookups.values()))
    at_z, at_z_omega, at_0 = values[:count], values[count : count + 1], values[count + 1 :]

    powers = power_column(z, layout.rows)
    for group, results in split(at_z, layout.columns).items():
        impl = EvalExtAtExt if group in OVER_THE_EXTENSION else EvalBaseAtExt
        batch_eval(impl, coefficients[group], powers, None, None, results)
    powers = power_column(z * root(layout.rows), layout.rows)
    batch_eval(EvalExtAtExt, coefficients["products"][:1], powers, None, None, at_z_omega)
    for group, results in split(at_0, lookups).items():
        lowest = DeviceMatrixChunk(coefficients[group].slice().transmute(BF), layout.rows, 0, 1)
        set_by_ref(lowest, DeviceMatrix(results.transmute(BF), 1))

    pairs = values.to_numpy()
    on_host = pairs[:count], pairs[count : count + 1], pairs[count + 1 :]
    return Evaluations((at_z, at_z_omega, at_0), on_host)
