"""Runs the commands that an operator would: the exporter on Era's recorded files, and ours."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

from boojum_gpu.prover import parse_size
from cudart_py import DeviceAllocation, memory_get_info, u8

BOOJUM_GPU = sys.executable, "-m", "boojum_gpu"
WHOLE_CARD = "all"
# The circuits that have a `.circuit` file. Each has its key, and may have a recorded proof.
FROM_FILES = {
    "base-1": ("keys/base/vk_1.json", None),
    "base-5": ("keys/base/vk_5.json", None),
    "base-13": ("keys/base/vk_13.json", "circuits/base_13.cpu.proof"),
    "leaf-14": ("circuits/leaf_14.vk.json", "circuits/leaf_14.cpu.proof"),
}
_RECORDED = {
    **FROM_FILES,
    "scheduler": ("chain/scheduler_vk.json", "chain/scheduler_proof.json"),
    **{
        f"compression-{n}": (f"chain/compression_vk_{n}.json", f"chain/compression_proof_{n}.json")
        for n in range(1, 5)
    },
}


def run(*command, **options):
    """Return what the command prints, or raise with the end of that."""
    words = [*map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, **options)
    if done.returncode:
        status = f"{' '.join(words)} ended with status {done.returncode}"
        raise RuntimeError(f"{status}:\n{done.stdout[-3000:]}\n{done.stderr}")
    return done.stdout


def exporter(*arguments):
    run(os.environ["BOOJUM_EXPORT"], *arguments)


def _data(path):
    return Path(os.environ["BOOJUM_TEST_DATA"], "era", path)


def recorded(name):
    """Return the files of Era's key and proof of that circuit, with None for one that we lack."""
    return [path and _data(path) for path in _RECORDED.get(name, (None, None))]


def export(name, folder, previous=None):
    """Write setup.npz and witness.bin.

    A compression step takes the key and the proof of the ``previous`` one, by default Era's.
    """
    if name in FROM_FILES:
        arguments = "circuit", _data(f"circuits/{name.replace('-', '_')}.circuit")
    else:
        step = int(name.partition("-")[2])
        key, proof = previous or recorded(f"compression-{step - 1}" if step > 1 else "scheduler")
        arguments = "compress", name, proof, key
    exporter(*arguments, "--out", folder)


def witness_links(folder, count):
    """Give the folder's witness that many names, so that one command proves it as often."""
    links = [folder / f"{folder.name}.{number}.bin" for number in range(count)]
    for link in links:
        if not link.is_symlink():
            link.symlink_to("witness.bin")
    return links


def warm(names):
    run(*BOOJUM_GPU, "warm", *(f"era/{name}" for name in names))


def leaving(card):
    """Hold all of the device's free memory but that much, to make it small for other processes."""
    if card == WHOLE_CARD:
        return nullcontext()
    return DeviceAllocation.alloc(u8, memory_get_info()[0] - parse_size(card))
