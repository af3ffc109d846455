"""Kernels take their parameters and constants from the CUDA source, and tuning from one table."""

import numpy as np
import pytest

from boojum_gpu import BF, ExtensionField
from boojum_gpu._device import tuning
from boojum_gpu._device.kernels import shipped_kernels
from boojum_gpu._device.sources import constant, parameter_types
from cudart_py import DeviceAllocation, i32, ptr, u8, u32, u64
from tests.support import module_with_headers

PAIR = np.dtype([("a", np.uint32), ("b", np.uint32)])
SOURCE = """
#include "field/columns.cuh"
struct Pair { u32 a, b; };
#define SIDE(T, name) \\
  In<T> name, u64 name##_count
#define SIDES SIDE(BF, x), SIDE(VEF, y)
#define SMALL_KERNEL __global__ void __launch_bounds__(32, (1 << 1))

// __global__ void sum(int decoy) {
__global__ void not_the_sum(int) {}
template <int N, class T>
SMALL_KERNEL sum(SIDES, [[maybe_unused]] bool flag, int small, T word, /* c0, c1 */ EF pair,
                 const Pair more, const u32* __restrict__ indexes, T* result) {
  *result = {N + x_count + y_count + small + word.word + pair.c1.word + more.b + *indexes};
}
"""


def test_a_signature_gives_the_types_that_launch_the_kernel():
    name = "sum<1, BF>"
    params = parameter_types(SOURCE, name, {"Pair": PAIR})
    sides = [ptr(BF, const=True), u64, ptr(None, const=True), u64]
    values = [u8, i32, u64, ExtensionField, PAIR]
    assert params == [*sides, *values, ptr(u32, const=True), ptr(None)]

    indexes, result = DeviceAllocation.from_host(u32, [128]), DeviceAllocation.alloc(BF, 1)
    args = None, 2, None, 4, True, 8, 16, ExtensionField(0, 32), (0, 64), indexes, result
    module_with_headers(SOURCE).kernel(name, *params).launch_1d(1, 1, None, *args)
    assert result.to_numpy() == 255


def test_what_a_source_lacks_is_named():
    with pytest.raises(TypeError, match="'const Pair more' needs an entry 'Pair' in types"):
        parameter_types(SOURCE, "sum<1, BF>", {})
    with pytest.raises(LookupError, match="declares no kernel the_sum"):
        parameter_types(SOURCE, "the_sum", {})
    with pytest.raises(LookupError, match="has no constant TILES"):
        constant("ntt/tables.cuh", "TILES")


def test_constants_may_be_formulas():
    assert constant("ntt/tables.cuh", "SHARED_TWIDDLES") == 256 + 2**12
    assert constant("field/goldilocks/base.cuh", "F") == 2**32


def test_the_signature_of_every_shipped_kernel_can_be_read():
    for kernel in shipped_kernels():
        *_, (field, listed) = kernel.instantiations.items()
        _, function = kernel.declare(listed[-1], min(kernel.sources(), key=len), field=field)
        assert function.param_types, kernel.path


def test_overrides_nest_and_end():
    usual = tuning.current()
    with tuning.override(min_transform=4, powers_blocks=1):
        with tuning.override(min_transform=8):
            assert (tuning.current().min_transform, tuning.current().powers_blocks) == (8, 1)
        assert tuning.current().min_transform == 4
    assert tuning.current() is usual
    with pytest.raises(TypeError, match="no_such_field"), tuning.override(no_such_field=1):
        pass
