"""The numbers of a circuit's columns."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from boojum_gpu._formats.json_files import Node
from boojum_gpu.prover._protocol.limits import MAX_COLUMNS
from cudart_py.checks import integer

_LOOKUP_MODE = "UseSpecializedColumnsWithTableIdAsConstant"
_PARAMETERS = (
    "num_columns_under_copy_permutation",
    "num_witness_columns",
    "num_constant_columns",
    "max_allowed_constraint_degree",
)


@dataclass(frozen=True)
class Geometry:
    """boojum's ``CSGeometry`` and lookup parameters.

    The first three count the columns of the general-purpose gates, without selectors. Each row
    also has ``num_lookups`` lookups of ``lookup_width`` variables, in columns of their own.
    """

    num_columns_under_copy_permutation: int = 60
    num_witness_columns: int = 0
    num_constant_columns: int = 4
    max_allowed_constraint_degree: int = 8
    num_lookups: int = 0
    lookup_width: int = 0

    def __post_init__(self) -> None:
        for number, field in enumerate(fields(self)):
            value = integer(field.name, getattr(self, field.name), int(not number), MAX_COLUMNS)
            object.__setattr__(self, field.name, value)
        if bool(self.num_lookups) != bool(self.lookup_width):
            raise ValueError("num_lookups and lookup_width must both be 0, or neither")


def geometry_to_json(geometry: Geometry) -> dict[str, Any]:
    lookups = {
        "width": geometry.lookup_width,
        "num_repetitions": geometry.num_lookups,
        "share_table_id": True,
    }
    return {
        "parameters": {name: getattr(geometry, name) for name in _PARAMETERS},
        "lookup_parameters": {_LOOKUP_MODE: lookups} if geometry.num_lookups else "NoLookup",
    }


def read_geometry(node: Node) -> Geometry:
    counts = [node["parameters"][n].integer() for n in _PARAMETERS]
    lookups = node["lookup_parameters"]
    if lookups.value != "NoLookup":
        is_known = isinstance(lookups.value, dict) and _LOOKUP_MODE in lookups.value
        if not (is_known and lookups[_LOOKUP_MODE]["share_table_id"].of(bool)):
            lookups.refuse(f'must be "NoLookup", or {_LOOKUP_MODE} with share_table_id')
        counts += [lookups[_LOOKUP_MODE][n].integer() for n in ("num_repetitions", "width")]
    return Geometry(*counts)
