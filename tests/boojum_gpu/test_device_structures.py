import numpy as np
import pytest

from boojum_gpu import BF, VEF, ExtensionField, Fr
from boojum_gpu import device_structures as ds
from boojum_gpu.fields import FIELDS
from boojum_gpu.ops_complex import bit_reverse_in_place
from cudart_py import DeviceSlice, Module, f32, ptr, u32
from tests.support import canaries, to_device

Chunk = ds.DeviceMatrixChunkImpl


@pytest.fixture
def data():
    return to_device(np.arange(24, dtype=np.uint64))


def geometry(view):
    return Chunk.stride(view), Chunk.offset(view), Chunk.rows(view), Chunk.cols(view)


def test_geometry_and_traits(data):
    traits = ds.DeviceVectorMutImpl, ds.DeviceVectorChunkImpl, ds.DeviceMatrixImpl, Chunk
    for view, expected, accepted_as in [
        (data, (24, 0, 24, 1), [1, 1, 1, 1]),
        (data[5], (1, 0, 1, 1), [1, 1, 1, 1]),
        (ds.DeviceVectorChunkMut.new(data, 2, 5), (24, 2, 5, 1), [0, 1, 0, 1]),
        (ds.DeviceMatrix.new(data, 6), (6, 0, 6, 4), [0, 0, 1, 1]),
        (ds.DeviceMatrix(data[:0], 6), (6, 0, 6, 0), [0, 0, 1, 1]),
        (ds.DeviceMatrixChunk.new(data, 8, 3, 4), (8, 3, 4, 3), [0, 0, 0, 1]),
    ]:
        assert geometry(view) == expected
        assert [isinstance(view, trait) for trait in traits] == accepted_as
        address = Chunk.slice_mut(view).as_ptr() + 8 * expected[1]
        assert Chunk.as_mut_ptr_and_stride(view) == ds.MutPtrAndStride.new(address, expected[0])
        assert view.dtype is BF


def test_layouts(data):
    def chunk(dtype):
        return ds.DeviceMatrixChunk(data.transmute(dtype), 3, 1, 2)

    assert chunk(BF).to_numpy()[:2].tolist() == [[1, 2], [4, 5]]
    assert chunk(VEF).to_numpy()[:2].tolist() == [[[1, 2], [4, 5]], [[7, 8], [10, 11]]]
    assert chunk(ExtensionField).to_numpy()[1].tolist() == [[8, 9], [10, 11]]
    assert [chunk(t).as_ptr() - data.as_ptr() for t in (VEF, ExtensionField, Fr, u32)] == [
        8,
        16,
        32,
        4,
    ]
    assert ds.DeviceVectorChunk(data.transmute(VEF), 1, 2).to_numpy().tolist() == [[1, 2], [13, 14]]


def test_bad_views(data):
    for make, text in [
        (lambda: ds.DeviceMatrix(data, 0), "stride is 0"),
        (lambda: ds.DeviceMatrix(data, 5), "must divide"),
        (lambda: ds.DeviceMatrixChunk(data, 8, 5, 4), "rows 5 to 9"),
        (lambda: ds.DeviceVectorChunk(data, 20, 5), "rows 20 to 25"),
        (lambda: ds.DeviceVectorChunk(data, -1, 1), "offset is -1"),
    ]:
        with pytest.raises(ValueError, match=text):
            make()
    with pytest.raises(TypeError, match="slice"):
        ds.DeviceMatrix(np.zeros(4), 2)


def test_a_users_view(data):
    class Tail(ds.DeviceVectorChunkImpl):
        def __init__(self, rows):
            self._rows = rows

        def slice(self):
            return data

        def offset(self):
            return super().stride() - 4

        def rows(self):
            return self._rows

    assert geometry(Tail(4)) == (24, 20, 4, 1)
    bit_reverse_in_place(Tail(4))
    assert Tail(4).to_numpy().tolist() == [20, 22, 21, 23]
    with pytest.raises(ValueError, match="do not fit"):
        bit_reverse_in_place(Tail(8))
    with pytest.raises(TypeError, match="abstract"):
        ds.DeviceVectorImpl()


def test_views_as_kernel_arguments(data):
    source = """
        typedef unsigned long long u64;
        struct Pointer { u64* ptr; u64 stride; };
        struct Matrix { Pointer at; unsigned rows, cols; };
        __global__ void corners(Pointer p, Matrix m, u64* out) {
          out[0] = p.ptr[p.stride], out[1] = m.at.ptr[(m.cols - 1) * m.at.stride + m.rows - 1];
        }"""
    types = ds.PtrAndStride, ds.PtrAndStrideWrappingMatrix, ptr(BF)
    view, out = ds.DeviceMatrixChunk(data, 8, 3, 4), canaries(2)
    wrapped = ds.MutPtrAndStrideWrappingMatrix.new(view)
    assert (wrapped.rows, wrapped.cols, wrapped.dtype) == (4, 3, BF)
    kernel = Module.from_source(source).kernel("corners", *types)
    kernel.launch_1d(1, 1, None, wrapped.mut_ptr_and_stride, wrapped, out)
    assert out.to_numpy().tolist() == [11, 22]
    with pytest.raises(ValueError, match="number of rows"):
        ds.PtrAndStrideWrappingMatrix(DeviceSlice.from_raw_parts(BF, 8, 2**32))


def test_registries():
    assert [ds.DeviceRepr.type_of(t) for t in (VEF, Fr, np.uint32)] == [BF, Fr, u32]
    assert [ds.Vectorized.type_of(t) for t in (ExtensionField, BF)] == [VEF, BF]
    assert len(ds.DeviceRepr.supported_types()) == 3 + 3 * len(FIELDS)
    with pytest.raises(TypeError, match="not implemented for f32, only u32, u64, BF"):
        ds.Vectorized.type_of(f32)


@pytest.mark.parametrize("dtype", [BF, VEF])
def test_indexing_a_matrix_gives_its_columns(dtype, words):
    array = words(4, *dtype.host_shape(3))
    matrix = ds.DeviceMatrix(to_device(array, dtype), 3)
    assert np.array_equal(matrix[-1].to_numpy(), array[-1])
    assert np.array_equal(matrix[1:3].to_numpy(), array[1:3])
    assert matrix[4:].cols() == 0
    for key in 4, slice(2, 5):
        with pytest.raises(IndexError, match="out of range"):
            matrix[key]


def test_a_wrapped_matrix_that_was_freed_is_no_argument(data):
    wrapped = ds.PtrAndStrideWrappingMatrix(ds.DeviceMatrix(data, 6))
    data.free()
    with pytest.raises(ValueError, match="freed"):
        ds.PtrAndStrideWrappingMatrix.pack(wrapped)
