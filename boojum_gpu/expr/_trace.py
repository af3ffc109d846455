"""Runs a function once on symbols, for one signature."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from boojum_gpu._compiler.expression import as_node, new_source
from boojum_gpu._compiler.graph import Graph, Interpreter, Node, in_order
from boojum_gpu.expr._arguments import Form, Group, Operands
from boojum_gpu.expr._row import CURRENT_FIELD, Row


class Result(NamedTuple):
    columns: list[Node]
    is_matrix: bool

    @property
    def is_extension(self) -> bool:
        return any(node.is_extension for node in self.columns)


class Trace:
    """``is_single`` tells whether the function returned one result, or a tuple or list of them."""

    def __init__(
        self,
        function: Callable[..., Any],
        signature: tuple[Group, Group],
        operands: Operands,
    ) -> None:
        self.graph = Graph(field=operands.field)
        self.plans: dict[Any, Any] = {}  # for the device, by the forms of the results
        names = (operand.name for operand in operands.all)
        args, kwargs = (self._symbols(group, names) for group in signature)
        outer = CURRENT_FIELD.set(operands.field)
        try:
            self._hold(function(*args, **kwargs))
        finally:
            CURRENT_FIELD.reset(outer)

    def _hold(self, returned: Any) -> None:
        if returned is None:
            raise TypeError("the function returned None; it must return its results")
        self.is_single = not isinstance(returned, tuple | list | Iterator)
        self.results = [*map(self._result, [returned] if self.is_single else returned)]

    def _symbols(self, form: Form | Group, names: Iterator[str]) -> Any:
        if isinstance(form, Group):
            before = len(self.graph.source_names)
            items = [self._symbols(item, names) for item in form.items]
            if form.keys is not None:
                return dict(zip(form.keys, items, strict=True))
            first = self.graph.source_names[before:][:1]
            return Row(items, first[0].rpartition("[")[0] if first else "an empty list")
        name, count = next(names), 1 if form.columns is None else form.columns
        columns = new_source(self.graph, name, [form.is_extension] * count, form.level)
        return columns[0] if form.columns is None else Row(columns, name)

    def _result(self, value: Any) -> Result:
        is_matrix = isinstance(value, Row)
        return Result(
            [as_node(self.graph, x) for x in (value if is_matrix else [value])], is_matrix
        )

    def _result_nodes(self) -> list[Node]:
        return [node for result in self.results for node in result.columns]

    @cached_property
    def interpreter(self) -> Interpreter:
        return Interpreter(self._result_nodes())

    @cached_property
    def rotations(self) -> set[int]:
        return {x.data.rotation for x in in_order(self._result_nodes()) if x.op == "input"}
