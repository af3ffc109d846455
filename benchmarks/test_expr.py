"""Fused expressions, beside a plain copy and beside a kernel written by hand."""

import numpy as np
import pytest

from benchmarks.support import ON_GPU, case, random_elements
from boojum_gpu import BF, VEF, DeviceMatrix, ExtensionField
from boojum_gpu.expr import fuse, weighted_sum
from boojum_gpu.fields import FieldArray
from boojum_gpu.poly import Domain, Evaluations, Order
from cudart_py import DeviceAllocation, memory_copy_async, ptr, u32
from examples import stark
from tests.support import module_with_headers

ROWS, LOG_POINTS = (2**24, 21) if ON_GPU else (2**10, 8)
ALPHA, RESULT, WIDTH = ExtensionField(3**40, 5**27), BF(12345), stark.WIDTH


@fuse
def ten_operations(a, b, c, d, k):
    return (a * b + c) * (d - k) + a * c - (b + d) * k + 1


@pytest.mark.parametrize("variant", [case("fused-copy", v, label=v) for v in ("fused", "copy")])
def test_a_memory_bound_expression(variant, time_on_device):
    """Four columns are read and one is written. The copy moves as many bytes."""
    inputs, out = random_elements(4 * ROWS), DeviceAllocation.alloc(BF, 5 * ROWS // 2)
    columns = [*inputs.chunks(ROWS)]
    ten_operations(*columns, 7, out=out[:ROWS])
    ends = (FieldArray(column[-100:].to_numpy()) for column in columns)
    assert (ten_operations(*ends, 7) == out[ROWS - 100 : ROWS].to_numpy()).all()
    if variant == "copy":
        time_on_device(lambda: memory_copy_async(out, inputs[: len(out)]))
    else:
        time_on_device(lambda: ten_operations(*columns, 7, out=out[:ROWS]))


POWERS = np.dtype([("of", np.uint64, (2 * WIDTH + 1, 2))])
BY_HAND = module_with_headers(
    """
#include "field/field.cuh"
constexpr int W = 8;
struct Powers { EF of[2 * W + 1]; };
__global__ void quotient(const BF* trace, const BF* step, const BF* first, const BF* last,
                         Powers alpha, BF result, BF* q, u32 log_m) {
  const u64 m = 1ull << log_m;
  const u32 r = blockIdx.x * blockDim.x + threadIdx.x, s = 32 - log_m;
  if (r >= m) return;
  const u32 next = __brev(((__brev(r) >> s) + 2) & (m - 1)) >> s;
  BF c[W];
  for (int i = 0; i < W; i++) c[i] = trace[i * m + r];
  ExtensionSum t(EF{}), b(EF{});
  for (int i = 0; i < W; i++) {
    const BF k{u64(i + 1)};
    t.add(alpha.of[i], trace[i * m + next] - (c[i] * c[i] * c[(i + 1) % W] + c[(i + 2) % W] + k));
    b.add(alpha.of[W + i], c[i] - k);
  }
  const EF v = canonical(t.value_of_base_products() * step[r] +
                         b.value_of_base_products() * first[r] +
                         alpha.of[2 * W] * ((c[0] - result) * last[r]));
  q[r] = v.c0, q[m + r] = v.c1;
}
"""
).kernel("quotient", *[ptr(BF, const=True)] * 4, POWERS, BF, ptr(BF), u32)


@fuse
def with_given_divisors(row, step, first, last, alpha, result):
    steps = weighted_sum(alpha, row.rotate(1) - stark.step(row))
    start = weighted_sum(alpha, row - range(1, WIDTH + 1), first=WIDTH)
    return steps * step + start * first + alpha ** (2 * WIDTH) * ((row[0] - result) * last)


@pytest.mark.parametrize(
    "variant",
    [
        case("fused-quotient", variant, label=variant)
        for variant in ("hand-written", "fused", "fused_with_its_own_divisions")
    ],
)
def test_the_quotient_of_the_example(variant, time_on_device):
    """The kernel that is written by hand takes its three inverted divisors as columns."""
    points, trace = 1 << LOG_POINTS, Domain(1 << LOG_POINTS - 1)
    matrix = DeviceMatrix(random_elements(WIDTH * points), points)
    lde = Evaluations(matrix, trace.extended(2), Order.BIT_REVERSED, trace.size)
    x, last, q = lde.points(), trace.point(-1), DeviceAllocation.alloc(VEF, points)
    divisors = fuse(lambda x: ((x - last) / trace.vanishing(x), 1 / (x - 1), 1 / (x - last)))(x)
    powers = ([[*map(int, (ALPHA**i).coeffs)] for i in range(2 * WIDTH + 1)],)
    columns = matrix.slice(), *(divisor.values for divisor in divisors)
    variants = {
        "hand-written": lambda: BY_HAND.launch_1d(
            points // 256, 256, None, *columns, powers, RESULT, q.transmute(BF), LOG_POINTS
        ),
        "fused": lambda: with_given_divisors(lde, *divisors, ALPHA, RESULT, out=q),
        "fused_with_its_own_divisions": lambda: stark.quotient(trace.size)(
            lde, x, ALPHA, RESULT, out=q
        ),
    }
    expected = stark.quotient(trace.size)(lde, x, ALPHA, RESULT).values.to_numpy()
    variants[variant]()
    assert np.array_equal(q.to_numpy(), expected)
    time_on_device(variants[variant])
