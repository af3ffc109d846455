"""`setup`, and `prove` with setups and witnesses apart."""

import fcntl
import gc
import json
import os
import pty
import shutil
import struct
import sys
import termios
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from boojum_gpu import era
from boojum_gpu.cli import main
from boojum_gpu.prover import (
    BN254,
    Circuit,
    GateSet,
    Proof,
    Setup,
    VerificationKey,
    Witness,
    verify,
)
from cudart_py import CudaMemPoolAttribute, get_scratch_mem_pool
from cudart_py.dry_run import dry_run
from tests.boojum_gpu.prover import circuits
from tests.boojum_gpu.prover.mutations import drop_tree, rewritten
from tests.boojum_gpu.prover.test_prove import squares

QUICK = "--security-level", "6", "--lde-factor", "4"
# The start of a base layer's .circuit file: two tags, and the circuit's inputs.
CIRCUIT_FILE = struct.pack("<2I", 0, 4) + bytes(range(100, 200))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """a.bin and b.npy are witnesses for two.setup, and c.bin is one for three.setup."""
    monkeypatch.chdir(tmp_path)
    for name, values in {"a": [2, 3], "b": [4, 5], "c": [6, 7, 8]}.items():
        (circuit := squares(values)[0].build()).save(f"{name}.npz")
        Witness(circuit.values, None, circuit.public_inputs).save(f"{name}.bin")
        np.save(name, circuit.values)
    for name, source in {"two": "a.npz", "three": "c.npz"}.items():
        assert main(["setup", source, "--out", f"{name}.setup", *QUICK]) == 0
    capsys.readouterr()
    return lambda line, *more: (main([*line.split(), *map(str, more)]), *capsys.readouterr())


@pytest.fixture
def prove(run):
    return lambda line, *more: run(f"prove --out out --no-hiding {line}", *more)


@pytest.fixture
def loads(monkeypatch):
    """Collects a weak reference to each setup that is loaded."""
    loaded = []

    def noted(*args, load=era.load_setup, **options):
        loaded.append(weakref.ref(result := load(*args, **options)))
        return result

    monkeypatch.setattr(era, "load_setup", noted)
    return loaded


def public_inputs(folder="out", ending="json", **options):
    proof = Proof.load(f"{folder}/proof.{ending}")
    vk, gates = VerificationKey.load(f"{folder}/vk.{ending}"), GateSet.load(f"{folder}/gates.json")
    verify(proof, vk, gates, 6, **options)
    return proof.public_inputs.tolist()


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_every_form_of_setup_and_witness_gives_the_proof_of_the_whole_circuit(run, prove):
    assert run("prove b.npz --out whole --no-hiding", *QUICK)[0] == 0
    Circuit.load("a.npz").without_witness().save("bare.npz")
    rewritten("two.setup", "exported.npz", drop_tree)
    np.save("narrow", np.load("b.npy").astype(">i2"))
    assert run("setup bare.npz --out from-bare", *QUICK)[0] == 0
    assert run("setup exported.npz --out new/from-exported --vk-out keys/vk.json")[0] == 0
    assert Path("keys/vk.json").read_bytes() == Path("whole/vk.json").read_bytes()
    for line in (
        "--setup two.setup b.bin",
        "b.npy --setup from-bare",
        "--setup new/from-exported --vk keys/vk.json narrow.npy",
        "--setup exported.npz --lde-factor 4 b.npz",
        "--setup bare.npz b.bin " + " ".join(QUICK),
    ):
        assert prove(line)[::2] == (0, ""), line
        assert Path("out/proof.json").read_bytes() == Path("whole/proof.json").read_bytes()


def test_the_suite_goes_into_the_setup_and_the_record(run, prove):
    assert run("setup a.npz --out wrapper --suite bn254", *QUICK)[0] == 0
    assert prove("--setup wrapper a.bin")[0] == 0
    assert public_inputs(suite=BN254) == [4, 9]
    assert json.loads(Path("out/job.json").read_text())["suite"] == "bn254"
    assert run("prove a.npz --out whole --no-hiding --suite bn254", *QUICK)[0] == 0
    assert Path("out/proof.json").read_bytes() == Path("whole/proof.json").read_bytes()


def test_each_setup_is_loaded_once_with_its_own_key(run, prove, loads):
    for name in "two", "three":
        assert run(f"setup {name}.setup --out {name}.setup --vk-out {name}.json")[0] == 0
    two = "--setup two.setup --vk two.json"
    status, out, _ = prove(f"{two} a.bin --setup three.setup c.bin --vk three.json {two} b.npy")
    assert (status, out, len(loads)) == (0, "3 proved, 0 already done, 0 failed\n", 4)
    assert [public_inputs(f"out/{name}") for name in "abc"] == [[4, 9], [16, 25], [36, 49]]
    status, out, err = prove(
        "--setup two.setup a.bin b.npy --vk three.json --setup three.setup c.bin"
    )
    assert (status, out) == (1, "1 proved, 0 already done, 2 failed\n")
    assert err.count("two.setup: ") == err.count("which is stale") == 2


def test_a_rerun_skips_only_the_same_setup_witness_and_options(run, prove):
    def proved(more=""):
        return int(prove(f"--setup two.setup a.bin b.bin {more}")[1].split()[0])

    assert [proved(), proved(), proved("--lde-factor 4 --memory-limit 1GiB")] == [2, 0, 0]
    shutil.copy("b.bin", "a.bin")
    assert (proved(), public_inputs("out/a")) == (1, [16, 25])
    assert prove("--setup two.setup a.bin b.bin --lde-factor 2")[1].endswith("2 failed\n")
    assert [proved("--as-boojum"), proved("--format bincode"), proved()] == [2, 2, 2]
    run("setup a.npz --out two.setup --suite bn254", *QUICK)
    assert [proved(), proved()] == [2, 0]


def test_folders_are_named_after_what_tells_witnesses_apart(prove):
    paths = "1/witness.bin", "x/2/witness.bin", "y/2/witness.bin", "x/w.bin", "y/W.bin"
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("a.bin", path)
    assert prove("--setup two.setup", *paths)[0] == 0
    folders = sorted(str(path.parent) for path in Path("out").rglob("proof.json"))
    assert folders == ["out/1", "out/x/2", "out/x/w", "out/y/2", "out/y/W"]
    for twice in "a.bin a.npy", "a.bin --setup three.setup ./a.bin":
        status, _, err = prove(f"--setup two.setup {twice}")
        assert (status, "would both be written" in err) == (2, True)


def test_a_folder_has_the_files_of_one_format(prove):
    prove("--setup two.setup a.bin")
    assert prove("--setup two.setup b.bin --format bincode")[0] == 0
    assert sorted(os.listdir("out")) == ["gates.json", "job.json", "proof.bin", "vk.bin"]
    assert public_inputs(ending="bin") == [16, 25]
    Path("out/proof.json").write_text("mine")
    assert "out/proof.json would be replaced" in prove("--setup two.setup a.bin")[2]
    assert prove("--setup two.setup a.bin --format bincode")[0] == 0
    assert (public_inputs(ending="bin"), Path("out/proof.json").read_text()) == ([4, 9], "mine")


def test_bincode_needs_as_boojum_for_lookups(prove):
    circuits.small().save("lookups.npz")
    status, out, err = prove("lookups.npz --format bincode", *QUICK)
    assert (status, "add --as-boojum" in err, "quotient" in out) == (2, True, False)
    assert prove("lookups.npz --format bincode --as-boojum", *QUICK)[0] == 0
    assert public_inputs(ending="bin", as_boojum=True)


def test_bad_input_is_named_and_writes_nothing(run):
    Path("5.circuit").write_bytes(CIRCUIT_FILE)
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:-3])
    Path("cut.setup").write_bytes(Path("two.setup").read_bytes()[:-100])
    np.save("floats", np.zeros(9))
    np.save("negative", np.full(9, -1))
    np.save("objects", np.array([{}]))
    Circuit.load("a.npz").without_witness().save("bare.npz")
    before, prove = contents(), "prove --out out --no-hiding"
    for line, message in {
        f"{prove} --setup two.setup a.bin --lde-factor 2": "is 2, but this setup is for 4",
        f"{prove} --setup two.setup a.bin --suite bn254": "--suite is bn254, but this setup",
        f"{prove} --setup two.setup a.bin --circuit base-0": "no circuit type 'base-0'",
        f"{prove} --setup two.setup a.bin --circuit base-1": "base-1",
        f"{prove} a.npz --circuit base-1": "not of base-1",
        f"{prove} a.npz --circuit tip --suite bn254": "tip has goldilocks",
        f"{prove} --setup two.setup a.bin --vk a.npy": "a.npy: ",
        f"{prove} --setup two.setup a.bin --memory-limit much": "much",
        f"{prove} --setup two.setup a.bin --memory-limit 1KiB": "ErrorMemoryAllocation",
        f"{prove} --setup two.setup": "has no witness",
        f"{prove} --setup missing a.bin": "missing: No such file",
        f"{prove} --setup cut.setup a.bin": "cut.setup: it is truncated",
        f"{prove} --setup three.setup a.bin": "a.bin: ",
        f"{prove} --setup two.setup cut.npy": "cut.npy: it is truncated",
        f"{prove} --setup two.setup floats.npy": "must be one list of integers",
        f"{prove} --setup two.setup negative.npy": "the value -1",
        f"{prove} --setup two.setup objects.npy": "pickled",
        f"{prove} two.setup": "it is a setup: pass --setup",
        f"{prove} bare.npz": "it has no witness",
        f"{prove} a.bin": "A witness needs --setup",
        "prove --out out --setup two.setup a.bin": "--no-hiding",
        "setup two.setup --out new --cap-size 2": "--cap-size is 2, but this setup is for 16",
        "setup a.npz --out new --vk-out ./new": "are both new",
        "setup a.npz --out a.bin/new": "a.bin is not a folder",
        f"{prove} 5.circuit": "boojum-export",
        f"{prove} --setup 5.circuit a.bin": "boojum-export",
        f"{prove} --setup two.setup 5.circuit": "boojum-export",
        "setup 5.circuit --out new": "boojum-export",
        "commit 5.circuit": "boojum-export",
    }.items():
        status, _, err = run(line)
        assert (status, err.count("\n"), message in err) == (2, 1, True), (line, err)
    assert contents() == before


def test_setup_replaces_only_what_it_wrote(run):
    rewritten("two.setup", "exported.npz", drop_tree)
    assert run("setup a.npz --out new --vk-out vk.bin --format bincode", *QUICK)[0] == 0
    assert run("setup a.npz --out new --vk-out vk.bin --format bincode", *QUICK)[0] == 0
    VerificationKey.load("vk.bin").save("rust.json")
    before = contents()
    for outputs in (
        *(f"--out {name}" for name in ("c.npz", "exported.npz", "a.bin")),
        *(f"--out new --vk-out {name}" for name in ("a.bin", "rust.json", "vk.bin")),
    ):
        status, _, err = run(f"setup c.npz {outputs}")
        assert (status, "is not known as this command's output" in err) == (2, True), outputs
    assert contents() == before
    for source in "a.npz", "c.npz":
        assert run(f"setup {source} --out new --vk-out vk.json")[0] == 0
        assert Setup.load("new").vk.to_bytes() == Path("vk.json").read_bytes()


def test_json_has_a_line_for_every_job_and_nothing_else(run, prove, monkeypatch):
    def results(answer):
        return {line["input"]: line for line in map(json.loads, answer[1].splitlines())}

    prove("--setup two.setup a.bin --out out/a")
    lines = results(prove("--json --setup two.setup a.bin b.npy missing"))
    assert {name: line["result"] for name, line in lines.items()} == {
        "a.bin": "already done",
        "b.npy": "proved",
        "missing": "failed",
    }
    proved, times = lines["b.npy"], lines["b.npy"]["times_ms"]
    assert (proved["setup"], proved["out"], proved["error"]) == ("two.setup", "out/b", None)
    assert (proved["public_inputs"], proved["fri_lde_factor"]) == ([16, 25], 4)
    assert {"read", "setup", "witness", "quotient", "FRI", "write"} < {*times}
    assert times.pop("total") == pytest.approx(sum(times.values()), abs=0.1)
    assert lines["missing"]["error"] == "missing: No such file or directory"
    assert results(prove("--json a.npz", *QUICK))["a.npz"]["result"] == "proved"
    assert "it is a setup" in results(prove("--json two.setup"))["two.setup"]["error"]
    assert results(run("setup a.npz --out new --json"))["a.npz"]["result"] == "saved"
    assert "would be replaced" in results(run("setup a.npz --out a.bin --json"))["a.npz"]["error"]

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    lines = results(prove("--json --as-boojum --setup two.setup a.bin b.npy"))
    assert ["No space left" in line["error"] for line in lines.values()] == [True, True]


def test_a_worker_keeps_few_setups_and_stays_within_the_memory_limit(prove, loads, monkeypatch):
    limit, alive = Setup.load("two.setup").plan.required_bytes, []
    pool, high = get_scratch_mem_pool(), CudaMemPoolAttribute.AttrUsedMemHigh

    def peak(count, *options):
        gc.collect()
        pool.set_attribute(high, 0)
        before = pool.get_attribute(CudaMemPoolAttribute.AttrUsedMemCurrent)
        shutil.rmtree("out", ignore_errors=True)
        assert prove(" ".join(f"--setup {i}.setup {i}.bin" for i in range(count)), *options)[0] == 0
        return pool.get_attribute(high) - before

    def counting(*args, real=Setup.submit, **options):
        alive.append(sum(loaded() is not None for loaded in loads))
        return real(*args, **options)

    for i in range(6):
        shutil.copy("two.setup", f"{i}.setup")
        shutil.copy("a.bin", f"{i}.bin")
    monkeypatch.setattr(Setup, "submit", counting)
    assert peak(6, "--memory-limit", limit) == peak(1, "--memory-limit", limit) < peak(3)
    assert alive[:6] == [1, 2, 3, 4, 4, 4]


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("setup a.npz --out new", "2/3"),
        ("prove --out out --no-hiding --setup two.setup a.bin --json", "quotient"),
        ("prove --out out --no-hiding --setup two.setup a.bin b.bin", "2/2"),
        ("warm device/self_test.cu", "compiling"),
    ],
)
def test_only_a_terminal_gets_a_progress_bar(line, shown, run, monkeypatch):
    assert run(line)[::2] == (0, "")
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    with open(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        status, out, _ = run(line)
    drawn = b""
    with open(screen, "rb", buffering=0) as file, suppress(OSError):
        while piece := file.read(4096):
            drawn += piece
    assert (status, "%|" in out, "%|" in drawn.decode(), shown in drawn.decode()) == (
        0,
        False,
        True,
        True,
    )


def test_a_key_gets_the_enum_of_the_one_type_that_it_can_be_of(run, real_data):
    """A dry run gives the key's parameters, which would take a CPU minutes."""
    for options, member in {
        "--lde-factor 1024": "CompressionMode3Circuit",
        "--circuit wrapper-3": "CompressionMode3Circuit",
        "--lde-factor 512": "fixed_parameters",
    }.items():
        with dry_run():
            line = f"setup --out s --vk-out vk.json --json {options}"
            status, out, _ = run(line, real_data / "era/compression_3.npz")
        assert (status, next(iter(json.loads(Path("vk.json").read_text())))) == (0, member)
        assert (json.loads(out)["suite"] == "bn254") == ("wrapper" in options)


def test_shivinis_setup_is_refused_at_once_if_it_cannot_fit(run, real_data):
    line = "setup --out s --circuit compression-3 --memory-limit 1MiB"
    status, _, err = run(line, real_data / "era/compression_3_setup_data.bin")
    assert (status, "ErrorMemoryAllocation" in err, os.path.exists("s")) == (2, True, False)


@pytest.mark.slow
def test_a_proof_gets_the_enum_of_its_type(prove, run, real_data):
    options = "--circuit compression-3 --lde-factor 2 --security-level 6 --format bincode"
    assert prove(f"{options} --setup", *[real_data / "era/compression_3.npz"] * 2)[0] == 0
    assert {Path("out", name).read_bytes()[:4] for name in ("proof.bin", "vk.bin")} == {b"\2\0\0\0"}
    verifying = "verify out/proof.bin out/vk.bin --circuit compression-3 --security-level 6"
    assert run(verifying)[0] == 0
