import operator
from functools import reduce

import pytest

from boojum_gpu import DeviceMatrix
from boojum_gpu.ops_cub import device_reduce, device_scan, generic_scan
from boojum_gpu.ops_cub.device_scan import BatchStrategy, ScanOperation
from tests import reference
from tests.boojum_gpu.arithmetic import tile_size
from tests.boojum_gpu.every_field.columns import nonzero, read, types, values_of
from tests.support import Fenced

pytestmark = pytest.mark.sanitize

COMBINE = {"Sum": (operator.add, 0), "Product": (operator.mul, 1)}
CASES = pytest.mark.parametrize(
    ("operation", "source", "target"),
    [
        ("Sum", "base", "base"),
        ("Product", "base", "base"),
        ("Product", "vectorized", "interleaved"),
        ("Sum", "interleaved", "vectorized"),
    ],
)


def sides(field, words, source, target, count, results):
    source, target = types(field)[source], types(field)[target]
    array = nonzero(words(*source.host_shape(count)), field)
    return Fenced(array, source).slice, Fenced.blank(results, target), values_of(array, source)


@CASES
@pytest.mark.parametrize(("inclusive", "reverse"), [(True, False), (False, True)])
def test_a_scan_of_several_tiles(operation, source, target, inclusive, reverse, field, words):
    count = tile_size(types(field)[source], operation == "Sum") + 37
    src, dst, values = sides(field, words, source, target, count, count)
    device_scan.scan(ScanOperation[operation], inclusive, reverse, None, src, dst.slice)
    assert read(dst) == reference.scan(values, *COMBINE[operation], inclusive, reverse)


@CASES
@pytest.mark.parametrize("strategy", BatchStrategy)
def test_a_batch(operation, source, target, strategy, field, words):
    src, dst, values = sides(field, words, source, target, 5 * 21, 5 * 21)
    for side in src, dst.slice:
        DeviceMatrix(side, 5 * 21)  # a vectorized slice is one column
    mode = ScanOperation[operation], True, False
    device_scan.batch_scan(*mode, 5, None, src, dst.slice, strategy=strategy)
    segments = (values[i : i + 21] for i in range(0, 5 * 21, 21))
    assert read(dst) == [x for s in segments for x in reference.scan(s, *COMBINE[operation])]


@pytest.mark.parametrize("strategy", BatchStrategy)
def test_chunks_of_vectorized_columns(strategy, field, words):
    dtype, f = field.VectorizedExtension, reference.of(field)
    array = nonzero(words(3, f.degree, 9), field)
    src, dst = Fenced(array, dtype), Fenced(0 * array, field.Extension)
    mode = ScanOperation.Product, True, False
    device_scan.batch_chunk_scan(*mode, 3, 2, 6, None, src.slice, dst.slice, strategy=strategy)
    chunks = [reference.scan(values_of(column, dtype)[2:8], operator.mul, 1) for column in array]
    assert read(dst) == [x for chunk in chunks for x in (0, 0, *chunk, 0)]


@pytest.mark.parametrize(("operation", "kind"), [("Product", "base"), ("Sum", "vectorized")])
def test_reduce(operation, kind, field, words, tuned):
    tuned(reduce_rows_per_part=64)
    src, dst, values = sides(
        field, words, kind, "base" if kind == "base" else "interleaved", 777, 1
    )
    device_reduce.reduce(device_reduce.ReduceOperation[operation], None, src, dst.slice)
    assert read(dst) == [reduce(COMBINE[operation][0], values)]


def test_the_generic_scan(field, words):
    src, dst, values = sides(field, words, "vectorized", "vectorized", 50, 50)
    generic_scan.inclusive_scan(src, dst.slice, generic_scan.multiplies)
    assert read(dst) == reference.scan(values, operator.mul, 1)
