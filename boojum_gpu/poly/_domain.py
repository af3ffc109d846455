"""Cosets of the field's subgroups of order 2^k, and the orders of their points."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from boojum_gpu._bits import log2, power_of_two, reverse_bits
from boojum_gpu._device.layouts import log_size
from boojum_gpu.fields import (
    BaseElement,
    Field,
    FieldArray,
    Goldilocks,
    checked_field,
    field_of,
    require_field,
)
from cudart_py.checks import any_integer, integer


def domain_size(field: Field, name: str, size: Any) -> int:
    """Check a number of points."""
    checked = power_of_two(name, size, 1, 1 << Goldilocks.MAX_LOG_SIZE)
    log_size(field, f"the log2 of {name}", log2(checked))
    return checked


class Order(Enum):
    """How the points of a domain, or the coefficients of a polynomial, are stored.

    ``BY_COSETS`` is for a domain that is larger than the trace. It has the cosets of the trace's
    size in bit-reversed order, and the points of each in natural order.
    """

    NATURAL = 0
    BIT_REVERSED = 1
    BY_COSETS = 2


@dataclass(frozen=True, init=False)
class Domain:
    """The ``size`` points ``shift * generator**i``. It needs no device.

    Unless the shift or ``field`` says otherwise, they are of Goldilocks.

    >>> Domain(4, shift=7).point(2) == -Goldilocks(7)
    True
    """

    size: int
    shift: BaseElement

    def __init__(self, size: int, shift: int | BaseElement = 1, field: Field | None = None) -> None:
        base = field_of(shift) or Goldilocks if field is None else checked_field(field)
        require_field("shift", shift, base)
        vars(self).update(size=domain_size(base, "size", size), shift=base(shift))
        if not self.shift:
            raise ValueError("shift is 0; it must be the domain's first point")

    @property
    def field(self) -> Field:
        return self.shift.Base

    @property
    def generator(self) -> BaseElement:
        """The root of unity of order ``size``, which takes each point to the next."""
        return self.field(self.field.root_of_unity(log2(self.size)))

    def point(self, index: int) -> BaseElement:
        """Return point number ``index`` in natural order. The last one is also -1."""
        return self.shift * self.generator ** (any_integer("index", index) % self.size)

    def leaf_points(self, leaves: Iterable[int]) -> FieldArray:
        """Return the points at these places of the bit-reversed order, as in a tree's leaves."""
        generator, p = int(self.generator), self.field.ORDER
        places = (integer("a leaf", leaf, 0, self.size - 1) for leaf in leaves)
        powers = [pow(generator, reverse_bits(place, self.size), p) for place in places]
        return FieldArray(np.array(powers, self.field.numpy_dtype), self.field) * self.shift

    def vanishing(self, x: Any) -> Any:
        """Evaluate the polynomial that is 0 on the domain, at a host value or an expression."""
        return (self.field(x) if isinstance(x, int) else x) ** self.size - self.shift**self.size

    def extended(self, factor: int, shift: int | BaseElement | None = None) -> Domain:
        """Return the domain of an LDE. The default shift is the field's ``GENERATOR``."""
        most = (1 << Goldilocks.MAX_LOG_SIZE) // self.size
        size = self.size * power_of_two("factor", factor, 1, most)
        domain_size(self.field, "the extended size", size)
        return Domain(size, self.field.GENERATOR if shift is None else shift, self.field)

    def coset(self, number: int, size: int) -> Domain:
        """Return the points of run ``number`` of ``size`` rows, in a bit-reversed list of all."""
        count = self.size // power_of_two("size", size, 1, self.size)
        return Domain(
            size, self.point(reverse_bits(integer("number", number, 0, count - 1), count))
        )
