"""NVRTC, NVIDIA's run-time compiler. It needs no GPU, no driver and no CUDA toolkit."""

import ctypes
import os
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from cudart_py._compile.cache import file_stamp
from cudart_py._compile.image import Compiler, Image, Source
from cudart_py._compile.includes import reachable_headers
from cudart_py._errors import CompileError, CudaErrorCode, cuda_error

_ARCH_OPTIONS = ("-arch", "--gpu-architecture")
_STANDARD_OPTIONS = ("-std", "--std")
# NVRTC looks for headers beside the program, so that must not be in the working directory.
# --no-source-include would also keep a header from finding the ones beside it.
_PROGRAM_PATH = b"/nonexistent/source.cu"
_OLDEST_SUPPORTED = 12, 8
_BUILT_IN_CACHE_SINCE = 12, 9  # the first NVRTC that has a cache, and the option against it
_WHEEL_12, _LIBRARY_12 = "nvidia-cuda-nvrtc-cu12", "libnvrtc.so.12"
_USE_NVRTC_12 = "install the extra cu12 and run `pip uninstall nvidia-cuda-nvrtc`"

# Tells the CUDA version of the installed driver, or None. The back ends' package replaces it.
find_driver_version: Callable[[], tuple[int, int] | None] = lambda: None  # noqa: E731


@dataclass(frozen=True)
class NvrtcLibrary:
    """The loaded NVRTC, with the compute capabilities that it can compile for."""

    api: Any
    path: str
    version: tuple[int, int]
    archs: tuple[int, ...]


def _preload_nvrtc_12() -> None:
    """Load NVRTC 12 now, because cuda-pathfinder prefers 13 unless one is loaded already."""
    from importlib import metadata  # at the top, it would slow every import by a quarter

    path = _LIBRARY_12  # a toolkit's, unless there is a wheel
    with suppress(metadata.PackageNotFoundError):
        files = metadata.files(_WHEEL_12) or ()
        path = next((str(file.locate()) for file in files if file.name == _LIBRARY_12), path)
    with suppress(OSError):
        ctypes.CDLL(path)


@cache
def nvrtc_library() -> NvrtcLibrary:
    """Load NVRTC. If two are installed, take one whose code the driver can run."""
    try:
        from cuda.bindings import nvrtc
        from cuda.pathfinder import load_nvidia_dynamic_lib

        if (driver := find_driver_version()) and driver[0] == 12:
            _preload_nvrtc_12()
        path = load_nvidia_dynamic_lib("nvrtc").abs_path
        _, major, minor = nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise CompileError(
            "NVRTC is not installed. In boojum-gpu's checkout run `pip install '.[cu13]'`, or"
            f" '.[cu12]' for a driver older than 580. ({str(error).splitlines()[0]})",
            "CUDA code",
        ) from None
    return NvrtcLibrary(nvrtc, path, (major, minor), tuple(nvrtc.nvrtcGetSupportedArchs()[1]))


@cache
def has_nvrtc() -> bool:
    """Tell whether a supported NVRTC is installed, which this loads."""
    try:
        return nvrtc_library().version >= _OLDEST_SUPPORTED
    except CompileError:
        return False


def nvrtc_for_device(
    capability: int, driver_version: tuple[int, int], macros: tuple[str, ...] = ()
) -> "Nvrtc":
    """Choose the target for a device of, say, ``capability`` 90.

    Machine code runs on any driver of NVRTC's major version. PTX needs a driver at least as new
    as NVRTC, so it is only for devices that NVRTC does not know.
    """
    library = nvrtc_library()
    versions = "the device is sm_{}, NVRTC is {}.{} and the driver is for CUDA {}.{}".format(
        capability, *library.version, *driver_version
    )
    if driver_version[0] < library.version[0]:
        message = f"{versions}: update the driver, or install the extra cu{driver_version[0]}"
        raise cuda_error(CudaErrorCode.ErrorInsufficientDriver, message)
    if capability in library.archs:
        return Nvrtc(f"sm_{capability}", macros)
    if older := [arch for arch in library.archs if arch < capability]:
        if driver_version < library.version:
            message = f"{versions}. This NVRTC has only PTX for the device: update the driver"
            raise cuda_error(CudaErrorCode.ErrorUnsupportedPtxVersion, message)
        return Nvrtc(f"compute_{max(older)}", macros)
    message = f"{versions}. This NVRTC needs sm_{min(library.archs)} or later: {_USE_NVRTC_12}"
    raise cuda_error(CudaErrorCode.ErrorNoKernelImageForDevice, message)


@dataclass(frozen=True)
class Nvrtc(Compiler):
    """NVRTC for one target, such as ``sm_90``."""

    arch: str
    macros: tuple[str, ...] = ()  # defined in every source

    @property
    def identity(self) -> str:
        library = nvrtc_library()
        build = f"NVRTC {library.version} {file_stamp(library.path)}"
        return " ".join([build, self.arch, *self.macros])

    def __str__(self) -> str:
        return f"NVRTC for {self.arch}"

    def _options(self, source: Source) -> list[str]:
        # NVRTC's own cache would start the driver, which a forked child cannot use.
        options = ["--no-cache"] if nvrtc_library().version >= _BUILT_IN_CACHE_SINCE else []
        if not any(option.startswith(_ARCH_OPTIONS) for option in source.options):
            options.append(f"--gpu-architecture={self.arch}")
        if not any(option.startswith(_STANDARD_OPTIONS) for option in source.options):
            options.append("--std=c++17")
        options += [f"--include-path={folder}" for folder in source.include_dirs]
        options += [f"--define-macro={define}" for define in (*self.macros, *source.defines)]
        return [*options, *source.options]

    def check(self, source: Source, kernels: Sequence[str], symbols: Sequence[str] = ()) -> str:
        """Run only the front end, and return its warnings or raise ``CompileError``."""
        return self._run(source, kernels, symbols, front_end_only=True).log

    def compile(self, source: Source, kernels: Sequence[str], symbols: Sequence[str]) -> Image:
        return self._run(source, kernels, symbols, front_end_only=False)

    def _run(
        self, source: Source, kernels: Sequence[str], symbols: Sequence[str], front_end_only: bool
    ) -> Image:
        api, options = nvrtc_library().api, self._options(source)
        if front_end_only:
            options.append("--fdevice-syntax-only")
        # NVRTC rejects the byte order mark that Windows editors write, so it gets such headers
        # from us. Their own includes then need their folder on the path.
        first_found = {h.spelling: h for h in reversed(reachable_headers(source)[0])}
        marked = [h for h in first_found.values() if h.contents.startswith(BOM_UTF8)]
        options += [f"--include-path={header.path.parent}" for header in marked]

        def call(function: Any, *args: Any) -> Any:
            status, *results = function(*args)
            if status:
                raise CompileError(f"{function.__name__}: {status.name}", source.name, options)
            return results[0] if results else None

        def read(get_size: Any, get_bytes: Any) -> bytes:
            buffer = bytes(call(get_size, program))
            if buffer:
                call(get_bytes, program, buffer)
            return buffer

        def lowered(expression: str) -> str:
            return str(call(api.nvrtcGetLoweredName, program, expression.encode()).decode())

        program = call(
            api.nvrtcCreateProgram,
            source.labelled_text.encode(),
            _PROGRAM_PATH,
            len(marked),
            [h.contents.removeprefix(BOM_UTF8) for h in marked],
            [os.fsencode(h.spelling) for h in marked],
        )
        try:
            for expression in [*kernels, *(f"&{symbol}" for symbol in symbols)]:
                call(api.nvrtcAddNameExpression, program, expression.encode())
            encoded = [os.fsencode(option) for option in options]
            (failure,) = api.nvrtcCompileProgram(program, len(encoded), encoded)
            log = read(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog)
            text = log.rstrip(b"\0").decode(errors="replace")
            if failure:
                raise CompileError(text or failure.name, source.name, options)
            if front_end_only:
                return Image(b"", {}, {}, text)
            # A virtual architecture gives no machine code, only PTX.
            code = read(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
            return Image(
                code=code or read(api.nvrtcGetPTXSize, api.nvrtcGetPTX),
                kernels={name: lowered(name) for name in kernels},
                symbols={name: lowered(f"&{name}") for name in symbols},
                log=text,
            )
        finally:
            api.nvrtcDestroyProgram(program)
