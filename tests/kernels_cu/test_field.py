"""The device's field layer, on all pairs of edge words and on random ones."""

import itertools

import numpy as np
import pytest

from boojum_gpu import BF
from cudart_py import DeviceAllocation, ptr
from tests.reference import EDGE_WORDS, Ext, P, ext_mul
from tests.support import module_with_headers, to_device

F = 2**32
SOURCE = """
#include "field/field.cuh"
#include "field/goldilocks/lazy.cuh"
#include "poseidon2/sbox.cuh"

DEVICE_FN BF settle(Int96 x) { return reduce(x + multiple_of_p(4)); }
DEVICE_FN Limbs grown(BF x) { return shift_add(split(x), 14, split(x)); }
DEVICE_FN BF many_products(BF a, BF b, BF c) {
  ProductSum sum(c);
  for (int i = 0; i < 1000; i++) sum.add(a, b);
  return sum.value();
}
DEVICE_FN EF mixed_sum(EF x, EF y) {
  ExtensionSum sum(y);
  sum.add(x, y), sum.add(x, y.c0);
  return sum.value();
}

__global__ void evaluate(const BF* in, EF* out, u64 count) {
  if (thread_number() >= count) return;
  in += 4 * thread_number();
  const BF a = in[0], b = in[1], c = in[2];
  const EF x = {a, c}, y = {b, in[3]};
  const EF results[] = {%s};
  for (int i = 0; i < sizeof results / sizeof(EF); i++)
    out[i * count + thread_number()] = canonical(results[i]);
}
"""


BASE = {
    "a": lambda a, b, c: a,
    "a + b": lambda a, b, c: a + b,
    "a - b": lambda a, b, c: a - b,
    "-a": lambda a, b, c: -a,
    "a * b": lambda a, b, c: a * b,
    "inverse(a)": lambda a, b, c: pow(a, P - 2, P),
    "power(a, b.word)": lambda a, b, c: pow(a, b, P),
    "times_seven(a)": lambda a, b, c: 7 * a,
    "two_products(a, b, c, a)": lambda a, b, c: a * b + c * a,
    "two_products(a, b, a, b)": lambda a, b, c: 2 * a * b,
    "two_products(a, a, b, b)": lambda a, b, c: a * a + b * b,
    "multiply_add(a, b, c)": lambda a, b, c: a * b + c,
    "many_products(a, b, c)": lambda a, b, c: 1000 * a * b + c,
    "BF{a == b}": lambda a, b, c: (a - b) % P == 0,
    "settle(lazy_product(a, canonical(b)))": lambda a, b, c: a * b,
    "settle(shift_past_word<4>(widen(a) - widen(b)))": lambda a, b, c: (a - b) << 36,
    "settle(shift_past_word<16>((widen(a) << 13) - widen(b)))": (
        lambda a, b, c: ((a << 13) - b) << 48
    ),
    "settle(shift_past_word<16>(widen(b) - (widen(a) << 13)))": (
        lambda a, b, c: (b - (a << 13)) << 48
    ),
    "settle(negated_shift_past_two_words<8>(widen(a) - widen(b)))": lambda a, b, c: (b - a) << 72,
    "divide_by_f((widen(a) << 30) + widen(b))": lambda a, b, c: ((a << 30) + b) * pow(F, -1, P),
    "BF{divide_by_f((widen(a) << 30) + widen(b)).word < P}": lambda a, b, c: 1,
    "reduce(grown(a))": lambda a, b, c: a * 16385,
    "reduce(shrink(grown(a)))": lambda a, b, c: a * 16385 + F,
    "reduce(shift_add_shrink(grown(a), 14, split(b)))": lambda a, b, c: (a * 16385 << 14) + b + F,
    "reduce(product_as_limbs(a, b, c.word))": lambda a, b, c: a * b + c + 2 * F,
    "poseidon2::product(a, b)": lambda a, b, c: a * b,
    "poseidon2::square(a)": lambda a, b, c: a * a,
    "poseidon2::square({join(low(a.word), low(b.word))})": (
        lambda a, b, c: (a % F + b % F * F) ** 2
    ),
    "reduce(poseidon2::sbox(grown(a), c.word))": lambda a, b, c: (a * 16385) ** 7 + c + 2 * F,
}
EXTENSION = {
    "x + y": lambda x, y: [x[0] + y[0], x[1] + y[1]],
    "x - y": lambda x, y: [x[0] - y[0], x[1] - y[1]],
    "-x": lambda x, y: [-x[0], -x[1]],
    "x * y": ext_mul,
    "b + x": lambda x, y: [x[0] + y[0], x[1]],
    "x - b": lambda x, y: [x[0] - y[0], x[1]],
    "b - x": lambda x, y: [y[0] - x[0], -x[1]],
    "b * x": lambda x, y: [x[0] * y[0], x[1] * y[0]],
    "multiply_add(x, b, y)": lambda x, y: [x[0] * y[0] + y[0], x[1] * y[0] + y[1]],
    "multiply_add(x, b, a)": lambda x, y: [x[0] * y[0] + x[0], x[1] * y[0]],
    "multiply_add(a, b, y)": lambda x, y: [x[0] * y[0] + y[0], y[1]],
    "x * inverse(x)": lambda x, y: [bool(x[0] % P or x[1] % P), 0],
    "mixed_sum(x, y)": lambda x, y: [p + x[i] * y[0] + y[i] for i, p in enumerate(ext_mul(x, y))],
    "power(x, 11)": lambda x, y: (Ext(x) ** 11).coeffs,
}


@pytest.fixture(scope="module", params=[0, 1], ids=["integer limbs", "FP64 limbs"])
def evaluated(request):
    rng = np.random.default_rng(1)
    pairs = list(itertools.product(EDGE_WORDS, repeat=2))
    edges = [[*ab, *pairs[i]] for ab in pairs for i in (0, -1, *rng.integers(len(pairs), size=4))]
    inputs = edges + rng.integers(0, 2**64, (1000, 4), np.uint64).tolist()
    expressions = [*(f"lift<EF>({text})" for text in BASE), *EXTENSION]
    module = module_with_headers(
        f"#define HAS_FAST_FP64 {request.param}\n" + SOURCE % ", ".join(expressions)
    )
    kernel = module.kernel("evaluate", ptr(BF, const=True), ptr(BF), np.uint64)
    out = DeviceAllocation.alloc(BF, 2 * len(expressions) * len(inputs))
    data = to_device(np.array(inputs, np.uint64))
    kernel.launch_1d(len(inputs) // 64 + 1, 64, None, data, out, len(inputs))
    results = out.to_numpy().reshape(len(expressions), -1, 2).tolist()
    return inputs, dict(zip([*BASE, *EXTENSION], results, strict=True))


@pytest.mark.parametrize("expression", BASE)
def test_base_field(expression, evaluated):
    inputs, results = evaluated
    assert results[expression] == [[BASE[expression](a, b, c) % P, 0] for a, b, c, _ in inputs]


@pytest.mark.parametrize("expression", EXTENSION)
def test_extension_field(expression, evaluated):
    inputs, results = evaluated
    expected = [EXTENSION[expression]([a, c], [b, d]) for a, b, c, d in inputs]
    assert results[expression] == [[c0 % P, c1 % P] for c0, c1 in expected]
