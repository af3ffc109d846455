"""Operands of two fields are refused, with both names, and nothing is written."""

from itertools import permutations
from types import SimpleNamespace

import pytest

from boojum_gpu import DeviceMatrix, barycentric, fri, ops_complex, ops_simple
from boojum_gpu.commitment import commit, commit_lazily, commit_mixed
from boojum_gpu.expr import Rotations, fuse
from boojum_gpu.extension_field import convert
from boojum_gpu.fields import FIELDS
from boojum_gpu.hashes import Transcript, as_hasher
from boojum_gpu.ntt import batch_ntt_out_of_place
from boojum_gpu.ops_cub import device_reduce, device_scan, generic_scan
from boojum_gpu.poly import Domain, Evaluations, LazyLde, evaluate
from cudart_py import DeviceAllocation

ADD = fuse(lambda x, y: x + y)
SUM = device_scan.ScanOperation.Sum, True, False
AT_BASE = barycentric.EvalBaseAtBase
CALLS = {
    "add": lambda a, b: ops_simple.add(a.base, b.base, a.base),
    "result": lambda a, b: ops_simple.neg(a.base, b.base),
    "scalar": lambda a, b: ops_simple.mul_into_x(a.extension, b.field.Extension.ONE),
    "fill": lambda a, b: ops_simple.set_by_val(b.field(1), a.extension),
    "copy": lambda a, b: ops_simple.set_by_ref(a.base, b.base),
    "convert": lambda a, b: convert(a.extension, b.extension),
    "batch_inv": lambda a, b: ops_complex.batch_inv(a.extension, b.extension),
    "powers": lambda a, b: ops_complex.get_powers_by_val(b.field(2), 0, False, a.base),
    "powers_by_ref": lambda a, b: ops_complex.get_powers_by_ref(b.base[0], 0, False, a.base),
    "bit_reverse": lambda a, b: ops_complex.bit_reverse(a.base, b.base),
    "transpose": lambda a, b: ops_complex.transpose(a.base, DeviceMatrix(b.base, 1)),
    "fold": lambda a, b: ops_complex.fold(1, b.field(1), a.extension, a.extension),
    "scan": lambda a, b: device_scan.scan(*SUM, None, a.base, b.base),
    "generic_scan": lambda a, b: generic_scan.inclusive_scan(a.base, b.base, generic_scan.plus),
    "reduce": lambda a, b: device_reduce.reduce(
        device_reduce.ReduceOperation.Sum, None, a.base, b.base[0]
    ),
    "ntt": lambda a, b: batch_ntt_out_of_place(
        a.base, b.base, 3, 1, 0, 0, 8, 8, False, False, 0, 0
    ),
    "batch_eval": lambda a, b: barycentric.batch_eval(
        AT_BASE, a.base, b.base, None, None, a.base[0]
    ),
    "fuse": lambda a, b: ADD(a.base, b.extension),
    "fuse_out": lambda a, b: ADD(a.base, 1, out=b.base),
    "fuse_polynomials": lambda a, b: ADD(a.trace, b.trace),
    "fuse_on_host": lambda a, b: ADD(Rotations({0: a.field(1)}), b.field(1)),
    "domain": lambda a, b: Domain(8, a.field(3), b.field),
    "evaluations": lambda a, b: Evaluations(a.base, b.trace.domain),
    "field": lambda a, b: Evaluations(a.base, field=b.field),
    "lde": lambda a, b: a.trace.lde(2, shift=b.field(3)),
    "lazy": lambda a, b: LazyLde(a.trace).on(b.trace.domain),
    "point": lambda a, b: a.trace.evaluate(b.field(3)),
    "requests": lambda a, b: evaluate([(a.trace, 3), (b.trace, 3)]),
    "hasher": lambda a, b: commit(a.trace, 2, 1, hasher=as_hasher(None, b.field)),
    "lazy_hasher": lambda a, b: commit_lazily(
        LazyLde(a.trace), 2, 1, hasher=as_hasher(None, b.field)
    ),
    "mixed": lambda a, b: commit_mixed([a.trace, b.trace], 1),
    "config": lambda a, b: fri.FriConfig(hasher=as_hasher(None, a.field), field=b.field),
    "transcript": lambda a, b: fri.prove_openings(a.config, Transcript(field=b.field), [], []),
    "commitment": lambda a, b: fri.prove_openings(
        a.config, Transcript(field=a.field), [commit(b.trace, 2, 1)], []
    ),
}


def operands(field):
    base = DeviceAllocation.from_host(field, [*range(8)])
    extension = DeviceAllocation.from_host(field.Extension, [field.Extension.ONE] * 8)
    config, trace = fri.FriConfig(cap_size=1, field=field), Evaluations(base)
    return SimpleNamespace(field=field, base=base, extension=extension, trace=trace, config=config)


@pytest.mark.parametrize("name", CALLS)
def test_two_fields(name):
    for one, other in permutations(FIELDS, 2):
        a, b = operands(one), operands(other)
        with pytest.raises(TypeError, match=f"(?=.*{one.NAME})(?=.*{other.NAME})"):
            CALLS[name](a, b)
        assert a.base.to_numpy().tolist() == b.base.to_numpy().tolist() == [*range(8)]
