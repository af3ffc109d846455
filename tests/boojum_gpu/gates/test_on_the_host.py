"""The gates as functions of numbers, and their ids."""

import json

import pytest

from boojum_gpu import BF, ExtensionField
from boojum_gpu import gates as g
from boojum_gpu.gates import Gate
from tests import reference as mathematics
from tests.boojum_gpu.gates import reference
from tests.reference import P


@pytest.mark.parametrize("id", range(28))
def test_each_gate(id, words):
    gate, (*shape, degree, function) = Gate.supported_types()[id], reference.GATES[id]
    assert [gate.id, gate.variables, gate.witnesses, gate.constants, gate.degree] == [
        id,
        *shape,
        degree,
    ]
    for _ in range(3):
        columns = [words(count).tolist() for count in shape]
        assert gate.evaluate(*columns) == [term % P for term in function(*columns)]
    assert gate.terms == len(function(*columns))
    assert g.find_gate_id_by_name(gate.name) == id


def test_a_true_permutation_satisfies_its_gate(words):
    inputs, cells = words(12).tolist(), []
    reference.poseidon2(inputs * 2, [], [], record=cells)
    variables = inputs + mathematics.poseidon2(inputs) + cells[74:]
    assert Gate.supported_types()[12].evaluate(variables, cells[:74]) == [0] * 118


TYPES = [
    g.BooleanConstraintGate,
    (g.BoundedBooleanConstraintGate, 10),
    *(g.ConditionalSwapGate[1], g.ConditionalSwapGate[4], g.ConstantsAllocatorGate),
    *(
        g.DotProductGate[4],
        g.FmaGateInBaseFieldWithoutConstant,
        g.FmaGateInExtensionWithoutConstant,
    ),
    g.MatrixMultiplicationGate[12, g.Poseidon2GoldilocksExternalMatrix],
    g.MatrixMultiplicationGate[12, g.Poseidon2GoldilocksInnerMatrix],
    g.ParallelSelectionGate[4],
    *((g.Poseidon2FlattenedGate, [v, 130 - v]) for v in (52, 56, 68, 100, 130)),
    *(g.QuadraticCombinationGate[4], g.ReductionByPowersGate[4], g.ReductionGate[4]),
    *(g.SelectionGate, g.SimpleNonlinearityGate[7], g.U32AddGate, g.U8x4FMAGate, g.U32SubGate),
    *(g.U32TriAddCarryAsChunkGate, g.UIntXAddGate[16]),
    *((g.ZeroCheckGate, False), (g.ZeroCheckGate, True)),
]


def test_finding_ids():
    assert len(TYPES) == 28
    for id, entry in enumerate(TYPES):
        gate_type, *params = entry if isinstance(entry, tuple) else [entry]
        assert g.find_gate_id_for_gate_type(gate_type, *params) == id
        assert g.find_gate_id_for_evaluator_type(gate_type.Evaluator, *params) == id
        assert g.find_gate_id_for_evaluator(gate_type.Evaluator.new_from_parameters(*params)) == id
    assert g.find_gate_id_for_gate_type(g.UIntXAddGate[32], ()) == 25
    for unknown in [
        (g.ReductionGate[5],),
        (g.ReductionGate,),
        (g.ZeroCheckGate,),
        (g.BoundedBooleanConstraintGate, 9),
    ]:
        assert g.find_gate_id_for_gate_type(*unknown) is None
    for id, name in {
        0: "boolean_constrait_evaluator",
        7: "fma_gate_in_extension_without_constant_constraint_evaluator_"
        "goldilocks_field_goldilocks_ext_2",
        9: "matrix_multiplication_evaluator_goldilocks_field_12_poseidon_2_goldilocks_inner_matrix",
        15: "poseidon_2_round_function_flattened_evaluator_goldilocks_field_8_12_4_"
        "poseidon_2_goldilocks_1451e131831047e6",
        None: "boolean_constraint_evaluator",
    }.items():
        assert g.find_gate_id_by_name(name) == id
    with pytest.raises(TypeError, match="gate_type must be a class"):
        g.find_gate_id_for_gate_type("SelectionGate")
    with pytest.raises(ValueError, match="takes 4 variables, not 3"):
        Gate.supported_types()[19].evaluate([1, 2, 3])


IDS = {
    **{"constants_allocator": 4, "boolean:10": 1, "fma": 6, "fma_ext": 7, "selection": 19},
    **{"zero_check": 26, "zero_check_witness": 27, "parallel_selection:4": 10, "reduction:4": 18},
    **{"conditional_swap:4": 3, "poseidon2_external_matrix": 8, "poseidon2_inner_matrix": 9},
    **{"nonlinearity:7": 20, "uintx_add": 25, "boolean_columns": 0},
}


def selector_paths(tree, path=()):
    if "GateOnly" in tree:
        return {tree["GateOnly"]["gate_idx"]: path}
    fork = tree["Fork"]
    return selector_paths(fork["left"], (*path, 1)) | selector_paths(fork["right"], (*path, 0))


@pytest.mark.parametrize("name", ["compression_2", "compression_4", "scheduler_recursive"])
def test_the_constraints_of_real_proofs_at_z(name, real_data):
    def load(suffix):
        content = json.loads((real_data / f"proofs/{name}{suffix}.json").read_text())
        return content.get("SchedulerCircuit", content)

    fixed, known = load("_vk")["fixed_parameters"], load(".expected")
    at_z = iter(ExtensionField(*value["coeffs"]) for value in load("_proof")["values_at_z"])
    v, w, c = (
        [next(at_z) for _ in range(known["columns"][kind])]
        for kind in ("variables", "witnesses", "constants")
    )
    paths, names = selector_paths(fixed["selectors_placement"]), known["circuit"]["gates"]
    alpha, checked = ExtensionField(*known["challenges"]["alpha"]), set()
    flattened = g.find_gate_id_for_gate_type(g.Poseidon2FlattenedGate, (130 - len(w), len(w)))
    for group in known["constraints_at_z"]:
        id = (IDS | {"poseidon2_flattened": flattened}).get(group["group"])
        if id is None:
            continue
        gate, selector = Gate.supported_types()[id], BF(1)
        path, own = ((), v[-1:]) if id == 0 else (paths[names.index(group["group"])], v)
        for column, bit in zip(c, path, strict=False):
            selector *= column if bit else 1 - column
        terms = []
        for j in range(group["terms"] // gate.terms):
            terms += gate.evaluate(
                own[j * gate.variables :][: gate.variables],
                w[j * gate.witnesses :][: gate.witnesses],
                c[len(path) + j * (id == 4) :][: gate.constants],
            )
        total = sum(term * alpha**i for i, term in enumerate(terms, group["first_alpha_power"]))
        assert selector * total == ExtensionField(*group["sum"]), group["group"]
        checked.add(group["group"])
    assert checked >= set(names) - {"nop"}


def test_gates_of_other_sizes():
    assert g.get_gate_for_type(g.ReductionGate[4]).id == 18
    gate = g.get_gate_for_type(g.ReductionGate[2])
    assert gate is g.get_gate_for_type(g.ReductionGate[2])
    assert gate.evaluate([2, 3, 4], [], [10, 100]) == [316]
    gate = g.get_gate_for_type(g.Poseidon2FlattenedGate, (60, 70))
    assert (gate.variables, gate.witnesses, gate.terms) == (60, 70, 118)
    for args, message in [
        ((g.ReductionGate[0],), "size is 0"),
        ((g.Poseidon2FlattenedGate, (60, 60)), "whose sum is 130"),
        ((g.SimpleNonlinearityGate[5],), "there is no gate"),
    ]:
        with pytest.raises(ValueError, match=message):
            g.get_gate_for_type(*args)
