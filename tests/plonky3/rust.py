"""Calls the programs that `make plonky3` builds."""

import json
import os
import subprocess
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from boojum_gpu.air import Air

# On a machine without Rust, BOOJUM_PLONKY3 names a folder with copies of the programs.
FOLDER = Path(os.environ.get("BOOJUM_PLONKY3") or Path(__file__).parent / "target/release")


def needs(program):
    reason = f"{FOLDER / program} is absent: build it with `make plonky3`"
    return pytest.mark.skipif(not (FOLDER / program).exists(), reason=reason)


def _run(program, *arguments, given=""):
    command = [FOLDER / program, *map(str, arguments)]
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
    return json.loads(_run("stark", given=json.dumps(request)))


class HashAir:
    """Plonky3's AIR "keccak" or "poseidon2" with a trace, whose files lie in ``folder``."""

    def __init__(self, name, log_rows, folder):
        self._arguments, self._folder = (name, log_rows, folder), folder
        _run("hash_airs", *self._arguments, "write")
        self.air = Air.load(folder / "air.json")
        self.trace = np.fromfile(folder / "trace.bin", "<u4").reshape(-1, self.air.width)
        (folder / "trace.bin").unlink()

    def prove(self, repeats=1):
        """Return the seconds of each of Rust's proofs, and the last one in postcard."""
        seconds = [*map(float, _run("hash_airs", *self._arguments, "prove", repeats).split())]
        return seconds, (self._folder / "rust.bin").read_bytes()

    def verify(self, proof):
        proof.save(self._folder / "ours.bin", "postcard")
        _run("hash_airs", *self._arguments, "verify")
