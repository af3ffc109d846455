"""Whole proofs, from a witness that neither side has seen to boojum's proof on the host.

Each side runs in a process of its own. So both find the same free memory, and a crash or a hang
costs only the rows of that process.
"""

import gc
import json
import subprocess
import sys
import tempfile
import threading
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from benchmarks import circuits, commands
from benchmarks.commands import BOOJUM_GPU, WHOLE_CARD
from benchmarks.proving import IN_A_ROW, PROOFS, SECONDS
from benchmarks.support import ON_GPU, row
from boojum_gpu import era
from boojum_gpu.prover import BN254, Proof, VerificationKey, parse_size, verify
from cudart_py import device_synchronize, get_scratch_mem_pool, memory_get_info
from tests.boojum_gpu.prover.circuits import as_in_rust
from tests.support import CHECKOUT
from tests.upstream import folder, rust

TIMEOUT = 90 if ON_GPU else 500  # for one process; the host back end compiles slowly
needs_shivini = pytest.mark.skipif(bool(rust.MISSING), reason=f"shivini {rust.MISSING}")


class Job(NamedTuple):
    circuit: str
    card: str = WHOLE_CARD
    variant: str = "plain"


COMPRESSION = {
    f"prove-{step}": Job(step) for step in ("compression-1", "compression-2", "wrapper-1")
}
WITH_SHIVINI = {
    "prove-vm": Job("base-1"),
    "prove-stream": Job("base-1", variant="stream"),
    "prove-vm-12": Job("base-1", "12GiB"),
    "prove-vm-6": Job("base-1", "6GiB"),
    "prove-leaf": Job("leaf-14"),
    **COMPRESSION,
}
JOBS = WITH_SHIVINI | {
    "prove-vm-degree": Job("base-1", variant="degree"),
    "prove-vm-counting": Job("base-1", variant="counting"),
    "prove-vm-pinned": Job("base-1", variant="pinned"),
    "prove-vm-3": Job("base-1", "3GiB"),
}


def why_skipped(job):
    if ON_GPU:
        fits = job.card == WHOLE_CARD or parse_size(job.card) < memory_get_info()[0]
        return None if fits else f"this card has less than {job.card} free"
    differs = job.circuit in ("base-1", "wrapper-1") and job.card in (WHOLE_CARD, "3GiB")
    return None if differs else "at this size it repeats another row"


def for_each(jobs):
    """Run a test on the job of each of these rows."""
    cases = []
    for name, job in jobs.items():
        skip = [pytest.mark.skip(reason)] if (reason := why_skipped(job)) else []
        cases.append(pytest.param(job, marks=[row(name), *skip], id=name))
    return pytest.mark.parametrize("job", cases)


class Processes:
    """Runs each process that the chosen jobs need, once and when a test first asks for it."""

    def __init__(self, jobs, root):
        self.jobs, self.root = jobs, root
        self.written = circuits.prepare({job.circuit for job in jobs}, root)
        self._run_ours, self.shivini = cache(self._run_ours), cache(self.shivini)

    def folder(self, name):
        self.written[name].result()
        return self.root / name

    def _run(self, card, *command):
        gc.collect()
        device_synchronize()
        get_scratch_mem_pool().trim_to(0)
        with commands.leaving(card):
            return commands.run(*command, cwd=CHECKOUT, timeout=TIMEOUT)

    def _run_ours(self, name, card):
        """Return what went wrong, which may have spared some variants."""
        variants = ["plain", *(job.variant for job in self.jobs if job[:2] == (name, card))]
        (out := self.folder(name) / card).mkdir(exist_ok=True)
        arguments = self.folder(name), out, *dict.fromkeys(variants)
        try:
            self._run(card, sys.executable, "-m", "benchmarks.proving", *arguments)
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            return error
        return None

    def ours(self, job):
        error = self._run_ours(job.circuit, job.card)
        if not (path := self.root / job.circuit / job.card / f"{job.variant}.json").exists():
            raise error
        return json.loads(path.read_text())

    def our_files(self, job):
        self.ours(job._replace(variant="plain"))
        return read_files(*files_in(self.folder(job.circuit) / job.card))

    def shivini(self, name, card, for_compression):
        """Return its seconds, and its key and proof."""
        place = self.folder(name)
        if card != WHOLE_CARD and not (place / "setup.bin").exists():
            self.shivini(name, WHOLE_CARD, for_compression)
        options = {"for_compression": for_compression, "proofs": PROOFS, "seconds": SECONDS}
        print(self._run(card, folder.PROGRAM.resolve(), folder.write_job(place, **options), place))
        return json.loads((place / "seconds.json").read_text()), read_files(*files_in(place))


def files_in(place):
    return place / "vk.json", place / "proof.json"


def read_files(key, proof):
    return {
        "key": key and as_in_rust(VerificationKey.load(key)),
        "proof": proof and Proof.load(proof).to_json(),
    }


def differing(ours, theirs):
    """Only names are compared in the end, since pytest takes minutes to explain unequal proofs."""
    given = {name: members for name, members in theirs.items() if members is not None}
    return [
        f"{member} of the {name}"
        for name, members in given.items()
        for member in sorted(members.keys() | ours[name].keys())
        if members.get(member) != ours[name].get(member)
    ]


@pytest.fixture(scope="module")
def processes(request):
    chosen = [item for item in request.session.items if item.module is request.module]
    jobs = [item.callspec.params["job"] for item in chosen if "job" in item.fixturenames]
    with tempfile.TemporaryDirectory() as root:
        yield Processes([job for job in jobs if not why_skipped(job)], Path(root))


@pytest.fixture
def info(benchmark):
    benchmark.extra_info["synthetic"] = circuits.SYNTHETIC
    return benchmark.extra_info


def device_time(processes, job):
    plain = processes.ours(job._replace(variant="plain"))
    return {name: plain[name] for name in ("device_ms", "queued_whole")}


@for_each(JOBS)
def test_ours(job, processes, info, report_times):
    info.update(device_time(processes, job) | processes.ours(job))
    if not circuits.SYNTHETIC:
        assert not differing(processes.our_files(job), read_files(*commands.recorded(job.circuit)))
    report_times(info.pop("seconds"))


@for_each({"prove-stream-command": Job("base-1")})
def test_ours_by_the_command(job, processes, info, report_times, tmp_path):
    """The first quarter of the run does not count: it loads the setup and the kernels."""
    place = processes.folder(job.circuit)
    command = [*BOOJUM_GPU, "prove", "--as-boojum", "--json", "--out", tmp_path]
    command += "--setup", place / "setup.npz", *commands.witness_links(place, IN_A_ROW)
    info.update(device_time(processes, job))
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=CHECKOUT) as process:
        (watchdog := threading.Timer(TIMEOUT, process.kill)).start()
        lines = [(time.perf_counter(), line) for line in process.stdout]
        watchdog.cancel()
    assert process.returncode == 0
    assert [json.loads(line)["result"] for _, line in lines] == ["proved"] * IN_A_ROW
    ours = processes.our_files(job)
    results = [differing(ours, read_files(*files_in(out))) for out in tmp_path.glob("*.[0-9]*")]
    assert results == [[]] * IN_A_ROW
    steady = [arrival for arrival, _ in lines[IN_A_ROW // 4 :]]
    report_times([(steady[-1] - steady[0]) / (len(steady) - 1)])


def shivini_seconds(processes, job, info, for_compression):
    seconds, files = processes.shivini(job.circuit, job.card, for_compression)
    print("shivini's seconds:", seconds)  # for a failure below
    ours = processes.our_files(job)
    if era.circuit_type(job.circuit).suite is BN254 and differing(ours, files):
        # boojum-cuda hashes a word as it lies, even if that is p or more. About one leaf in 2^25
        # then gets a wrong digest, and all that follows differs.
        place = processes.folder(job.circuit)
        key = VerificationKey.load(place / job.card / "vk.json")
        theirs = Proof.load(place / "proof.json")
        verify(theirs, key, None, theirs.security_level, as_boojum=True)
        caps = zip(*(side["proof"]["witness_oracle_cap"] for side in (ours, files)), strict=True)
        assert sum(mine != other for mine, other in caps) <= 1
        files = {"key": files["key"]}
    assert not differing(ours, files)
    info["side"] = "shivini"
    return seconds


@needs_shivini
@for_each(WITH_SHIVINI)
def test_shivini(job, processes, info, report_times):
    """It overlaps nothing between proofs, so its times for the main VM serve the run too."""
    report_times(shivini_seconds(processes, job, info, for_compression=False))


@needs_shivini
@for_each(COMPRESSION)
def test_shivini_as_in_its_chain(job, processes, info, report_times):
    report_times(shivini_seconds(processes, job, info, for_compression=True))
