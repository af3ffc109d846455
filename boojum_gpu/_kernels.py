"""Declares the project's kernels, and gives operations the device state that they share."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from cudart_py import KernelFunction, Module
from cudart_py._core.context import current_context
from kernels_cu import ROOT

_T = TypeVar("_T")
TemplateArguments = tuple[bool | int | str, ...]

# Every kernel that an imported module has declared, for compiling all of them ahead of time.
_ALL_KERNELS: list["Kernel"] = []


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
        sources: Callable[[], Iterable[str]] = lambda: [""],
    ) -> None:
        """``sources`` gives the generated texts that the project itself instantiates it with."""
        self.sources = sources
        self.path, self._name, self._param_types = path, name, param_types
        self.instantiations = tuple(instantiations)
        self._functions: dict[tuple[str, TemplateArguments], KernelFunction] = {}
        _ALL_KERNELS.append(self)

    def __call__(self, *arguments: bool | int | str, source: str = "") -> KernelFunction:
        """The instantiation with these template arguments, whose types ``source`` may define."""
        function = self._functions.get((source, arguments))
        if function is None:
            function = self.declare(arguments, source)[1]
            function = self._functions.setdefault((source, arguments), function)
        return function

    def declare(
        self, arguments: TemplateArguments, source: str = ""
    ) -> tuple[Module, KernelFunction]:
        if not source and arguments not in self.instantiations:  # so CI would not compile it
            raise LookupError(f"{self._name} does not list the instantiation {arguments}")
        return declare_kernel(self.path, self._name, arguments, self._param_types, source)


def declare_kernel(
    path: str, name: str, arguments: TemplateArguments, param_types: Sequence[Any], source: str
) -> tuple[Module, KernelFunction]:
    """A kernel in a module of its own: the file at ``path``, followed by ``source``."""
    texts = [str(a).lower() if isinstance(a, bool) else str(a) for a in arguments]
    module = Module.from_source(f'#include "{path}"\n{source}', name=path, include_dirs=[ROOT])
    return module, module.kernel(f"{name}<{', '.join(texts)}>" if texts else name, *param_types)


def shipped_modules() -> list[Module]:
    """A new module for every instantiation of every kernel in the package."""
    for found in pkgutil.walk_packages(sys.modules[__package__].__path__, f"{__package__}."):
        if not found.name.startswith((f"{__package__}.cli", f"{__package__}.__main__")):
            importlib.import_module(found.name)
    return [
        kernel.declare(arguments, source)[0]
        for kernel in _ALL_KERNELS
        for arguments in kernel.instantiations
        for source in kernel.sources()
    ]


def blocks_for(threads: int, threads_per_block: int) -> int:
    return -(-threads // threads_per_block)


def cached_on_device(key: Hashable, build: Callable[[], _T]) -> _T:
    """What ``build`` made for the current device. A reset or a lack of memory drops it."""
    caches = current_context().caches
    value: _T | None = caches.get(key)
    if value is None:
        value = caches[key] = build()
    return value
