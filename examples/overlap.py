"""Overlap uploads, kernels and downloads.

A GPU has one copy engine for each direction beside its multiprocessors. The data is cut into
pieces, and each of the three jobs gets a stream, so that all three work at once. Events hand each
piece from one stream to the next.
"""

import itertools
import time

import numpy as np

import cudart_py as cu

MIX = cu.Module.from_source("""
__global__ void mix(unsigned* values, unsigned n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] = values[i] * 2654435761u + 1;
}
""").kernel("mix", cu.ptr(cu.u32), cu.u32)


def process(source: cu.HostAllocation, target: cu.HostAllocation, pieces: int) -> float:
    """Fill ``target`` with the mixed ``source``, and return the seconds that this took."""
    non_blocking = cu.CudaStreamCreateFlags.NON_BLOCKING
    upload, compute, download = (cu.CudaStream.create_with_flags(non_blocking) for _ in range(3))
    handover = cu.CudaEvent.create_with_flags(cu.CudaEventCreateFlags.DISABLE_TIMING)
    on_device = cu.DeviceAllocation.alloc(cu.u32, len(source))

    began = time.perf_counter()
    for start, end in itertools.pairwise(len(source) * i // pieces for i in range(pieces + 1)):
        piece = on_device[start:end]
        cu.memory_copy_async(piece, source[start:end], upload)
        handover.record(upload)
        compute.wait_event(handover)  # waits for this record, so the event is free again
        MIX.launch_1d(len(piece) // 256 + 1, 256, compute, piece, len(piece))
        handover.record(compute)
        download.wait_event(handover)
        cu.memory_copy_async(target[start:end], piece, download)
    download.synchronize()
    return time.perf_counter() - began


def main() -> None:
    count = 2**26 if cu.backend_name() == "cuda" else 2**14
    # Only pinned memory can be copied while the host goes on.
    source, target = (cu.HostAllocation.alloc(cu.u32, count) for _ in range(2))
    source[:] = np.arange(count, dtype=np.uint32)
    expected = np.asarray(source) * np.uint32(2654435761) + np.uint32(1)
    process(source, target, 1)  # compiles the kernel
    for pieces in (1, 16):
        target[:] = 0
        seconds = process(source, target, pieces)
        verdict = "right" if np.array_equal(target, expected) else "WRONG"
        print(f"in {pieces:>2} pieces: {1000 * seconds:.2f} ms, {verdict}")


if __name__ == "__main__":
    main()
