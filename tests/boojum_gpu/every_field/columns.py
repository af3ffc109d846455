"""Moves lists of the reference's values to and from any element type of a field."""

import numpy as np

from tests import reference
from tests.reference import Ext
from tests.support import Fenced


def types(field):
    return {"base": field, "vectorized": field.VectorizedExtension, "interleaved": field.Extension}


def upload(dtype, words, count):
    """Return a fenced column of any words, and their values."""
    array = words(*dtype.host_shape(count))
    return Fenced(array, dtype), values_of(array, dtype)


def values_of(array, dtype):
    items = (array.T if dtype.IS_VECTORIZED else array).tolist()
    return [Ext(item, reference.of(dtype)) for item in items]


def read(fenced):
    """Return a result's values, after a check that its words are below p."""
    array, dtype = fenced.read(), fenced.slice.dtype
    assert (array < dtype.Base.ORDER).all()
    return values_of(array, dtype)


def as_reference(value):
    words = [*value.words]
    return Ext(words if len(words) > 1 else words[0], reference.of(value))


def from_array(array):
    """Flatten a ``FieldArray``."""
    return [*map(as_reference, array.reshape(-1))]


def extension_value(field, words):
    return field.Extension(*words(field.Extension.DEGREE).tolist())


def nonzero(array, field):
    return np.where(array % field.ORDER == 0, field.numpy_dtype.type(field.ORDER + 5), array)
