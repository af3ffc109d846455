from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cudart_py as cu
from cudart_py import CudaLaunchAttribute as Attribute
from cudart_py import CudaLaunchConfig, DeviceAllocation, Dim3, Module, f64, ptr, u32, u64
from tests.cudart_py.kernels import ADD, FILL, SOURCE, add, fill, filled, values
from tests.platforms.marks import skip_if_emulating
from tests.support import raises_code

MODULE = Module.from_source("""
__global__ void numbers(double* out, unsigned char a, double b, short c, float d, long long e) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e;
}
struct Inner { unsigned char tag; float pair[2]; };
struct Outer { unsigned char first; double* out; Inner inner; short last; };
__global__ void structs(char before, Outer s) {
  const double all[] = {(double)before, (double)s.first, (double)s.inner.tag, s.inner.pair[1],
                        (double)s.last};
  for (int i = 0; i < 5; i++) s.out[i] = all[i];
}
__global__ void address(unsigned long long* out, const void* p) { *out = (unsigned long long)p; }
__global__ void places(unsigned* out) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned i = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[i] = i;
}
__global__ void shared(unsigned* out, unsigned bytes) {
  __shared__ volatile unsigned char fixed[1024];
  extern __shared__ volatile unsigned char dynamic[];
  fixed[1023] = 1, dynamic[bytes - 1] = 2;
  *out = fixed[1023] + dynamic[bytes - 1];
}
__global__ void nothing() {}
""")
INNER = np.dtype([("tag", "u1"), ("pair", "f4", 2)], align=True)
OUTER = np.dtype([("first", "u1"), ("out", "u8"), ("inner", INNER), ("last", "i2")], align=True)
NUMBERS = MODULE.kernel("numbers", ptr(f64), cu.u8, f64, cu.i16, cu.f32, np.int64)
STRUCTS = MODULE.kernel("structs", cu.i8, OUTER)
ADDRESS = MODULE.kernel("address", ptr(u64), ptr(None, const=True))
PLACES = MODULE.kernel("places", ptr(u32))
SHARED = MODULE.kernel("shared", ptr(u32), u32)
NOTHING = MODULE.kernel("nothing")
ONE = CudaLaunchConfig.default()


def test_dims_and_configs(stream):
    assert Dim3.default() == Dim3.new(1, 1, 1) == cu.dim3() != Dim3(2)
    builder = CudaLaunchConfig.builder().grid_dim((2, 3)).block_dim(32).stream(stream)
    config = builder.dynamic_smem_bytes(8).attributes([Attribute.Ignore]).build()
    assert config == CudaLaunchConfig(Dim3(2, 3), [32], 8, stream, (Attribute.Ignore,))
    assert builder.grid_dim(5).build().grid_dim == Dim3(5) != config.grid_dim
    for bad in (-1, 2**32, (1, 1, 1, 1), ()):
        with pytest.raises(ValueError, match="grid_dim"):
            CudaLaunchConfig.basic(bad, 1, None)
    for field, bad in (("block_dim", 1.0), ("stream", 5), ("attributes", [1])):
        with pytest.raises(TypeError):
            setattr(config, field, bad)


def test_three_dimensions_and_a_changed_config(stream):
    out, config = filled(0, 24 * 30), CudaLaunchConfig(stream=stream)
    config.grid_dim, config.block_dim = (2, 3, 4), Dim3(5, 2, 3)
    PLACES.launch(config, [out])
    NOTHING.launch(config, ())
    assert out.to_numpy().tolist() == list(range(24 * 30))
    assert (PLACES.name, PLACES.param_types) == ("places", (ptr(u32),))
    assert 0 != PLACES.as_ptr() != NOTHING.as_ptr()


def test_numbers_are_converted_to_the_declared_width():
    out = DeviceAllocation.alloc(f64, 5)
    NUMBERS.launch(ONE, (out, np.int64(255), 3, -2, 0.1, -(2**40)))
    assert out.to_numpy().tolist() == [255, 3, -2, float(np.float32(0.1)), -(2**40)]


@pytest.mark.parametrize(
    ("position", "value", "error"),
    [
        (1, 256, ValueError),
        (1, -1, ValueError),
        (1, 1.0, TypeError),
        (2, "1", TypeError),
        (3, None, TypeError),
        (4, 1e39, ValueError),
        (5, 2**63, ValueError),
        (5, np.float64(1), TypeError),
        (0, np.zeros(5), TypeError),
        (0, cu.DeviceSlice.empty(u64), TypeError),
        (0, -8, ValueError),
    ],
)
def test_a_bad_argument_is_named(position, value, error):
    args = [out := DeviceAllocation.from_host(f64, [0] * 5), 1, 1, 1, 1, 1]
    args[position] = value
    with pytest.raises(error, match=f"argument {position} of kernel numbers"):
        NUMBERS.launch(ONE, args)
    assert values(out) == {0}


def test_bad_counts_and_declarations():
    data = filled(0)
    with pytest.raises(TypeError, match="takes 3 arguments"):
        FILL.launch(ONE, (data, 1))
    with pytest.raises(TypeError, match="args must be a tuple"):
        PLACES.launch(ONE, data)
    with pytest.raises(TypeError, match="config"):
        PLACES.launch((1, 1), (data,))
    module = Module.from_source(SOURCE)
    for types in ((ptr(u32), u32), (ptr(u32), u64, u32)):
        with pytest.raises(TypeError, match=r"has parameters of \[8, 4, 4\] bytes"):
            module.kernel("fill", *types).launch(ONE, (data, 1, 1)[: len(types)])
    for declared in (int, "pointer", None):
        with pytest.raises(TypeError):
            module.kernel("fill", declared)


def test_structs_by_value(stream):
    out = DeviceAllocation.alloc(f64, 5)
    record = np.array([(1, out.as_ptr(), (2, (0, 3.5)), -4)], OUTER)
    for value in (
        (1, out, (2, [0, 3.5]), -4),  # the slice is tracked, so to_numpy waits for the stream
        {"last": -4, "first": 1, "out": out, "inner": {"tag": 2, "pair": (0, 3.5)}},
        record,
        record[0],
    ):
        cu.memory_copy(out, [0] * 5)
        STRUCTS.launch_1d(1, 1, stream if isinstance(value, tuple | dict) else None, -9, value)
        assert out.to_numpy().tolist() == [-9, 1, 2, 3.5, -4]
    with pytest.raises(ValueError, match="field tag of field inner"):
        STRUCTS.launch(ONE, (0, (1, out, (256, (0, 0)), 0)))
    with pytest.raises(ValueError, match="it must have 4"):
        STRUCTS.launch(ONE, (0, (1, out)))
    with pytest.raises(TypeError):
        STRUCTS.launch(ONE, (0, np.zeros(1, INNER)))


def test_what_a_pointer_takes():
    out, data = DeviceAllocation.alloc(u64, 1), filled(0)
    start = data.as_ptr()
    strided = cu.StridedSlice(data, 5, 1, 2, 3)
    for given, address in ((None, 0), (24, 24), (data[3], start + 12), (strided, start + 20)):
        ADDRESS.launch(ONE, (out, given))
        assert values(out) == {address}


def test_kernels_use_pinned_memory():
    source, target = np.full(100, 4, np.uint32), cu.HostAllocation.alloc(u32, 100)
    with cu.HostRegistration.register(source) as registered:
        add(registered, target, 1)
        with pytest.raises(ValueError, match="read-only"):
            fill(registered, 0)
    assert set(target) == {5}  # unregistering has waited


@pytest.mark.parametrize(
    ("grid", "block", "text"),
    [
        (0, 1, "the least is 1"),
        (1, (1, 0), "the least is 1"),
        (2**31, 1, "2147483647"),
        ((1, 65536), 1, "65535"),
        (1, 1025, "1024"),
        (1, (1, 1, 65), "64"),
        (1, (32, 33), "at most 1024 threads"),
    ],
)
def test_a_bad_grid_or_block_states_the_limit(grid, block, text):
    with raises_code(9, text):
        NOTHING.launch(CudaLaunchConfig.basic(grid, block, None), ())
    assert cu.get_last_error() == 9


def test_launch_1d_checks_its_sizes():
    NOTHING.launch_1d(np.int32(1), np.uint8(1), None)
    for blocks, error in ((-1, ValueError), (2**32, ValueError), (1.0, TypeError)):
        with pytest.raises(error, match="blocks"):
            NOTHING.launch_1d(blocks, 1, None)


def test_large_shared_memory():
    out, opt_in = filled(0, 1), cu.get_device_properties(0).sharedMemPerBlockOptin
    for size in (1, 47 * 1024 + 1, opt_in - 1024, 56 * 1024):
        fill(out, 0)
        SHARED.launch(CudaLaunchConfig(dynamic_smem_bytes=size), (out, size))
        assert values(out) == {3}
    with raises_code(1, f"asks for {opt_in + 1} bytes"):
        SHARED.launch(CudaLaunchConfig(dynamic_smem_bytes=opt_in + 1), (out, 1))


@pytest.mark.gpu("the host back end learns of static shared memory only when the kernel runs")
def test_static_shared_memory_counts_to_the_limit():
    limit = cu.get_device_properties(0).sharedMemPerBlockOptin - 1024
    with raises_code(1, f"1024 static bytes it can have {limit}"):
        SHARED.launch(CudaLaunchConfig(dynamic_smem_bytes=limit + 1), (filled(0), 1))


@skip_if_emulating("occupancy follows the real shared memory", "sm_")
def test_occupancy():
    device = cu.get_device_properties(0)
    blocks = cu.max_active_blocks_per_multiprocessor
    assert blocks(NOTHING, 256, 0) == device.maxThreadsPerMultiProcessor // 256
    assert cu.max_active_blocks_per_multiprocessor_with_flags(NOTHING, 256, 0, 1) > 0
    assert blocks(NOTHING, 32, device.sharedMemPerBlockOptin) == 1
    assert blocks(NOTHING, 32, device.sharedMemPerBlockOptin + 1) == blocks(NOTHING, 2048, 0) == 0
    for count in (1, 2, 3):
        available = cu.available_dynamic_smem_per_block(PLACES, count, 64)
        assert blocks(PLACES, 64, available - device.reservedSharedMemPerBlock) == count
    with raises_code(1, "block_size"):
        blocks(NOTHING, 0, 0)
    with raises_code(1, "num_blocks"):
        cu.available_dynamic_smem_per_block(NOTHING, 0, 32)


def launch_with(attribute, stream):
    data = filled(0, 64)
    FILL.launch(CudaLaunchConfig(2, 32, 0, stream, [attribute]), (data, 6, 64))
    return values(data)


def test_hints_change_no_result(stream):
    normal, data = cu.CudaAccessProperty.Normal, filled(0)
    for attribute in (
        Attribute.Ignore,
        Attribute.AccessPolicyWindow(
            cu.CudaAccessPolicyWindow(data.as_ptr(), 64, 1, normal, normal)
        ),
        Attribute.Cooperative(False),
        Attribute.ClusterSchedulingPolicyPreference(cu.CudaClusterSchedulingPolicy.Spread),
        Attribute.ProgrammaticStreamSerialization(True),
        Attribute.Priority(-1),
        Attribute.MemSyncDomainMap(cu.cudaLaunchMemSyncDomainMap(0, 0)),
        Attribute.MemSyncDomain(cu.CudaLaunchMemSyncDomain.Remote),
        Attribute.PreferredSharedMemoryCarveout(50),
    ):
        assert launch_with(attribute, stream) == {6}, attribute
    for attribute in (
        Attribute.DeviceUpdatableKernelNode(False),
        Attribute.NvlinkUtilCentricScheduling(False),
    ):
        try:
            outcome = launch_with(attribute, stream)
        except cu.CudaError as error:
            outcome = error.code
        assert outcome in ({6}, cu.CudaErrorCode.ErrorNotSupported), attribute  # as drivers differ
    with pytest.raises(ValueError, match="value is 101"):
        Attribute.PreferredSharedMemoryCarveout(101)
    with pytest.raises(TypeError, match="event"):
        Attribute.LaunchCompletionEvent(stream)


def hardware_attributes():
    event = cu.CudaEvent.create_with_flags(cu.CudaEventCreateFlags.DISABLE_TIMING)
    return [
        Attribute.Cooperative(True),
        Attribute.ClusterDimension(2),
        Attribute.ProgrammaticEvent(event, 0, 1),
        Attribute.LaunchCompletionEvent(event),
    ]


@pytest.mark.host("it must not pretend")
def test_attributes_that_need_hardware_are_refused(stream):
    for attribute in hardware_attributes():
        with raises_code(801, attribute.id.name):
            launch_with(attribute, stream)


@pytest.mark.gpu("clusters and launch events")
def test_attributes_reach_the_driver(stream):
    if cu.get_device_properties(0).major < 9:
        pytest.skip("needs compute capability 9.0")
    for attribute in hardware_attributes():
        assert launch_with(attribute, stream) == {6}, attribute
    source = "__global__ void size(unsigned* out) { *out = __clusterSizeInBlocks(); }"
    config, out = CudaLaunchConfig(4, 1, attributes=[Attribute.ClusterDimension(4)]), filled(0, 1)
    Module.from_source(source).kernel("size", ptr(u32)).launch(config, (out,))
    assert values(out) == {4}
    with raises_code(cu.CudaErrorCode.ErrorCooperativeLaunchTooLarge):
        NOTHING.launch(CudaLaunchConfig(2**20, 32, attributes=[Attribute.Cooperative(True)]), ())


def test_threads_never_get_each_others_arguments():
    def work(addend):
        data = filled(0, 8)
        config = CudaLaunchConfig.basic(1, 8, cu.CudaStream.create())
        for _ in range(1000):
            ADD.launch(config, (data, data, addend, 8))
        return values(data)

    assert list(ThreadPoolExecutor(4).map(work, range(4))) == [{1000 * n} for n in range(4)]
