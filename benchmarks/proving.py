"""Times our proofs of one circuit, in a process of its own.

    python -m benchmarks.proving CIRCUIT_FOLDER OUT_FOLDER VARIANT ...

It writes vk.json and proof.json, and then VARIANT.json for each variant that succeeds.
"""

import gc
import json
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import floors
from boojum_gpu.cli._progress import QueuedStages
from boojum_gpu.prover import Setup, Witness, verify
from cudart_py import (
    CudaEvent,
    CudaMemPoolAttribute,
    HostAllocation,
    backend_name,
    device_synchronize,
    elapsed_time,
    get_scratch_mem_pool,
    launch_host_fn,
)

WARM_UPS, PROOFS, IN_A_ROW = (2, 5, 16) if backend_name() == "cuda" else (0, 1, 3)
SECONDS = 2  # Proofs that take so long together are not repeated further, on either side.
AFTER_UPLOAD, LAST_STAGE = "witness", "result"
PEAKS = {
    "used_bytes": CudaMemPoolAttribute.AttrUsedMemHigh,
    "peak_bytes": CudaMemPoolAttribute.AttrReservedMemHigh,
}


def fresh(witness, count, copy=np.copy, counted=True):
    """Return that many witnesses, each in a new buffer."""
    with ThreadPoolExecutor() as pool:
        copies = [*pool.map(copy, [witness.values] * count)]
    counts, places = witness.multiplicities if counted else None, witness.public_inputs_locations
    return [Witness(values, None if counts is None else counts.copy(), places) for values in copies]


def pinned_copy(values):
    copy = HostAllocation.alloc(values.dtype, len(values)).as_slice()
    copy[:] = values
    return copy


def marked_event():
    event = CudaEvent.create()
    event.record()
    return event


def stage_times(setup, witness, options):
    """Return each stage's milliseconds. The last is from the device's end to the proof's."""
    stages = QueuedStages()
    pending = setup.submit(witness, **options, on_stage=stages.start)
    stages.start(LAST_STAGE)
    pending.result()
    stages.stop()
    return dict(stages.times_ms())


def device_time(setup, witness, options, patience):
    """Return a proof's milliseconds after the upload, on a stream that is held until all is queued.

    The hold ends after ``patience`` seconds if the proof waits for the device or fills the stream's
    queue. The second result is then False, and the time only an upper bound.
    """
    is_queued, in_time, starts = threading.Event(), [], []

    def hold(stage):
        if stage == AFTER_UPLOAD:  # A large upload would wait for the stream.
            launch_host_fn(None, lambda: in_time.append(is_queued.wait(patience)))
            starts.append(marked_event())

    gc.collect()  # freeing garbage later would wait for the stream
    try:
        pending = setup.submit(witness, **options, on_stage=hold)
        end = marked_event()
    finally:
        is_queued.set()
    pending.result()
    end.synchronize()
    return elapsed_time(*starts, end), all(in_time)


class Timer:
    """Measures the variants. Each ``as_boojum`` proof must equal the first, which is verified."""

    def __init__(self, folder):
        self.setup = Setup.load(folder / "setup.npz")
        self.witness = Witness.load(folder / "witness.bin")
        self.proof = self.verified_proof(as_boojum=True)

    def verified_proof(self, as_boojum):
        proof = self.setup.prove(self.witness, hiding=False, as_boojum=as_boojum)
        verify(proof, self.setup.vk, None, self.setup.config.security_level, as_boojum=as_boojum)
        return proof

    def singly(self, as_boojum=True, **kind):
        """Time proofs that each start on an idle device, from a fresh witness of that kind."""
        setup, options = self.setup, {"hiding": False, "as_boojum": as_boojum}
        expected = (self.proof if as_boojum else self.verified_proof(False)).to_bytes()
        witness, *unseen = fresh(self.witness, 1 + PROOFS, **kind)
        for _ in range(WARM_UPS):
            setup.prove(witness, **options)
        seconds = []
        for witness in unseen:
            device_synchronize()
            start = time.perf_counter()
            proof = setup.prove(witness, **options)
            seconds.append(time.perf_counter() - start)
            assert proof.to_bytes() == expected, "a timed proof differs from the verified one"
            if sum(seconds) >= SECONDS:
                break
        # Events and the hold get proofs of their own, so that they add nothing to the wall time.
        seen = unseen[: (len(seconds) + 1) // 2]
        staged = [stage_times(setup, witness, options) for witness in seen]
        stages = {stage: median(times[stage] for times in staged) for stage in staged[0]}
        first = [*stages].index(AFTER_UPLOAD)
        held = [device_time(setup, witness, options, max(seconds) + 0.1) for witness in seen]
        return {
            "seconds": seconds,
            "stages_ms": stages,
            "after_upload_ms": median(sum([*times.values()][first:]) for times in staged),
            "device_ms": median(ms for ms, _ in held),
            "queued_whole": all(in_time for _, in_time in held),
            "planned_bytes": setup.plan.peak_bytes,
            "work": floors.work(setup, self.witness),
        }

    def in_a_row(self):
        """The time for each includes its share of the first upload, which nothing hides."""
        witnesses = fresh(self.witness, IN_A_ROW)
        list(self.setup.prove_each([self.witness] * 2 * WARM_UPS, as_boojum=True))
        device_synchronize()
        start = time.perf_counter()
        proofs = [*self.setup.prove_each(witnesses, as_boojum=True)]
        seconds = time.perf_counter() - start
        expected = self.proof.to_bytes()
        for proof in proofs:
            if isinstance(proof, Exception):
                raise proof
            assert proof.to_bytes() == expected, "a proof of the run differs from the verified one"
        assert len(proofs) == IN_A_ROW
        return {"seconds": [seconds / IN_A_ROW]}


VARIANTS = {
    "plain": Timer.singly,
    "degree": lambda timer: timer.singly(as_boojum=False),
    "counting": lambda timer: timer.singly(counted=False),
    "pinned": lambda timer: timer.singly(copy=pinned_copy),
    "stream": Timer.in_a_row,
}


def take_peaks():
    """Return the pool's peaks since the last call, or since the process began."""
    device_synchronize()
    pool = get_scratch_mem_pool()
    peaks = {name: pool.get_attribute(attribute) for name, attribute in PEAKS.items()}
    pool.trim_to(0)
    for attribute in PEAKS.values():
        pool.set_attribute(attribute, 0)
    return peaks


def main(folder, out, *variants):
    timer, status = Timer(Path(folder)), 0
    timer.setup.vk.save(Path(out, "vk.json"))
    timer.proof.save(Path(out, "proof.json"))
    for variant in variants:
        try:
            result = VARIANTS[variant](timer) | take_peaks()
            Path(out, f"{variant}.json").write_text(json.dumps(result))
        except Exception:  # the others may still succeed
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
