"""The expression graph, in which equal subexpressions are one node, and its host interpreter."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from boojum_gpu.fields import Field, FieldElement, Goldilocks

MAX_NODES = 200_000
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "inverse": operator.methodcaller("inverse"),
}


class TooLarge(ValueError):
    """A graph would have more than ``MAX_NODES``."""


class Level(IntEnum):
    """Where a value can first be known: on the host, once on the device, or only in its row."""

    HOST = 0
    DEVICE = 1
    ROW = 2


class Leaf(NamedTuple):
    """One column of an operand, read ``rotation`` rows further on.

    In a loop, each iteration reads ``step`` columns further to the right.
    """

    source: int
    column: int = 0
    rotation: int = 0
    step: int = 0


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One value. ``op`` is a key of ``OPERATORS``, or one of these, with its ``data``:

    - "input": a ``Leaf``.
    - "constant": a host value.
    - "call": the result nodes of a subroutine, in which input column i is operand i.
    - "result": the number of one of the results of its operand, a call.

    ``lowering`` adds further kinds.
    """

    op: str
    operands: tuple[Node, ...] = ()
    data: Any = None
    is_extension: bool = False
    level: Level = Level.ROW
    number: int = 0  # in the order of creation, so operands have lower ones


class Graph:
    """Makes nodes, and returns the existing one for a value that it has made before.

    It folds constants and otherwise simplifies nothing, since a gate's degree is part of its key.
    """

    def __init__(self, keeps_calls: bool = False, field: Field = Goldilocks) -> None:
        self.keeps_calls, self.field = keeps_calls, field
        self.source_names: list[str] = []
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def _node(
        self, op: str, operands: tuple[Node, ...], data: Any, is_extension: bool, level: Level
    ) -> Node:
        key = op, frozenset(operands) if op in "+*" else operands, data, is_extension
        if (node := self._nodes.get(key)) is None:
            if len(self._nodes) == MAX_NODES:
                raise TooLarge(f"an expression can have at most {MAX_NODES:,} operations")
            node = Node(op, operands, data, is_extension, level, len(self._nodes))
            self._nodes[key] = node
        return node

    def columns(self, node: Node) -> int:
        """Count the columns of words that hold a node's value."""
        return self.field.Extension.DEGREE if node.is_extension else 1

    def input(self, leaf: Leaf, is_extension: bool = False, level: Level = Level.ROW) -> Node:
        return self._node("input", (), leaf, is_extension, level)

    def constant(self, value: FieldElement) -> Node:
        return self._node("constant", (), value, value.DEGREE > 1, Level.HOST)

    def apply(self, op: str, *operands: Node, data: Any = None) -> Node:
        if op in OPERATORS and all(operand.op == "constant" for operand in operands):
            return self.constant(OPERATORS[op](*(operand.data for operand in operands)))
        is_extension = any(operand.is_extension for operand in operands)
        return self._node(op, operands, data, is_extension, max(x.level for x in operands))

    def rewrite(
        self, results: Sequence[Node], replace: Callable[[Node], Node | None]
    ) -> list[Node]:
        """Return the results with a new node wherever ``replace`` gives one."""
        done: dict[Node, Node] = {}

        def operands_to_visit(node: Node) -> Sequence[Node]:
            if (new := replace(node)) is None:
                return node.operands
            done[node] = new
            return ()

        for node in in_order(results, operands_to_visit):
            if node not in done:
                operands = [done[operand] for operand in node.operands]
                done[node] = self.apply(node.op, *operands, data=node.data) if operands else node
        return [done[result] for result in results]

    def rotated(self, nodes: Sequence[Node], rows: int) -> list[Node]:
        """Return the same values in a later row, which only their inputs need to know."""

        def replace(node: Node) -> Node | None:
            if node.level < Level.ROW:
                return node
            if node.op != "input":
                return None
            leaf = node.data._replace(rotation=node.data.rotation + rows)
            return self.input(leaf, node.is_extension)

        return self.rewrite(nodes, replace)


def in_order(
    results: Iterable[Node],
    operands_of: Callable[[Node], Sequence[Node]] = operator.attrgetter("operands"),
) -> Iterator[Node]:
    """Yield each node that the results need once, depth first and after its operands.

    It does not recurse, since a chain of operations may be long.
    """
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(results))]
    while stack:
        parent, pending = stack[-1]
        node = next((node for node in pending if node not in seen), None)
        if node is not None:
            seen.add(node)
            stack.append((node, iter(operands_of(node))))
            continue
        stack.pop()
        if parent is not None:
            yield parent


def count_uses(results: Sequence[Node]) -> Counter[Node]:
    """Count how often each node is an operand or a result."""
    return Counter([*results, *(x for node in in_order(results) for x in node.operands)])


class Interpreter:
    """Computes nodes from their inputs, on any values that have the field's operators."""

    def __init__(self, results: Sequence[Node]) -> None:
        self._results, self._nodes = results, [*in_order(results)]

    def __call__(self, read: Callable[[Leaf], Any]) -> list[Any]:
        values: dict[Node, Any] = {}
        for node in self._nodes:
            if operands := node.operands:
                values[node] = OPERATORS[node.op](*map(values.__getitem__, operands))
            else:
                values[node] = read(node.data) if node.op == "input" else node.data
        return [values[result] for result in self._results]
