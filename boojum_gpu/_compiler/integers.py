"""Compiles a function of extension values into Python on bare integers, for the host.

That takes far longer than one call with field values, and each call is then several times faster.
The generated text is made of operators and numbers alone.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from boojum_gpu._compiler.expression import as_node, new_source
from boojum_gpu._compiler.graph import Graph, Node, in_order
from boojum_gpu.fields import NON_RESIDUE, ExtensionField, P

_MAX_BITS = 140  # a longer integer is reduced, which costs more than a few operations on it


class _Value(NamedTuple):
    c0: str
    c1: str | None  # None for a constant of the base field
    bits: int


def compile_on_integers(
    function: Callable[[Sequence[Any]], Sequence[Any]], count: int
) -> Callable[[list[list[int]]], list[ExtensionField]]:
    """``function`` takes ``count`` values, and returns a list. The result takes pairs (c0, c1)."""
    graph = Graph()
    results = [as_node(graph, x) for x in function(new_source(graph, "values", [True] * count))]
    lines: list[str] = []
    values: dict[Node, _Value] = {}
    for node in in_order(results):
        if node.op == "constant":
            c0, c1 = map(int, (ExtensionField.ZERO + node.data).coeffs)
            values[node] = _Value(f"{c0}", f"{c1}" if c1 else None, max(c0, c1).bit_length())
            continue
        text, bits = _statement(node, [values[operand] for operand in node.operands])
        values[node] = value = _Value(f"a{len(lines)}", f"b{len(lines)}", bits)
        lines.append(f"{value.c0}, {value.c1} = {text}")
    pairs = "".join(f"E({values[x].c0} % P, ({values[x].c1 or 0}) % P), " for x in results)
    names = {"E": ExtensionField, "P": P, "inverse": _inverse}
    exec("\n ".join(["def run(values):", *lines, f"return [{pairs}]"]), names)
    return names["run"]  # type: ignore[return-value]


def _statement(node: Node, operands: list[_Value]) -> tuple[str, int]:
    """Return the text of a node's pair of coefficients, and a bound on their bits."""
    if node.op == "input":
        return f"values[{node.data.column}]", 64
    if node.op == "inverse":
        return f"inverse({operands[0].c0}, {operands[0].c1})", 64
    x, y = operands
    if node.op != "*":
        parts = f"{x.c0} {node.op} {y.c0}", f"{x.c1 or 0} {node.op} {y.c1}" if y.c1 else x.c1
        bits = max(x.bits, y.bits) + 1
    elif x.c1 and y.c1:
        c0 = f"{x.c0} * {y.c0} + {NON_RESIDUE} * {x.c1} * {y.c1}"
        parts, bits = (c0, f"{x.c0} * {y.c1} + {x.c1} * {y.c0}"), _MAX_BITS + 1
    else:
        x, y = (x, y) if x.c1 else (y, x)
        parts, bits = (f"{x.c0} * {y.c0}", f"{x.c1} * {y.c0}"), x.bits + y.bits
    if bits > _MAX_BITS:
        return "({}) % {p}, ({}) % {p}".format(*parts, p=P), 64
    return "{}, {}".format(*parts), bits


def _inverse(c0: int, c1: int) -> list[int]:
    return [*map(int, ExtensionField(c0 % P, c1 % P).inverse().coeffs)]
