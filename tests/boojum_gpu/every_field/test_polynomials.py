from types import SimpleNamespace

import numpy as np
import pytest

from boojum_gpu import DeviceMatrix
from boojum_gpu.fields import FieldArray, Goldilocks, horner
from boojum_gpu.poly import Coefficients, Domain, Evaluations, LazyLde, Order, queue_evaluate
from tests import reference
from tests.boojum_gpu.every_field.columns import extension_value
from tests.support import to_device


def test_domains(field):
    f, domain = reference.of(field), Domain(8, field=field).extended(2)
    assert domain == Domain(16, field(f.generator))
    assert domain.point(3) == f.generator * reference.root(4, f) ** 3 % f.p
    assert not domain.coset(1, 8).vanishing(domain.point(1))
    largest = Domain(2**field.MAX_LOG_SIZE, field=field)
    reason = "at most" if field is Goldilocks else f"the two-adicity of {field.NAME}"
    for too_large in lambda: largest.extended(2), lambda: Domain(2 * largest.size, field=field):
        with pytest.raises(ValueError, match=reason):
            too_large()


@pytest.mark.parametrize("min_transform", [1, 2**16])
def test_the_lde(min_transform, field, words, tuned):
    tuned(min_transform=min_transform)
    array = words(3, 16)
    lde = Evaluations(array, field=field).lde(4).reorder(Order.BIT_REVERSED)
    wanted = [reference.codeword(column, 4, reference.of(field)) for column in array.tolist()]
    assert lde.values.to_numpy().tolist() == wanted


def test_extension_values(field, words):
    array = FieldArray.from_coefficients(*words(field.Extension.DEGREE, 2, 8), field=field)
    polynomials, z = Coefficients(array), extension_value(field, words)
    lde = polynomials.lde(2)
    assert (lde.interpolate().reorder(Order.NATURAL).to_host() == array).all()
    assert (polynomials.split(4).to_host() == array.reshape(4, 4)).all()
    lazy = LazyLde(polynomials)
    lazy.offload()
    for point in z, -5, lde.domain.point(3):
        wanted = horner(array.T, point)
        for source in polynomials, lde, lazy:
            assert (source.evaluate(point) == wanted).all()
    queued = queue_evaluate(
        [(lde[1], to_device(np.array([z.words], field.numpy_dtype), field.Extension))]
    )
    assert queued.to_numpy().tolist() == [[*horner(array[1], z).words]]


def test_a_trace_that_lies_row_by_row(field, words):
    rows = words(16, 5)
    on_device = DeviceMatrix(to_device(rows.ravel(), field), 5)

    interface = {**on_device.slice().__cuda_array_interface__, "shape": rows.shape}
    foreign = SimpleNamespace(__cuda_array_interface__=interface)
    for trace in (
        Evaluations(rows.T, field=field),
        Evaluations.from_rows(rows, field),
        Evaluations.from_rows(rows.tolist(), field),
        Evaluations.from_rows(FieldArray(rows, field)),
        Evaluations.from_rows(np.asfortranarray(rows), field),
        Evaluations.from_rows(on_device),
        Evaluations.from_rows(foreign, field),
    ):
        assert trace.domain == Domain(16, field=field)
        assert (trace.to_host() == rows.T).all()
    interface["typestr"] = f"<i{field.itemsize}"
    with pytest.raises(TypeError, match=f"it must be {field.numpy_dtype}"):
        Evaluations.from_rows(foreign, field)
    for bad, message in (
        (rows[0], "rows, width"),
        (rows[:0], "not empty"),
        (rows[:3], "power of two"),
    ):
        with pytest.raises(ValueError, match=message):
            Evaluations.from_rows(bad, field)
