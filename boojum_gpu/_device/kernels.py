"""Declares the kernels of ``kernels_cu``.

A kernel's parameters are stated once, in its CUDA signature, and so are its constants::

    _THREADS = constant("elementwise/example.cu", "THREADS")
    _SCALE = Kernel("elementwise/example.cu", "scale", instantiations=[("BF",), ("EF",)])
    _SCALE("BF").launch_1d(blocks_for(len(values), _THREADS), _THREADS, stream, values, 3)

A module is compiled for one field, which gives ``BF``, ``EF`` and ``VEF`` their meaning there.

===================================  =====================================================
C++ parameter                        Python argument
===================================  =====================================================
``bool``, ``int``, ``u32``, ``u64``  an integer
``BF``                               its word, as an integer
``EF``                               an extension value, or its words
``u32*``, ``BF*``, ``EF*``           a slice of that type, or None
any other pointer                    a slice of any type, or None
``const T*``, ``In<T>``              the same; the race check knows that it is only read
a struct by value                    a value of the dtype that ``types`` gives for its name
===================================  =====================================================
"""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from boojum_gpu._device.sources import parameter_types
from boojum_gpu.fields import FIELDS, Field, Goldilocks
from cudart_py import KernelFunction, Module, StreamLike
from kernels_cu import ROOT

_PACKAGE = "boojum_gpu"
WARP = 32  # threads
TemplateArguments = tuple[bool | int | str, ...]
_Listed = Iterable[TemplateArguments]

# Every kernel that an imported module has declared, for compiling all of them ahead of time.
_ALL_KERNELS: list["Kernel"] = []


class Choice(NamedTuple):
    """Names a macro of a kernel's source, and tells whether it is 1 on the current device."""

    macro: str
    holds: Callable[[], bool]


class Kernel:
    """A kernel or kernel template in the file at ``path``, or in source that follows that file.

    Each instantiation is a module of its own. So only what is used gets compiled, and its cache
    entry does not depend on what else the process has used.

    ``instantiations`` and ``sources`` list the template arguments and the generated texts that the
    project itself uses, so that they can be compiled ahead of time for each of ``fields``. The
    first may be a function of the field. ``types`` maps the C++ names of structs that are passed by
    value to NumPy dtypes or element types.
    """

    def __init__(
        self,
        path: str,
        name: str,
        *,
        instantiations: _Listed | Callable[[Field], _Listed] = ((),),
        fields: Sequence[Field] = (Goldilocks,),
        sources: Callable[[], Iterable[str]] = lambda: [""],
        choice: Choice | None = None,
        types: Mapping[str, Any] | None = None,
    ) -> None:
        self.path, self.sources, self.choice = path, sources, choice
        for_all = [] if callable(instantiations) else [*instantiations]
        self.instantiations = {
            field: tuple(
                dict.fromkeys(instantiations(field) if callable(instantiations) else for_all)
            )
            for field in fields
        }
        self._name, self._types = name, types or {}
        self._functions: dict[tuple[str, TemplateArguments, bool, Field], KernelFunction] = {}
        _ALL_KERNELS.append(self)

    def __call__(
        self,
        *arguments: bool | int | str,
        field: Field = Goldilocks,
        source: str = "",
        types: Mapping[str, Any] | None = None,
    ) -> KernelFunction:
        """Return the instantiation with these template arguments.

        ``source`` is compiled after the file, and may define the arguments' types or the kernel
        itself. ``types`` adds the structs whose layout follows from ``source`` and the arguments.
        """
        chosen = self.choice is not None and self.choice.holds()
        key = source, arguments, chosen, field
        function = self._functions.get(key)
        if function is None:
            declared = self.declare(arguments, source, chosen, types, field)[1]
            function = self._functions.setdefault(key, declared)
        return function

    def declare(
        self,
        arguments: TemplateArguments,
        source: str = "",
        chosen: bool | None = None,
        types: Mapping[str, Any] | None = None,
        field: Field = Goldilocks,
    ) -> tuple[Module, KernelFunction]:
        """Make a new module. Its choice is the current device's, unless ``chosen`` is given."""
        if chosen is None:
            chosen = self.choice is not None and self.choice.holds()
        module, name = self._module(arguments, source, chosen, field)
        params = parameter_types(self._text(source), name, {**self._types, **(types or {})}, field)
        return module, module.kernel(name, *params)

    def modules(self, arguments: TemplateArguments, source: str, field: Field) -> list[Module]:
        """Make a module to compile for each form that some card takes of this instantiation."""
        modules = []
        for chosen in (False, True) if self.choice else (False,):
            module, name = self._module(arguments, source, chosen, field)
            module.kernel(name)  # compiling needs only the name
            modules.append(module)
        return modules

    def _text(self, source: str) -> str:
        return f'#include "{self.path}"\n{source}'

    def _module(
        self, arguments: TemplateArguments, source: str, chosen: bool, field: Field
    ) -> tuple[Module, str]:
        if not source and arguments not in self.instantiations.get(field, ()):  # CI would miss it
            raise LookupError(
                f"{self._name} does not list the instantiation {arguments} for {field.NAME}"
            )
        defines = field_defines(field) | ({self.choice.macro: chosen} if self.choice else {})
        text = self._text(source)
        module = Module.from_source(text, name=self.path, include_dirs=[ROOT], defines=defines)
        texts = [str(a).lower() if isinstance(a, bool) else str(a) for a in arguments]
        return module, f"{self._name}<{', '.join(texts)}>" if texts else self._name


def field_defines(field: Field) -> dict[str, int]:
    """Return the macros that make ``field/field.cuh`` that field."""
    if field is Goldilocks:
        return {}
    return {f"FIELD_{name}": getattr(field, name) for name in ("ORDER", "GENERATOR", "NON_RESIDUE")}


def shipped_kernels() -> list[Kernel]:
    """Import the whole package, and return every kernel that it declares."""
    for found in pkgutil.walk_packages(sys.modules[_PACKAGE].__path__, f"{_PACKAGE}."):
        if not found.name.startswith((f"{_PACKAGE}.cli", f"{_PACKAGE}.__main__")):
            importlib.import_module(found.name)
    return _ALL_KERNELS.copy()


def shipped_modules(kernels: Iterable[Kernel], fields: Sequence[Field] = FIELDS) -> list[Module]:
    """Make a new module for every instantiation of these kernels, in the form of every card."""
    return [
        module
        for kernel in kernels
        for field in fields
        for arguments in kernel.instantiations.get(field, ())
        for source in kernel.sources()
        for module in kernel.modules(arguments, source, field)
    ]


def blocks_for(threads: int, threads_per_block: int) -> int:
    """Return how many blocks cover ``threads`` threads."""
    return -(-threads // threads_per_block)


def launch_threads(
    function: KernelFunction, threads: int, threads_per_block: int, stream: StreamLike, *args: Any
) -> None:
    """Launch as many blocks as cover ``threads`` threads, which may be none."""
    if threads:
        function.launch_1d(blocks_for(threads, threads_per_block), threads_per_block, stream, *args)
