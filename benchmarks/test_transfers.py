"""The rates that bound other rows."""

import numpy as np

from benchmarks.support import ON_GPU, random_elements, row
from cudart_py import DeviceAllocation, HostAllocation, memory_copy_async


@row("copy")
def test_copy(time_on_device):
    """Copy as many bytes as a 2^20 x 64 transform reads and writes, which is its ceiling."""
    src, dst = random_elements(2**27 if ON_GPU else 2**13).split_at(2**26 if ON_GPU else 2**12)
    memory_copy_async(dst, src)
    assert dst[-8:].to_numpy().tolist() == src[-8:].to_numpy().tolist()
    time_on_device(lambda: memory_copy_async(dst, src))


@row("upload-pinned")
def test_upload_from_pinned_memory(time_on_device):
    count = 2**25 if ON_GPU else 2**12
    src, dst = HostAllocation.alloc(np.uint64, count), DeviceAllocation.alloc(np.uint64, count)
    src.as_slice()[:] = np.arange(count)
    memory_copy_async(dst, src)
    assert dst[-8:].to_numpy().tolist() == [*range(count - 8, count)]
    time_on_device(lambda: memory_copy_async(dst, src))
