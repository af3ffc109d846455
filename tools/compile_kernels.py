"""Compile the shipped kernels with NVRTC, which needs no GPU. A warning is a failure.

Usage: python -m tools.compile_kernels [--all | --oldest FOLDER] [ARCH ...]

With --all, every instantiation is compiled for every target, which takes about 20 CPU minutes.
Without it, every instantiation passes NVRTC's front end, and a covering set is compiled to machine
code. Only that step finds invalid PTX and too much shared memory.

With --oldest, both ends of each kernel's list pass the front end of the NVRTC in that folder. Older
versions refuse some C++ that the newest takes, such as a lambda with an `auto` parameter.
"""

import argparse
import ctypes
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from boojum_gpu._device.kernels import Kernel, shipped_kernels, shipped_modules
from boojum_gpu.fields import FIELDS, Field, Goldilocks
from cudart_py import CompileError, Module
from cudart_py._compile.nvrtc import nvrtc_library

# The kernels are tuned for the first target, and the second takes other paths through them.
ARCHS = ("sm_90", "sm_75", "sm_80", "sm_89", "sm_120")


class Job(NamedTuple):
    """One run of NVRTC, where ``action`` is ``Module.check`` or ``Module.compile``."""

    action: Callable[[Module, str], Module]
    module: Module
    arch: str


def _modules_at(kernel: Kernel, index: int, field: Field) -> list[Module]:
    """Return one instantiation, with the longest generated source, in the form of each card."""
    return kernel.modules(
        kernel.instantiations[field][index], max(kernel.sources(), key=len), field
    )


def all_jobs(archs: Sequence[str]) -> Iterator[Job]:
    """Yield a compile of every instantiation for every target."""
    for arch in archs:
        yield from (Job(Module.compile, m, arch) for m in shipped_modules(shipped_kernels()))


def covering_jobs(archs: Sequence[str]) -> Iterator[Job]:
    """Yield a check of every instantiation, and compiles that reach every kernel and target.

    A kernel's list runs from small sizes and types to large ones. The first target gets both ends
    of each list, the second gets the large end, and the others share the files between them. The
    31-bit fields have the same code, so they take turns.
    """
    kernels, small = shipped_kernels(), [field for field in FIELDS if field is not Goldilocks]
    first, *others = archs
    for_small = [shipped_modules(kernels, [f])[i :: len(small)] for i, f in enumerate(small)]
    checked = itertools.chain(shipped_modules(kernels, [Goldilocks]), *for_small)
    yield from (Job(Module.check, module, first) for module in checked)
    lists = [
        (kernel, field)
        for kernel, turn in zip(kernels, itertools.cycle(small))
        for field in kernel.instantiations
        if field in (Goldilocks, turn) or len(kernel.instantiations) == 1
    ]
    last_of_each_file = {
        (kernel.path, f is Goldilocks): (kernel, f) for kernel, f in lists
    }.values()
    wanted = [(k, field, 0, first) for k, field in lists if len(k.instantiations[field]) > 1]
    wanted += [(kernel, field, -1, arch) for kernel, field in lists for arch in archs[:2]]
    wanted += [(*pair, -1, a) for pair, a in zip(last_of_each_file, itertools.cycle(others[1:]))]
    for kernel, field, index, arch in wanted:
        yield from (Job(Module.compile, m, arch) for m in _modules_at(kernel, index, field))


def front_end_jobs(arch: str) -> Iterator[Job]:
    """Yield a check of each kernel's first and last instantiation, in each field."""
    for kernel in shipped_kernels():
        for field, instantiations in kernel.instantiations.items():
            for index in {0, len(instantiations) - 1}:
                yield from (Job(Module.check, m, arch) for m in _modules_at(kernel, index, field))


def _load_nvrtc(folder: Path) -> None:
    """cuda-pathfinder takes whichever NVRTC is loaded, and that finds its built-ins so too."""
    for pattern in "libnvrtc-builtins.so.*", "libnvrtc.so.*":
        (path,) = folder.rglob(pattern)
        ctypes.CDLL(str(path))
    if not Path(nvrtc_library().path).samefile(path):
        sys.exit(f"{nvrtc_library().path} was loaded in place of {path}")


def _complaint(job: Job) -> str:
    """Run the job, and return NVRTC's errors and warnings, if it has any."""
    try:
        log = job.action(job.module, job.arch).log
    except CompileError as error:
        log = error.log
    return log and f"for {job.arch}:\n{log}"


def main() -> int:
    parser = argparse.ArgumentParser(description="Compile the kernels. A warning is a failure.")
    parser.add_argument("archs", nargs="*", default=ARCHS, metavar="ARCH")
    parser.add_argument("--all", action="store_true", help="every instantiation for every target")
    parser.add_argument("--oldest", type=Path, metavar="FOLDER", help="which has that NVRTC")
    args = parser.parse_args()
    if args.oldest:
        _load_nvrtc(args.oldest)
        jobs = list(front_end_jobs(args.archs[0]))
    else:
        jobs = list(all_jobs(args.archs) if args.all else covering_jobs(args.archs))
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # NVRTC releases the GIL
        complaints = [complaint for complaint in pool.map(_complaint, jobs) if complaint]
    for complaint in complaints:
        print(complaint)
    compiles = sum(job.action is Module.compile for job in jobs)
    print(
        f"{compiles} compiles for {', '.join(args.archs)} and {len(jobs) - compiles} checks of the"
        f" front end gave {len(complaints)} complaints"
    )
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
