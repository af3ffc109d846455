"""A committed set of polynomials, in the forms that later stages read."""

from typing import TypeAlias

from boojum_gpu import BF, VEF, DeviceMatrix
from boojum_gpu._bits import log2, reverse_bits
from boojum_gpu.commitment import commit_to_coefficients
from boojum_gpu.ntt import batch_ntt_out_of_place
from boojum_gpu.ops_complex import bit_reverse_in_place
from boojum_gpu.prover._protocol.layout import OVER_THE_EXTENSION, Layout
from boojum_gpu.prover._stages.device import as_type, new_matrix

Columns: TypeAlias = dict[str, DeviceMatrix]  # by group; see Layout.columns


def groups_of(layout: Layout, oracle: str, matrix: DeviceMatrix) -> Columns:
    parts = layout.split_leaf(oracle, matrix).items()
    return {g: as_type(VEF, part) if g in OVER_THE_EXTENSION else part for g, part in parts}


def _transform(source: DeviceMatrix, inverse: bool, log_cosets: int, coset: int) -> DeviceMatrix:
    """From natural to bit-reversed order."""
    rows, cols = source.rows(), source.cols()
    target = new_matrix(BF, cols, rows)
    sides = source.slice(), target.slice(), log2(rows), cols, 0, 0, rows, rows
    batch_ntt_out_of_place(*sides, False, inverse, log_cosets, coset)
    return target


def interpolate(rows: DeviceMatrix) -> DeviceMatrix:
    coefficients = _transform(rows, True, 0, 0)
    bit_reverse_in_place(coefficients)
    return coefficients


class Oracle:
    """One of the four: witness, stage 2, quotient or setup."""

    def __init__(self, layout: Layout, name: str, coefficients: DeviceMatrix) -> None:
        self._layout, self._name, self._coefficients = layout, name, coefficients
        self._kept_cosets: list[Columns] = []
        self.commitment = commit_to_coefficients(
            coefficients, layout.vk.fri_lde_factor, layout.vk.cap_size
        )
        self.coefficients = groups_of(layout, name, coefficients)
        self.codeword = groups_of(layout, name, self.commitment.codeword)

    def on_coset(self, number: int) -> Columns:
        """The values on block ``number`` of the quotient's domain, in bit-reversed order."""
        if self._kept_cosets:
            return self._kept_cosets[number]
        cosets = max(self._layout.vk.quotient_degree, 2)  # with 1 there would be no shift
        values = _transform(self._coefficients, False, log2(cosets), reverse_bits(number, cosets))
        return groups_of(self._layout, self._name, values)

    def keep_cosets(self) -> None:
        self._kept_cosets = [*map(self.on_coset, range(self._layout.vk.quotient_degree))]
