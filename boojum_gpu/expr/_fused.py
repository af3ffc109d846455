"""The decorator."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from boojum_gpu.expr._arguments import Group, Nested, Operands
from boojum_gpu.expr._captured import Captured
from boojum_gpu.expr._on_device import Launcher, run_on_device
from boojum_gpu.expr._on_host import run_on_host
from boojum_gpu.expr._row import Row
from boojum_gpu.expr._trace import Trace
from boojum_gpu.fields import Field
from cudart_py import StreamLike
from cudart_py.checks import type_name

_MAX_TRACES = 64  # of one function


class Fused:
    """A function that runs as a kernel on device columns, and as NumPy or integers on the host."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"function must be callable, not {type_name(function)}")
        parameters = inspect.signature(function).parameters
        for reserved in {"out", "stream"} & parameters.keys():
            raise ValueError(f"a fused function takes {reserved}= itself: rename that parameter")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._names = [p.name for p in parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self._rest = next(
            (p.name for p in parameters.values() if p.kind == p.VAR_POSITIONAL), "args"
        )
        self._traces: dict[tuple[Field, Group, Group], tuple[Trace, Captured]] = {}
        self._latest: Launcher | None = None

    @property
    def source(self) -> str:
        """The CUDA of the latest call on the device, with one kernel for each launch."""
        if self._latest is None:
            raise ValueError("the source depends on the arguments: call it on the device first")
        return self._latest.source

    def __call__(
        self, *args: Any, out: Any = None, stream: StreamLike = None, **kwargs: Any
    ) -> Any:
        """Queue the function for every row, and return its result or a tuple of them.

        ``out`` gives the results' memory, in the same form. It may overlap the arguments, which
        are then read as they were before the call.
        """
        try:
            signature, operands = self._bind(args, kwargs, out)
        except Nested:
            return self._function(*map(_with_rows, args), **_with_rows(kwargs))
        trace = self._trace(signature, operands)
        if out is None and not operands.is_on_device:
            results = run_on_host(trace, operands)
        else:
            results, self._latest = run_on_device(trace, operands, _listed(out, trace), stream)
        return results[0] if trace.is_single else tuple(results)

    def rotations(self, *args: Any, **kwargs: Any) -> set[int]:
        """Tell which rows a call with such arguments would read, counted from its own."""
        return {*self._trace(*self._bind(args, kwargs)).rotations}

    def _bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any = None
    ) -> tuple[tuple[Group, Group], Operands]:
        operands = Operands()
        names = self._names + [f"{self._rest}[{i}]" for i in range(len(args) - len(self._names))]
        positional = Group(tuple(map(operands.add, names, args)))
        named = Group(tuple(map(operands.add, kwargs, kwargs.values())), tuple(kwargs))
        operands.settle_field(out)
        return (positional, named), operands

    def _trace(self, signature: tuple[Group, Group], operands: Operands) -> Trace:
        known = self._traces.get(key := (operands.field, *signature))
        if known is None or not known[1].is_unchanged():
            known = Trace(self._function, signature, operands), Captured(self._function)
            recent = [*self._traces.items()][1 - _MAX_TRACES :]
            self._traces = dict([*recent, (key, known)])  # as other threads may be reading
        return known[0]

    def __repr__(self) -> str:
        return f"fuse({self._function!r})"


def _with_rows(value: Any) -> Any:
    """Give an inner function its lists as it would get them when it is traced itself."""
    if isinstance(value, Mapping):
        return {key: _with_rows(item) for key, item in value.items()}
    return Row(map(_with_rows, value)) if isinstance(value, list | tuple) else value


def _listed(out: Any, trace: Trace) -> list[Any] | None:
    if out is None or trace.is_single:
        return out if out is None else [out]
    if not isinstance(out, list | tuple) or len(out) != len(trace.results):
        raise ValueError(f"out must be a tuple of {len(trace.results)}, one for each result")
    return [*out]


def fuse(function: Callable[..., Any]) -> Fused:
    """Turn a function of one row's values into an operation on whole columns.

    The function runs on symbols, once for each combination of its arguments' types and widths. It
    may use ``+ - * / **`` and ``rotate``, but cannot branch on a value. docs/expressions.md has
    the rules.
    """
    return Fused(function)
