"""The field's speed rests on ptxas fusing carries into its instructions, which no result shows."""

import collections
import importlib.util
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import module_with_headers

SOURCE = """
#include "field/product_sum.cuh"

template <int COUNT>
__global__ void products(BF* data) {
  BF x = data[threadIdx.x];
  UNROLL for (int i = 1; i <= COUNT; i++) x = x * data[threadIdx.x + 32 * i];
  data[threadIdx.x] = x;
}

template <int COUNT>
__global__ void products_with_addends(BF* data) {
  BF x = data[threadIdx.x];
  const BF* own = data + threadIdx.x;
  UNROLL for (int i = 1; i <= COUNT; i++) x = multiply_add(x, own[64 * i], own[64 * i + 32]);
  data[threadIdx.x] = x;
}

template <int COUNT>
__global__ void pairs_of_products(BF* data) {
  BF x = data[threadIdx.x];
  const BF* own = data + threadIdx.x;
  UNROLL for (int i = 1; i <= COUNT; i++)
    x = two_products(x, own[96 * i], own[96 * i + 32], own[96 * i + 64]);
  data[threadIdx.x] = x;
}

template <int COUNT>
__global__ void sums_of_products(BF* data) {
  const BF* own = data + threadIdx.x;
  ProductSum sum(own[0]);
  UNROLL for (int i = 1; i <= COUNT; i++) sum.add(own[64 * i], own[64 * i + 32]);
  data[threadIdx.x] = sum.value();
}
"""


@pytest.fixture
def count_instructions(tmp_path):
    nvidia = importlib.util.find_spec("nvidia")
    folders = nvidia.submodule_search_locations if nvidia else []
    found = [
        *(tool for f in folders for tool in Path(f).glob("*/bin/nvdisasm")),
        shutil.which("nvdisasm"),
    ]
    if not found[0]:
        pytest.skip("needs nvdisasm")

    def count(name):
        module = module_with_headers(SOURCE)
        module.kernel(name)
        ((built,),) = module.compile("sm_90")._built.values()
        (tmp_path / "kernel.cubin").write_bytes(built.image.code)
        listing = subprocess.check_output([found[0], tmp_path / "kernel.cubin"], text=True)
        names = re.findall(r"/\*[0-9a-f]{4}\*/\s+(?:@\S+\s+)?([A-Z][\w.]+)", listing)
        arithmetic = (name for name in names if not name.startswith(("LDG", "NOP")))
        return collections.Counter("wide" if ".WIDE" in name else "other" for name in arithmetic)

    return count


@pytest.mark.parametrize(
    ("kernel", "wide", "others"),
    [
        ("products", 4, 6),
        ("products_with_addends", 4, 6),
        ("pairs_of_products", 8, 8),
        ("sums_of_products", 4, 2),
    ],
)
def test_a_product_is_4_wide_multiplications_and_a_few_additions(
    kernel, wide, others, count_instructions
):
    extra = count_instructions(f"{kernel}<24>") - count_instructions(f"{kernel}<8>")
    assert extra["wide"] == 16 * wide
    assert extra["other"] <= 16 * others + 2
