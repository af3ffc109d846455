"""Checks the public values that a prover or a verifier is given."""

from collections.abc import Iterable, Sequence
from typing import Any

from boojum_gpu.air._description import Description
from boojum_gpu.fields import BaseElement, Field, require_field
from cudart_py.checks import any_integer, type_name


def checked_public_values(
    airs: Sequence[Description], lists: Any, field: Field, is_batch: bool
) -> list[list[int]]:
    """Return each AIR's as integers. None stands for no values at all."""
    given = [()] * len(airs) if lists is None else _listed("public_values", lists)
    if len(given) != len(airs):
        raise ValueError(
            f"public_values has {len(given)} lists; it must have one for each of {len(airs)} AIRs"
        )
    checked = []
    for number, (air, values) in enumerate(zip(airs, given, strict=True)):
        name = f"public_values[{number}]" if is_batch else "public_values"
        checked.append([_canonical(name, value, field) for value in _listed(name, values)])
        if len(checked[-1]) != air.num_public_values:
            raise ValueError(
                f"{name} has {len(checked[-1])} values; the AIR has {air.num_public_values}"
            )
    return checked


def _listed(name: str, values: Any) -> list[Any]:
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, not {type_name(values)}")
    return [*values]


def _canonical(name: str, value: Any, field: Field) -> int:
    """A proof for x would also pass for x + p, so only one integer stands for each value."""
    require_field(name, value, field)
    number = int(value) if isinstance(value, BaseElement) else any_integer(f"each of {name}", value)
    if not 0 <= number < field.ORDER:
        raise ValueError(f"{name} has {number}; each must be from 0 to {field.ORDER - 1}")
    return number
