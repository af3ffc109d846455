"""Looking up a gate's id, which differs between upstream's versions. An unknown gate gives None."""

from typing import Any

from boojum_gpu.gates._catalogue import CATALOGUE
from boojum_gpu.gates._gate import GATES
from boojum_gpu.gates._types import GateEvaluator, GateType
from cudart_py._checks import instance


def _require_class(name: str, value: object, base: type, example: str) -> None:
    if not (isinstance(value, type) and issubclass(value, base) and value is not base):
        raise TypeError(f"{name} must be a class such as {example}, not {value!r}")


def find_gate_id_by_name(name: str) -> int | None:
    """By upstream's name, or by the one given to ``Gate.register``."""
    instance("name", name, str)
    return next((gate.id for gate in GATES if gate.name == name), None)


def find_gate_id_for_evaluator(evaluator: GateEvaluator) -> int | None:
    """By the result of ``gate_type.Evaluator.new_from_parameters(params)``."""
    gate_type = instance("evaluator", evaluator, GateEvaluator)._gate_type
    for id, entry in enumerate(CATALOGUE):
        if issubclass(gate_type, entry.gate_type) and entry.params == evaluator.params:
            return id
    return None


def find_gate_id_for_evaluator_type(
    evaluator_type: type[GateEvaluator], params: Any = None
) -> int | None:
    """By ``gate_type.Evaluator``."""
    _require_class("evaluator_type", evaluator_type, GateEvaluator, "SelectionGate.Evaluator")
    return find_gate_id_for_evaluator(evaluator_type.new_from_parameters(params))


def find_gate_id_for_gate_type(gate_type: type[GateType], params: Any = None) -> int | None:
    """By a class such as ``ReductionGate[4]``, and its params if it has any."""
    _require_class("gate_type", gate_type, GateType, "SelectionGate")
    return find_gate_id_for_evaluator_type(gate_type.Evaluator, params)
