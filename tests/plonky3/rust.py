"""Calls the programs that `make plonky3` and `make plonky3-baseline` build."""

import json
import os
import subprocess
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from boojum_gpu.air import Air, Proof

# On a machine without Rust, BOOJUM_PLONKY3 names a folder that is laid out like cargo's.
_TARGET = Path(os.environ.get("BOOJUM_PLONKY3") or Path(__file__).parent / "target")
STARK, HASH_AIRS = _TARGET / "debug/stark", _TARGET / "debug/hash_airs"
BASELINE = _TARGET / "release/hash_airs"  # on all cores, so its proofs of work vary


def needs(program):
    target = "plonky3-baseline" if program == BASELINE else "plonky3"
    return pytest.mark.skipif(not program.exists(), reason=f"needs `make {target}`")


def _run(program, *arguments, given=""):
    command = [program, *map(str, arguments)]
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def ask(case, proofs=(), key=None, proves=False):
    """Return the answer that src/bin/stark/main.rs describes. Proofs and the key are JSON."""
    field = case.config.field
    request = {
        "config": asdict(case.config) | {"field": field.NAME},
        "is_batch": case.is_batch,
        "airs": [json.loads(air.to_bytes(field)) for air in case.airs],
        "log_rows": [len(trace).bit_length() - 1 for trace in case.traces],
        "public_values": case.public_values,
        "traces": [trace.ravel().tolist() for trace in case.traces] if proves else None,
        "commitment": key,
        "proofs": [*proofs],
    }
    return json.loads(_run(STARK, given=json.dumps(request)))


class HashAir:
    """Plonky3's AIR "keccak" or "poseidon2" with a trace, whose files lie in ``folder``."""

    def __init__(self, name, log_rows, folder, program=HASH_AIRS):
        self._arguments, self._folder = (program, name, log_rows, folder), folder
        _run(*self._arguments, "write")
        self.air = Air.load(folder / "air.json")
        self.trace = np.fromfile(folder / "trace.bin", "<u4").reshape(-1, self.air.width)
        (folder / "trace.bin").unlink()

    def prove(self, repeats=1):
        """Return the seconds of each of Rust's proofs, and the last proof."""
        seconds = [*map(float, _run(*self._arguments, "prove", repeats).split())]
        return seconds, Proof.load(self._folder / "rust.bin")

    def verify(self, proof):
        proof.save(self._folder / "ours.bin", "postcard")
        _run(*self._arguments, "verify")
