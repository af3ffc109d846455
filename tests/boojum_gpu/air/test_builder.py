"""What an AIR's function states, checked against Python integers with no device."""

import json

import numpy as np
import pytest

from boojum_gpu.air import Air, Count, LookupBus, required_bytes
from boojum_gpu.fields import BabyBear, KoalaBear
from tests.boojum_gpu.air.examples import PLAIN

P = BabyBear.ORDER
X, Y, Z, FIRST, LAST, TRANSITION = P - 1, 123456789, 2**30, 11, 13, 17


def constraints_of(function):
    """Evaluate the AIR's file, so that this shares nothing with the prover."""
    members = json.loads(Air(function, 3).to_bytes(BabyBear))
    selectors = {"IsFirstRow": FIRST, "IsLastRow": LAST, "IsTransition": TRANSITION}

    def evaluate(nodes):
        values = []
        for node in nodes:
            [(kind, content)] = node.items()
            if kind != "Leaf":
                x, y = values[content["x"]], values[content["y"]]
                values.append({"Add": x + y, "Sub": x - y, "Mul": x * y}[kind])
            elif isinstance(content, str):
                values.append(selectors[content])
            elif "Constant" in content:
                values.append(content["Constant"] * pow(2**32, -1, P))
            else:
                values.append((X, Y, Z)[content["Variable"]["index"]])
        return values[-1] % P

    return [*map(evaluate, members["constraints"])]


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        (lambda b, x, y, z: b.assert_one(x), [X - 1]),
        (lambda b, x, y, z: b.assert_zeros([x, -y, 3 - z, 5]), [X, -Y, 3 - Z, 5]),
        (lambda b, x, y, z: b.assert_eq_arrays([x, y], [z, 2]), [X - Z, Y - 2]),
        (lambda b, x, y, z: b.assert_bools([x, y]), [X * (X - 1), Y * (Y - 1)]),
        (lambda b, x, y, z: b.when(x).when_ne(y, z).assert_zero(y), [X * (Y - Z) * Y]),
        (lambda b, x, y, z: b.when_first_row().assert_zero(y), [FIRST * Y]),
        (lambda b, x, y, z: b.when_last_row().assert_zero(y), [LAST * Y]),
        (lambda b, x, y, z: b.when_transition_window(2).assert_zero(y), [TRANSITION * Y]),
        (lambda b, x, y, z: b.assert_zeros([y**5, y**0, y.cube()]), [Y**5, 1, Y**3]),
        (lambda b, x, y, z: b.assert_zeros([y.double(), y.square()]), [2 * Y, Y * Y]),
        (lambda b, x, y, z: b.assert_zero(y / 7), [Y * pow(7, -1, P)]),
        (lambda b, x, y, z: b.assert_zero(np.uint32(9) * y + BabyBear(4) * z), [9 * Y + 4 * Z]),
        (lambda b, x, y, z: b.assert_zeros([y.xor(z), y.andn(z)]), [Y + Z - 2 * Y * Z, Z - Y * Z]),
        (lambda b, x, y, z: b.assert_zero(y * 2**80 - 10**30), [Y * 2**80 - 10**30]),
    ],
)
def test_methods_and_operators(state, expected):
    assert constraints_of(lambda b: state(b, *b.local)) == [value % P for value in expected]


@pytest.mark.parametrize(
    ("function", "error", "text"),
    [
        (lambda b: b.local[2], IndexError, "local has 2 values, so no index 2"),
        (lambda b: b.public_values[0], IndexError, "public_values has 0 values"),
        (lambda b: b.local[0] - 1, TypeError, "must state its constraints"),
        (lambda b: (yield b.local[0]), TypeError, "must state its constraints"),
        (lambda b: b.local[0] == 1, TypeError, "cannot compare"),
        (lambda b: b.assert_zero(1 if b.local[0] else 0), TypeError, "branch"),
        (lambda b: b.assert_zero(b.local[0] * 0.5), TypeError, "not float"),
        (lambda b: b.assert_zero(1 / b.local[0]), TypeError, "divides only by constants"),
        (lambda b: b.assert_zero(b.local[0] / 0), ValueError, "divides by 0"),
        (lambda b: b.assert_zeros([BabyBear(1), KoalaBear(1)]), TypeError, "KoalaBear.*BabyBear"),
        (lambda b: b.assert_eq_arrays(b.local, [0]), ValueError, "2 values, and rhs has 1"),
        (lambda b: b.push_interaction("a", b.local, b.local[0]), TypeError, "needs its bound"),
        (lambda b: b.when(1).push_interaction("a", b.local, 1), TypeError, "into the count"),
        (lambda b: b.push_local_interaction([(b.local, 1), ([0], -1)]), ValueError, "one length"),
    ],
)
def test_mistakes_are_named(function, error, text):
    with pytest.raises(error, match=text):
        Air(function, 2)


def test_a_row_that_is_not_opened_cannot_be_read():
    with pytest.raises(ValueError, match="main_next_row_columns is empty"):
        Air(lambda b: b.assert_zero(b.next[0]), 1, main_next_row_columns=[])


def test_a_value_of_another_air_is_refused():
    kept = []
    Air(lambda b: kept.extend(b.local), 1)
    with pytest.raises(ValueError, match="another AIR"):
        Air(lambda b: b.assert_eq(b.local[0], kept[0]), 1)


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda b: b.assert_zero(b.local[0] ** 2**40), "degree 1099511627776"),
        (lambda b: b.assert_zero(b.local[0] / P), "which is 0 in BabyBear"),
        (lambda b: LookupBus("a").lookup_key(b, b.local, Count(b.local[0], 2**28)), "wrap around"),
        (lambda b: [b.push_interaction("a", [0] * n, 1) for n in (1, 2)], "of 1 and of 2 values"),
    ],
)
def test_airs_that_have_no_sound_proof(function, text):
    with pytest.raises(ValueError, match=text):
        required_bytes(PLAIN, [Air(function, 1)], [8])
