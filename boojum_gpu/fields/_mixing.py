"""Finds the field of an argument, and refuses arguments of different fields."""

from typing import Any

from boojum_gpu.fields._catalogue import FIELDS
from boojum_gpu.fields._elements import Field


def field_of(item: Any) -> Field | None:
    """Return the field of an element type, a value or a ``FieldArray``, and None for all else."""
    base = getattr(item, "Base", None)
    return base if base is not None and base in FIELDS else None


def checked_field(field: Any) -> Field:
    """Check an argument that names a field."""
    if not any(field is known for known in FIELDS):
        names = ", ".join(known.NAME for known in FIELDS)
        raise TypeError(f"field must be one of the classes {names}, not {field!r}")
    return field  # type: ignore[no-any-return]


def common_field(named: dict[str, Any]) -> Field | None:
    """Return the one field of those items that have any, or raise ``TypeError``."""
    first, found = "", None
    for name, item in named.items():
        if (field := field_of(item)) and field is not found:
            if found:
                raise TypeError(
                    f"{first} is over {found.NAME} and {name} over {field.NAME}: fields do not mix"
                )
            first, found = name, field
    return found


def require_field(name: str, item: Any, field: Field) -> None:
    """Refuse an item of another field."""
    if (found := field_of(item)) and found is not field:
        raise TypeError(f"{name} is over {found.NAME}; it must be over {field.NAME}")
