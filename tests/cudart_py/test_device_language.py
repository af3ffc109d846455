"""CUDA's built-in functions. The same expectations hold on a GPU and on the host back end."""

import numpy as np
import pytest

from cudart_py import DeviceAllocation, Module, ptr, u64
from tests.reference import rev

THREADS = 64


def word(t):
    return t * 0x100000001 + 7


def warp(t):
    return range(t & ~31, (t & ~31) + 32)


def mask(t, is_set):
    return sum(1 << (other % 32) for other in warp(t) if is_set(other))


EXPRESSIONS = {
    "__shfl_sync(~0u, v, t * 5 + 3, 8)": lambda t: word(t & ~7 | (t * 5 + 3) % 8),
    "__shfl_up_sync(~0u, v, 3, 16)": lambda t: word(t - 3 if t % 16 >= 3 else t),
    "__shfl_down_sync(~0u, v, 5, 8)": lambda t: word(t + 5 if t % 8 < 3 else t),
    "__shfl_xor_sync(~0u, v, 9, 8)": lambda t: word(t ^ 9 if t & 8 else t),
    "__shfl_xor_sync(t % 32 < 16 ? 0xffff : 0xffff0000, v, 1)": lambda t: word(t ^ 1),
    "__match_any_sync(~0u, t % 5)": lambda t: mask(t, lambda o: o % 5 == t % 5),
    "__ballot_sync(~0u, t % 3)": lambda t: mask(t, lambda o: o % 3),
    "__any_sync(~0u, t == 40) + 2 * __all_sync(~0u, t < 40)": lambda t: 1 if t >= 32 else 2,
    "__reduce_add_sync(~0u, t)": lambda t: sum(warp(t)),
    "__reduce_max_sync(~0u, t ^ 5)": lambda t: max(warp(t)),
    "__syncthreads_count(t % 4 == 0)": lambda t: 16,
    "__syncthreads_or(t == 9) && !__syncthreads_and(t != 9)": lambda t: 1,
    "__brev(t) + __brevll(v)": lambda t: (rev(t, 32) + rev(word(t), 64)) % 2**64,
    "__umul64hi(v, ~v)": lambda t: word(t) * (2**64 - 1 - word(t)) >> 64,
    "__clz(t) + 64 * __popcll(v)": lambda t: 32 - t.bit_length() + 64 * word(t).bit_count(),
    "__ffs(t)": lambda t: (t & -t).bit_length(),
    "__funnelshift_l(0x80000001, 3, t)": lambda t: (0x380000001 << t % 32 >> 32) % 2**32,
    "__funnelshift_r(0x80000001, 3, t)": lambda t: (0x380000001 >> t % 32) % 2**32,
    "__byte_perm(0x03020100, 0x07060504, t & 0x37)": lambda t: t & 7 | t >> 4 << 8,
    "__dp2a_lo(t << 16 | 2, 0x0305u, 1u)": lambda t: 3 * t + 11,
    "min(t, 9u) + (u64)sqrtf(t * t) + abs(5 - (int)t)": lambda t: min(t, 9) + t + abs(5 - t),
    "__float_as_uint(t)": lambda t: int(np.float32(t).view(np.uint32)),
    "alignof(uchar3) + alignof(float2) + alignof(uint4) + make_int2(1, t).y": lambda t: 25 + t,
}


def run(body, count, blocks=1):
    source = f"""
        typedef unsigned long long u64;
        __global__ void k(u64* out) {{
          const unsigned t = threadIdx.x;
          [[maybe_unused]] const u64 v = t * 0x100000001ull + 7;
          {body}
        }}"""
    out = DeviceAllocation.from_host(u64, np.zeros(count, np.uint64))
    Module.from_source(source).kernel("k", ptr(u64)).launch_1d(blocks, THREADS, None, out)
    return out.to_numpy()


@pytest.fixture(params=[0, 1, 2], autouse=True)
def _seed(request, monkeypatch):
    monkeypatch.setenv("CUDART_PY_HOST_SEED", str(request.param))


def test_intrinsics():
    body = "".join(f"out[{i * THREADS} + t] = {text};" for i, text in enumerate(EXPRESSIONS))
    results = run(body, THREADS * len(EXPRESSIONS)).reshape(-1, THREADS).tolist()
    for (text, expected), got in zip(EXPRESSIONS.items(), results, strict=True):
        assert got == [expected(t) for t in range(THREADS)], text


def test_threads_that_have_returned_are_not_waited_for():
    body = "if (t >= 40) return; __syncthreads(); out[t] = __ballot_sync(~0u, 1);"
    assert run(body, THREADS).tolist() == [2**32 - 1] * 32 + [255] * 8 + [0] * 24


def test_atomics_and_shared_memory_across_blocks():
    body = """
        __shared__ unsigned total;
        if (t == 0) total = 0;
        __syncthreads();
        atomicAdd(&total, blockIdx.x);
        __syncthreads();
        if (t == 0) atomicAdd(out, total);
        atomicMax(out + 1, v), atomicOr(out + 2, 1ull << t), atomicInc((unsigned*)(out + 3), 99);
        for (u64 old = 0, seen; (seen = atomicCAS(out + 4, old, old + 1)) != old;) old = seen;
    """
    assert run(body, 5, blocks=9).tolist() == [64 * 36, word(63), 2**64 - 1, 576 % 100, 576]


def test_blocks_can_wait_for_each_other():
    body = """
        if (t) return;
        const u64 ticket = atomicAdd(out, 1);
        while (ticket && !*(volatile u64*)(out + ticket)) __nanosleep(10);
        __threadfence();
        *(volatile u64*)(out + ticket + 1) = ticket ? 2 * *(volatile u64*)(out + ticket) : 1;
    """
    assert run(body, 41, blocks=40).tolist() == [40, *(2**i for i in range(40))]
