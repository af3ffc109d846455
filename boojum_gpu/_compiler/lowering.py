"""Rewrites a graph for the GPU. The new nodes are of these further kinds:

- "scalar": a value that the host computes, from the node in its ``data``.
- "norm" and "conjugate", by which an inversion in the extension becomes one in the base field.
- "multiply_add": its first operand plus the product of the other two, of which the last is ``BF``.
- "accumulate": the same for any factors, and not yet reduced.
- "loop": the same for all the products of a ``Loop``, whose outer values are the other operands.
- "reduce": the end of a chain of those two.
"""

from collections.abc import Sequence
from typing import NamedTuple

from boojum_gpu._compiler.graph import Graph, Level, Node, count_uses, in_order
from boojum_gpu._compiler.loops import Loop, Product, find_loops

MAX_SMALL_FACTOR = 2**28
# Below these, reducing each product takes fewer instructions than reducing an accumulator.
_MIN_BASE_PRODUCTS, _MIN_EXTENSION_PRODUCTS = 3, 2


def small_factor(node: Node) -> int | None:
    """Return the value of a constant by which a product needs no reduction."""
    is_base_constant = node.op == "constant" and not node.is_extension
    return int(node.data) if is_base_constant and 0 < int(node.data) <= MAX_SMALL_FACTOR else None


def lower(graph: Graph, results: Sequence[Node], finds_loops: bool) -> list[Node]:
    return _Lowering(graph, results, finds_loops).results


class _Sum(NamedTuple):
    addends: list[tuple[str, Node]]  # each with its sign
    products: list[Product | Loop]
    is_accumulated: bool


def _is_constant(node: Node, value: int) -> bool:
    return node.op == "constant" and not node.is_extension and node.data == value


def _node(op: str, *operands: Node) -> Node:
    return Node(op, operands, None, op != "norm" and any(x.is_extension for x in operands))


class _Lowering:
    def __init__(self, graph: Graph, results: Sequence[Node], finds_loops: bool) -> None:
        self._graph, self._finds_loops = graph, finds_loops
        self._zero, self._uses = graph.constant(graph.field.ZERO), count_uses(results)
        self._sums: dict[Node, _Sum] = {}
        self._lowered: dict[Node, Node] = {}
        for node in in_order(results, self._needs):
            self._lowered[node] = self._lower(node)
        self.results = [self._lowered[result] for result in results]

    def _needs(self, node: Node) -> Sequence[Node]:
        if node.level == Level.HOST:
            return ()
        if node.op not in "+-":
            return node.operands
        addends, products, _ = self._sums[node] = self._flatten(node)
        factors = (item.outer if isinstance(item, Loop) else item for item in products)
        return [*(addend for _, addend in addends), *(x for group in factors for x in group)]

    def _flatten(self, root: Node) -> _Sum:
        """Collect a tree of sums, with all that the host can add up as one addend."""
        graph, on_host = self._graph, self._zero
        addends, pending = [], [("+", root)]
        while pending:
            sign, node = pending.pop()
            if node.level == Level.HOST:
                is_first = on_host is self._zero and sign == "+"
                on_host = node if is_first else graph.apply(sign, on_host, node)
            elif node.op in "+-" and (node is root or self._uses[node] == 1):
                left, right = node.operands
                pending += [("+" if sign == node.op else "-", right), (sign, left)]
            else:
                addends.append((sign, node))

        products = [self._as_product(sign, node) for sign, node in addends]
        limit = _MIN_EXTENSION_PRODUCTS if root.is_extension else _MIN_BASE_PRODUCTS
        if not (is_accumulated := sum(map(bool, products)) >= limit):
            # A product by a base value takes an addend for free.
            products = [p if p and not all(x.is_extension for x in p) else None for p in products]
            if all(products) and on_host is self._zero:
                products[0] = None
        found = [product for product in products if product]
        addends = [item for item, product in zip(addends, products, strict=True) if not product]
        addends += [("+", on_host)] * (on_host is not self._zero)
        finds_loops = self._finds_loops and is_accumulated
        items = find_loops(graph, found, self._uses) if finds_loops else found
        return _Sum(addends, [*items], is_accumulated)

    def _as_product(self, sign: str, node: Node) -> Product | None:
        """Return the factors of an addend that is worth accumulating, with its sign in one."""
        if node.op != "*" or self._uses[node] > 1 or any(map(small_factor, node.operands)):
            return None
        if sign == "+":
            return node.operands[0], node.operands[1]
        cheaper, other = sorted(node.operands, key=lambda x: (x.level, x.is_extension))
        if cheaper.level > Level.HOST and not node.is_extension:
            return None
        negated = self._graph.apply("-", self._zero, cheaper)
        self._uses[negated] += 1
        return negated, other

    def _lower(self, node: Node) -> Node:
        if node.level == Level.HOST:
            is_literal = node.op == "constant" and not node.is_extension
            return node if is_literal else Node("scalar", (), node, node.is_extension)
        if node in self._sums:
            return self._lower_sum(self._sums.pop(node), node.is_extension)
        operands = [self._lowered[operand] for operand in node.operands]
        if node.op == "inverse" and node.is_extension:
            inverse = _node("inverse", _node("norm", *operands))
            return _node("*", _node("conjugate", *operands), inverse)
        if node.op == "*" and any(_is_constant(operand, 1) for operand in operands):
            return operands[_is_constant(operands[0], 1)]
        return Node(node.op, tuple(operands), node.data, node.is_extension) if operands else node

    def _lower_sum(self, parts: _Sum, is_extension: bool) -> Node:
        addends = [(sign, self._lowered[addend]) for sign, addend in parts.addends]
        start = next((i for i, (sign, _) in enumerate(addends) if sign == "+"), None)
        total = self._zero if start is None else addends.pop(start)[1]
        for sign, addend in addends:
            total = _node(sign, total, addend)
        for item in parts.products:
            if isinstance(item, Loop):
                left, right = lower(self._graph, item.factors, finds_loops=False)
                operands = total, *(self._lowered[node] for node in item.outer)
                total = Node("loop", operands, item._replace(factors=(left, right)), is_extension)
            elif parts.is_accumulated:
                operands = total, *(self._lowered[node] for node in item)
                total = Node("accumulate", operands, None, is_extension)
            else:
                factors = sorted(
                    map(self._lowered.__getitem__, item), key=lambda x: -x.is_extension
                )
                total = _node("multiply_add", total, *factors)
        return _node("reduce", total) if parts.is_accumulated else total
