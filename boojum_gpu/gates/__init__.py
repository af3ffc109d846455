"""Evaluating a circuit's gates on every row, for the quotient.

A gate is a Python function that gives its terms. It runs once, on symbols, and what it did becomes
both a CUDA kernel and a verifier's check. ``Gate.register`` adds one of your own.
"""

from boojum_gpu.gates._evaluate import (
    GateEvaluationParams,
    GateSum,
    evaluate_gate,
    evaluate_gates,
    sum_gates,
)
from boojum_gpu.gates._find import (
    find_gate_id_by_name,
    find_gate_id_for_evaluator,
    find_gate_id_for_evaluator_type,
    find_gate_id_for_gate_type,
    get_gate_for_type,
)
from boojum_gpu.gates._formula import Formula
from boojum_gpu.gates._gate import Gate
from boojum_gpu.gates._types import (
    BooleanConstraintGate,
    BoundedBooleanConstraintGate,
    ConditionalSwapGate,
    ConstantsAllocatorGate,
    DotProductGate,
    FmaGateInBaseFieldWithoutConstant,
    FmaGateInExtensionWithoutConstant,
    MatrixMultiplicationGate,
    ParallelSelectionGate,
    Poseidon2FlattenedGate,
    Poseidon2GoldilocksExternalMatrix,
    Poseidon2GoldilocksInnerMatrix,
    QuadraticCombinationGate,
    ReductionByPowersGate,
    ReductionGate,
    SelectionGate,
    SimpleNonlinearityGate,
    U8x4FMAGate,
    U32AddGate,
    U32SubGate,
    U32TriAddCarryAsChunkGate,
    UIntXAddGate,
    ZeroCheckGate,
)
from cudart_py.library import name_publicly

__all__ = [
    "BooleanConstraintGate",
    "BoundedBooleanConstraintGate",
    "ConditionalSwapGate",
    "ConstantsAllocatorGate",
    "DotProductGate",
    "FmaGateInBaseFieldWithoutConstant",
    "FmaGateInExtensionWithoutConstant",
    "Formula",
    "Gate",
    "GateEvaluationParams",
    "GateSum",
    "MatrixMultiplicationGate",
    "ParallelSelectionGate",
    "Poseidon2FlattenedGate",
    "Poseidon2GoldilocksExternalMatrix",
    "Poseidon2GoldilocksInnerMatrix",
    "QuadraticCombinationGate",
    "ReductionByPowersGate",
    "ReductionGate",
    "SelectionGate",
    "SimpleNonlinearityGate",
    "U8x4FMAGate",
    "U32AddGate",
    "U32SubGate",
    "U32TriAddCarryAsChunkGate",
    "UIntXAddGate",
    "ZeroCheckGate",
    "evaluate_gate",
    "evaluate_gates",
    "find_gate_id_by_name",
    "find_gate_id_for_evaluator",
    "find_gate_id_for_evaluator_type",
    "find_gate_id_for_gate_type",
    "get_gate_for_type",
    "sum_gates",
]
name_publicly(__name__)
