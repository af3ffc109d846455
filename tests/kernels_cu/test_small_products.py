"""The products of Poseidon2 over a 31-bit field keep their bounds where no random state gets."""

import numpy as np
import pytest

from boojum_gpu._device.kernels import field_defines
from boojum_gpu.fields import BabyBear, KoalaBear
from boojum_gpu.hashes import _small
from cudart_py import DeviceAllocation, Module, ptr, u64
from kernels_cu import ROOT
from tests.support import to_device

SOURCE = """
__global__ void products(const u64* in, u64* out) {
  using namespace poseidon2_small;
  constexpr Factor MINUS_ONE = factor(P - 1);
  constexpr u32 SCALE = scale_after_sbox(1);
  const u64 x = in[thread_number()];
  out += 4 * thread_number();
  out[0] = to_integer(reduced(to_limb(x)));
  out[1] = to_integer(times(to_limb(low(x)), MINUS_ONE, 0));
  out[2] = sbox(to_limb(x), 0);
  out[3] = rescaled<SCALE, 1>(out[2]);
}
"""


@pytest.mark.parametrize("fp64", [0, 1], ids=["integer quotients", "FP64 quotients"])
@pytest.mark.parametrize(("field", "degree"), [(BabyBear, 7), (KoalaBear, 3)])
def test_results_are_nearly_reduced(field, degree, fp64, rng):
    p, top = field.ORDER, 2**39
    # Next to a multiple of p, a quotient is next to an integer.
    inputs = [k * p + d for k in range(1, top // p + 1) for d in (-2, -1, 0, 1, 2)]
    inputs += [0, 1, 2**32 - 1, 2**32, top - 1]
    inputs += rng.integers(top // 2, top, 4096 - len(inputs)).tolist()
    source = _small._source(field, "poseidon2/small/products.cuh") + SOURCE
    defines = field_defines(field) | {"HAS_FAST_FP64": fp64}
    module = Module.from_source(source, include_dirs=[ROOT], defines=defines)
    out = DeviceAllocation.alloc(u64, 4 * 4096)
    kernel = module.kernel("products", ptr(u64), ptr(u64))
    kernel.launch_1d(32, 128, None, to_device(np.array(inputs, np.uint64), u64), out)
    found = out.to_numpy().reshape(-1, 4)
    assert found.max() < p + 2**22
    wanted = [[x % p, -(x % 2**32) % p, pow(x, degree, p)] for x in inputs]
    assert (found[:, [0, 1, 3]] % p).tolist() == wanted
