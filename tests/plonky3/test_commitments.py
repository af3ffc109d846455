"""The fields' arithmetic and the trees give what Plonky3 has recorded."""

import pytest

from boojum_gpu import ops_simple
from boojum_gpu.commitment import Opening, commit_mixed, verify_mixed_openings
from boojum_gpu.poly import Evaluations, Order
from cudart_py import DeviceAllocation
from tests.plonky3.vectors import VECTORS


def test_the_constants(field):
    roots = [*map(field.root_of_unity, range(field.TWO_ADICITY + 1))]
    ours = {"order": field.ORDER, "generator": field.GENERATOR, "w": field.NON_RESIDUE}
    assert VECTORS[field.NAME]["constants"] == ours | {"roots": roots}


@pytest.mark.parametrize("kind", ["base", "extension"])
def test_arithmetic(kind, field):
    dtype, cases = field if kind == "base" else field.Extension, VECTORS[field.NAME][kind]
    make = field if kind == "base" else dtype.from_coeff_in_base
    for case in cases:
        a, b = make(case["a"]), make(case["b"])
        ours = {"add": a + b, "sub": a - b, "mul": a * b, "pow": a ** case["exponent"]}
        assert ours == {name: make(case[name]) for name in ours}
        assert a.inverse() == (make(case["inverse"]) if a else 0)
    x, y = (DeviceAllocation.from_host(dtype, [case[name] for case in cases]) for name in "ab")
    result = DeviceAllocation.alloc(dtype, len(cases))
    ops_simple.mul(x, y, result)
    assert result.to_numpy().tolist() == [case["mul"] for case in cases]


def test_trees_of_mixed_heights(field):
    for case in VECTORS[field.NAME]["trees"]:
        columns = (Evaluations.from_rows(rows, field).values for rows in case["matrices"])
        codewords = [Evaluations(values, order=Order.BIT_REVERSED) for values in columns]
        for theirs in case["commitments"]:
            cap_size = 1 << theirs["cap_height"]
            if min(map(len, case["matrices"])) < cap_size:  # Plonky3 leaves it out, or cuts the cap
                with pytest.raises(ValueError, match="would not bind it"):
                    commit_mixed(codewords, cap_size)
                continue
            ours = commit_mixed(codewords, cap_size)
            assert ours.cap.tolist() == theirs["cap"]
            indexes = [opening["index"] for opening in theirs["openings"]]
            wanted = [
                ([w for row in o["rows"] for w in row], o["siblings"]) for o in theirs["openings"]
            ]
            assert [
                (o.leaf_elements.tolist(), o.proof.tolist()) for o in ours.open(indexes)
            ] == wanted
            openings = [Opening(*members) for members in wanted]
            options = {"shapes": ours.shapes, "hasher": ours.hasher}
            assert verify_mixed_openings(theirs["cap"], indexes, openings, **options)


def test_the_commitment_of_the_pcs(field):
    for case in VECTORS[field.NAME]["pcs"]:
        traces = [Evaluations.from_rows(rows, field) for rows in case["traces"]]
        commitment = commit_mixed([trace.lde(1 << case["log_blowup"]) for trace in traces], 1)
        assert commitment.cap.tolist() == [case["root"]]
