"""Compile every instantiation of every kernel with NVRTC, which needs no GPU.

Usage: python -m tools.compile_kernels [ARCH ...]

Real targets matter: for a virtual one NVRTC accepts invalid PTX and too much shared memory.
"""

import importlib
import os
import pkgutil
import sys
from concurrent.futures import ThreadPoolExecutor

import boojum_gpu
from boojum_gpu._kernels import ALL_KERNELS, Kernel, TemplateArguments
from cudart_py import CompileError

ARCHS = ("sm_80", "sm_89", "sm_90", "sm_120")


def _complaint(job: tuple[Kernel, TemplateArguments, str, str]) -> str:
    """Empty if all is well. A warning counts as a failure."""
    kernel, arguments, source, arch = job
    module, function = kernel.declare(arguments, source)
    try:
        log = module.compile(arch).log
    except CompileError as error:
        log = error.log
    return log and f"{kernel.path}: {function.name} for {arch}:\n{log}"


def main() -> int:
    for module in pkgutil.walk_packages(boojum_gpu.__path__, "boojum_gpu."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    archs = sys.argv[1:] or ARCHS
    jobs = [
        (k, args, source, arch)
        for k in ALL_KERNELS
        for args in k.instantiations
        for source in k.sources()
        for arch in archs
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # NVRTC releases the GIL
        complaints = [complaint for complaint in pool.map(_complaint, jobs) if complaint]
    for complaint in complaints:
        print(complaint)
    print(f"compiled {len(jobs) - len(complaints)} of {len(jobs)} kernels for {', '.join(archs)}")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
