"""The sizes, inputs and checks of the rows over the 31-bit fields, for our side and the peers'."""

import numpy as np

from benchmarks.support import ON_GPU
from boojum_gpu.fields import BabyBear, KoalaBear
from boojum_gpu.hashes import POSEIDON2_BABYBEAR, POSEIDON2_KOALABEAR
from boojum_gpu.ops_complex import get_powers_by_val
from cudart_py import DeviceAllocation
from tests import reference

# log_n, columns
NTT_SHAPES = {"ntt31-20": (20, 64), "ntt31-16": (16, 1024), "ntt31-24": (24, 4)}
if not ON_GPU:
    NTT_SHAPES = {name: (log_n // 2, 2) for name, (log_n, _) in NTT_SHAPES.items()}
LOG_ROWS, COLUMNS = (20, 128) if ON_GPU else (8, 16)
CAP_SIZE = 16
HASHERS = {BabyBear: POSEIDON2_BABYBEAR, KoalaBear: POSEIDON2_KOALABEAR}
# Of the polynomial in the last column of a trace.
_DEGREE = 201


def fill_with_powers(values, seed=0):
    """They are as good as random here. Those of a generator are distinct, and never 0."""
    field = values.dtype
    get_powers_by_val(pow(field.GENERATOR, 1_000_003, field.ORDER), 1 + seed, False, values)
    return values


def powers(field, count, seed=0):
    return fill_with_powers(DeviceAllocation.alloc(field, count), seed)


def at(values, index):
    return int(values[index].to_numpy()[0])


def some_indexes(count):
    return [0, 1, *np.random.default_rng(0).integers(0, count, 20).tolist(), count - 1]


def check_ntt(transform, values, log_n, bitrev_inputs, bitrev_outputs, inverse=False):
    """Fill ``values``, call ``transform``, and check its first and last column.

    The entries a c^i are the coefficients of a times the product of all 1 + c^(2^b) x^(2^b). In
    bit-reversed order x has its exponents the other way round. A transform is linear, so this holds
    in Montgomery form too.
    """
    f, n = reference.of(values.dtype), 1 << log_n
    fill_with_powers(values)
    c = at(values, 1) * pow(at(values, 0), -1, f.p) % f.p
    columns = [(column, at(column, 0)) for column in (values[:n], values[-n:])]
    transform()
    root = pow(reference.root(log_n, f), -1 if inverse else 1, f.p)
    for index in some_indexes(n):
        x = pow(root, reference.rev(index, log_n) if bitrev_outputs else index, f.p)
        wanted = pow(n, -1, f.p) if inverse else 1
        for bit in range(log_n):
            exponent = 1 << (log_n - 1 - bit if bitrev_inputs else bit)
            wanted = wanted * (1 + pow(c, 1 << bit, f.p) * pow(x, exponent, f.p)) % f.p
        for column, first in columns:
            assert at(column, index) == first * wanted % f.p


def trace(field):
    """Make the columns to commit to. The last one has the values of a power of x."""
    values, f = powers(field, COLUMNS << LOG_ROWS), reference.of(field)
    step = pow(reference.root(LOG_ROWS, f), _DEGREE, f.p)
    get_powers_by_val(step, 0, False, values[-(1 << LOG_ROWS) :])
    return values


def last_column_of_lde(field, index, on_coset=True, bit_reversed=True):
    f, log_size = reference.of(field), LOG_ROWS + 1
    exponent = reference.rev(index, log_size) if bit_reversed else index
    x = (f.generator if on_coset else 1) * pow(reference.root(log_size, f), exponent, f.p)
    return pow(x, _DEGREE, f.p)
