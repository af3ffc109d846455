"""Splits some results into a constant matrix, and the values that it combines."""

from collections.abc import Sequence

from boojum_gpu._compiler.graph import Node, in_order
from boojum_gpu.fields import P

# A linear form: each atom's factor, below p. The atom None stands for 1.
Form = dict[Node | None, int]


def linear_forms(results: Sequence[Node]) -> list[Form]:
    """Write each result over the base field as a sum of atoms: inputs, and what is not linear."""
    forms: dict[Node, Form] = {}
    for node in in_order(results, lambda node: node.operands if _is_linear(node) else ()):
        if node.op == "constant":
            forms[node] = {None: int(node.data)}
        elif not _is_linear(node):
            forms[node] = {node: 1}
        elif node.op == "*":
            other, factor = sorted(node.operands, key=lambda x: x.op == "constant")
            forms[node] = {atom: k * int(factor.data) % P for atom, k in forms[other].items()}
        else:
            left, right = (forms[operand] for operand in node.operands)
            sign = 1 if node.op == "+" else -1
            forms[node] = left | {x: (left.get(x, 0) + sign * k) % P for x, k in right.items()}
    return [forms[result] for result in results]


def _is_linear(node: Node) -> bool:
    has_constant = any(operand.op == "constant" for operand in node.operands)
    return node.op in ("+", "-") or (node.op == "*" and has_constant)
