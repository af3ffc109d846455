"""The field's constants, checks of sizes, and conversions between words and extension values."""

import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from boojum_gpu import BF, ExtensionField, domain_generator_for_size

Words: TypeAlias = NDArray[np.uint64]

P = BF.ORDER
GENERATOR = int(BF.multiplicative_generator())
U = ExtensionField(0, 1)
DIGEST = 4  # words

# The limits of a circuit. They also bound the work that a hostile key can cause.
MOST_COLUMNS = 2048  # of each kind
MOST_GATES = 64
MOST_POINTS = 2**29  # rows times the LDE factor, and times the quotient degree
MOST_PUBLIC_INPUTS = 4096


def bounded(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if not low <= (number := operator.index(value)) <= high:
        raise ValueError(f"{name} is {number}; it must be from {low} to {high}")
    return number


def power_of_two(name: str, value: Any, low: int = 1, high: int = MOST_POINTS) -> int:
    if (number := bounded(name, value, low, high)).bit_count() != 1:
        raise ValueError(f"{name} is {number}; it must be a power of two")
    return number


def require_type(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")


def log2(power: int) -> int:
    return power.bit_length() - 1


def root(order: int) -> int:
    return int(domain_generator_for_size(order))


def reverse_bits(index: int, size: int) -> int:
    return int(f"{index:0{log2(size)}b}"[::-1], 2)


def as_values(pairs: Words) -> list[ExtensionField]:
    return [ExtensionField(*pair) for pair in pairs.tolist()]


def horner(coefficients: Iterable[Any], x: Any) -> ExtensionField:
    """The polynomial with these coefficients, lowest first, at x."""
    total: ExtensionField = ExtensionField.ZERO
    for coefficient in reversed(list(coefficients)):
        total = total * x + coefficient
    return total
