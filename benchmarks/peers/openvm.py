"""OpenVM's kernels over BabyBear, through the `extern` declarations of `openvm-cuda-backend`.

A matrix lies column by column, a digest's 8 words lie side by side, and all are in Montgomery form.
"""

import functools
import itertools
from ctypes import c_size_t

from benchmarks.peers.libraries import STREAM, call, load, pointer
from cudart_py import DeviceAllocation, device_synchronize, u32

# More than either table needs: 992 and 5 x 64 words.
_TWIDDLE_WORDS = 1024


def _call(name, *args):
    call(getattr(load("OpenVM"), name), *args, STREAM)


@functools.cache
def _make_twiddles(inverse):
    """They end up in constant memory, so the buffers serve only on the way."""
    for name in ("_generate_all_twiddles", "_generate_partial_twiddles"):
        staging = DeviceAllocation.alloc(u32, _TWIDDLE_WORDS)
        _call(name, pointer(staging), inverse)
        device_synchronize()


def _passes(log_n):
    """The stages that each launch does, as `batch_ntt` splits them."""
    if log_n <= 10:
        return [log_n]
    if log_n <= 17:
        return [log_n - log_n // 2, log_n // 2]
    return [log_n // 3, log_n // 3, log_n // 3 + log_n % 3]


def bit_reverse(values, log_n):
    _call("_bit_rev", pointer(values), pointer(values), log_n, 1 << log_n, len(values) >> log_n)


def ntt(values, log_n, inverse=False):
    """Transform the columns in place, from bit-reversed to natural order."""
    _make_twiddles(inverse)
    stage, shape = 0, (1 << log_n, len(values) >> log_n)
    for stages in _passes(log_n):
        plan = max(stages, 6), log_n, stage, stages
        _call("_ct_mixed_radix_narrow", pointer(values), *plan, *shape, inverse)
        stage += stages


def lde(values, codeword, log_n):
    """Extend to the subgroup of twice the size, in natural order. This overwrites ``values``."""
    bit_reverse(values, log_n)
    ntt(values, log_n, inverse=True)
    shape = len(values) >> log_n, 2 << log_n, 1 << log_n
    _call("_batch_expand_pad", pointer(codeword), pointer(values), *shape)
    bit_reverse(codeword, log_n + 1)
    ntt(codeword, log_n + 1)


def leaves(values, layers):
    """Hash each row into ``layers[0]``."""
    rows = len(layers[0]) // 8
    sizes = map(c_size_t, (len(values) // rows, rows, 0))
    _call("_poseidon2_compressing_row_hashes", pointer(layers[0]), pointer(values), *sizes)


def nodes(layers):
    """Fill each further layer from the one before."""
    for below, layer in itertools.pairwise(layers):
        count = c_size_t(len(layer) // 8)
        _call("_poseidon2_adjacent_compress_layer", pointer(layer), pointer(below), count)
