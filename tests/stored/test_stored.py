"""What an earlier release stored still opens. Each folder here holds that release's own files, and
must stay as it is.

In 0.1.0, `lookups` and `plain` come from one batch at level 4. `plain` has gates that were given as
objects. `custom` is a single proof at level 132, with the gate that `stored_cube` registers.
"""

import json
import shutil
from pathlib import Path

import pytest

from boojum_gpu.cli import main
from boojum_gpu.gates import Gate
from boojum_gpu.prover import (
    Circuit,
    GateSet,
    Proof,
    Setup,
    VerificationError,
    VerificationKey,
    prove,
    setup,
    verify,
)
from tests.boojum_gpu.prover.circuits import as_in_rust
from tests.support import run_python

FIRST = Path(__file__).with_name("0.1.0")
KINDS = {"proof.json": Proof, "vk.json": VerificationKey, "gates.json": GateSet}
OPTIONS = "--lde-factor", "4", "--cap-size", "2", "--security-level", "4"


@pytest.fixture(autouse=True)
def stored_cube():
    return Gate.register("stored cube", lambda v, w, c: [v[0] ** 3 - v[1]], 2)


def load(name):
    return [kind.load(FIRST / name / file) for file, kind in KINDS.items()]


@pytest.mark.parametrize(
    ("name", "inputs"), [("lookups", [12, 30]), ("plain", [6]), ("custom", [8])]
)
def test_proofs_verify_and_are_written_back_unchanged(name, inputs):
    proof, vk, gates = load(name)
    verify(proof, vk, gates, 4, as_boojum=name == "lookups")
    assert proof.public_inputs.tolist() == inputs
    assert proof.to_bytes() == (FIRST / name / "proof.json").read_bytes()
    assert vk.to_bytes() == (FIRST / name / "vk.json").read_bytes()


def test_a_proof_with_lookups_needs_as_boojum():
    with pytest.raises(VerificationError, match="--as-boojum"):
        verify(*load("lookups"), 4)


@pytest.mark.parametrize("name", ["lookups", "plain"])
def test_circuits_give_the_same_key_and_proof(name):
    (proof, vk, gates), circuit = load(name), Circuit.load(FIRST / f"{name}.npz")
    fixed = setup(circuit, proof.proof_config)
    assert (as_in_rust(fixed.vk), fixed.gates) == (vk.to_json(), gates)
    assert prove(circuit, fixed, as_boojum=True).to_json() == proof.to_json()


def test_a_circuit_gains_its_formulas_when_it_is_saved_again(stored_cube, tmp_path):
    Circuit.load(FIRST / "custom.npz").save(tmp_path / "c.npz")
    Gate.register("stored cube", lambda v, w, c: [v[0]], 2)
    circuit = Circuit.load(tmp_path / "c.npz")
    assert (circuit.gates.custom_gates, circuit.values.tolist()) == ((stored_cube,), [2, 8])


def test_the_names_of_gate_objects_mean_the_same_in_a_new_process():
    proof, vk, gates = (FIRST / "plain" / file for file in KINDS)
    done = run_python("-m", "boojum_gpu", "verify", proof, vk, "--gates", gates, *OPTIONS[-2:])
    assert (done.returncode, done.stderr) == (0, "")


def test_a_level_above_128_counts_as_128(capsys):
    proof, vk, gates = (str(FIRST / "custom" / file) for file in KINDS)
    assert (Proof.load(proof).proof_config.security_level, Proof.load(proof).security_level) == (
        132,
        128,
    )
    assert main(["verify", proof, vk, "--gates", gates, "--security-level", "128"]) == 0
    assert "valid, at security level 128 (conjectured)" in capsys.readouterr().out


@pytest.mark.parametrize("has_record", [True, False], ids=["of a batch", "of a single proof"])
def test_output_folders_are_known_as_ours_and_proved_anew(has_record, tmp_path, capsys):
    shutil.copytree(FIRST, tmp_path, dirs_exist_ok=True)
    if not has_record:
        (tmp_path / "plain/job.json").unlink()
    circuits = [str(tmp_path / f"{name}.npz") for name in ("lookups", "plain")]
    assert main(["prove", *circuits, "--out", str(tmp_path), "--as-boojum", *OPTIONS]) == 0
    assert capsys.readouterr().out == "2 proved, 0 already done, 0 failed\n"
    assert {path.name for path in (tmp_path / "plain").iterdir()} == {*KINDS, "job.json"}
    old, new = (json.loads((f / "plain/job.json").read_text()) for f in (FIRST, tmp_path))
    assert old.items() <= new.items()


@pytest.mark.parametrize("suite", ["goldilocks", "bn254"])
def test_a_setup_of_version_1_proves_with_its_stored_tree(suite):
    path, circuit = (
        FIRST.parent / f"setups/version-1-{suite}.npz",
        Circuit.load(FIRST / "lookups.npz"),
    )
    loaded = Setup.load(path)
    assert loaded.vk.to_json() == setup(circuit, loaded.config, suite=loaded.suite).vk.to_json()
    assert loaded.suite.name == suite
    verify(loaded.prove(circuit.values, hiding=False), loaded.vk, security_level=4)


def test_an_air_with_its_proofs_key_and_record(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("air-version-1"), tmp_path / "air"))
    options = "--no-hiding", "--num-queries", "2", "--query-proof-of-work-bits", "4"
    options += "--security-level", "6"
    for proof in "a/proof.json", "proof.bin":
        assert main(["air", "verify", "air.json", proof, "--vk", "a/vk.json", *options]) == 0
    shutil.copy("a.npy", "b.npy")
    assert main(["air", "prove", "air.json", "a.npy", "b.npy", "--out", ".", *options]) == 0
    assert "1 proved, 1 already done" in capsys.readouterr().out
    assert Path("b/proof.json").read_bytes() == Path("a/proof.json").read_bytes()
