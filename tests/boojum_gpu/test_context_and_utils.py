import pytest

from boojum_gpu import BF, Context
from boojum_gpu.context import OMEGA_LOG_ORDER
from boojum_gpu.ops_complex import get_powers_of_w
from boojum_gpu.utils import get_grid_block_dims_for_threads_count, get_waves_count
from cudart_py import (
    DeviceAllocation,
    Dim3,
    get_device_properties,
    max_active_blocks_per_multiprocessor,
)
from tests.cudart_py.kernels import FILL
from tests.reference import P, rev, root


def tables(a, b):
    """For each, the bits of its length and its entry i."""
    return {
        "w_fine": (30 - a, lambda i: pow(root(30), i, P)),
        "w_coarse": (a, lambda i: pow(root(a), i, P)),
        "w_fine_bitrev_for_ntt": (29 - a, lambda i: pow(root(30), rev(i, 29 - a), P)),
        "w_coarse_bitrev_for_ntt": (a, lambda i: pow(root(a + 1), rev(i, a), P)),
        "w_inv_fine_bitrev_for_ntt": (29 - a, lambda i: pow(root(30), -rev(i, 29 - a), P)),
        "w_inv_coarse_bitrev_for_ntt": (a, lambda i: pow(root(a + 1), -rev(i, a), P)),
        "g_f_fine": (30 - b, lambda i: pow(7, i, P)),
        "g_f_coarse": (b, lambda i: pow(7, i << 30 - b, P)),
        "g_i_fine": (30 - b, lambda i: pow(7, -i, P)),
        "g_i_coarse": (b, lambda i: pow(7, -i << 30 - b, P)),
    }


@pytest.mark.parametrize(("a", "b"), [(15, 15), (12, 17), (0, 30), (29, 0)])
def test_the_tables(a, b):
    with Context.create(a, b) as context:
        for name, (bits, entry) in tables(a, b).items():
            if bits <= 18:
                table = getattr(context, f"powers_of_{name}")
                assert table is getattr(context, f"powers_of_{name}")
                values, places = table.to_numpy(), [*range(0, 1 << bits, 997), (1 << bits) - 1]
                assert len(values) == 1 << bits
                assert values[places].tolist() == list(map(entry, places)), name


@pytest.mark.parametrize("coarse", [12, 15, 18])
def test_any_split_of_the_tables_gives_the_same_powers(coarse, rng):
    with Context.create(coarse, coarse) as context:
        for name, base in ("w", root(30)), ("g_f", 7), ("g_i", pow(7, -1, P)):
            tables = (getattr(context, f"powers_of_{name}_{part}") for part in ("fine", "coarse"))
            low, high = (table.to_numpy().tolist() for table in tables)
            for e in rng.integers(2**30, size=20).tolist():
                assert low[e % len(low)] * high[e // len(low)] % P == pow(base, e, P)
        computed = DeviceAllocation.alloc(BF, 50)
        get_powers_of_w(30, 2**29, False, False, computed)
    assert computed.to_numpy().tolist() == [pow(root(30), 2**29 + i, P) for i in range(50)]


def test_the_life_of_a_context():
    assert OMEGA_LOG_ORDER == 30
    first, second = Context.create(15, 15), Context.create(14, 16)
    table = first.powers_of_w_coarse
    first.destroy()
    for use in (lambda: first.powers_of_w_fine, table.to_numpy):
        with pytest.raises(ValueError, match="cannot be used"):
            use()
    assert second.powers_of_g_f_fine[1].to_numpy() == 7
    with pytest.raises(ValueError, match="powers_of_w_coarse_log_count is 30"):
        Context.create(30, 0)
    with pytest.raises(TypeError, match=r"Context\.create"):
        Context(15, 15)


@pytest.mark.parametrize(
    ("count", "grid", "block"), [(0, 0, 64), (5, 1, 5), (64, 1, 64), (65, 2, 64)]
)
def test_launch_dimensions(count, grid, block):
    assert get_grid_block_dims_for_threads_count(64, count) == (Dim3(grid), Dim3(block))


def test_waves():
    resident = max_active_blocks_per_multiprocessor(FILL, 128, 0)
    wave = resident * get_device_properties(0).multiProcessorCount
    assert [get_waves_count(FILL, 128, blocks, 0) for blocks in (0, 1, wave, wave + 1)] == [
        0,
        1,
        1,
        2,
    ]
    with pytest.raises(ValueError, match="no block of 128 threads"):
        get_waves_count(FILL, 128, 1, 2**20)
    with pytest.raises(ValueError, match="threads_per_block is 0"):
        get_grid_block_dims_for_threads_count(0, 1)
