import functools
import gc
import itertools
import pickle

import numpy as np
import pytest

from boojum_gpu import prover
from boojum_gpu.commitment import commit
from boojum_gpu.gates import Gate
from boojum_gpu.prover import (
    Circuit,
    CircuitBuilder,
    GateSet,
    Geometry,
    ProofConfig,
    VerificationError,
    WitnessError,
    setup,
    verify,
)
from cudart_py import (
    CudaError,
    CudaErrorCode,
    CudaMemPoolAttribute,
    CudaStream,
    CudaStreamCreateFlags,
    DevicePoolAllocation,
    device_synchronize,
    get_scratch_mem_pool,
)
from tests.boojum_gpu.prover import circuits
from tests.boojum_gpu.prover.circuits import QUICK, proved
from tests.reference import P

prove = functools.partial(prover.prove, hiding=False)


def squares(values, geometry=Geometry(8)):  # noqa: B008
    builder = CircuitBuilder(geometry)
    x = builder.variables(values)
    y = builder.fma(x, x, x, linear=0)
    builder.public_inputs(y[:2])
    return builder, x, y


@pytest.mark.sanitize
def test_every_kind_of_column(files):
    verify(*files, 6)


@pytest.mark.parametrize(
    ("rows", "lde_factor", "cap_size", "level", "pow_bits"),
    [
        (16, 2, 16, 3, 0),
        (16, 64, 2, 7, 0),
        (32, 8, 1, 14, 5),
        (256, 2, 64, 9, 6),
        (16, 32, 256, 1, 0),
    ],
)
def test_configurations(rows, lde_factor, cap_size, level, pow_bits):
    circuit = squares([3, P - 2, 2**64 - 1])[0].build(rows)
    proof, vk, gates = proved(circuit, ProofConfig(lde_factor, cap_size, level, pow_bits))
    verify(proof, vk, gates, level)
    assert proof.public_inputs.tolist() == [9, 4]
    wrong = {
        **proof.to_json(),
        "pow_challenge": proof.pow_challenge - 1 if proof.pow_challenge else 1,
    }
    with pytest.raises(VerificationError, match="proof of work"):
        verify(wrong, vk, gates, level)


@pytest.mark.parametrize("columns", [1, 2, 4, 5])
def test_few_columns_and_no_public_input(columns):
    builder = CircuitBuilder(Geometry(columns, 0, 0))
    builder.booleans([1, 0, 1])
    verify(*proved(builder.build()), 6)


def test_an_empty_circuit():
    verify(*proved(CircuitBuilder(Geometry(2)).build()), 6)


def test_one_gate_without_a_selector_and_a_quotient_of_one_part():
    circuit = Circuit(
        geometry=Geometry(2, 0, 0),
        gates=GateSet(["boolean"]),
        selectors=0,
        variables=np.arange(16).reshape(2, 8) % 3,
        constants=np.zeros((0, 8), int),
        values=[1, 0, 1],
    )
    proof, vk, gates = proved(circuit)
    verify(proof, vk, gates, 6)
    assert vk.quotient_degree == 1


def test_public_inputs_in_several_rows_and_out_of_order():
    built = squares(range(20))[0].build()
    parts = {
        name: getattr(built, name)
        for name in ["geometry", "gates", "selectors", "variables", "constants", "values"]
    }
    circuit = Circuit(**parts, public_inputs=[(3, 2), (7, 1), (7, 2), (0, 15), (3, 2)])
    proof, vk, gates = proved(circuit)
    verify(proof, vk, gates, 6)
    assert proof.public_inputs.tolist() == [16, 9, 25, 0, 16]


def test_a_gate_of_ones_own():
    def cube_root(v, w, c):
        return [w[0] ** 3 + c[0] - v[0], w[0] * w[0] - v[1]]

    gate = Gate.register('*/ cube "root"\n', cube_root, 2, 1, 1)
    builder = CircuitBuilder(Geometry(7, 2))
    roots, offsets = np.arange(5), np.array([4, 9, 4, 4, 9])
    builder.gate(gate, builder.variables([roots**3 + offsets, roots**2]), [roots], [offsets])
    proof, vk, gates = proved(builder.build())
    verify(proof, vk, gates.to_json(), 6)
    other = Gate.register(gate.name, lambda v, w, c: cube_root(v, w, c)[::-1], 2, 1, 1)
    verify(proof, vk, gates, 6)
    proof, key = proved(builder.build(), as_boojum=True)[0], circuits.as_in_rust(vk)
    verify(proof, key, gates, 6)
    with pytest.raises(VerificationError, match="constraints"):
        verify(proof, key, GateSet([other, "nop"]), 6)


def test_one_setup_serves_other_witnesses_with_or_without_its_cosets():
    first, second = (squares(values)[0].build() for values in ([2, 3, 4], [5, 6, 7]))
    kept, recomputed = (setup(first, QUICK, keep_cosets=keep) for keep in (True, False))
    expected = proved(second)[0].to_json()
    assert expected["public_inputs"] == [25, 36]
    assert prove(second, kept).to_json() == expected
    assert prove(first.with_witness(second.values), recomputed).to_json() == expected
    with pytest.raises(ValueError, match="setup is of another circuit"):
        prove(squares([2, 3, 4, 5])[0].build(), kept)


def test_the_stages_are_announced():
    circuit, names = squares([1, 2])[0].build(), []
    prove(circuit, setup(circuit, QUICK), on_stage=names.append)
    assert (names[0], names[-1], len(set(names))) == ("upload", "queries", 8)


@pytest.mark.parametrize("options", [{}, {"hiding": True}, {"hiding": True, "as_boojum": True}])
def test_a_witness_is_given_away_only_on_request(options):
    circuit = squares([1, 2])[0].build()
    with pytest.raises(ValueError, match=r"cannot hide its witness.*hiding=False"):
        prover.prove(circuit, setup(circuit, QUICK), on_stage=pytest.fail, **options)


def test_as_boojum_leaves_out_the_degree_proof_and_nothing_else():
    circuit = circuits.small()
    fixed = setup(circuit, QUICK)
    ours, rusts = prove(circuit, fixed), prover.prove(circuit, fixed, as_boojum=True)
    assert [*ours.to_json().items()][:-1] == [*rusts.to_json().items()]
    assert (len(ours.degree_proof.queries), rusts.degree_proof) == (3, None)
    with pytest.raises(TypeError, match="hiding must be True or False"):
        prover.prove(circuit, fixed, hiding="")


def memory_in_use():
    device_synchronize()
    return get_scratch_mem_pool().get_attribute(CudaMemPoolAttribute.AttrUsedMemCurrent)


@pytest.mark.parametrize("work", ["setup", "prove", "commit"])
def test_an_error_holds_no_device_memory_wherever_it_strikes(work, monkeypatch):
    circuit, allocate = circuits.small(), DevicePoolAllocation.alloc_from_pool_async
    fixed = setup(circuit, QUICK)
    call = {
        "setup": lambda: setup(circuit, QUICK),
        "prove": lambda: prove(circuit, fixed),
        "commit": lambda: commit(circuit.constants, 2, 1),
    }[work]
    call()
    gc.collect()
    before, errors = memory_in_use(), []
    for allowed in itertools.count(1, 3 if work == "prove" else 1):
        count = itertools.count()

        def run_out(*args, allowed=allowed, count=count):
            if next(count) == allowed:
                raise CudaError(CudaErrorCode.ErrorMemoryAllocation, "full")
            return allocate(*args)

        monkeypatch.setattr(DevicePoolAllocation, "alloc_from_pool_async", run_out)
        try:
            call()
            break
        except CudaError as error:
            errors.append(error)
            assert memory_in_use() == before, allowed
    assert len(errors) >= 2


def test_a_witness_error_holds_no_device_memory():
    circuit = squares(range(20))[0].build()
    fixed = setup(circuit, QUICK)
    prove(circuit, fixed)
    gc.collect()
    before = memory_in_use()
    with pytest.raises(WitnessError) as caught:
        prove(with_value(circuit, 7, 6, 170), fixed)
    assert (memory_in_use(), caught.value.row) == (before, 6)


def fault(circuit):
    with pytest.raises(WitnessError) as caught:
        proved(circuit)
    return pickle.loads(pickle.dumps(caught.value))


def with_value(circuit, column, row, value, kind="variables", multiplicities=None):
    values = circuit.values.copy()
    values[getattr(circuit, kind)[column, row]] = value
    return circuit.with_witness(values, multiplicities)


def test_a_broken_gate_is_named_with_its_row():
    error = fault(with_value(squares(range(20))[0].build(), 7, 6, 170))
    assert (error.row, error.gate) == (6, "fma")
    assert str(error) == (
        "the witness breaks fma in row 6: its variables from column 4 on are (13, 13, 13, 170)"
    )


def test_faults_that_would_cancel_in_a_sum_over_the_rows():
    builder = CircuitBuilder(Geometry(1))
    builder.booleans([2, *[0] * 7, 2])
    assert "boolean in row 0" in str(error := fault(builder.build()))
    assert "first of 2 such rows" in str(error)


def test_other_faults():
    circuit = circuits.small()
    assert fault(with_value(circuit, 0, 3, 5, "witnesses")).gate == "zero_check_witness"
    assert str(fault(with_value(circuit, 15, 3, 2))).startswith(
        "the witness breaks boolean_columns in row 3"
    )
    for multiplicities in None, circuit.multiplicities:
        error = fault(with_value(circuit, 14, 2, 77, multiplicities=multiplicities))
        assert str(error) == "the witness breaks lookup in row 2: table 1 has no entry (2, 1, 77)"
    counts = circuit.multiplicities.copy()
    counts[3] = 9
    assert "row 3: that entry is looked up 0 times, but has the multiplicity 9" in str(
        fault(circuit.with_witness(circuit.values, counts))
    )


def test_counts_are_blamed_last_and_equal_entries_share_theirs():
    builder = CircuitBuilder(Geometry(4, num_lookups=1, lookup_width=1))
    builder.lookup(builder.table([[7], [2], [7]]), builder.variables([7, 2]))
    builder.booleans([1] * 9)
    circuit = builder.build()
    verify(*proved(circuit.with_witness(circuit.values, [4, 1, 11])), 6)
    for counts in [4, 1, 11], [0, 0, 0]:
        error = fault(with_value(circuit, 0, 2, 5, multiplicities=counts))
        assert (error.gate, error.row) == ("boolean", 2)
    error = fault(circuit.with_witness(circuit.values, [4, 2, 11]))
    assert "row 1: that entry is looked up 1 times, but has the multiplicity 2" in str(error)


def test_no_row_may_look_up_in_the_padding():
    built = circuits.small()
    parts = {name: value for name, value in vars(built).items() if name[0] != "_"}
    constants = built.constants.copy()
    constants[-1, 5] = 0
    with pytest.raises(ValueError, match="row 5 looks up in table 0"):
        setup(Circuit(**{**parts, "constants": constants}))


def test_an_entry_of_another_table_is_no_entry():
    builder = CircuitBuilder(Geometry(4, num_lookups=1, lookup_width=1))
    builder.table([[1]])
    builder.lookup(builder.table([[2]]), builder.variables([2, 1]))
    assert "row 1: table 2 has no entry (1)" in str(fault(builder.build()))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"fri_lde_factor": 1}, "fri_lde_factor is 1"),
        ({"fri_lde_factor": 6}, "must be a power of two"),
        ({"fri_lde_factor": 2**26}, r"it can be at most 2\^25"),
        ({"merkle_tree_cap_size": 32}, r"the cap's size is 32; it can be at most 2\^4"),
        ({"security_level": 0}, "security_level is 0"),
        ({"security_level": 129}, "security_level is 129; it must be from 1 to 128"),
        ({"pow_bits": 33}, "pow_bits is 33"),
        ({"security_level": 8, "pow_bits": 8}, "must be below security_level"),
        ({"fri_lde_factor": 8, "pow_bits": 20}, "pow_bits is 20, but 19 gives"),
    ],
)
def test_bad_configurations(config, message):
    with pytest.raises(ValueError, match=message):
        setup(squares([1, 2])[0].build(), ProofConfig(**config))


def test_a_setup_and_its_proofs_may_use_any_streams(stream):
    circuit = circuits.small()
    expected = prove(circuit, setup(circuit, QUICK)).to_json()
    fixed = setup(circuit, QUICK, stream=stream)
    with CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING) as other:
        assert prove(circuit, fixed, stream=other).to_json() == expected
