import numpy as np
import pytest

from boojum_gpu import DeviceMatrix
from boojum_gpu.expr import Rotations, Row, fuse, weighted_sum
from boojum_gpu.fields import FIELDS, FieldArray
from cudart_py import DeviceAllocation
from tests import reference
from tests.boojum_gpu.every_field.columns import (
    as_reference,
    extension_value,
    from_array,
    read,
    upload,
)
from tests.reference import Ext
from tests.support import Fenced, to_device

pytestmark = pytest.mark.sanitize

ROWS, WIDTH = 300, 20


def formula(row, after, e, alpha, n):
    """It has unreduced sums at their bounds, a loop, both kinds of inverse and small constants."""
    linear = (row[0] - row[1] * 2**28 - after) * 2**28 * 3 - e * 5 + row[2] * -1
    products = sum(alpha**i * (row[i] * row[i] + i) for i in range(WIDTH))
    return linear * e + products / (e - n) + e * e * alpha, row[3] / row[4] + n * row[5] ** 3


FUSED = fuse(lambda m, e, alpha, n: formula(m, m[0].rotate(1), e, alpha, n))


def test_the_device_and_the_host_agree_with_integers(field, words):
    f, array, alpha = reference.of(field), words(WIDTH, ROWS), extension_value(field, words)
    column, values = upload(field.Extension, words, ROWS)
    rows = [[Ext(word, f) for word in row] for row in array.T.tolist()]
    each_row = zip(rows, rows[1:] + rows[:1], values, strict=True)
    wanted = [formula(row, after[0], e, as_reference(alpha), -7) for row, after, e in each_row]
    wanted = [*map(list, zip(*wanted, strict=True))]

    out = Fenced.blank(ROWS, field.VectorizedExtension), Fenced.blank(ROWS, field)
    matrix = DeviceMatrix(to_device(array.ravel(), field), ROWS)
    FUSED(matrix, column.slice, alpha, -7, out=[result.slice for result in out])
    assert [*map(read, out)] == wanted

    on_host = FieldArray.from_coefficients(*column.read().T, field=field)
    assert [*map(from_array, FUSED(array, on_host, alpha, -7))] == wanted
    opened = Rotations({i: array[:, i].tolist() for i in (0, 1)})
    assert [*map(as_reference, FUSED(opened, on_host[0], alpha, -7))] == [w[0] for w in wanted]


def test_values_pass_between_kernels(field, words):
    """A scalar on the device is inverted once, and a second round of inversions needs a kernel."""
    (column, values), (variable, (z,)) = (upload(field.Extension, words, n) for n in (9, 1))
    result = Fenced.blank(9, field.Extension)
    function = fuse(lambda x, z: x * x / (1 + 1 / (x + z * z)))
    function(column.slice, variable.slice, out=result.slice)
    assert function.source.count("__global__") == 3
    assert read(result) == [x * x / (1 + 1 / (x + z * z)) for x in values]


def test_integers_take_the_field_of_the_call(field):
    function = fuse(lambda x: weighted_sum(3, Row([1, 2]) / 4 * x) + fuse(lambda n: 1 / n)(5))
    assert function(field(8)) == field(14) + 1 / field(5)
    assert type(weighted_sum(2, [1, field(3)])) is field
    result = DeviceAllocation.alloc(field, 2)
    fuse(lambda n: n * 2)(-1, out=result)
    assert result.to_numpy().tolist() == [field.ORDER - 2] * 2
    assert fuse(lambda a, b: a - b)(np.arange(2), field(1)).Base is field


def test_a_constant_must_be_of_the_field(field):
    other = next(f for f in FIELDS if f is not field)
    with pytest.raises(
        TypeError, match=f"a constant is over {other.NAME}; it must be over {field.NAME}"
    ):
        fuse(lambda x: x + other(1))(field(1))
