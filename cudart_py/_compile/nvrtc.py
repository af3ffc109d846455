"""NVRTC, NVIDIA's run-time compiler. It needs no GPU, no driver and no CUDA toolkit."""

import os
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from cudart_py._compile.cache import file_stamp
from cudart_py._compile.image import Image, Source
from cudart_py._compile.includes import reachable_headers
from cudart_py._errors import CompileError, CudaErrorCode, cuda_error

_ARCH_OPTIONS = ("-arch", "--gpu-architecture")
_STANDARD_OPTIONS = ("-std", "--std")
# NVRTC looks for headers beside the program, so that must not be in the working directory.
# --no-source-include would also keep a header from finding the ones beside it.
_PROGRAM_PATH = b"/nonexistent/source.cu"


@dataclass(frozen=True)
class NvrtcLibrary:
    api: Any
    path: str
    version: tuple[int, int]
    archs: tuple[int, ...]


@cache
def nvrtc_library() -> NvrtcLibrary:
    try:
        from cuda.bindings import nvrtc
        from cuda.pathfinder import load_nvidia_dynamic_lib

        _, major, minor = nvrtc.nvrtcVersion()
        path = load_nvidia_dynamic_lib("nvrtc").abs_path
    except (ImportError, RuntimeError) as error:
        raise CompileError(
            "NVRTC is not installed. In boojum-gpu's checkout run `pip install '.[cu13]'`, or"
            f" '.[cu12]' for a driver older than 580. ({str(error).splitlines()[0]})",
            "CUDA code",
        ) from None
    return NvrtcLibrary(nvrtc, path, (major, minor), tuple(nvrtc.nvrtcGetSupportedArchs()[1]))


def nvrtc_for_device(capability: int, driver_version: tuple[int, int]) -> "Nvrtc":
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
        return Nvrtc(f"sm_{capability}")
    if older := [arch for arch in library.archs if arch < capability]:
        return Nvrtc(f"compute_{max(older)}")
    message = f"{versions}. This NVRTC needs sm_{min(library.archs)} or later: try the extra cu12"
    raise cuda_error(CudaErrorCode.ErrorNoKernelImageForDevice, message)


@dataclass(frozen=True)
class Nvrtc:
    arch: str

    @property
    def identity(self) -> str:
        library = nvrtc_library()
        return f"NVRTC {library.version} {file_stamp(library.path)} {self.arch}"

    def _options(self, source: Source) -> list[str]:
        # NVRTC's own cache would start the driver, which a forked child cannot use.
        options = ["--no-cache"]
        if not any(option.startswith(_ARCH_OPTIONS) for option in source.options):
            options.append(f"--gpu-architecture={self.arch}")
        if not any(option.startswith(_STANDARD_OPTIONS) for option in source.options):
            options.append("--std=c++17")
        options += [f"--include-path={folder}" for folder in source.include_dirs]
        options += [f"--define-macro={define}" for define in source.defines]
        return [*options, *source.options]

    def compile(self, source: Source, kernels: Sequence[str], symbols: Sequence[str]) -> Image:
        api, options = nvrtc_library().api, self._options(source)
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
