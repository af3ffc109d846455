import itertools

import numpy as np

from boojum_gpu import Fr
from cudart_py import DeviceAllocation, ptr
from tests.reference_bn254 import Q
from tests.support import module_with_headers, to_device

SOURCE = """
#include "bn254/field.cuh"

__global__ void evaluate(const Fr* in, Fr* out) {
  const Fr a = in[2 * blockIdx.x], b = in[2 * blockIdx.x + 1];
  const Fr results[] = {%s};
  for (int i = 0; i < 3; i++) out[3 * blockIdx.x + i] = results[i];
}
"""


def evaluate(expressions, pairs):
    """Return the values of each of three expressions in a and b."""
    packed = b"".join(x.to_bytes(32, "little") for pair in pairs for x in pair)
    out = DeviceAllocation.alloc(Fr, 3 * len(pairs))
    kernel = module_with_headers(SOURCE % expressions).kernel("evaluate", ptr(Fr), ptr(Fr))
    kernel.launch_1d(len(pairs), 1, None, to_device(np.frombuffer(packed, np.uint64), Fr), out)
    results = [int.from_bytes(x.tobytes(), "little") for x in out.to_numpy()]
    return results[::3], results[1::3], results[2::3]


def test_all_values_below_twice_the_order_stay_below_it(rng):
    edges = [0, 1, 2**32 - 1, 2**224 - 1, 2**253, 2**254 - 1, Q - 1, Q, Q + 1, 2 * Q - 1]
    # Times 1, these make the reduction subtract the most that it can, in several rows or in one.
    edges += [(2**bits - 1) * Q % 2**254 for bits in range(32, 257, 32)]
    edges += [((2**32 - 1) << bits) * Q % 2**254 for bits in range(32, 256, 32)]
    limbs = rng.choice(np.array([0, 1, 2**31, 2**32 - 1], np.uint32), (400, 8))
    others = [
        int.from_bytes(x, "little") for x in [*map(bytes, limbs), *map(rng.bytes, [32] * 400)]
    ]
    others = [x % 2**254 if x >= 2 * Q else x for x in others]
    pairs = [*itertools.product(edges, repeat=2), *zip(others[::2], others[1::2], strict=True)]
    products, squares, reduced = evaluate("a * b, square(a), canonical(a)", pairs)
    unit = pow(2, -256, Q)
    assert max(products + squares) < 2 * Q
    assert [x % Q for x in products] == [a * b * unit % Q for a, b in pairs]
    assert [x % Q for x in squares] == [a * a * unit % Q for a, _ in pairs]
    assert reduced == [a % Q for a, _ in pairs]


def test_sums_below_8_times_the_order_are_reduced():
    """The quotient is an estimate, so the sums lie at each multiple of q and all over between."""
    sums = [k * Q + step for k in range(9) for step in (-1, 0, 1) if 0 <= k * Q + step < 8 * Q]
    sums += [*range(0, 8 * Q, Q // 200)]
    pairs = [(total // 3, total - total // 3 * 2) for total in sums]
    pairs += [(0, 2**256 - 1), (Q, 2**256 - 1), (2**241 - 1, 2**240 - 1)]
    ones, twos, threes = evaluate("reduced_sum(b), reduced_sum(a, b), reduced_sum(a, a, b)", pairs)
    assert max(ones + twos + threes) < 107 * Q // 100
    for count, results in enumerate((ones, twos, threes)):
        assert [x % Q for x in results] == [(count * a + b) % Q for a, b in pairs]
