"""Declares the project's kernels, and gives operations the device state that they share."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from cudart_py import (
    DevicePoolAllocation,
    KernelFunction,
    Module,
    StreamLike,
    get_scratch_mem_pool,
    u8,
)
from cudart_py._core.context import current_context
from kernels_cu import ROOT

_T = TypeVar("_T")
TemplateArguments = tuple[bool | int | str, ...]

# Every kernel that an imported module has declared, for compiling all of them ahead of time.
ALL_KERNELS: list["Kernel"] = []


class Kernel:
    """A kernel or kernel template in ``kernels_cu``.

    Each instantiation is a module of its own. So only what is used gets compiled, and its cache
    entry does not depend on what else the process has used.
    """

    def __init__(
        self,
        path: str,
        name: str,
        param_types: Sequence[Any],
        instantiations: Iterable[TemplateArguments] = ((),),
    ) -> None:
        self.path, self._name, self._param_types = path, name, param_types
        self.instantiations = tuple(instantiations)
        self._functions: dict[TemplateArguments, KernelFunction] = {}
        ALL_KERNELS.append(self)

    def __call__(self, *arguments: bool | int | str) -> KernelFunction:
        """The instantiation with these template arguments."""
        function = self._functions.get(arguments)
        if function is None:
            function = self._functions.setdefault(arguments, self.declare(arguments)[1])
        return function

    def declare(self, arguments: TemplateArguments) -> tuple[Module, KernelFunction]:
        if arguments not in self.instantiations:  # or nothing would ever check that it compiles
            raise LookupError(f"{self._name} does not list the instantiation {arguments}")
        texts = [str(a).lower() if isinstance(a, bool) else str(a) for a in arguments]
        name = f"{self._name}<{', '.join(texts)}>" if texts else self._name
        module = Module.from_file(ROOT / self.path, include_dirs=[ROOT])
        return module, module.kernel(name, *self._param_types)


def blocks_for(threads: int, threads_per_block: int) -> int:
    return -(-threads // threads_per_block)


def scratch(nbytes: int, stream: StreamLike) -> DevicePoolAllocation:
    """Memory for one call. Taken in stream order, it is never shared by calls that overlap."""
    return DevicePoolAllocation.alloc_from_pool_async(u8, nbytes, get_scratch_mem_pool(), stream)


def cached_on_device(key: Hashable, build: Callable[[], _T]) -> _T:
    """What ``build`` made for the current device. A reset or a lack of memory drops it."""
    caches = current_context().caches
    value: _T | None = caches.get(key)
    if value is None:
        value = caches[key] = build()
    return value
