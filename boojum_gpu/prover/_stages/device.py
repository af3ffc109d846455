"""Device memory for the stages. All of it is pooled, and all work is on the default stream."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from boojum_gpu import BF, VEF, DeviceMatrix, ExtensionField
from boojum_gpu.extension_field import convert
from boojum_gpu.ops_complex import get_powers_by_val
from boojum_gpu.poseidon2 import absorb
from boojum_gpu.prover._protocol.transcript import WIDTH
from cudart_py import DeviceSlice, alloc_scratch, upload_scratch


def new_matrix(dtype: Any, cols: int, rows: int) -> DeviceMatrix:
    return DeviceMatrix(alloc_scratch(dtype, cols * rows), rows)


def as_type(dtype: Any, matrix: DeviceMatrix) -> DeviceMatrix:
    """A column of ``VEF`` is two of ``BF``."""
    return DeviceMatrix(matrix.slice().transmute(dtype), matrix.stride())


def base_list(values: Sequence[int]) -> DeviceSlice:
    return upload_scratch(BF, np.array(values, np.uint64))


def extension_list(values: Sequence[ExtensionField]) -> DeviceSlice:
    return base_list([int(c) for value in values for c in value.coeffs]).transmute(ExtensionField)


def scalar(value: ExtensionField) -> DeviceSlice:
    """One ``VEF`` value, which ``ops_simple`` repeats for every row."""
    return extension_list([value]).transmute(VEF)


def halves(value: ExtensionField) -> tuple[DeviceSlice, DeviceSlice]:
    """c0 and c1 as variables of their own, as the row kernels take β and γ."""
    return extension_list([value]).transmute(BF).split_at(1)


def power_column(base: ExtensionField, count: int) -> DeviceSlice:
    column = alloc_scratch(VEF, count)
    get_powers_by_val(base, 0, False, column)
    return column


def power_list(base: ExtensionField, count: int) -> DeviceSlice:
    listed = alloc_scratch(ExtensionField, count)
    convert(power_column(base, count), listed)
    return listed


def absorb_on_device(state: list[int], message: list[int]) -> list[int]:
    """For the transcript. The round trip costs less than one permutation in Python."""
    lanes, words = base_list(state + message).split_at(WIDTH)
    absorb(lanes, words)
    return list(lanes.to_numpy().tolist())
