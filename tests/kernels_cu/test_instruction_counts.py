"""The field's speed rests on ptxas fusing carries into its instructions, which no result shows."""

import collections
import importlib.util
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from boojum_gpu._device.kernels import field_defines
from boojum_gpu.fields import BabyBear, KoalaBear
from boojum_gpu.hashes import _small
from tests.support import module_with_headers

SOURCE = """
#include "bn254/field.cuh"
#include "field/field.cuh"
#include "poseidon2/sbox.cuh"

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

template <int COUNT>
__global__ void squares(BF* data) {
  BF x = data[threadIdx.x];
  UNROLL for (int i = 0; i < COUNT; i++) x = poseidon2::square(x);
  data[threadIdx.x] = x;
}

template <int COUNT>
__global__ void fifth_powers(Fr* data) {
  Fr x = data[threadIdx.x];
  UNROLL for (int i = 0; i < COUNT; i++) x = square(square(x)) * x;
  data[threadIdx.x] = x;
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

    def count(name, fp64=True, source=SOURCE):
        module = module_with_headers(f"#define HAS_FAST_FP64 {fp64:d}\n{source}")
        module.kernel(name)
        ((built,),) = module.compile("sm_90")._built.values()
        (tmp_path / "kernel.cubin").write_bytes(built.image.code)
        listing = subprocess.check_output([found[0], tmp_path / "kernel.cubin"], text=True)
        names = re.findall(r"/\*[0-9a-f]{4}\*/\s+(?:@\S+\s+)?([A-Z][\w.]+)", listing)
        arithmetic = (name for name in names if not name.startswith(("LDG", "NOP")))
        counts = collections.Counter()
        for name in arithmetic:
            counts["wide" if ".WIDE" in name else "other"] += 1
            counts["narrow products"] += name.startswith("IMAD") and ".WIDE" not in name
            counts["FP64"] += name.startswith(("DADD", "DMUL", "DFMA"))
            counts["divergent branches"] += name.startswith("BSSY")
        return counts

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


@pytest.mark.parametrize(("fp64", "additions", "products"), [(True, 7, 0), (False, 6, 2)])
def test_a_square_of_the_sbox_is_3_wide_multiplications(
    fp64, additions, products, count_instructions
):
    """Beside integer limbs, one addition moves to the multiplier."""
    extra = count_instructions("squares<24>", fp64) - count_instructions("squares<8>", fp64)
    assert extra["wide"] == 16 * 3
    assert extra["other"] <= 16 * (additions + products) + 2
    assert extra["other"] - extra["narrow products"] <= 16 * additions + 2


def test_the_sbox_over_bn254_needs_the_multiplier_only_for_wide_products(count_instructions):
    extra = count_instructions("fifth_powers<3>") - count_instructions("fifth_powers<1>")
    assert extra["wide"] == 2 * (92 + 92 + 120)
    assert extra["narrow products"] <= 2 * 2
    assert extra["other"] <= 2 * 160


def small_source(field, path):
    defines = "".join(f"#define {name} {value}\n" for name, value in field_defines(field).items())
    return defines + _small._source(field, path)


@pytest.mark.parametrize("field", [BabyBear, KoalaBear])
def test_the_lanes_of_a_challenger_never_diverge(field, count_instructions):
    """Shuffles on both sides of a branch would double the time of a permutation."""
    counts = count_instructions("absorb<Duplex>", source=small_source(field, "transcript/small.cu"))
    assert counts["wide"] > 100
    assert not counts["divergent branches"]


@pytest.mark.parametrize(("field", "most"), [(BabyBear, 1650), (KoalaBear, 1450)])
def test_poseidon2_over_a_small_field_has_no_wide_multiplication(field, most, count_instructions):
    """The bound on the code holds the moves that ptxas adds when limbs leave their registers."""
    source = small_source(field, "poseidon2/small/tree.cu")
    counts = count_instructions("hash_leaves<poseidon2_small::Sponge>", source=source)
    assert counts["wide"] <= 2  # for addresses
    assert counts["FP64"] > 200
    assert counts["other"] <= most
