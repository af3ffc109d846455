import pytest

from benchmarks.support import ON_GPU, random_elements, row
from boojum_gpu import BF, DeviceMatrix
from boojum_gpu.ntt import batch_ntt_in_place
from boojum_gpu.ops_complex import bit_reverse_in_place
from boojum_gpu.ops_simple import mul_into_x
from cudart_py import DeviceAllocation
from tests.boojum_gpu import geometric
from tests.reference import bit_reversed

# log_n, columns, log_extension_degree
SHAPES = {
    "ntt-20": (20, 64, 0),
    "ntt-coset": (20, 64, 1),
    "ntt-12": (12, 4096, 0),
    "ntt-10": (10, 2**15, 0),
    "ntt-14": (14, 4096, 0),
    "ntt-16": (16, 1024, 0),
    "ntt-18": (18, 256, 0),
    "ntt-22": (22, 16, 0),
    "ntt-24": (24, 4, 0),
    "ntt-one": (20, 1, 0),
}


@pytest.mark.parametrize("order", ["natural", "bitrev"])
@pytest.mark.parametrize("direction", ["forward", "inverse"])
@pytest.mark.parametrize("name", [pytest.param(name, marks=row(name)) for name in SHAPES])
def test_ntt(name, direction, order, side, prepare, time_on_device):
    log_n, columns, log_extension = SHAPES[name]
    if not ON_GPU:
        log_n, columns = min(log_n, 13), 2
    n, mode = 1 << log_n, (order == "bitrev", direction == "inverse", log_extension, log_extension)
    data = random_elements(columns * n)

    geometric.fill(data[-n:], 0xDEADBEEF, mode[0])
    call = prepare(batch_ntt_in_place, data, log_n, columns, 0, n, *mode)
    if side != "ours":  # boojum-cuda leaves some results unreduced
        mul_into_x(data, DeviceAllocation.from_host(BF, [1]))
    assert geometric.count_wrong(data[-n:], 0xDEADBEEF, *mode) == 0
    time_on_device(call)


@row("bit-reverse")
def test_bit_reverse(prepare, time_on_device):
    rows, columns = (2**20, 64) if ON_GPU else (2**11, 2)
    data = random_elements(columns * rows)
    before, matrix = data[-rows:].to_numpy().tolist(), DeviceMatrix(data, rows)
    call = prepare(bit_reverse_in_place, matrix)
    assert data[-rows:].to_numpy().tolist() == bit_reversed(before)
    time_on_device(call)
