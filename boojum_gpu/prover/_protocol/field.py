"""The field's constants, and its values on the host."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from boojum_gpu import BF, ExtensionField, domain_generator_for_size
from boojum_gpu.poseidon2 import GLHasher

Words: TypeAlias = NDArray[np.uint64]

P = BF.ORDER
GENERATOR = int(BF.multiplicative_generator())
U = ExtensionField(0, 1)
DIGEST = GLHasher.CAPACITY  # words


def root(order: int) -> int:
    return int(domain_generator_for_size(order))


def as_values(pairs: Words) -> list[ExtensionField]:
    return [ExtensionField(*pair) for pair in pairs.tolist()]


def horner(coefficients: Iterable[Any], x: Any) -> ExtensionField:
    """The polynomial with these coefficients, lowest first, at x."""
    total: ExtensionField = ExtensionField.ZERO
    for coefficient in reversed(list(coefficients)):
        total = total * x + coefficient
    return total
