"""Compile every instantiation of every kernel with NVRTC, which needs no GPU.

Usage: python -m tools.compile_kernels [ARCH ...]

Real targets matter: for a virtual one NVRTC accepts invalid PTX and too much shared memory.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from boojum_gpu._kernels import shipped_modules
from cudart_py import CompileError, Module

ARCHS = ("sm_80", "sm_89", "sm_90", "sm_120")


def _complaint(job: tuple[Module, str]) -> str:
    """Empty if all is well. A warning counts as a failure."""
    module, arch = job
    try:
        log = module.compile(arch).log
    except CompileError as error:
        log = error.log
    return log and f"for {arch}:\n{log}"


def main() -> int:
    archs = sys.argv[1:] or ARCHS
    jobs = [(module, arch) for arch in archs for module in shipped_modules()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # NVRTC releases the GIL
        complaints = [complaint for complaint in pool.map(_complaint, jobs) if complaint]
    for complaint in complaints:
        print(complaint)
    print(f"compiled {len(jobs) - len(complaints)} of {len(jobs)} kernels for {', '.join(archs)}")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
