"""Typed kernels, and the launch path."""

from __future__ import annotations

import struct
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from cudart_py._backend.interface import Access, Geometry, RawAttribute
from cudart_py._core.attributes import to_raw
from cudart_py._core.context import Context, current_context
from cudart_py._core.deferred import open_captures
from cudart_py._core.owners import Memory
from cudart_py._core.recorder import open_recorders
from cudart_py._errors import CudaError, CudaErrorCode, cuda_error
from cudart_py._mixins import NoConstructor, NotCopyable
from cudart_py._thread import this_thread
from cudart_py.checks import U32_MAX, instance, integer, type_name
from cudart_py.device import get_device_properties
from cudart_py.execution._config import CudaLaunchConfig
from cudart_py.execution._params import (
    ArgumentBlock,
    Packer,
    ParamType,
    Touched,
    argument_layout,
    as_param_type,
    convert,
    is_plain_number,
    param_size,
    usual_packer,
)
from cudart_py.stream import CudaStream, StreamLike, _require_context, _resolve

_opt_in_lock = threading.Lock()


@dataclass(slots=True)
class Loaded:
    """Holds a kernel's handle and limits in one context."""

    function: Any
    static_shared: int
    dynamic_shared_limit: int  # what it may be launched with at present


class KernelFunction(NoConstructor, NotCopyable):
    """A kernel with typed parameters, from ``Module.kernel``. It is compiled on first use."""

    name: str
    param_types: tuple[ParamType, ...]
    _find_function: Callable[[Context, str], Any]  # compiles and loads, and gives the handle
    _loaded: dict[Context, Loaded]
    _pack_usual: Packer
    _layout: struct.Struct
    _converted: list[int]  # the parameters that the layout cannot pack as they come
    # The driver reads a block without the GIL, so each launch in flight needs its own.
    _spare_blocks: list[ArgumentBlock]
    _COMES_FROM = "Module.kernel()"

    @classmethod
    def _declared(
        cls, name: str, types: Sequence[Any], find_function: Callable[[Context, str], Any]
    ) -> Self:
        kernel, params = object.__new__(cls), [*map(as_param_type, types)]
        kernel.name, kernel.param_types, kernel._find_function = name, tuple(params), find_function
        kernel._pack_usual, kernel._layout = usual_packer(params), argument_layout(params)
        kernel._converted = [i for i, param in enumerate(params) if not is_plain_number(param)]
        kernel._loaded, kernel._spare_blocks = {}, []
        return kernel

    def as_ptr(self) -> int:
        """Return the ``CUfunction`` in the current context. This compiles the kernel if needed."""
        return int(self._load(current_context()).function)

    def launch(self, config: CudaLaunchConfig, args: Sequence[Any] = ()) -> None:
        """Queue the kernel on the current device, with one argument for each parameter.

        Values are captured by the call. A fault inside the kernel shows at a later wait.
        """
        if type(config) is not CudaLaunchConfig:
            instance("config", config, CudaLaunchConfig)
        attributes = [*map(to_raw, config.attributes)] if config.attributes else ()
        self._launch(config._geometry, config.dynamic_smem_bytes, config.stream, attributes, args)

    def launch_1d(self, blocks: int, threads: int, stream: StreamLike, *args: Any) -> None:
        """Launch a one-dimensional grid with no config, for sizes that change from call to call."""
        if type(blocks) is not int or type(threads) is not int or (blocks | threads) >> 32:
            blocks = integer("blocks", blocks, 0, U32_MAX)
            threads = integer("threads", threads, 0, U32_MAX)
        self._launch((blocks, 1, 1, threads, 1, 1), 0, stream, (), args)

    def _launch(
        self,
        geometry: Geometry,
        shared: int,
        stream: Any,
        attributes: Sequence[RawAttribute],
        args: Sequence[Any],
    ) -> None:
        # Each call from here costs 2% of a launch, so only unusual cases make many.
        context = current_context()
        if stream is None and not open_captures:
            state = context.default_stream
        else:
            state = stream._state if type(stream) is CudaStream else None
        if state is None or state.context is not context:
            state = _require_context(_resolve(stream, context), context, "the current one")
        if type(args) is not tuple or len(args) != len(self.param_types):
            self._check_count(args)

        try:
            block = self._spare_blocks.pop()
        except IndexError:
            block = ArgumentBlock(self.param_types)
        try:
            memories = self._pack_usual(args, context, block.buffer)
            if memories is None:
                memories = self._pack_any(args, context, block)
        except (struct.error, OverflowError, TypeError):
            self._accesses(args, context)  # says which argument is wrong, and why
            raise

        loaded = self._loaded.get(context) or self._load(context)
        if shared > loaded.dynamic_shared_limit:
            self._allow_shared_memory(context, shared)
        if open_recorders and this_thread.recorder:
            this_thread.recorder.launching(self, state, (geometry, shared, attributes), args)
        backend = context.backend
        accesses = self._accesses(args, context) if backend.wants_accesses else ()
        try:
            backend.launch(
                loaded.function, geometry, shared, state.native, block.address, attributes, accesses
            )
        except CudaError as error:
            raise self._explain(error, geometry, context) from None
        self._spare_blocks.append(block)
        state.note(memories)

    def _pack_any(
        self, args: Sequence[Any], context: Context, block: ArgumentBlock
    ) -> tuple[Memory, ...]:
        values = [*args]
        touched: Touched = []
        for index in self._converted:
            values[index] = self._convert(index, values[index], context, touched)
        self._layout.pack_into(block.buffer, 0, *values)
        return tuple([used._memory for used, _ in touched])

    def _check_count(self, args: Sequence[Any]) -> None:
        if not isinstance(args, tuple | list):
            raise TypeError(f"args must be a tuple or a list, not {type_name(args)}")
        if len(args) != len(self.param_types):
            raise TypeError(
                f"kernel {self.name} takes {len(self.param_types)} arguments"
                f" {self.param_types}, but got {len(args)}"
            )

    def _convert(self, index: int, arg: Any, context: Context, touched: Touched) -> int | bytes:
        try:
            return convert(self.param_types[index], arg, context, touched)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"argument {index} of kernel {self.name}: {error}") from None

    def _accesses(self, args: Sequence[Any], context: Context) -> list[Access]:
        touched: Touched = []
        for index, arg in enumerate(args):
            self._convert(index, arg, context, touched)
        accesses = (used._access(writes) for used, writes in touched)
        return [access for access in accesses if access.width and access.runs]

    def _explain(self, error: CudaError, geometry: Geometry, context: Context) -> CudaError:
        """Name the cause of a failed launch. For a bad grid the driver says only INVALID_VALUE."""
        if context.fault:
            return error
        device = get_device_properties(context.device)
        grid, block = geometry[:3], geometry[3:]
        limits = (*device.maxGridSize, *device.maxThreadsDim)
        if not all(geometry):
            cause = "no extent may be 0, the least is 1: skip the launch if there is no work"
        elif any(extent > limit for extent, limit in zip(geometry, limits, strict=True)):
            cause = f"the largest grid is {limits[:3]}, and the largest block {limits[3:]}"
        elif block[0] * block[1] * block[2] > device.maxThreadsPerBlock:
            cause = f"a block can have at most {device.maxThreadsPerBlock} threads"
        else:
            return cuda_error(error.code, f"kernel {self.name}: {error.args[1]}")
        message = f"kernel {self.name} has the grid {grid} and the block {block}, but {cause}"
        return cuda_error(CudaErrorCode.ErrorInvalidConfiguration, message)

    def _load(self, context: Context) -> Loaded:
        if loaded := self._loaded.get(context):
            return loaded
        function = self._find_function(context, self.name)
        if context.is_dry:
            return Loaded(function, 0, 0)
        actual = context.backend.function_param_sizes(function)
        declared = [param_size(param) for param in self.param_types]
        if actual != declared:
            raise TypeError(
                f"kernel {self.name} has parameters of {actual} bytes, but was declared with"
                f" {self.param_types}, of {declared} bytes"
            )
        # Declarations of one kernel share its limit, which must never be lowered.
        loaded = Loaded(function, *context.backend.function_shared_memory(function))
        in_context: dict[int, Loaded] = context.state.setdefault(Loaded, {})
        loaded = in_context.setdefault(int(function), loaded)
        alive = {c: known for c, known in self._loaded.items() if not c.loss}
        self._loaded = {**alive, context: loaded}
        return loaded

    def _max_shared_memory(self, context: Context) -> int:
        opt_in = get_device_properties(context.device).sharedMemPerBlockOptin
        return opt_in - self._load(context).static_shared

    def _allow_shared_memory(self, context: Context, dynamic_bytes: int) -> None:
        """Raise the kernel's limit, without which CUDA gives a block at most 48 KiB."""
        loaded, limit = self._load(context), self._max_shared_memory(context)
        if dynamic_bytes > limit:
            raise cuda_error(
                CudaErrorCode.ErrorInvalidValue,
                f"kernel {self.name} asks for {dynamic_bytes} bytes of dynamic shared memory."
                f" Beside its {loaded.static_shared} static bytes it can have {limit}",
            )
        with _opt_in_lock:
            if dynamic_bytes > loaded.dynamic_shared_limit:
                context.backend.function_allow_shared_memory(loaded.function, dynamic_bytes)
                loaded.dynamic_shared_limit = dynamic_bytes

    def __repr__(self) -> str:
        return f"<KernelFunction {self.name}{self.param_types}>"
