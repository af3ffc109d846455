"""The lookup argument, by logarithmic derivatives.

An entry e, with its table's id last, stands for ``β + Σ γ^j e_j``. With a_r that of a row's lookup
r, b that of the tables' row and m its multiplicity, the columns of stage 2 are::

    A_r = 1 / a_r        B = m / b

Their sums over all rows agree only if every lookup is in its table.
"""

from boojum_gpu import VEF
from boojum_gpu.ops_complex import (
    batch_inv_in_place,
    lookup_aggregated_table_values,
    lookup_quotient_a_and_b,
    lookup_subargs_a_and_b,
)
from boojum_gpu.prover._protocol.layout import Layout
from boojum_gpu.prover._protocol.transcript import Challenges
from boojum_gpu.prover._stages.device import halves, power_list
from boojum_gpu.prover._stages.oracle import Columns
from cudart_py import DeviceSlice, alloc_scratch


class Lookups:
    def __init__(self, layout: Layout, challenges: Challenges) -> None:
        self._layout, self._width = layout, layout.lookup_width
        gammas = power_list(challenges.lookup_gamma, self._width + 1)
        self._beta_and_gammas = *halves(challenges.lookup_beta), gammas

    def fill(self, rows: Columns) -> None:
        over_b = alloc_scratch(VEF, self._layout.rows)
        lookup_aggregated_table_values(
            rows["tables"], *self._beta_and_gammas, over_b, self._width + 1
        )
        batch_inv_in_place(over_b)
        lookup_subargs_a_and_b(
            rows["variables"][self._layout.lookup_columns],
            rows["lookup_a"],
            rows["lookup_b"],
            *self._beta_and_gammas,
            table_id_col=rows["constants"][-1],
            aggregated_table_values_inv=over_b,
            multiplicity_cols=rows["multiplicities"],
            num_cols_per_subarg=self._width,
        )
        for r in range(self._layout.lookups):
            batch_inv_in_place(rows["lookup_a"][r])

    def add_terms(self, coset: Columns, alphas: DeviceSlice, total: DeviceSlice) -> None:
        """A_r a_r - 1 for each r, and B b - m."""
        lookup_quotient_a_and_b(
            coset["variables"][self._layout.lookup_columns],
            coset["tables"],
            coset["lookup_a"],
            coset["lookup_b"],
            *self._beta_and_gammas,
            powers_of_alpha=alphas,
            table_id_col=coset["constants"][-1],
            multiplicity_cols=coset["multiplicities"],
            quotient=total,
            num_cols_per_subarg=self._width,
        )
