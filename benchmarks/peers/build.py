"""Builds a library for each peer from its crate, with nvcc 13. `make peers` runs it.

Usage: python -m benchmarks.peers.build [PEER ...]

The crates' own builds compile whole provers. This compiles only the files that the rows need, with
the options of those builds.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.peers.libraries import FOLDER, RUNTIME, path_of

TOOLKIT = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"))
ARCHITECTURE = f"sm_{os.environ['CUDAARCHS']}" if "CUDAARCHS" in os.environ else "native"
OPTIONS = (
    *(f"-arch={ARCHITECTURE}", "-O3", "--disable-warnings", "--brief-diagnostics=true"),
    *("--shared", "--cudart=shared", f"-L{TOOLKIT / 'lib64'}", "-Xcompiler=-fPIC"),
    # SP1 has a copy of sppark. Unique symbols would make the two share tables across fields.
    "-Xcompiler=-fno-gnu-unique",
    # With its own C++ runtime, a library also runs on a machine with an older one.
    *("-Xcompiler=-static-libstdc++", "-Xlinker=--exclude-libs=ALL,--strip-all,--no-undefined"),
)


def crate(name, version):
    """Return the folder that cargo unpacks the crate into. Its dependencies are not fetched."""
    command = ["cargo", "info", "--quiet", f"{name}@{version}"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    return next(home.glob(f"registry/src/*/{name}-{version}"))


def openvm():
    cuda = crate("openvm-cuda-backend", "2.0.1") / "cuda"
    includes = cuda, cuda / "supra", crate("openvm-cuda-common", "2.0.1")
    files = "supra/ntt", "supra/ntt_bitrev", "supra/ntt_params", "src/matrix", "src/merkle_tree"
    return [
        *("--std=c++17", "--expt-relaxed-constexpr", "-rdc=true"),
        *(f"-I{folder / 'include'}" for folder in includes),
        *(cuda / f"{file}.cu" for file in files),
    ]


def sp1():
    root = crate("sp1-gpu-sys", "6.10.0")
    files = "ntt/sppark", "merkle_tree/merkle_tree", "runtime/exception"
    return [
        *("--std=c++20", "--expt-relaxed-constexpr", "-rdc=true", "--default-stream=per-thread"),
        *("-DSPPARK", "-DFEATURE_KOALA_BEAR", f"-I{root / 'include'}", f"-I{root / 'sppark'}"),
        *(root / "lib" / f"{file}.cu" for file in files),
    ]


def sppark():
    root = crate("sppark", "0.1.16") / "sppark"
    return [
        *("-DFEATURE_BABY_BEAR", "-DBABY_BEAR_CANONICAL", f"-I{root}"),
        *(Path(__file__).with_name("sppark.cu"), root / "util" / "all_gpus.cpp"),
    ]


ARGUMENTS = {"OpenVM": openvm, "SP1": sp1, "sppark": sppark}


def main(peers):
    if set(peers) - set(ARGUMENTS):
        sys.exit(f"The peers are {', '.join(ARGUMENTS)}")
    FOLDER.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(TOOLKIT / "lib64" / RUNTIME.name, RUNTIME)
    failed = []
    for peer in peers or ARGUMENTS:
        print(f"Building {path_of(peer)}", flush=True)
        command = [TOOLKIT / "bin" / "nvcc", *OPTIONS, *ARGUMENTS[peer](), "-o", path_of(peer)]
        if subprocess.run(command).returncode:
            failed.append(peer)
    if failed:
        sys.exit(f"These peers did not build: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
