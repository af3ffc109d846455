"""The names of a circuit's gates, and how each is laid along a row."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Self

from boojum_gpu import gates
from boojum_gpu.gates import Gate, find_gate_id_by_name, get_gate_for_type
from boojum_gpu.prover._protocol.files import JsonFile, Node
from boojum_gpu.prover._protocol.geometry import Geometry
from boojum_gpu.prover._protocol.limits import MOST_COLUMNS, MOST_GATES
from cudart_py._checks import instance, integer

NOP = "nop"  # a gate without terms, for padding and public inputs
_POSEIDON2, _POSEIDON2_CELLS, _POSEIDON2_ENDS = "poseidon2_flattened", 130, 24
_MATRIX: Any = gates.MatrixMultiplicationGate
_PLAIN: dict[str, tuple[Any, ...]] = {
    "boolean": (gates.BooleanConstraintGate,),
    "constants_allocator": (gates.ConstantsAllocatorGate,),
    "fma": (gates.FmaGateInBaseFieldWithoutConstant,),
    "fma_ext": (gates.FmaGateInExtensionWithoutConstant,),
    "nonlinearity:7": (gates.SimpleNonlinearityGate[7],),
    "poseidon2_external_matrix": (_MATRIX[12, gates.Poseidon2GoldilocksExternalMatrix],),
    _POSEIDON2: (gates.Poseidon2FlattenedGate, (_POSEIDON2_CELLS, 0)),
    "poseidon2_inner_matrix": (_MATRIX[12, gates.Poseidon2GoldilocksInnerMatrix],),
    "selection": (gates.SelectionGate,),
    "u32_add": (gates.U32AddGate,),
    "u32_sub": (gates.U32SubGate,),
    "u32_tri_add": (gates.U32TriAddCarryAsChunkGate,),
    "u8x4_fma": (gates.U8x4FMAGate,),
    "uintx_add": (gates.UIntXAddGate,),
    "zero_check": (gates.ZeroCheckGate, False),
    "zero_check_witness": (gates.ZeroCheckGate, True),
}
_SIZED: dict[str, Any] = {
    "boolean": None,  # its size bounds the repetitions
    "conditional_swap": gates.ConditionalSwapGate,
    "dot_product": gates.DotProductGate,
    "parallel_selection": gates.ParallelSelectionGate,
    "quadratic_combination": gates.QuadraticCombinationGate,
    "reduction": gates.ReductionGate,
    "reduction_by_powers": gates.ReductionByPowersGate,
}
_SIZED_NAME = re.compile(rf"({'|'.join(_SIZED)}):([1-9][0-9]{{0,3}})")


@dataclass(frozen=True)
class GateSet(JsonFile):
    """What a key leaves unsaid: the general-purpose gates by ``gate_idx``, and how many columns
    hold only bits. A name is one from docs/circuits.md, or one given to ``Gate.register``.
    """

    gates: tuple[str, ...]
    boolean_columns: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.gates, str):
            raise TypeError("gates must be a list of names, not one string")
        object.__setattr__(self, "gates", tuple(self.gates))
        integer("the number of gates", len(self.gates), 1, MOST_GATES)
        count = integer("boolean_columns", self.boolean_columns, 0, MOST_COLUMNS)
        object.__setattr__(self, "boolean_columns", count)
        for name in self.gates:
            _find(name)

    def to_json(self) -> dict[str, Any]:
        return {"boolean_columns": self.boolean_columns, "gates": list(self.gates)}

    @classmethod
    def _read(cls, node: Node) -> Self:
        own = node["circuit"] if "circuit" in node.of(dict) else node
        names = tuple(name.of(str) for name in own["gates"].items())
        return cls(names, own["boolean_columns"].integer())


@dataclass(frozen=True)
class Repeated:
    """A gate in a geometry. Repetition r starts at r times the gate's variables and witnesses, and
    at r times ``constant_step``.
    """

    name: str
    gate: Gate | None
    repetitions: int = 0
    constants: int = 0  # in all of the row
    constant_step: int = 0
    degree: int = 0


def is_reserved(name: str) -> bool:
    """Whether it names a built-in gate here, whatever the registry says."""
    return name == NOP or name in _PLAIN or bool(_SIZED_NAME.fullmatch(name))


def _find(name: str) -> tuple[Gate | None, int]:
    """The gate, and its most repetitions."""
    instance("a gate's name", name, str)
    if name == NOP:
        return None, 0
    if name in _PLAIN:
        return get_gate_for_type(*_PLAIN[name]), MOST_COLUMNS
    if sized := _SIZED_NAME.fullmatch(name):
        family, size = _SIZED[sized[1]], int(sized[2])
        if family is None:
            return _find("boolean")[0], size
        return get_gate_for_type(family[size]), MOST_COLUMNS
    if (id := find_gate_id_by_name(name)) is None:
        known = ", ".join(sorted([NOP, *_PLAIN, *(f"{family}:N" for family in _SIZED)]))
        raise ValueError(
            f"there is no gate {name!r:.80}. The built-in ones are {known}; one of your own needs"
            " Gate.register first"
        )
    is_bounded = id == gates.find_gate_id_for_gate_type(gates.BoundedBooleanConstraintGate, 10)
    return Gate.supported_types()[id], 10 if is_bounded else MOST_COLUMNS


def repeat(name: str, geometry: Geometry) -> Repeated:
    """As many repetitions as fit a row."""
    gate, most = _find(name)
    variables, witnesses = geometry.num_columns_under_copy_permutation, geometry.num_witness_columns
    if gate is None:
        return Repeated(name, None)
    if name == _POSEIDON2:  # its repetitions share out the witness columns
        copies = min(variables // _POSEIDON2_ENDS, (variables + witnesses) // _POSEIDON2_CELLS)
        share = min(witnesses // max(copies, 1), _POSEIDON2_CELLS - _POSEIDON2_ENDS)
        gate = get_gate_for_type(gates.Poseidon2FlattenedGate, (_POSEIDON2_CELLS - share, share))
    if gate.degree is None or not gate.variables:
        raise ValueError(f"{name} must have variables and no inverses, to be part of a circuit")
    count = min(most, variables // gate.variables)
    if gate.witnesses:
        count = min(count, witnesses // gate.witnesses)
    if not count or gate.constants > geometry.num_constant_columns:
        raise ValueError(
            f"{name} takes {gate.variables} variables, {gate.witnesses} witnesses and"
            f" {gate.constants} constants, but the geometry has {variables}, {witnesses} and"
            f" {geometry.num_constant_columns}"
        )
    if gate is _find("constants_allocator")[0]:  # each repetition has a constant of its own
        constants = geometry.num_constant_columns
        return Repeated(name, gate, min(count, constants), constants, 1, gate.degree)
    return Repeated(name, gate, count, gate.constants, 0, gate.degree)
