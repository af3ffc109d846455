import operator
import pickle
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu import BF
from boojum_gpu.fields import FIELDS, FieldArray, Goldilocks, checked_words, horner
from cudart_py import DeviceAllocation
from tests import reference
from tests.boojum_gpu.every_field.columns import as_reference, extension_value, from_array
from tests.reference import Ext

OPERATORS = operator.add, operator.sub, operator.mul, operator.truediv


def test_the_constants(field):
    f = reference.of(field)
    assert f[:3] == (field.ORDER, field.GENERATOR, field.TWO_ADICITY)
    assert field.root_of_unity(f.two_adicity) == f.largest_root
    assert pow(f.largest_root, 2 ** (f.two_adicity - 1), f.p) == f.p - 1
    u = field.Extension(0, 1, *[0] * (f.degree - 2))
    assert u**f.degree == f.non_residue
    assert field.numpy_dtype == (np.uint64 if field is Goldilocks else np.uint32)
    assert Goldilocks is BF
    with pytest.raises(ValueError, match=field.NAME):
        field.root_of_unity(f.two_adicity + 1)


@pytest.mark.parametrize("field", FIELDS)
@given(data=st.data())
def test_arithmetic_on_any_words(field, data):
    f = reference.of(field)
    word = st.sampled_from(f.edge_words) | st.integers(0, 256**field.itemsize - 1)
    extension = st.lists(word, min_size=f.degree, max_size=f.degree)
    value = word.map(field) | extension.map(field.Extension.from_coeff_in_base)
    a, b, n = data.draw(value), data.draw(value), data.draw(st.integers(-(2**70), 2**70))
    for operation in OPERATORS:
        result = operation(a, b)
        assert as_reference(result) == operation(as_reference(a), as_reference(b))
        assert max(result.words) < f.p
        assert as_reference(operation(n, b)) == operation(n, as_reference(b))
    assert as_reference(-a) == -as_reference(a)
    assert as_reference(a**n) == as_reference(a) ** n
    assert hash(a + field.Extension.ZERO) == hash(a)
    assert pickle.loads(pickle.dumps(a)).words == a.words


def test_arrays(field, words):
    degree, f = field.Extension.DEGREE, reference.of(field)
    base = FieldArray(words(300), field)
    extension = FieldArray.from_coefficients(*words(degree, 300), field=field)
    assert base.coefficients[0].dtype == field.numpy_dtype
    for a, b in (base, base[::-1]), (base, extension), (extension, extension[::-1]):
        for operation in OPERATORS:
            wanted = [*map(operation, from_array(a), from_array(b))]
            assert from_array(operation(a, b)) == wanted
    assert as_reference(extension.sum()) == sum(from_array(extension), Ext(0, f))
    x = extension_value(field, words)
    assert horner([3, 0, 5], x) == horner(FieldArray([3, 0, 5], field), x) == 3 + 5 * x * x
    assert FieldArray([[1, field(2)]]).Base is FieldArray.stack([1, x]).Base is field
    for array in base, extension:
        assert (pickle.loads(pickle.dumps(array)) == array).all()


def test_integers_become_words(field):
    p, top = field.ORDER, 256**field.itemsize - 1
    signed = [-1, -(2**31), -(2**32) + 1, -(p % 2**32), 0, 2**32 - 1]
    wanted = [n % p if n < 0 else n for n in signed]
    for given_words in signed, np.array(signed):
        assert checked_words("x", given_words, field).tolist() == wanted
    assert checked_words("x", [top], field).tolist() == [top]
    for too_large in [[top + 1]] + [np.array([top + 1])] * (field is not Goldilocks):
        with pytest.raises(ValueError, match=str(top + 1)):
            checked_words("x", too_large, field)


def test_memory_holds_plain_words(field, words):
    x, degree = extension_value(field, words), field.Extension.DEGREE
    assert DeviceAllocation.from_host(field, [5, -1]).to_numpy().tolist() == [5, field.ORDER - 1]
    assert DeviceAllocation.from_host(field.Extension, [x]).to_numpy().tolist() == [[*x.words]]
    vectorized = DeviceAllocation.from_host(field.VectorizedExtension, [x] * 3).to_numpy()
    assert vectorized.tolist() == [[word] * 3 for word in x.words]
    with pytest.raises(ValueError, match=f"has {degree} coefficients, not 3"):
        field.Extension.from_coeff_in_base([1, 2, 3])


@pytest.mark.parametrize(("one", "other"), [*permutations(FIELDS, 2)])
def test_fields_do_not_mix(one, other):
    assert one(1) != other(1)
    assert one.Extension.ONE != other.Extension.ONE
    array, foreign = FieldArray([1], one), FieldArray([1], other)
    for mix in (
        lambda: one(1) + other(1),
        lambda: one(other(1)),
        lambda: one.Extension.ONE * other(1),
        lambda: other(1) - one.Extension.ONE,
        lambda: one.Extension.ONE / other.Extension.ONE,
        lambda: array * foreign,
        lambda: other(1) + array,
        lambda: FieldArray([one(1), other(1)]),
        lambda: FieldArray(foreign, one),
        lambda: FieldArray.stack([array, foreign]),
        lambda: horner([one(1)], other(1)),
        lambda: DeviceAllocation.from_host(one, [other(1)]),
        lambda: DeviceAllocation.from_host(one.Extension, [other.Extension.ONE]),
    ):
        with pytest.raises(TypeError, match=f"(?=.*{one.NAME})(?=.*{other.NAME})"):
            mix()
