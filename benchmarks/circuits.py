"""The circuits of the proofs' rows: Era's own, or where those cannot be had a synthetic one."""

import os
from concurrent.futures import ThreadPoolExecutor

from benchmarks import commands
from benchmarks.support import ON_GPU
from boojum_gpu import era
from boojum_gpu.prover import Witness
from boojum_gpu.prover._stages.setup_file import StoredSetup
from tests.boojum_gpu.prover.circuits import QUICK, like_the_scheduler


def _why_synthetic():
    if not ON_GPU:
        return "there is no GPU"
    unset = [name for name in ("BOOJUM_EXPORT", "BOOJUM_TEST_DATA") if not os.environ.get(name)]
    return f"{unset[0]} is not set" if unset else None


SYNTHETIC = _why_synthetic()


def write_synthetic(name, folder):
    """Write the scheduler's columns and gates, with the rows and options of that circuit."""
    kind = era.circuit_type(name)
    rows, config = (kind.rows, kind.config) if ON_GPU else (2**5, QUICK)
    circuit = like_the_scheduler(rows)
    folder.mkdir()
    StoredSetup(circuit, config, kind.suite, None, None).save(folder / "setup.npz")
    witness = Witness(circuit.values, circuit.multiplicities, circuit.public_inputs)
    witness.save(folder / "witness.bin")


def prepare(names, folder):
    """Write each circuit into a folder of its name, and meanwhile compile their kernels.

    Return a finished future for each, which raises only what befell that one.
    """
    # Synthesis in Python gains nothing from threads.
    write, threads = (write_synthetic, 1) if SYNTHETIC else (commands.export, len(names))
    with ThreadPoolExecutor(1) as compiling, ThreadPoolExecutor(threads) as writing:
        if ON_GPU:  # If this fails, the first proof says why.
            compiling.submit(commands.warm, ["scheduler"] if SYNTHETIC else names)
        return {name: writing.submit(write, name, folder / name) for name in names}
