"""The symbolic values that a function runs on, which record what it does in a graph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from boojum_gpu._compiler.graph import Graph, Leaf, Level, Node, in_order
from boojum_gpu.fields import Field, FieldElement, Goldilocks, require_field
from cudart_py.checks import U64_MAX, any_integer, integer, type_name

_MAX_NAMES = 4  # in a message


def host_value(value: object, field: Field = Goldilocks, name: str = "a value") -> Any:
    """Return a number as a base value or an interleaved one, and None for anything else."""
    if type(value) is field or type(value) is field.Extension:
        return value
    if isinstance(value, int | np.integer):
        return field(int(value) % field.ORDER)
    if not isinstance(value, FieldElement):
        return None
    require_field(name, value, field)
    return (field if value.DEGREE == 1 else field.Extension)(*value.words)


def as_node(graph: Graph, value: object) -> Node:
    if isinstance(value, Expression):
        if value.graph is not graph:
            raise ValueError(
                "a value was kept from another call or function: pass it as an argument"
            )
        return value.node
    if (number := host_value(value, graph.field, "a constant")) is None:
        raise TypeError(
            f"an expression is made of arguments, integers and field values, not {type_name(value)}"
        )
    return graph.constant(number)


class Expression:
    """The value of a column in one row, or a scalar, while a function is being traced."""

    __slots__ = ("graph", "node")
    __array_ufunc__ = None  # or a NumPy integer on the left would take the operation over

    def __init__(self, graph: Graph, node: Node) -> None:
        self.graph, self.node = graph, node

    def _with(self, op: str, other: object, is_swapped: bool = False) -> Any:
        if isinstance(other, Sequence):  # a Row applies the operation to each of its values
            return NotImplemented
        operands = self.node, as_node(self.graph, other)
        return Expression(self.graph, self.graph.apply(op, *operands[:: -1 if is_swapped else 1]))

    def __add__(self, other: object) -> Any:
        return self._with("+", other)

    def __sub__(self, other: object) -> Any:
        return self._with("-", other)

    def __rsub__(self, other: object) -> Any:
        return self._with("-", other, is_swapped=True)

    def __mul__(self, other: object) -> Any:
        return self._with("*", other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: object) -> Any:
        if isinstance(other, Sequence):
            return NotImplemented
        return self * Expression(self.graph, as_node(self.graph, other)).inverse()

    def __rtruediv__(self, other: object) -> Any:
        return self.inverse() * other

    def __neg__(self) -> Any:
        return 0 - self

    def __pow__(self, exponent: int) -> Any:
        if isinstance(exponent, Expression):
            raise TypeError(
                f"an exponent comes from {exponent._arguments()}, but it must be fixed when the"
                " function is traced: write the number there, or let the function capture it"
            )
        power = integer("an exponent", exponent, -U64_MAX, U64_MAX)
        if not power:
            return Expression(self.graph, self.graph.constant(self.graph.field.ONE))
        result = base = self if power > 0 else self.inverse()
        for bit in f"{abs(power):b}"[1:]:
            result = result * result * base if bit == "1" else result * result
        return result

    pow_u64 = __pow__

    def __rpow__(self, base: object) -> Any:
        return Expression(self.graph, as_node(self.graph, base)) ** self  # type: ignore[operator]

    def inverse(self) -> Expression:
        """Return ``1 / self``, which is 0 for 0."""
        return Expression(self.graph, self.graph.apply("inverse", self.node))

    def rotate(self, rows: int) -> Expression:
        """Return the value ``rows`` rows further on. After the last row comes the first."""
        if isinstance(rows, Expression):
            raise TypeError(f"a rotation comes from {rows._arguments()}, but it must be fixed")
        if self.node.level == Level.HOST:
            raise TypeError(
                f"{self._arguments()} is a scalar, and has no other rows to rotate to. On the host,"
                " give the values in those rows as Rotations({0: ..., 1: ...})"
            )
        return Expression(self.graph, self.graph.rotated([self.node], any_integer("rows", rows))[0])

    def _arguments(self) -> str:
        inputs = (node.data.source for node in in_order([self.node]) if node.op == "input")
        names = [self.graph.source_names[source] for source in sorted(set(inputs))]
        return ", ".join(names[:_MAX_NAMES] + ["..."] * (len(names) > _MAX_NAMES)) or "a constant"

    def _refuse(self, *others: object) -> NoReturn:
        raise TypeError(
            f"the function cannot branch on a value of {self._arguments()} or turn it into a"
            " number, since one program serves all rows. To choose by a bit s, write"
            " s * a + (1 - s) * b"
        )

    __bool__ = __index__ = __int__ = __float__ = __hash__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __getitem__(self, key: object) -> NoReturn:
        raise TypeError(f"{self._arguments()} is one value in each row: only a matrix has columns")

    def __repr__(self) -> str:
        return f"<Expression of {self._arguments()}>"


def new_source(
    graph: Graph, name: str, are_extension: Sequence[bool], level: Level = Level.ROW
) -> list[Expression]:
    """Add an operand to the graph, and return its columns."""
    source = len(graph.source_names)
    graph.source_names.append(name)
    return [
        Expression(graph, graph.input(Leaf(source, column), is_extension, level))
        for column, is_extension in enumerate(are_extension)
    ]


def subroutine(
    function: Callable[[Sequence[Any]], list[Any]],
) -> Callable[[Sequence[Any]], list[Any]]:
    """Make a step that a large gate repeats one CUDA function, which compiles far sooner."""

    @functools.cache
    def traced(count: int) -> tuple[Node, ...]:
        return tuple(x.node for x in function(new_source(Graph(), "values", [False] * count)))

    @functools.wraps(function)
    def call(values: Sequence[Any]) -> list[Any]:
        if not (isinstance(values[0], Expression) and (graph := values[0].graph).keeps_calls):
            return function(values)
        results = traced(len(values))
        node = graph.apply("call", *(as_node(graph, value) for value in values), data=results)
        return [Expression(graph, graph.apply("result", node, data=i)) for i in range(len(results))]

    return call
