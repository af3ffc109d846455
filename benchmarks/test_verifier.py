import time

from benchmarks.proving import PROOFS
from benchmarks.support import row
from boojum_gpu.prover import GateSet, Proof, VerificationKey, verify


@row("verify")
def test_the_scheduler_proof(real_data, report_times):
    files = (
        real_data / f"proofs/scheduler_recursive{end}.json"
        for end in ("_proof", "_vk", ".expected")
    )
    proof, vk, gates = (
        kind.load(path) for kind, path in zip((Proof, VerificationKey, GateSet), files, strict=True)
    )
    seconds = []
    for _ in range(PROOFS):
        start = time.perf_counter()
        verify(proof, vk, gates, as_boojum=True)
        seconds.append(time.perf_counter() - start)
    report_times(seconds)
