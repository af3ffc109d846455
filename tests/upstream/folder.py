"""Exchanges circuits and proofs with the Rust program `circuits`, through a folder.

To export a circuit that Rust synthesises: python -m tests.upstream.folder sha256 OUT.npz
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from boojum_gpu.prover import BN254, Circuit, GateSet, VerificationKey
from boojum_gpu.prover._circuit.key import FIXED_ARRAYS
from boojum_gpu.prover._protocol.selectors import map_leaves
from boojum_gpu.prover._stages.setup_file import StoredSetup

BUILT = Path(os.environ.get("BOOJUM_UPSTREAM", Path(__file__).with_name("target") / "release"))
PROGRAM = BUILT / "circuits"
ARRAYS = dict.fromkeys(("variables", "witnesses", "multiplicities"), "<u4")
ARRAYS |= dict.fromkeys(("constants", "tables", "values"), "<u8")


def run(command, folder):
    return subprocess.run([PROGRAM, command, folder], capture_output=True, text=True, timeout=500)


def export(name, folder):
    """Leaves Rust's key and proof in the folder."""
    done = run(name, folder)
    assert done.returncode == 0, done.stderr
    vk = VerificationKey.load(folder / "vk.json")
    arrays = {name: np.fromfile(folder / f"{name}.bin", dtype) for name, dtype in ARRAYS.items()}
    for name in FIXED_ARRAYS:
        arrays[name] = arrays[name].reshape(-1, vk.domain_size)
    arrays["tables"] = arrays["tables"][:, : vk.total_tables_len]
    return Circuit(
        geometry=vk.geometry,
        gates=GateSet.load(folder / "gates.json"),
        selectors=map_leaves(lambda leaf: leaf.gate_idx, vk.selectors_placement),
        public_inputs=vk.public_inputs_locations,
        **arrays,
    )


def write_job(folder, **options):
    """Write what shivini needs beside the exporter's two files, and return its command.

    ``options`` are the other members of ``Job`` in gpu.rs.
    """
    if not (folder / "job.json").exists():
        circuit, config, suite, *_ = StoredSetup.load(folder / "setup.npz")
        arrays = {name: getattr(circuit, name) for name in FIXED_ARRAYS}
        padding = (0, 0), (0, circuit.rows - circuit.tables.shape[1])
        for name, array in (arrays | {"tables": np.pad(circuit.tables, padding)}).items():
            array.tofile(folder / f"{name}.bin")
        circuit.gates.save(folder / "gates.json")
        sizes = {"fri_lde_factor": config.fri_lde_factor, "cap_size": config.merkle_tree_cap_size}
        key = replace(circuit._draft_key, **sizes).to_json()
        job = {"fixed_parameters": key["fixed_parameters"], "config": asdict(config)}
        job["command"] = "shivini-bn254" if suite == BN254 else "shivini"
    else:
        job = json.loads((folder / "job.json").read_text())
    (folder / "job.json").write_text(json.dumps(job | options))
    return job["command"]


def write_proof(proof, setup, folder):
    for name, part in ("proof", proof), ("vk", setup.vk), ("gates", setup.gates):
        part.save(folder / f"{name}.json")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        export(sys.argv[1], Path(scratch)).save(sys.argv[2])
