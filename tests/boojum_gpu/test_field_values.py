import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boojum_gpu import BF, VEF, ExtensionField, Fr, domain_generator_for_size
from cudart_py import DeviceAllocation, HostAllocation, HostRegistration, memory_copy, u64
from tests.reference import EDGE_WORDS, P, ext_mul, root

EF, Q = ExtensionField, Fr.ORDER
word = st.sampled_from(EDGE_WORDS) | st.integers(0, 2**64 - 1)


@given(word, word)
def test_base_field(a, b):
    x, y = BF(a), BF(b)
    results = [x + y, x - y, x * y, -x, x**b, x.inverse(), a - y, np.uint64(a) * y]
    expected = [a + b, a - b, a * b, -a, pow(a, b, P), pow(a, P - 2, P), a - b, a * b]
    assert [result.as_u64() for result in results] == [value % P for value in expected]
    assert (x.as_u64(), x.to_reduced_u64(), BF.from_nonreduced_u64(a).as_u64()) == (a, a % P, a % P)
    assert (x == y) == ((a - b) % P == 0)
    assert len({x, BF(a % P), EF(a, P), VEF(a, 0), a % P}) == 1


@given(word, word, word, word)
def test_extension_field(a, b, c, d):
    x, y = EF(a, b), VEF.from_coeff_in_base([BF(c), d])
    assert [int(part) for part in (x * y).coeffs] == ext_mul([a, b], [c, d])
    assert x + y == EF((a + c) % P, (b + d) % P)
    assert BF(c) - x == -(x - c) == EF((c - a) % P, -b % P)
    assert BF(c) * x == x * EF(c, 0)
    assert x * x.inverse() == (EF.ONE if x else EF.ZERO)
    assert x.pow_u64(3) == x * x * x


@given(st.integers(0, Q - 1), st.integers(0, Q - 1))
def test_bn254(a, b):
    assert int(Fr(a) * Fr(b) - Fr(a) + Fr.ONE) == (a * b - a + 1) % Q
    assert Fr(a) * Fr(a).inverse() == Fr(a != 0)
    assert int.from_bytes(Fr.pack(a), "little") == a * 2**256 % Q


def test_roots_of_unity():
    assert [domain_generator_for_size(2**k) for k in range(33)] == [root(k) for k in range(33)]
    assert BF.multiplicative_generator() ** ((BF.ORDER - 1) // 2) == -BF.ONE
    for size in (0, 3, 2**33):
        with pytest.raises(ValueError, match="size"):
            domain_generator_for_size(size)


def test_values_are_immutable_checked_and_picklable():
    values = [BF(P + 1), EF(1, 2), VEF(3, 4), Fr(5)]
    assert repr(pickle.loads(pickle.dumps(values))) == repr(values)
    with pytest.raises(AttributeError):
        BF.ONE._words = (2,)
    for make in (lambda: BF(-1), lambda: BF(2**64), lambda: Fr(Q), lambda: BF(2) ** -1):
        with pytest.raises(ValueError, match="must be from 0"):
            make()
    with pytest.raises(ValueError, match="power"):
        EF.ONE.pow_u64(2**64)
    for make in (
        lambda: BF(1.0),
        lambda: BF.ONE + 1.0,
        lambda: BF.ONE * Fr.ONE,
        lambda: EF.pack(1),
    ):
        with pytest.raises(TypeError):
            make()


def test_layouts_on_the_host():
    values = [(1, 2), EF(3, P), VEF(5, 6)]
    assert DeviceAllocation.from_host(EF, values).to_numpy().tolist() == [[1, 2], [3, P], [5, 6]]
    assert DeviceAllocation.from_host(VEF, values).to_numpy().tolist() == [[1, 3, 5], [2, P, 6]]
    assert DeviceAllocation.from_host(BF, [1, BF(P), 2**63]).to_numpy().tolist() == [1, P, 2**63]
    assert DeviceAllocation.from_host(Fr, [Fr.ONE]).to_numpy().shape == (1, 4)
    pinned = HostAllocation.alloc(VEF, 3)
    pinned[:] = values
    pinned[0] = EF(7, 8)
    assert (pinned[1].tolist(), pinned[:2].tolist()) == ([3, P], [[7, 3], [8, P]])


def test_layouts_and_types_are_not_confused():
    pairs = np.zeros((3, 2), np.uint64)
    for dtype, array in ((EF, pairs), (VEF, pairs.T.copy()), (VEF, pairs.ravel())):
        assert len(DeviceAllocation.from_host(dtype, array)) == 3
    with HostRegistration.register(pairs) as registered:
        assert len(DeviceAllocation.from_host(EF, registered)) == 3
    for dtype, array in ((VEF, pairs), (EF, pairs.T.copy()), (EF, pairs.ravel()[:5])):
        with pytest.raises(ValueError, match=r"shape|whole"):
            DeviceAllocation.from_host(dtype, array)
    for array in (np.zeros(2), np.array([-1, 1])):
        with pytest.raises(TypeError, match="it must be uint64"):
            DeviceAllocation.from_host(BF, array)
    with pytest.raises(TypeError, match="transmute"):
        memory_copy(DeviceAllocation.alloc(BF, 2), DeviceAllocation.alloc(u64, 2))
    vectorized = DeviceAllocation.alloc(VEF, 2)
    with pytest.raises(TypeError, match="lie apart"):
        vectorized[0]
    assert len(vectorized[:1][0]) == 1
