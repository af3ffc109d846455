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
  const Fr results[] = {a + b, a * b, square(a), canonical(a)};
  for (int i = 0; i < 4; i++) out[4 * blockIdx.x + i] = results[i];
}
"""


def test_all_values_below_twice_the_order_stay_below_it(rng):
    edges = [0, 1, 2**32 - 1, 2**224 - 1, 2**253, 2**254 - 1, Q - 1, Q, Q + 1, 2 * Q - 1]
    limbs = rng.choice(np.array([0, 1, 2**31, 2**32 - 1], np.uint32), (400, 8))
    others = [
        int.from_bytes(x, "little") for x in [*map(bytes, limbs), *map(rng.bytes, [32] * 400)]
    ]
    others = [x % 2**254 if x >= 2 * Q else x for x in others]
    pairs = [*itertools.product(edges, repeat=2), *zip(others[::2], others[1::2], strict=True)]
    packed = b"".join(x.to_bytes(32, "little") for pair in pairs for x in pair)
    out = DeviceAllocation.alloc(Fr, 4 * len(pairs))
    kernel = module_with_headers(SOURCE).kernel("evaluate", ptr(Fr), ptr(Fr))
    kernel.launch_1d(len(pairs), 1, None, to_device(np.frombuffer(packed, np.uint64), Fr), out)
    results, unit = [int.from_bytes(x.tobytes(), "little") for x in out.to_numpy()], pow(2, -256, Q)
    assert max(results) < 2 * Q
    assert max(results[3::4]) < Q
    wanted = [x for a, b in pairs for x in (a + b, a * b * unit, a * a * unit, a)]
    assert [x % Q for x in results] == [x % Q for x in wanted]
