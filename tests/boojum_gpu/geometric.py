"""Checks every output of a transform of any size, on the device.

The transform of the powers of c has a closed form: Y (1 - c x) = 1 - (c s)^N at each point x.
"""

from functools import cache

from boojum_gpu._device.kernels import field_defines
from cudart_py import DeviceAllocation, Module, ptr, u8, u32, u64
from kernels_cu import ROOT
from tests import reference
from tests.reference import coset_shift, root

SOURCE = """
#include "field/field.cuh"

// Each thread visits 64 consecutive indexes.
template <class Visit>
DEVICE_FN void for_run(u32 log_n, bool reversed, Visit visit) {
  for (u64 i = 64 * thread_number(), n = 0; n < 64 && i >> log_n == 0; i++, n++)
    visit(reversed ? reverse_bits(i, log_n) : i, i, n == 0);
}

__global__ void fill(BF* column, u32 log_n, bool reversed, BF c) {
  BF term;
  for_run(log_n, reversed, [&](u64 position, u64 i, bool is_first) {
    column[position] = term = is_first ? power(c, i) : term * c;
  });
}

// Counts the outputs y that are not canonical, or lack y scale^i (1 - first step^i) = wanted.
__global__ void check(const BF* column, u32 log_n, bool reversed, BF scale, BF first, BF step,
                      BF wanted, u64* wrong) {
  BF factor, x;
  for_run(log_n, reversed, [&](u64 position, u64 i, bool is_first) {
    factor = is_first ? power(scale, i) : factor * scale;
    x = is_first ? first * power(step, i) : x * step;
    const BF y = column[position];
    if (y.word >= P || !(y * factor * (BF{1} - x) == wanted)) atomicAdd(wrong, 1ull);
  });
}
"""


@cache
def _kernels(field):
    module = Module.from_source(SOURCE, include_dirs=[ROOT], defines=field_defines(field))
    fill = module.kernel("fill", ptr(field), u32, u8, field)
    return fill, module.kernel("check", ptr(field, const=True), u32, u8, *[field] * 4, ptr(u64))


def _blocks(log_n):
    return max(1, (1 << log_n) // (64 * 64))


def fill(column, c, bitrev_inputs):
    log_n = len(column).bit_length() - 1
    _kernels(column.dtype)[0].launch_1d(_blocks(log_n), 64, None, column, log_n, bitrev_inputs, c)


def count_wrong(column, c, bitrev_inputs, inverse, log_extension, coset_index):
    n, log_n = len(column), len(column).bit_length() - 1
    f = reference.of(column.dtype)
    p, omega, shift = f.p, root(log_n, f), coset_shift(log_n, log_extension, coset_index, f)
    if inverse:
        terms = shift, c, pow(omega, -1, p), (1 - pow(c, n, p)) * pow(n, -1, p) % p
    else:
        terms = 1, c * shift % p, omega, (1 - pow(c * shift, n, p)) % p
    wrong = DeviceAllocation.from_host(u64, [0])
    _kernels(column.dtype)[1].launch_1d(
        _blocks(log_n), 64, None, column, log_n, not bitrev_inputs, *terms, wrong
    )
    return int(wrong.to_numpy()[0])
