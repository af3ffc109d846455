"""Preparing and checking a machine: compiling the shipped kernels, and a self-test."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from boojum_gpu._device.kernels import Kernel, shipped_kernels, shipped_modules
from boojum_gpu._device.tuning import FP64_LIMBS
from boojum_gpu.era import CIRCUITS, circuit_type
from boojum_gpu.fields import BF, FIELDS, Field, P, checked_field
from boojum_gpu.prover import plans
from cudart_py import Module, device_synchronize, get_device, upload_scratch
from cudart_py.checks import instance
from cudart_py.installation import kernel_cache_dir, requiring_cache_writes

__all__ = ["run_self_test", "uses_fp64_limbs", "warm"]

_CHECK_PRODUCTS = Kernel("device/self_test.cu", "check_products")


def warm(
    arch: str | None = None,
    *,
    only: Sequence[str] = (),
    fields: Sequence[Field] = FIELDS,
    on_progress: Callable[[int, int], object] | None = None,
) -> int:
    """Compile the shipped kernels and those of Era's circuits into the cache, and count them.

    They are compiled for the current device, or for an ``arch`` such as ``"sm_90"``, which needs
    no GPU. ``only`` chooses folders or files of ``kernels_cu``, such as ``["ntt", "scan"]``,
    and "era" or "era/base-1" what is generated for those circuits, under any plan for memory.
    The shipped kernels are compiled for each of ``fields``.
    ``on_progress(done, total)`` is called after each kernel, and the total grows as circuits'
    kernels are found. A kernel that cannot be stored raises ``OSError``.
    """
    if kernel_cache_dir() is None:
        raise ValueError("the kernel cache is off, because CUDART_PY_CACHE_DIR is empty")
    (kernels, circuits), fields = _chosen(only), [*map(checked_field, fields)]
    if arch is None:
        get_device()  # a warning or an error of the start-up comes once, from this thread
    pool = ThreadPoolExecutor(os.cpu_count())  # the compilers release the GIL
    jobs: dict[Module, Future[Module]] = {}
    done = 0

    def collect(waits: bool) -> None:
        nonlocal done
        for job in [*jobs.values()][done:]:
            if not (waits or job.done()):
                break
            job.result()
            done += 1
            if on_progress:
                on_progress(done, len(jobs))

    with requiring_cache_writes():
        try:
            for modules in _modules_of(kernels, circuits, fields):
                jobs |= {m: pool.submit(m.compile, arch) for m in modules if m not in jobs}
                collect(waits=False)
            collect(waits=True)
        finally:
            pool.shutdown(cancel_futures=True)
    return len(jobs)


def _chosen(paths: Sequence[str]) -> tuple[list[Kernel], list[str]]:
    """Return the kernels and the names of Era's circuits under ``paths``, or all of both."""
    if isinstance(paths, str):
        raise TypeError(f"only must be a sequence, such as [{paths!r}]")
    kernels = shipped_kernels()
    chosen, circuits = (set(), []) if paths else (set(kernels), [*CIRCUITS])
    for path in paths:
        prefix = instance("an item of only", path, str).rstrip("/") + "/"
        if prefix.startswith("era/"):
            name = prefix.removeprefix("era/").rstrip("/")
            circuits += [circuit_type(name).name] if name else CIRCUITS
            continue
        found = {kernel for kernel in kernels if f"{kernel.path}/".startswith(prefix)}
        if not found:
            folders = ", ".join(sorted({"era", *(k.path.partition("/")[0] for k in kernels)}))
            raise ValueError(f"no shipped kernel lies in {path!r}; the folders are {folders}")
        chosen |= found
    return [kernel for kernel in kernels if kernel in chosen], circuits


def _modules_of(
    kernels: Sequence[Kernel], circuits: Sequence[str], fields: Sequence[Field]
) -> Iterator[list[Module]]:
    """Yield a module for each instantiation, and then what each circuit's dry runs launch."""
    yield shipped_modules(kernels, fields)
    for kind in map(circuit_type, circuits if BF in fields else ()):
        offered = plans(kind.blank_key(), kind.config)
        yield [*dict.fromkeys(module for plan in offered for module in plan.modules)]


def run_self_test() -> None:
    """Allocate, upload, compile and launch on the current device, as every operation does.

    The kernel checks some field products. Any failure raises ``CudaError`` or ``CompileError``.
    """
    factors = [(pow(7, 100 + i, P), pow(11, 200 + i, P)) for i in range(32)]
    words = upload_scratch(BF, [word for a, b in factors for word in (a, b, a * b % P)])
    _CHECK_PRODUCTS().launch_1d(1, len(factors), None, words)
    device_synchronize()


def uses_fp64_limbs() -> bool:
    """Tell whether the Poseidon hashes run their linear layers in FP64 on the current device."""
    return FP64_LIMBS.holds()
