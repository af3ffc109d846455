"""SP1's kernels over KoalaBear, through the `extern` declarations of `sp1-gpu-sys`.

A matrix lies column by column, a digest's 8 words lie side by side, and all are in Montgomery form.
The launches are those of `commit_tensors` in `sp1-gpu-merkle-tree`.
"""

import ctypes
import functools
from ctypes import c_size_t, c_uint32, c_void_p

from benchmarks.peers.libraries import STREAM, call, load, pointer, runtime
from boojum_gpu.fields import KoalaBear
from cudart_py import device_synchronize

_ONE = 2**32 % KoalaBear.ORDER


class _Dim3(ctypes.Structure):
    _fields_ = tuple((axis, c_uint32) for axis in "xyz")


class _Hasher(ctypes.Structure):
    """`MerkleTreeHasherRaw`. It has no tables for KoalaBear, whose constants are compiled in."""

    _fields_ = ("tables", c_void_p * 3), ("monty_inverse", c_uint32)


def _returning_pointer(name, *args):
    function = getattr(load("SP1"), name)
    function.restype = c_void_p
    return function(*args)


def _call(name, *args):
    """An error is the address of its message, and so is success."""
    message = _returning_pointer(name, *args, STREAM)
    if message != c_void_p.in_dll(load("SP1"), "CUDA_SUCCESS_CSL").value:
        raise RuntimeError(f"{name} failed: {ctypes.string_at(message).decode()}")


def _launch(step, threads, block, *args):
    kernel = c_void_p(_returning_pointer(f"{step}_merkle_tree_koala_bear_16_kernel"))
    args = _Hasher(monty_inverse=_ONE), *args
    addresses = (c_void_p * len(args))(*map(ctypes.addressof, args))
    shape = _Dim3(-(-threads // block), 1, 1), _Dim3(block, 1, 1)
    call(runtime().cudaLaunchKernel, kernel, *shape, addresses, c_size_t(0), STREAM)


@functools.cache
def _make_twiddles():
    _call("sppark_init")
    _call("dft_init_twiddles", KoalaBear.TWO_ADICITY)
    device_synchronize()


def ntt(values, log_n):
    """Transform the columns in place, from natural to natural order."""
    _make_twiddles()
    _call("batch_NTT", pointer(values), log_n, len(values) >> log_n)


def lde(values, codeword, log_n):
    """Extend to our coset of twice the size, in bit-reversed order. This overwrites ``values``."""
    _make_twiddles()
    columns = len(values) >> log_n
    _call("batch_iNTT", pointer(values), log_n, columns)
    # The shift that it takes is relative to the field's generator.
    _call("batch_coset_dft", pointer(codeword), pointer(values), log_n, 1, _ONE, columns, True)


def _height(tree):
    return (len(tree) // 8).bit_length() - 1


def layers_of(tree):
    """Cut a tree into its layers, from the leaves up. In memory the root comes first."""
    height = _height(tree)
    return [tree[8 * (2**k - 1) : 8 * (2 ** (k + 1) - 1)] for k in range(height, -1, -1)]


def leaves(values, tree):
    """Hash each row into the last layer of ``tree``, which has room for all layers."""
    height = _height(tree)
    sizes = map(c_size_t, (len(values) >> height, height))
    _launch("leaf_hash", 1 << height, 256, pointer(values), pointer(tree), *sizes)


def nodes(tree, cap_size):
    height = _height(tree)
    for k in reversed(range(cap_size.bit_length() - 1, height)):
        _launch("compress", 1 << k, 512, pointer(tree), c_size_t(k))
