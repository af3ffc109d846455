"""A circuit's gates by name, and how each is laid along a row."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from boojum_gpu import gates
from boojum_gpu._formats.json_files import JsonFile, Node
from boojum_gpu.gates import Formula, Gate, get_gate_for_type
from boojum_gpu.prover._protocol.geometry import Geometry
from boojum_gpu.prover._protocol.limits import MAX_COLUMNS, MAX_GATES
from cudart_py.checks import instance, integer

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
_BOUNDED_BOOLEAN_REPETITIONS = 10  # of boojum-cuda's one such evaluator


@dataclass(frozen=True, init=False)
class GateSet(JsonFile):
    """A circuit's general-purpose gates by ``gate_idx``, and how many columns hold only bits.

    A gate is given as a ``Gate``, or by a name: a built-in one from docs/circuits.md, that of one
    of ``custom_gates``, or one given to ``Gate.register``. The set keeps the names in ``gates``,
    and those that are not built in also in ``custom_gates``, as they are now.
    """

    gates: tuple[str, ...]
    boolean_columns: int
    custom_gates: tuple[Gate, ...]

    def __init__(
        self,
        gates: Iterable[str | Gate],
        boolean_columns: int = 0,
        custom_gates: Iterable[Gate] = (),
    ) -> None:
        if isinstance(gates, str):
            raise TypeError("gates must be a list of names, not one string")
        given, known, used = [*gates], dict[str, Gate](), dict[str, Gate]()
        integer("the number of gates", len(given), 1, MAX_GATES)
        for gate in custom_gates:
            add_custom(known, instance("each of custom_gates", gate, Gate))
        found = [
            resolve(known.get(gate, gate) if isinstance(gate, str) else gate) for gate in given
        ]
        for resolved in found:
            add_custom(used, resolved)
        vars(self).update(
            gates=tuple(gate.name if isinstance(gate, Gate) else gate for gate in found),
            boolean_columns=integer("boolean_columns", boolean_columns, 0, MAX_COLUMNS),
            custom_gates=tuple(used.values()),
        )

    def to_json(self) -> dict[str, Any]:
        value = {"boolean_columns": self.boolean_columns, "gates": list(self.gates)}
        formulas = {g.name: _formula_to_json(g.formula) for g in self.custom_gates if g.formula}
        return {**value, "formulas": formulas} if formulas else value

    @classmethod
    def _read(cls, node: Node) -> Self:
        return cls(*read_gates(node["circuit"] if "circuit" in node.of(dict) else node))


def read_gates(node: Node) -> tuple[list[str], int, list[Gate]]:
    """Read the arguments of a ``GateSet``."""
    integer("the number of gates", len(node["gates"].of(list)), 1, MAX_GATES)
    names, custom = [name.of(str) for name in node["gates"].items()], []
    if formulas := node.get("formulas"):
        for name in formulas.of(dict):
            if name not in names:
                formulas.refuse(f"has {name!r:.80}, which is not among the gates")
            custom.append(Gate.from_formula(name, _read_formula(formulas[name])))
    return names, node["boolean_columns"].integer(), custom


def _formula_to_json(formula: Formula) -> dict[str, Any]:
    lists = {"steps": [*map(list, formula.steps)], "terms": list(formula.terms)}
    return {"sha256": formula.sha256, **asdict(formula), **lists}


def _read_formula(node: Node) -> Formula:
    variables, witnesses, constants = (
        node[kind].integer() for kind in ("variables", "witnesses", "constants")
    )
    formula = Formula(
        variables, witnesses, constants, node["steps"].of(list), node["terms"].of(list)
    )
    if node["sha256"].of(str) != formula.sha256:
        node["sha256"].refuse("is not the digest of that formula")
    return formula


def resolve(gate: str | Gate) -> str | Gate:
    """Return a built-in gate's name, which means the same everywhere, or a custom gate itself."""
    if not isinstance(gate, Gate):
        if _is_reserved(instance("a gate's name", gate, str)):
            _find(gate)
            return gate
        gate = _registered(gate)
    if _is_reserved(gate.name):
        raise ValueError(f"{gate.name} names a built-in gate: register yours under another name")
    return gate if gate.formula else gate.name


def add_custom(by_name: dict[str, Gate], gate: str | Gate) -> None:
    """Note a custom gate, unless another one already has its name."""
    if isinstance(gate, Gate) and by_name.setdefault(gate.name, gate) != gate:
        raise ValueError(
            f"two different gates have the name {gate.name!r:.80}, and a circuit can have only one"
            " of them: register the other under a name of its own"
        )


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


def _is_reserved(name: str) -> bool:
    """Tell whether it names a built-in gate here, whatever the registry says."""
    return name == NOP or name in _PLAIN or bool(_SIZED_NAME.fullmatch(name))


def _registered(name: str) -> Gate:
    if (gate := Gate.named(name)) is None:
        known = ", ".join(sorted([NOP, *_PLAIN, *(f"{family}:N" for family in _SIZED)]))
        raise ValueError(
            f"there is no gate {name!r:.80}. The built-in ones are {known}; one of your own needs"
            " Gate.register first"
        )
    return gate


def _find(name: str) -> tuple[Gate | None, int]:
    """Return the built-in gate of that name, and its maximum number of repetitions."""
    if name == NOP:
        return None, 0
    if name in _PLAIN:
        return get_gate_for_type(*_PLAIN[name]), MAX_COLUMNS
    if sized := _SIZED_NAME.fullmatch(name):
        family, size = _SIZED[sized[1]], int(sized[2])
        if family is None:
            return _find("boolean")[0], size
        return get_gate_for_type(family[size]), MAX_COLUMNS
    gate = _registered(name)
    is_bounded = gate.gate_type is gates.BoundedBooleanConstraintGate
    return gate, _BOUNDED_BOOLEAN_REPETITIONS if is_bounded else MAX_COLUMNS


def repeat_all(gate_set: GateSet, geometry: Geometry) -> list[Repeated]:
    """Lay out the general-purpose gates, in the order of ``gate_idx``."""
    custom: Mapping[str, Gate] = {gate.name: gate for gate in gate_set.custom_gates}
    return [repeat(custom.get(name, name), geometry) for name in gate_set.gates]


def repeat(resolved: str | Gate, geometry: Geometry) -> Repeated:
    """Repeat a result of ``resolve`` as often as it fits a row."""
    name = resolved.name if isinstance(resolved, Gate) else resolved
    gate, limit = (resolved, MAX_COLUMNS) if isinstance(resolved, Gate) else _find(name)
    variables, witnesses = geometry.num_columns_under_copy_permutation, geometry.num_witness_columns
    if gate is None:
        return Repeated(name, None)
    if name == _POSEIDON2:  # its repetitions share out the witness columns
        copies = min(variables // _POSEIDON2_ENDS, (variables + witnesses) // _POSEIDON2_CELLS)
        share = min(witnesses // max(copies, 1), _POSEIDON2_CELLS - _POSEIDON2_ENDS)
        gate = get_gate_for_type(gates.Poseidon2FlattenedGate, (_POSEIDON2_CELLS - share, share))
    if gate.degree is None or not gate.variables:
        raise ValueError(f"{name} must have variables and no inverses, to be part of a circuit")
    count = min(limit, variables // gate.variables)
    if gate.witnesses:
        count = min(count, witnesses // gate.witnesses)
    if not count or gate.constants > geometry.num_constant_columns:
        raise ValueError(
            f"{name} takes {gate.variables} variables, {gate.witnesses} witnesses and"
            f" {gate.constants} constants, but the geometry has {variables}, {witnesses} and"
            f" {geometry.num_constant_columns}"
        )
    if gate.gate_type is gates.ConstantsAllocatorGate:  # each repetition has a constant of its own
        constants = geometry.num_constant_columns
        return Repeated(name, gate, min(count, constants), constants, 1, gate.degree)
    return Repeated(name, gate, count, gate.constants, 0, gate.degree)
