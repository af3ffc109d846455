"""Small kernels that the tests of several modules use."""

from cudart_py import DeviceAllocation, Module, ptr, u32

SOURCE = """
__device__ unsigned number() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void fill(unsigned* out, unsigned value, unsigned n) {
  if (number() < n) out[number()] = value;
}
__global__ void add(const unsigned* in, unsigned* out, unsigned addend, unsigned n) {
  if (number() < n) out[number()] = in[number()] + addend;
}
"""
MODULE = Module.from_source(SOURCE)
FILL = MODULE.kernel("fill", ptr(u32), u32, u32)
ADD = MODULE.kernel("add", ptr(u32, const=True), ptr(u32), u32, u32)


def fill(out, value, stream=None):
    FILL.launch_1d(len(out) // 64 + 1, 64, stream, out, value, len(out))


def add(src, dst, addend, stream=None):
    ADD.launch_1d(len(dst) // 64 + 1, 64, stream, src, dst, addend, len(dst))


def filled(value, length=100):
    return DeviceAllocation.from_host(u32, [value] * length)


def values(slice):
    return set(slice.to_numpy().tolist())
