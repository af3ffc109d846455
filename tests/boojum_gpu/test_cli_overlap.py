"""A batch reads ahead, queues the next proof early, and writes behind."""

import hashlib
import json
import os
import signal
import threading
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from boojum_gpu.cli import _read_ahead, main
from boojum_gpu.cli._inputs import parse_witness
from boojum_gpu.cli._read_ahead import ReadAhead
from boojum_gpu.prover import Proof, Setup, VerificationKey, Witness
from tests.boojum_gpu.prover.test_prove import squares

QUICK = "--security-level", "6", "--lde-factor", "4"


@pytest.fixture
def prove(tmp_path, monkeypatch, capsys):
    """2.bin to 7.bin are witnesses for the setup "two" that start so, and 8.bin for "three"."""
    monkeypatch.chdir(tmp_path)
    for values in *([n, 1] for n in range(2, 8)), [8, 1, 1]:
        circuit = squares(values)[0].build()
        Witness(circuit.values).save(f"{values[0]}.bin")
        circuit.save("three" if len(values) == 3 else "two")
    Witness([9, *Witness.load("2.bin").values[1:]]).save("wrong.bin")
    Witness([1]).save("short.bin")

    def run(line):
        status = main(["prove", *line.split(), "--out", "out", "--no-hiding", "--json", *QUICK])
        assert not [t for t in threading.enumerate() if t.name.startswith(("read", "write"))]
        lines = map(json.loads, capsys.readouterr().out.splitlines())
        return status, [
            (Path(line["input"]).stem, line["error"] or line["result"]) for line in lines
        ]

    return run


@pytest.fixture
def calls(monkeypatch):
    """Notes +N when witness N is submitted and -N when it is collected, and only then proves it."""
    noted = SimpleNamespace(order=[], hooks={})

    def note(label):
        noted.order.append(label)
        noted.hooks.pop(label, lambda: None)()

    def submit(setup, witness, real=Setup.submit, on_stage=None, **options):
        note(f"+{(number := witness.values[0])}")
        if len(witness.values) == 1:
            real(setup, witness, **options)
        return SimpleNamespace(
            result=lambda: note(f"-{number}") or real(setup, witness, **options).result()
        )

    monkeypatch.setattr(Setup, "submit", submit)
    return noted


def assert_is_proof_of(number, content):
    assert Proof.load(f"out/{number}/proof.json").public_inputs[0] == number**2
    record = json.loads(Path(f"out/{number}/job.json").read_text())
    assert record["witness_sha256"] == hashlib.sha256(content).hexdigest()


def test_two_proofs_are_in_flight_until_the_setup_changes(prove, calls, monkeypatch):
    encoded = []

    def to_bytes(key, *args, real=VerificationKey.to_bytes, **options):
        encoded.append(key)
        return real(key, *args, **options)

    monkeypatch.setattr(VerificationKey, "to_bytes", to_bytes)
    monkeypatch.setattr(_read_ahead, "_MAX_FILES", 2)
    status, results = prove("--setup two 2.bin 3.bin 4.bin 5.bin --setup three 8.bin")
    assert (status, results) == (0, [(name, "proved") for name in "23458"])
    assert (" ".join(calls.order), len(encoded)) == ("+2 +3 -2 +4 -3 +5 -4 -5 +8 -8", 2)
    for number in 2, 3, 4, 5, 8:
        assert_is_proof_of(number, Path(f"{number}.bin").read_bytes())


def test_bad_witnesses_fail_alone_in_order_and_leave_the_device_busy(prove, calls):
    names = ["absent", "2", "short", "missing", "3", "wrong", "4", "lost"]
    status, results = prove("--setup two " + " ".join(f"{name}.bin" for name in names))
    assert (status, [name for name, _ in results]) == (1, names)
    assert [name for name, result in results if result == "proved"] == [*"234"]
    assert all(result.startswith(f"{n}.bin: ") for n, result in results if not n.isdigit())
    assert " ".join(calls.order) == "+2 +1 +3 -2 +9 -3 +4 -9 -4"


def test_a_file_that_changes_during_its_proof_is_proved_as_it_was_read(prove, calls):
    before = {number: Path(f"{number}.bin").read_bytes() for number in (2, 3)}
    calls.hooks["+2"] = lambda: os.truncate("2.bin", 9)
    calls.hooks["+3"] = lambda: Path("3.bin").write_bytes(Path("4.bin").read_bytes())
    assert prove("--setup two 2.bin 3.bin")[0] == 0
    for number, content in before.items():
        assert_is_proof_of(number, content)


@pytest.mark.parametrize("change", [-1, 1])
def test_a_file_whose_size_changes_before_it_is_read_fails(change, prove, monkeypatch):
    def size_and_change(path, real=_read_ahead.input_size):
        size = real(path)
        if path.name == "2.bin":
            os.truncate(path, size + change)
        return size

    monkeypatch.setattr(_read_ahead, "input_size", size_and_change)
    assert prove("--setup two 2.bin 3.bin") == (
        1,
        [("2", "2.bin: its size changed while it was read"), ("3", "proved")],
    )


def test_an_interrupt_completes_the_folder_under_way_and_a_rerun_the_rest(
    prove, calls, monkeypatch
):
    is_interrupted = threading.Event()

    def fsync(descriptor, real=os.fsync):
        assert is_interrupted.wait(120)  # so the next proof does not wait for the disk
        real(descriptor)

    def interrupt():
        is_interrupted.set()
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(os, "fsync", fsync)
    calls.hooks["+4"] = interrupt
    line, ended = "--setup two 2.bin 3.bin 4.bin 5.bin", "the batch has ended: interrupted"
    assert prove(line) == (130, [("2", "proved"), *((name, ended) for name in "345")])
    assert os.listdir("out") == ["2"]
    assert prove(line) == (0, [("2", "already done"), *((name, "proved") for name in "345")])


def test_a_full_disk_ends_the_batch_after_the_folders_that_fitted(prove, calls, monkeypatch):
    def fsync(descriptor):
        if os.path.exists("out/2"):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    status, results = prove("--setup two " + " ".join(f"{n}.bin" for n in range(2, 8)))
    assert (status, results[0], os.listdir("out")) == (2, ("2", "proved"), ["2"])
    assert [name for name, result in results if "No space left" in result] == [*"34567"]
    assert "+7" not in calls.order


@pytest.mark.parametrize(("budget", "ahead"), [(0, 2), (3500, 3), (2**20, 5)])
def test_reading_ahead_is_bounded_and_reuses_its_buffers(budget, ahead, tmp_path, monkeypatch):
    paths, started, buffers = [tmp_path / str(n) for n in range(12)], [], {}
    for number, path in enumerate(paths):
        path.write_bytes(bytes([number]) * (1000 + number))

    def start(slot, path, size, real=_read_ahead._Slot.start):
        started.append(path)
        real(slot, path, size)

    monkeypatch.setattr(_read_ahead._Slot, "start", start)
    monkeypatch.setattr(_read_ahead, "_MAX_BYTES", budget)
    monkeypatch.setattr(_read_ahead, "files_at_once", lambda: 5)
    with closing(ReadAhead(paths)) as files:
        for first in range(0, 12, 2):
            with ExitStack() as stack:
                pair = [stack.enter_context(files.take()) for _ in range(2)]
                assert started == paths[: first + ahead]
                for path, (data, digest) in zip(paths[first:], pair, strict=False):
                    assert data == path.read_bytes()
                    assert digest.result() == hashlib.sha256(data).hexdigest()
                    buffers[np.asarray(data).ctypes.data] = data
    assert len(buffers) == ahead


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_a_npy_witness_is_a_view_of_its_file(version, tmp_path):
    with (tmp_path / "values").open("wb") as file:
        np.lib.format.write_array(file, np.arange(9, dtype=np.uint64), version)
    content = memoryview((tmp_path / "values").read_bytes())
    values = parse_witness(content).values
    assert (values.tolist(), np.shares_memory(values, content)) == ([*range(9)], True)
